"""How the noise's level follows intensity and position."""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images.noise.blocks import (
    FEWEST_BLOCKS,
    HIGH,
    LOW,
    LOWER_MIDDLE,
    MIDDLE,
    Blocks,
    Energy,
    band_mean,
    detail,
    flattest,
    flattest_indices,
    lowest,
    white_variance,
    white_variances,
)
from gpgrid_jax.images.quantiles import median, quantile

Grid = Float[np.ndarray, "_ _"]

_INTENSITY_BINS = 16
_BANDS = LOW | LOWER_MIDDLE, MIDDLE, HIGH
# From experiments/calibration/measurements.py. Blocks show their noise while their low and middle frequencies
# hold less than these multiples of their high ones.
_LEVEL_LOW, _LEVEL_MIDDLE = 6.0, 1.5
# Noise is uneven if this share of those blocks differs from their median by this factor in variance.
_UNEVEN_SHARE, _ANOTHER_LEVEL = 0.06, 1.9
_STEP = 0.2


def variance_line(blocks: Blocks, rise: float) -> tuple[float, float] | None:
    """The gain and offset of variance = gain x mean + offset, or None if it does not grow `rise`-fold."""
    bins = min(_INTENSITY_BINS, len(blocks.mean) // FEWEST_BLOCKS)
    if bins < 4:
        return None
    parts = np.argsort(blocks.mean)[
        np.linspace(0, len(blocks.mean) - 1, len(blocks.mean) // bins * bins, dtype=int)
    ].reshape(bins, -1)
    chosen = np.take_along_axis(parts, lowest(detail(blocks.energy)[parts], 0.25), 1)
    x, y = blocks.mean[chosen].mean(1, dtype=float), white_variances(blocks.energy[chosen]) + 1e-30

    def misfit(fitted: np.ndarray) -> np.ndarray:
        return np.abs(np.log(np.maximum(fitted, 1e-3 * y.min()) / y))

    # Textured bins are outliers, so start from the line through two bins that suits the others best.
    i, j = (index[:, None] for index in np.nonzero(x > x[:, None]))
    lines = y[i] + (x - x[i]) * (y[j] - y[i]) / (x[j] - x[i]) if len(i) else 0 * y[None]
    best = lines[misfit(lines).sum(1).argmin()]
    agree = misfit(best) < 0.25
    if agree.sum() < bins / 2 or not np.ptp(x[agree]):
        return None
    gain, at_darkest = np.polyfit(x[agree] - x[0], y[agree], 1, w=1 / best[agree])
    at_darkest = max(at_darkest, y[0] / 2)
    fitted = at_darkest + gain * (x - x[0])
    rises = gain > 0 and fitted[agree][-1] > rise * at_darkest
    better = misfit(fitted).mean() < 0.5 * misfit(np.full(bins, median(y))).mean()
    return (float(gain), float(at_darkest - gain * x[0])) if rises and better else None


def line_holds_lower_down(blocks: Blocks, line: tuple[float, float]) -> bool:
    """Whether the middle frequencies rise with intensity too. Correlated noise has no high ones."""
    darkest, _, brightest = (blocks.take(part) for part in np.array_split(np.argsort(blocks.mean), 3))
    ends = [end.take(flattest_indices(end.energy, 0.25)) for end in (darkest, brightest)]
    measured = [band_mean(end.energy, LOWER_MIDDLE | MIDDLE).mean() + 1e-30 for end in ends]
    predicted = [max(line[0] * end.mean.mean() + line[1], 1e-30) for end in ends]
    return bool(np.diff(np.log(measured))[0] > 0.7 * np.diff(np.log(predicted))[0])


def noise_alone(energy: Energy) -> np.ndarray:
    """True for blocks whose upper frequencies are as level as white noise's."""
    return _is_level(*(band_mean(energy, band) for band in _BANDS))


def has_noise(energy: Float[np.ndarray, "*blocks 64"], complete: np.ndarray) -> np.ndarray:
    """False for blocks that are far quieter than the typical block of plain noise, as a colour bar's are."""
    low, middle, high = (band_mean(energy, band) for band in _BANDS)
    alone = complete & _is_level(low, middle, high)
    if alone.sum() <= 0.1 * complete.sum():
        return np.ones_like(complete)
    return high > 0.01 * median(high[alone])


def _is_level(low: np.ndarray, middle: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (middle < _LEVEL_MIDDLE * high) & (low < _LEVEL_LOW * high)


def local_variances(energy: Float[np.ndarray, "rows cols 64"], complete: np.ndarray) -> Grid | None:
    """The noise's variance at each block of a plane; one value if it is even; None if no block counts.

    The energies are relative to what the noise's line over intensity predicts.
    """
    if not complete.any():
        return None
    bands = np.stack([band_mean(energy, band) for band in _BANDS])
    whole = bands if complete.all() else fill_gaps(bands, np.broadcast_to(~complete, bands.shape))
    logs = np.log(whole + 1e-30)
    shown = complete & _is_level(*np.exp(ndimage.uniform_filter(logs - logs[2], (1, 3, 3), mode="reflect")))
    # Noise spreads over all the high frequencies, with a median of 0.455 of their mean. A fine pattern fills
    # a few.
    spread = median(energy.compress(HIGH, axis=-1)) / (bands[2] + 1e-30)
    shown &= ndimage.uniform_filter(np.where(complete, spread, 0.455), 3, mode="reflect") > 0.36
    noisy = complete & has_noise(energy, complete)
    even = np.full((1, 1), white_variance(flattest(energy[noisy], 0.1)) + 1e-30)
    if shown.sum() < max(4, 0.03 * complete.sum()):
        return even
    # The median of a block's mean of 28 squares is this much below their variance.
    high = median(_around(logs[2], 1).reshape(*complete.shape, -1)) + 0.024
    typical = median(high[shown])
    different = np.abs(high[shown] - typical) > np.log(_ANOTHER_LEVEL)
    # More noise hides more of the picture, so the louder blocks should show it plainly. Texture's do not.
    louder = complete & (high > quantile(high[shown], 0.1) + np.log(_ANOTHER_LEVEL))
    if different.sum() < max(6, _UNEVEN_SHARE * shown.sum()) or (shown & louder).sum() < 0.3 * louder.sum():
        # A few quiet blocks can be the flattest, so where most show their noise, all of those count.
        return even if shown.sum() < 0.5 * complete.sum() else np.exp(np.full((1, 1), typical))
    # Detail takes the level of the noise around it, though its own energy still bounds that.
    top = high[shown].max()
    filled = (
        np.log(fill_gaps(np.exp(np.float64(high - top).clip(-30, 0))[None], ~shown[None])[0].clip(1e-14))
        + top
    )
    logs = np.minimum(filled, np.maximum(high, logs[2]) + 0.2)
    alike = np.abs(_around(logs, 3) - logs[..., None, None]) < 0.5
    logs = (_around(logs, 3) * alike).sum((2, 3)) / alike.sum((2, 3))
    # At a step the noisier side prevails: noise that is left in costs more than a little blur.
    return np.exp(np.maximum(logs, ndimage.maximum_filter(logs, 3) - _STEP))


def _around(grid: Grid, radius: int) -> Float[np.ndarray, "rows cols side side"]:
    return sliding_window_view(np.pad(grid, radius, "symmetric"), (2 * radius + 1,) * 2)
