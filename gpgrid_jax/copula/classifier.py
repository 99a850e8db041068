"""The scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpgrid_jax.copula.calibration import Calibration, is_lopsided
from gpgrid_jax.copula.correlation import Correlation
from gpgrid_jax.copula.marginals import VALUES_IN_CACHE, Known, Matrix, Smoothed, estimate_marginals
from gpgrid_jax.errors import require
from gpgrid_jax.execution.threads import parallel_map


class CopulaClassifier(ClassifierMixin, BaseEstimator):
    """Quadratic discriminant analysis for features that are far from normal, such as heavy-tailed ones.

    Each class's marginals are its empirical distributions, smoothed on the scale of pooled ranks. Tied values
    share a rank, and a value beyond the training range counts as the most extreme one seen. Where classes of
    unequal size have few samples for their features, the likelihoods are corrected by cross-validation.

    Args:
        method: "J" is the full likelihood; "E" leaves out the marginal densities.
        shrinkage: How far each correlation matrix moves towards the identity, from 0 to 1, or "auto" for
            Ledoit and Wolf's estimate, applied twice. No features x features matrix is formed when samples
            are fewer.
        priors: Class probabilities in the order of `classes_`; by default the training frequencies.
        marginals: Known distributions in place of the empirical ones: `marginals[class][feature]` has the
            `logpdf`, `logcdf` and `logsf` of a frozen `scipy.stats` distribution.
        correlations: Known correlation matrices of the normal scores, one per class, in place of estimates.

    Example:
        >>> y = np.arange(200) % 2
        >>> x = np.random.default_rng(0).standard_cauchy((200, 4)) + 5 * y[:, None]
        >>> gg.CopulaClassifier().fit(x, y).score(x, y) > 0.9
        True
    """

    calibration_: Calibration | None = None

    def __init__(
        self,
        method: Literal["J", "E"] = "J",
        shrinkage: float | Literal["auto"] = "auto",
        priors: ArrayLike | None = None,
        marginals: Sequence[Sequence[Any]] | None = None,
        correlations: ArrayLike | None = None,
    ) -> None:
        self.method = method
        self.shrinkage = shrinkage
        self.priors = priors
        self.marginals = marginals
        self.correlations = correlations

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self._check_settings(len(counts), x.shape[1])
        weights = counts if self.priors is None else np.asarray(self.priors, float)
        self.priors_ = weights / weights.sum()
        if self.marginals is None and self.correlations is None and is_lopsided(counts, x.shape[1]):
            self.calibration_ = Calibration.of(lambda *fold: clone(self)._estimate(*fold)._plain, x, index)
            return self
        return self._estimate(x, index)

    def _estimate(self, x: Matrix, index: Int[np.ndarray, " samples"]) -> Self:
        members = [index == k for k in range(index.max() + 1)]
        self.calibration_, self.ranks_ = None, None
        self.marginals_: Sequence[Smoothed | Known]

        def correlation(k: int) -> Correlation:
            if self.correlations is not None:
                return Correlation.known(np.asarray(self.correlations, float)[k])
            return Correlation.estimate(self.marginals_[k].evaluate(x[members[k]])[0], self.shrinkage)

        if self.marginals is None:
            self.ranks_, self.marginals_, x = estimate_marginals(x, members)
        else:
            self.marginals_ = [Known(own) for own in self.marginals]
        self.correlations_ = list(parallel_map(correlation, range(len(members)), size=x.size // len(members)))
        return self

    def log_likelihood(self, X: ArrayLike) -> Float[np.ndarray, "samples classes"]:
        """log L of each class, up to a term that all classes share."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return (self.calibration_ or self._plain)(x)

    def _plain(self, x: Matrix) -> Float[np.ndarray, "samples classes"]:
        rows = max(128, VALUES_IN_CACHE // x.shape[1])
        parts = np.split(x, range(rows, len(x), rows))
        return np.vstack(list(parallel_map(self._log_likelihood, parts, size=parts[0].size)))

    def _log_likelihood(self, x: Matrix) -> Float[np.ndarray, "samples classes"]:
        values, columns = x if self.ranks_ is None else self.ranks_.scores(x), []
        for marginals, correlation in zip(self.marginals_, self.correlations_, strict=True):
            z, log_density = marginals.evaluate(values)
            jacobian = (log_density + np.square(z) / 2) @ np.ones(z.shape[1]) if self.method == "J" else 0.0
            columns.append(jacobian + correlation.log_density(z))
        return np.column_stack(columns)

    def predict_log_proba(self, X: ArrayLike) -> Float[np.ndarray, "samples classes"]:
        return special.log_softmax(self._log_joint(X), axis=1)

    def _log_joint(self, X: ArrayLike) -> Float[np.ndarray, "samples classes"]:
        with np.errstate(divide="ignore"):  # a prior of zero
            return self.log_likelihood(X) + np.log(self.priors_)

    def predict_proba(self, X: ArrayLike) -> Float[np.ndarray, "samples classes"]:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._log_joint(X).argmax(1)
        return self.classes_[best]

    def _check_settings(self, classes: int, features: int) -> None:
        require(classes > 1, "need two or more classes, but y has only one class")
        require(self.method in ("J", "E"), f"method must be 'J' or 'E', not {self.method!r}")
        in_range = isinstance(self.shrinkage, Real) and 0 <= float(self.shrinkage) <= 1
        require(
            in_range or self.shrinkage == "auto",
            f"shrinkage must be 'auto' or 0 to 1, not {self.shrinkage!r}",
        )
        shapes = {
            "priors": (classes,),
            "marginals": (classes, features),
            "correlations": (classes, features, features),
        }
        for name, shape in shapes.items():
            if (given := getattr(self, name)) is not None:
                require(np.shape(given) == shape, f"{name} must have shape {shape}, not {np.shape(given)}")
        if self.priors is not None:
            priors = np.asarray(self.priors, float)
            require(
                priors.min() >= 0 and 0 < priors.sum() < np.inf, f"priors must be probabilities, not {priors}"
            )
