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

# From experiments/calibration/group.py. Half of a bump's share goes back at this z-score of the residual, or
# where detail of this variance is alone.
_BUMP_Z_SCORE, _FINE_DETAIL = 4, 0.015
# What goes back at detail is the residual under this narrower blur.
_DETAIL_BLUR, _DETAIL_REACH = 0.7, 2
# Detail is half alone where its surroundings, under this blur, have this share of it.
_SURROUNDINGS, _SURROUNDINGS_REACH, _ALONE = 3.0, 6, 0.35


def finish_halo(axes: int) -> int:
    """A volume's tiles are too small to afford the surroundings, so there all detail counts as alone."""
    return 2 * REACH + _SURROUNDINGS_REACH * (axes < 3)


def finish_tile(
    settings: tuple[Finish, Float[Array, "channels channels"]], windows: tuple[Any, ...], tile: Tile
) -> tuple[Image, Image | None]:
    """Give back what was not noise, say how sure each pixel is, and return to the image's own channels.

    A feature with no like in its group, such as a faint spot, is partly removed with the noise. That shows as
    a bump in the residual. `doubtfulness` is the leverage or a network's variance; None skips the error bars.
    """
    (finish, rotation), (image, unmeasured, estimate, leverage, doubtfulness) = settings, windows
    axes = len(tile.sources)
    halo, residual = finish_halo(axes), (rotate(rotation, image) - estimate) * ~unmeasured
    bump, squared_z_score, doubt = bumps(trim(residual, halo - REACH, axes), axes)
    detail = blurred(jnp.square(trim(estimate, REACH, axes) - blurred(estimate, axes)), axes)
    alone: Any = 1.0
    if axes < 3:
        around = correlate(detail, [gaussian_taps(_SURROUNDINGS_REACH, _SURROUNDINGS)] * axes)
        detail = trim(detail, _SURROUNDINGS_REACH, axes)
        alone = 1 / (1 + jnp.minimum(around / (_ALONE * detail + 1e-6), 100) ** 4)
    detailed, stands_out = (
        detail / (detail + _FINE_DETAIL),
        1 - 1 / (1 + (squared_z_score / _BUMP_Z_SCORE**2) ** 2),
    )
    taps = [gaussian_taps(_DETAIL_REACH, _DETAIL_BLUR)] * axes
    fine = correlate(trim(residual, halo - _DETAIL_REACH, axes), taps)
    returned = finish.at_detail * jnp.square(trim(leverage, halo, axes).clip(0, 1)) * fine
    returned += finish.at_bumps * (stands_out + alone * detailed) * bump
    if axes > 2:  # a spot in one plane alone hardly shows in a volume's blur
        spots, more_doubt = lost_spots(trim(residual, [halo] * (axes - 2) + [halo - REACH] * 2, axes))
        spots *= finish.at_bumps > 0
        returned = jnp.where(jnp.abs(spots) > jnp.abs(returned), spots, returned)
        doubt = jnp.maximum(doubt, more_doubt)
    mean = rotate(rotation.T, trim(estimate, halo, axes) + returned)
    if doubtfulness is None:
        return mean, None
    log_variance = finish.log_variance + finish.detail_power * jnp.log(detail + 1e-5)
    log_variance += finish.leverage_power * jnp.log(jnp.maximum(trim(doubtfulness, halo, axes), 0.005))
    # The measurement alone has variance 1. A bump may be the foot of a peak a few times as high.
    variance = jnp.exp(jnp.minimum(log_variance, 0)) + doubt
    return mean, rotate(rotation.T**2, variance)
