"""The group GP as one pure function, to differentiate with respect to its constants or its input."""

import numpy as np
from jaxtyping import Array, Float

from gpgrid_jax.errors import require
from gpgrid_jax.images.group_gp import GroupGP
from gpgrid_jax.images.group_whole import AllConstants, denoise_canvas, lay_out


def constants_of(settings: GroupGP) -> AllConstants:
    """The pytree that `denoise_differentiably` takes."""
    return settings.constants


def denoise_differentiably(
    settings: GroupGP, constants: AllConstants, noisy: Float[Array | np.ndarray, "h w"]
) -> tuple[Float[Array, "h w"], Float[Array, "h w"]]:
    """The mean and variance of a small grey image in units of the noise, for `jit`, `vmap` and `grad`.

    `constants` take the place of those in `settings`. Which patches match is held fixed in the derivative.
    """
    passes, shape = settings.passes, np.shape(noisy)
    require(all(step.fits(shape) for step in passes), f"an image of {shape} is too small for these passes")
    layout = lay_out(passes, shape, shape, batch=32)
    mean, variance = denoise_canvas(passes, constants, layout, noisy[None], np.zeros(shape, bool))
    return mean[0], variance[0]
