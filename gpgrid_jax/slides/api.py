"""`detrend`: check the input, run a method, and centre its trend."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from gpgrid_jax.decomposition import Decomposition
from gpgrid_jax.errors import InputError, require, settings_for
from gpgrid_jax.slides.blame import doubt
from gpgrid_jax.slides.block import BlockGP
from gpgrid_jax.slides.designed import beyond_artefacts, doublings, refuse_designs
from gpgrid_jax.slides.filters import STR, NeighbourMedian
from gpgrid_jax.slides.flags import obliterated, saturated
from gpgrid_jax.slides.layout import MAX_CELLS, is_plate
from gpgrid_jax.slides.multiscale import Multiscale
from gpgrid_jax.slides.plates import plate_trends
from gpgrid_jax.slides.problem import SlideLayout, SlideMethod, SlideStack, Trend, for_each_slide
from gpgrid_jax.slides.reference import reference_trend
from gpgrid_jax.slides.robust import local_mean, median_of, spread
from gpgrid_jax.slides.together import design_groups, joint_plate_trends, joint_trends

PRESETS: dict[str, SlideMethod] = {
    "multiscale": Multiscale(),
    "block": BlockGP(),
    "str": STR(),
    "median": NeighbourMedian(),
}
FEWEST_SPOTS = 12
_FEWEST_REFERENCES = 3
_MOST_REFERENCES = 1536
_HEDGE, _BROAD = 0.4, 5.0  # a share of the blame, and the width in spots above which it is hedged


class TooFewSpots(InputError):
    """The slide with this number cannot be fitted."""

    def __init__(self, slide: int, cause: str) -> None:
        super().__init__(slide, cause)
        self.slide, self.cause = slide, cause

    def __str__(self) -> str:
        return f"slide {self.slide} {self.cause}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Detrended(Decomposition):
    """A slide's artefact (`spatial`, with mean zero) and the rest.

    Attributes:
        unrecoverable: True where a spot is saturated or wiped out, so its corrected value means little.
        groups: For each slide, a number that it shares with the slides it was corrected together with.
        unlike_references: For each plate, whether it was left as it is because its reference wells differ
            by more than an artefact explains.
    """

    unrecoverable: Bool[np.ndarray, "*shape"]
    groups: Int[np.ndarray, " slides"]
    unlike_references: Bool[np.ndarray, " slides"]

    @property
    def corrected(self) -> Float[np.ndarray, "*shape"]:
        """The independent part, which is at the slide's own level."""
        return self.independent


def detrend(
    log_intensities: ArrayLike,
    method: str | SlideMethod = "multiscale",
    probes: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
    reference: ArrayLike | None = None,
    random_layout: bool = False,
    one_design: bool = False,
    logarithms: bool = True,
) -> Detrended:
    """Split slides into spatial artefacts and the probes' own levels.

    A grid of up to 16 x 24, or of 32 x 48, is a plate. One whose trend is too large or too regular for an
    artefact, as in a dose series, raises an `InputError` unless `reference` or `random_layout` is given.

    Args:
        log_intensities: `(rows, cols)` or `(slides, rows, cols)`; NaN or masked where there is no spot.
        method: "multiscale", "block", "str", "median", or settings such as `Multiscale(sharp=False)`.
        probes: `(rows, cols)` ids, numbers or text. Spots with one id are copies and should agree. Negative
            numbers, NaN, None and "" mean unknown.
        exclude: True for spots, such as controls, that are corrected but not fitted; for all slides or each.
        spacing: The distance between rows and between columns, in any one unit.
        reference: True for the vehicle or reference wells, on which alone the trend is then fitted; for all
            plates or each. Where they are of several kinds, such as cell lines, number those from 1.
        random_layout: The samples really lie at random, so any trend is an artefact.
        one_design: All slides hold the same things in the same places. By default the data decides.
        logarithms: False for plates on another additive scale than log2, such as percent inhibition. It
            only sets how large an artefact can be.

    Returns:
        The `corrected` slides, the artefacts as `spatial`, their error bars as `spatial_std`, and the
        `unrecoverable` spots.

    Example:
        >>> slide = np.random.default_rng(0).normal(8, 1, (60, 40)) + np.linspace(-1, 1, 40)
        >>> result = gg.detrend(slide)
        >>> bool(result.spatial[:, -1].mean() > 0.7), bool(result.corrected.std() < 1.02)
        (True, True)
    """
    values = as_slides(log_intensities)
    slides = values.reshape(-1, *values.shape[-2:])
    layout = as_layout(probes, spacing, slides.shape[1:])
    lost = np.array([saturated(slide) for slide in slides])
    left_out, settings = lost | as_mask(exclude, slides.shape), settings_for(method, PRESETS, SlideMethod)
    if reference is not None:
        require(isinstance(settings, Multiscale), "only the method multiscale fits on reference wells")
        return _from_references(values, lost, left_out, reference, random_layout, logarithms)
    fitted = spots_to_fit(slides, left_out)
    trends, groups = find_trends(fitted, settings, layout, one_design)
    if not random_layout:
        check_plates(fitted, trends, groups, settings, logarithms)
    return decompose(values, fitted, trends, lost, groups)


def _from_references(
    values: Float[np.ndarray, "*slides rows cols"],
    lost: Bool[np.ndarray, "plates rows cols"],
    left_out: Bool[np.ndarray, "plates rows cols"],
    reference: ArrayLike,
    random_layout: bool,
    logarithms: bool,
) -> Detrended:
    plates, kinds = values.reshape(lost.shape), np.asarray(reference)
    if kinds.shape not in (lost.shape, lost.shape[1:]) or kinds.dtype.kind not in "biu":
        raise InputError(
            f"reference must be True or False with shape {lost.shape[1:]}, not {kinds.dtype} {kinds.shape}"
        )
    require(lost[0].size <= _MOST_REFERENCES, f"reference is for plates of up to {_MOST_REFERENCES:,} wells")
    kinds = np.broadcast_to(kinds.astype(int), lost.shape)
    fitted = spots_to_fit(plates, left_out | (kinds <= 0), _FEWEST_REFERENCES, "reference wells")
    trends = list(map(reference_trend, fitted, kinds, strict=True))
    means = np.array([trend.mean for trend in trends])
    finite = np.where(np.isfinite(plates), plates, np.nan)
    unlike = beyond_artefacts(means, doublings(finite, logarithms)) & (not random_layout)
    for number in np.flatnonzero(unlike):
        trends[number] = Trend(0 * means[number], np.square(means[number]))
    result = decompose(values, fitted, trends, lost, np.arange(len(plates)))
    # Wells that are alike by design are not wiped out.
    unrecoverable = (lost | np.isinf(plates)).reshape(values.shape)
    return replace(result, unlike_references=unlike, unrecoverable=unrecoverable)


def check_plates(
    fitted: SlideStack,
    trends: list[Trend],
    groups: Int[np.ndarray, " slides"],
    method: SlideMethod,
    logarithms: bool,
) -> None:
    """Refuse to remove a plate's layout. What a group shares, and keeps, is in no danger."""
    if not is_plate(fitted.shape[1:]):
        return
    means, exposed = np.array([trend.mean for trend in trends]), fitted.copy()
    if isinstance(method, Multiscale) and not method.remove_shared:
        for group in np.flatnonzero(np.bincount(groups) > 1):
            exposed[groups == group] -= median_of((fitted - means)[groups == group])
    refuse_designs(exposed, means, doublings(fitted, logarithms))


def as_slides(log_intensities: ArrayLike) -> Float[np.ndarray, "*slides rows cols"]:
    try:
        given: Any = np.ma.asarray(log_intensities)
    except ValueError:
        raise InputError("slides must all have one shape; fill the smaller ones with NaN") from None
    require(given.dtype.kind in "fiu", f"log intensities must be real numbers, not {given.dtype}")
    if given.ndim not in (2, 3) or not given.size:
        raise InputError(f"slides must be (rows, cols) or (slides, rows, cols), not {given.shape}")
    if given.shape[-2] * given.shape[-1] > MAX_CELLS:
        raise InputError(f"a slide may have {MAX_CELLS:,} cells, not {given.shape[-2]} x {given.shape[-1]}")
    return given.astype(float).filled(np.nan)


def as_layout(probes: ArrayLike | None, spacing: tuple[float, float], shape: tuple[int, ...]) -> SlideLayout:
    if np.shape(spacing) != (2,) or not all(0 < step < np.inf for step in spacing):
        raise InputError(f"spacing must be two positive distances, not {spacing}")
    if probes is None:
        return SlideLayout(np.full(shape, -1), spacing)
    ids = np.asarray(probes)
    if ids.ndim == 3 and (ids.astype(str) == ids[0].astype(str)).all():
        ids = ids[0]
    if ids.shape != shape:
        raise InputError(f"probes must have a slide's shape, {shape}, and serve every slide, not {ids.shape}")
    if ids.dtype.kind in "fiu":
        known = ids >= 0
    else:
        ids = np.array(list(map(str, ids.ravel().tolist())), np.dtypes.StringDType()).reshape(shape)
        known = (ids != "") & (ids != "None") & (ids != "nan") & (ids != "<NA>")
    _, codes, counts = np.unique(ids[known], return_inverse=True, return_counts=True)
    copies = np.full(shape, -1)
    copies[known] = np.where(counts[codes] > 1, codes, -1)
    return SlideLayout(copies, spacing)


def as_mask(exclude: Any, shape: tuple[int, ...]) -> Bool[np.ndarray, "slides rows cols"]:
    mask = np.zeros(shape, bool) if exclude is None else np.asarray(exclude)
    if mask.shape not in (shape, shape[1:]) or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"exclude must be True or False with shape {shape[1:]}, not {mask.dtype} {mask.shape}"
        )
    return np.broadcast_to(mask.astype(bool), shape)


def spots_to_fit(
    slides: SlideStack,
    left_out: Bool[np.ndarray, "slides rows cols"],
    fewest: int = FEWEST_SPOTS,
    what: str = "spots",
) -> SlideStack:
    """The slides with NaN at every spot that has no say, such as the logarithm of zero."""
    fitted = np.where(left_out | ~np.isfinite(slides), np.nan, slides)
    for number, count in enumerate((~np.isnan(fitted)).sum((1, 2))):
        if count < fewest:
            raise TooFewSpots(number, f"has {count} {what} to fit; a trend needs {fewest}")
    return fitted


def find_trends(
    fitted: SlideStack, method: SlideMethod, layout: SlideLayout, one_design: bool = False
) -> tuple[list[Trend], Int[np.ndarray, " slides"]]:
    """Each slide's trend, and the groups that were corrected together."""
    if isinstance(method, BlockGP):  # its parts already fill the cores
        return [method.trend(slide, layout) for slide in fitted], np.arange(len(fitted))
    if not (isinstance(method, Multiscale) and method.together):
        return _own_trends(fitted, method, layout), np.arange(len(fitted))
    groups = np.zeros(len(fitted), int) if one_design else design_groups(fitted)
    sizes = np.bincount(groups)
    alone = np.flatnonzero(sizes[groups] == 1)
    trends = dict(zip(alone, _own_trends(fitted[alone], method, layout), strict=True))
    for group in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(groups == group)
        trends |= dict(zip(members, _group_trends(fitted[members], method, layout), strict=True))
    return [trends[number] for number in range(len(fitted))], groups


def _own_trends(slides: SlideStack, method: SlideMethod, layout: SlideLayout) -> list[Trend]:
    if len(slides) and isinstance(method, Multiscale) and is_plate(slides.shape[1:]):
        return plate_trends(slides, method.scales)
    return for_each_slide(lambda slide: method.trend(slide, layout), slides)


def _group_trends(slides: SlideStack, method: Multiscale, layout: SlideLayout) -> list[Trend]:
    templated = layout._replace(print_order=False)
    if is_plate(slides.shape[1:]):
        trends = joint_plate_trends(slides, lambda plates: plate_trends(plates, method.scales))
    else:
        trends = joint_trends(slides, lambda values, template: method.trend(values, templated, template))
    corrected = slides - [trend.mean for trend in trends]
    if method.remove_shared:
        shared = method.trend(median_of(corrected - np.nanmedian(corrected, (1, 2), keepdims=True)), layout)
        return [trend.plus(shared) for trend in trends]
    unasked = method.remove_shared is None and not is_plate(slides.shape[1:])
    if not (share := unasked and doubt(np.array([trend.mean for trend in trends]), corrected)):
        return trends
    # A single slide's fit recovers only most of an artefact, so of two slides neither takes all of the blame.
    hedge = (
        _HEDGE * (len(slides) == 2) * local_mean(np.mean([trend.mean for trend in trends], axis=0), _BROAD)
    )
    rests = _own_trends(corrected + hedge, method, layout)
    return [
        trend.plus(rest._replace(mean=rest.mean - hedge), share)
        for trend, rest in zip(trends, rests, strict=True)
    ]


def decompose(
    values: Float[np.ndarray, "*slides rows cols"],
    fitted: SlideStack,
    trends: list[Trend],
    lost: Bool[np.ndarray, "slides rows cols"],
    groups: Int[np.ndarray, " slides"],
) -> Detrended:
    slides = values.reshape(fitted.shape)
    spatial = np.where(np.isnan(slides), np.nan, [trend.mean for trend in trends])
    spatial -= np.nanmean(spatial, axis=(1, 2), keepdims=True)
    noise = np.array([spread(slide) for slide in fitted - spatial])
    finite = np.where(np.isfinite(slides), slides, np.nan)
    lost = (
        lost | np.isinf(slides) | [obliterated(*parts) for parts in zip(finite, spatial, noise, strict=True)]
    )
    std = None
    if trends[0].variance is not None:
        std = np.where(np.isnan(slides), np.nan, np.sqrt(np.array([trend.variance for trend in trends])))
    return Detrended(
        spatial=spatial.reshape(values.shape),
        independent=(slides - spatial).reshape(values.shape),
        spatial_std=None if std is None else std.reshape(values.shape),
        noise_std=noise if values.ndim == 3 else float(noise[0]),
        unrecoverable=lost.reshape(values.shape),
        groups=groups,
        unlike_references=np.zeros(len(slides), bool),
    )
