"""The planes and blocks of a channel that its noise is measured on."""

import math

import numpy as np
from jaxtyping import Float

from gpgrid_jax.images.arrays import ImageStack, scaled
from gpgrid_jax.images.noise.blocks import (
    SIDE,
    Blocks,
    blocks_of,
    flattest,
    white_variance,
)
from gpgrid_jax.images.regions import is_artwork

Plane = Float[np.ndarray, "h w"]

_MOST_BLOCKS = 8000


class Sample:
    """A channel's planes, as float32 (value - centre) / unit, with NaN wherever they show no noise."""

    def __init__(self, stack: ImageStack, channel: int, sampled: list[tuple[int, ...]], flat: bool) -> None:
        self.stack, self.channel, self.flat, self.sampled = stack, channel, flat, sampled
        self.centre, self.unit = map(float, np.median([stack.scale(index, channel) for index in sampled], 0))
        self.planes = [self._read(index) for index in sampled]
        self._abutting: dict[tuple[int, ...], Blocks] = {}

    def abutting(self, index: tuple[int, ...]) -> Blocks:
        """The blocks that tile any plane of the stack, row by row."""
        if index not in self.sampled:
            return blocks_of(self._read(index), SIDE)
        if index not in self._abutting:
            self._abutting[index] = blocks_of(self.planes[self.sampled.index(index)], SIDE)
        return self._abutting[index]

    def _read(self, index: tuple[int, ...]) -> Plane:
        plane = self.stack.plane(index, self.channel)
        without = False if self.flat else is_artwork(plane) or self.stack.noise_free(index, self.channel)
        values = scaled(plane, self.centre, self.unit, np.empty(plane.shape, np.float32))
        if np.any(without):
            np.copyto(values, np.nan, where=without)
        return values


def pooled(planes: list[Plane], binning: int = 1) -> Blocks:
    """Blocks spread evenly over the planes."""
    step = max(3 * binning, math.ceil(math.sqrt(len(planes) * planes[0].size / _MOST_BLOCKS)))
    each = [blocks_of(plane, step, binning) for plane in planes]
    return Blocks(*map(np.concatenate, zip(*each, strict=True))) if each[1:] else each[0]


def typical_planes(planes: list[Plane]) -> list[Plane]:
    """Without those whose noise is far from the median plane's. A quiet one has all the flattest blocks."""
    if len(planes) == 1:
        return planes
    energies = [blocks_of(plane, SIDE * (1 + max(plane.shape) // 256)).usable().energy for plane in planes]
    levels = np.array(
        [white_variance(flattest(energy, 0.25)) if len(energy) else np.nan for energy in energies]
    )
    middle = np.nanquantile(levels, 0.5, method="higher") if np.isfinite(levels).any() else np.nan
    return [
        plane
        for plane, level in zip(planes, levels, strict=True)
        if not (level < middle / 3 or level > 3 * middle)
    ]
