"""Clusters of genes: by cutting the network, or by co-expression."""

import warnings

import numpy as np
from jaxtyping import Int
from scipy import sparse

from gpgrid_jax.errors import InputError
from gpgrid_jax.networks.filters import Values

_COMPONENTS = 64


def cut_network(adjacency: sparse.csr_array, count: int) -> Int[np.ndarray, " genes"]:
    """At most `count` clusters of about equal size with few links between them, by METIS."""
    try:
        import pymetis
    except ImportError:
        raise InputError("cluster averaging needs pymetis: pip install 'gpgrid-jax[clusters]'") from None
    if count >= adjacency.shape[0]:
        return np.arange(adjacency.shape[0])
    neighbours = pymetis.CSRAdjacency(adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64))
    weights = np.ceil(100 * adjacency.data / adjacency.data.max()).astype(np.int64)
    _, parts = pymetis.part_graph(
        count, neighbours, eweights=weights, recursive=True, options=pymetis.Options(seed=0)
    )
    return np.unique(parts, return_inverse=True)[1]


def group_by_expression(training: Values, count: int) -> Int[np.ndarray, " genes"]:
    """At most `count` clusters, by k-means on the genes' leading principal components."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.extmath import randomized_svd

    if count >= len(training):
        return np.arange(len(training))
    if min(training.shape) > _COMPONENTS:
        vectors, sizes, _ = randomized_svd(training, _COMPONENTS, n_iter=2, random_state=0)
        training = vectors * sizes
    # Identical genes give fewer clusters, which is no fault.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = KMeans(count, init="random", n_init=1, max_iter=30, random_state=0).fit_predict(training)
    return np.unique(labels, return_inverse=True)[1]


def cluster_means(labels: Int[np.ndarray, " genes"], values: Values) -> Values:
    """Each gene replaced by the mean of its cluster."""
    shares = (1 / np.bincount(labels)[labels]).astype(values.dtype)
    return (sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ values)[labels]
