"""Block matching: find the patches that are most like each reference patch."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from gpgrid_jax.execution.devices import fusion_barrier
from gpgrid_jax.grid.patches import read_patches


def nearest_patches(
    guide: Float[Array, "*space"],
    references: Int[Array, "groups axes"],
    limits: Int[Array, "2 axes"],
    shape: Sequence[int],
    radius: Sequence[int],
    count: int,
    step: int = 1,
) -> Int[Array, "groups count axes"]:
    """The patches with the least squared distance from each reference.

    Args:
        guide: The image to compare patches in. It must hold every reference's whole search window.
        references: The references' first pixels.
        limits: The least and the greatest first pixel that a candidate may have.
        shape: A patch's.
        radius: How far a candidate may lie from its reference, along each axis.
        count: How many to find.
        step: Only every so-manyth diagonal of a patch is compared; 2 is a chequerboard.

    Returns:
        Their first pixels, starting with the reference's own.
    """
    reach = np.array(radius, np.int32)
    starts, sides = references - reach, tuple((2 * reach + shape).tolist())
    # Flat windows make one long loop, which XLA vectorises. Positions past a line's last candidate are
    # masked.
    windows = read_patches(guide, starts, sides).reshape(len(starts), -1)
    own = int(np.ravel_multi_index(radius, sides))
    offsets = np.array(np.unravel_index(np.arange(2 * own + 1), sides), np.int32)

    distance = jnp.zeros_like(windows, shape=(len(windows), 2 * own + 1))
    for number, pixel in enumerate((pixel for pixel in np.ndindex(*shape) if sum(pixel) % step == 0), 1):
        at = int(np.ravel_multi_index(pixel, sides))
        # Plain `lax` calls: there are many of these, and every run of a command traces them again.
        theirs = lax.slice(windows, (0, at), (len(windows), at + 2 * own + 1))
        ours = lax.slice(windows, (0, at + own), (len(windows), at + own + 1))
        distance = lax.add(distance, lax.square(lax.sub(theirs, ours)))
        if number % 16 == 0:
            distance, windows = fusion_barrier((distance, windows))

    first, last = limits[0] - starts, jnp.minimum(limits[1] - starts, 2 * reach)
    allowed: Any = True
    for axis, offset in enumerate(offsets):
        allowed &= (offset >= first[:, axis, None]) & (offset <= last[:, axis, None])
    score = (np.arange(2 * own + 1) == own) - (distance + jnp.where(allowed, 0.0, jnp.inf))
    return starts[:, None] + jnp.asarray(offsets.T).at[lax.top_k(score, count)[1]].get(
        mode="promise_in_bounds"
    )
