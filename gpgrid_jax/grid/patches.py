"""Where overlapping patches lie, and how they are read from an image and added back into one."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Shaped


def side_in(axes: int, square_side: int) -> int:
    """The side of a segment, square or cube that holds about as many pixels as a square of this side.

    Settings are stated for squares. Keeping the number of pixels keeps a problem's cost and its statistics.
    """
    return round(square_side ** (2 / axes))


def lattice(length: int, size: int, stride: int, shift: int = 0) -> Int[np.ndarray, " n"]:
    """The first index of each patch along an axis: every `stride` from `shift`, and both ends."""
    last = max(length - size, 0)
    return np.array(sorted({0, *range(shift, last, stride), last}))


def outer(profiles: Sequence[Any]) -> Any:
    """The array with one axis for each of these vectors that is their product."""
    return reduce(lambda product, profile: product[..., None] * profile, profiles)


def block_members(size: int, block_size: int, axes: int) -> Int[np.ndarray, "blocks members"]:
    """The pixels of a patch, cut into near-equal blocks; -1 pads the smaller ones."""
    count = -(-size // block_size)
    side = -(-size // count)
    pixels = np.pad(
        np.arange(size**axes).reshape((size,) * axes), (0, count * side - size), constant_values=-1
    )
    blocks = pixels.reshape((count, side) * axes).transpose(*range(0, 2 * axes, 2), *range(1, 2 * axes, 2))
    return blocks.reshape(count**axes, -1)


def read_patches(
    image: Shaped[Array, "*space"], corners: Int[Array, "... axes"], shape: Sequence[int]
) -> Shaped[Array, "..."]:
    """The patch of this shape at each corner. All must lie within the image."""
    numbers = lax.GatherDimensionNumbers(_patch_axes(corners, image), (), tuple(range(image.ndim)))
    return lax.gather(image, corners, numbers, shape, mode="promise_in_bounds")


def add_patches(
    image: Float[Array, "*space"], corners: Int[Array, "... axes"], patches: Float[Array, "..."]
) -> Float[Array, "*space"]:
    """The image with a patch added at each corner. Whole patches add several times faster than pixels."""
    numbers = lax.ScatterDimensionNumbers(_patch_axes(corners, image), (), tuple(range(corners.shape[-1])))
    return lax.scatter_add(image, corners, patches, numbers, mode="promise_in_bounds")


def _patch_axes(corners: Array, image: Array) -> tuple[int, ...]:
    return tuple(range(corners.ndim - 1, corners.ndim - 1 + image.ndim))
