"""Slides of one design as each other's templates.

Most of a slide's variance is its probes' own levels, which the other slides reveal. What is left shows only
how the slides' artefacts differ, so each difference must be given to the slide that caused it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.slides.blame import artefacts_of
from gpgrid_jax.slides.problem import Grid, SlideStack, Trend, for_each_slide
from gpgrid_jax.slides.robust import clipped, local_mean, matched, median_of

# From spot to spot, replicate slides correlate at 0.55 and more, and plates of different reagents up to 0.25.
_SAME_DESIGN = 0.4
_SAMPLE_SPOTS = 20_000

Fit = Callable[[Grid, Grid], Trend]


def design_groups(slides: SlideStack) -> Int[np.ndarray, " slides"]:
    """Number the slides so that those with the same probes in the same places share a number."""
    if len(slides) == 1:
        return np.zeros(1, int)
    spots = np.flatnonzero((~np.isnan(slides)).any(0))
    spots = spots[:: 1 + len(spots) // _SAMPLE_SPOTS]
    texture = np.array([_texture(slide).ravel()[spots] for slide in slides])
    correlation, shared = correlations(texture)
    alike = (correlation > _SAME_DESIGN) & (correlation * np.sqrt(shared) > 5)
    alike &= 2 * shared > len(spots)
    if (alike | np.eye(len(alike), dtype=bool)).all():
        return np.zeros(len(slides), int)
    from scipy.sparse.csgraph import connected_components  # slow to import

    return connected_components(alike, directed=False)[1]


def correlations(
    centred: Float[np.ndarray, "slides spots"],
) -> tuple[Float[np.ndarray, "slides slides"], Float[np.ndarray, "slides slides"]]:
    """Each pair's correlation about zero, over the spots that both have, and the number of those."""
    present, centred = (~np.isnan(centred)).astype(float), np.nan_to_num(centred)
    energy = np.square(centred) @ present.T
    return centred @ centred.T / (np.sqrt(energy * energy.T) + 1e-12), present @ present.T


def _texture(slide: Grid) -> Grid:
    """What differs from spot to spot, without trends, effects of whole rows or columns, or wild values."""
    detail = slide - local_mean(clipped(slide), 1.5)
    detail -= median_of(detail)
    detail -= median_of(detail.T)[:, None]
    return clipped(detail, 2.0)


def joint_trends(slides: SlideStack, fit: Fit) -> list[Trend]:
    """Each slide's trend, less what all share. `fit(values, template)` finds the trend of one slide."""
    slides = slides - np.nanmedian(slides, axis=(1, 2), keepdims=True)
    # On one scale, an artefact in a template shifts all the other slides alike, and they still agree.
    typical = median_of(slides)
    gains = np.array([_detail(slide, typical) / (_detail(typical, slide) or 1.0) or 1.0 for slide in slides])
    slides = slides / gains[:, None, None]
    # At first artefacts would distort any curve from template to slide.
    rough = for_each_slide(
        lambda slide, template: fit(slide - template, template), slides, _templates(slides)
    )
    corrected = slides - _attribute(rough, slides, 1 - 1 / len(slides))
    # Now the templates are clean, and each slide shows its own artefacts alone and in full.
    trends = for_each_slide(
        lambda slide, own, template: fit(slide - matched(template, own), template),
        slides,
        corrected,
        _templates(corrected),
    )
    means = _attribute(trends, slides)
    return [
        Trend(gain * mean, None if trend.variance is None else gain**2 * trend.variance)
        for trend, mean, gain in zip(trends, means, gains, strict=True)
    ]


def joint_plate_trends(plates: SlideStack, fit: Callable[[SlideStack], list[Trend]]) -> list[Trend]:
    """The same for plates, which have one gain and no haze, so that one fit against the others is enough."""
    plates = plates - median_of(plates.reshape(len(plates), -1).T)[:, None, None]
    rest = plates - np.array(list(_templates(plates)))
    # A plate that has no well in common with the others has nothing to fit.
    trends = fit(np.where(np.isnan(rest).all((1, 2), keepdims=True), 0, rest))
    means = _attribute(trends, plates, 1 - 1 / len(plates))
    return [Trend(mean, trend.variance) for mean, trend in zip(means, trends, strict=True)]


def _templates(slides: SlideStack) -> Iterator[Grid]:
    """For each slide, the mean of the others."""
    total, count = np.nansum(slides, axis=0), (~np.isnan(slides)).sum(0)
    for slide in slides:
        others = count - ~np.isnan(slide)
        yield (total - np.nan_to_num(slide)) / np.where(others > 0, others, np.nan)


def _detail(grid: Grid, partner: Grid) -> float:
    """The typical step from one spot to the next, among the spots that both grids have."""
    return float(np.abs(np.diff(grid[~np.isnan(grid + partner)])).mean())


def _attribute(trends: list[Trend], slides: SlideStack, factor: float = 1.0) -> SlideStack:
    differences = factor * np.array([trend.mean for trend in trends])
    contrasts = factor * np.array([trend.contrast for trend in trends])
    return artefacts_of(
        differences - contrasts, contrasts, median_of(slides - differences) + differences.mean(0)
    )
