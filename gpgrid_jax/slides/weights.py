"""How far each spot is trusted: Student-t weights, with the copies of a probe sharing one level."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.slides.problem import Grid
from gpgrid_jax.slides.robust import spread

DEGREES_OF_FREEDOM = 4
# Copies are never taken to agree better than this share of the probes' spread; it bounds the solver's work.
_CLOSEST_COPIES = 0.04


class Copies(NamedTuple):
    """The flat positions of fitted spots whose probe has more than one, and that probe's number."""

    spots: Int[np.ndarray, " n"]
    probe: Int[np.ndarray, " n"]

    def total(self, values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """Each spot's sum over its probe."""
        return np.bincount(self.probe, values).astype(float, copy=False)[self.probe]

    def apart(self, grid: Grid) -> Float[np.ndarray, " n"]:
        """Each spot's distance from its probe's mean, scaled to the spread of one measurement."""
        own, count = grid.ravel()[self.spots], self.total(np.ones(len(self.spots)))
        return (own - self.total(own) / count) * np.sqrt(count / (count - 1))


def copies_among(codes: Int[np.ndarray, "rows cols"], usable: np.ndarray) -> Copies:
    spots = np.flatnonzero(usable & (codes >= 0))
    probe = codes.ravel()[spots]
    several = np.bincount(probe)[probe] > 1
    return Copies(spots[several], probe[several])


class Precision(NamedTuple):
    """The inverse noise covariance: sum_i w_i (e_i - m_p)^2 + sum_p u_p m_p^2, m_p the probe's weighted mean.

    `level` is each spot's share of u_p, which for a spot without copies is its whole weight. `within` is w_i.
    """

    level: Grid
    copies: Copies
    within: Float[np.ndarray, " n"]
    share: Float[np.ndarray, " n"]

    def times(self, residual: Grid) -> Grid:
        product = self.level * residual
        if len(self.within):
            spots = self.copies.spots
            own = residual.ravel()[spots]
            mean = self.copies.total(self.share * own)
            product.ravel()[spots] = self.level.ravel()[spots] * mean + self.within * (own - mean)
        return product

    def diagonal(self) -> Grid:
        diagonal = self.level.copy()
        spots = self.copies.spots
        diagonal.ravel()[spots] = diagonal.ravel()[spots] * self.share + self.within * (1 - self.share)
        return diagonal


def student_weights(residual: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * np.square(scale) + np.square(residual))


def precision_of(residual: Grid, scale: Grid, usable: np.ndarray, copies: Copies) -> Precision:
    """Weights for these residuals, whose typical size at each spot is `scale`."""
    level = student_weights(residual, scale) * usable
    if not len(copies.spots):
        return Precision(level, copies, np.zeros(0), np.zeros(0))
    own, own_scale = residual.ravel()[copies.spots], scale.ravel()[copies.spots]
    count = copies.total(np.ones(len(own)))
    apart = copies.apart(residual)
    closeness = np.clip(spread(apart / own_scale), _CLOSEST_COPIES, 1.0)
    within = student_weights(apart, closeness * own_scale)
    share = within / copies.total(within)
    mean_scale = copies.total(share * own_scale) * np.sqrt(1 - closeness**2 * (1 - 1 / count))
    level.ravel()[copies.spots] = share * student_weights(copies.total(share * own), mean_scale)
    return Precision(level, copies, within, share)
