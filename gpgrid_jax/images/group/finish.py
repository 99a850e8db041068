"""The group GP's last step: what goes back from the residual, and the error bars."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from gpgrid_jax.execution.tiles import Tile
from gpgrid_jax.grid.filters import correlate, gaussian_taps, trim
from gpgrid_jax.images.colour import rotate
from gpgrid_jax.images.group.settings import Finish
from gpgrid_jax.images.method import Image
from gpgrid_jax.images.spots import REACH, blurred, bumps, lost_spots

HALO = 2 * REACH
# From experiments/calibration/group.py. Half of each share goes back at this z-score of the residual, and at
# this variance of the detail.
_BUMP_Z_SCORE, _FINE_DETAIL = 4, 0.015
# What goes back at detail is the residual under this narrower blur.
_DETAIL_BLUR, _DETAIL_REACH = 0.7, 2


def finish_tile(
    settings: tuple[Finish, Float[Array, "channels channels"]], windows: tuple[Any, ...], tile: Tile
) -> tuple[Image, Image | None]:
    """Give back what was not noise, say how sure each pixel is, and return to the image's own channels.

    A feature with no like in its group, such as a faint spot, is partly removed with the noise. That shows as
    a bump in the residual.
    """
    (finish, rotation), (image, unmeasured, estimate, leverage) = settings, windows
    axes = len(tile.sources)
    residual = (rotate(rotation, image) - estimate) * ~unmeasured
    bump, squared_z_score, doubt = bumps(trim(residual, REACH, axes), axes)
    detail = blurred(jnp.square(trim(estimate, REACH, axes) - blurred(estimate, axes)), axes)
    fine = correlate(trim(residual, HALO - _DETAIL_REACH, axes), [gaussian_taps(_DETAIL_REACH, _DETAIL_BLUR)] * axes)
    returned = finish.at_bumps * (1 - 1 / (1 + (squared_z_score / _BUMP_Z_SCORE**2) ** 2)) * bump
    returned += finish.at_detail * detail / (detail + _FINE_DETAIL) * fine
    if axes > 2:  # a spot in one plane alone hardly shows in a volume's blur
        spots, more_doubt = lost_spots(trim(residual, [HALO] * (axes - 2) + [HALO - REACH] * 2, axes))
        spots *= finish.at_bumps > 0
        returned = jnp.where(jnp.abs(spots) > jnp.abs(returned), spots, returned)
        doubt = jnp.maximum(doubt, more_doubt)
    mean = rotate(rotation.T, trim(estimate, HALO, axes) + returned)
    if leverage is None:
        return mean, None
    log_variance = finish.log_variance + finish.detail_power * jnp.log(detail + 1e-5)
    log_variance += finish.leverage_power * jnp.log(jnp.maximum(trim(leverage, HALO, axes), 0.005))
    # The measurement alone has variance 1. A bump may be the foot of a peak a few times as high.
    variance = jnp.exp(jnp.minimum(log_variance, 0)) + doubt
    return mean, rotate(rotation.T**2, variance)
