"""`denoise`: any array, any method, any noise."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gpgrid_jax.errors import require, settings_for
from gpgrid_jax.grid.estimate import Estimate, Method
from gpgrid_jax.grid.gaps import fill_gaps
from gpgrid_jax.grid.pieces import Tick, map_on_threads
from gpgrid_jax.images.arrays import Stack, as_stack
from gpgrid_jax.images.frame import Frame, frame_of
from gpgrid_jax.images.noise_estimate import estimate_stack_noise
from gpgrid_jax.images.noise_model import NoiseModel
from gpgrid_jax.images.presets import PRESETS
from gpgrid_jax.images.result import Denoised

# A smaller frame has too few pieces to keep the cores busy, so those of a stack run side by side.
_SMALL_FRAME = 2**18


def denoise(
    image: ArrayLike,
    method: str | Method = "group",
    noise_std: ArrayLike | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    uncertainty: bool = False,
    *,
    noise: NoiseModel | None = None,
    strength: float = 1.0,
    fill: bool = False,
    progress: Callable[[float, float], None] | None = None,
) -> Denoised:
    """Split an image into its picture and its noise, in the image's own units. Nothing is clipped.

    Args:
        image: Real numbers. Apart from the channels, the last two axes are rows and columns, and any before
            them are a stack, denoised plane by plane under one noise model.
        method: A preset's name, or settings such as `PatchGP(radius=2)`.
        noise_std: The standard deviation of white noise, or one per channel. By default the noise's kind and
            level are estimated. Zero returns the image as it is.
        channel_axis: The axis of the colours or other channels, if there is one.
        mask: True where a pixel is missing. NaN means the same.
        uncertainty: Also return each pixel's standard deviation. The baselines have none.
        noise: A model from `estimate_noise` or your own, in place of `noise_std`.
        strength: Treat the noise as this many times larger.
        fill: Estimate the missing pixels too. Otherwise they are NaN.
        progress: Called with the work done so far and the work in all.

    Example:
        >>> import numpy as np
        >>> noisy = np.random.default_rng(0).normal(5.0, 1.0, (64, 64))
        >>> bool(denoise(noisy).denoised.std() < 0.2)
        True
    """
    settings = settings_for(method, PRESETS, Method)
    require(not uncertainty or settings.probabilistic, f"{type(settings).__name__} gives no error bars")
    require(noise is None or noise_std is None, "give noise_std or noise, not both")
    require(noise is None or isinstance(noise, NoiseModel), f"noise must be a NoiseModel, not {noise!r}")
    stack = as_stack(image, channel_axis, mask)
    given = noise if noise_std is None else NoiseModel.white(noise_std)
    model = (given or estimate_stack_noise(stack)).scaled(strength)
    working = model.for_channels(stack.channels)
    switched_off = given is not None and not np.any(given.std)
    if not settings.uses_noise and not switched_off:
        working = NoiseModel.white(_spread(stack)).scaled(strength).for_channels(stack.channels)

    frames = [frame_of(stack, index, working) for index in stack.frames()]
    tick = _ticker(progress, len(frames))

    def estimate(frame: Frame) -> Estimate | None:
        return settings.estimate(frame.stabilised(), uncertainty, tick) if frame.noisy else None

    # Pages that have not been written take no memory, so the outputs cost nothing while the method works.
    spatial = np.empty(stack.values.shape, np.result_type(stack.values.dtype, np.float32))
    spatial_std = np.empty_like(spatial) if uncertainty else None
    side_by_side = len(frames) > 1 and np.prod(stack.shape[-2:]) < _SMALL_FRAME
    estimates = map_on_threads(estimate, frames) if side_by_side else map(estimate, frames)
    diagnostics = []
    for frame, found in zip(frames, estimates, strict=True):
        part = stack.arranged(spatial)[frame.index]
        frame.restore(
            found, part, None if spatial_std is None else stack.arranged(spatial_std)[frame.index], fill
        )
        if fill:
            _fill_the_rest(part)
        diagnostics.append(found and found.diagnostics)
    del found
    return Denoised(
        spatial=spatial,
        independent=np.subtract(stack.values, spatial, dtype=spatial.dtype),
        spatial_std=spatial_std,
        noise_std=model.std,
        noise=model,
        channel_axis=channel_axis,
        diagnostics=diagnostics if len(stack.shape) > 3 else diagnostics[0],
    )


def _spread(stack: Stack) -> float:
    """A unit for the methods that need no noise level."""
    values = stack.values if stack.mask is None else stack.values[~stack.mask]
    ends = [float(end.reduce(values, axis=None)) for end in (np.fmax, np.fmin)] if values.size else [0.0, 0.0]
    return float(np.nan_to_num(ends[0] - ends[1])) or 1.0


def _fill_the_rest(planes: np.ndarray) -> None:
    """Interpolate what the method could not reach. A plane with no data stays NaN."""
    for plane in planes:
        if not np.isnan(plane).all():
            plane[:] = fill_gaps(plane[None])[0]


def _ticker(progress: Callable[[float, float], None] | None, total: int) -> Tick:
    done, lock = 0.0, threading.Lock()

    def tick(share: float) -> None:
        nonlocal done
        with lock:
            done = min(done + share, total)
            if progress:
                progress(done, total)

    return tick
