"""Designs with weights: a linear one, and a small neural one."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from gpgrid_jax.errors import require
from gpgrid_jax.gp.linalg import matmul
from gpgrid_jax.grid.designs import Features, Squares, ring
from gpgrid_jax.pytrees import PyTree

Matrix = Float[ArrayLike, "_ _"]


@dataclass(frozen=True, eq=False)
class LearnedDesign(PyTree):
    """features = vW + a perceptron of v less its mean, where v holds the neighbours without the pixel.

    The perceptron has ReLUs and no biases, so the features scale with the image's contrast, as v does.
    Its inner layers also see their input's mean over the patch, which tells them how much of v is noise.
    `linear_design` and `neural_design` make one to train.

    Args:
        linear: W, `(neighbours, features)`.
        layers: The perceptron's matrices, or none for a linear design.

    Example:
        >>> mean = gg.LearnedDesign(np.full((8, 1), 1 / 8))
        >>> print(mean(np.arange(9.0).reshape(1, 3, 3)))
        [[4.]]
    """

    linear: Matrix
    layers: tuple[Matrix, ...] = ()

    def __call__(self, squares: Squares) -> Features:
        neighbours, wanted = ring(squares), np.shape(self.linear)[0]
        radius = round((wanted + 1) ** (1 / (squares.ndim - 1))) // 2
        require(
            neighbours.shape[1] == wanted,
            f"this design takes {wanted} neighbours, not {neighbours.shape[1]}: it needs radius {radius}",
        )
        features = matmul(neighbours, self.linear)
        if not self.layers:
            return features
        first, *inner, last = self.layers
        hidden = jax.nn.relu(matmul(neighbours - neighbours.mean(1, keepdims=True), first))
        for own, common in (jnp.split(weights, 2) for weights in inner):
            hidden = jax.nn.relu(matmul(hidden, own) + matmul(hidden.mean(0), common))
        return features + matmul(hidden, last)


def is_weight(leaf: Any) -> bool:
    """Whether a design's leaf is trained: floats are, but not sizes, keys or functions."""
    return type(leaf) is float or (hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, np.floating))


def linear_design(radius: int = 2, features: int = 8, axes: int = 2, seed: int = 0) -> LearnedDesign:
    """An untrained linear design. It starts as the smoothest cosines, fading with distance.

    Args:
        radius: The `PatchGP.radius` that it is for.
        features: How many pseudo-inputs it gives.
        axes: 1 for signals, 2 for images, 3 for volumes.
        seed: Of the small random part of its weights.

    Returns:
        A design for `train_design`.

    Example:
        >>> gg.linear_design(radius=2, features=6)(np.ones((9, 5, 5))).shape
        (9, 6)
    """
    side = 2 * radius + 1
    require(1 <= features <= side**axes, f"features must be from 1 to {side**axes} at radius {radius}")
    places = np.indices((side,) * axes).reshape(axes, -1).T
    waves = places[np.argsort(np.square(places).sum(1), kind="stable")[:features]]
    cosines: Any = np.cos(np.pi * waves[:, None] * (places + 0.5) / side).prod(-1)
    fading = np.exp(-np.square(places - radius).sum(1) / (2 * 1.5**2))
    weights = ring((cosines * fading).reshape(features, *(side,) * axes)).T
    weights = weights / np.linalg.norm(weights, axis=0) + np.random.default_rng(seed).normal(
        0, 0.01, weights.shape
    )
    return LearnedDesign(weights.astype(np.float32))


def neural_design(
    radius: int = 2, features: int = 8, widths: tuple[int, ...] = (64, 64), axes: int = 2, seed: int = 0
) -> LearnedDesign:
    """An untrained neural design. It starts close to `linear_design`.

    Args:
        radius: The `PatchGP.radius` that it is for.
        features: How many pseudo-inputs it gives.
        widths: The sizes of the hidden layers.
        axes: 1 for signals, 2 for images, 3 for volumes.
        seed: Of its random weights.

    Returns:
        A design for `train_design`.

    Example:
        >>> [leaf.shape for leaf in jax.tree.leaves(gg.neural_design(1, 4, widths=(16,)))]
        [(8, 4), (8, 16), (16, 4)]
    """
    linear, random = linear_design(radius, features, axes, seed).linear, np.random.default_rng(seed)
    require(widths, "widths must give at least one hidden layer")

    def draw(rows: int, columns: int) -> Matrix:
        return random.normal(0, (2 / rows) ** 0.5, (rows, columns)).astype(np.float32)

    inner = (np.vstack([draw(*shape), draw(*shape) / 3]) for shape in pairwise(widths))
    return LearnedDesign(
        linear, (draw(np.shape(linear)[0], widths[0]), *inner, draw(widths[-1], features) / 20)
    )
