"""What the readers make of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from gpgrid_jax.slides.layout import Cells, Points, is_plate

Scale = Literal["auto", "linear", "log"]
Mask = Bool[np.ndarray, " rows"]


class Positions(NamedTuple):
    """Where a table's rows lie: block, row and column in it, physical y and x, and by which columns."""

    block: Cells
    within: Cells
    points: Points | None
    source: str
    wells: bool = False

    def take(self, rows: np.ndarray) -> "Positions":
        points = None if self.points is None else self.points[rows]
        return self._replace(block=self.block[rows], within=self.within[rows], points=points)


class Channel(NamedTuple):
    """One column of measurements. `linear` marks values to be logged, and `remark` words such as OVRFLW."""

    column: str
    values: Float[np.ndarray, " rows"]
    linear: Mask
    remark: Mask

    def log2(self, rows: Int[np.ndarray, " spots"]) -> Float[np.ndarray, " spots"]:
        """One slide's values to detrend: NaN where missing, and minus infinity where not positive."""
        with np.errstate(divide="ignore"):
            return np.log2(np.maximum(self.values[rows], 0)) if self.linear[rows[0]] else self.values[rows]


class Marks(NamedTuple):
    """What the file says of each spot. A probe of "" is unknown.

    Attributes:
        kind: What sort of control a spot is, in the file's own words, or "".
        reference: A number from 1 for each kind of reference well, and 0 for other spots.
    """

    probe: np.ndarray
    control: Mask
    bad: Mask
    saturated: Mask
    kind: np.ndarray
    reference: Int[np.ndarray, " rows"]

    def unfitted(self) -> Mask:
        return self.control | self.bad | self.saturated


class Slide(NamedTuple):
    """One slide or plate of a file: its name there ("" if it is alone), its rows, and their positions.

    `measurement` names what was read from the plate, where the file says, and `names` are the plate's own.
    """

    label: str
    rows: Int[np.ndarray, " spots"]
    positions: Positions
    measurement: str = ""
    names: tuple[str, ...] = ()

    @property
    def is_plate(self) -> bool:
        block, within = self.positions.block, self.positions.within
        alone = bool((block == block[0]).all())
        return alone and (self.positions.wells or is_plate(tuple((np.ptp(within, axis=0) + 1).tolist())))


@dataclass(frozen=True, eq=False)
class SlideFile:
    """A file's spots. With `two_colour`, `channels` are red and green; otherwise each stands alone.

    `text` holds each row as it will be written, which takes far less memory than its cells.
    """

    path: Path
    format: str
    names: list[str]
    text: list[str]
    slides: list[Slide]
    channels: list[Channel]
    two_colour: bool
    marks: Marks
    encoding: str = "utf-8"
    unread_sheets: tuple[str, ...] = ()

    def measurements(self) -> str:
        """The names of an export's measurements, for messages; "" if it has only one."""
        names = list(dict.fromkeys(slide.measurement for slide in self.slides))
        return ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30) if len(names) > 1 else ""
