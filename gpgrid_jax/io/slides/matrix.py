"""Matrices without row letters, and arrays, turned into long tables with a row for each spot."""

import io
import itertools
import re
from pathlib import Path

import numpy as np

from gpgrid_jax.errors import InputError
from gpgrid_jax.io.cells import TEXT, Cells
from gpgrid_jax.io.numbers import is_missing, is_number
from gpgrid_jax.io.tables import Sheet, Table
from gpgrid_jax.slides.layout import MAX_CELLS


def array_table(path: Path, content: bytes) -> Table:
    """A .npy file of one slide or a stack."""
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a damaged header fails in NumPy, in Python's parser, or in allocation
        raise InputError(f"{path}: is not a readable .npy file ({type(error).__name__})") from None
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or not 0 < array.size <= MAX_CELLS:
        raise InputError(
            f"{path}: holds {array.dtype} {array.shape}, not up to {MAX_CELLS:,} numbers "
            "as (rows, cols) or (slides, rows, cols)"
        )
    names = ["slide", "row", "column", "value"][3 - array.ndim :]
    labels = [[f"{number}\t" for number in range(1, size + 1)] for size in array.shape]
    places = map("".join, itertools.product(*labels))
    values = itertools.chain.from_iterable(
        row.astype(TEXT).tolist() for row in array.reshape(-1, array.shape[-1])
    )
    return Table(
        path,
        names,
        Cells(list(map(str.__add__, places, values, strict=True)), len(names)),
        np.arange(array.size) + 1,
    )


def plain_table(sheet: Sheet) -> Table:
    """A table that names no positions: a matrix, perhaps with headed rows and columns, or triples."""
    first = sheet.first_row()
    top = [cell.strip() for cell in sheet.cells[first, : sheet.widths[first]].tolist()]
    corner = bool(top) and not is_number(top[0]) and not _steps(top)
    across = _steps(top[corner:])
    if not across and not _all_numbers(top[1:]):
        raise InputError(f"{sheet.path}: has no positions: it needs row and column, x and y, or well names")
    table = sheet.table(first if across else None, first + bool(across))
    if not across and table.cells.width == 3 and all(map(str.isdigit, table.text(slice(2)).ravel().tolist())):
        pairs = table.numbers(slice(2))
        if np.prod(np.ptp(pairs, axis=0) + 1) <= 4 * len(pairs):
            return Table(sheet.path, ["row", "column", "value"], table.cells, table.lines)
    down = _steps(table.text(0).tolist())
    headed = bool(across) and (corner or table.cells.width > len(top))
    if not (headed or _counts(down)):
        down = []
    elif not headed and len(across) == table.cells.width:  # the corner holds a number too
        across = across[1:]
    start = int(headed or bool(down))
    cells = table.cells[: len(down) or None, start : start + len(across) if across else None]
    if min(cells.shape) < 3 or not _all_numbers(cells[0].tolist()):
        raise InputError(f"{sheet.path}: has no positions, and is not a matrix of numbers")
    labels = [_labels(given, size) for given, size in zip((down, across), cells.shape, strict=True)]
    rows, columns = np.indices(cells.shape).reshape(2, -1)
    measured = any(given and not _by_ones(given) for given in (down, across))
    spots = np.column_stack([labels[0][rows], labels[1][columns], cells.ravel()])
    names = ["y", "x", "value"] if measured else ["row", "column", "value"]
    return Table(sheet.path, names, Cells.of(spots), table.lines[rows])


def _all_numbers(cells: list[str]) -> bool:
    return all(is_number(cell) or is_missing(cell) for cell in cells) or 4 * sum(
        map(is_number, cells)
    ) > 3 * len(cells)


def _steps(cells: list[str]) -> list[float]:
    """The numbers in evenly spaced labels such as 3, 4, 5 or V1, V2, V3, before any others such as "Mean"."""
    matches = (re.fullmatch(r"[^\d.,+-]*(-?\d{1,9}(?:[.,]\d+)?)", cell) for cell in cells)
    numbers = [float(match[1].replace(",", ".")) for match in itertools.takewhile(bool, matches) if match]
    steps = np.diff(numbers)
    even = (
        len(numbers) >= max(3, len(cells) - 4)
        and steps[0]
        and np.allclose(steps, steps[0], rtol=0.02, atol=0)
    )
    return numbers if even else []


def _by_ones(numbers: list[float]) -> bool:
    return numbers[0] % 1 == 0 and numbers[1] - numbers[0] == 1


def _counts(numbers: list[float]) -> bool:
    return numbers[:2] in ([0, 1], [1, 2])


def _labels(given: list[float], size: int) -> np.ndarray:
    """Numbers from 0, as pandas writes them, are counted from 1 like those of an array."""
    return np.array(
        [f"{n:.10g}" for n in (given if given and not _counts(given) else range(1, size + 1))], TEXT
    )
