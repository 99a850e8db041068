"""The Gaussian evidence, and fitting the variances of a sum of fixed kernels by it. This loads no JAX."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

_MOST_STEPS = 30


class Score(NamedTuple):
    """The negative log evidence at some parameters, its gradient, and its (average) information matrix.

    `posterior` is that at the observed points, where it comes free.
    """

    value: Any
    gradient: Float[Any, " p"]
    information: Float[Any, "p p"]
    posterior: Any = None


def gaussian_nats(misfit: Any, log_determinant: Any, count: Any) -> Any:
    """-log N(y | 0, K), from y' K^-1 y, log |K| and the number of points."""
    return (misfit + log_determinant + count * math.log(2 * math.pi)) / 2


def fit_variances(
    score: Callable[[np.ndarray], Score], start: Float[np.ndarray, " p"], tolerance: float
) -> tuple[Float[np.ndarray, " p"], float]:
    """The non-negative v that maximise the evidence of K = sum_i v_i K_i, by Fisher scoring.

    Args:
        score: The score at some variances.
        start: The first variances to try.
        tolerance: Stop when a step promises fewer nats than this.

    Returns:
        The variances, and their negative log evidence.
    """
    variances, here = start, score(start)
    for _ in range(_MOST_STEPS):
        step = (
            non_negative_minimum(here.information, here.information @ variances - here.gradient) - variances
        )
        promised = -step @ (here.gradient + here.information @ step / 2)
        while promised > tolerance and not (there := score(variances + step)).value < here.value:
            step, promised = step / 2, promised / 2
        if not promised > tolerance:
            break
        variances, here = variances + step, there
    return variances, float(here.value)


def non_negative_minimum(
    matrix: Float[np.ndarray, "p p"], right: Float[np.ndarray, " p"]
) -> Float[np.ndarray, " p"]:
    """The v >= 0 that minimises v' matrix v / 2 - right' v. The matrix may be singular, and badly scaled."""
    from scipy.optimize import nnls  # the JAX code needs only this module's first half

    scale = 1 / np.sqrt(matrix.diagonal() + 1e-300)
    root = np.linalg.cholesky(matrix * scale * scale[:, None] + 1e-10 * np.eye(len(scale)))
    return scale * nnls(root.T, np.linalg.solve(root, right * scale), maxiter=1000)[0]
