"""Orthonormal mixtures of channels, which leave white noise white."""

import numpy as np
from jaxtyping import Float

from gpgrid_jax.grid.estimate import Planes

OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
OPPONENT_NAMES = ("luminance", "red-blue", "green-magenta")

# A component with this share of the first's detail has structure of its own to match on.
_OWN_MATCHES = 0.25
# Mixing channels whose detail correlates less than this would only clutter each with the other's.
_RELATED = 0.4
_SAMPLES_PER_SIDE = 256


def mix(matrix: Float[np.ndarray, "c c"], planes: Planes) -> Planes:
    """Mix the channels in place, some rows at a time, so that a large image is never held twice."""
    if np.array_equal(matrix, np.eye(len(planes))):
        return planes
    for top in range(0, planes.shape[1], 64):
        planes[:, top : top + 64] = np.tensordot(matrix.astype(planes.dtype), planes[:, top : top + 64], 1)
    return planes


def principal_channels(planes: Planes) -> tuple[Float[np.ndarray, "c c"], list[slice]]:
    """The mixture that gathers the detail into few channels, and which of those share their matches.

    A photograph gets nearly the opponent colours, all matched on luminance. Unrelated stains stay apart.
    """
    if len(planes) == 1:
        return np.eye(1), [slice(None)]
    steps = [-(-length // _SAMPLES_PER_SIDE) for length in planes.shape[1:]]
    # Differences across a few pixels see the detail within a patch; unit noise adds 2 to each variance.
    detail = (planes[:, 2 :: steps[0], 2 :: steps[1]] - planes[:, : -2 : steps[0], : -2 : steps[1]]).astype(
        float
    )
    detail = detail.reshape(len(planes), -1)
    covariance = detail @ detail.T / detail.shape[1] - 2 * np.eye(len(planes))
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
    related = np.abs(covariance) >= _RELATED * np.outer(spread, spread)
    energy, directions = np.linalg.eigh(covariance * related)
    energy, directions = energy[::-1], directions.T[::-1]
    unmixed = np.abs(directions) @ np.abs(directions[0]) < 0.01
    strong = (energy > max(_OWN_MATCHES * energy[0], 0.25)) | (unmixed & (energy > 2))
    leaders = np.flatnonzero(strong[1:]) + 1
    order = np.r_[leaders, np.setdiff1d(np.arange(len(planes)), leaders)]
    return directions[order], [slice(i, i + 1) for i in range(len(leaders))] + [slice(len(leaders), None)]
