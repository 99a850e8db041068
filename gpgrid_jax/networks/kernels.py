"""Kernels between genes, as SciPy linear operators: add them, scale them, and never form the matrix."""

from functools import partial

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg

from gpgrid_jax.errors import require
from gpgrid_jax.networks.filters import LaplacianKind, Values, heat_filter
from gpgrid_jax.networks.graph import Graph

_TOLERANCE = 1e-5
_MOST_STEPS = 1000
_COLUMNS_AT_ONCE = 512


def diffusion_kernel(
    adjacency: sparse.sparray, beta: float = 1.0, kind: LaplacianKind = "normalised"
) -> LinearOperator:
    """exp(-beta L), the heat kernel of Kondor and Lafferty (2002)."""
    heat = heat_filter(adjacency, beta, kind)
    return LinearOperator(adjacency.shape, heat, heat, heat, np.float32, heat)


def coexpression_kernel(training: Values) -> LinearOperator:
    """The genes' correlation over the training samples."""
    centred = np.asarray(training, np.float32) - np.mean(training, axis=1, keepdims=True, dtype=np.float32)
    return _gram(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30))


def pathway_kernel(membership: sparse.sparray) -> LinearOperator:
    """The cosine between two genes' lists of pathways, in which small pathways count for more."""
    weighted = membership @ sparse.diags_array(np.maximum(membership.sum(0), 1) ** -0.5)
    lengths = np.sqrt(weighted.power(2).sum(1))
    return _gram((sparse.diags_array(1 / np.maximum(lengths, 1e-30)) @ weighted).astype(np.float32))


def _gram(features: Values | sparse.sparray) -> LinearOperator:
    return aslinearoperator(features) @ aslinearoperator(features.T)


def network_kernels(graph: Graph, beta: float) -> dict[str, LinearOperator]:
    """One kernel for each kind of relation that the graph holds."""
    found = {"network": diffusion_kernel(graph.adjacency, beta)} if graph.adjacency.nnz else {}
    return found | ({"pathways": pathway_kernel(graph.membership)} if graph.membership.nnz else {})


def submatrix(
    kernel: LinearOperator, genes: Int[np.ndarray, " chosen"]
) -> Float[np.ndarray, "chosen chosen"]:
    """The kernel between some genes, as an array."""
    indicators = sparse.eye_array(kernel.shape[0], dtype=np.float32, format="csc")[:, genes]
    starts = range(0, len(genes), _COLUMNS_AT_ONCE)
    return np.hstack(
        [kernel.matmat(indicators[:, i : i + _COLUMNS_AT_ONCE].toarray("C"))[genes] for i in starts]
    )


def solve(
    kernel: LinearOperator,
    diagonal: Float[np.ndarray, " genes"],
    values: Values,
    tolerance: float = _TOLERANCE,
) -> Values:
    """(K + diag(diagonal))^-1 values, by conjugate gradients on all samples as one system."""
    column = diagonal.astype(np.float32)[:, None]

    def times(flat: np.ndarray) -> np.ndarray:
        matrix = flat.reshape(values.shape)
        return (kernel.matmat(matrix) + column * matrix).ravel()

    operator = partial(LinearOperator, (values.size,) * 2, dtype=np.float32)
    precondition = operator(lambda flat: (flat.reshape(values.shape) / column).ravel())
    with np.errstate(all="ignore"):  # an overflow ends as a failure to converge
        solution, failed = cg(
            operator(times), values.ravel(), rtol=tolerance, maxiter=_MOST_STEPS, M=precondition
        )
    require(not failed, "the kernel system did not converge; raise the ridge or the noise level")
    return solution.reshape(values.shape)


def kernel_regression(kernel: LinearOperator, ridge: float, values: Values) -> Values:
    """Each sample's least-squares fit K (K + ridge I)^-1 (y - b) + b, with b its mean over the genes."""
    values = np.asarray(values, np.float32)
    return values - np.float32(ridge) * solve(kernel, np.full(len(values), ridge), values - values.mean(0))
