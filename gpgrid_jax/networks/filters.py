"""Functions of the graph Laplacian, applied as Chebyshev polynomials (Hammond and others 2011)."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.polynomial.chebyshev import chebdiv
from numpy.typing import ArrayLike
from scipy import fft, sparse

from gpgrid_jax.errors import require
from gpgrid_jax.execution.threads import parallel_map

Values = Float[np.ndarray, "genes samples"]
Response = Callable[[np.ndarray], np.ndarray]
LaplacianKind = Literal["normalised", "combinatorial"]

_TOLERANCE = 1e-6
_MOST_TERMS = 4096
# This many samples of a genome stay in cache while the sparse product gathers their rows.
_BLOCK = 16


class Laplacian(NamedTuple):
    """The matrix, and a bound on its eigenvalues."""

    matrix: sparse.csr_array
    bound: float


def laplacian(adjacency: sparse.sparray, kind: LaplacianKind = "normalised") -> Laplacian:
    """D - A, or D^-1/2 (D - A) D^-1/2, in which hubs do not dominate. A gene with no link has a zero row.

    Args:
        adjacency: The weights of the links, as a symmetric sparse matrix.
        kind: "normalised" or "combinatorial".

    Returns:
        The sparse `matrix`, and a `bound` on its eigenvalues.

    Example:
        >>> adjacency = gg.networks.build_graph(["a", "b"], [("a", "b")]).adjacency
        >>> gg.networks.laplacian(adjacency).matrix.toarray().tolist()
        [[1.0, -1.0], [-1.0, 1.0]]
    """
    adjacency = sparse.csr_array(adjacency, dtype=float)
    degrees = adjacency.sum(1)
    linked = degrees > 0
    if kind == "combinatorial":
        neighbours = adjacency @ degrees / np.where(linked, degrees, 1)
        return Laplacian(sparse.diags_array(degrees).tocsr() - adjacency, (degrees + neighbours).max() or 1.0)
    scale = sparse.diags_array(np.where(linked, degrees, 1) ** -0.5)
    return Laplacian(sparse.diags_array(linked * 1.0).tocsr() - scale @ adjacency @ scale, 2.0)


class Filter:
    """Multiplies a Laplacian's eigenvectors by `response(eigenvalue)`, within `tolerance`, in float32."""

    def __init__(self, laplacian: Laplacian, response: Response, tolerance: float = _TOLERANCE) -> None:
        matrix, bound = laplacian
        nodes = np.cos(np.pi * (np.arange(2 * _MOST_TERMS) + 0.5) / (2 * _MOST_TERMS))
        terms = fft.dct(response((nodes + 1) * bound / 2)) / len(nodes)
        terms[0] /= 2
        count = max(2, int((np.abs(terms[::-1]).cumsum() > tolerance).sum()))
        # A narrow enough peak at zero, where every Laplacian has an eigenvalue, falls between the nodes.
        missed = abs(terms[::2].sum() - terms[1::2].sum() - response(np.zeros(1))[0]) > 1e-3
        require(
            count <= _MOST_TERMS and not missed,
            "this filter is too sharp for this network; widen it or normalise",
        )
        self.terms = terms[:count].astype(np.float32)
        doubled = sparse.csr_array(
            matrix * (4 / bound) - 2 * sparse.eye_array(matrix.shape[0]), dtype=np.float32
        )
        doubled.eliminate_zeros()
        doubled.indices, doubled.indptr = doubled.indices.astype(np.int32), doubled.indptr.astype(np.int32)
        self.doubled = doubled.T  # the same matrix, stored by columns, which SciPy multiplies faster

    def __call__(self, values: Float[np.ndarray, "genes *samples"]) -> Float[np.ndarray, "genes *samples"]:
        columns = values.reshape(len(values), -1)
        result = np.empty_like(columns, np.float32)

        def fill(start: int) -> None:
            block = np.ascontiguousarray(columns[:, start : start + _BLOCK], np.float32)
            result[:, start : start + _BLOCK] = self._clenshaw(self.terms, block)

        list(parallel_map(fill, range(0, columns.shape[1], _BLOCK), size=len(columns) * _BLOCK))
        return result.reshape(values.shape)

    def submatrix(self, genes: Int[np.ndarray, " chosen"]) -> Float[np.ndarray, "chosen chosen"]:
        """The filter between some genes.

        With x the scaled Laplacian and T = 2x^2 - 1, the polynomial is T (q T + r) + s with r and s linear.
        Each T touches only the genes' neighbours, which spares four products with the whole network.
        """
        quotient, outer = chebdiv(self.terms, [0, 0, 1])
        quotient, inner = chebdiv(quotient, [0, 0, 1])
        q, r, s = (np.asarray(p, np.float32) for p in (quotient, np.r_[inner, 0], np.r_[outer, 0]))
        doubled = self.doubled.T
        ones, x = (
            sparse.eye_array(doubled.shape[0], dtype=np.float32, format="csr")[genes],
            doubled[genes] / 2,
        )
        near = np.unique(x.indices)
        to_near, from_near = doubled[near], x[:, near]
        result = (s[0] * ones + s[1] * x)[:, genes].toarray()
        for start in range(0, len(genes), 2 * _BLOCK):
            some = slice(start, start + 2 * _BLOCK)
            spread = self._clenshaw(q, (x[some] @ doubled - ones[some]).toarray(order="F").T)
            linear = (r[0] * ones[some] + r[1] * x[some]).tocoo()
            spread[linear.col, linear.row] += linear.data
            result[:, some] += from_near @ (to_near @ spread) - spread[genes]
        return result

    def _clenshaw(self, terms: Float[np.ndarray, " terms"], block: Values) -> Values:
        if len(terms) == 1:
            return terms[0] * block
        newer, older = terms[-1] * block, np.zeros_like(block)
        for term in terms[-2:0:-1]:
            step = self.doubled @ newer
            step -= older
            step += np.multiply(term, block, out=older)
            newer, older = step, newer
        step = self.doubled @ newer
        step /= 2
        step -= older
        step += np.multiply(terms[0], block, out=older)
        return step


def apply_filter(laplacian: Laplacian, response: Response, values: ArrayLike) -> np.ndarray:
    """response(L) @ values, for a smooth `response` of size about one.

    Args:
        laplacian: From `laplacian`.
        response: The gain at an array of eigenvalues.
        values: Genes x samples, or one sample.

    Returns:
        The filtered values, in float32.

    Example:
        >>> adjacency = gg.networks.build_graph(["a", "b"], [("a", "b")]).adjacency
        >>> operator = gg.networks.laplacian(adjacency)
        >>> print(gg.networks.apply_filter(operator, lambda frequency: 1 - frequency / 2, [0, 2.0]).round(3))
        [1. 1.]
    """
    return Filter(laplacian, response)(np.asarray(values))


def heat_filter(
    adjacency: sparse.sparray, beta: float, kind: LaplacianKind = "normalised", tolerance: float = _TOLERANCE
) -> Filter:
    return Filter(laplacian(adjacency, kind), lambda frequency: np.exp(-beta * frequency), tolerance)
