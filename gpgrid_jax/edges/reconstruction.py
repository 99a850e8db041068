"""From edges back to the image: a GP posterior mean under linear observations, by conjugate gradients."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpgrid_jax.edges import scale_space
from gpgrid_jax.edges.detection import Crossings, Edges, Gradients, gains
from gpgrid_jax.edges.scale_space import corner
from gpgrid_jax.errors import require
from gpgrid_jax.execution.threads import parallel_map
from gpgrid_jax.gp import iterative
from gpgrid_jax.gp.stationary import Grid, from_cosines, to_cosines

# The prior's weight on squared differences between neighbours, beside a weight of one on each observation.
_SMOOTHNESS = 3e-5
_SMOOTHNESS_FOR_SIGNS = 1e-6
# Past this many scales, and in one dimension, edges are too sparse for the system to be solved in float32.
_SINGLE_PRECISION_SCALES = 5


class _Observed(NamedTuple):
    """`rows` measures one filtered image. `pull` and `stiffness` are its share of the normal equations: the
    right-hand side, and the matrix's diagonal if the edges were spread evenly."""

    rows: sparse.csr_array
    pull: np.ndarray
    stiffness: Grid | float


class _Scale(NamedTuple):
    """One scale's share of the matrix. `gain` stops at the last cosine that its blur lets through."""

    gain: Grid
    rows: sparse.csr_array
    transposed: sparse.csc_array

    def times(self, cosines: Grid) -> Grid:
        image = from_cosines(self.gain * cosines[corner(self.gain.shape)], cosines.shape)
        pushed = (self.transposed @ (self.rows @ image.ravel())).reshape(cosines.shape)
        return self.gain * to_cosines(pushed, self.gain.shape)


def reconstruct(edges: Edges, iterations: int | None = None) -> Grid:
    """The smooth image that best agrees with `edges`, in the units of the original.

    Args:
        edges: From `detect`.
        iterations: The most steps of conjugate gradients: by default 50, or 1000 for kind "signs".

    Returns:
        The image, in the original's shape.

    Example:
        >>> step = np.repeat([0.0, 1.0], 32)
        >>> bool(np.std(gg.edges.reconstruct(gg.edges.detect(step, scales=3)) - step) < 0.05)
        True
    """
    require(isinstance(edges, Edges), f"need the edges that `detect` gives, not {type(edges).__name__}")
    signs = edges.kind == "signs"
    steps = (1000 if signs else 50) if iterations is None else iterations
    require(isinstance(steps, Integral) and steps > 0, f"iterations must be positive, not {steps!r}")
    times, right, diagonal = _normal_equations(edges)
    solution, _ = iterative.solve(times, right, diagonal, steps, 1e-6 if right.dtype == np.float32 else 1e-10)
    image = from_cosines(solution)[corner(edges.shape)].astype(float)
    if signs:  # zeros and signs fix the image only up to its mean and contrast
        image = (image - image.mean()) / (image.std() or 1.0)
    return edges.mean + edges.std * image


def _normal_equations(edges: Edges) -> tuple[Callable[[Grid], Grid], Grid, Grid]:
    """In the cosine basis: the product with the matrix, the right-hand side, and about the diagonal."""
    shape, scales = edges.grid, len(edges.levels)
    dtype = np.float32 if min(shape) > 1 < len(shape) and scales <= _SINGLE_PRECISION_SCALES else np.float64
    roughness: Grid = scale_space.roughness(shape).astype(dtype)
    right: Grid = np.zeros(shape, dtype)
    prior = (_SMOOTHNESS_FOR_SIGNS if edges.kind == "signs" else _SMOOTHNESS) * roughness
    prior.flat[0] = 1  # nothing else holds the mean
    if edges.coarse is not None:
        band = scale_space.coarse_band(shape, scales)
        prior[band], right[band] = 1, edges.coarse
    diagonal, terms = prior.copy(), []
    for j, level in enumerate(edges.levels):
        gain: Grid = gains(edges.kind, shape, j).astype(dtype)
        rows, pull, stiffness = (
            _observe_crossings(level, shape, 4.0**j)
            if isinstance(level, Crossings)
            else _observe_gradients(level, roughness)
        )
        right += gain * to_cosines(pull.astype(dtype).reshape(shape))
        diagonal += np.square(gain) * stiffness
        rows = rows.astype(dtype)
        terms.append(_Scale(_trimmed(gain), rows, rows.T))

    def times(cosines: Grid) -> Grid:
        total = prior * cosines
        for part in parallel_map(lambda scale: scale.times(cosines), terms, size=cosines.size):
            total[corner(part.shape)] += part
        return total

    return times, right, diagonal


def _trimmed(gain: Grid) -> Grid:
    used = (gain.any(tuple(set(range(gain.ndim)) - {axis})) for axis in range(gain.ndim))
    return gain[corner(tuple(1 + int(np.flatnonzero(line).max(initial=0)) for line in used))].copy()


def _observe_gradients(level: Gradients, roughness: Grid) -> _Observed:
    axes = np.arange(roughness.ndim).repeat(len(level.pixels))
    rows = _pair_rows(roughness.shape, np.tile(level.pixels, roughness.ndim), axes, -1.0, 1.0)
    return _Observed(rows, rows.T @ level.gradients.ravel(), roughness * (len(level.pixels) / roughness.size))


def _observe_crossings(level: Crossings, shape: tuple[int, ...], reward: float) -> _Observed:
    """Zero at each crossing. Alone that admits a blank image, so slopes of the right sign are rewarded."""
    rows = _pair_rows(shape, level.pixels, level.axes, 1 - level.fractions, level.fractions)
    slopes = _pair_rows(shape, level.pixels, level.axes, -1.0, 1.0)
    return _Observed(
        rows, slopes.T @ np.where(level.rising, reward, -reward), len(level.pixels) / math.prod(shape)
    )


def _pair_rows(
    shape: tuple[int, ...],
    pixels: np.ndarray,
    axes: np.ndarray,
    here: np.ndarray | float,
    there: np.ndarray | float,
) -> sparse.csr_array:
    """One row per pixel, weighing it and the next along its axis, which at the border is itself."""
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])[axes]
    sizes = np.array(shape)[axes]
    columns = np.column_stack([pixels, pixels + strides * (pixels // strides % sizes < sizes - 1)])
    weights = np.empty(columns.shape)
    weights[:, 0], weights[:, 1] = here, there
    starts = np.arange(0, columns.size + 1, 2, dtype=np.int32)
    return sparse.csr_array(
        (weights.ravel(), columns.ravel().astype(np.int32), starts), (len(pixels), math.prod(shape))
    )
