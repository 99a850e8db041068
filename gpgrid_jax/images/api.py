"""`denoise`: any array, any method, any noise."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpgrid_jax.errors import require, settings_for
from gpgrid_jax.execution.progress import Report, counter
from gpgrid_jax.execution.tiler import Tiler, map_frames
from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.images.adaptive import Adaptive, Choices
from gpgrid_jax.images.arrays import ImageStack, aligned, as_stack
from gpgrid_jax.images.frame import FrameDenoiser
from gpgrid_jax.images.group.model import GroupGP
from gpgrid_jax.images.method import Method
from gpgrid_jax.images.noise.estimate import estimate_stack_noise
from gpgrid_jax.images.noise.model import NoiseModel
from gpgrid_jax.images.presets import presets
from gpgrid_jax.images.result import Denoised


def denoise(
    image: ArrayLike,
    method: str | Method = "group",
    noise_std: ArrayLike | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    uncertainty: bool = False,
    *,
    axes: str | None = None,
    noise: NoiseModel | None = None,
    rician: bool = False,
    strength: float = 1.0,
    joint: bool | None = None,
    resolution: float | None = None,
    depth: int | None = None,
    fill: bool = False,
    progress: Report | None = None,
) -> Denoised:
    """Split an image into its picture and its noise, in the image's own units. Nothing is clipped.

    Args:
        image: Real numbers; an xarray comes back as one, and a Dask array as a lazy one. Without `axes`, and
            apart from the channels, the last two axes are rows and columns, and any before them are a stack,
            denoised plane by plane under one noise model.
        method: A preset's name, or settings such as `PatchGP(radius=2)`.
        noise_std: The standard deviation of white noise: one number, one per channel, or a map with the shape
            of the image or of one plane. By default the noise is estimated. Zero returns the image as it is.
        channel_axis: The axis of the colours or other channels, if there is one.
        mask: True where a pixel is missing. NaN means the same.
        uncertainty: Also return each pixel's standard deviation. The baselines have none.
        axes: A letter for each axis, such as "tzcyx", in place of `channel_axis`. x, y, z and t are denoised
            together, c is the channels, and any other letter is a stack. By default an xarray's names serve.
        noise: A model from `estimate_noise` or your own, in place of `noise_std`.
        rician: The image is a magnitude, as from MRI, whose noise makes dark regions too bright.
        strength: Treat the noise as this many times larger.
        joint: Whether the group GP denoises the channels together. By default only a photograph's colours
            are.
        resolution: The share of the image's resolution to denoise at, up to 1. By default the group GP works
            at the resolution that the data holds, and the other methods at 1.
        depth: How many planes of a volume a patch spans. By default it follows how alike they are, down to 1.
        fill: Estimate the missing pixels too. Otherwise they are NaN.
        progress: Called with the work done so far and the work in all.

    Returns:
        The picture as `denoised`, what was removed as `independent`, the error bars as `spatial_std`, and the
        `noise` model.

    Example:
        >>> noisy = np.random.default_rng(0).normal(5.0, 1.0, (64, 64))
        >>> bool(gg.denoise(noisy).denoised.std() < 0.2)
        True
    """
    settings = settings_for(method, presets, Method)
    require(not uncertainty or settings.probabilistic, f"{type(settings).__name__} gives no error bars")
    require(noise is None or noise_std is None, "give noise_std or noise, not both")
    require(noise is None or isinstance(noise, NoiseModel), f"noise must be a NoiseModel, not {noise!r}")
    require(
        resolution is None or 0 < resolution <= 1,
        f"resolution must be above 0 and at most 1, not {resolution}",
    )
    require(depth is None or depth in range(1, 9), f"depth must be a whole number from 1 to 8, not {depth}")
    if hasattr(getattr(image, "data", image), "dask"):
        from gpgrid_jax.images.chunked import denoise_lazily

        shared = {"method": settings, "noise": noise, "rician": rician, "strength": strength, "fill": fill}
        shared |= {"joint": joint, "resolution": resolution, "depth": depth}
        return denoise_lazily(denoise, _like, image, channel_axis, axes, mask, noise_std, uncertainty, shared)
    stack = as_stack(image, channel_axis, mask, axes)
    if isinstance(settings, GroupGP):
        joint = {"joint": True, "separate": False}.get(settings.channels) if joint is None else joint
        settings = replace(settings, channels="joint")  # the channels that it is given belong together
    given = noise if noise_std is None else _white_noise(aligned(noise_std, image), stack)
    if given and rician:
        given = replace(given, channels=tuple(replace(channel, rician=True) for channel in given.channels))
    model = (given or estimate_stack_noise(stack, joint is not False, rician=rician)).scaled(strength)
    working = model.for_channels(stack.channels)
    demosaiced = working.opponent and working.channels[0].clumping > 1
    settings = settings.for_camera() if demosaiced else settings
    if not settings.uses_noise and not rician and (given is None or np.any(given.std)):
        working = NoiseModel.white(_spread(stack)).scaled(strength).for_channels(stack.channels)

    # Pages that have not been written take no memory, so the outputs cost nothing while the method works.
    spatial = np.empty(stack.values.shape, np.result_type(stack.values.dtype, np.float32))
    spatial_std = np.empty_like(spatial) if uncertainty else None
    together = working.opponent or not settings.adapts or (stack.is_photograph() if joint is None else joint)
    frames, jobs = list(np.ndindex(stack.shape[: len(stack.layout.stack)])), []
    for index in frames:
        chosen = _noisy_channels(stack, index, working)
        jobs += [(index, group) for group in ([chosen] if together else [[c] for c in chosen]) if group]
        for channel in set(range(stack.channels)) - set(chosen):
            _pass_through(stack, index, channel, spatial, spatial_std, fill)
    advance = counter(progress, len(jobs) * settings.stages or 1)
    adaptive = Adaptive(settings, resolution, depth, demosaiced, stack.layout.film, uncertainty)
    run = FrameDenoiser(stack, adaptive, working, fill, Tiler(advance), spatial, spatial_std)
    found = list(
        map_frames(lambda job: run(*job), jobs, math.prod([*stack.layout.planes, *stack.shape[-2:]]))
    )
    advance(np.inf)
    diagnostics = {index: each for (index, _), (each, _) in zip(jobs, found, strict=True)}
    resolutions, depths = zip(*[choices for _, choices in found] or [Choices(1.0, 1)], strict=True)
    return Denoised(
        spatial=_like(image, spatial),
        independent=_like(image, np.subtract(stack.values, spatial, dtype=spatial.dtype)),
        spatial_std=None if spatial_std is None else _like(image, spatial_std),
        noise_std=model.std,
        noise=model,
        channel_axis=stack.layout.channel_axis if channel_axis is None else channel_axis,
        resolution=max(resolutions),
        depth=min(depths),
        diagnostics=list(map(diagnostics.get, frames)) if stack.layout.stack else diagnostics.get(()),
    )


def _white_noise(std: ArrayLike, stack: ImageStack) -> NoiseModel:
    if np.ndim(std) < 2 and (np.shape(std) != stack.values.shape or np.size(std) == 1):
        return NoiseModel.white(std)
    return NoiseModel.from_map(
        stack.layout.arranged(stack.layout.per_pixel(np.asarray(std, float), "noise map"))
    )


def _noisy_channels(stack: ImageStack, index: tuple[int, ...], noise: NoiseModel) -> list[int]:
    """A frame's channels that have both data and noise. Opponent colours need all three."""
    noisy = [bool(noise.strength and (part.std or part.gain)) for part in noise.channels]
    present = [not np.isnan(stack.plane(index, channel)).all() for channel in range(stack.channels)]
    if noise.opponent:
        return [0, 1, 2] if any(noisy) and all(present) else []
    return np.flatnonzero(np.logical_and(noisy, present)).tolist()


def _pass_through(
    stack: ImageStack,
    index: tuple[int, ...],
    channel: int,
    spatial: np.ndarray,
    std: np.ndarray | None,
    fill: bool,
) -> None:
    """A channel without noise stays as it is. One with no data stays NaN."""
    plane = stack.plane(index, channel)
    if fill and 0 < (missing := np.isnan(plane)).sum() < plane.size:
        plane = fill_gaps(plane[None], missing[None])[0]
    stack.part(spatial, index, channel)[...] = plane
    if std is not None:
        stack.part(std, index, channel)[...] = np.where(np.isnan(plane), np.nan, 0)


def _like(image: Any, values: np.ndarray) -> Any:
    """With an xarray's names, coordinates and attributes. Its encoding would round the values when saved."""
    return image.copy(deep=False, data=values).drop_encoding() if hasattr(image, "dims") else values


def _spread(stack: ImageStack) -> float:
    """A unit for the methods that need no noise level."""
    values = stack.values if stack.mask is None else stack.values[~stack.mask]
    ends = [float(end.reduce(values, axis=None)) for end in (np.fmax, np.fmin)] if values.size else [0.0, 0.0]
    return float(np.nan_to_num(ends[0] - ends[1])) or 1.0
