"""Detrend each of a pair of replicates without the other, and score how well they then agree."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np

from gpgrid_jax.errors import Range
from gpgrid_jax.slides import scores
from gpgrid_jax.slides.api import PRESETS as PRESETS
from gpgrid_jax.slides.api import detrend
from gpgrid_jax.slides.artefacts import KINDS, artificial_artefact
from gpgrid_jax.slides.problem import Grid
from gpgrid_jax.sweep.slides import Slides
from gpgrid_jax.sweep.task import Row, Task
from gpgrid_jax.sweep.timing import timed

Correction = tuple[Grid, dict[str, float]]


@dataclass(frozen=True)
class Detrend(Task):
    data: Slides
    method: Any
    artefact: Literal["none", *KINDS]  # type: ignore[valid-type]
    templates: Annotated[int, Range(0)]
    probes: bool

    case_column = "pair"
    metric = "gain"

    def cases(self) -> list[str]:
        return [f"{first}-{second}" for first, second in self.data.experiment.replicate_pairs]

    def run(self, case: str) -> Row:
        log2, _, slide, is_control, probe = self.data.experiment
        pair = list(map(int, case.split("-")))
        others = tuple(np.flatnonzero(~np.isin(slide, slide[pair]))[: self.templates].tolist())
        first, second = np.where(is_control, np.nan, log2[pair])
        trend, times = self._correction(pair[0], others)
        if self.artefact == "none":
            corrected = first - trend, second - self._correction(pair[1], others)[0]
            row: Row = {"one_sided_gain": scores.one_sided_gain((first, second), corrected)}
        else:  # as in the thesis, the clean replicate is left alone
            first = first + self._added
            corrected = first - trend, second
            row = {"rms_error": scores.recovery_error(trend, self._added)}
        return {
            "raw_correlation": scores.correlation(first, second),
            "correlation": scores.correlation(*corrected),
            "gain": scores.replicate_gain((first, second), corrected),
            **row,
            "copy_spread": scores.copy_spread(corrected[0], probe),
            **times,
        }

    @cached_property
    def _added(self) -> Grid:
        shape = self.data.experiment.probe.shape
        return (
            np.zeros(shape)
            if self.artefact == "none"
            else artificial_artefact(self.artefact, shape, self.seed)
        )

    @cached_property
    def _finished(self) -> dict[tuple[int, ...], Correction]:
        return {}

    def _correction(self, image: int, others: tuple[int, ...]) -> Correction:
        """An image is in many pairs, but is detrended once for each set of templates."""
        if (image, *others) not in self._finished:
            log2, _, _, is_control, probe = self.data.experiment
            slides = np.array([log2[image] + self._added, *log2[list(others)]])
            self._finished[image, *others] = timed(
                lambda: detrend(slides, self.method, probe if self.probes else None, is_control).spatial[0]
            )
        return self._finished[image, *others]
