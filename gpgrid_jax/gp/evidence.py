"""The negative log evidence, its closed-form gradient (Liu 2007, eqs. 3.24 and 3.25) and its curvature."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from gpgrid_jax.gp.linalg import matmul
from gpgrid_jax.gp.model import Data, Factor, Model, as_data, factorise, noisy_covariance
from gpgrid_jax.gp.prediction import at_observed
from gpgrid_jax.gp.variances import Score, gaussian_nats

Build = Callable[[Float[Array, " p"]], Model]


class Evidence(Protocol):
    """A way to compute the evidence, exact or approximate. `build` turns a parameter vector into a model."""

    def prepare(self, model: Model, data: Data) -> Any:
        """The work that no hyperparameter changes."""

    def value(self, model: Model, prepared: Any) -> Float[Array, ""]: ...

    def score(self, build: Build, parameters: Float[Array, " p"], prepared: Any) -> Score: ...


class Exact(NamedTuple):
    """The evidence of all points together: cubic in their number.

    Example:
        >>> x = np.linspace(0, 6, 12)
        >>> start = gp.Model(gp.SquaredExponential(0.3), noise_std=0.1)
        >>> fitted = jax.jit(lambda y: gp.fit(start, x, y, fit_noise=False, evidence=gp.Exact()))(np.sin(x))
        >>> bool(fitted.model.kernel.lengthscale > 1)
        True
    """

    def prepare(self, model: Model, data: Data) -> tuple[Any, Data]:
        return model.kernel.compare(data.x, data.x), data

    def value(self, model: Model, prepared: tuple[Any, Data]) -> Float[Array, ""]:
        pairs, data = prepared
        covariance = noisy_covariance(model, pairs, data)
        return _evidence(
            covariance, jnp.asarray(model.offset_variance, covariance.dtype), data.y, data.observed
        )

    def score(self, build: Build, parameters: Float[Array, " p"], prepared: tuple[Any, Data]) -> Score:
        pairs, data = prepared

        def covariance(at: Float[Array, " p"]) -> Float[Array, "n n"]:
            return noisy_covariance(build(at), pairs, data)

        factor = factorise(covariance(parameters), build(parameters).offset_variance, data.observed)
        weights, inverse = factor.solve(data.y), factor.inverse()

        def along(_: None, direction: Float[Array, " p"]) -> tuple[None, tuple[Array, Array]]:
            slope = jax.jvp(covariance, (parameters,), (direction,))[1]
            return None, (matmul(slope, weights), matmul(slope.ravel(), inverse.ravel()))

        directions = jnp.eye(len(parameters), dtype=parameters.dtype)
        products, traces = jax.lax.scan(along, None, directions, unroll=len(parameters) <= 4)[1]
        return Score(
            _from_factor(factor, data.y, data.observed),
            (traces - matmul(products, weights)) / 2,
            matmul(matmul(products, inverse), products.T) / 2,
            at_observed(build(parameters), data.y, weights, inverse.diagonal()),
        )


def negative_log_evidence(model: Model, x: ArrayLike, y: ArrayLike) -> Float[Array, ""]:
    """-log p(y | x) = (y' K^-1 y + log |K| + n log 2 pi) / 2, in nats. NaN in `y` leaves a point out.

    Args:
        model: The kernel and the noise.
        x: Inputs, `(points, dimensions)` or `(points,)`.
        y: Outputs; NaN leaves a point out.

    Returns:
        A scalar, with a closed-form gradient.

    Example:
        >>> model = gp.Model(gp.SquaredExponential(1.0), noise_std=1.0)
        >>> round(float(gp.negative_log_evidence(model, np.zeros(1), np.zeros(1))), 3)
        1.266
    """
    return Exact().value(model, Exact().prepare(model, as_data(x, y)))


def _from_factor(factor: Factor, y: Float[Array, " n"], observed: Bool[Array, " n"]) -> Float[Array, ""]:
    misfit = jnp.square(matmul(factor.whitened, y)).sum() - jnp.square(matmul(factor.correction, y))
    return gaussian_nats(misfit, factor.log_determinant, observed.sum())


@jax.custom_jvp
def _evidence(covariance: Array, offset_variance: Array, y: Array, observed: Array) -> Array:
    return _from_factor(factorise(covariance, offset_variance, observed), y, observed)


@_evidence.defjvp
def _evidence_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """d = tr((K^-1 - ww') dK) / 2 + w'dy with w = K^-1 y, so nothing is differentiated through Cholesky."""
    covariance, offset_variance, y, observed = primals
    factor = factorise(covariance, offset_variance, observed)
    weights, ones = factor.solve(y), observed.astype(y.dtype)
    by_covariance = (factor.inverse() - jnp.outer(weights, weights)) / 2
    by_offset = (matmul(ones, factor.solve(ones)) - jnp.square(matmul(ones, weights))) / 2
    change = (by_covariance * tangents[0]).sum() + by_offset * tangents[1] + matmul(weights, tangents[2])
    return _from_factor(factor, y, observed), change
