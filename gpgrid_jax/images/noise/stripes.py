"""An offset for each row, as from a sensor's amplifiers or a scanner. Columns are the transpose's rows."""

import numpy as np
from jaxtyping import Float
from scipy import fft, ndimage

from gpgrid_jax.images.quantiles import median

Plane = Float[np.ndarray, "_ _"]

_SMALLEST_SIDE = 32
_MOST_COLUMNS = 512


def stripe_std(planes: list[Plane]) -> float:
    """The offsets' standard deviation, or zero unless they are plain to see.

    Offsets are white from row to row, and the same in both halves of the frame. The picture's own rows are
    not.
    """
    if min(planes[0].shape) < _SMALLEST_SIDE:
        return 0.0
    halves = [[_profile(half) for half in np.array_split(plane, 2, axis=1)] for plane in planes]
    left, right = fft.dct(np.swapaxes(halves, 0, 1), norm="ortho")
    # Robust variances in two bands, from the median square.
    shared, apart = (
        np.array([median(np.square(band).ravel()) / 0.455 for band in np.array_split(part, 3, axis=1)[1:]])
        for part in ((left + right) / 2, (left - right) / 2)
    )
    variance = shared - apart
    plain = (shared > 5 * apart).all() and variance[0] < 2.5 * variance[1]
    return float(np.sqrt(variance.mean())) if plain else 0.0


def without_stripes(plane: Plane, stds: tuple[float, float]) -> Plane:
    """The plane less the offsets of its rows and columns, which have these standard deviations."""
    if stds[0]:
        plane = plane - np.float32(row_offsets(plane, stds[0])[:, None])
    return plane - np.float32(row_offsets(plane.T, stds[1])) if stds[1] else plane


def row_offsets(plane: Plane, std: float) -> Float[np.ndarray, " h"]:
    """The posterior mean of offsets with this standard deviation. Edges and lines far larger stay."""
    profile = _profile(plane)
    trend = ndimage.median_filter(profile, 9, mode="mirror")
    cosines = fft.dct(np.where(np.abs(profile - trend) > 3.5 * std, trend, profile), norm="ortho")
    power = ndimage.uniform_filter1d(np.square(cosines), 15)
    return fft.idct(cosines * np.minimum(1.5 * std**2 / (power + 1e-30), 1), norm="ortho")


def _profile(plane: Plane) -> Float[np.ndarray, " h"]:
    """The sum of the typical steps from row to row, which most of a picture's structure does not move."""
    some = np.ascontiguousarray(plane[:, :: 1 + plane.shape[1] // _MOST_COLUMNS])
    steps = some[1:] - some[:-1]
    steps.sort()
    width = steps.shape[1]
    means = steps[:, width // 5 : width - width // 5].mean(1).astype(float)
    if (holed := np.isnan(steps[:, -1])).any():
        count, place = (~np.isnan(steps[holed])).sum(1, keepdims=True), np.arange(width)
        middle = (place >= count // 5) & (place < count - count // 5)
        means[holed] = np.where(middle, steps[holed], 0).sum(1) / np.maximum(middle.sum(1), 1)
    return np.concatenate([[0], np.cumsum(means)])
