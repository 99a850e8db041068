"""Find the edges at each scale, and keep only what is measured there."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from gpgrid_jax.edges import scale_space
from gpgrid_jax.errors import require
from gpgrid_jax.execution.threads import parallel_map
from gpgrid_jax.gp.stationary import Grid, from_cosines, to_cosines

Kind = Literal["maxima", "zero_crossings", "signs"]

MAX_PIXELS = 50_000_000
MAX_SCALES = 12
# In units of the image's standard deviation: anything weaker is rounding in a flat region.
_FLAT = 1e-5


class Gradients(NamedTuple):
    """Edge pixels, as flat indices, and the blurred image's forward differences there."""

    pixels: Int[np.ndarray, " n"]
    gradients: Float[np.ndarray, "axes n"]


class Crossings(NamedTuple):
    """Zeros of the Laplacian: each is `fractions` of the way from a pixel to the next along one of `axes`."""

    pixels: Int[np.ndarray, " n"]
    axes: Int[np.ndarray, " n"]
    fractions: Float[np.ndarray, " n"]
    rising: Bool[np.ndarray, " n"]


@dataclass(frozen=True, eq=False)
class Edges:
    """All that is kept of a signal or an image. Values are those of (image - mean) / std.

    Attributes:
        levels: The edges at each scale, finest first. They index the image reflected out to `grid`.
        coarse: The cosine coefficients too coarse for any scale, one in 2^scales per axis; None for "signs".
    """

    kind: Kind
    shape: tuple[int, ...]
    levels: tuple[Gradients | Crossings, ...]
    coarse: Grid | None
    mean: float
    std: float

    @property
    def grid(self) -> tuple[int, ...]:
        return scale_space.padded_shape(self.shape)

    @property
    def maps(self) -> Bool[np.ndarray, "scales *shape"]:
        """True where there is an edge."""
        maps = np.zeros((len(self.levels), *self.grid), bool)
        for found, level in zip(maps, self.levels, strict=True):
            found.flat[level.pixels] = True
        return maps[scale_space.corner((len(maps), *self.shape))]

    @property
    def per_pixel(self) -> float:
        """The number of edge points at all scales over the number of pixels."""
        return sum(len(level.pixels) for level in self.levels) / math.prod(self.shape)


def detect(image: ArrayLike, kind: Kind = "maxima", scales: int = 5, per_pixel: float | None = None) -> Edges:
    """The edges of a 1-D signal or a 2-D grey image, with reflecting borders.

    Args:
        image: Finite values in any units.
        kind: "maxima" keeps the gradient where its modulus peaks along its own direction, after a cubic
            spline blur (Mallat and Zhong 1992). "zero_crossings" keeps the gradient where the Laplacian of a
            Gaussian blur changes sign (Marr). "signs" keeps only where it does so, and which way.
        scales: How many scales, each twice as coarse as the last.
        per_pixel: Keep only the strongest edge points, this many per pixel over all scales.

    Returns:
        The edges, with their `maps` and their number `per_pixel`.

    Example:
        >>> step = np.repeat([0.0, 1.0], 32)
        >>> print(np.flatnonzero(gg.edges.detect(step, scales=1).maps[0]))
        [31]
    """
    values = np.asanyarray(image)
    _check(values, kind, scales, per_pixel)
    standard, mean, std = _standardised(np.asarray(values, float))
    shape, grid = values.shape, scale_space.padded_shape(values.shape)
    margins = [(0, full - size) for size, full in zip(shape, grid, strict=True)]
    cosines = to_cosines(np.pad(standard, margins, mode="symmetric"))
    measure: Any = partial(_crossings, cosines) if kind == "signs" else partial(_gradients, cosines, kind)
    levels = list(parallel_map(measure, range(scales), size=cosines.size))
    if kind == "signs":
        return Edges(kind, shape, tuple(levels), None, mean, std)
    if per_pixel is not None:
        levels = _strongest(levels, int(per_pixel * values.size))
    return Edges(kind, shape, tuple(levels), cosines[scale_space.coarse_band(grid, scales)].copy(), mean, std)


def gains(kind: Kind, shape: tuple[int, ...], level: int) -> Grid:
    """The filter whose output is measured at the edges, scaled so that a step looks alike at every level."""
    if kind == "signs":
        return -(4**level) * scale_space.roughness(shape) * scale_space.gaussian_blur(shape, level)
    return 2**level * (scale_space.spline_blur if kind == "maxima" else scale_space.gaussian_blur)(
        shape, level
    )


def _check(values: np.ndarray, kind: str, scales: int, per_pixel: float | None) -> None:
    require(kind in get_args(Kind), f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    require(
        values.ndim in (1, 2) and values.size,
        f"need a 1-D signal or a 2-D grey image, not shape {values.shape}; pass colour channels one by one",
    )
    require(values.size <= MAX_PIXELS, f"{values.size:,} pixels are too many; the limit is {MAX_PIXELS:,}")
    require(values.dtype.kind in "buif", f"need real numbers, not {values.dtype}")
    complete = not np.ma.is_masked(values) and np.isfinite(values).all()
    require(complete, "edges need every pixel, but some are masked, NaN or infinite")
    require(
        isinstance(scales, Integral) and 1 <= scales <= MAX_SCALES,
        f"scales must be a whole number from 1 to {MAX_SCALES}, not {scales!r}",
    )
    if per_pixel is not None:
        require(kind != "signs", "per_pixel needs the edges' strengths, which kind 'signs' does not keep")
        require(0 < per_pixel < math.inf, f"per_pixel must be positive, not {per_pixel}")


def _standardised(values: Grid) -> tuple[Grid, float, float]:
    """With the mean and standard deviation. Going by the range first keeps any units' squares finite."""
    least, span = float(values.min()), float(np.ptp(values))
    shares = (values - least) / (span or 1.0)
    mean, std = float(shares.mean()), float(shares.std())
    return (shares - mean) / (std or 1.0), least + span * mean, span * std


def _forward_differences(grid: Grid) -> Float[np.ndarray, "axes ..."]:
    differences = np.zeros((grid.ndim, *grid.shape))
    for axis, part in enumerate(differences):
        lines = grid.swapaxes(0, axis)
        np.subtract(lines[1:], lines[:-1], out=part.swapaxes(0, axis)[:-1])
    return differences


def _gradients(cosines: Grid, kind: Kind, level: int) -> Gradients:
    gradient = _forward_differences(from_cosines(cosines * gains(kind, cosines.shape, level)))
    if kind == "maxima":
        found = _peaks(gradient.astype(np.float32))
    else:
        found = np.zeros(cosines.size, bool)
        found[_crossings(cosines, level).pixels] = True
    pixels = np.flatnonzero(found)
    return Gradients(pixels, gradient.reshape(cosines.ndim, -1).take(pixels, axis=1))


def _peaks(gradient: Float[np.ndarray, "axes *shape"]) -> Bool[np.ndarray, "*shape"]:
    """Where the modulus is no less than at both neighbours along the gradient, rounded to 45 degrees."""
    modulus = np.sqrt(np.square(gradient).sum(0))
    least = math.sin(math.pi / 8) * modulus
    # The step to the neighbour, as the digits -1, 0 and 1 of a number in base three.
    heading = sum(
        3**axis * ((part > least).view(np.int8) - (part < -least)) for axis, part in enumerate(gradient)
    )
    padded, found = np.pad(modulus, 1), np.zeros(modulus.shape, bool)
    for step in itertools.product((-1, 0, 1), repeat=modulus.ndim):
        if (number := int(np.polyval(step[::-1], 3))) > 0:
            before, after = (
                padded[
                    tuple(slice(1 + way * s, 1 + way * s + n) for s, n in zip(step, found.shape, strict=True))
                ]
                for way in (-1, 1)
            )
            # The margins keep both ends of a plateau, such as a ramp's, whatever the rounding.
            peak = (modulus > np.maximum(before, after) - _FLAT) & (
                modulus > np.minimum(before, after) + _FLAT
            )
            found |= peak & (np.abs(heading) == number)
    return found


def _crossings(cosines: Grid, level: int) -> Crossings:
    curve = from_cosines(cosines * gains("signs", cosines.shape, level))
    change = _forward_differences(curve).reshape(curve.ndim, -1)
    here = curve.ravel()
    axes, pixels = np.nonzero(((here > 0) != (here + change > 0)) & (np.abs(change) > _FLAT))
    change = change[axes, pixels]
    return Crossings(pixels, axes.astype(np.int8), -here[pixels] / change, change > 0)


def _strongest(levels: list[Gradients], count: int) -> list[Gradients]:
    strengths = [np.square(level.gradients).sum(0) for level in levels]
    pooled = np.concatenate(strengths)
    if count >= len(pooled):
        return levels
    kept = np.zeros(len(pooled), bool)
    kept[np.argpartition(-pooled, count)[:count]] = True
    parts = np.split(kept, np.cumsum([len(strength) for strength in strengths[:-1]], dtype=int))
    return [
        Gradients(old.pixels[part], old.gradients[:, part]) for old, part in zip(levels, parts, strict=True)
    ]
