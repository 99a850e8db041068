"""Put the slides of many files on shared grids, matched by position and never by row order."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from gpgrid_jax.errors import concerning
from gpgrid_jax.io.slides.record import Marks, Slide, SlideFile
from gpgrid_jax.slides.layout import Placement, codes_of, lay_out

_LEAST_OVERLAP = 0.8
_LEAST_AGREEMENT = 0.95  # not all: spreadsheets turn a few gene names into dates


class Image(NamedTuple):
    """What is corrected as one: a slide of a file in one channel, or in its red and green."""

    file: SlideFile
    slide: Slide
    channels: tuple[int, ...]

    @property
    def label(self) -> str:
        """What tells it from the file's other images."""
        several = len(self.channels) < len(self.file.channels)
        return f"{self.slide.label} {self.file.channels[self.channels[0]].column if several else ''}".strip()

    @property
    def name(self) -> str:
        return f"{self.file.path} {self.label}".strip()

    def keys(self) -> Int[np.ndarray, "spots 4"]:
        return np.hstack([self.slide.positions.block, self.slide.positions.within])

    def probes(self) -> list[str]:
        probe = self.file.marks.probe
        return (probe if len(self.file.slides) == 1 else probe[self.slide.rows]).tolist()

    def linear(self) -> list[bool]:
        return [bool(self.file.channels[channel].linear[self.slide.rows[0]]) for channel in self.channels]

    def measurement(self) -> str:
        """What tells it from the plate's other readings."""
        return self.slide.measurement or self.file.channels[self.channels[0]].column * (
            len(self.file.channels) > len(self.channels)
        )


class Batch(NamedTuple):
    """Images that could be of one design, each with its own spots' places on one grid."""

    images: list[Image]
    layouts: list[Placement]

    @property
    def is_plate(self) -> bool:
        return self.images[0].slide.is_plate

    def log2(self, channel: int) -> np.ndarray:
        return np.array(
            [
                layout.grid(image.file.channels[image.channels[channel]].log2(image.slide.rows))
                for image, layout in zip(self.images, self.layouts, strict=True)
            ]
        )

    def marks(self, of: Callable[[Marks], np.ndarray], fill: Any = False) -> np.ndarray:
        """Something that the files say of each spot, as (images, rows, cols)."""
        marks = {file: of(file.marks) for file in {image.file for image in self.images}}
        pairs = zip(self.images, self.layouts, strict=True)
        return np.array([at.grid(marks[image.file][image.slide.rows], fill) for image, at in pairs])

    def probes(self) -> Int[np.ndarray, "rows cols"]:
        """A code for each spot's probe, or -1."""
        if not (self.images[0].file.marks.probe != "").any():
            return np.full(self.layouts[0].shape, -1)
        codes = {"": -1}
        numbers = [codes.setdefault(probe, len(codes)) for probe in self.images[0].probes()]
        return self.layouts[0].grid(np.array(numbers), -1)


class _Spots:
    """An image's kind of values, and hashes of its positions, without and with their probes."""

    def __init__(self, image: Image) -> None:
        positions = image.slide.positions
        measurement = image.measurement() if image.slide.is_plate else ""
        referenced = bool(image.file.marks.reference[image.slide.rows].any())
        self.kind = image.linear(), positions.points is None, positions.wells, measurement, referenced
        self.image = image

    @cached_property
    def hashes(self) -> tuple[set[int], set[int]]:
        keys = self.image.keys().T.tolist()
        return set(map(hash, zip(*keys, strict=True))), set(
            map(hash, zip(*keys, self.image.probes(), strict=True))
        )

    def alike(self, other: "_Spots") -> bool:
        """Whether they have one kind of values, at mostly the same positions, and the same probes there."""
        if self.kind != other.kind:
            return False
        if (
            np.array_equal(self.image.keys(), other.image.keys())
            and self.image.probes() == other.image.probes()
        ):
            return True
        (places, probes), (other_places, other_probes) = self.hashes, other.hashes
        least = _LEAST_OVERLAP * max(len(places), len(other_places))
        agreeing = len(probes & other_probes) / _LEAST_AGREEMENT
        return agreeing > least and least <= len(places & other_places) < agreeing


def batches_of(files: list[SlideFile]) -> list[Batch]:
    images = list(images_of(files))
    if len(images) == 1:
        return [Batch(images, _layouts(images))]
    designs: dict[_Spots, list[Image]] = {}
    for image in images:
        spots = _Spots(image)
        designs.setdefault(next(filter(spots.alike, designs), spots), []).append(image)
    return [Batch(members, _layouts(members)) for members in designs.values()]


def images_of(files: list[SlideFile]) -> Iterator[Image]:
    for file in files:
        for slide in file.slides:
            sets = [(0, 1)] if file.two_colour else [(channel,) for channel in range(len(file.channels))]
            yield from (Image(file, slide, channels) for channels in sets)


def _layouts(images: list[Image]) -> list[Placement]:
    """One grid for all their positions. Slides sit differently in the scanner, so each is aligned first."""
    keys = np.vstack([image.keys() for image in images])
    codes = codes_of(keys)
    own = np.split(codes, np.cumsum([len(image.slide.rows) for image in images])[:-1])
    union = np.empty((codes.max() + 1, 4), int)
    union[codes] = keys
    points = np.full((len(union), 2), np.nan)
    for image, at in zip(images, own, strict=True):
        if (measured := image.slide.positions.points) is not None:
            known = ~np.isnan(points[at, 0])
            shift = np.median(points[at[known]] - measured[known], axis=0) if known.any() else 0
            points[at[~known]] = measured[~known] + shift
    with concerning(images[0].file.path):
        layout = lay_out(union[:, :2], union[:, 2:], None if np.isnan(points).any() else points)
    return [layout._replace(cells=layout.cells[at]) for at in own]
