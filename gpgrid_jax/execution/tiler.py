"""Run a pure function over an image, tile by tile.

A NumPy image is cut into tiles of one shape, which run on every core and every local device. That bounds
memory, and a new image size compiles nothing. A JAX image is one tile, so it can be traced.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gpgrid_jax.execution.devices import VECTOR_BATCH, compiled, on_cpu, working_set
from gpgrid_jax.execution.threads import parallel_map
from gpgrid_jax.execution.tiles import Patches, Shape, Tile, Tiling, window

# A pure function of (settings, the images' windows, the tile). Each window is (channels, *space).
TileFunction = Callable[[Any, Any, Tile], Any]

_CPU_FILTER_PIXELS, _CPU_PATCH_PIXELS, _ACCELERATOR_PIXELS = 128**2, 144**2, 1024**2
_BATCHES_PER_CPU_TILE = 32
# Unless it fills the `VECTOR_BATCH`, a wider batch is no faster, and a small frame pays for its padding.
_CPU_BATCH = 8
_SMALL_FRAME = 512**2
# A frame up to this size stays on an accelerator between a method's stages, in a tile of one of a few sizes.
_RESIDENT_PIXELS, _SMALLEST_CANVAS = 2048**2, 512**2


@dataclass(frozen=True)
class Tiler:
    """Runs the stages of a method. `advance` is told the share of a stage that has just been finished."""

    advance: Callable[[float], None] = lambda share: None

    def place(self, image: Any) -> Any:
        """The image on the accelerator, if there is one and it fits, so that no stage waits for the host."""
        return image if on_cpu() or math.prod(image.shape[1:]) > _RESIDENT_PIXELS else jnp.asarray(image)

    def map(self, function: TileFunction, settings: Any, images: Any, halo: int, side: int = 0) -> Any:
        """A local filter.

        Args:
            function: Returns a pytree of (channels, *space) arrays without the window's halo.
            settings: A pytree.
            images: A pytree of (channels, *space) arrays.
            halo: How many pixels away the function looks.
            side: That of an image's tiles on a CPU, if a wide halo wants them larger than usual.

        Returns:
            That pytree, over the whole image.
        """
        image = jax.tree.leaves(images)[0]
        shape = _tile_shape(image, side**2 or _CPU_FILTER_PIXELS)
        starts = [np.arange(0, length, side) for length, side in zip(image.shape[1:], shape, strict=True)]
        blocks = Patches(starts, shape, shape, (halo,) * len(shape), 1)
        tiling = Tiling(image.shape[1:], blocks, [1] * len(shape), 1, skips_padding=False)
        return self._add_up(lambda *tile: (compiled(function)(settings, *tile), None), images, tiling)[0]

    def blend(self, function: TileFunction, settings: Any, images: Any, patches: Patches, means: int) -> Any:
        """Weighted means of overlapping patches. Only complete sums are divided, so there are no seams.

        Args:
            function: Returns a tuple of windows (the sum of weights, then weighted sums), and a pytree of
                records, each (batches, batch, ...), or None.
            settings: A pytree.
            images: A pytree of (channels, *space) arrays.
            patches: The problems to share out.
            means: How many of the weighted sums are wanted.

        Returns:
            A list of those means over the whole image, and the records, each (*lattice, ...).
        """

        def solve(windows: Any, tile: Tile) -> tuple[Any, Any]:
            sums, records = compiled(function)(settings, windows, tile)
            return sums[: 1 + means], records

        image, batch = jax.tree.leaves(images)[0], max(1, working_set() // patches.cost)
        if on_cpu():
            batch = VECTOR_BATCH if batch >= VECTOR_BATCH else min(batch, _CPU_BATCH)
        counts = _patches_per_tile(image, patches, batch)
        tiling = Tiling(image.shape[1:], patches, counts, batch, skips_padding=isinstance(image, np.ndarray))
        (weight, *sums), records = self._add_up(solve, images, tiling)
        weight += 1e-30
        for index in range(means):
            sums[index] /= weight
        return sums, records

    def _add_up(self, solve: Callable[[Any, Tile], Any], images: Any, tiling: Tiling) -> tuple[Any, Any]:
        """The tiles' windows, added into whole images, and their patches' records."""
        on_host, devices = isinstance(jax.tree.leaves(images)[0], np.ndarray), jax.local_devices()

        def run(number: int) -> tuple[Tile, Any, Any]:
            tile = tiling.tile(number)
            with jax.default_device(devices[number % len(devices)] if on_host else None):
                found = solve(jax.tree.map(lambda image: window(image, tile.sources), images), tile)
            sums, records = jax.tree.map(np.asarray, found) if on_host else found
            # A view of the records would keep their padding alive.
            return (
                tile,
                sums,
                jax.tree.map(lambda r: r.reshape(-1, *r.shape[2:])[: tile.count].copy(), records),
            )

        def add(tile: Tile, first: bool, total: Any, part: Any) -> Any:
            in_image, in_part = tiling.overlap(tile, part)
            if not on_host:
                return part[in_part]
            total = np.zeros((len(part), *tiling.extent), part.dtype) if first else total
            total[in_image] += part[in_part]
            return total

        totals, all_records, count = None, [], len(tiling.shares)
        spread = parallel_map if on_host and count > 1 else map
        for number, (tile, sums, records) in enumerate(spread(run, range(count))):
            totals = jax.tree.map(partial(add, tile, not number), totals if number else sums, sums)
            all_records.append(records)
            self.advance(1 / count)
        return totals, jax.tree.map(tiling.on_lattice, *all_records)


def map_frames(function: Callable[[Any], Any], frames: Iterable[Any], pixels: int) -> Iterator[Any]:
    """`map` over images of this size: side by side if one has too few tiles to keep the cores busy."""
    return parallel_map(function, frames) if pixels < _SMALL_FRAME else map(function, frames)


def _tile_shape(image: Any, cpu_pixels: int) -> Shape:
    """A traced image's own shape; one of a few sizes for an image on an accelerator; else a fixed one."""
    extent, axes = image.shape[1:], image.ndim - 1
    if isinstance(image, jax.core.Tracer):
        return extent
    if isinstance(image, jax.Array):
        return tuple(
            max(2 ** math.ceil(math.log2(length)), round(_SMALLEST_CANVAS ** (1 / axes))) for length in extent
        )
    return (round((cpu_pixels if on_cpu() else _ACCELERATOR_PIXELS) ** (1 / axes)),) * axes


def _patches_per_tile(image: Any, patches: Patches, batch: int) -> Any:
    if isinstance(image, jax.core.Tracer):
        return [len(starts) for starts in patches.starts]
    counts = np.array(_tile_shape(image, _CPU_PATCH_PIXELS)) // patches.stride
    if isinstance(image, jax.Array):
        return counts + 2  # a lattice also has a patch at each end
    most = working_set() * _BATCHES_PER_CPU_TILE / patches.cost if on_cpu() else batch
    # Few enough to share out the work evenly, but a tile much narrower than its halo would only copy.
    return counts.clip(
        max=np.maximum(6 * np.array(patches.halo) // patches.stride, int(most ** (1 / len(counts))))
    ).clip(1)
