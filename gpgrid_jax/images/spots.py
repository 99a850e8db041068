"""Faint spots that a method took for noise, as they show in its residual."""

import math

from gpgrid_jax.grid.filters import Values, correlate, gaussian_taps

REACH = 3
# From experiments/calibration/measurements.py. A bump is the residual under a Gaussian blur of this width. It
# goes back times `_GAIN`, which makes up for the blur, and half of that at this z-score.
_BLUR_STD, _GAIN, _Z_SCORE = 1.2, 1.4, 4.5
# The variance that a bump adds for each unit of its squared z-score beyond 9.
_PEAK_VARIANCE = 0.25


def blurred(values: Values, axes: int) -> Values:
    """At a spot's scale, along the last axes. They need a halo of `REACH`, which the result lacks."""
    return correlate(values, [gaussian_taps(REACH, _BLUR_STD)] * axes)


def bumps(residual: Values, axes: int) -> tuple[Values, Values, Values]:
    """The blurred residual, its squared z-score under unit noise, and the variance that it adds."""
    xp, bump = residual.__array_namespace__(), blurred(residual, axes)
    squared_z_score = (4 * math.pi * _BLUR_STD**2) ** (axes / 2) * xp.square(bump)
    return bump, squared_z_score, _PEAK_VARIANCE * xp.maximum(squared_z_score - 9, 0)


def lost_spots(residual: Values) -> tuple[Values, Values]:
    """What to add to an estimate and to its variance, from each plane of its residual alone."""
    xp, (bump, squared_z_score, doubt) = residual.__array_namespace__(), bumps(residual, 2)
    odds = xp.square(xp.square(xp.minimum(squared_z_score / _Z_SCORE**2, 100)))
    return _GAIN * odds / (1 + odds) * bump, doubt
