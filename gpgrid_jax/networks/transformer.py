"""Any method as a scikit-learn transformer."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpgrid_jax.errors import require, settings_for
from gpgrid_jax.networks.graph import Pathways, build_graph
from gpgrid_jax.networks.smoothing import PRESETS, NetworkMethod, fit_method


class Smoother(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Smooths samples x genes with what `fit` learned: scales, clusters, co-expression and kernel weights.

    Missing values are filled.

    Args:
        edges: As in `smooth`.
        method: As in `smooth`.
        noise_std: As in `smooth`.
        pathways: As in `smooth`.
        genes: Names the columns when X is not a DataFrame. Without either, the network's nodes are column
            numbers.

    Example:
        >>> expression, edges, labels = gg.networks.simulate(genes=40, samples=12)
        >>> gg.networks.Smoother(edges, "diffusion").fit_transform(expression.T).shape
        (12, 40)
    """

    def __init__(
        self,
        edges: Any = None,
        method: str | NetworkMethod = "gp",
        noise_std: ArrayLike | None = None,
        *,
        pathways: Pathways | None = None,
        genes: Any = None,
    ) -> None:
        self.edges = edges
        self.method = method
        self.noise_std = noise_std
        self.pathways = pathways
        self.genes = genes

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `method__beta` is a setting of the method."""
        nested = {
            key.removeprefix("method__"): params.pop(key)
            for key in list(params)
            if key.startswith("method__")
        }
        super().set_params(**params)
        if nested:
            settings = settings_for(self.method, PRESETS, NetworkMethod)
            names = [field.name for field in fields(settings)]
            require(
                set(nested) <= set(names),
                f"this method's settings are {', '.join(names)}, not {', '.join(nested)}",
            )
            self.method = replace(settings, **nested)
        return self

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False, ensure_min_features=2).T
        genes = getattr(X, "columns", range(len(values))) if self.genes is None else self.genes
        require(len(genes) == len(values), f"genes has {len(genes)} names, but X has {len(values)} columns")
        graph = build_graph(genes, self.edges, self.pathways)
        self.matched_ = graph.matched
        self.fitted_ = fit_method(self.method, graph, values, self.noise_std)
        return self

    def transform(self, X: ArrayLike) -> Float[np.ndarray, "samples genes"]:
        check_is_fitted(self)
        return self.fitted_(
            validate_data(self, X, dtype=np.float64, ensure_all_finite=False, reset=False).T
        ).T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
