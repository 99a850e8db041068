"""Weights of a sum of kernels, by the evidence of each sample given the co-expression in all the others."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gpgrid_jax.gp.evidence import Score
from gpgrid_jax.gp.linalg import inverse_from, log_determinant, matmul, rounding_floor, whitener
from gpgrid_jax.gp.optimisers import average_information, promised_gain
from gpgrid_jax.grid.pieces import compiled

_MOST_STEPS = 30
_ROUND_SIZE = 128
# Stop when a Newton step promises fewer nats than this per value.
_TOLERANCE = 2e-5
_OPTIMISER = average_information()


def fit_weights(
    kernels: Float[np.ndarray, "k genes genes"],
    start: Float[np.ndarray, " k"],
    noise: Float[np.ndarray, " genes"],
    residuals: Float[np.ndarray, "genes samples"],
    own_share: float,
) -> Float[np.ndarray, " k"]:
    """Minimise the sum over the columns r of `residuals` of -log N(r | 0, K - w_0 own_share r r').

    K = sum_k w_k kernels_k + diag(noise), and the first kernel is the co-expression, which holds
    own_share r r' of each column. One factorisation serves them all, by Sherman and Morrison's formula.
    """
    # Genes of pure noise and samples of zeros round the sizes up, so that most tables share one program.
    genes, samples = ((0, -size % _ROUND_SIZE) for size in residuals.shape)
    padded = (
        np.pad(kernels, ((0, 0), genes, genes)),
        np.pad(noise, genes, constant_values=1),
        np.pad(residuals, (genes, samples)),
    )
    problem = jax.device_put(
        [np.asarray(part, np.float32) for part in (*padded, own_share, residuals.shape[1])]
    )
    logs = np.log(start, dtype=np.float32)
    state, best, least = _OPTIMISER.init(logs), logs, np.inf
    for _ in range(_MOST_STEPS):
        following, state, value, promised = _step(logs, state, *problem)
        if value < least:
            best, least = logs, value
            if promised < _TOLERANCE * residuals.size:
                break
        logs = np.asarray(following)
    return np.exp(best)


@compiled
def _step(logs: Array, state: Any, *problem: Array) -> tuple[Array, Any, Array, Array]:
    score = _score(logs, *problem)
    change, state = _OPTIMISER.update(
        score.gradient, state, logs, value=score.value, information=score.information
    )
    return logs + change, state, score.value, promised_gain(score)


def _score(
    logs: Array, kernels: Array, noise: Array, residuals: Array, own_share: Array, count: Array
) -> Score:
    parts = jnp.exp(logs)[:, None, None] * kernels
    covariance = parts.sum(0)
    whitened = whitener(covariance + jnp.diag(jnp.maximum(noise, rounding_floor(covariance.trace()))))
    inverse, own = inverse_from(whitened), jnp.exp(logs[0]) * own_share
    solved = matmul(inverse, residuals)
    misfit = (residuals * solved).sum(0)
    left = 1 - own * misfit
    value = ((misfit / left + jnp.log(left)).sum() + count * log_determinant(whitened)) / 2
    # The slope of K less the sample's own share, times that sample's weights K_without^-1 r.
    pushes = matmul(parts, solved)
    pushes = pushes.at[0].add(-own * misfit * residuals) / left
    forms = (pushes * solved).sum(1) / left
    traces = count * (parts * inverse).sum((1, 2)) + own * (left * forms).sum(1)
    traces = traces.at[0].add(-own * misfit.sum())
    information = matmul(pushes.reshape(len(logs), -1), matmul(inverse, pushes).reshape(len(logs), -1).T)
    return Score(value, (traces - forms.sum(1)) / 2, information / 2)
