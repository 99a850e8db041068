"""The copula classifier beside scikit-learn's nearest recipes, on heavy-tailed classes."""

from functools import partial

import numpy as np

from benchmarks._sweeps import sweep_case
from benchmarks.harness import Case

# Samples, features, the first class's share, and new samples.
JOBS = [(100, 10, 1 / 2, 1000), (1000, 10, 1 / 2, 10_000), (100_000, 10, 1 / 2, 100_000)]
JOBS += [(200, 5000, 1 / 2, 200), (200, 5000, 1 / 4, 200)]


def classifier(name):
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import QuantileTransformer

    from gpgrid_jax import CopulaClassifier

    if name == "CopulaClassifier":
        return CopulaClassifier()
    last = QuadraticDiscriminantAnalysis() if name.endswith("QDA") else GaussianNB()
    return make_pipeline(
        QuantileTransformer(n_quantiles=100, output_distribution="normal", random_state=0), last
    )


def fit_and_predict(name, samples, features, share, tests):
    random, model = np.random.default_rng(0), classifier(name)
    y, truth = np.arange(samples) >= share * samples, np.arange(tests) % 2
    shift = 0.65 if features == 10 else 0.15
    x, new = (random.standard_cauchy((len(k), features)) + shift * k[:, None] for k in (y, truth))
    return lambda: model.fit(x, y).predict(new), lambda found: f"accuracy {np.mean(found == truth):.3f}"


def cases(data):
    for samples, features, share, tests in JOBS:
        job = f"fit {samples:,} x {features:,} ({share:.0%} in one class), predict {tests:,}"
        # QDA needs more samples than features.
        peer = "quantiles + QDA" if samples > features else "quantiles + naive Bayes"
        for name in ("CopulaClassifier", peer):
            run = partial(fit_and_predict, name, samples, features, share, tests)
            yield Case(job, name, run, name == peer, repeats=3 if samples > features else 1)
    yield sweep_case("task=copula", "classifier=E,J,qda,svm")
