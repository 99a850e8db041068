"""The posterior mean of a GP whose covariance is too large to form, by conjugate gradients."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float


def solve(
    times: Callable[[np.ndarray], np.ndarray],
    right: Float[np.ndarray, "*shape"],
    diagonal: Float[np.ndarray, "..."],
    max_steps: int,
    rtol: float = 0.0,
    atol: float = 0.0,
) -> tuple[Float[np.ndarray, "*shape"], bool]:
    """Solve A x = `right` for a positive-definite A, in the precision of `right`.

    Args:
        times: Multiplies an array of the shape of `right` by A.
        right: The right-hand side.
        diagonal: About A's diagonal. It is the preconditioner, and the tolerances are in its metric.
        max_steps: The most products with A.
        rtol: Stop at a residual of this share of `right`.
        atol: Stop at a residual of this length.

    Returns:
        The solution, and whether it met a tolerance.
    """
    from scipy.sparse.linalg import LinearOperator, cg  # slow to load, and images never need it

    scale = (diagonal**-0.5).astype(right.dtype)

    def scaled(flat: np.ndarray) -> np.ndarray:
        return (scale * times(scale * flat.reshape(right.shape))).ravel()

    operator = LinearOperator((right.size,) * 2, scaled, dtype=right.dtype)
    with np.errstate(all="ignore"):  # an overflow ends as a failure to converge
        solution, failed = cg(operator, (scale * right).ravel(), rtol=rtol, atol=atol, maxiter=max_steps)
    return scale * solution.reshape(right.shape), not failed
