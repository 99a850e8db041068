"""One pass of the group GP over one piece of an image, in units of the noise.

A group is a reference patch and its nearest patches. Its pseudo-inputs P are those patches in a pilot
estimate, its kernel is linear plus constant, and each pixel of the patch is an output, so one inverse serves
them all. One such pass is the ridge step of NL-Ridge (Herbreteau and Kervrann).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from gpgrid_jax.gp.linalg import inverse, matmul, rounding_floor
from gpgrid_jax.grid.matching import add_patches, nearest_patches, read_patches

Scalar = Float[Array, ""] | float


class Geometry(NamedTuple):
    """The part of a pass that is compiled in."""

    patch_size: int
    group_size: int
    search_radius: int


class Constants(NamedTuple):
    """The part of a pass that can be differentiated; `Pass` describes the fields."""

    log_noise: Scalar
    log_shrink: Scalar
    keep: Scalar
    sharpness: Scalar
    taper: Scalar
    brightness: Scalar


class Piece(NamedTuple):
    """A window of the image's state, and its references in batches, of which the first `used` count."""

    guide: Float[ArrayLike, "h w"]
    pilot: Float[ArrayLike, "channels h w"]
    target: Float[ArrayLike, "channels h w"]
    references: Int[ArrayLike, "capacity batch 2"]
    used: int
    limits: Int[ArrayLike, "2 2"]


class Sums(NamedTuple):
    """Weighted sums over the patches that cover each pixel: of 1, of what is removed, of M's diagonal.

    Each is (channels, h, w), in NumPy or JAX.
    """

    weight: Any
    removed: Any
    leverage: Any = None


def smooth_groups(
    pilot: Float[Array, "groups k pixels"], target: Float[Array, "groups k pixels"], constants: Constants
) -> tuple[Float[Array, "groups k pixels"], Float[Array, "groups k"], Float[Array, "groups k"]]:
    """What the smoother M removes from each target patch, and its row's squared length and diagonal entry.

    With C = PP' / pixels + v I and H the matrix that centres a group, M = I - d C^-1 H.
    """
    count, pixels = pilot.shape[1:]
    identity = np.eye(count, dtype=pilot.dtype)
    pilot, target = _centred(pilot), _centred(target)
    pilot += constants.brightness * pilot.mean(2, keepdims=True)
    kernel = matmul(pilot, pilot.mT) / pixels
    trace = (kernel * identity).sum((1, 2), keepdims=True)
    precision = inverse(
        kernel + jnp.maximum(jnp.exp(constants.log_noise), 8 * rounding_floor(trace)) * identity
    )
    removal = jnp.exp(constants.log_noise + constants.log_shrink) * (
        precision - precision.mean(2, keepdims=True)
    )
    diagonal = (removal * identity).sum(2)
    return matmul(removal, target), jnp.square(identity - removal).sum(2), 1 - diagonal


def _centred(patches: Float[Array, "groups k pixels"]) -> Float[Array, "groups k pixels"]:
    return patches - patches.mean(1, keepdims=True)


def sum_piece(geometry: Geometry, piece: Piece, constants: Constants) -> Sums:
    """Match, smooth and add up the piece's groups a batch at a time, so that the work stays in cache."""
    size = geometry.patch_size
    guide, pilots, targets, references = map(jnp.asarray, piece[:4])
    guide = lax.stop_gradient(guide)
    batch = references.shape[1]
    # A GPU asks the host at every turn of a loop whose length is not compiled in.
    batches = -(-piece.used // batch) if len(references) > 1 else 1
    profile = jnp.exp(-constants.taper * np.linspace(-1, 1, size, dtype=guide.dtype) ** 2)

    def match(i: Array, found: Array) -> Array:
        return found.at[i].set(nearest_patches(guide, references[i], jnp.asarray(piece.limits), *geometry))

    found = jnp.zeros((*references.shape[:2], geometry.group_size, 2), references.dtype)
    found = lax.fori_loop(0, batches, match, found)

    def one_channel(planes: tuple[Array, Array]) -> Sums:
        def add_batch(i: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            corners = found[i]
            pilot, target = (
                read_patches(plane, corners, (size, size)).reshape(batch, -1, size**2) for plane in planes
            )
            removed, length, leverage = smooth_groups(pilot, target, constants)
            weight = jnp.where(
                i * batch + np.arange(batch)[:, None] < piece.used, length**-constants.sharpness, 0
            )
            removed = (removed * weight[..., None]).reshape(batch, -1, size, size) * jnp.outer(
                profile, profile
            )
            # These two are constant over a patch, so one number at its corner is spread afterwards.
            at_corners = jnp.stack([weight, weight * leverage], axis=-1)[:, :, None, None]
            return add_patches(sums[0], corners, removed), add_patches(sums[1], corners, at_corners)

        zeros = jnp.zeros_like(guide), jnp.zeros_like(guide, shape=(*guide.shape, 2))
        removed, at_corners = lax.fori_loop(0, batches, add_batch, zeros)
        weight, leverage = _spread(jnp.moveaxis(at_corners, -1, 0), profile)
        return Sums(weight, removed, leverage)

    return lax.map(one_channel, (pilots, targets))


def _spread(
    at_corners: Float[Array, "layers h w"], profile: Float[Array, " size"]
) -> Float[Array, "layers h w"]:
    """Convolve with the taper, one axis at a time."""
    reach = len(profile) - 1
    spread: Any = jnp.pad(at_corners, ((0, 0), (reach, 0), (reach, 0)))
    for axis in (1, 2):
        length = at_corners.shape[axis]
        spread = sum(
            profile[i] * lax.slice_in_dim(spread, i, i + length, axis=axis) for i in range(reach + 1)
        )
    return spread
