"""The toolkit in float64 beside scikit-learn, tinygp and plain NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tinygp
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    Matern,
    RationalQuadratic,
    WhiteKernel,
)

from gpgrid_jax import gp
from gpgrid_jax.gp.linalg import _PANEL_WIDTH, inverse, whitener
from gpgrid_jax.gp.model import as_data

RANDOM = np.random.default_rng(0)
X, X_NEW = RANDOM.normal(size=(40, 3)), RANDOM.normal(size=(7, 3))
Y = np.sin(X[:, 0]) + X[:, 1] + 2 + 0.3 * RANDOM.normal(size=40)
SCALES = np.array([0.8, 1.5, 2.5])


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def build(logs):
    amplitude, *scales, noise = jnp.exp(logs)
    return gp.Model(
        gp.Constant(amplitude) * gp.SquaredExponential(jnp.array(scales)) + gp.Linear(), noise, 36.0
    )


LOGS = np.log([1.3, *SCALES, 0.3])


def test_evidence_gradient_mean_and_variance_match_scikit_learn():
    signal = ConstantKernel(1.3**2) * RBF(SCALES / np.sqrt(2)) + DotProduct(6.0, "fixed")
    oracle = GaussianProcessRegressor(signal + WhiteKernel(0.09), alpha=0, optimizer=None).fit(X, Y)
    value, gradient = oracle.log_marginal_likelihood(oracle.kernel_.theta, eval_gradient=True)
    ours = jax.jit(jax.value_and_grad(lambda logs: gp.negative_log_evidence(build(logs), X, Y)))(LOGS)
    assert_allclose(ours[0], -value, rtol=1e-10)
    assert_allclose(ours[1], -gradient * [2, 1, 1, 1, 2], rtol=1e-8)  # it takes the logs of variances
    for at in (X_NEW, None):
        mean, std = oracle.predict(X if at is None else at, return_std=True)
        found = jax.jit(gp.posterior)(build(LOGS), X, Y, at)
        assert_allclose(found.mean, mean, atol=1e-9)
        assert_allclose(found.variance, std**2 - 0.09, atol=1e-9)
    assert_allclose(jax.jit(gp.smoother_weights)(build(LOGS), X) @ Y, mean, atol=1e-9)


def test_kernels_on_subsets_match_tinygp():
    ours = gp.SquaredExponential(2.0).on([0, 1]) * gp.PowerExponential(0.7).on([2])
    theirs = tinygp.transforms.Transform(lambda x: x[:2], tinygp.kernels.ExpSquared(2 / np.sqrt(2)))
    theirs *= tinygp.transforms.Subspace(2, tinygp.kernels.Exp(0.7))
    expected = jax.jit(lambda: -tinygp.GaussianProcess(theirs, X, diag=0.04).log_probability(Y))()
    assert_allclose(jax.jit(gp.negative_log_evidence)(gp.Model(ours, 0.2), X, Y), expected, rtol=1e-10)


@pytest.mark.parametrize("lengthscale", [1.7, SCALES])
def test_power_exponential_follows_its_formula(lengthscale):
    expected = np.exp(-(np.abs((X[:, None] - X_NEW) / lengthscale) ** 1.5).sum(-1))
    assert_allclose(gp.PowerExponential(lengthscale, power=1.5)(X, X_NEW), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (gp.Matern(1.7, 0.5), Matern(1.7, nu=0.5)),
        (gp.Matern(SCALES), Matern(SCALES)),
        (gp.Matern(1.7, 2.5), Matern(1.7, nu=2.5)),
        (gp.RationalQuadratic(1.7, 1.7), RationalQuadratic(1.7, 1.7)),
    ],
)
def test_radial_kernels_and_their_slopes_match_scikit_learn(ours, theirs):
    points = X[[0, 0, 1, 2, 3]]  # at a repeated point a root has no slope
    expected, slopes = theirs(points, eval_gradient=True)
    value, change = jax.jit(lambda k: jax.jvp(lambda k, x: k(x), (k, points), (k, 0 * points)))(ours)
    assert_allclose(value, expected, atol=1e-12)
    assert_allclose(change, slopes.sum(-1), atol=1e-9)


def test_a_missing_output_is_the_same_as_a_dropped_point():
    holed = np.where(np.arange(40) < 5, np.nan, Y)
    evidence, posterior = jax.jit(gp.negative_log_evidence), jax.jit(gp.posterior)
    assert_allclose(evidence(build(LOGS), X, holed), evidence(build(LOGS), X[5:], Y[5:]))
    assert_allclose(posterior(build(LOGS), X, holed), posterior(build(LOGS), X[5:], Y[5:], X), atol=1e-9)


@pytest.mark.parametrize("method", [gp.Exact(), gp.Blocks(np.r_[0:40, -1][None]), gp.Nystrom(np.arange(40))])
def test_scores_of_full_rank_approximations_match_the_dense_formulas(method):
    def covariance(logs):
        return build(logs).kernel(X) + 36 + build(logs).noise_std ** 2 * jnp.eye(40)

    dense, slopes = jax.jit(lambda logs: (covariance(logs), jax.jacfwd(covariance)(logs)))(LOGS)
    precision = np.linalg.inv(dense)
    pushes = np.einsum("ijp,j->pi", slopes, precision @ Y)
    score = jax.jit(lambda logs: method.score(build, logs, method.prepare(build(logs), as_data(X, Y))))(LOGS)
    assert_allclose(score.value, (Y @ precision @ Y + np.linalg.slogdet(2 * np.pi * dense)[1]) / 2, rtol=1e-7)
    traces = np.einsum("ijp,ij->p", slopes, precision)
    assert_allclose(score.gradient, (traces - pushes @ precision @ Y) / 2, atol=1e-6)
    assert_allclose(score.information, pushes @ precision @ pushes.T / 2, atol=1e-6)


@pytest.mark.parametrize(("batch", "size"), [(3, 1), (3, 17), (32, 17), (3, 2 * _PANEL_WIDTH + 3)])
def test_inverse_and_its_derivative_match_numpy(batch, size):
    root, nudge = RANDOM.normal(size=(2, batch, size, size))
    matrix = root @ root.swapaxes(1, 2) + np.eye(size)
    value, change = jax.jit(lambda a, b: jax.jvp(inverse, (a,), (b,)))(matrix, nudge)
    expected = np.linalg.inv(matrix)
    assert_allclose(value, expected, atol=1e-10)
    assert_allclose(change, -expected @ nudge @ expected, atol=1e-9)


@pytest.mark.parametrize("size", [16, 33, 100, 330])
def test_an_accelerators_whitener_is_numpys(size, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda matrix, cpu, default: default(matrix))
    features = np.random.default_rng(size).normal(size=(3, size, 20))
    matrix = features @ features.mT / 20 + 0.01 * np.eye(size)
    found = jax.jit(lambda matrix: whitener(matrix))(matrix.astype(np.float32))
    np.testing.assert_allclose(found, np.linalg.inv(np.linalg.cholesky(matrix)), atol=2e-3)
