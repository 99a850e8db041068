"""`apply`: every image method as a pure function of JAX arrays."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gpgrid_jax.errors import require, settings_for
from gpgrid_jax.execution.devices import compiled
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.images.layout import layout_of
from gpgrid_jax.images.method import RESOLVABLE, Estimate, Method, estimate, sampled
from gpgrid_jax.images.presets import presets


def apply(
    method: str | Method,
    image: ArrayLike,
    noise_std: ArrayLike | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    *,
    axes: str | None = None,
) -> Estimate:
    """Denoise an image with known white noise, under `jit`, `vmap` and `grad`.

    This is the code that `denoise` runs tile by tile. Here the image is one tile, so each new shape compiles
    and memory grows with the image. Derivatives hold fixed which patches match, the patch GP's fitted
    hyperparameters, and a bandwidth that the Gaussian filter chose.

    Args:
        method: Settings, such as `presets["group"]`, or a preset's name. Settings are pytrees: their
            constants take gradients, and new values of them compile nothing.
        image: A signal or an image. Any axes before the rows and columns are a stack of separate images.
        noise_std: The noise's standard deviation in the image's units: one number, or one per channel.
            Zero returns the image as it is. `gaussian`, `mean` and `median` need none.
        channel_axis: The axis of the colours or other channels, if there is one. It must be static.
        mask: True where a pixel is missing. NaN means the same.
        axes: A letter for each axis, as in `denoise`, in place of `channel_axis`. It must be static. A
            volume's patches have the settings' own depth.

    Returns:
        `mean` and `variance` in the image's shape and units, and `diagnostics`. Missing pixels are
        estimated. The baselines' variance is None.

    Example:
        >>> noisy = jax.random.normal(jax.random.key(0), (16, 16))
        >>> def loss(method):
        ...     return jnp.mean(gg.apply(method, noisy, 1.0).mean ** 2)
        >>> bool(jax.grad(loss)(gg.presets["nl_means"]).h < 0)
        True
    """
    settings, values = settings_for(method, presets, Method), jnp.asarray(image)
    layout = layout_of(values, channel_axis, axes)
    require(noise_std is not None or not settings.uses_noise, f"{type(settings).__name__} needs noise_std")
    values = values.astype(jnp.promote_types(values.dtype, jnp.float32))
    missing = jnp.isnan(values)
    if mask is not None:
        missing |= layout.per_pixel(jnp.asarray(mask, bool), "mask")
    first = -3 - len(layout.planes)  # the channels go before a volume's planes
    frames, missing = (jnp.moveaxis(layout.arranged(a), -3, first) for a in (values, missing))
    std, channels = jnp.asarray(1 if noise_std is None else noise_std, values.dtype), frames.shape[first]
    require(
        std.shape in ((), (1,), (channels,)), f"noise_std must be one number or {channels}, not {std.shape}"
    )
    found = compiled(_apply)(settings, frames, missing, std.reshape(-1, *[1] * (-1 - first)))
    mean, variance = jax.tree.map(lambda part: layout.as_given(jnp.moveaxis(part, first, -3)), found[:2])
    return Estimate(mean, variance, found.diagnostics)


def _apply(method: Method, image: Array, missing: Any, std: Float[Array, "..."]) -> Estimate:
    if image.ndim > std.ndim:
        return jax.lax.map(lambda frame: _apply(method, frame[0], frame[1], std), (image, missing))
    # Every method carries a shift through, so the centre has no gradient. It spares float32's digits.
    sample = sampled(jax.lax.stop_gradient(jnp.where(missing, jnp.nan, image)), image.ndim - 1)
    centre = jnp.nan_to_num(jnp.nanmedian(sample, tuple(range(1, image.ndim)), keepdims=True))
    noisy, unit = std > 0, jnp.where(std > 0, std, 1)
    scaled = (jnp.where(missing | ~noisy, centre, image) - centre) / unit
    mean, variance, diagnostics = estimate(
        method, scaled.clip(-RESOLVABLE, RESOLVABLE), missing, Tiler(), True
    )
    untouched = (~noisy | (jnp.abs(scaled) >= RESOLVABLE)) & ~missing
    if variance is not None:
        variance = jnp.where(untouched, 1, variance) * std**2
    return Estimate(jnp.where(untouched, image, mean * unit + centre), variance, diagnostics)
