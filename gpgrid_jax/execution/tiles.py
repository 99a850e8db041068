"""How an image with any number of axes is cut into tiles of one shape, and what a tile knows of its place."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, Shaped

Shape = tuple[int, ...]


class Patches(NamedTuple):
    """Patches on a lattice, each of which poses one small problem.

    Attributes:
        starts: Each axis's first indices of the patches, at most `stride` apart.
        shape: A patch's.
        stride: The lattice's spacing along each axis.
        halo: How far beyond its patch a problem reads and writes, along each axis.
        cost: About how many matrix entries one problem holds.
    """

    starts: Sequence[Int[np.ndarray, " _"]]
    shape: Shape
    stride: Shape
    halo: Shape
    cost: int


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tile:
    """Where a window lies in its image, and which patches it is to solve.

    Attributes:
        origin: The image's index of the window's first pixel. Past its borders the image is mirrored.
        extent: The image's shape.
        sources: For each axis, the image's index behind each of the window's.
        corners: The patches' first pixels in the window, in batches. All after the first `count` are padding.
        count: How many patches there are.
        skips_padding: Whether loops stop at `count`. Reverse-mode derivatives need a fixed length instead.
    """

    origin: Int[ArrayLike, " axes"]
    extent: Int[ArrayLike, " axes"]
    sources: tuple[Any, ...]
    corners: Int[ArrayLike, "batches batch axes"]
    count: Int[ArrayLike, ""]
    skips_padding: bool = field(metadata={"static": True})

    def inside(self) -> Bool[Array, "*space"]:
        """False where the window holds a mirror image."""
        inside, origin = jnp.array(True), jnp.asarray(self.origin)
        for axis, sources in enumerate(self.sources):
            inside = inside[..., None] & (sources == origin[axis] + np.arange(len(sources)))
        return inside

    def scan(self, body: Callable[..., Any], carry: Any, *inputs: Any) -> tuple[Any, Any]:
        """`lax.scan` of `body(carry, real, *inputs)` over the batches. `real` is False for padding."""
        batches, batch = np.shape(self.corners)[:2]
        real = np.arange(batches * batch).reshape(batches, batch) < jnp.asarray(self.count)
        body = jax.jit(body)  # so that finding the outputs' shapes does not trace it twice

        def step(i: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
            carry, outputs = body(state[0], *(part[i] for part in (real, *inputs)))
            return carry, jax.tree.map(lambda whole, part: whole.at[i].set(part), state[1], outputs)

        shapes = body.eval_shape(carry, *(part[0] for part in (real, *inputs)))[1]
        blank = jax.tree.map(lambda part: jnp.zeros((batches, *part.shape), part.dtype), shapes)
        needed = -(-jnp.asarray(self.count) // batch) if self.skips_padding else batches
        return jax.lax.fori_loop(0, needed, step, (carry, blank))


class Tiling:
    """Shares out the patches of an image of shape `extent`: up to `counts` along each axis to a tile."""

    def __init__(self, extent: Shape, patches: Patches, counts: Any, batch: int, skips_padding: bool) -> None:
        self.extent, self.patches, self.skips_padding = extent, patches, skips_padding
        self.window = np.subtract(counts, 1) * patches.stride + patches.shape + np.multiply(2, patches.halo)
        self.batching = -(-math.prod(counts) // batch), min(batch, math.prod(counts)), len(extent)
        self.lattice = [len(starts) for starts in patches.starts]
        runs = map(_runs, self.lattice, counts, strict=True)
        self.shares = list(itertools.product(*runs))

    def tile(self, number: int) -> Tile:
        own = [
            starts[run.start : run.stop]
            for starts, run in zip(self.patches.starts, self.shares[number], strict=True)
        ]
        corners = np.empty((*map(len, own), len(own)), np.int32)
        for axis, starts in enumerate(own):
            corners[..., axis] = starts.reshape(-1, *[1] * (len(own) - 1 - axis))
        corners = corners.reshape(-1, len(own))
        origin = corners[0] - self.patches.halo
        sources = tuple(map(reflected, origin, self.window, self.extent, strict=True))
        padded = np.int32(corners - origin).take(np.arange(math.prod(self.batching[:2])), 0, mode="wrap")
        extent, count = np.array(self.extent, np.int32), np.int32(len(corners))
        return Tile(
            np.int32(origin), extent, sources, padded.reshape(self.batching), count, self.skips_padding
        )

    def overlap(self, tile: Tile, result: Shaped[Any, "channels ..."]) -> tuple[Any, Any]:
        """Where a result, which is centred in its window, meets the image: as an index into each."""
        first = tile.origin + (self.window - result.shape[1:]) // 2
        low, high = np.maximum(first, 0), np.minimum(first + result.shape[1:], self.extent)
        in_image = map(slice, low, high, strict=True)
        in_result = map(slice, low - first, high - first, strict=True)
        return (..., *in_image), (..., *in_result)

    def on_lattice(self, *records: Shaped[Any, "_ ..."]) -> Shaped[Any, "..."]:
        """Each tile's records of its patches, as one array whose first axes are the lattice's."""
        places = [np.ravel_multi_index(np.ix_(*share), self.lattice).ravel() for share in self.shares]
        order = np.concatenate(places).argsort().reshape(self.lattice)
        return records[0].__array_namespace__().concat(records)[order]


def _runs(length: int, most: int) -> list[range]:
    """`range(length)`, cut into as few runs of at most this many as will do, all about as long."""
    count = -(-length // most)
    return [range(length * i // count, length * (i + 1) // count) for i in range(count)]


def reflected(start: int, length: int, size: int) -> Int[np.ndarray, " length"]:
    """`length` indices from `start` on an axis of this size, mirrored about its first and last points."""
    period = max(2 * size - 2, 1)
    indices = np.arange(start, start + length, dtype=np.int32) % period
    return np.minimum(indices, period - indices)


def window(image: Shaped[Any, "..."], sources: Sequence[np.ndarray]) -> Shaped[Any, "..."]:
    """The image at these indices along each of its last axes."""
    ends = [(int(indices.min()), int(indices.max()) + 1) for indices in sources]
    image = image[(..., *itertools.starmap(slice, ends))]
    # The last axis first, while there are fewer rows: its values are copied one by one.
    for axis in range(-1, -1 - len(sources), -1):
        if sources[axis][-1] - sources[axis][0] != len(sources[axis]) - 1:
            image = image.take(sources[axis] - ends[axis][0], axis)
    return image
