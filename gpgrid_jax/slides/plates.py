"""The multi-scale GP on plates, which are small enough to solve exactly, many at once.

The trend is a few dozen cosines, with the slides' kernels as their prior, and terms for the plate's edges.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import fft
from scipy.linalg import lapack

from gpgrid_jax.gp.stationary import axis_spectrum
from gpgrid_jax.slides.problem import SlideStack, Trend
from gpgrid_jax.slides.robust import median_of
from gpgrid_jax.slides.smooth import LEAST_GAIN
from gpgrid_jax.slides.weights import DEGREES_OF_FREEDOM, student_weights

# These are scored by experiments/calibration/plates.py.
_STEPS = 5
_EDGE_DEPTHS = (0.3, 1.5)  # in wells
_FAINTEST = 0.05  # cosines that the finest kernel damps further are left out
_MOST_COSINES = 300
_VALUES_AT_ONCE = 2**21


class _Basis(NamedTuple):
    """The trend's terms: products of two cosines, of which the first is constant, and then the edges'.

    Attributes:
        terms: Each term at each well.
        priors: The variance that each kernel gives each term.
        down: The product of every two cosines at each row.
        across: The same at each column.
        places: For every two waves, the flat index of their pair down and their pair across.
    """

    terms: Float[np.ndarray, "wells terms"]
    priors: Float[np.ndarray, "kernels terms"]
    down: Float[np.ndarray, "rows pairs_down"]
    across: Float[np.ndarray, "cols pairs_across"]
    places: Int[np.ndarray, "waves waves"]

    def gram(self, weights: Float[np.ndarray, "plates wells"]) -> Float[np.ndarray, "plates terms terms"]:
        """The upper triangle of terms' diag(weights) terms. The waves' sums run over one axis at a time."""
        waves, size = len(self.places), self.terms.shape[1]
        sums = self.down.T @ (weights.reshape(-1, len(self.down), len(self.across)) @ self.across)
        gram = np.zeros((len(weights), size, size))
        gram[:, :waves, :waves] = sums.reshape(len(weights), -1).take(self.places, axis=1)
        for edge in range(waves, size):
            gram[:, :, edge] = (weights * self.terms[:, edge]) @ self.terms
        return gram


def plate_trends(plates: SlideStack, scales: tuple[float, ...]) -> list[Trend]:
    """Each plate's trend; wells that must not be fitted are NaN."""
    basis = _basis(plates.shape[1:], tuple(scales))
    wells = plates.reshape(len(plates), -1)
    wells = wells - median_of(wells.T)[:, None]
    # Where most wells tie, the median deviation is zero although the data varies.
    unit = np.where((typical := median_of(np.abs(wells.T))) > 0, typical, np.nanmean(np.abs(wells), 1))[
        :, None
    ]
    scores = (wells / np.where(unit > 0, unit, 1)).clip(-1e4, 1e4)
    chunks = np.array_split(scores, min(len(scores), 1 + len(scores) * basis.terms.size // _VALUES_AT_ONCE))
    mean, variance = np.concatenate([_fit(chunk, basis) for chunk in chunks], axis=1)
    means, variances = (unit * mean).reshape(plates.shape), (unit**2 * variance).reshape(plates.shape)
    return list(map(Trend, means, variances, np.zeros(plates.shape), strict=True))


def _fit(values: Float[np.ndarray, "plates wells"], basis: _Basis) -> Float[np.ndarray, "2 plates wells"]:
    """The posterior mean and variance. Student-t weights and MacKay's update of the amplitudes take turns."""
    seen, mean, priors = ~np.isnan(values), np.zeros_like(values), basis.priors
    data, amplitudes = np.nan_to_num(values), np.ones((len(values), len(priors)))
    count, freedom, diagonal = seen.sum(1), np.zeros(len(values)), np.arange(priors.shape[1])
    for _ in range(_STEPS):
        # Residuals are smaller than the noise by what the trend has taken up.
        noise = _noise(values - mean) * np.sqrt(count / np.maximum(count - freedom, count / 4))
        weights = student_weights(data - mean, noise[:, None]) * seen
        prior = amplitudes @ priors + 1e-8
        prior[:, 0] = 1e3  # the plate's level
        precision = basis.gram(weights)
        precision[:, diagonal, diagonal] += 1 / prior
        root = inverse_roots(precision)
        pull = (weights * data) @ basis.terms
        coefficients = (pull[:, None] @ root @ root.mT)[:, 0]
        mean, determined = coefficients @ basis.terms.T, 1 - np.vecdot(root, root) / prior
        amplitudes *= (np.square(coefficients / prior) @ priors.T) / (determined / prior @ priors.T + 1e-30)
        freedom = determined.sum(1)
    # The evidence for a trend, over that for a level alone. The level is the first term, and drops out.
    volume = np.log(prior / np.square(root[:, diagonal, diagonal]))[:, 1:].sum(1)
    penalty = (np.square(coefficients) / prior)[:, 1:].sum(1)
    gain = _misfit(values - median_of(values.T)[:, None]) - _misfit(values - mean) - (penalty + volume) / 2
    posterior = np.zeros((2, *values.shape))
    for plate in np.flatnonzero(gain > LEAST_GAIN):
        spread = basis.terms[:, 1:] @ root[plate, 1:]
        posterior[:, plate] = mean[plate], np.vecdot(spread, spread)
    return posterior


def inverse_roots(
    matrices: Float[np.ndarray, "plates terms terms"],
) -> Float[np.ndarray, "plates terms terms"]:
    """Upper triangular R with R R' the inverse of each matrix, whose upper triangle is read and replaced."""
    for matrix in matrices:
        # LAPACK takes the transpose in place. These two calls cost under half as much as `inv`.
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("a matrix is not positive definite")
        matrix.T[:] = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return matrices


def _noise(residuals: Float[np.ndarray, "plates wells"]) -> Float[np.ndarray, " plates"]:
    """The scale of a Student-t distribution."""
    noise = np.maximum(1.35 * median_of(np.abs(residuals.T)), 1e-3)
    for _ in range(2):
        ratio = np.nanmean(student_weights(residuals, noise[:, None]) * np.square(residuals), 1)
        noise = np.maximum(noise * np.sqrt(ratio), 1e-3)
    return noise


def _misfit(residuals: Float[np.ndarray, "plates wells"]) -> Float[np.ndarray, " plates"]:
    """The negative log likelihood under that distribution, up to a constant."""
    noise = _noise(residuals)[:, None]
    misfit = (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(np.square(residuals / noise) / DEGREES_OF_FREEDOM)
    return np.nansum(misfit + np.log(noise), 1)


@lru_cache(maxsize=8)
def _basis(shape: tuple[int, ...], scales: tuple[float, ...]) -> _Basis:
    cosines = [np.sqrt(size) * fft.idct(np.eye(size), axis=0, norm="ortho") for size in shape]
    spectra = np.array(
        [np.outer(*(axis_spectrum(size, np.sqrt(2) * s) for size in shape)).ravel() for s in scales]
    )
    reach = (spectra / spectra[:, :1]).max(0)
    kept = np.argsort(-reach, kind="stable")[: min(np.count_nonzero(reach > _FAINTEST), _MOST_COSINES)]
    orders = np.divmod(kept, shape[1])
    waves = cosines[0][:, None, orders[0]] * cosines[1][:, orders[1]]
    products, pairs = zip(*map(_pair_products, cosines, orders, strict=True), strict=True)
    rows, columns = np.indices(shape).reshape(2, -1)
    sides = np.array([rows, columns, shape[0] - 1 - rows, shape[1] - 1 - columns])
    rim, each = (
        np.vstack([np.exp(-depth / d) for d in _EDGE_DEPTHS]) for depth in (sides.min(0)[None], sides)
    )
    edges = np.vstack([rim, each]).T
    basis = np.hstack([waves.reshape(len(rows), -1), edges - edges.mean(0)])
    # One amplitude for each scale, one for each term of the whole rim, and one for single sides.
    priors = np.zeros((len(scales) + len(rim) + 1, basis.shape[1]))
    priors[: len(scales), 1 : len(kept)] = spectra[:, kept[1:]] / len(rows)
    priors[len(scales) : -1, len(kept) : -len(each)] = np.eye(len(rim))
    priors[-1, -len(each) :] = 1
    return _Basis(basis, priors, products[0], products[1], pairs[0] * products[1].shape[1] + pairs[1])


def _pair_products(
    cosines: Float[np.ndarray, "size size"], orders: Int[np.ndarray, " waves"]
) -> tuple[Float[np.ndarray, "size pairs"], Int[np.ndarray, "waves waves"]]:
    """The distinct products of two waves' cosines along one axis, and which of them each two waves have."""
    codes = np.minimum.outer(orders, orders) * len(cosines) + np.maximum.outer(orders, orders)
    distinct, which = np.unique(codes, return_inverse=True)
    first, second = np.divmod(distinct, len(cosines))
    return cosines[:, first] * cosines[:, second], which.reshape(codes.shape)
