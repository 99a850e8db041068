"""One pass of the group GP over an image of any size.

Pieces share out the reference patches, and their sums are added before anything is divided, so the result
is that of the whole image and has no seams.
"""

import itertools
from functools import lru_cache

import numpy as np

from gpgrid_jax.grid.pieces import Tick, add_into, cut, map_on_threads, map_pieces, on_cpu
from gpgrid_jax.images.group_pass import Constants, Piece, Sums, sum_piece
from gpgrid_jax.images.group_schedule import Pass


def sum_in_pieces(step: Pass, index: int, images: tuple[np.ndarray, ...], leverage: bool, tick: Tick) -> Sums:
    """The pass's sums over the whole guide, pilot and target; the leverage is None unless asked for."""
    guide, _, target = images
    span = 144 if on_cpu() else 528
    per_side = span // step.stride
    batch = (
        max(1, 2**15 // step.group_size // max(step.group_size, 32)) if on_cpu() else min(per_side**2, 4096)
    )
    size = (span + 2 * step.search_radius + step.patch_size - 1,) * 2
    splits = [np.array_split(at, -(-len(at) // per_side)) for at in step.references(index, guide.shape)]
    places = list(itertools.product(*splits))
    origins = [(rows[0] - step.search_radius, columns[0] - step.search_radius) for rows, columns in places]

    def piece(place: tuple[np.ndarray, ...], origin: tuple[int, int]) -> tuple[Piece, Constants]:
        guide_window, pilot_window, target_window = (cut(image, *origin, size) for image in images)
        located = step.locate(place[0], place[1], guide.shape, per_side**2, batch)
        return Piece(guide_window, pilot_window, target_window, *located), step.constants

    totals = [np.zeros(target.shape, target.dtype) for _ in range(3 if leverage else 2)]
    for origin, sums in zip(
        origins, map_pieces(sum_piece, step.geometry, map(piece, places, origins)), strict=True
    ):
        for total, part in zip(totals, sums, strict=False):
            add_into(total, *origin, part)
        tick(1 / len(places))
    return Sums(*totals)


@lru_cache(maxsize=32)
def compile_together(passes: tuple[Pass, ...], channels: int) -> None:
    """Compile the passes' programs on all cores at once, by running each on a single group."""

    def run(step: Pass) -> None:
        blank = np.zeros((channels, step.patch_size, step.patch_size), np.float32)
        sum_in_pieces(step, 0, (blank[0], blank, blank), False, lambda _: None)

    list(map_on_threads(run, {step.geometry: step for step in passes}.values()))
