"""Covariance functions (Liu 2007, section 3.1.4), and their sums, products and restrictions.

A kernel is a pytree whose leaves are its hyperparameters. It works in two steps, so that fitting
repeats only the second: `compare` measures pairs of inputs, and `covariance` applies the hyperparameters.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from gpgrid_jax.errors import require
from gpgrid_jax.gp.linalg import matmul
from gpgrid_jax.pytrees import PyTree

# Below this the covariance is nothing, and its products would be slow denormal numbers.
_LEAST_EXPONENT = -30.0


class Kernel(PyTree, ABC):
    """The base of all kernels. A subclass defines `compare` and `covariance`, and is a pytree.

    Combine kernels with `+` and `*`, in which a number is a constant variance. Restrict one to some input
    dimensions with `on`.

    Attributes:
        signed: The names of the hyperparameters that may take either sign. `fit` keeps any other positive,
            unless it starts at zero or below.

    Example:
        >>> kernel = 2.0 * gp.SquaredExponential().on([0]) + gp.Linear().on([1])
        >>> print(kernel(np.array([[0.0, 3.0]])))
        [[11.]]
    """

    signed: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> Any:
        """All that the kernel needs to know of each pair of inputs; no hyperparameter's value enters."""

    @abstractmethod
    def covariance(self, pairs: Any) -> Float[Array, "n m"]:
        """The covariance of the pairs that `compare` measured."""

    def __call__(self, x1: ArrayLike, x2: ArrayLike | None = None) -> Float[Array, "n m"]:
        """The covariance between two sets of inputs, or within one."""
        return self.covariance(self.compare(as_inputs(x1), as_inputs(x1 if x2 is None else x2)))

    def diagonal(self, x: Float[Array, "n d"]) -> Float[Array, " n"]:
        """The prior variance at each input."""
        return jax.vmap(lambda point: self(point[None])[0, 0])(x)

    def on(self, dimensions: Iterable[int]) -> Kernel:
        """The kernel on only these dimensions of the inputs."""
        return Subset(self, tuple(dimensions))

    def __add__(self, other: Kernel | ArrayLike) -> Kernel:
        return Sum(self, _as_kernel(other))

    def __mul__(self, other: Kernel | ArrayLike) -> Kernel:
        return Product(self, _as_kernel(other))

    __radd__, __rmul__, __array_ufunc__ = __add__, __mul__, None


def as_inputs(x: ArrayLike) -> Float[Array, "n d"]:
    """Points as floats, with an axis of dimensions."""
    inputs = jnp.asarray(x) * 1.0
    require(inputs.ndim in (1, 2), f"inputs must be (points,) or (points, dimensions), not {inputs.shape}")
    return inputs[:, None] if inputs.ndim == 1 else inputs


def _as_kernel(other: Any) -> Kernel:
    require(not isinstance(other, Real) or float(other) > 0, f"a variance must be positive, not {other}")
    return other if isinstance(other, Kernel) else Constant(other**0.5)


def _check_lengthscale(lengthscale: Any, x: Float[Array, "n d"]) -> None:
    shape = jnp.asarray(lengthscale).shape
    require(
        shape in ((), (1,), x.shape[1:]), f"{shape} lengthscales do not fit inputs of {x.shape[1]} dimensions"
    )


@dataclass(frozen=True)
class Constant(Kernel):
    """k = amplitude^2. Multiply a kernel by it to give that kernel an amplitude.

    Args:
        amplitude: The standard deviation.

    Example:
        >>> print(gp.Constant(3.0)(np.zeros(1)))
        [[9.]]
    """

    amplitude: ArrayLike = 1.0

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> tuple[Array, Array]:
        return jnp.ones_like(x1, shape=(len(x1), 1)), jnp.ones_like(x2, shape=(1, len(x2)))

    def covariance(self, pairs: tuple[Array, Array]) -> Float[Array, "n m"]:
        return jnp.square(self.amplitude) * pairs[0] * pairs[1]


@dataclass(frozen=True)
class Linear(Kernel):
    """k = sum_d x_d x'_d / lengthscale_d^2, with one lengthscale or one per dimension.

    Args:
        lengthscale: One number, or one per dimension.

    Example:
        >>> print(gp.Linear(2.0)(np.array([4.0]), np.array([3.0])))
        [[3.]]
    """

    lengthscale: ArrayLike = 1.0

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> tuple[Array, Array]:
        _check_lengthscale(self.lengthscale, x1)
        return x1, x2

    def covariance(self, pairs: tuple[Array, Array]) -> Float[Array, "n m"]:
        return matmul(pairs[0] / jnp.square(jnp.asarray(self.lengthscale)), pairs[1].T)


@dataclass(frozen=True)
class PowerExponential(Kernel):
    """k = exp(-sum_d |(x_d - x'_d) / lengthscale_d|^power), with one lengthscale or one per dimension.

    The power lies in (0, 2] and is not fitted; lower is rougher.

    Args:
        lengthscale: One number, or one per dimension.
        power: The exponent.

    Example:
        >>> round(float(gp.PowerExponential(2.0, power=1.0)(np.array([0.0, 4.0]))[0, 1]), 3)
        0.135
    """

    lengthscale: ArrayLike = 1.0
    power: float = field(default=1.0, metadata={"static": True})

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> Float[Array, "*d n m"]:
        require(0 < self.power <= 2, f"power must lie in (0, 2] for a valid covariance, not {self.power}")
        _check_lengthscale(self.lengthscale, x1)
        if np.ndim(self.lengthscale):
            return self._separation(x1.T[:, :, None] - x2.T[:, None, :])

        def add(total: Array, columns: tuple[Array, Array]) -> tuple[Array, None]:
            return total + self._separation(columns[0][:, None] - columns[1][None, :]), None

        # Differences, unlike |a|^2 + |b|^2 - 2ab, stay accurate far from the origin.
        zero = jnp.zeros((len(x1), len(x2)), jnp.result_type(x1, x2, 0.0))
        columns = jax.lax.optimization_barrier((x1.T, x2.T))  # or XLA reads them with a stride
        return jax.lax.scan(add, zero, columns, unroll=24)[0]

    def covariance(self, pairs: Float[Array, "*d n m"]) -> Float[Array, "n m"]:
        rate = jnp.power(jnp.asarray(self.lengthscale), -self.power)
        exponent = -(rate[:, None, None] * pairs).sum(0) if rate.ndim else -rate * pairs
        return jnp.exp(jnp.where(exponent < _LEAST_EXPONENT, _LEAST_EXPONENT, exponent))

    def _separation(self, difference: Array) -> Array:
        if self.power == 2:
            return jnp.square(difference)
        apart = difference != 0  # the power's slope at zero would put NaN in gradients
        return jnp.where(apart, jnp.abs(jnp.where(apart, difference, 1.0)) ** self.power, 0.0)


@dataclass(frozen=True)
class SquaredExponential(PowerExponential):
    """k = exp(-sum_d (x_d - x'_d)^2 / lengthscale_d^2). As in the thesis, there is no factor 2.

    Args:
        lengthscale: One number, or one per dimension.
        power: Leave it at 2.

    Example:
        >>> round(float(gp.SquaredExponential(2.0)(np.array([0.0, 2.0]))[0, 1]), 3)
        0.368
    """

    power: float = field(default=2.0, metadata={"static": True}, repr=False)


@dataclass(frozen=True)
class _Radial(Kernel):
    """A function of r^2 = sum_d (x_d - x'_d)^2 / lengthscale_d^2."""

    lengthscale: ArrayLike = 1.0

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> Float[Array, "*d n m"]:
        return SquaredExponential(self.lengthscale).compare(x1, x2)

    def _squared_distance(self, pairs: Float[Array, "*d n m"]) -> Float[Array, "n m"]:
        rate = jnp.asarray(self.lengthscale) ** -2.0
        return (rate[:, None, None] * pairs).sum(0) if rate.ndim else rate * pairs


@dataclass(frozen=True)
class Matern(_Radial):
    """k = p(s) exp(-s), with s = sqrt(2 smoothness) r at r lengthscales apart, as in scikit-learn.

    Args:
        lengthscale: One number, or one per dimension.
        smoothness: 0.5, 1.5 or 2.5, for which p is 1, 1 + s and 1 + s + s^2 / 3. It is not fitted.

    Example:
        >>> round(float(gp.Matern(2.0, smoothness=0.5)(np.array([0.0, 2.0]))[0, 1]), 3)
        0.368
    """

    smoothness: float = field(default=1.5, metadata={"static": True})

    def __post_init__(self) -> None:
        known = self.smoothness in (0.5, 1.5, 2.5)
        require(known, f"smoothness must be 0.5, 1.5 or 2.5, not {self.smoothness}")

    def covariance(self, pairs: Float[Array, "*d n m"]) -> Float[Array, "n m"]:
        squared = 2 * self.smoothness * self._squared_distance(pairs)
        apart = squared != 0  # the root's slope at zero would put NaN in gradients
        s = jnp.where(apart, jnp.sqrt(jnp.where(apart, squared, 1.0)), 0.0).clip(max=-_LEAST_EXPONENT)
        return (1 + (self.smoothness > 1) * s + (self.smoothness > 2) * s**2 / 3) * jnp.exp(-s)


@dataclass(frozen=True)
class RationalQuadratic(_Radial):
    """k = (1 + r^2 / (2 alpha))^-alpha at r lengthscales apart, as in scikit-learn.

    Args:
        lengthscale: One number, or one per dimension.
        alpha: The smaller it is, the wider the range of lengthscales that the kernel mixes.

    Example:
        >>> print(gp.RationalQuadratic(1.0, alpha=2.0)(np.array([0.0]), np.array([2.0])).round(3))
        [[0.25]]
    """

    alpha: ArrayLike = 1.0

    def covariance(self, pairs: Float[Array, "*d n m"]) -> Float[Array, "n m"]:
        alpha = jnp.asarray(self.alpha)
        exponent = -alpha * jnp.log1p(self._squared_distance(pairs) / (2 * alpha))
        return jnp.exp(jnp.maximum(exponent, _LEAST_EXPONENT))


@dataclass(frozen=True)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> tuple[Any, Any]:
        return self.left.compare(x1, x2), self.right.compare(x1, x2)


@dataclass(frozen=True)
class Sum(_Pair):
    def covariance(self, pairs: tuple[Any, Any]) -> Float[Array, "n m"]:
        return self.left.covariance(pairs[0]) + self.right.covariance(pairs[1])


@dataclass(frozen=True)
class Product(_Pair):
    def covariance(self, pairs: tuple[Any, Any]) -> Float[Array, "n m"]:
        return self.left.covariance(pairs[0]) * self.right.covariance(pairs[1])


@dataclass(frozen=True)
class Subset(Kernel):
    kernel: Kernel
    dimensions: tuple[int, ...] = field(metadata={"static": True})

    def compare(self, x1: Float[Array, "n d"], x2: Float[Array, "m d"]) -> Any:
        # NumPy's indexing refuses a dimension that is not there; JAX's would take the last one.
        chosen = np.arange(x1.shape[1])[list(self.dimensions)]
        return self.kernel.compare(x1[:, chosen], x2[:, chosen])

    def covariance(self, pairs: Any) -> Float[Array, "n m"]:
        return self.kernel.covariance(pairs)
