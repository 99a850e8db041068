"""The learned stage: from what the passes leave, through the network, to an estimate and its variance."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.execution.tiles import Tile
from gpgrid_jax.grid.filters import trim
from gpgrid_jax.images.colour import Rotation, rotate
from gpgrid_jax.images.group.network import HALO, Draft, Network
from gpgrid_jax.images.group.passes import Passed
from gpgrid_jax.images.method import Image, sampled

# Tiles have the side that wastes least on padding and on the halo, of which the average layer sees half.
# Larger ones would leave cores idle.
_SIDES = 64, 128, 256


def corrected(
    network: Network,
    passed: Passed,
    image: Image,
    unmeasured: Bool[Any, "1 ..."],
    rotation: Rotation,
    own_matches: Bool[Any, " channels"],
    tiler: Tiler,
) -> tuple[Image, Image]:
    """The estimate and its variance, in the rotated channels."""
    settings = network, rotation, own_matches, _signs(passed.estimate)
    side = min(_SIDES, key=lambda side: math.prod(-(-n // side) * (side + HALO) for n in image.shape[1:]))
    return tiler.map(_correction_tile, settings, (image, unmeasured, passed), HALO, side)


def draft_of(
    passed: Passed, image: Image, unmeasured: Bool[Any, "1 ..."], own: Bool[Array, " channels"], signs: Any
) -> Draft:
    """What the network sees of these rotated channels, each times its sign. Some have their `own` matches."""
    estimate, leaders = signs * passed.estimate, jax.lax.cummax(jnp.where(own, jnp.arange(len(image)), 0))
    residual = (image - passed.estimate) * ~unmeasured
    changes = tuple(signs * (passed.estimate - earlier) for earlier in passed.earlier)
    guide = jnp.where(own[:, None, None], 0, estimate[leaders])
    return Draft(estimate, signs * residual, changes, passed.leverage, guide)


def _correction_tile(
    settings: tuple[Any, ...], windows: tuple[Image, Any, Passed], tile: Tile
) -> tuple[Any, Any]:
    (network, rotation, own_matches, signs), (image, unmeasured, passed) = settings, windows
    draft = draft_of(passed, rotate(rotation, image), unmeasured, own_matches, signs)
    channels = jax.tree.map(lambda planes: planes[:, None], draft)
    correction, log_variance = jax.lax.map(partial(network, inside=tile.inside()), channels)
    return trim(passed.estimate, HALO, 2) + signs * correction[:, 0], jnp.exp(log_variance[:, 0])


def _signs(image: Image) -> Float[Any, "channels 1 1"]:
    """The network sees each channel with its longer tail up, so a negative gives the negative result."""
    xp, sample = image.__array_namespace__(), sampled(image, 2)
    centred = sample - sample.mean((1, 2), keepdims=True)
    return xp.where((centred * xp.abs(centred)).sum((1, 2), keepdims=True) < 0, -1, 1).astype(image.dtype)
