"""Medians, spreads and curves that a few wild spots do not move."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from gpgrid_jax.slides.problem import Grid

_SPOTS_PER_BIN = 300
_MOST_BINS = 20
_MOST_SPOTS = 50_000


def spread(values: Float[np.ndarray, "*shape"]) -> float:
    """The standard deviation of the bulk, from the median absolute deviation. NaN is ignored."""
    values = values[~np.isnan(values)]
    if not values.size:
        return 0.0
    deviations = np.abs(values - _median(values))
    # Where most values tie, the median deviation is zero although the data varies.
    return float(1.4826 * _median(deviations) or 1.2533 * deviations.mean())


def median_of(layers: Float[np.ndarray, "layers *shape"]) -> Float[np.ndarray, "*shape"]:
    """The median over the first axis without NaN; unlike `np.nanmedian`, quick and silent if all are NaN."""
    ordered = np.sort(layers, axis=0)
    if not np.isnan(ordered[-1]).any():
        return (ordered[(len(layers) - 1) // 2] + ordered[len(layers) // 2]) / 2
    count = (~np.isnan(layers)).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, 0)[0] for at in (np.maximum(count - 1, 0) // 2, count // 2))
    return (low + high) / 2


def local_median(values: Grid, radius: int) -> Grid:
    """The median of each spot's square, itself included."""
    view = np.lib.stride_tricks.sliding_window_view(
        np.pad(values, radius, constant_values=np.nan), values.shape
    )
    bands = np.array_split(view, 1 + view.size // 2**22, axis=2)
    return np.concatenate([median_of(band.reshape(len(view) ** 2, *band.shape[2:])) for band in bands])


def clipped(grid: Grid, spreads: float = 3.0) -> Grid:
    centre, reach = median_of(grid.ravel()), spreads * spread(grid)
    return np.clip(grid, centre - reach, centre + reach)


def local_mean(grid: Grid, width: float) -> Grid:
    """A Gaussian-weighted mean of the cells that are not NaN; zero far from any."""
    present = ndimage.gaussian_filter((~np.isnan(grid)).astype(float), width, truncate=3)
    return ndimage.gaussian_filter(np.nan_to_num(grid), width, truncate=3) / (present + 1e-9)


def running_median(values: Grid, covariate: Grid) -> Grid:
    """The median of `values` among spots with a like `covariate`: piecewise linear, and level at its ends."""
    x, y = _sample(covariate, values)
    order = np.argsort(x)
    bins = np.split(order, (_cuts(len(x)) * len(x)).astype(int))
    knots, medians = np.array([(x[b[len(b) // 2]], _median(y[b])) for b in bins if len(b)]).T
    return np.interp(np.nan_to_num(covariate, nan=knots[len(knots) // 2]), knots, medians)


def matched(template: Grid, values: Grid) -> Grid:
    """`template` on the scale of `values`, by matching quantiles.

    A regression's slope would be too low, since the template has errors of its own, and part of what all
    slides share would then pass for an artefact.
    """
    x, y = _sample(template, values)
    knots, targets = np.quantile([x, y], _cuts(len(x)), axis=1).T
    slope = np.ptp(targets) / (np.ptp(knots) or 1.0)
    return slope * template + np.interp(template, knots, targets - slope * knots)


def _median(values: Float[np.ndarray, " n"]) -> float:
    ordered = np.sort(values)  # NumPy's vectorised sort beats its partition
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def _sample(first: Grid, second: Grid) -> tuple[Float[np.ndarray, " n"], Float[np.ndarray, " n"]]:
    spots = np.flatnonzero(~np.isnan(first + second))
    spots = spots[:: 1 + len(spots) // _MOST_SPOTS]
    return first.ravel()[spots], second.ravel()[spots]


def _cuts(spots: int) -> Float[np.ndarray, " cuts"]:
    """Quantiles that lie closer in the tails, where spots are sparse and curves bend."""
    bins = int(np.clip(spots // _SPOTS_PER_BIN, 4, _MOST_BINS))
    return (1 - np.cos(np.linspace(0, np.pi, bins + 1)[1:-1])) / 2
