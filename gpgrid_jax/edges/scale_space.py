"""Blurs at dyadic scales. With reflecting borders each one is diagonal in the cosine basis."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import fft

from gpgrid_jax.threads import cores, mapping

Grid = Float[np.ndarray, "..."]

FINEST_SIGMA = 0.7
# Smaller gains are lost in float32, and their products would be slow denormal numbers.
_LEAST_GAIN = 1e-8
# Below this many pixels, handing work to a thread takes longer than doing it.
_THREADED_SIZE = 16_000
# Each scale in progress holds several copies of the image.
_PIXELS_AT_ONCE = 30_000_000


def to_cosines(grid: Grid, band: tuple[int, ...] | None = None) -> Grid:
    """The cosine transform, or only its first `band` coefficients. `grid` is used up."""
    for axis, size in reversed(list(enumerate(band or grid.shape))):
        grid = fft.dct(grid, axis=axis, norm="ortho", overwrite_x=True)[
            (slice(None),) * axis + (slice(size),)
        ]
    return grid


def from_cosines(cosines: Grid, shape: tuple[int, ...] | None = None) -> Grid:
    """The inverse, with zeros for the coefficients that `shape` has beyond these. `cosines` is used up."""
    for axis, size in enumerate(shape or cosines.shape):
        cosines = fft.idct(cosines, n=size, axis=axis, norm="ortho", overwrite_x=True)
    return cosines


def corner(band: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, band))


def over_scales(shape: tuple[int, ...], scales: int) -> AbstractContextManager[Callable[..., Iterator[Any]]]:
    """A `map` that works on the scales side by side."""
    pixels = math.prod(shape)
    return mapping(pixels > _THREADED_SIZE, min(scales, cores(), 1 + _PIXELS_AT_ONCE // pixels))


def fast_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape, with long sides grown past any large prime factor, which slows the transform fourfold."""
    return tuple(
        n if n < 128 or fft.next_fast_len(n) == n else fft.next_fast_len(n, real=True) for n in shape
    )


def spline_blur(shape: tuple[int, ...], level: int) -> Grid:
    """Gains of the cubic B-spline of width 2^level: the filter [1, 4, 6, 4, 1] / 16, dilated and repeated."""
    dilations = 2 ** np.arange(level)[:, None]
    return _separable([np.prod(np.cos(dilations * w / 2) ** 4, axis=0) for w in _frequencies(shape)])


def gaussian_blur(shape: tuple[int, ...], level: int) -> Grid:
    """Gains of the Gaussian whose standard deviation is `FINEST_SIGMA` x 2^level pixels."""
    sigma = FINEST_SIGMA * 2**level
    return _separable([np.exp(-np.square(sigma * w) / 2) for w in _frequencies(shape)])


def roughness(shape: tuple[int, ...]) -> Grid:
    """Gains of minus the discrete Laplacian, which is the sum of squared differences between neighbours."""
    return reduce(np.add.outer, [np.square(2 * np.sin(w / 2)) for w in _frequencies(shape)])


def coarse_band(shape: tuple[int, ...], scales: int) -> tuple[slice, ...]:
    """The cosines that a thumbnail with one pixel in 2^scales holds."""
    return corner(tuple(math.ceil(size / 2**scales) for size in shape))


def _frequencies(shape: tuple[int, ...]) -> list[Float[np.ndarray, " size"]]:
    return [np.pi * np.arange(size) / size for size in shape]


def _separable(gains: list[Float[np.ndarray, " size"]]) -> Grid:
    return reduce(np.multiply.outer, [np.where(g < _LEAST_GAIN, 0, g) for g in gains])
