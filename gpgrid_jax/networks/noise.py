"""Variances of genes measured a few times: steadied by all the others; the noise level from replicates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from gpgrid_jax.errors import require
from gpgrid_jax.networks.scaling import PerGene, gene_moments

_MOST_PRIOR_FREEDOM = 1e6
# Fewer groups than this are conditions that will be compared, rather than specimens measured again.
_MANY_GROUPS = 6
_GENES_PER_BIN, _MOST_BINS = 50, 20

type Replicates = Mapping[Any, Any] | pd.Series | Sequence[Any] | np.ndarray


def moderated(variance: PerGene, freedom: np.ndarray) -> PerGene:
    """Each variance drawn towards a common one, as far as their spread allows (Smyth 2004)."""
    known = (freedom > 0) & (variance > 0)
    if known.sum() < 2:
        return np.full_like(variance, variance.max())
    half = freedom[known] / 2
    # Rounded data give a few variances near zero, whose logarithms would swamp the rest.
    logs = (
        np.log(np.maximum(variance[known], 1e-5 * np.median(variance[known])))
        - special.digamma(half)
        + np.log(half)
    )
    excess = max(logs.var(ddof=1) - special.polygamma(1, half).mean(), 2 / _MOST_PRIOR_FREEDOM)
    prior_half = optimize.brentq(lambda x: special.polygamma(1, x) - excess, 1e-4, _MOST_PRIOR_FREEDOM)
    common = np.exp(logs.mean() + special.digamma(prior_half) - np.log(prior_half))
    return (2 * prior_half * common + freedom * variance) / (2 * prior_half + freedom)


def replicate_noise(expression: pd.DataFrame, replicates: Replicates) -> PerGene:
    """Each gene's noise standard deviation, from the spread within groups of replicate samples.

    With fewer than six groups, a gene gets the noise of all genes that vary as much as it does. Its own would
    tell a smoother which genes differ between the groups by chance, which it would spread to others.

    Args:
        expression: Genes x samples.
        replicates: Each sample's group, by the sample's name or in the order of the columns. Samples that
            it leaves out are not used.

    Returns:
        One standard deviation per row.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.replicate_noise(expression, {"S0": "a", "S1": "a"}).shape
        (40,)
    """
    if not isinstance(replicates, Mapping | pd.Series):
        count = expression.shape[1]
        require(np.shape(replicates) == (count,), f"replicates must name a group for each of {count} samples")
        expression, replicates = expression.set_axis(range(count), axis=1), dict(enumerate(replicates))
    groups = pd.Series(replicates).dropna()
    absent = groups.index.difference(expression.columns)
    require(absent.empty, f"the replicates name {len(absent)} unknown samples, such as {list(absent[:3])}")
    squares, freedom = np.zeros(len(expression)), np.zeros(len(expression), int)
    for _, members in groups.groupby(groups, sort=False, observed=True):
        values = expression.loc[:, expression.columns.isin(members.index)].to_numpy(float, na_value=np.nan)
        if values.shape[1] > 1:
            moments = gene_moments(values)
            squares += moments.variance * moments.freedom
            freedom += moments.freedom
    require(freedom.any(), "no group of replicates has two or more samples")
    require(squares.any(), "the replicates are identical, so they say nothing about the noise")
    noise = moderated(squares / np.maximum(freedom, 1), freedom)
    if groups.nunique() < _MANY_GROUPS:
        _, total, total_freedom = gene_moments(expression.to_numpy(float, na_value=np.nan))
        noise = _typical_for(moderated(total, total_freedom), noise)
    return np.sqrt(noise)


def _typical_for(total: PerGene, noise: PerGene) -> PerGene:
    """The mean noise variance among genes with a like total variance."""
    bins = np.array_split(np.argsort(total), np.clip(len(total) // _GENES_PER_BIN, 1, _MOST_BINS))
    knots, shares = np.array([(total[b].mean(), noise[b].mean() / total[b].mean()) for b in bins]).T
    # Past the last bin the noise grows only as fast as it did before.
    power = np.clip(
        1 + np.diff(np.log(shares[-2:])).sum() / (np.diff(np.log(knots[-2:])).sum() or np.inf), 0, 1
    )
    inside = np.clip(total, knots[0], knots[-1])
    beyond = (total / inside) ** (power if len(bins) > 1 else 0)
    return inside * np.exp(np.interp(np.log(inside), np.log(knots), np.log(shares))) * beyond
