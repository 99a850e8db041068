"""A plate's trend from its reference wells alone: an exact GP, since they are few and far apart."""

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.gp.variances import Score, fit_variances, gaussian_nats
from gpgrid_jax.slides.plates import inverse_roots
from gpgrid_jax.slides.problem import Grid, Trend
from gpgrid_jax.slides.robust import median_of, spread

# These are scored by experiments/calibration/plates.py. Lengths are shares of the plate's short side.
_SCALES = (0.25, 0.75)
_EDGE_DEPTHS = (0.04, 0.1, 0.25)
_LEAST_GAIN = 3.0  # nats
_STEPS = 3
_OUTLYING = 3.0  # spreads, past which a well loses its say
_UNKNOWN_LEVEL = 1e4  # the prior variance of a group's level, in units of the wells' own


def reference_trend(values: Grid, groups: Int[np.ndarray, "rows cols"]) -> Trend:
    """The trend at every well. `values` is NaN but at the references, and those of one group should agree.

    The kernel is smooth in position, plus a term in the distance from the edge, which carries what the
    references show at one edge over to the others.
    """
    seen = np.flatnonzero(~np.isnan(values))
    same = groups.ravel()[seen, None] == groups.ravel()[seen]
    data = values.ravel()[seen] - median_of(np.where(same, values.ravel()[seen, None], np.nan))
    flat, unit = Trend(*np.zeros((2, *values.shape))), spread(data)
    if not unit:
        return flat
    data, (across, own) = (data / unit).clip(-30, 30), _kernels(values.shape, seen)
    levels, noise = _UNKNOWN_LEVEL * same, np.ones(len(seen))
    for _ in range(_STEPS):
        kernels = np.array([*across[:, seen], np.diag(noise)])
        variances, nats = _fit(kernels, levels, data)
        inverse, _ = _inverse(kernels, variances, levels)
        # Each well against what the others predict for it, so that a failed one cannot vouch for itself.
        left_out = inverse @ data / inverse.diagonal()
        noise = np.maximum(np.square(left_out / (_OUTLYING * max(spread(left_out), 1e-3))), 1) ** 2
    if _fit(kernels[-1:], levels, data)[1] - nats < _LEAST_GAIN:
        return flat
    cross = np.tensordot(variances[:-1], across, 1)
    # Only differences from the references' mean matter, and they are far better known than the level.
    centre = cross[seen].mean(0)
    prior = variances[:-1] @ own - 2 * cross.mean(1) + centre.mean()
    cross = cross - centre
    variance = np.maximum(prior - ((cross @ inverse) * cross).sum(1), 0)
    return Trend(
        unit * (cross @ inverse @ data).reshape(values.shape), unit**2 * variance.reshape(values.shape)
    )


def _kernels(
    shape: tuple[int, ...], seen: Int[np.ndarray, " seen"]
) -> tuple[Float[np.ndarray, "kernels wells seen"], Float[np.ndarray, "kernels wells"]]:
    """Each kernel between all wells and those `seen`, and its diagonal."""
    wells = np.indices(shape).reshape(2, -1).T
    depth = np.minimum(wells, np.subtract(shape, 1) - wells).min(1) / min(shape)
    squares = sum(np.square((along[:, None] - along[seen]) / min(shape)) for along in wells.T)
    edges = [np.exp(-depth / reach) for reach in _EDGE_DEPTHS]
    across = [np.exp(-squares / (2 * scale**2)) for scale in _SCALES] + [np.outer(e, e[seen]) for e in edges]
    return np.array(across), np.array([np.ones(len(wells))] * len(_SCALES) + [e**2 for e in edges])


def _inverse(
    kernels: Float[np.ndarray, "k n n"], variances: Float[np.ndarray, " k"], levels: Float[np.ndarray, "n n"]
) -> tuple[Float[np.ndarray, "n n"], float]:
    """The inverse of the references' covariance, and the covariance's log determinant."""
    covariance = np.tensordot(variances, kernels, 1) + levels
    covariance[np.diag_indices(len(levels))] += 1e-4
    root = inverse_roots(covariance[None])[0]
    return root @ root.T, -2 * np.log(root.diagonal()).sum()


def _fit(
    kernels: Float[np.ndarray, "k n n"], levels: Float[np.ndarray, "n n"], data: Float[np.ndarray, " n"]
) -> tuple[Float[np.ndarray, " k"], float]:
    def score(variances: np.ndarray) -> Score:
        inverse, log_determinant = _inverse(kernels, variances, levels)
        weights = inverse @ data
        pushes = kernels @ weights
        value = gaussian_nats(data @ weights, log_determinant, len(data))
        gradient = (np.tensordot(kernels, inverse) - pushes @ weights) / 2
        return Score(value, gradient, pushes @ inverse @ pushes.T / 2)

    return fit_variances(score, np.full(len(kernels), 0.5), tolerance=0.02)
