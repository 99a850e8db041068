"""Run a method at the resolution that the data holds, with patches as deep as its planes are alike."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from gpgrid_jax.execution.tiler import Tiler, map_frames
from gpgrid_jax.images.depth import depth_for, plane_change
from gpgrid_jax.images.method import Estimate, Method, estimate
from gpgrid_jax.images.panning import Shot, steadied
from gpgrid_jax.images.reduction import PlaneNoise, Reduction
from gpgrid_jax.images.resolution import STEP, Band, band_at, resized
from gpgrid_jax.images.still import noise_of_mean, stillness

Channels = Float[np.ndarray, "channels ..."]
Gaps = Bool[np.ndarray, "channels ..."] | None

# A smaller image says too little about its own spectrum to have its resolution chosen, unless it is sparse.
_FEWEST_PIXELS = 100**2
# The share of the squared difference between two resolutions that counts as error.
_DISAGREEMENT = 0.5
# Where they differ by this much of the noise or more, the coarser has missed something sharp.
_SHARP = 0.3


class Choices(NamedTuple):
    """The finest resolution that was used, and a patch's depth: 1 if the planes were denoised one by one."""

    resolution: float
    depth: int


@dataclass(frozen=True)
class Adaptive:
    """A method, and what the user has fixed.

    A camera's image is `demosaiced`. A film is `moving`, and `steady` once its panning has been taken out.
    """

    method: Method
    resolution: float | None
    depth: int | None
    demosaiced: bool
    moving: bool
    uncertainty: bool
    steady: bool = False

    def __call__(
        self, values: Channels, gaps: Gaps, noises: list[PlaneNoise], tiler: Tiler
    ) -> tuple[Estimate, Choices]:
        """The estimate of channels that belong together, in the units of `values`."""
        shape, film = values.shape[-2:], self.moving and values.ndim == 4 and self.method.adapts
        reduced = cache(lambda channel: Reduction(values[channel], noises[channel], shape))
        if film and self.depth != 1 and not self.steady and (pan := steadied(reduced(0).stable)):
            reduced.cache_clear()
            steady = replace(self, depth=self.depth or depth_for(pan[1], True), steady=True)
            return steady._by_shot(pan[0], values, gaps, noises, tiler)
        depth = (
            1 if values.ndim == 3 else self.depth or depth_for(plane_change(reduced(0).stable), self.moving)
        )
        depth = min(depth, values.shape[-3]) if self.steady or not self.depth else depth
        if depth == 1 and values.ndim > 3:
            reduced.cache_clear()
            return self._by_plane(values, gaps, noises, tiler)
        whole = list(map(reduced, range(len(values))))
        method = self.method if depth == 1 else self.method.at_depth(depth, self.moving)
        resolutions = self._resolutions(whole)[: 2 if depth == 1 or self.moving else 1]
        bands = list(dict.fromkeys(band_at(shape, resolution) for resolution in resolutions))
        shared = Tiler(lambda share: tiler.advance(share / len(bands)))

        def at(band: Band) -> Estimate:
            parts = whole if band == shape else [Reduction(part.values, part.noise, band) for part in whole]
            holes = gaps if gaps is None or band == shape else resized(gaps.astype(np.float32), band) > 0.99
            stable = np.stack([part.stable for part in parts]) if parts[1:] else parts[0].stable[None]
            found = jax.device_get(estimate(method, stable, holes, shared, self.uncertainty))
            return _each_channel(Reduction.restore, parts, found, gaps)

        found = _blend(whole, *map_frames(at, bands, math.prod(bands[0]))) if bands[1:] else at(bands[0])
        if bands[-1] != shape and not (self.resolution or self.demosaiced):
            found = _each_channel(Reduction.with_spots, whole, found, gaps)
        if film:
            found = self._with_still_parts(found, values, gaps, whole)
        return found, Choices(resolutions[0], depth)

    def _with_still_parts(
        self, film: Estimate, values: Channels, gaps: Gaps, whole: list[Reduction]
    ) -> Estimate:
        stds = (part.std(mean).mean(0) for part, mean in zip(whole, film.mean, strict=True))
        share = np.min(list(map(stillness, film.mean, stds, strict=True)), axis=0)
        if gaps is not None:
            share *= ~gaps.any((0, 1))
        if share.max() < 0.01:
            return film
        noises = [noise_of_mean(part.noise, values.shape[1]) for part in whole]
        still = self(values.mean(1), gaps if gaps is None else np.all(gaps, 1), noises, Tiler())[0]
        mean, variance = jax.tree.map(lambda a, b: a + share * (b[:, None] - a), film[:2], still[:2])
        return Estimate(mean, variance, film.diagnostics)

    def _resolutions(self, channels: list[Reduction]) -> list[float]:
        """A finer one and a coarser one, whose errors differ, so that their mean is better than either."""
        large = math.prod(channels[0].shape) >= _FEWEST_PIXELS or channels[0].stabiliser.gain
        if self.resolution or not (self.method.adapts and large):
            return [self.resolution or 1.0]
        if self.demosaiced:
            return [1.0, STEP]
        found = 0.0, 0.0
        for channel in channels:
            found = found if min(found) == 1 else max(found, channel.resolutions())
        return list(found)

    def _by_shot(
        self, shots: list[Shot], values: Channels, gaps: Gaps, noises: list[PlaneNoise], tiler: Tiler
    ) -> tuple[Estimate, Choices]:
        shared = Tiler(lambda share: tiler.advance(share / len(shots)))
        maps = jax.tree.map(lambda grid: resized(grid, values.shape[-2:]), [n.relative for n in noises])

        def one(shot: Shot) -> tuple[Any, Choices]:
            planes, holes, levels = jax.tree.map(shot.on_canvas, (values, gaps, maps))
            own = [replace(noise, relative=level) for noise, level in zip(noises, levels, strict=True)]
            found, choices = self(planes, holes, own, shared)
            return jax.tree.map(shot.off_canvas, found[:2]), choices

        found, choices = zip(*map(one, shots), strict=True)
        return Estimate(*jax.tree.map(lambda *parts: np.concatenate(parts, 1), *found)), max(choices)

    def _by_plane(
        self, values: Channels, gaps: Gaps, noises: list[PlaneNoise], tiler: Tiler
    ) -> tuple[Estimate, Choices]:
        planes = list(np.ndindex(values.shape[1:-2]))
        shared = Tiler(lambda share: tiler.advance(share / len(planes)))

        def one(at: tuple[int, ...]) -> tuple[Estimate, Choices]:
            own = [n if n.relative is None else replace(n, relative=n.relative[at]) for n in noises]
            plane: Any = (slice(None), *at)
            return self(values[plane], gaps if gaps is None else gaps[plane], own, shared)

        found, choices = zip(*map_frames(one, planes, math.prod(values.shape[-2:])), strict=True)
        mean, variance = jax.tree.map(
            lambda *parts: np.stack(parts, 1).reshape(values.shape), *(f[:2] for f in found)
        )
        return Estimate(mean, variance, [each.diagnostics for each in found]), max(choices)


def _each_channel(step: Any, parts: list[Reduction], found: Estimate, gaps: Gaps) -> Estimate:
    layers = found.mean, found.variance, gaps
    results = [step(part, *(a if a is None else a[c] for a in layers)) for c, part in enumerate(parts)]
    mean, variance = jax.tree.map(lambda *each: np.stack(each) if each[1:] else each[0][None], *results)
    return Estimate(mean, variance, found.diagnostics)


def _blend(whole: list[Reduction], finer: Estimate, coarser: Estimate) -> Estimate:
    difference, variance = finer.mean - coarser.mean, finer.variance
    scale = [part.shows_spots(mean) / part.std(mean) for part, mean in zip(whole, coarser.mean, strict=True)]
    share = 0.5 / (1 + np.square(np.square(difference * np.stack(scale) / _SHARP)))
    if variance is not None:
        variance = variance + share * (coarser.variance - variance) + _DISAGREEMENT * np.square(difference)
    return Estimate(finer.mean - share * difference, variance, finer.diagnostics)
