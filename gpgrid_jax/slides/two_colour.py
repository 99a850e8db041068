"""Two-colour slides, corrected so that their log-ratios gain.

Both channels share most of an artefact, and the probes' levels. Detrending each alone would add two separate
errors to a ratio that has far less noise than either channel.
"""

import numpy as np
from numpy.typing import ArrayLike

from gpgrid_jax.errors import InputError, settings_for
from gpgrid_jax.slides.api import (
    PRESETS,
    Detrended,
    as_layout,
    as_mask,
    as_slides,
    check_plates,
    decompose,
    find_trends,
    spots_to_fit,
)
from gpgrid_jax.slides.flags import saturated
from gpgrid_jax.slides.multiscale import Multiscale
from gpgrid_jax.slides.problem import Grid, SlideMethod, Trend, for_each_slide
from gpgrid_jax.slides.robust import running_median


def detrend_two_colour(
    red: ArrayLike,
    green: ArrayLike,
    method: str | SlideMethod = "multiscale",
    probes: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
    random_layout: bool = False,
) -> tuple[Detrended, Detrended]:
    """Detrend the mean log intensity and the log-ratio, and return the red and the green channel's parts.

    The ratio's dependence on intensity is set aside during the fit and stays in the result, for the usual
    normalisation to remove.

    Args:
        red: Log intensities, as in `detrend`.
        green: The other channel, in the same shape.
        method: As in `detrend`.
        probes: Each spot's id.
        exclude: True for spots that are corrected but not fitted.
        spacing: The distance between rows and between columns.
        random_layout: As in `detrend`.

    Returns:
        The red result and the green one.

    Example:
        >>> slide = np.random.default_rng(0).normal(8, 1, (60, 40)) + np.linspace(-1, 1, 40)
        >>> red, green = gg.detrend_two_colour(slide + 1, slide)
        >>> round(float((red.corrected - green.corrected).mean()), 2)
        1.0
    """
    channels = as_slides(red), as_slides(green)
    if channels[0].shape != channels[1].shape:
        raise InputError(
            f"red and green must have one shape, not {channels[0].shape} and {channels[1].shape}"
        )
    stacks = [channel.reshape(-1, *channel.shape[-2:]) for channel in channels]
    method, layout = (
        settings_for(method, PRESETS, SlideMethod),
        as_layout(probes, spacing, stacks[0].shape[1:]),
    )
    lost = [np.array([saturated(slide) for slide in stack]) for stack in stacks]
    left_out = lost[0] | lost[1] | as_mask(exclude, stacks[0].shape) | ~np.isfinite(np.array(stacks)).all(0)
    reds, greens = (spots_to_fit(stack, left_out) for stack in stacks)
    means = (reds + greens) / 2
    mean_trends, groups = find_trends(means, method, layout)
    if not random_layout:
        check_plates(means, mean_trends, groups, method, logarithms=True)

    def ratio_trend(ratio: Grid, brightness: Grid) -> Trend:
        rest = ratio - running_median(ratio, brightness)
        if isinstance(method, Multiscale):
            return method.trend(rest, layout, brightness)
        return method.trend(rest, layout)

    ratio_trends = for_each_slide(ratio_trend, reds - greens, means - [trend.mean for trend in mean_trends])

    def channel_trends(share: float) -> list[Trend]:
        return [mean.plus(ratio, share) for mean, ratio in zip(mean_trends, ratio_trends, strict=True)]

    return (
        decompose(channels[0], reds, channel_trends(0.5), lost[0], groups),
        decompose(channels[1], greens, channel_trends(-0.5), lost[1], groups),
    )
