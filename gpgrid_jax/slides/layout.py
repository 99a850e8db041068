"""Place spots on a grid that keeps their physical distances, with holes where there is no spot."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.errors import InputError

MAX_CELLS = 16_000_000
_BLOCKS_ACROSS = 4

Points = Float[np.ndarray, "spots 2"]
Cells = Int[np.ndarray, "spots 2"]


class Placement(NamedTuple):
    """Each spot's row and column in a grid of this shape, and the pitch of its rows and columns."""

    cells: Cells
    shape: tuple[int, int]
    spacing: tuple[float, float]

    def grid(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        grid = np.full(self.shape, fill, values.dtype)
        grid[tuple(self.cells.T)] = values
        return grid

    def spots(self, grid: np.ndarray) -> np.ndarray:
        return grid[tuple(self.cells.T)]


def is_plate(shape: tuple[int, ...]) -> bool:
    """Whether a grid is a plate of 1,536 wells, or all or part of one of 384."""
    short, long = sorted(shape)
    return (short, long) == (32, 48) or (short <= 16 and long <= 24)


def codes_of(keys: np.ndarray) -> Int[np.ndarray, " spots"]:
    """Number the distinct rows of `keys` in sorted order; much quicker than `np.unique` along an axis."""
    codes = np.zeros(len(keys), int)
    if columns := [column for column in keys.T[::-1] if (column != column[:1]).any()]:
        order = np.lexsort(columns)
        codes[order[1:]] = np.any([np.diff(column[order]) != 0 for column in columns], axis=0).cumsum()
    return codes


def lay_out(block: Cells, index: Cells, points: Points | None) -> Placement:
    """The grid of spots with these rows and columns (`index`) inside these blocks.

    `points`, the spots' physical y and x, give the pitch, the blocks' places and any hexagonal packing.
    Without them blocks lie side by side; those with only a number (column 0) go four across, as is usual.
    """
    index = index - index.min(0)
    number = codes_of(block)
    if points is None:
        place = block if block[:, 1].any() else np.stack(np.divmod(number, _BLOCKS_ACROSS), 1)
        return _checked((place - place.min(0)) * (index.max(0) + 1.0) + index, np.ones(2))
    counts = np.bincount(number)

    def block_means(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(number, column) / counts for column in values.T], 1)[number]

    terms = np.hstack([index, index % 2 * (index.max(0) > 1)]).astype(float)
    effects = np.linalg.lstsq(terms - block_means(terms), points - block_means(points), rcond=1e-6)[0]
    if np.abs(effects[[0, 1], [1, 0]]).sum() > np.abs(effects[[0, 1], [0, 1]]).sum():  # rows run along x
        points, effects = points[:, ::-1], effects[:, ::-1]
    pitch = effects[[0, 1], [0, 1]]
    if np.abs(pitch).max() < 1e-9:
        return lay_out(block, index, None)
    pitch = np.where(np.abs(pitch) > 1e-3 * np.abs(pitch).max(), pitch, np.abs(pitch).max())
    steps = index * np.sign(pitch)
    pitch = np.abs(pitch)
    # On a hexagonal lattice every other row (or column) is shifted by half a pitch: halve the cells.
    for axis, shift in enumerate(effects[[3, 2], [0, 1]] / pitch):
        if 0.3 < abs(shift) < 0.7:
            steps[:, axis] = 2 * steps[:, axis] + np.sign(shift) * (index[:, 1 - axis] % 2)
            pitch[axis] /= 2
    origins = block_means(points / pitch - steps)
    for stretch in (1.0, 1.05, 1.2):  # rounding can push blocks that touch onto each other
        cells = np.rint((origins - origins.min(0)) * stretch) + steps
        if _distinct(cells):
            return _checked(cells, pitch)
    raise InputError("its blocks overlap according to X and Y")


def indices_of(points: Points) -> Cells:
    """Rows and columns for distinct points that lie on a lattice, give or take some jitter, or on none."""
    from scipy.spatial import KDTree

    sample = points[:: 1 + len(points) // 5000]
    nearest = KDTree(points).query(sample, min(2, len(points)))[0].reshape(len(sample), -1)[:, -1]
    pitch = float(np.median(nearest)) or 1.0
    on_lattice = np.stack([_lines(axis, pitch) for axis in points.T], 1)
    binned = (np.floor((points - points.min(0)) / (pitch * share)) for share in (0.7, 0.5, 0.35, 0.25))
    for cells in (on_lattice, *binned):
        if _distinct(cells):
            return _checked(cells, np.ones(2)).cells
    raise InputError("some spots lie almost on top of each other")


def _lines(coordinate: Float[np.ndarray, " spots"], pitch: float) -> Float[np.ndarray, " spots"]:
    """Number the clusters along one axis, leaving room for lines that are missing."""
    ordered = np.sort(coordinate)
    starts = ordered[1:][np.diff(ordered) > 0.25 * pitch]
    line = np.searchsorted(starts, coordinate, side="right")
    gaps = np.diff(np.bincount(line, coordinate) / np.bincount(line))
    steps = np.maximum(np.rint(gaps / np.median(gaps)), 1) if len(gaps) else gaps
    return np.concatenate([[0], np.cumsum(steps)])[line]


def _distinct(cells: np.ndarray) -> bool:
    return bool(codes_of(cells).max() + 1 == len(cells))


def _checked(cells: Points, spacing: Float[np.ndarray, "2"]) -> Placement:
    cells = cells - cells.min(0)
    rows, columns = cells.max(0) + 1
    if not rows * columns <= min(MAX_CELLS, 1_000_000 + 50 * len(cells)):
        raise InputError(
            f"its {len(cells):,} spots span {rows:.0f} x {columns:.0f} positions, which is too many"
        )
    return Placement(cells.astype(int), (int(rows), int(columns)), (float(spacing[0]), float(spacing[1])))
