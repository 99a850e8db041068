"""Support-vector regression of many samples that share one kernel."""

import numpy as np
from jaxtyping import Float

from gpgrid_jax.errors import InputError
from gpgrid_jax.networks.filters import Values

_TOLERANCE = 1e-5
_MOST_STEPS = 5000
_RELAXATION = 1.7
_CHECK_EVERY = 4
_SAMPLES_IN_CACHE = 512


def regress(kernel: Float[np.ndarray, "genes genes"], values: Values, cost: float, epsilon: float) -> Values:
    """The f = K a + b that minimises cost x sum (|f - y| - epsilon)+ + a'Ka / 2, for each column y.

    ADMM on the dual, min a'Ka / 2 - y'a + epsilon |a| with |a| <= cost and sum a = 0. One step solves the
    quadratic part with a matrix that all samples share; the other shrinks and clips.
    """
    penalty = float(kernel.diagonal().mean())
    inverse = np.linalg.inv(kernel + penalty * np.eye(len(kernel), dtype=kernel.dtype))
    sums = inverse.sum(0)
    inverse -= np.outer(sums, sums / sums.sum())  # every solution now sums to zero
    push, fits = _RELAXATION * penalty * inverse, []
    for some in np.split(values, range(_SAMPLES_IN_CACHE, values.shape[1], _SAMPLES_IN_CACHE), axis=1):
        fitted = kernel @ _dual(push @ (some - some.mean(0)) / penalty, push, cost, epsilon / penalty)
        # The loss is least for an intercept at the median of its kinks. Sorting beats np.median here.
        kinks = np.vstack([some - fitted - epsilon, some - fitted + epsilon])
        fits.append(fitted + np.sort(kinks, axis=0)[len(kernel) - 1 : len(kernel) + 1].mean(0))
    return np.hstack(fits)


def _dual(start: Values, push: Float[np.ndarray, "genes genes"], cost: float, threshold: float) -> Values:
    state, tolerance = np.zeros_like(start), _TOLERANCE * float(np.abs(start).max())
    for step in range(1, _MOST_STEPS + 1):
        dual = (state - state.clip(-threshold, threshold)).clip(-cost, cost)
        change = start + push @ (2 * dual - state) - _RELAXATION * dual
        state += change
        if step % _CHECK_EVERY == 0 and np.abs(change).max() <= tolerance:
            return dual
    raise InputError("support-vector regression did not converge; lower beta or cost")
