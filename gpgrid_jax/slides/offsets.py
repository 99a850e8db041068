"""How much better a spot's residual is explained by an artefact of each size than by none.

The distribution without artefacts is the slide's own. That matters: most probes sit at a sharp floor, which
shows an offset far more clearly than the spread of all probes suggests.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage, special

from gpgrid_jax.slides.problem import Grid

_STEP, _STEPS = 0.2, 300
_VALUES = _STEP * np.arange(-_STEPS, _STEPS + 1)
NO_SPOT = len(_VALUES)
# In units of the residuals' spread, like everything here.
_SIZES = np.concatenate([[0.5, 1.0], np.geomspace(1.5, 50, 17)])
OFFSETS = np.concatenate([-_SIZES[::-1], [0], _SIZES]).astype(np.float32)
# How much the offset varies along one artefact, relative to its size.
UNEVENNESS = 0.12


class Likelihoods(NamedTuple):
    """Tables with a row for each value of `row_of`.

    Attributes:
        ratio: The residual's density under each offset, over its density under none.
        artefact: The spot's expected artefact, given that offset and the residual.
        score: The residual's rank, as a standard normal score.
    """

    ratio: Float[np.ndarray, "rows offsets"]
    artefact: Float[np.ndarray, "rows offsets"]
    score: Float[np.ndarray, " rows"]


def row_of(residual: Grid) -> Int[np.ndarray, "rows cols"]:
    steps = np.clip(np.rint(residual / _STEP), -_STEPS, _STEPS) + _STEPS
    return np.nan_to_num(steps, nan=NO_SPOT).astype(np.int16)


def likelihoods(cleaned: Grid) -> Likelihoods:
    """Tables for a slide whose residuals without artefacts are `cleaned`."""
    counts = np.bincount(row_of(cleaned).ravel(), minlength=NO_SPOT + 1)[:-1]
    tails = 1 / (1 + _VALUES**2)
    null = ndimage.gaussian_filter1d(counts / counts.sum(), 1.2) + 0.02 * tails / tails.sum()
    shifts = np.lib.stride_tricks.sliding_window_view(np.pad(null, _STEPS, mode="edge"), NO_SPOT)[:, ::-1]
    density, moment = np.split(shifts @ _artefact_priors(), 2, axis=1)
    ranks = (np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1)
    return Likelihoods(
        np.vstack([density / null[:, None], np.ones(len(OFFSETS))]).astype(np.float32),
        np.vstack([moment / density, OFFSETS]).astype(np.float32),
        np.append(np.clip(special.ndtri(ranks), -2.5, 2.5), 0).astype(np.float32),
    )


@cache
def _artefact_priors() -> Float[np.ndarray, "values columns"]:
    """The distribution of a spot's artefact around each offset, and beside it the same times the artefact."""
    width = np.maximum(UNEVENNESS * np.abs(OFFSETS), _STEP / 2)
    density = np.exp(-np.minimum(np.square((_VALUES[:, None] - OFFSETS) / width) / 2, 50))
    density /= density.sum(0)
    return np.hstack([density, density * _VALUES[:, None]])
