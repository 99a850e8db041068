"""The thesis's GP for slides (Liu 2007, section 4.3): trained on medians of 3 x 3 blocks."""

import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from gpgrid_jax.errors import InputError
from gpgrid_jax.slides.filters import local_median, ring
from gpgrid_jax.slides.problem import Design, Grid, Trend

_LARGEST_PART = 4096


@dataclass(frozen=True)
class BlockGP:
    """A block's median as a function of its centre and of the 16 spots that ring it.

    Attributes:
        part_size: The most blocks in one GP. The default cuts a 213 x 103 slide in two, as the thesis does.
        max_steps: The most evaluations of the evidence for one part.
    """

    part_size: int = 1280
    max_steps: int = 30

    def __post_init__(self) -> None:
        if not (16 <= self.part_size <= _LARGEST_PART and self.max_steps >= 1):
            raise InputError(f"the block GP needs 16 to {_LARGEST_PART} blocks a part and a step, not {self}")

    def trend(self, values: Grid, design: Design) -> Trend:
        # Late, so that the other slide methods start without JAX.
        from gpgrid_jax.grid.pieces import map_pieces
        from gpgrid_jax.slides.block_model import solve

        medians = local_median(values, 1)
        parts = _parts(values.shape, self.part_size)
        # Parts are padded to a few sizes, so that a new shape of slide seldom compiles.
        largest = max(np.prod(-(-np.array(values[part].shape) // 3)) for part in parts)
        blocks = min(self.part_size, 5 * 2 ** int(np.ceil(np.log2(max(largest, 40) / 5))))
        level, scale = np.nanmean(medians), np.nanstd(medians) or 1.0
        targets = (medians - level) / scale
        surroundings = np.pad((values - level) / (np.nanstd(values) or 1.0), 2, constant_values=np.nan)
        pieces = (_regression(targets[part], surroundings, part, design, blocks) for part in parts)
        mean, variance = np.empty((2, *values.shape))
        for part, posterior in zip(parts, map_pieces(solve, self.max_steps, pieces), strict=True):
            for whole, piece in zip((mean, variance), posterior, strict=True):
                whole[part] = piece[: whole[part].size].reshape(whole[part].shape)
        return Trend(level + scale * mean, scale**2 * variance)


def _parts(shape: tuple[int, ...], part_size: int) -> list[tuple[slice, ...]]:
    """Cut the grid of blocks into near-square parts of at most `part_size`."""
    blocks, counts = -(-np.array(shape) // 3), np.ones(2, int)
    while np.prod(-(-blocks // counts)) > part_size:
        counts[np.argmax(blocks / counts)] += 1
    cuts = [3 * (np.arange(count + 1) * size // count) for size, count in zip(blocks, counts, strict=True)]
    return list(itertools.product(*([slice(*pair) for pair in itertools.pairwise(axis)] for axis in cuts)))


def _regression(
    targets: Grid,
    surroundings: Float[np.ndarray, "_ _"],
    part: tuple[slice, ...],
    design: Design,
    blocks: int,
) -> tuple[Float[np.ndarray, "blocks 18"], Float[np.ndarray, " blocks"], Float[np.ndarray, "spots 18"]]:
    """One part's training inputs and outputs, and the inputs of all its spots."""
    neighbours = ring(surroundings[tuple(slice(axis.start, axis.stop + 4) for axis in part)], 2)[
        :, 2:-2, 2:-2
    ]
    present = ~np.isnan(neighbours)
    neighbours = np.where(present, neighbours, np.nansum(neighbours, 0) / np.maximum(present.sum(0), 1))
    position = np.indices(targets.shape) * np.reshape(design.spacing, (2, 1, 1))
    position = position - position.mean((1, 2), keepdims=True)
    inputs = np.concatenate([position / (position.std() or 1.0), neighbours]).transpose(1, 2, 0)

    def padded(array: np.ndarray, length: int, fill: float) -> np.ndarray:
        flat = array.reshape(-1, *array.shape[2:]).astype(np.float32)
        return np.concatenate([flat, np.full((length - len(flat), *flat.shape[1:]), fill, np.float32)])

    centres = tuple(slice(min(1, size - 1), None, 3) for size in targets.shape)
    return (
        padded(inputs[centres], blocks, 0),
        padded(targets[centres], blocks, np.nan),
        padded(inputs, 9 * blocks, 0),
    )
