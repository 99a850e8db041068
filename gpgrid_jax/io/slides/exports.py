"""The plates of a reader's export as one long table, with a row for each well of each measurement."""

import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np

from gpgrid_jax.io.cells import Cells
from gpgrid_jax.io.numbers import is_missing, is_number
from gpgrid_jax.io.slides.grids import PlateGrid
from gpgrid_jax.io.slides.positions import MEASUREMENT, SHEET, TITLE
from gpgrid_jax.io.tables import Table

# Grids of numbers that the user typed in, and no detector measured.
_SETTINGS = re.compile(r"(?i)layout|plate ?map|dilution|conc/dil|standard conc")
_NAMES_A_PLATE = re.compile(r"(?i)\W*(plate|barcode|rep)(?! ?(reader|type))")
_TIME = re.compile(r"\d+(:\d\d){1,3}([.,]\d+)?")


def is_measured(grid: PlateGrid) -> bool:
    cells = [well.cell for well in grid.wells if not is_missing(well.cell)]
    numbers = (cell for cell in cells if is_number(cell))
    over_a_quarter = any(itertools.islice(numbers, len(cells) // 4, None))
    return over_a_quarter and not _SETTINGS.search(f"{grid.title} {grid.label}")


def grid_table(path: Path, grids: list[PlateGrid]) -> Table:
    """A plate's number counts the grids of one measurement. A grid of words above gives its contents."""
    counts, rows, lines = Counter[tuple[str, str]](), [], []
    contents: dict[tuple[str, str], str] = {}
    for before, grid in zip([None, *grids], grids, strict=False):
        if before and before.sheet != grid.sheet:
            contents = {}
        if not is_measured(grid):
            words = {well[:2]: well.cell for well in grid.wells if not is_missing(well.cell)}
            contents = words if words and not any(map(is_number, words.values())) else contents
            continue
        title, measurement = _title_and_measurement(grid)
        counts[grid.sheet, measurement] += 1
        plate = grid.sheet, str(counts[grid.sheet, measurement]), title, measurement
        rows += [
            (*plate, row, column, contents.get((row, column), ""), cell)
            for row, column, cell, _ in grid.wells
        ]
        lines += [well.line for well in grid.wells]
    names, cells = (
        [SHEET, "plate", TITLE, MEASUREMENT, "row", "column", "content", "value"],
        np.array(rows, object),
    )
    # A column that is the same for every well says nothing.
    kept = [
        n
        for n, name in enumerate(names)
        if name in ("row", "column", "value") or (cells[:, n] != cells[0, n]).any()
    ]
    return Table(path, [names[n] for n in kept], Cells.of(cells[:, kept]), np.array(lines))


def _title_and_measurement(grid: PlateGrid) -> tuple[str, str]:
    """What tells a plate from others that were read in the same way, and what that way is."""
    if _NAMES_A_PLATE.match(grid.label):
        return grid.label, ""
    if _NAMES_A_PLATE.match(grid.title):
        return grid.title, grid.label
    if _TIME.fullmatch(grid.label):  # one of a series of readings
        return grid.label, f"{grid.title} (over time)".strip()
    named = grid.label and not grid.label.startswith("#")
    return "", grid.label if named else f"{grid.title} {grid.label}".strip()
