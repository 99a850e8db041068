"""Spots whose measurement is gone, which subtraction would hide."""

import numpy as np
from jaxtyping import Bool
from scipy import ndimage

from gpgrid_jax.slides.problem import Grid
from gpgrid_jax.slides.robust import spread

_FEWEST_SATURATED = 4


def saturated(values: Grid) -> Bool[np.ndarray, "rows cols"]:
    """Spots piled up at the slide's highest value, far more densely than just below it."""
    values = np.where(np.isinf(values), np.nan, values)
    if np.isnan(values).all():
        return np.zeros(values.shape, bool)
    depth, tolerance = np.nanmax(values) - values, 0.01 * spread(values)
    top = depth < tolerance
    below = np.count_nonzero(depth < 11 * tolerance) - top.sum()
    return top & (max(_FEWEST_SATURATED, below / 2) <= top.sum() < np.count_nonzero(depth >= 0) / 2)


def obliterated(values: Grid, trend: Grid, noise_std: float) -> Bool[np.ndarray, "rows cols"]:
    """Patches of 3 x 3 spots or more where a strong artefact has left the probes no differences."""
    if not (strong := np.abs(trend) > 2 * noise_std).any():
        return strong
    highest = ndimage.maximum_filter(np.nan_to_num(values, nan=-np.inf), 3)
    lowest = ndimage.minimum_filter(np.nan_to_num(values, nan=np.inf), 3)
    present = ~np.isnan(values)
    crowded = ndimage.uniform_filter(present.astype(np.float32), 3) > 0.5
    flat = crowded & (highest - lowest < 0.2 * noise_std) & strong
    return ndimage.maximum_filter(flat, 3) & present
