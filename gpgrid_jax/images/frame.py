"""Channels of one image or volume that are denoised together: out of the user's units, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped

from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images.adaptive import Adaptive, Choices
from gpgrid_jax.images.arrays import ImageStack, scaled
from gpgrid_jax.images.method import RESOLVABLE
from gpgrid_jax.images.noise.impulses import find_impulses, mended
from gpgrid_jax.images.noise.model import OPPONENT, ChannelNoise, NoiseModel
from gpgrid_jax.images.noise.rician import amplitude
from gpgrid_jax.images.noise.stabilise import Stabiliser
from gpgrid_jax.images.noise.stripes import without_stripes
from gpgrid_jax.images.reduction import PlaneNoise, Reduction
from gpgrid_jax.images.resolution import resized

# Below this share of its typical level, a map says that there is no noise.
_QUIETEST = np.float32(1e-3)


@dataclass(frozen=True)
class _Channel:
    """A channel as given, and its noise in the units (value - `centre`) / `unit`."""

    given: Shaped[np.ndarray, "..."]
    centre: float
    unit: float
    noise: ChannelNoise
    scaled: PlaneNoise

    def cleaned(self, values: Float[np.ndarray, "..."], unknown: Bool[np.ndarray, "..."]) -> np.ndarray:
        """Without stripes and impulses, and with first guesses where the values are unknown."""
        planes = list(np.ndindex(values.shape[:-2]))
        down, across = (std / self.unit for std in self.noise.stripes)
        for at in planes if down or across else []:
            values[at] = without_stripes(np.where(unknown[at], np.nan, values[at]), (down, across))
        values = fill_gaps(values[None], unknown[None])[0] if unknown.any() else values
        if self.noise.impulses:
            stable = Reduction(values, self.scaled, values.shape[-2:]).stable
            for at in planes:
                values[at] = mended(values[at], find_impulses(stable[at]))
        return values


@dataclass(frozen=True)
class FrameDenoiser:
    """What every frame of a call to `denoise` shares. Results go into `spatial` and `spatial_std`."""

    stack: ImageStack
    adaptive: Adaptive
    noise: NoiseModel
    fill: bool
    tiler: Tiler
    spatial: np.ndarray
    spatial_std: np.ndarray | None

    def __call__(self, index: tuple[int, ...], numbers: list[int]) -> tuple[Any, Choices]:
        """Denoise these channels of a frame together. Returns the diagnostics, and what was chosen."""
        channels = [self._channel(index, number) for number in numbers]
        values = np.empty((len(channels), *channels[0].given.shape), np.float32)
        for row, channel in enumerate(channels):
            scaled(channel.given, channel.centre, channel.unit, values[row])
        kept = self._without_noise(values, channels, index, numbers)
        unknown = np.isnan(values) | kept
        if self.noise.opponent:
            # One missing colour spoils all three mixtures, so the others stay as measured.
            unknown = np.broadcast_to(unknown.any(0), values.shape)
            kept, values = (
                unknown & ~np.isnan(values),
                np.tensordot(np.float32(OPPONENT), np.where(unknown, 0, values), 1),
            )
        for row, channel in enumerate(channels):
            values[row] = channel.cleaned(values[row], unknown[row])
        gaps = unknown if unknown.any() else None
        del unknown
        (means, variances, diagnostics), choices = self.adaptive(
            values, gaps, [c.scaled for c in channels], self.tiler
        )
        del values
        if self.noise.opponent:
            means = np.tensordot(np.float32(OPPONENT.T), means, 1)
            variances = (
                variances if variances is None else np.tensordot(np.float32(OPPONENT.T**2), variances, 1)
            )
        for row, (number, channel) in enumerate(zip(numbers, channels, strict=True)):
            hidden = False if self.fill else np.isnan(channel.given)
            mean = self.stack.part(self.spatial, index, number)
            np.add(np.multiply(means[row], channel.unit, dtype=mean.dtype), channel.centre, out=mean)
            std = (
                None
                if variances is None
                else np.multiply(np.sqrt(variances[row]), channel.unit, dtype=mean.dtype)
            )
            if channel.noise.rician:
                mean[...], std = amplitude(mean, std, channel.noise.std)
            np.copyto(mean, channel.given, where=kept[row] | hidden)
            if self.spatial_std is not None:
                self.stack.part(self.spatial_std, index, number)[...] = np.where(
                    hidden, np.nan, std * ~kept[row]
                )
        return diagnostics, choices

    def _channel(self, index: tuple[int, ...], number: int) -> _Channel:
        noise, given = self.noise.channels[number], self.stack.plane(index, number)
        centre = self.stack.scale(index, number)[0]
        unit = (
            max(each.std for each in self.noise.channels) if self.noise.opponent else noise.std or noise.gain
        )
        std = noise.std / unit if noise.gain else max(noise.std / unit, _QUIETEST.item())
        offset = std**2 + noise.gain / unit * (centre - noise.level) / unit
        factor, baseline = self.noise.strength * noise.clumping, (noise.baseline - centre) / unit
        relative = None if noise.relative is None else np.maximum(self._map(noise.relative)[index], _QUIETEST)
        in_units = PlaneNoise(
            Stabiliser(noise.gain / unit, offset, factor, baseline), noise.spectrum, relative, noise.impulses
        )
        return _Channel(given, centre, unit, noise, in_units)

    def _map(self, relative: np.ndarray) -> Float[np.ndarray, "*stack rows cols"]:
        """Every plane's map. A model made on a stack of another shape has none, so its typical one serves."""
        shape = (*self.stack.shape[:-3], *relative.shape[-2:])
        if relative.ndim > len(shape) or any(
            n not in (1, m) for n, m in zip(relative.shape[::-1], shape[::-1], strict=False)
        ):
            relative = np.median(relative.reshape(-1, *shape[-2:]), axis=0)
        return np.broadcast_to(relative, shape)

    def _without_noise(
        self, values: np.ndarray, channels: list[_Channel], index: tuple[int, ...], numbers: list[int]
    ) -> Bool[np.ndarray, "channels ..."]:
        """The pixels that stay as they are."""
        kept = np.abs(values) >= RESOLVABLE
        for at in np.ndindex(values.shape[1:-2]) if self.adaptive.method.adapts else []:
            kept[:, *at] |= np.all([self.stack.noise_free(index + at, number) for number in numbers], axis=0)
        for keep, channel in zip(kept, channels, strict=True):
            if (relative := channel.scaled.relative) is not None and relative.min() <= _QUIETEST:
                keep |= resized(relative, keep.shape[-2:]) <= _QUIETEST
        return kept
