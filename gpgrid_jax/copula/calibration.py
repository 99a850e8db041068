"""Likelihoods made fair to small classes.

A class's model fits new samples worse the fewer it was estimated from, by about features / samples nats.
With many features that outweighs any real difference, and the largest class would win every time.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

from gpgrid_jax.copula.marginals import Matrix
from gpgrid_jax.execution.threads import parallel_map

Scores = Float[np.ndarray, "samples classes"]
Model = Callable[[Matrix], Scores]

_FOLDS = 4
_HARMLESS_NATS = 1.0


def is_lopsided(counts: Int[np.ndarray, " classes"], features: int) -> bool:
    """Whether the smallest class is at a real disadvantage, and has a sample to spare for measuring it."""
    return bool(counts.min() > 1 and features * np.ptp(1 / counts) > _HARMLESS_NATS)


class Calibration(NamedTuple):
    """The mean of the folds' models, since their handicap is the one measured, shifted and scaled."""

    models: list[Model]
    slope: float
    offsets: Float[np.ndarray, " classes"]

    @classmethod
    def of(
        cls, estimate: Callable[[Matrix, np.ndarray], Model], x: Matrix, index: Int[np.ndarray, " samples"]
    ) -> "Calibration":
        counts = np.bincount(index)
        folds = min(_FOLDS, int(counts.min()))
        fold = index.argsort(kind="stable").argsort() % folds
        held_out = np.empty((len(x), len(counts)))

        def without(number: int) -> Model:
            model = estimate(x[fold != number], index[fold != number])
            held_out[fold == number] = model(x[fold == number])
            return model

        models = list(parallel_map(without, range(folds)))
        return cls(models, *_slope_and_offsets(held_out, index))

    def __call__(self, x: Matrix) -> Scores:
        return self.slope * np.mean(list(parallel_map(lambda model: model(x), self.models)), 0) + self.offsets


def _slope_and_offsets(
    scores: Scores, index: Int[np.ndarray, " samples"]
) -> tuple[float, Float[np.ndarray, " classes"]]:
    """Logistic regression with one slope, from 0 to 1, in which every class weighs the same."""
    truth = np.eye(scores.shape[1])[index]
    weights = 1 / np.bincount(index)[index, None]
    # Start half way between the classes. If they do not overlap, there is no gradient to move it.
    margins = (truth * weights).T @ (scores - scores[truth > 0][:, None])
    midway = (margins - margins.T).mean(1) / 2
    scores = scores + midway
    scores -= scores.mean(1, keepdims=True)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(point[0] * scores + point[1:], axis=1)
        excess = weights * (np.exp(logs) - truth)
        return -(weights * truth * logs).sum(), np.r_[(excess * scores).sum(), excess.sum(0)]

    bounds = [(0, 1)] + [(None, None)] * len(midway)
    best = optimize.minimize(loss, np.r_[1, 0 * midway], jac=True, bounds=bounds).x
    return float(best[0]), best[0] * midway + best[1:]
