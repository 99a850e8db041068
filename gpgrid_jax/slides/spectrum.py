"""The multi-scale kernel in the cosine basis, and its amplitudes by evidence.

With reflecting borders a stationary kernel is diagonal in the DCT basis: each coefficient of the slide is an
independent Gaussian whose variance is the sum of the components' spectra. Neighbouring coefficients have
nearly the same variance, so the evidence is summed over a few hundred bins, whatever the slide's size.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import fft

from gpgrid_jax.slides.problem import Grid

_BINS_PER_AXIS = 28
_SCORING_STEPS = 6
# A slide is flat unless a trend gains this many nats of evidence, which under one random plate in 1,000 does.
_LEAST_GAIN = 7.0
# Lengths, in spots, over which print order makes the probes of one row alike.
_ROW_SCALES = (1.5, 6.0, 24.0)


def transform(grid: Grid) -> Grid:
    return fft.dctn(grid, norm="ortho")


def inverse_transform(coefficients: Grid) -> Grid:
    return fft.idctn(coefficients, norm="ortho")


def axis_spectrum(size: int, lengthscale: float) -> Float[np.ndarray, " size"]:
    """The spectrum of exp(-d^2 / (2 lengthscale^2)) along one axis, scaled to unit variance."""
    frequency = np.pi * np.arange(size + 1) / size
    aliases = frequency[:, None] + 2 * np.pi * np.arange(-2, 3)
    spectrum = np.exp(-np.minimum(np.square(lengthscale * aliases) / 2, 40)).sum(1)
    return (spectrum[:-1] * size / np.trapezoid(spectrum)).astype(np.float32)


class Spectra(NamedTuple):
    """Prior variance of each coefficient of the trend, and the noise's, relative to its mean."""

    trend: Grid
    colour: Grid


class Components:
    """The spectra whose amplitudes are fitted, for a grid of one shape.

    Args:
        shape: The grid's.
        lengthscales: Each trend component's, in rows and in columns.
        print_order: Whether structure along single rows belongs to the probes, not to the trend.
        copy_power: The spectrum that random probe levels have because copies share them, if any do.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        lengthscales: Float[np.ndarray, "scales 2"],
        print_order: bool,
        copy_power: Grid | None,
    ) -> None:
        self.edges = [np.unique(np.geomspace(1, n + 1, _BINS_PER_AXIS).astype(int))[:-1] - 1 for n in shape]
        self.scales = len(lengthscales)
        nuisance = [(0.0, 0.0), *((0.0, length) for length in _ROW_SCALES if print_order)]
        lengths = [*lengthscales, *nuisance]
        self.down, self.across = (
            np.stack([axis_spectrum(shape[axis], pair[axis]) for pair in lengths]) for axis in (0, 1)
        )
        self.counts = self._sums(np.ones(shape, np.float32))
        down, across = (
            np.add.reduceat(a, e, axis=1) for a, e in zip((self.down, self.across), self.edges, strict=True)
        )
        sums = (down[:, :, None] * across[:, None, :]).reshape(len(lengths), -1)[:, 1:]
        if copy_power is not None:
            sums = np.vstack([sums, self._sums(copy_power)])
        self.basis = (sums / self.counts).T.astype(float)

    def _sums(self, grid: Grid) -> Float[np.ndarray, " bins"]:
        """Sums over bins, without the first: the slide's level is not modelled."""
        return np.add.reduceat(np.add.reduceat(grid, self.edges[0], 0), self.edges[1], 1).ravel()[1:]

    def fit(self, coefficients: Grid) -> Spectra:
        power = self._sums(np.square(coefficients)) / self.counts
        variances, nats = fit_variances(self.basis, power, self.counts)
        if fit_variances(self.basis[:, self.scales :], power, self.counts)[1] - nats < _LEAST_GAIN:
            variances[: self.scales] = 0
        n, rows = self.scales, slice(self.scales + 1, len(self.down))
        weighted = (self.down * variances[: len(self.down), None]).astype(np.float32)
        noise = float(variances[n:].sum()) + 1e-12
        white = max(1 - float(variances[rows].sum()) / noise, 0.05)
        return Spectra(weighted[:n].T @ self.across[:n], white + weighted[rows].T @ self.across[rows] / noise)


def fit_variances(
    basis: Float[np.ndarray, "bins components"], power: Float[np.ndarray, " bins"], counts: np.ndarray
) -> tuple[Float[np.ndarray, " components"], float]:
    """Non-negative variances by Fisher scoring, and their negative log evidence up to a constant."""
    floor = 1e-6 * float(power.mean()) + 1e-12
    expected = power + np.median(power) + floor
    variances, fitted = np.ones(basis.shape[1]), expected
    for step in range(_SCORING_STEPS):
        weighted = basis.T * (counts / np.square(expected))
        variances = non_negative_solution(weighted @ basis, weighted @ power, variances > 0)
        fitted, last = basis @ variances + floor, fitted
        if np.abs(fitted / last - 1).max() < 0.01:
            break
        expected = np.sqrt(expected * fitted) if step < 2 else fitted  # damped at first
    return variances, float(counts @ (np.log(fitted) + power / fitted)) / 2


def non_negative_solution(
    gram: Float[np.ndarray, "n n"], target: Float[np.ndarray, " n"], free: Bool[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """Non-negative least squares from the normal equations, by pivoting from a guess of which are `free`.

    Importing `scipy.optimize.nnls` takes longer than correcting a slide.
    """
    scale = 1 / np.sqrt(gram.diagonal() + 1e-300)
    identity = np.eye(len(target))
    gram, target, free = gram * scale * scale[:, None] + 1e-10 * identity, target * scale, free.copy()
    for step in range(200):
        solution = np.linalg.solve(np.where(free & free[:, None], gram, identity), target * free)
        wrong = np.flatnonzero(np.where(free, solution, gram @ solution - target) < 0)
        if not len(wrong):
            break
        free[wrong if step < 3 else wrong[-1]] ^= True  # all at once is quick; one by one cannot cycle
    return np.maximum(solution, 0) * scale
