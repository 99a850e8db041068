"""An image's 8 x 8 blocks in the cosine basis, where noise is measured.

Blocks are always chosen on other coefficients than the one measured, or the level would come out low.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images.quantiles import median, quantile

Energy = Float[np.ndarray, "_ 64"]

SIDE = 8
_DOWN, _ACROSS = np.indices((SIDE, SIDE)).reshape(2, -1)
FREQUENCY = np.hypot(_DOWN, _ACROSS)
# The two lowest frequencies are left out, because smooth shading fills them.
MEASURED = FREQUENCY > 1.2
LOW = MEASURED & (FREQUENCY < 2.5)
LOWER_MIDDLE = (FREQUENCY > 2.5) & (FREQUENCY < 3.7)
HIGH = _DOWN + _ACROSS >= SIDE
MIDDLE = (FREQUENCY > 3.7) & (FREQUENCY < 5.7) & ~HIGH
_HIGHEST = _DOWN + _ACROSS >= SIDE + 3
_DETAIL = MEASURED & ~HIGH
_ALL = np.ones(SIDE**2, bool)

COSINES = np.cos(np.pi * np.outer(np.arange(SIDE) + 0.5, np.arange(SIDE)) / SIDE)
COSINES /= np.linalg.norm(COSINES, axis=0)
_BASIS = np.kron(COSINES, COSINES).astype(np.float32)
FEWEST_BLOCKS = 64


class Blocks(NamedTuple):
    """Each block's mean and squared coefficients.

    A block is `complete` if little of it is missing or saturated, and `unclipped` if it also keeps off both
    ends of the image's range.
    """

    mean: Float[np.ndarray, " blocks"]
    energy: Energy
    complete: Bool[np.ndarray, " blocks"]
    unclipped: Bool[np.ndarray, " blocks"]

    def take(self, chosen: np.ndarray) -> "Blocks":
        everything = chosen.dtype == bool and chosen.all()
        return self if everything else Blocks(*(part[chosen] for part in self))

    @property
    def is_usable(self) -> Bool[np.ndarray, " blocks"]:
        """Clipping narrows the noise, so clipped blocks serve only if there are few others."""
        return self.unclipped if self.unclipped.sum() >= 0.1 * self.complete.sum() else self.complete

    def usable(self) -> "Blocks":
        return self.take(self.is_usable)


def blocks_of(plane: Float[np.ndarray, "h w"], step: int, binning: int = 1) -> Blocks:
    """The blocks at every `step`-th row and column of a plane, which is NaN where it has no noise to show.

    With `binning`, each value sums a square of that side, scaled so that white noise keeps its level.
    """
    if min(plane.shape) < SIDE * binning:
        return Blocks(np.zeros(0), np.zeros((0, SIDE**2), np.float32), np.zeros(0, bool), np.zeros(0, bool))
    squares = sliding_window_view(plane, (SIDE * binning,) * 2)[::step, ::step]
    pixels = reduce(np.add, (squares[..., i::binning, j::binning] for i, j in np.ndindex(binning, binning)))
    pixels = np.ascontiguousarray(pixels / binning) if binning > 1 else pixels.copy()
    pixels = pixels.reshape(-1, SIDE**2)
    at_bottom, at_top, gaps = (
        np.bincount(np.flatnonzero(where) // SIDE**2, minlength=len(pixels)) / SIDE**2
        for where in (
            pixels == np.fmin.reduce(pixels, None),
            pixels == np.fmax.reduce(pixels, None),
            np.isnan(pixels),
        )
    )
    if (holed := gaps > 0).any():
        partial = pixels[holed].reshape(-1, SIDE, SIDE)
        pixels[holed] = fill_gaps(partial, np.isnan(partial)).reshape(-1, SIDE**2)
    mean = band_mean(pixels, _ALL)
    pixels -= mean[:, None]
    energy = np.square(pixels @ _BASIS, out=pixels)
    # An interpolated pixel takes out about one and a half pixels' worth of high frequencies.
    energy[holed] /= np.where(HIGH, 1 - 1.5 * np.minimum(gaps[holed, None], 0.3), 1)
    complete = (at_top < 0.25) & (gaps <= 0.3) & (band_mean(energy, _ALL) > 0)
    return Blocks(mean, energy, complete, complete & (at_bottom + at_top < 0.02))


def band_mean(
    energy: Float[np.ndarray, "*blocks 64"], band: Bool[np.ndarray, " 64"]
) -> Float[np.ndarray, "*blocks"]:
    """Each block's mean energy in a band of frequencies."""
    return energy @ (band / np.count_nonzero(band)).astype(energy.dtype)


def enough(blocks: int) -> int:
    """The fewest blocks to measure on. A small image has few flat ones to offer."""
    return min(FEWEST_BLOCKS, 1 + blocks // 4)


def flattest(energy: Energy, share: float) -> Energy:
    """The blocks with the least detail below the high frequencies."""
    return energy[flattest_indices(energy, share)]


def flattest_indices(energy: Energy, share: float) -> Int[np.ndarray, " chosen"]:
    return lowest(detail(energy), share)


def detail(energy: Energy) -> Float[np.ndarray, " blocks"]:
    return band_mean(energy, _DETAIL)


def lowest(values: Float[np.ndarray, "*groups blocks"], share: float) -> Int[np.ndarray, "*groups chosen"]:
    """The indices of this share of each group's blocks, or of `enough`, with the lowest values."""
    count = max(int(share * values.shape[-1]), enough(values.shape[-1]))
    return np.argpartition(values, count - 1)[..., :count]


def white_variance(energy: Energy) -> float:
    """The spectrum's floor. The highest frequencies are few, so they count only if clearly lower."""
    return float(white_variances(energy[None])[0])


def white_variances(energy: Float[np.ndarray, "groups blocks 64"]) -> Float[np.ndarray, " groups"]:
    def without_hot_pixels(band: np.ndarray) -> np.ndarray:
        means = band_mean(energy, band)
        usual = means <= 5 * quantile(means, 0.75)[:, None]
        return (means * usual).sum(1, dtype=float) / usual.sum(1)

    # Noise is Gaussian, so its median energy is 0.455 of its mean. Drawn edges fill only a few coefficients.
    typical = median(energy.compress(HIGH, -1).reshape(len(energy), -1)) / 0.455
    return np.min([without_hot_pixels(HIGH), 1.04 * without_hot_pixels(_HIGHEST), 1.3 * typical], axis=0)


def spectra_by_rank(energy: Energy, *ranks: tuple[float, float]) -> list[Float[np.ndarray, " 64"]]:
    """Each coefficient's mean energy among the blocks in each range of ranks, from 0 (flattest) to 1."""
    relative = energy * (_DETAIL / (flattest(energy, 0.5).mean(0) + 1e-30)).astype(energy.dtype)
    # Only the flatter half can reach these ranks, and sorting 64 orders of all blocks would take longer.
    some = np.argsort(totals := relative.sum(1))[: max(len(energy) // 2, 2 * enough(len(energy)))]
    order = np.argsort(totals[some] - relative[some].T, axis=1)
    ordered = np.take_along_axis(energy[some].T, order, axis=1)
    spans = [(int(first * len(energy)), int(last * len(energy))) for first, last in ranks]
    return [
        ordered[:, first : max(last, first + enough(len(energy)))].mean(1) + 1e-30 for first, last in spans
    ]
