"""Measure an image's noise from the image alone.

The model's parts are found in turn: stripes, the line over intensity, the spectrum, the level at each plane
and place, and impulses. Each is kept only where the data plainly shows it.
"""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from gpgrid_jax.errors import require
from gpgrid_jax.images.arrays import ImageStack, as_stack
from gpgrid_jax.images.noise.blocks import (
    HIGH,
    MIDDLE,
    Blocks,
    band_mean,
    flattest,
    white_variance,
)
from gpgrid_jax.images.noise.camera import camera_noise
from gpgrid_jax.images.noise.impulses import are_noise, tail_level
from gpgrid_jax.images.noise.levels import has_noise, line_holds_lower_down, noise_alone, variance_line
from gpgrid_jax.images.noise.maps import plane_variances, scatter, with_levels
from gpgrid_jax.images.noise.model import ChannelNoise, NoiseModel
from gpgrid_jax.images.noise.rician import rician_std
from gpgrid_jax.images.noise.sample import Sample, pooled, typical_planes
from gpgrid_jax.images.noise.spectrum import correlation
from gpgrid_jax.images.noise.stabilise import Stabiliser
from gpgrid_jax.images.noise.stripes import stripe_std, without_stripes
from gpgrid_jax.images.quantiles import median

Plane = Float[np.ndarray, "h w"]
Line = tuple[float, float]

_MOST_FRAMES, _MOST_PIXELS = 32, 2**23
# Single photons are no impulses.
_PHOTONS_FOR_IMPULSES = 1.0


def estimate_noise(
    image: ArrayLike,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    region: tuple[int, int, int, int] | None = None,
    *,
    axes: str | None = None,
    rician: bool = False,
) -> NoiseModel:
    """The noise model that `denoise` would use.

    Args:
        image: As in `denoise`.
        channel_axis: The axis of the channels, if there is one.
        mask: True where a pixel is missing.
        region: (top, left, height, width) of a rectangle with no detail, to measure the noise in it alone.
        axes: As in `denoise`.
        rician: The image is a magnitude, as from MRI.

    Returns:
        The model. Printing it gives one line.

    Example:
        >>> round(gg.estimate_noise(np.random.default_rng(0).normal(0, 5, (128, 128))).std)
        5
    """
    stack = as_stack(image, channel_axis, mask, axes)
    if region is None:
        return estimate_stack_noise(stack, rician=rician)
    top, left, height, width = region
    rows, columns = stack.shape[-2:]
    inside = 0 <= top < top + height <= rows and 0 <= left < left + width <= columns
    require(inside, f"the noise region {tuple(region)} does not lie in the {rows} x {columns} image")
    part = stack.read((..., slice(top, top + height), slice(left, left + width)))
    measured = (~np.isnan(part)).sum((-2, -1)).max()
    require(measured >= 16, f"the noise region {tuple(region)} needs at least 16 pixels that are not missing")
    model = estimate_stack_noise(as_stack(part, -3, None), flat=True, rician=rician)
    require(np.any(model.std), f"the noise region {tuple(region)} is constant, so it shows no noise")
    return model


def estimate_stack_noise(
    stack: ImageStack, shared: bool = True, flat: bool = False, rician: bool = False
) -> NoiseModel:
    """Three channels' noise may be `shared`, as a camera's is. With `flat`, every block holds noise alone."""
    frames = list(stack.frames())
    most = min(_MOST_FRAMES, 1 + _MOST_PIXELS // math.prod(stack.shape[-2:]))
    sampled = frames[:: math.ceil(len(frames) / most)]
    if rician:
        return NoiseModel(
            tuple(_rician_noise(Sample(stack, c, sampled, flat)) for c in range(stack.channels))
        )
    channels = (
        [Sample(stack, channel, sampled, flat) for channel in range(stack.channels)]
        if shared and stack.channels == 3
        else []
    )
    if channels and (camera := camera_noise(channels, flat)):
        return camera
    each = channels or (Sample(stack, channel, sampled, flat) for channel in range(stack.channels))
    return NoiseModel(tuple(_channel_noise(channel, frames, flat) for channel in each))


def _channel_noise(channel: Sample, frames: list[tuple[int, ...]], flat: bool) -> ChannelNoise:
    planes, unit = typical_planes(channel.planes), channel.unit
    stripes = stripe_std(planes), stripe_std([plane.T for plane in planes])
    planes = [without_stripes(plane, stripes) for plane in planes]
    blocks = pooled(planes)
    blocks = blocks.take(has_noise(blocks.energy, blocks.complete))
    if not blocks.complete.any():
        return ChannelNoise(unit * (_spread(planes) if flat else _from_differences(planes)))
    known = np.concatenate([plane.ravel()[:: 1 + len(planes) * plane.size // 100_000] for plane in planes])
    known = known[~np.isnan(known)]
    line = None if flat else _photon_line(blocks, known)
    noise = _stationary_noise(planes, blocks, line, flat)
    if line and noise.spectrum and not line_holds_lower_down(blocks.take(blocks.complete), line):
        noise, line = _stationary_noise(planes, blocks, None, flat), None
    # Levels and impulses are found at high frequencies, which correlated noise lacks.
    if not flat and noise.std and noise.spectrum is None:
        shape = channel.stack.shape[-2:]
        grids = [plane_variances(channel.abutting(index), shape, noise) for index in frames]
        uneven = [
            index for index, grid in zip(frames, grids, strict=True) if grid is not None and grid.size > 1
        ]
        if line and uneven:
            # Noise that varies with position can pass for noise that varies with intensity.
            plain, tiled = _stationary_noise(planes, blocks, None, flat), channel.abutting(uneven[0])
            if scatter(tiled, shape, plain) < scatter(tiled, shape, noise):
                noise, grids = plain, [plane_variances(channel.abutting(i), shape, plain) for i in frames]
        noise = with_levels(noise, grids, channel.stack.shape[:-3])
    if noise.gain:  # the darkest that the image gets, unless the noise would vanish before that
        counted = abs(known.min() + noise.offset / noise.gain) < 0.05 * noise.gain
        darkest = (
            known.min() if counted or _is_sparse(known) else np.quantile(blocks.mean[blocks.complete], 0.01)
        )
        noise = replace(noise, baseline=float(max(darkest, -noise.offset / noise.gain)))
    if not flat and noise.std and noise.spectrum is None:
        noise = _with_impulses(noise, planes)
    return replace(
        noise,
        std=noise.std * unit,
        gain=noise.gain * unit,
        level=(noise.level * unit + channel.centre) * bool(noise.gain),
        baseline=float(noise.baseline * unit + channel.centre) * bool(noise.gain),
        stripes=(stripes[0] * unit, stripes[1] * unit),
    )


def _rician_noise(channel: Sample) -> ChannelNoise:
    blocks = pooled(channel.planes)
    blocks = blocks._replace(mean=blocks.mean + channel.centre / channel.unit).take(blocks.complete)
    return ChannelNoise(channel.unit * rician_std(blocks) if len(blocks.mean) else 0.0, rician=True)


def _is_sparse(values: Float[np.ndarray, " n"]) -> bool:
    return bool(np.mean(values == values.min()) > 0.25)


def _photon_line(blocks: Blocks, known: Float[np.ndarray, " n"]) -> Line | None:
    """In photon counts zero is a value like any other, and the dark blocks fix the offset.

    But clipping alone cuts the variance of white noise up to threefold, so they must show more than that.
    """
    complete = blocks.take(blocks.complete)
    gain = float(median(band_mean(complete.energy, HIGH) / np.maximum(complete.mean - known.min(), 1e-9)))
    # Counts come in steps of their gain, and then no light means no variance.
    step = np.diff(np.unique(known)).min(initial=np.inf)
    counted = abs(step - gain) < 0.15 * gain and np.mean(known == known.min()) > 0.01
    if (counted or _is_sparse(known)) and noise_alone(complete.energy).mean() > 0.5:
        return gain, -gain * float(known.min())
    clear = variance_line(blocks.take(blocks.unclipped), rise=1.6)
    if blocks.unclipped.sum() > 0.98 * blocks.complete.sum():
        return clear
    return variance_line(complete, rise=1.6 if clear else 4.0) or clear


def _stationary_noise(planes: list[Plane], blocks: Blocks, line: Line | None, flat: bool) -> ChannelNoise:
    """The noise's level and spectrum, if it grows along this line."""
    gain, offset = line or (0.0, 1.0)

    def relative(blocks: Blocks, binning: int = 1) -> np.ndarray:
        if not line:
            return blocks.usable().energy
        chosen = blocks.take(blocks.complete)
        variance = (gain * chosen.mean / binning + offset).astype(np.float32)
        return chosen.take(variance > 0).energy / variance[variance > 0, None]

    energy = relative(blocks)
    means = blocks.mean[blocks.complete]
    level = float(np.median(means[gain * means + offset > 0])) if line else 0.0
    variance = 1.0 if line else white_variance(energy if flat else flattest(energy, 0.1))
    if line and noise_alone(energy).mean() > 0.7:
        # The flattest blocks understate skewed noise. Here all the rest show it too.
        middle, high = (float(band_mean(energy, band).mean()) for band in (MIDDLE, HIGH))
        variance = max(high - max(middle - high, 0), 1.0)  # less what may be the picture's
    found = correlation(
        energy,
        lambda: relative(pooled(planes, 2), 2),
        means.var() / (gain * level + offset),
        flat,
    )
    if found is None:
        return ChannelNoise(math.sqrt(variance * (gain * level + offset)), gain * variance, level)
    std, clumping = (
        math.sqrt(found.variance * (gain * level + offset)),
        math.sqrt(found.power / found.variance),
    )
    return ChannelNoise(std, gain * found.variance, level, clumping, spectrum=found.spectrum)


def _with_impulses(noise: ChannelNoise, planes: list[Plane]) -> ChannelNoise:
    most = 1.0 if noise.relative is None else float(noise.relative.max())
    stabiliser = Stabiliser(noise.gain, noise.offset, most, noise.baseline)
    if noise.gain and stabiliser.photons(np.array(noise.level)) < _PHOTONS_FOR_IMPULSES:
        return noise
    stable = [stabiliser.forward(plane) for plane in planes[:4]]
    if not are_noise([plane[:1024, :1024] for plane in stable]):
        return noise
    return replace(
        noise, impulses=True, relative=tail_level(stable) if noise.relative is None else noise.relative
    )


def _spread(planes: list[Plane]) -> float:
    """For a flat region with no usable block: the spread about each plane's own mean."""
    known = [values for plane in planes if (values := plane[~np.isnan(plane)]).size > 1]
    return math.sqrt(np.mean([values.var(ddof=1, dtype=float) for values in known] or 0.0))


def _from_differences(planes: list[Plane]) -> float:
    """For an image with no usable block: from the median second difference along its longer side."""
    values = np.concatenate(
        [(plane if plane.shape[1] >= len(plane) else plane.T).ravel()[: 2**20] for plane in planes]
    )
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < 16 or np.mean(steps == 0) > 0.25:  # too few to tell, or drawn
        return 0.0
    return float(np.median(np.abs(np.diff(steps)))) / (0.6745 * math.sqrt(6))
