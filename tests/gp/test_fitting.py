from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from gpgrid_jax import gp
from gpgrid_jax.gp.fitting import fit_with_posterior

X = np.linspace(0, 10, 16)
Y = np.sin(X) + 0.2 * np.random.default_rng(1).normal(size=16)
START = gp.Model(gp.Constant() * gp.SquaredExponential(), 0.5)


@pytest.mark.parametrize("optimiser", [None, optax.adam(0.05), optax.lbfgs(), gp.conjugate_gradients()])
def test_every_optimiser_reaches_scikit_learns_optimum(optimiser):
    oracle = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.25)).fit(X[:, None], Y)
    fitted = jax.jit(lambda y: gp.fit(START, X, y, optimiser=optimiser, max_steps=300))(Y)
    assert fitted.converged
    assert fitted.negative_log_evidence == pytest.approx(-oracle.log_marginal_likelihood_value_, abs=0.05)


def test_fit_works_under_vmap_and_grad():
    def best(noise_std):
        return gp.fit(START._replace(noise_std=noise_std), X, Y, fit_noise=False, tolerance=1e-5)[1]

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(best)))(jnp.array([0.39, 0.4, 0.41]))
    assert slopes[1] == pytest.approx(float(values[2] - values[0]) / 0.02, rel=0.02)


@dataclass(frozen=True)
class Through(gp.Kernel):
    """Lines that cross zero at `root`."""

    root: float

    def compare(self, x1, x2):
        return x1, x2

    def covariance(self, pairs):
        return (pairs[0] - self.root) @ (pairs[1] - self.root).T


class SignedThrough(Through):
    signed = ("root",)


@pytest.mark.parametrize("kernel", [Through(-1.0), SignedThrough(1.0)])
def test_a_hyperparameter_may_be_negative(kernel):
    start = gp.Model(gp.Constant() * kernel.on([0]), 0.5)
    fitted = jax.jit(lambda y: gp.fit(start, X, y, fit_noise=False))(X + 3)
    assert fitted.converged
    assert fitted.model.kernel.right.kernel.root == pytest.approx(-3, abs=0.1)


def test_a_tight_prior_holds_the_hyperparameters():
    fitted = jax.jit(lambda y: gp.fit(START, X, y, prior=START, prior_std=0.01))(Y)
    assert_allclose(jax.tree.leaves(fitted.model), jax.tree.leaves(START), rtol=0.01)


def test_failed_steps_are_counted_and_the_last_good_model_kept():
    options = {"optimiser": optax.sgd(1e4), "fit_noise": True, "max_steps": 6, "tolerance": 0.01}
    fitted, posterior = jax.jit(lambda y: fit_with_posterior(START, X, y, **options))(Y)
    assert_allclose(posterior, jax.jit(gp.posterior)(fitted.model, X, Y), atol=1e-5)
    assert fitted.failures > 0 and not fitted.converged
    assert fitted.negative_log_evidence <= gp.negative_log_evidence(START, X, Y) + 1e-3


def test_samples_have_the_moments_they_are_drawn_from():
    at, model = np.array([0.0, 0.5, 4.0, 14.0]), START._replace(offset_variance=2.0)
    prior = jax.jit(gp.sample_prior, static_argnums=3)(jax.random.key(0), model.kernel, at, 20_000)
    assert_allclose(np.cov(prior.T), np.exp(-((at[:, None] - at) ** 2)), atol=0.04)
    draws = jax.jit(gp.sample_posterior, static_argnums=5)(jax.random.key(1), model, X, Y, at, 20_000)
    assert_allclose((draws.mean(0), draws.var(0)), jax.jit(gp.posterior)(model, X, Y, at), atol=0.04)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"\(16, 1\) and outputs \(3,\)"):
        gp.posterior(START, X, Y[:3])
    with pytest.raises(ValueError, match="power"):
        gp.PowerExponential(power=3.0)(X[:, None])
    with pytest.raises(IndexError):
        gp.Linear().on([1])(X[:, None])


def test_fits_in_lanes_are_the_fits_of_a_plain_vmap():
    random = np.random.default_rng(3)
    x = np.linspace(0, 10, 30, dtype=np.float32)
    y = (np.sin(x * random.uniform(0.2, 3, (7, 1))) + random.normal(0, 0.2, (7, 30))).astype(np.float32)
    start = gp.Model(gp.Constant() * gp.SquaredExponential(), 0.5)
    plain, in_lanes = (
        jax.jit(jax.vmap(lambda y, lanes=lanes: gp.fit(start, x, y, prior=start, lanes=lanes)))(y)
        for lanes in (None, 3)
    )
    assert len(set(plain.steps.tolist())) > 2
    for found, expected in zip(*map(jax.tree.leaves, (in_lanes, plain)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-7, 1e-6, 1e6])
def test_the_answer_is_the_same_in_any_units(scale):
    @jax.jit
    def answer(scale):
        model = gp.Model(gp.Constant(scale) * gp.SquaredExponential(2.0), 0.2 * scale)
        mean, variance = gp.posterior(gp.fit(model, X, scale * Y).model, X, scale * Y, X + 0.3)
        return mean / scale, variance / scale**2

    assert_allclose(answer(scale), answer(1.0), atol=2e-3)


def test_draws_from_a_nearly_singular_posterior_are_finite_and_near_the_data():
    x = np.linspace(0, 1, 500, dtype=np.float32)
    draws = gp.sample_posterior(jax.random.key(0), gp.Model(gp.SquaredExponential(1.0), 1e-4), x, x**2, x, 3)
    assert_allclose(draws, np.broadcast_to(x**2, (3, 500)), atol=0.02)


def test_mixed_precisions_numbers_and_flat_inputs_work():
    with jax.enable_x64(True):
        assert jax.jit(gp.fit)(START, X, Y.astype(np.float32)).converged
    for kernel in (2.0 * gp.Linear() + 1, 1 + gp.Linear() * 2, np.float64(2) * gp.Linear() + 1):
        assert_allclose(kernel(X), 2 * np.outer(X, X) + 1, rtol=1e-5)
    with pytest.raises(ValueError, match=r"\(3,\) lengthscales do not fit inputs of 1"):
        gp.SquaredExponential(np.ones(3))(X)


class Cauchy(gp.Kernel):
    def __init__(self, lengthscale):
        self.lengthscale = lengthscale

    def compare(self, x1, x2):
        return jnp.square(x1 - x2.T)

    def covariance(self, pairs):
        return 1 / (1 + pairs / self.lengthscale**2)


def test_a_users_kernel_needs_no_registration():
    fitted = jax.jit(gp.fit)(gp.Model(Cauchy(0.5), 0.5), X, Y)
    assert fitted.converged and fitted.model.kernel.lengthscale > 1
