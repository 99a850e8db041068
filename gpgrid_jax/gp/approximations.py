"""Cheaper stand-ins for the evidence, to fit with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from gpgrid_jax.gp.evidence import Build, Exact
from gpgrid_jax.gp.linalg import log_determinant, matmul, rounding_floor, whitener
from gpgrid_jax.gp.model import Data, Model, noise_variance
from gpgrid_jax.gp.variances import Score, gaussian_nats


class Blocks(NamedTuple):
    """The sum of the evidences of independent blocks of points.

    Args:
        members: Each row indexes the points of one block; -1 pads a row.

    Example:
        >>> blocks = gp.Blocks(np.arange(12).reshape(2, 6))
        >>> x = np.linspace(0, 6, 12)
        >>> start = gp.Model(gp.SquaredExponential(0.3), noise_std=0.1)
        >>> fitted = jax.jit(lambda y: gp.fit(start, x, y, fit_noise=False, evidence=blocks))(np.sin(x))
        >>> bool(fitted.model.kernel.lengthscale > 1)
        True
    """

    members: Int[ArrayLike, "blocks size"]

    def prepare(self, model: Model, data: Data) -> Any:
        members = jnp.asarray(self.members)
        observed = data.observed[members] & (members >= 0)
        blocks = Data(data.x[members], jnp.where(observed, data.y[members], 0.0), observed)
        return jax.vmap(lambda block: Exact().prepare(model, block))(blocks)

    def value(self, model: Model, prepared: Any) -> Float[Array, ""]:
        return jax.vmap(lambda block: Exact().value(model, block))(prepared).sum()

    def score(self, build: Build, parameters: Float[Array, " p"], prepared: Any) -> Score:
        scores = jax.vmap(lambda block: Exact().score(build, parameters, block))(prepared)
        return Score(*(part.sum(0) for part in scores[:3]))


class Nystrom(NamedTuple):
    """A low-rank covariance through some of the points, with the exact diagonal.

    Args:
        inducing: The indices of those points.

    Example:
        >>> some = gp.Nystrom(np.arange(0, 12, 2))
        >>> x = np.linspace(0, 6, 12)
        >>> start = gp.Model(gp.SquaredExponential(0.3), noise_std=0.1)
        >>> fitted = jax.jit(lambda y: gp.fit(start, x, y, fit_noise=False, evidence=some))(np.sin(x))
        >>> bool(fitted.model.kernel.lengthscale > 1)
        True
    """

    inducing: Int[ArrayLike, " m"]

    def prepare(self, model: Model, data: Data) -> tuple[Any, Any, Data]:
        chosen = data.x[jnp.asarray(self.inducing)]
        return model.kernel.compare(chosen, chosen), model.kernel.compare(data.x, chosen), data

    def value(self, model: Model, prepared: tuple[Any, Any, Data]) -> Float[Array, ""]:
        data = prepared[2]
        solve, log_det = _woodbury(*_low_rank(model, prepared))
        return gaussian_nats(matmul(data.y, solve(data.y)), log_det, data.observed.sum())

    def score(self, build: Build, parameters: Float[Array, " p"], prepared: tuple[Any, Any, Data]) -> Score:
        solve, _ = _woodbury(*_low_rank(build(parameters), prepared))
        weights = solve(prepared[2].y)

        def times_weights(at: Float[Array, " p"]) -> Float[Array, " n"]:
            features, diagonal = _low_rank(build(at), prepared)
            return matmul(features, matmul(weights, features)) + diagonal * weights

        products = jax.jacfwd(times_weights)(parameters).T
        value, gradient = jax.value_and_grad(lambda at: self.value(build(at), prepared))(parameters)
        return Score(value, gradient, matmul(products, jax.vmap(solve)(products).T) / 2)


def _low_rank(
    model: Model, prepared: tuple[Any, Any, Data]
) -> tuple[Float[Array, "n r"], Float[Array, " n"]]:
    """F and d such that the outputs' covariance is about FF' + diag(d)."""
    among, across, data = prepared
    inner = model.kernel.covariance(among)
    inner += 10 * rounding_floor(inner.trace()) * jnp.eye(len(inner), dtype=inner.dtype)
    features = matmul(model.kernel.covariance(across), whitener(inner).T)
    variance = model.kernel.diagonal(data.x)
    diagonal = jnp.maximum(variance - jnp.square(features).sum(1), 0.0) + noise_variance(model, data)
    features = jnp.column_stack([features, jnp.full_like(variance, jnp.sqrt(model.offset_variance))])
    return jnp.where(data.observed[:, None], features, 0.0), jnp.where(data.observed, diagonal, 1.0)


def _woodbury(
    features: Float[Array, "n r"], diagonal: Float[Array, " n"]
) -> tuple[Callable[[Array], Array], Array]:
    """A solver for FF' + diag(d), and its log determinant."""
    scaled = features / diagonal[:, None]
    whitened = whitener(jnp.eye(features.shape[1], dtype=features.dtype) + matmul(features.T, scaled))

    def solve(right: Float[Array, " n"]) -> Float[Array, " n"]:
        return right / diagonal - matmul(scaled, matmul(matmul(whitened, matmul(right, scaled)), whitened))

    return solve, log_determinant(whitened) + jnp.log(diagonal).sum()
