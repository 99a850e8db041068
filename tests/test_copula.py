import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from gpgrid_jax import CopulaClassifier, InputError
from gpgrid_jax.copula.marginals import Ranking
from gpgrid_jax.sweep.classes import Classes


@pytest.mark.parametrize("method", "JE")
def test_passes_the_estimator_checks(method):
    check_estimator(CopulaClassifier(method), on_skip=None)


def test_true_marginals_give_the_exact_likelihood_ratio():
    """Log-normal features, whose joint density is a multivariate normal's in their logarithms."""
    random = np.random.default_rng(0)
    means, stds = random.normal(size=(2, 4)), random.uniform(0.5, 2, (2, 4))
    correlations = np.array([np.corrcoef(random.normal(size=(4, 9))) for _ in range(2)])
    marginals = [
        [stats.lognorm(s, scale=np.exp(m)) for m, s in zip(*pair, strict=True)]
        for pair in zip(means, stds, strict=True)
    ]
    x = np.exp(3 * random.normal(size=(200, 4)))
    model = CopulaClassifier(marginals=marginals, correlations=correlations).fit(x, np.arange(200) % 2)
    exact = [
        stats.multivariate_normal(means[k], correlations[k] * np.outer(stds[k], stds[k])).logpdf(np.log(x))
        for k in (0, 1)
    ]
    np.testing.assert_allclose(np.diff(model.predict_log_proba(x))[:, 0], exact[1] - exact[0], rtol=1e-10)


@pytest.mark.parametrize("features", [5, 60])
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
def test_method_e_is_a_normal_density_with_the_shrunk_correlation(features, shrinkage):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(60, features)) + random.normal(size=(60, 1)), np.arange(60) % 2
    model = CopulaClassifier("E", shrinkage, marginals=[[stats.norm()] * features] * 2).fit(x, y)
    used = model.correlations_[0].floor
    twice = 1 - (1 - ledoit_wolf_shrinkage(stats.zscore(x[y == 0]))) ** 2
    assert used == pytest.approx(twice if shrinkage == "auto" else 0.3, rel=0.3)
    matrix = (1 - used) * np.corrcoef(x[y == 0].T) + used * np.eye(features)
    expected = stats.multivariate_normal(cov=matrix).logpdf(x) + features * np.log(2 * np.pi) / 2
    np.testing.assert_allclose(model.log_likelihood(x)[:, 0], expected, rtol=1e-8)


@pytest.mark.parametrize("distribution", ["t1", "independent_t1"])
def test_nears_the_bayes_rule_on_heavy_tails_where_qda_fails(distribution):
    classes, random = Classes(distribution, 10, 1000, 0.75), np.random.default_rng(2)
    (x, y), (new, truth) = classes.draw(random, 1000), classes.draw(random, 10_000)
    bayes = np.mean(classes.bayes_rule(new) == truth)
    assert bayes == pytest.approx(0.75, abs=0.015)
    assert CopulaClassifier().fit(x, y).score(new, truth) > bayes - 0.04
    assert QuadraticDiscriminantAnalysis().fit(x, y).score(new, truth) < 0.54


def test_three_classes_and_any_rising_change_of_scale():
    x, y = load_wine(return_X_y=True)
    assert cross_val_score(CopulaClassifier(), x, y).mean() > 0.95
    plain, warped = (CopulaClassifier().fit(v, y).predict_proba(v) for v in (x, -(x**-3.0)))
    np.testing.assert_allclose(plain, warped, atol=1e-12)


@pytest.mark.parametrize("method", "JE")
def test_ties_constant_features_and_values_out_of_range(method):
    random, y = np.random.default_rng(3), np.arange(3000) % 2
    x = np.column_stack([random.poisson(1 + 4 * y), random.integers(2, size=3000), np.ones(3000)])
    model = CopulaClassifier(method).fit(x, y)
    assert model.score(x, y) > 0.85
    far = [[1e300, 0, 1], [-1e300, 7, -5]]
    assert model.predict(far).tolist() == [1, 0]
    np.testing.assert_allclose(model.predict_proba(far).sum(1), 1)


def test_far_more_features_than_samples():
    random, y = np.random.default_rng(4), np.arange(140) % 2
    x = random.normal(size=(140, 3000)) + 0.4 * y[:, None]
    assert CopulaClassifier().fit(x[:40], y[:40]).score(x[40:], y[40:]) > 0.9


@pytest.mark.parametrize("method", "JE")
@pytest.mark.parametrize("sizes", [(10, 30), (40, 10, 20)])
def test_a_small_class_is_not_drowned_by_many_features(method, sizes):
    random = np.random.default_rng(6)
    y, truth = np.arange(len(sizes)).repeat(sizes), np.arange(300) % len(sizes)
    centres = 0.3 * random.normal(size=(len(sizes), 300))
    x, new = (centres[labels] + random.normal(size=(len(labels), 300)) for labels in (y, truth))
    model = pickle.loads(pickle.dumps(CopulaClassifier(method).fit(x, y)))
    assert min(model.score(new[truth == k], truth[truth == k]) for k in range(len(sizes))) > 0.7


def test_constant_features_say_nothing_whatever_the_classes_sizes():
    y = np.arange(2).repeat([300, 900])
    x = np.random.default_rng(7).normal(size=(1200, 2)) + y[:, None]
    padded = np.pad(x, ((0, 0), (0, 200)))
    plain, same = (CopulaClassifier().fit(v, y).predict_proba(v) for v in (x, padded))
    np.testing.assert_allclose(same, plain, atol=0.02)


def test_rare_yes_or_no_features():
    y = np.arange(4000) % 2
    x = np.random.default_rng(8).random((4000, 50)) < np.where(y, 0.01, 0.05)[:, None]
    assert CopulaClassifier().fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.7


def test_tied_samples_share_their_ranks():
    ranking = Ranking.of(np.array([[5.0, 4], [1, 3], [5, 2], [5, 1]]))
    counts = ranking.counts_below(np.array([True, True, False, False]))
    np.testing.assert_allclose(counts, [[0, 1, 4 / 3, 5 / 3, 2], [0, 0, 0, 1, 2]])


def test_priors_shift_the_odds():
    x, y = np.random.default_rng(5).normal(size=(40, 2)), np.arange(40) % 2
    even, skewed = (
        np.diff(CopulaClassifier(priors=p).fit(x, y).predict_log_proba(x)) for p in (None, [0.2, 0.8])
    )
    np.testing.assert_allclose(skewed - even, np.log(4))


@pytest.mark.parametrize("setting", [{"method": "Q"}, {"shrinkage": 2}, {"priors": [1]}, {"priors": [-1, 2]}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        CopulaClassifier(**setting).fit(np.eye(4), [0, 0, 1, 1])


@pytest.mark.filterwarnings("ignore")
def test_prostate_tumours_with_genes_chosen_inside_each_fold(shared):
    x = pd.read_csv(shared / "genes/singh102/expression.tsv.gz", sep="\t", index_col=0).T.to_numpy()
    y = pd.read_csv(shared / "genes/singh102/labels.tsv", sep="\t").tumor
    folds = RepeatedStratifiedKFold(n_repeats=5, random_state=1)
    assert (
        cross_val_score(make_pipeline(SelectKBest(k=10), CopulaClassifier()), x, y, cv=folds).mean() >= 0.88
    )
