"""The cosine-basis solver against plain float64 GP regression."""

import numpy as np
import pytest
from scipy import fft, optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from gpgrid_jax.slides.smooth import Smooth, posterior_mean, posterior_variance
from gpgrid_jax.slides.spectrum import (
    Components,
    axis_spectrum,
    inverse_transform,
    non_negative_solution,
    transform,
)
from gpgrid_jax.slides.weights import Precision, copies_among, precision_of

SHAPE = (30, 25)


def spectrum_of(lengthscale):
    return np.outer(*(axis_spectrum(size, lengthscale) for size in SHAPE))


def dense_posterior(spectrum, precision, values):
    basis = np.kron(*(fft.dct(np.eye(size), norm="ortho", axis=0) for size in SHAPE))
    prior = basis.T @ (spectrum.reshape(-1, 1) * basis)
    weights = np.array([precision.times(e.reshape(SHAPE)).ravel() for e in np.eye(values.size)])
    covariance = np.linalg.solve(np.eye(values.size) + prior @ weights, prior)
    return (covariance @ weights @ values.ravel()).reshape(SHAPE), covariance.diagonal().reshape(SHAPE)


def problem(with_copies):
    random = np.random.default_rng(0)
    usable = random.random(SHAPE) > 0.2
    usable[10:15, 8:14] = False
    codes = random.integers(300, size=SHAPE) if with_copies else np.full(SHAPE, -1)
    values = (random.normal(size=SHAPE) + random.normal(size=300)[codes]).astype(np.float32) * usable
    return values, precision_of(values, np.ones(SHAPE, np.float32), usable, copies_among(codes, usable))


@pytest.mark.parametrize("with_copies", [False, True])
def test_mean_matches_the_dense_solution(with_copies):
    values, precision = problem(with_copies)
    spectrum = 0.3 * spectrum_of(1.5) + spectrum_of(6)
    mean = posterior_mean(spectrum, precision, values, np.zeros_like(values), tolerance=1e-4)
    np.testing.assert_allclose(mean, dense_posterior(spectrum, precision, values)[0], atol=2e-3)


def test_error_bars_are_close_to_the_dense_ones():
    values, precision = problem(False)
    spectrum = 0.3 * spectrum_of(3)
    exact = dense_posterior(spectrum, precision, values)[1]
    ratio = np.sqrt(posterior_variance(Smooth(values, spectrum, precision)) / exact)
    assert np.median(ratio) == pytest.approx(1, abs=0.05)
    assert ratio.min() > 0.9 and ratio.max() < 1.5


def test_agrees_with_scikit_learn_away_from_the_borders():
    values = np.random.default_rng(1).normal(size=SHAPE).astype(np.float32)
    nothing = copies_among(np.full(SHAPE, -1), np.ones(SHAPE, bool))
    equal = Precision(np.ones(SHAPE, np.float32), nothing, np.zeros(0), np.zeros(0))
    mean = posterior_mean(spectrum_of(1.5), equal, values, np.zeros_like(values), tolerance=1e-4)
    points = np.indices(SHAPE).reshape(2, -1).T
    oracle = GaussianProcessRegressor(RBF(1.5), alpha=1.0, optimizer=None).fit(points, values.ravel())
    np.testing.assert_allclose(mean[8:-8, 8:-8], oracle.predict(points).reshape(SHAPE)[8:-8, 8:-8], atol=0.02)


def test_evidence_recovers_the_amplitude():
    shape, random = (200, 150), np.random.default_rng(2)
    truth = 0.25 * np.outer(*(axis_spectrum(size, 4) for size in shape))
    slide = inverse_transform(np.sqrt(truth) * random.normal(size=shape)) + random.normal(size=shape)
    components = Components(shape, np.outer([1.5, 4, 12], [1, 1]), False, None)
    assert components.fit(transform(slide)).trend.mean() == pytest.approx(0.25, rel=0.2)


@pytest.mark.parametrize("seed", range(20))
def test_non_negative_solution_fits_as_well_as_scipy(seed):
    random = np.random.default_rng(seed)
    basis = random.random((random.integers(3, 40), 8)) ** 3
    basis[:, 1] = basis[:, 0] * 1e-6  # on a small plate the broadest components are alike
    values = random.normal(0.5, 1, len(basis))
    solution = non_negative_solution(basis.T @ basis, basis.T @ values, random.random(8) < 0.5)
    assert solution.min() >= 0
    assert np.linalg.norm(basis @ solution - values) == pytest.approx(
        optimize.nnls(basis, values)[1], abs=1e-5
    )
