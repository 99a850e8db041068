"""One self-contained page that shows what was removed from each slide, and which slides deserve a look."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from jaxtyping import Bool, Float, Int

from gpgrid_jax.plots.heat_map import COLOURS, heat_map
from gpgrid_jax.slides.api import Detrended
from gpgrid_jax.slides.problem import Grid, SlideStack
from gpgrid_jax.slides.robust import median_of, spread
from gpgrid_jax.slides.scores import copy_spread, z_prime
from gpgrid_jax.slides.together import correlations, design_groups

_LARGE_SHARE = 0.25  # of a slide's variance
_STRONG = 1.5  # the trend's peak over the corrected values' standard deviation
_MANY_LOST = 0.01  # of its spots
_NEGATIVE_AND_POSITIVE = (r"(?i)^(neg|vehicle|reference|dmso)", r"(?i)^pos")


class Maps(NamedTuple):
    """Raw, trend and corrected heat maps of one quantity; each is its title, image and colour range."""

    quantity: str
    panels: list[tuple[str, str, float]]
    trend_std: float
    share: float
    peak: float


class Entry(NamedTuple):
    """One slide. Each pair is a figure before and after, NaN where there is none."""

    name: str
    note: str
    aspect: float
    maps: list[Maps]
    lost: int
    partners: int
    agreement: tuple[float, float]
    copies: tuple[float, float]
    z_prime: tuple[float, float]
    concerns: list[str]
    is_plate: bool


class Known(NamedTuple):
    """What the files say of a stack: `kinds` names each control's sort; `logged`, that we took log2."""

    exclude: Bool[np.ndarray, "slides rows cols"]
    probes: Int[np.ndarray, "rows cols"]
    spacing: tuple[float, float]
    is_plate: bool
    kinds: np.ndarray
    logged: bool


def entries_of(
    names: Sequence[str],
    notes: Sequence[str],
    results: Sequence[Detrended],
    known: Known,
) -> list[Entry]:
    """Entries for a stack of slides, from the result of its one channel, or of its red and green."""
    exclude, probes, spacing = known[:3]
    # On a plate of nothing but references and controls, those are all there is to show.
    exclude = exclude & (~exclude & np.isfinite(results[0].corrected)).any((1, 2), keepdims=True)
    trends = np.array([result.spatial for result in results])
    corrected = np.array([np.where(np.isfinite(r.corrected), r.corrected, np.nan) for r in results])
    quantities = {
        "Values" if len(results) == 1 else "Mean log2 intensity": (corrected.mean(0), trends.mean(0))
    }
    if len(results) == 2:
        quantities["Log2 ratio, red over green"] = corrected[0] - corrected[1], trends[0] - trends[1]
    lost = np.any([r.unrecoverable & np.isfinite(r.corrected) for r in results], axis=0)
    after = np.where(exclude | lost, np.nan, corrected.mean(0))
    before = after + trends.mean(0)
    # The correction has already grouped them, unless it took them singly.
    groups = results[0].groups if np.bincount(results[0].groups).max() > 1 else design_groups(before)
    agreement = np.array([_agreement(stack, groups) for stack in (before, after)]).T
    entries = []
    for i, (name, note) in enumerate(zip(names, notes, strict=True)):
        maps = [
            _maps(title, rest[i], trend[i], exclude[i], lost[i])
            for title, (rest, trend) in quantities.items()
        ]
        count = int(np.sum(lost[i] & ~exclude[i]))
        measured = (
            [corrected[0, i] + trends[0, i], corrected[0, i]] if known.is_plate and len(results) == 1 else []
        )
        concerns = _concerns(
            maps,
            count / np.sum(~exclude[i] & ~np.isnan(trends[0, i])),
            agreement[i, 1],
            agreement[groups == groups[i], 1],
            *(("plates", "wells") if known.is_plate else ("slides", "spots")),
        )
        if results[0].unlike_references[i]:
            concerns = [
                "its reference wells differ by more than an artefact explains, so it is left as it is"
            ]
        entries.append(
            Entry(
                name=name,
                note=note,
                aspect=float(np.clip(probes.shape[1] * spacing[1] / (probes.shape[0] * spacing[0]), 0.1, 10)),
                maps=maps,
                lost=count,
                partners=int(np.sum(groups == groups[i])) - 1,
                agreement=(agreement[i, 0], agreement[i, 1]),
                copies=(copy_spread(before[i], probes), copy_spread(after[i], probes)),
                z_prime=_z_primes(measured, known.kinds[i], known.logged),
                concerns=concerns,
                is_plate=known.is_plate,
            )
        )
    return entries


def _z_primes(measured: list[Grid], kinds: np.ndarray, logged: bool) -> tuple[float, float]:
    """Z' before and after, of the negative and positive controls, or else across the widest gap."""
    names = sorted(set(kinds[np.isfinite(measured[0])].tolist()) - {""}) if measured else []
    if len(names) < 2:
        return np.nan, np.nan
    before, after = np.exp2(measured) if logged else measured
    sides = [[name for name in names if re.search(words, name)] for words in _NEGATIVE_AND_POSITIVE]
    if not all(sides):
        levels = np.array([np.nanmedian(before[kinds == name]) for name in names])
        ordered, gap = [names[n] for n in np.argsort(levels)], np.diff(np.sort(levels)).argmax() + 1
        sides = [ordered[:gap], ordered[gap:]]
    low, high = (np.any([kinds == name for name in side], axis=0) for side in sides)
    return z_prime(before[low], before[high]), z_prime(after[low], after[high])


def _agreement(slides: SlideStack, groups: Int[np.ndarray, " slides"]) -> list[float]:
    """Each slide's mean correlation with the others of its design."""
    spots = slides.reshape(len(slides), -1)
    spots = spots - np.nansum(spots, 1, keepdims=True) / np.maximum(
        (~np.isnan(spots)).sum(1, keepdims=True), 1
    )
    partners = (groups == groups[:, None]) & ~np.eye(len(slides), dtype=bool)
    return (
        (correlations(spots)[0] * partners).sum(1) / np.where(partners.any(1), partners.sum(1), np.nan)
    ).tolist()


def _maps(quantity: str, corrected: Grid, trend: Grid, exclude: np.ndarray, lost: np.ndarray) -> Maps:
    raw, fitted = corrected + trend, ~exclude & ~np.isnan(corrected)
    centre, reach = median_of(raw[fitted]), 3 * spread(raw[fitted]) or 1.0
    before, after = raw[fitted].var(), corrected[fitted].var()
    sizes = np.sort(np.abs(trend[fitted]))
    # Quantiles, at a tenth of the cost of a call to `np.quantile`.
    high, highest = np.interp([0.995, 0.998], np.linspace(0, 1, len(sizes)), sizes).tolist()
    # The trend has its own colours, but a negligible one must still look negligible.
    trend_reach = max(high, reach / 10)
    panels = [
        ("Raw", heat_map(raw - centre, reach), reach),
        ("Trend", heat_map(trend, trend_reach), trend_reach),
        ("Corrected", heat_map(corrected - centre, reach, lost), reach),
    ]
    share = 1 - after / before if before else 0.0
    peak = highest / (float(after) ** 0.5 or 1.0)
    return Maps(quantity, panels, float(trend[fitted].std()), max(float(share), 0.0), peak)


def _concerns(
    maps: list[Maps],
    lost: float,
    agreement: float,
    peers: Float[np.ndarray, " slides"],
    slides: str,
    spots: str,
) -> list[str]:
    concerns = [
        f"the trend was {m.share:.0%} of the variance ({m.quantity.lower()})"
        for m in maps
        if m.share > _LARGE_SHARE
    ]
    if not concerns and any(m.peak > _STRONG for m in maps):
        concerns.append("it has a strong local artefact")
    if lost > _MANY_LOST:
        concerns.append(f"{lost:.1%} of the {spots} cannot be recovered")
    if len(peers) > 2 and 1 - agreement > 1.5 * (1 - np.median(peers)):
        concerns.append(f"it still differs from the other {slides} of its design")
    return concerns


def render_report(entries: list[Entry], method: str) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    ramp = ", ".join(f"rgb{colour}" for colour in COLOURS)
    slide, spot = ("plate", "well") if all(entry.is_plate for entry in entries) else ("slide", "spot")
    controls = any(np.isfinite(entry.z_prime[0]) for entry in entries)
    return template.render(
        controls=controls, slide=slide, spot=spot, entries=entries, method=method, ramp=ramp
    )
