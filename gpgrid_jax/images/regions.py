"""Parts of an image that hold no noise: borders, overlays, masked surroundings, labels and no-data marks."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Shaped
from scipy import ndimage

from gpgrid_jax.images.method import RESOLVABLE, sampled
from gpgrid_jax.images.quantiles import median

_SIDE = 4
_SMALLEST_REGION = 64


def noise_free(plane: Shaped[np.ndarray, "h w"], centre: float, spread: float) -> Bool[np.ndarray, "h w"]:
    """Constant regions with a definite outline, and values too far from the rest to be measurements.

    Between sparse photons there are constant regions too, but most pixels along their outlines are the same.
    """
    low, high = centre - RESOLVABLE * spread, centre + RESOLVABLE * spread
    lowest, highest = _ends(plane)
    wild = lowest < low or highest > high
    found = (plane < np.float64(low)) | (plane > np.float64(high)) if wild else np.zeros(plane.shape, bool)
    constant = _in_constant_squares(plane, _SIDE)
    if np.count_nonzero(constant) < _SMALLEST_REGION:
        return found
    labels, count = ndimage.label(constant)
    outline, differing = np.zeros((2, count + 1))
    for turned, values in ((labels, plane), (labels.T, plane.T)):
        for here, there, beyond in (np.s_[2:, 1:-1, :-2], np.s_[:-2, 1:-1, 2:]):
            edge = (turned[here] > 0) & (turned[there] == 0)
            inside = values[here][edge]
            outline += np.bincount(turned[here][edge], minlength=count + 1)
            differing += np.bincount(
                turned[here][edge],
                (inside != values[there][edge]) & (inside != values[beyond][edge]),
                count + 1,
            )
    definite = (differing >= 0.6 * outline) & (np.bincount(labels.ravel()) >= _SMALLEST_REGION)
    regions = definite[labels] & constant
    # Squares do not fit into a curved outline's corners, so each region takes in its equals nearby.
    for _ in range(_SIDE if regions.any() else 0):
        for grown, values in ((regions, plane), (regions.T, plane.T)):
            same = values[1:] == values[:-1]
            grown[1:] |= grown[:-1] & same
            grown[:-1] |= grown[1:] & same
    return found | regions


def is_artwork(plane: Shaped[np.ndarray, "h w"]) -> bool:
    """Whether a whole plane is a mask, a set of labels, a drawing or a dither."""
    lowest, highest = _ends(plane)
    if plane.dtype == bool or not lowest < highest:
        return True
    foreground = (plane > lowest) & (plane < highest)
    if not foreground.any():
        # Two values are noise only as photons that never share a pixel: few, and independent of each other.
        lit = plane == highest
        pairs = max(np.sum(lit[1:] & lit[:-1]), np.sum(lit[:, 1:] & lit[:, :-1]))
        return not (highest - lowest == 1 and lit.mean() < 0.05 and pairs < 0.25 * lit.sum())
    return bool(
        np.count_nonzero(_in_constant_squares(plane, 3) & foreground) > 0.7 * np.count_nonzero(foreground)
    )


def _in_constant_squares(plane: Shaped[np.ndarray, "h w"], side: int) -> Bool[np.ndarray, "h w"]:
    across = plane[:, :-1] == plane[:, 1:]
    corners = across[:-1] & across[1:]
    if min(plane.shape) < side or not corners.any():
        return np.zeros(plane.shape, bool)
    corners &= plane[:-1, :-1] == plane[1:, :-1]
    for _ in range(side - 2):
        corners = corners[:-1, :-1] & corners[1:, :-1] & corners[:-1, 1:] & corners[1:, 1:]
    if not corners.any():
        return np.zeros(plane.shape, bool)
    for _ in range(side - 1):
        corners = np.pad(corners, 1)
        corners = corners[:-1, :-1] | corners[1:, :-1] | corners[:-1, 1:] | corners[1:, 1:]
    return corners


def _ends(plane: Shaped[np.ndarray, "h w"]) -> tuple[Any, Any]:
    """The lowest and highest values, or NaN if there are none."""
    return np.fmin.reduce(plane, None).item(), np.fmax.reduce(plane, None).item()


def centre_and_spread(plane: Shaped[np.ndarray, "..."]) -> tuple[float, float]:
    """The median of a sample, and the median distance from it of the other values; or else 0 and 1."""
    sample = sampled(plane, plane.ndim).astype(float)
    sample = (
        sample[np.isfinite(sample)] if np.isfinite(sample).any() else plane[np.isfinite(plane)].astype(float)
    )
    centre = float(median(sample)) if sample.size else 0.0
    distances = np.abs(sample[sample != centre] - centre)
    return centre, float(median(distances)) if distances.size else abs(centre) or 1.0
