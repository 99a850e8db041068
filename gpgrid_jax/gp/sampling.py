"""Draws of the noise-free function (Liu 2007, section 3.1.2)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from gpgrid_jax.gp.kernels import Kernel, as_inputs
from gpgrid_jax.gp.linalg import matmul, rounding_floor
from gpgrid_jax.gp.model import Model, as_data, condition, noise_variance
from gpgrid_jax.gp.prediction import project


def sample_prior(key: PRNGKeyArray, kernel: Kernel, x: ArrayLike, count: int = 1) -> Float[Array, "count n"]:
    """`count` functions drawn from the kernel, at `x`.

    Args:
        key: A JAX random key.
        kernel: The prior covariance.
        x: Inputs, `(points, dimensions)` or `(points,)`.
        count: How many functions.

    Returns:
        The draws, `(count, points)`.

    Example:
        >>> gp.sample_prior(jax.random.key(0), gp.SquaredExponential(), np.arange(5.0), count=2).shape
        (2, 5)
    """
    covariance = kernel(x)
    jitter = 2 * rounding_floor(covariance.trace())
    factor = jnp.linalg.cholesky(covariance + jitter * jnp.eye(len(covariance), dtype=covariance.dtype))
    normal = jax.random.normal(key, (count, len(covariance)), covariance.dtype)
    # L z would carry the jitter as white noise. K L'^-1 z = L z - jitter L'^-1 z is as smooth as the kernel.
    return matmul(normal, factor.T) - jitter * jax.lax.linalg.triangular_solve(factor, normal, lower=True)


def sample_posterior(
    key: PRNGKeyArray, model: Model, x: ArrayLike, y: ArrayLike, x_new: ArrayLike, count: int = 1
) -> Float[Array, "count m"]:
    """`count` functions drawn from the posterior given `y` at `x`, at `x_new`.

    Args:
        key: A JAX random key.
        model: The kernel and the noise.
        x: Inputs, `(points, dimensions)` or `(points,)`.
        y: Outputs; NaN leaves a point out.
        x_new: Where to draw.
        count: How many functions.

    Returns:
        The draws, `(count, new points)`.

    Example:
        >>> model = gp.Model(gp.SquaredExponential(1.0), noise_std=1.0)
        >>> gp.sample_posterior(jax.random.key(0), model, np.zeros(1), np.ones(1), np.arange(5.0), 2).shape
        (2, 5)
    """
    data, targets = as_data(x, y), as_inputs(x_new)
    factor, keys = condition(model, data), jax.random.split(key, 3)
    mean, explained, offset_std = project(model, data, factor, targets)
    # Matheron's rule conditions draws from the prior. The posterior covariance is a difference of large
    # numbers, and need not factorise in float32.
    at_data, at_targets = jnp.split(
        sample_prior(keys[0], model.kernel, jnp.vstack([data.x, targets]), count), [len(data.y)], 1
    )
    at_data += jnp.sqrt(noise_variance(model, data)) * jax.random.normal(keys[1], at_data.shape, mean.dtype)
    offsets = jax.random.normal(keys[2], (count, 1), mean.dtype) * offset_std
    return mean + at_targets - matmul(matmul(at_data, factor.whitened.T), explained) + offsets
