"""The fixed smoothers of Kon, DeLisi and Fan, and of Rapaport and others (2007)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from jaxtyping import Float
from scipy import linalg, sparse, special

from gpgrid_jax.errors import Checked, NonNegative, Positive, Range, require
from gpgrid_jax.execution.threads import parallel_map
from gpgrid_jax.networks import clusters, kernels, support_vectors
from gpgrid_jax.networks.filters import Filter, LaplacianKind, Values, heat_filter, laplacian
from gpgrid_jax.networks.graph import Graph
from gpgrid_jax.networks.scaling import Fitted, Scaling, gene_moments, zero_missing

Apply = Callable[[Values], Values]
Clusters = Annotated[int | None, Range(1, 1_000_000)]

MOST_DENSE_GENES = 8000


@dataclass(frozen=True, kw_only=True)
class FixedSmoother(Checked, ABC):
    """Genes with no link pass through unchanged, and a missing value counts as its gene's mean.

    Attributes:
        standardise: Smooth each gene's z-scores and put its level and spread back. False smooths the values
            as they are, which suits fold changes.
    """

    standardise: bool = True

    @abstractmethod
    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        """The smoother on a graph in which every gene has a link."""

    def fit(self, graph: Graph, values: Values) -> Fitted:
        mean, variance, _ = gene_moments(values)
        links = graph.links()
        usable = variance > 0 if self.standardise else np.isfinite(values).any(1)
        genes = np.flatnonzero(usable & (links @ usable > 0))
        require(len(genes), "no two linked genes have values that vary")
        if len(genes) < len(values):
            graph, links = graph.among(genes), links[genes][:, genes]
        level, unit = (mean, np.sqrt(variance)) if self.standardise else (0 * mean, np.ones_like(mean))
        scaling = Scaling(genes, level[genes], unit[genes])
        fill = scaling.standardise(mean[:, None])
        apply = self.learn(graph, links, lambda: zero_missing(scaling.standardise(values) - fill))
        return Fitted(scaling, partial(_fill_and_apply, fill, apply), mean)


def _fill_and_apply(fill: Float[np.ndarray, "genes 1"], apply: Apply, scores: Values) -> Values:
    np.copyto(scores, fill, where=np.isnan(scores))
    return apply(scores)


@dataclass(frozen=True, kw_only=True)
class ClusterAverage(FixedSmoother):
    """Cut the network into parts, and average each.

    Args:
        standardise: Smooth z-scores, and put each gene's level and spread back.
        clusters: How many parts; by default one per 16 genes.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, gg.networks.ClusterAverage(clusters=2)).shape
        (40, 12)
    """

    clusters: Clusters = None

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        count = self.clusters or math.ceil(links.shape[0] / 16)
        return partial(clusters.cluster_means, clusters.cut_network(links, count))


@dataclass(frozen=True, kw_only=True)
class Diffusion(FixedSmoother):
    """Convolve with the heat kernel exp(-beta L).

    Args:
        standardise: Smooth z-scores, and put each gene's level and spread back.
        beta: How far the heat spreads.
        laplacian: "normalised" or "combinatorial".

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, gg.networks.Diffusion(beta=2)).shape
        (40, 12)
    """

    beta: NonNegative = 0.5
    laplacian: LaplacianKind = "normalised"

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        return heat_filter(links, self.beta, self.laplacian)


@dataclass(frozen=True, kw_only=True)
class Spectral(FixedSmoother):
    """Keep the Laplacian's frequencies below `cutoff`, with the gain erfc((frequency - cutoff) / width) / 2.

    A `width` of zero is a sharp cut. That takes eigenvectors, so it is limited to 8,000 genes.

    Args:
        standardise: Smooth z-scores, and put each gene's level and spread back.
        cutoff: The frequency at which the gain is a half.
        width: How gradually it falls.
        laplacian: "normalised" or "combinatorial".

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, gg.networks.Spectral(cutoff=0.5)).shape
        (40, 12)
    """

    cutoff: Positive = 1.0
    width: NonNegative = 0.2
    laplacian: LaplacianKind = "normalised"

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        operator = laplacian(links, self.laplacian)
        if self.width:
            return Filter(
                operator, lambda frequency: special.erfc((frequency - self.cutoff) / self.width) / 2
            )
        _require_dense(links.shape[0], "a sharp cut", "give it a width")
        # Many eigenvalues are exactly one: rounding must not put some of them on each side of the cut.
        below = (-np.inf, self.cutoff - 1e-9)
        return partial(_project, linalg.eigh(operator.matrix.toarray(), subset_by_value=below)[1])


def _project(vectors: np.ndarray, values: Values) -> Values:
    return vectors @ (vectors.T @ values)


@dataclass(frozen=True, kw_only=True)
class KernelRegression(FixedSmoother):
    """Ridge regression of each sample on a sum of kernels: diffusion, pathways and weighted co-expression.

    Args:
        standardise: Smooth z-scores, and put each gene's level and spread back.
        beta: The diffusion kernel's reach.
        ridge: The noise's variance, in the kernels' units.
        coexpression: That kernel's weight.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, gg.networks.KernelRegression(ridge=1)).shape
        (40, 12)
    """

    beta: NonNegative = 1.0
    ridge: Positive = 0.2
    coexpression: NonNegative = 0.0

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        if not (graph.membership.nnz or self.coexpression):  # one filter in place of a solver's many
            return partial(_about_mean, Filter(laplacian(links), self._gain))
        parts = list(kernels.network_kernels(graph, self.beta).values())
        if self.coexpression:
            parts.append(np.float32(self.coexpression) * kernels.coexpression_kernel(training()))
        return partial(kernels.kernel_regression, sum(parts[1:], parts[0]), self.ridge)

    def _gain(self, frequency: np.ndarray) -> np.ndarray:
        return special.expit(-self.beta * frequency - np.log(self.ridge))


def _about_mean(apply: Apply, values: Values) -> Values:
    mean = values.mean(0)
    return apply(values - mean) + mean


@dataclass(frozen=True, kw_only=True)
class SupportVector(FixedSmoother):
    """Support-vector regression with the diffusion kernel, within clusters of co-expressed genes.

    Args:
        standardise: Smooth z-scores, and put each gene's level and spread back.
        clusters: By default one per 64 genes. None of them may pass 8,000 genes.
        beta: The diffusion kernel's reach.
        cost: The weight of the loss, scikit-learn's C.
        epsilon: Misfits below this cost nothing.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, gg.networks.SupportVector(cost=2)).shape
        (40, 12)
    """

    clusters: Clusters = None
    beta: NonNegative = 1.0
    cost: Positive = 1.0
    epsilon: NonNegative = 0.1

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        labels = clusters.group_by_expression(training(), self.clusters or math.ceil(links.shape[0] / 64))
        _require_dense(int(np.bincount(labels).max()), "a cluster", "ask for more clusters")
        groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        # The kernel's diagonal is at least exp(-beta), and the regression needs three digits of it.
        heat = heat_filter(links, self.beta, tolerance=max(1e-3 * math.exp(-self.beta), 1e-6))
        return partial(self._regress, groups, list(parallel_map(heat.submatrix, groups)))

    def _regress(self, groups: list[np.ndarray], blocks: list[np.ndarray], values: Values) -> Values:
        result = np.empty_like(values)
        for genes, kernel in zip(groups, blocks, strict=True):
            result[genes] = support_vectors.regress(kernel, values[genes], self.cost, self.epsilon)
        return result


def _require_dense(genes: int, what: str, advice: str) -> None:
    require(
        genes <= MOST_DENSE_GENES, f"{what} is limited to {MOST_DENSE_GENES:,} genes, not {genes:,}; {advice}"
    )
