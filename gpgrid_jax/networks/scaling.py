"""Each gene's level and spread, learned from the training samples and put back afterwards."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.networks.filters import Values

PerGene = Float[np.ndarray, " genes"]


class Moments(NamedTuple):
    """Over each gene's finite values. The variance is unbiased, and zero where `freedom` is."""

    mean: PerGene
    variance: PerGene
    freedom: Int[np.ndarray, " genes"]


def gene_moments(values: Values) -> Moments:
    """One sample has no spread per gene, so there all genes share the sample's own mean and variance."""
    if values.shape[1] == 1 < len(values):
        return Moments(*(part.repeat(len(values)) for part in gene_moments(values.T)))
    observed = np.isfinite(values)
    complete, counts = observed.all(), observed.sum(1)
    # Measured from one of its own values, a constant gene has a variance of exactly zero.
    origin = np.where(counts > 0, values[np.arange(len(values)), observed.argmax(1)], 0.0)
    shifted = values - origin[:, None]
    if not complete:
        shifted[~observed] = 0
    sums = shifted.sum(1)
    mean, freedom = sums / np.maximum(counts, 1), np.maximum(counts - 1, 0)
    squares = np.maximum(np.einsum("ij,ij->i", shifted, shifted) - mean * sums, 0)
    return Moments(origin + mean, squares / np.maximum(freedom, 1), freedom)


class Scaling(NamedTuple):
    """The genes that a smoother works on, with the level and the unit of each."""

    genes: Int[np.ndarray, " chosen"]
    level: Float[np.ndarray, " chosen"]
    unit: Float[np.ndarray, " chosen"]

    def standardise(self, values: Values) -> Float[np.ndarray, "chosen samples"]:
        """In float32, with NaN for all that is missing."""
        chosen = values if len(self.genes) == len(values) else values[self.genes]
        scores = np.empty(chosen.shape, np.float32)
        np.divide(chosen - self.level[:, None], self.unit[:, None], out=scores)
        scores[np.isinf(scores)] = np.nan
        return scores


class Fitted(NamedTuple):
    """A smoother that has learned from training samples. `apply` works on standardised values.

    Genes that it does not work on pass through, with their training mean where they are missing.
    """

    scaling: Scaling
    apply: Callable[[Values], Values]
    mean: PerGene

    def __call__(self, values: Values) -> Values:
        genes, level, unit = self.scaling
        smoothed = self.apply(self.scaling.standardise(values)) * unit[:, None]
        smoothed += level[:, None]
        if len(genes) == len(values):
            return smoothed
        result = np.where(np.isfinite(values), values, self.mean[:, None])
        result[genes] = smoothed
        return result


def zero_missing(scores: Values) -> Values:
    missing = np.isnan(scores)
    return np.where(missing, np.float32(0), scores) if missing.any() else scores
