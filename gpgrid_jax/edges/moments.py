"""A 1-D signal's moments from its edges at large scales (Allen and Kon).

Blurred at scale s, a signal with moments m_k has a second derivative proportional to
sum_k m_k He_{k+2}(x / s) / (k! s^k), with He the Hermite polynomials. So each edge is one linear equation in
the moments, and the larger the scale, the less the high moments matter.
"""

import numpy as np
from jaxtyping import Float
from numpy.polynomial.hermite_e import hermevander
from numpy.typing import ArrayLike
from scipy import optimize, special

from gpgrid_jax.errors import require


def gaussian_edges(x: ArrayLike, signal: ArrayLike, sigmas: ArrayLike) -> Float[np.ndarray, "edges 2"]:
    """The zeros of the blurred signal's second derivative, to rounding error.

    Args:
        x: Evenly spaced points.
        signal: The values there. It is zero beyond them.
        sigmas: The blurs' standard deviations, in the units of `x`.

    Returns:
        Rows of (sigma, position).

    Example:
        >>> x = np.linspace(-8, 10, 181)
        >>> bump = np.exp(-((x - 1) ** 2) / 2)
        >>> print(gg.edges.gaussian_edges(x, bump, [np.sqrt(3)])[:, 1].round(3))
        [-1.  3.]
    """
    points, values, scales = np.asarray(x, float), np.asarray(signal, float), np.atleast_1d(sigmas)
    require(
        points.ndim == 1 and points.shape == values.shape, f"x is {points.shape} but signal {values.shape}"
    )
    require((scales > 0).all(), "sigmas must be positive")

    def curvature(at: float, sigma: float) -> float:
        squared = np.square((at - points) / sigma)
        return float(values @ ((squared - 1) * np.exp(-squared / 2)))

    edges = []
    for sigma in scales:
        probes = np.arange(points.min() - 3 * sigma, points.max() + 3 * sigma, sigma / 8)
        positive = np.array([curvature(at, sigma) > 0 for at in probes])
        for i in np.flatnonzero(np.diff(positive)):
            edges.append((sigma, optimize.brentq(curvature, *probes[i : i + 2], args=(sigma,), xtol=1e-15)))
    return np.array(edges).reshape(-1, 2)


def moments_from_edges(edges: Float[np.ndarray, "edges 2"], order: int) -> Float[np.ndarray, " moments"]:
    """m_0 to m_order about x = 0, divided by m_0, which must not be zero.

    Cutting the series spoils the last few, so ask for about twice as many as you need.

    Args:
        edges: From `gaussian_edges`.
        order: The highest moment.

    Returns:
        `order` + 1 moments.

    Example:
        >>> x = np.linspace(-8, 10, 181)
        >>> bump = np.exp(-((x - 1) ** 2) / 2)
        >>> found = gg.edges.gaussian_edges(x, bump, [8, 12, 16, 24])
        >>> print(gg.edges.moments_from_edges(found, 6)[:3].round(2))
        [1. 1. 2.]
    """
    require(
        0 < order <= len(edges), f"order must be from 1 to the number of edges, {len(edges)}, not {order}"
    )
    sigmas, positions = np.transpose(edges)
    powers, unit = np.arange(order + 1), sigmas.min()
    terms = hermevander(positions / sigmas, order + 2)[:, 2:] * (unit / sigmas[:, None]) ** powers
    norms = np.linalg.norm(terms[:, 1:], axis=0)
    scaled = np.linalg.lstsq(terms[:, 1:] / norms, -terms[:, 0])[0] / norms
    return np.r_[1.0, scaled] * special.factorial(powers) * unit**powers
