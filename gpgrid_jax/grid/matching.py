"""Find each reference patch's nearest patches, read them from an image, and add them back into one."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from gpgrid_jax.grid.pieces import on_cpu


def nearest_patches(
    guide: Float[Array, "h w"],
    references: Int[Array, "groups 2"],
    limits: Int[Array, "2 2"],
    size: int,
    count: int,
    radius: int,
) -> Int[Array, "groups count 2"]:
    """The corners of the `count` patches most like each reference, itself first.

    Candidates lie within `radius` rows and columns, with corners from `limits[0]` to `limits[1]`. `guide`
    must hold every reference's whole search window.
    """
    span, side = 2 * radius + 1, 2 * radius + size
    starts = references - radius
    # Flat windows make one long loop, which XLA vectorises; positions past a row's last candidate are masked.
    windows = read_patches(guide, starts, (side, side)).reshape(len(starts), -1)
    length, own = (span - 1) * side + span, radius * side + radius
    distance = _distances(windows, size, side, length, own)

    offsets = np.stack(np.divmod(np.arange(length, dtype=np.int32), side))
    first, last = limits[0] - starts, jnp.minimum(limits[1] - starts, span - 1)
    rows_fit, columns_fit = (
        (offsets[i] >= first[:, i, None]) & (offsets[i] <= last[:, i, None]) for i in (0, 1)
    )
    penalty = jnp.where(rows_fit & columns_fit, 0.0, jnp.inf)
    chosen = lax.top_k((np.arange(length) == own) - (distance + penalty), count)[1]
    return starts[:, None] + jnp.stack(
        [lax.div(chosen, np.int32(side)), lax.rem(chosen, np.int32(side))], axis=-1
    )


def _distances(
    windows: Float[Array, "groups pixels"], size: int, side: int, length: int, own: int
) -> Float[Array, "groups length"]:
    """From the patch at `own` in each flattened window to those at its first `length` positions."""
    total = jnp.zeros_like(windows, shape=(len(windows), length))
    for row in range(size):
        for at in range(row * side, row * side + size):
            # Plain `lax` calls: there are many of these, and every run of a command traces them again.
            others, ours = (
                lax.slice(windows, (0, i), (len(windows), i + n)) for i, n in ((at, length), (own + at, 1))
            )
            total = lax.add(total, lax.square(lax.sub(others, ours)))
        if row % 2 and not on_cpu():  # or a GPU splits the long sum, and stores every difference
            total, windows = lax.optimization_barrier((total, windows))
    return total


def read_patches(
    image: Float[Array, "h w"], corners: Int[Array, "*batch 2"], shape: tuple[int, int]
) -> Float[Array, "*batch rows cols"]:
    axes = lax.GatherDimensionNumbers((corners.ndim - 1, corners.ndim), (), (0, 1))
    return lax.gather(image, corners, axes, shape, mode="promise_in_bounds")


def add_patches(
    image: Float[Array, "h w *layers"],
    corners: Int[Array, "groups count 2"],
    patches: Float[Array, "groups count ..."],
) -> Float[Array, "h w *layers"]:
    """Whole windows at a time, which is several times faster than by element."""
    axes = lax.ScatterDimensionNumbers(tuple(range(2, patches.ndim)), (), (0, 1))
    return lax.scatter_add(image, corners, patches, axes, mode="promise_in_bounds")
