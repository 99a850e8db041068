"""The posterior of the noise-free function."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from gpgrid_jax.gp.kernels import as_inputs
from gpgrid_jax.gp.linalg import matmul
from gpgrid_jax.gp.model import Data, Factor, Model, as_data, condition


class Posterior(NamedTuple):
    """Mean and variance of the function at each point; add `noise_std**2` for a new measurement."""

    mean: Float[Array, " m"]
    variance: Float[Array, " m"]


def posterior(model: Model, x: ArrayLike, y: ArrayLike, x_new: ArrayLike | None = None) -> Posterior:
    """The posterior at `x_new`, or at `x` itself, including the points whose `y` is NaN.

    Args:
        model: The kernel and the noise.
        x: Inputs, `(points, dimensions)` or `(points,)`.
        y: Outputs; NaN leaves a point out.
        x_new: Where to predict.

    Returns:
        The `mean` and `variance` of the noise-free function.

    Example:
        >>> model = gp.Model(gp.SquaredExponential(1.0), noise_std=1.0)
        >>> print(np.round(gp.posterior(model, np.zeros(1), np.array([4.0])), 3).ravel())
        [2.  0.5]
    """
    data = as_data(x, y)
    factor = condition(model, data)
    targets = data.x if x_new is None else as_inputs(x_new)
    mean, explained, offset_std = project(model, data, factor, targets)
    variance = model.kernel.diagonal(targets) - jnp.square(explained).sum(0) + jnp.square(offset_std)
    if x_new is None:
        measured = at_observed(model, data.y, factor.solve(data.y), factor.inverse_diagonal())
        mean = jnp.where(data.observed, measured.mean, mean)
        variance = jnp.where(data.observed, measured.variance, variance)
    return Posterior(mean, jnp.maximum(variance, 0.0))


def at_observed(
    model: Model, y: Float[Array, " n"], weights: Float[Array, " n"], inverse_diagonal: Float[Array, " n"]
) -> Posterior:
    """The posterior at the observed points, from K^-1 y and K^-1's diagonal.

    These forms subtract less than the general ones, so they hold up at low noise in float32.
    """
    noise = jnp.square(model.noise_std)
    return Posterior(y - noise * weights, jnp.maximum(noise * (1 - noise * inverse_diagonal), 0.0))


def smoother_weights(model: Model, x: ArrayLike) -> Float[Array, "n n"]:
    """Row i holds the weight of each output in the posterior mean at point i: I - s^2 K^-1.

    Args:
        model: The kernel and the noise.
        x: Inputs, `(points, dimensions)` or `(points,)`.

    Returns:
        The weights, `(points, points)`.

    Example:
        >>> model = gp.Model(gp.SquaredExponential(1.0), noise_std=1.0)
        >>> round(float(gp.smoother_weights(model, np.zeros(3))[0, 1]), 3)
        0.25
    """
    inputs = as_inputs(x)
    factor = condition(model, as_data(inputs, jnp.zeros_like(inputs, shape=len(inputs))))
    return jnp.eye(len(inputs)) - jnp.square(model.noise_std) * factor.inverse()


def project(
    model: Model, data: Data, factor: Factor, targets: Float[Array, "m d"]
) -> tuple[Float[Array, " m"], Float[Array, "n m"], Float[Array, " m"]]:
    """The posterior mean, and E and l such that the posterior covariance is K - E'E + ll'.

    l is the offset's contribution to the posterior standard deviation. It is kept apart so that the offset's
    large prior variance is never added and then subtracted.
    """
    across = jnp.where(data.observed[:, None], model.kernel(data.x, targets), 0.0)
    explained = matmul(factor.whitened, across)
    ones = matmul(factor.whitened, data.observed.astype(across.dtype))
    outputs = matmul(factor.whitened, data.y)
    unexplained = 1 - matmul(ones, explained)
    mean = matmul(outputs, explained) + unexplained * factor.offset_std * matmul(factor.correction, data.y)
    return mean, explained, unexplained * factor.offset_std
