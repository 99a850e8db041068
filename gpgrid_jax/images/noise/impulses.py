"""Single pixels that no optics could have drawn: hot and dead pixels, and the tails of sCMOS noise."""

import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images.noise.blocks import HIGH, MIDDLE, SIDE, band_mean, blocks_of
from gpgrid_jax.images.quantiles import median, quantile

# From experiments/calibration/measurements.py. An impulse is this many standard deviations from its
# neighbours.
_FAR = 4.0
# Next to a point source's peak lies at least this share of it.
_SHOULDER = 0.15
# What impulses may add up to for each pixel, beyond `_FAR`: by chance, and if all the image is sharp detail.
_BY_CHANCE, _AMONG_DETAIL = 5e-5, 0.03
# Heavy tails are treated as Gaussian noise with this many times their variance.
TAILS = 1.4

_RING = np.delete(np.arange(25), 12)
_DISTANCE = np.square(_RING // 5 - 2) + np.square(_RING % 5 - 2)


def are_noise(stable: list[Float[np.ndarray, "h w"]]) -> bool:
    """Whether these planes have more impulses than chance gives, and little else that is as sharp."""
    found = [_mended(plane) for plane in stable] if min(stable[0].shape) >= 2 * SIDE else []
    gains = [np.clip(heights - _FAR, 0, _FAR).sum() - _BY_CHANCE * plane.size for plane, heights in found]
    evidence = -6.0
    for (plane, _), gain in zip(found, gains, strict=True) if sum(gains) > 6 else []:
        evidence += gain
        if evidence > -6:
            sharp = np.mean(band_mean(blocks_of(plane, SIDE).energy, MIDDLE) > 2.5)
            evidence -= _AMONG_DETAIL * sharp * plane.size if sharp < 0.4 else np.inf
    return bool(evidence > 0)


def tail_level(stable: list[Float[np.ndarray, "h w"]]) -> Float[np.ndarray, "rows cols"]:
    """Each block's noise level with its tails, which the flattest blocks lack, but without impulses."""
    shape = [length // SIDE for length in stable[0].shape]
    levels = [band_mean(blocks_of(_mended(plane)[0], SIDE).energy, HIGH).reshape(shape) for plane in stable]
    return np.sqrt(np.maximum(TAILS * ndimage.gaussian_filter(np.mean(levels, 0), 1.5), 1), dtype=np.float32)


def _mended(
    plane: Float[np.ndarray, "h w"],
) -> tuple[Float[np.ndarray, "h w"], Float[np.ndarray, " impulses"]]:
    """The plane with its gaps and impulses filled in, and the impulses' heights."""
    plane = plane.astype(np.float32, copy=False)
    plane = fill_gaps(plane[None], np.isnan(plane)[None])[0] if np.isnan(plane).any() else plane
    found = find_impulses(plane)
    whole = mended(plane, found)
    return whole, np.abs(plane[found] - whole[found])


def mended(plane: Float[np.ndarray, "h w"], impulses: Bool[np.ndarray, "h w"]) -> Float[np.ndarray, "h w"]:
    """The plane with each impulse filled in, as a gap is, from the 3 x 3 square around it."""
    rows, columns = np.divmod(np.flatnonzero(impulses), plane.shape[1])
    down, across = np.add.outer(rows, [-1, 0, 1])[:, :, None], np.add.outer(columns, [-1, 0, 1])[:, None]
    square = down.clip(0, len(plane) - 1), across.clip(0, plane.shape[1] - 1)
    missing = impulses[square] | (square[0] != down) | (square[1] != across)
    whole = plane.copy()
    whole[rows, columns] = fill_gaps(plane[square], missing)[:, 1, 1]
    return whole


def find_impulses(stable: Float[np.ndarray, "h w"]) -> Bool[np.ndarray, "h w"]:
    """The impulses of a complete plane whose noise has variance 1."""
    found, padded = np.zeros(stable.shape, bool), np.pad(stable, 2, "reflect")
    rise = padded[1:-3, 2:-2] + padded[3:-1, 2:-2]
    rise += padded[2:-2, 1:-3]
    rise += padded[2:-2, 3:-1]
    rise *= -0.25
    rise += stable
    rows, columns = np.divmod(np.flatnonzero(np.abs(rise, out=rise) > 0.75 * _FAR), stable.shape[1])
    around = sliding_window_view(padded, (5, 5))[rows, columns].reshape(-1, 25)[:, _RING]
    level = median(around[:, _DISTANCE > 1])
    peak, shoulder = stable[rows, columns] - level, median(around[:, _DISTANCE == 1]) - level
    # Among other detail, the pixel has to stand further out.
    activity = np.maximum(1.15 * quantile(np.abs(around - level[:, None]), 0.75) / 1.6, 1)
    found[rows, columns] = (np.abs(peak) > _FAR * activity) & (shoulder / np.where(peak, peak, 1) < _SHOULDER)
    return found
