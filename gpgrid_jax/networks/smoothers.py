"""The fixed smoothers of Kon, DeLisi and Fan, and of Rapaport and others (2007)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float
from scipy import linalg, sparse, special

from gpgrid_jax.errors import check_choices, check_whole, require
from gpgrid_jax.networks import clusters, kernels, support_vectors
from gpgrid_jax.networks.filters import Filter, LaplacianKind, Values, heat_filter, laplacian
from gpgrid_jax.networks.graph import Graph
from gpgrid_jax.networks.scaling import Fitted, Scaling, gene_moments, zero_missing
from gpgrid_jax.threads import thread_pool

Apply = Callable[[Values], Values]

MOST_DENSE_GENES = 8000


def check_positive(settings: object, *names: str, or_zero: bool = False) -> None:
    for name in names:
        value = getattr(settings, name)
        fits = isinstance(value, int | float | np.number) and (
            0 < value < math.inf or (or_zero and value == 0)
        )
        require(fits, f"{name} must be a positive number{' or zero' * or_zero}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class FixedSmoother(ABC):
    """Genes with no link pass through unchanged, and a missing value counts as its gene's mean.

    Attributes:
        standardise: Smooth each gene's z-scores and put its level and spread back. False smooths the values
            as they are, which suits fold changes.
    """

    standardise: bool = True

    def __post_init__(self) -> None:
        require(
            self.standardise in (True, False), f"standardise must be true or false, not {self.standardise!r}"
        )
        check_choices(self)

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
    """Cut the network into `clusters` parts, by default one per 16 genes, and average each."""

    clusters: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_clusters(self)

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        count = self.clusters or math.ceil(links.shape[0] / 16)
        return partial(clusters.cluster_means, clusters.cut_network(links, count))


@dataclass(frozen=True, kw_only=True)
class Diffusion(FixedSmoother):
    """Convolve with the heat kernel exp(-beta L)."""

    beta: float = 0.5
    laplacian: LaplacianKind = "normalised"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "beta", or_zero=True)

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        return heat_filter(links, self.beta, self.laplacian)


@dataclass(frozen=True, kw_only=True)
class Spectral(FixedSmoother):
    """Keep the Laplacian's frequencies below `cutoff`, with the gain erfc((frequency - cutoff) / width) / 2.

    A `width` of zero is a sharp cut. That takes eigenvectors, so it is limited to 8,000 genes.
    """

    cutoff: float = 1.0
    width: float = 0.2
    laplacian: LaplacianKind = "normalised"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "cutoff")
        check_positive(self, "width", or_zero=True)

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
    """Ridge regression of each sample on a sum of kernels: diffusion, pathways and weighted co-expression."""

    beta: float = 1.0
    ridge: float = 0.2
    coexpression: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "ridge")
        check_positive(self, "beta", "coexpression", or_zero=True)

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

    Attributes:
        clusters: By default one per 64 genes. None of them may pass 8,000 genes.
        cost: The weight of the loss, scikit-learn's C.
        epsilon: Misfits below this cost nothing.
    """

    clusters: int | None = None
    beta: float = 1.0
    cost: float = 1.0
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_clusters(self)
        check_positive(self, "cost")
        check_positive(self, "beta", "epsilon", or_zero=True)

    def learn(self, graph: Graph, links: sparse.csr_array, training: Callable[[], Values]) -> Apply:
        labels = clusters.group_by_expression(training(), self.clusters or math.ceil(links.shape[0] / 64))
        _require_dense(np.bincount(labels).max(), "a cluster", "ask for more clusters")
        groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        # The kernel's diagonal is at least exp(-beta), and the regression needs three digits of it.
        heat = heat_filter(links, self.beta, tolerance=max(1e-3 * math.exp(-self.beta), 1e-6))
        with thread_pool() as pool:
            return partial(self._regress, groups, list(pool.map(heat.submatrix, groups)))

    def _regress(self, groups: list[np.ndarray], blocks: list[np.ndarray], values: Values) -> Values:
        result = np.empty_like(values)
        for genes, kernel in zip(groups, blocks, strict=True):
            result[genes] = support_vectors.regress(kernel, values[genes], self.cost, self.epsilon)
        return result


def _check_clusters(settings: ClusterAverage | SupportVector) -> None:
    if settings.clusters is not None:
        check_whole(settings, clusters=(1, 1_000_000))


def _require_dense(genes: int, what: str, advice: str) -> None:
    require(
        genes <= MOST_DENSE_GENES, f"{what} is limited to {MOST_DENSE_GENES:,} genes, not {genes:,}; {advice}"
    )
