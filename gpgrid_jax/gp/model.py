"""A GP regression model, its data, and the factorised covariance that evidence and prediction share."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gpgrid_jax.errors import require
from gpgrid_jax.gp.kernels import Kernel, as_inputs
from gpgrid_jax.gp.linalg import inverse_from, log_determinant, matmul, rounding_floor, whitener


class Model(NamedTuple):
    """y = offset + f(x) + noise, with f drawn from `kernel`.

    Args:
        kernel: The prior covariance of f.
        noise_std: The noise's standard deviation, in the units of y.
        offset_variance: A constant term of the kernel that is never fitted. It is applied as a rank-one
            update, so unlike a `Constant` summand it may be far above the noise in float32.

    Example:
        >>> jax.tree.leaves(gp.Model(gp.Constant(2.0) * gp.SquaredExponential(3.0), noise_std=0.1))
        [2.0, 3.0, 0.1, 0.0]
    """

    kernel: Kernel
    noise_std: ArrayLike
    offset_variance: ArrayLike = 0.0


class Fit(NamedTuple):
    """The best model found and its negative log evidence. `failures` counts steps that did not factorise."""

    model: Model
    negative_log_evidence: Float[Array, ""]
    steps: Int[Array, ""]
    converged: Bool[Array, ""]
    failures: Int[Array, ""]


class Data(NamedTuple):
    """Training points. Those not `observed` hold zeros and have no effect, which keeps shapes fixed."""

    x: Float[Array, "n d"]
    y: Float[Array, " n"]
    observed: Bool[Array, " n"]


def as_data(x: ArrayLike, y: ArrayLike) -> Data:
    """Check shapes; NaN in `y` marks a point as not observed."""
    inputs, outputs = as_inputs(x), jnp.asarray(y) * 1.0
    fits = outputs.shape == inputs.shape[:1]
    require(fits, f"need one output per input, but inputs are {inputs.shape} and outputs {outputs.shape}")
    inputs, outputs = (part.astype(jnp.result_type(inputs, outputs)) for part in (inputs, outputs))
    observed = ~jnp.isnan(outputs)
    inputs = jnp.where(observed[:, None] | ~jnp.isnan(inputs), inputs, 0.0)
    return Data(inputs, jnp.where(observed, outputs, 0.0), observed)


def noise_variance(model: Model, data: Data) -> Float[Array, ""]:
    """The model's, topped up to what the precision can factorise. The excess counts as white signal."""
    trace = jnp.where(data.observed, model.kernel.diagonal(data.x), 0.0).sum()
    return jnp.maximum(jnp.square(model.noise_std), rounding_floor(trace))


def noisy_covariance(model: Model, pairs: Any, data: Data) -> Float[Array, "n n"]:
    """The outputs' covariance without the offset; an identity row stands in for each missing point."""
    seen = data.observed.astype(data.y.dtype)
    diagonal = jnp.eye(len(seen), dtype=seen.dtype) * jnp.where(
        data.observed, noise_variance(model, data), 1.0
    )
    return seen[:, None] * seen * model.kernel.covariance(pairs) + diagonal


class Factor(NamedTuple):
    """(K + offset_variance 11')^-1 = W'W - correction correction', by Sherman and Morrison's formula.

    `offset_std` is the offset's posterior standard deviation.
    """

    whitened: Float[Array, "n n"]
    correction: Float[Array, " n"]
    offset_std: Float[Array, ""]
    log_determinant: Float[Array, ""]

    def solve(self, right: Float[Array, "n *m"]) -> Float[Array, "n *m"]:
        plain = matmul(matmul(self.whitened, right).T, self.whitened).T
        return plain - jnp.tensordot(self.correction, matmul(self.correction, right), axes=0)

    def inverse(self) -> Float[Array, "n n"]:
        return inverse_from(self.whitened) - jnp.outer(self.correction, self.correction)

    def inverse_diagonal(self) -> Float[Array, " n"]:
        return jnp.square(self.whitened).sum(0) - jnp.square(self.correction)


def factorise(
    covariance: Float[Array, "n n"], offset_variance: ArrayLike, observed: Bool[Array, " n"]
) -> Factor:
    whitened = whitener(covariance)
    ones = matmul(whitened, observed.astype(covariance.dtype))
    growth = 1 + offset_variance * jnp.square(ones).sum()
    offset_std = _safe_sqrt(jnp.divide(offset_variance, growth))
    return Factor(
        whitened, matmul(ones, whitened) * offset_std, offset_std, log_determinant(whitened) + jnp.log(growth)
    )


def condition(model: Model, data: Data) -> Factor:
    covariance = noisy_covariance(model, model.kernel.compare(data.x, data.x), data)
    return factorise(covariance, model.offset_variance, data.observed)


def _safe_sqrt(value: Array) -> Array:
    """A square root whose gradient at zero, the default offset, is not NaN."""
    return jnp.where(value > 0, jnp.sqrt(jnp.where(value > 0, value, 1.0)), 0.0)
