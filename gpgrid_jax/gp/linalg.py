"""Inverses of batches of small positive-definite matrices, with most of the work in matrix products."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from gpgrid_jax.execution.devices import VECTOR_BATCH, factorise_each

# GPUs and TPUs default to a coarser product, which these factors do not survive.
matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)

# Larger matrices are cut into panels about this wide, which skips most of a triangle's zeros.
_PANEL_WIDTH, _MOST_PANELS = 160, 6
# On a CPU, calling LAPACK for each matrix of up to this size costs more than the arithmetic.
_LARGEST_SWEPT = 32


def rounding_floor(trace: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """The least variance to keep on the diagonal of a covariance with this trace, so that it factorises."""
    return 2 * jnp.finfo(trace.dtype).eps * trace


@jax.custom_jvp
def whitener(matrix: Float[Array, "*batch n n"]) -> Float[Array, "*batch n n"]:
    """The inverse W of the lower Cholesky factor, so that W K W' = I. NaN if K is not positive definite."""
    return factorise_each(matrix, _invert_cholesky, _by_halves)


def _by_halves(
    whiten: Callable[[Array], Array], matrix: Float[Array, "*batch n n"]
) -> Float[Array, "*batch n n"]:
    half = matrix.shape[-1] // 2
    top = whiten(matrix[..., :half, :half])
    below = matmul(matrix[..., half:, :half], top.mT)
    bottom = whiten(matrix[..., half:, half:] - matmul(below, below.mT))
    return jnp.block([[top, jnp.zeros_like(below.mT)], [-matmul(bottom, matmul(below, top)), bottom]])


@whitener.defjvp
def _whitener_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    whitened = whitener(*primals)
    change = matmul(whitened, matmul(tangents[0], whitened.mT))
    return whitened, -matmul((jnp.tril(change) + jnp.tril(change, -1)) / 2, whitened)


def _invert_cholesky(matrix: Float[Array, "*batch n n"]) -> Float[Array, "*batch n n"]:
    # LAPACK is column-major. Transposing in and out keeps XLA from spreading that layout to other work.
    factor = lax.linalg.cholesky(matrix.mT, symmetrize_input=False)
    size, batch, rows = matrix.shape[-1], matrix.shape[:-2], []
    for first, stop in _panels(size):
        identity = jnp.eye(stop, stop - first, -first, matrix.dtype)
        identity = jnp.broadcast_to(identity, (*batch, *identity.shape))
        solved = lax.linalg.triangular_solve(
            factor[..., :stop, :stop], identity, left_side=True, lower=True, transpose_a=True
        )
        rows.append(_widened(solved.mT, size))
    return jnp.concatenate(rows, -2)


def _panels(size: int) -> list[tuple[int, int]]:
    count = 1 if size <= 2 * _PANEL_WIDTH else min(-(-size // _PANEL_WIDTH), _MOST_PANELS)
    return list(pairwise([*(size * i // count // 16 * 16 for i in range(count)), size]))


def _widened(rows: Float[Array, "*batch m _"], size: int) -> Float[Array, "*batch m size"]:
    return jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, size - rows.shape[-1])])


def log_determinant(whitened: Float[Array, "*batch n n"]) -> Float[Array, "*batch"]:
    """log |K| from K's whitener."""
    return -2 * jnp.log(jnp.diagonal(whitened, axis1=-2, axis2=-1)).sum(-1)


def inverse_from(whitened: Float[Array, "*batch n n"]) -> Float[Array, "*batch n n"]:
    """K^-1 = W'W from K's whitener."""
    size = whitened.shape[-1]
    if len(_panels(size)) == 1:
        return matmul(whitened.mT, whitened)
    rows = [
        _widened(matmul(whitened[..., first:, first:stop].mT, whitened[..., first:, :stop]), size)
        for first, stop in _panels(size)
    ]
    lower = jnp.concatenate(rows, -2)
    return jnp.where(jnp.tri(size, dtype=bool), lower, lower.mT)


@jax.custom_jvp
def inverse(matrix: Float[Array, "*batch n n"]) -> Float[Array, "*batch n n"]:
    """K^-1, with a derivative that costs two products."""

    def by_factors(matrices: Array) -> Array:
        return inverse_from(whitener(matrices))

    if matrix.ndim != 3 or len(matrix) < VECTOR_BATCH or matrix.shape[-1] > _LARGEST_SWEPT:
        return by_factors(matrix)
    return lax.platform_dependent(matrix, cpu=_by_sweeps, default=by_factors)


def _by_sweeps(matrices: Float[Array, "batch n n"]) -> Float[Array, "batch n n"]:
    """Goodnight's sweep operator, with the batch along the vector lanes. Each pivot moves to the far end."""

    def sweep(_: int, swept: Array) -> Array:
        row = jnp.concatenate([swept[0, 1:], -jnp.ones_like(swept[0, :1])])
        pivot = jnp.where(swept[0, 0] > 0, swept[0, 0], jnp.nan)
        return jnp.pad(swept[1:, 1:], [(0, 1), (0, 1), (0, 0)]) - (row / pivot)[:, None] * row

    return -lax.fori_loop(0, matrices.shape[-1], sweep, matrices.transpose(1, 2, 0)).transpose(2, 0, 1)


@inverse.defjvp
def _inverse_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverted = inverse(*primals)
    return inverted, -matmul(inverted, matmul(tangents[0], inverted))


@jax.custom_jvp
def eigh(matrix: Float[Array, "n n"]) -> tuple[Float[Array, " n"], Float[Array, "n n"]]:
    """`jnp.linalg.eigh`, with a derivative that stays finite where eigenvalues are tied."""
    return tuple(jnp.linalg.eigh(matrix))


@eigh.defjvp
def _eigh_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], Any]:
    values, vectors = eigh(*primals)
    change, gaps = matmul(vectors.T, matmul(tangents[0], vectors)), values - values[:, None]
    apart = jnp.abs(gaps) > 100 * rounding_floor(jnp.abs(values).max())
    return (values, vectors), (change.diagonal(), matmul(vectors, change * apart / jnp.where(apart, gaps, 1)))
