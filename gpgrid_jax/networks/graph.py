"""A network of named genes, laid over the rows of an expression table."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from scipy import sparse

from gpgrid_jax.errors import InputError, require

Pathways = Mapping[str, Iterable[Any]]

MAX_LINKS = 50_000_000
# Larger sets, such as "metabolism", say little about any pair of their genes. GSEA has the same default.
LARGEST_PATHWAY = 500
_LEAST_SHARE_MATCHED = 0.1
_DECORATED = re.compile(r"(?:\d+\.)?(ENS[A-Z]*\d+)(?:\.\d+)?|(\d+)\.0|(.+?) ?///.*")
_UNNAMED = {"", "-", "--", "---", "NA", "N/A", "NAN", "<NA>", "NONE"}


class Graph(NamedTuple):
    """Links between rows, and each row's pathways. `matched` marks the rows that the network names."""

    adjacency: sparse.csr_array
    membership: sparse.csr_array
    matched: Bool[np.ndarray, " genes"]

    def among(self, rows: Int[np.ndarray, " chosen"]) -> "Graph":
        """The graph of some rows, in the order given."""
        return Graph(self.adjacency[rows][:, rows], self.membership[rows], self.matched[rows])

    def links(self) -> sparse.csr_array:
        """The adjacency, with each pathway as a clique that adds one to the degree of its genes."""
        if not self.membership.nnz:
            return self.adjacency
        sizes = self.membership.sum(0)
        require(np.square(sizes).sum() <= 4 * MAX_LINKS, "these pathways make too many links; use method gp")
        return self.adjacency + _off_diagonal((self.membership / (sizes - 1)).tocsr() @ self.membership.T)


def gene_keys(names: Any) -> np.ndarray:
    """Names as they are compared: without case, spaces around, Ensembl versions or "/// second names"."""
    nodes, keys = _nodes(names)
    return np.array([*keys, None], object)[nodes]


def _nodes(names: Any) -> tuple[Int[np.ndarray, " names"], pd.Index]:
    """Each name's place among the distinct keys, or -1 if it is blank, and those keys."""
    codes, distinct = pd.factorize(np.asarray(names, object))
    nodes, keys = pd.factorize(np.array([*map(_key, distinct), None], object))
    return nodes[codes], pd.Index(keys, dtype=object)


def _key(name: Any) -> str | None:
    key = str(name).strip().upper()
    if decorated := _DECORATED.fullmatch(key):
        key = decorated[decorated.lastindex or 0]
    return None if key in _UNNAMED else key


def build_graph(genes: Any, edges: Any = None, pathways: Pathways | None = None) -> Graph:
    """Match a network to `genes`, and refuse it if almost none match.

    Args:
        genes: One name per row. Rows that share a name share its links, and are linked to each other.
        edges: Pairs of names: the first two columns of a DataFrame, with an optional "weight" column; or
            tuples, with an optional third weight. Links have no direction; of repeats the heaviest counts.
        pathways: Each gene set's members, by the set's name.

    Returns:
        The `adjacency` between rows, their `membership` of pathways, and which rows were `matched`.

    Example:
        >>> print(gg.networks.build_graph(["tp53", "MDM2", "ACTB"], [("TP53", "MDM2")]).matched)
        [ True  True False]
    """
    require(pathways is None or isinstance(pathways, Mapping), "pathways must be a dict of lists of genes")
    require(edges is not None or pathways, "need a network: edges, pathways or both")
    ends, weights = _ends_and_weights(edges)
    sets = [list(members) for members in (pathways or {}).values()]
    nodes, known = _nodes(np.concatenate([ends.ravel(), np.array([g for s in sets for g in s], object)]))
    node_of_row = known.get_indexer(pd.Index(gene_keys(genes), dtype=object))
    matched = node_of_row >= 0
    _require_overlap(np.asarray(genes, object), known, len(np.unique(node_of_row[matched])))

    rows = _incidence(np.arange(len(matched)), node_of_row, (len(matched), len(known)))
    between = _symmetric(nodes[: ends.size].reshape(-1, 2), weights, len(known))
    copies = rows.sum(0)
    count = copies @ (between.sign() @ copies + copies) / 2
    require(count <= MAX_LINKS, f"the network makes {count:,.0f} links; the limit is {MAX_LINKS:,}")
    same_gene = sparse.eye_array(len(known)) * weights.max(initial=0 if len(weights) else 1)
    adjacency = _off_diagonal(rows @ (between + same_gene) @ rows.T)

    set_of_member = np.repeat(np.arange(len(sets)), [len(s) for s in sets])
    members = _incidence(nodes[ends.size :], set_of_member, (len(known), len(sets)))
    sizes = (copies > 0) @ members
    membership = (rows @ members)[:, np.flatnonzero((sizes > 1) & (sizes <= LARGEST_PATHWAY))]
    require(
        adjacency.nnz or membership.nnz,
        f"the network names {matched.sum()} of the genes, but no two are linked; it must list pairs of genes",
    )
    return Graph(adjacency, membership, matched)


def _ends_and_weights(edges: Any) -> tuple[np.ndarray, np.ndarray]:
    if edges is None:
        return np.empty((0, 2), object), np.empty(0)
    try:
        table = pd.DataFrame(edges)
    except TypeError, ValueError:
        raise InputError(f"edges must be pairs of genes, not a {type(edges).__name__}") from None
    # A matrix of links, or pairs laid on their side, would pass for a network of a few genes.
    sideways = isinstance(table.columns, pd.RangeIndex) and table.shape[1] >= max(4, len(table))
    require(
        table.shape[1] >= 2 and not sideways,
        f"edges must be pairs of genes, a row per link, but have shape {table.shape}",
    )
    third = (
        []
        if isinstance(edges, pd.DataFrame | Mapping)
        else table.iloc[:, 2:3].select_dtypes("number").columns
    )
    column = next((name for name in table if str(name).lower() == "weight" or name in third), None)
    weights = np.ones(len(table)) if column is None else pd.to_numeric(table[column], errors="coerce")
    weights = np.asarray(weights, float)
    require(((weights >= 0) & (weights < np.inf)).all(), "edge weights must be numbers, zero or above")
    return table.iloc[:, :2].to_numpy(object), weights


def _require_overlap(genes: np.ndarray, known: pd.Index, found: int) -> None:
    # Either side may be much the smaller: a panel of genes, or a network of one pathway.
    least = max(1, _LEAST_SHARE_MATCHED * min(len(genes), len(known)), min(10, len(genes) / 100))
    require(
        found >= least,
        f"only {found} of {len(genes)} genes are in the network: the expression has names like "
        f"{', '.join(map(str, genes[:3]))} and the network {', '.join(known[:3]) or 'none'}",
    )


def _incidence(
    rows: Int[np.ndarray, " n"], columns: Int[np.ndarray, " n"], shape: tuple[int, int]
) -> sparse.csr_array:
    """Ones at the pairs in which neither index is -1."""
    kept = (rows >= 0) & (columns >= 0)
    return sparse.csr_array((np.ones(kept.sum()), (rows[kept], columns[kept])), shape).sign()


def _symmetric(pairs: Int[np.ndarray, "n 2"], weights: np.ndarray, size: int) -> sparse.csr_array:
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
    kept = np.flatnonzero((low >= 0) & (low < high))
    kept = kept[np.argsort(-weights[kept], kind="stable")]
    kept = kept[np.unique(low[kept] * size + high[kept], return_index=True)[1]]
    upper = sparse.csr_array((weights[kept], (low[kept], high[kept])), (size, size))
    return upper + upper.T


def _off_diagonal(matrix: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
