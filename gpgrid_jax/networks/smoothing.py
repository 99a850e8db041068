"""`smooth`: the methods by name, on labelled tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpgrid_jax.errors import require, settings_for
from gpgrid_jax.networks.filters import Values
from gpgrid_jax.networks.graph import Graph, Pathways, build_graph
from gpgrid_jax.networks.network_gp import NetworkGP
from gpgrid_jax.networks.noise import Replicates, replicate_noise
from gpgrid_jax.networks.scaling import Fitted, gene_moments
from gpgrid_jax.networks.smoothers import (
    ClusterAverage,
    Diffusion,
    FixedSmoother,
    KernelRegression,
    Spectral,
    SupportVector,
)

NetworkMethod = NetworkGP | FixedSmoother

MAX_VALUES = 150_000_000
_LARGEST_LOG, _SKEW = 32, 3.0
PRESETS: dict[str, NetworkMethod] = {
    "gp": NetworkGP(),
    "cluster_average": ClusterAverage(),
    "diffusion": Diffusion(),
    "kernel_regression": KernelRegression(),
    "svr": SupportVector(),
    "spectral": Spectral(),
}


def smooth(
    expression: pd.DataFrame,
    edges: Any = None,
    method: str | NetworkMethod = "gp",
    noise_std: ArrayLike | None = None,
    *,
    pathways: Pathways | None = None,
    replicates: Replicates | None = None,
    fill_missing: bool = False,
) -> pd.DataFrame:
    """Denoise expression on a gene network.

    Args:
        expression: Genes x samples, indexed by gene name, on a scale where noise adds: usually logarithms.
        edges: Two columns of gene names, and optionally a "weight" column.
        method: A name in `PRESETS`, or settings such as `Diffusion(beta=2)`.
        noise_std: The noise's standard deviation in the units of `expression`: one number, or one per row.
            Method "gp" needs this or `replicates`; the others use neither.
        pathways: Each gene set's members, by the set's name.
        replicates: Each sample's group, by the sample's name or in the order of the columns. The noise is
            measured within groups.
        fill_missing: Put estimates in place of NaN and infinite values, which otherwise stay as they are.

    Returns:
        The same rows and columns, in the same units. `attrs["matched"]` counts the rows in the network.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.smooth(expression, edges, noise_std=0.5).attrs["matched"]
        40
    """
    require(
        isinstance(expression, pd.DataFrame),
        f"expression must be a DataFrame, not {type(expression).__name__}",
    )
    require(
        expression.size <= MAX_VALUES, f"{expression.size:,} values are too many; the limit is {MAX_VALUES:,}"
    )
    text = expression.select_dtypes(exclude="number").columns
    require(text.empty, f"columns {list(text[:3])} do not hold numbers; gene names belong in the index")
    require(expression.size, f"expression is empty: its shape is {expression.shape}")
    values = expression.to_numpy(float, na_value=np.nan)
    refuse_counts(values)
    if replicates is not None:
        require(noise_std is None, "give a noise level or replicates, not both")
        noise_std = replicate_noise(expression, replicates)
    if isinstance(noise_std, pd.Series) and not noise_std.index.equals(expression.index):
        require(
            noise_std.index.is_unique, "noise_std repeats gene names, so it must be in the order of the rows"
        )
        noise_std = noise_std.reindex(expression.index)
    graph = build_graph(expression.index, edges, pathways)
    result = fit_method(method, graph, values, noise_std)(values)
    missing = ~np.isfinite(values)
    np.copyto(result, values, where=missing.all(1, keepdims=True) if fill_missing else missing)
    table = pd.DataFrame(result, expression.index, expression.columns, copy=False)
    table.attrs["matched"] = int(graph.matched.sum())
    return table


def refuse_counts(values: Values) -> None:
    """Counts and intensities have noise that grows with their level, and would be smoothed below zero."""
    some = values[:: 1 + len(values) // 2000, :200]
    some = some[np.isfinite(some).any(1)]
    finite = some[np.isfinite(some)]
    if not finite.size or finite.min() < 0 or finite.max() <= _LARGEST_LOG:
        return
    mean, variance, _ = gene_moments(some)
    low, middle, high = np.quantile(finite, [0.1, 0.5, 0.98])
    ranks = pd.DataFrame({"level": mean, "spread": variance}).rank().corr().iloc[0, 1]
    skewed = high - middle > _SKEW * (middle - low)
    require(
        not ((finite % 1 == 0).all() and (skewed or ranks > 0.5))
        and not (skewed and (ranks > 0.5 or some.shape[1] == 1)),
        f"the values look like counts or intensities (from 0 up to {finite.max():.3g}), "
        "whose noise grows with their level; smooth their logarithms, such as log2(CPM + 1)",
    )


def require_noise(settings: NetworkMethod, noise_std: ArrayLike | None) -> None:
    require(
        noise_std is not None or isinstance(settings, FixedSmoother),
        "method gp needs the noise level, which cannot be told from each gene's own signal: "
        "give noise_std, or replicates to measure it from",
    )


def fit_method(
    method: str | NetworkMethod, graph: Graph, values: Values, noise_std: ArrayLike | None
) -> Fitted:
    """Learn from `values` all that the method needs, to smooth these samples or new ones."""
    settings = settings_for(method, PRESETS, NetworkMethod)
    if isinstance(settings, FixedSmoother):
        return settings.fit(graph, values)
    require_noise(settings, noise_std)
    given = np.asarray(noise_std)
    noise = pd.to_numeric(given.ravel(), errors="coerce").astype(float).reshape(given.shape)
    require(
        noise.shape in ((), (len(values),)),
        f"noise_std must be one number or {len(values)}, not {noise.shape}",
    )
    require(((noise >= 0) & (noise < np.inf)).all(), "noise_std must be a finite number, zero or above")
    return settings.fit(graph, values, np.broadcast_to(noise, len(values)))
