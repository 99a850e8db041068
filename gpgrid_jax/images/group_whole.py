"""All passes of the group GP as one pure function, for a frame that fits in one piece.

The frame lies in the corner of a canvas, and
only its `Layout` knows its size, so one compiled program serves every frame that fits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gpgrid_jax.grid.pieces import reflected
from gpgrid_jax.images.group_finish import MARGIN, Finish, finish_tile
from gpgrid_jax.images.group_pass import Constants, Piece, Sums, sum_piece
from gpgrid_jax.images.group_schedule import Pass, run_passes

AllConstants = tuple[Sequence[Constants], Finish]


class Layout(NamedTuple):
    """Each pass's `Pass.locate`, and the frame's rows and columns, mirrored to the canvas and a margin."""

    located: list[Any]
    rows: Int[ArrayLike, " rows"]
    columns: Int[ArrayLike, " columns"]


def lay_out(passes: Sequence[Pass], shape: tuple[int, ...], canvas: tuple[int, ...], batch: int) -> Layout:
    """`batch` is the most groups to solve at once."""
    located = []
    for index, step in enumerate(passes):
        capacity = int(np.prod([len(at) for at in step.references(index, canvas)]))
        even_batch = -(-capacity // -(-capacity // batch))
        rows, columns = step.references(index, shape)
        located.append(step.locate(rows, columns, shape, capacity, even_batch))
    rows, columns = (reflected(-MARGIN, side + 2 * MARGIN, n) for side, n in zip(canvas, shape, strict=True))
    return Layout(located, rows, columns)


def denoise_canvas(
    passes: Sequence[Pass],
    constants: AllConstants,
    layout: Layout,
    noisy: Float[ArrayLike, "channels h w"],
    missing: Bool[ArrayLike, "h w"],
) -> tuple[Float[Array, "channels h w"], Float[Array, "channels h w"]]:
    """The mean and variance of channels that share their matches."""

    def sum_pass(index: int, _leverage: bool, *images: Array) -> Sums:
        reach = passes[index].search_radius
        guide, pilot, target = (
            jnp.pad(image, [(0, 0)] * (image.ndim - 2) + [(reach, reach)] * 2) for image in images
        )
        piece = Piece(guide, pilot, target, *layout.located[index])
        padded = sum_piece(passes[index].geometry, piece, constants[0][index])
        sums = Sums(*(part[:, reach:-reach, reach:-reach] for part in padded))
        return sums._replace(weight=jnp.where(sums.weight > 0, sums.weight, 1))  # none outside the frame

    estimate, leverage = run_passes(jnp.asarray(noisy), passes, constants[0], sum_pass, missing, True)
    layers = jnp.where(missing, estimate, noisy), estimate, leverage
    mirrored = tuple(layer[:, layout.rows][:, :, layout.columns] for layer in layers)
    return jax.vmap(lambda tile: finish_tile(None, tile, constants[1]))(mirrored)
