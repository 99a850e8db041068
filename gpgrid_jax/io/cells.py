"""A table's text, kept as a string per row. Making an object of every cell would take most of the time."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.io.numbers import MISSING, TEXT

_CHUNK_CELLS = 500_000
_MANY_NUMBERS = 2_000_000  # from here on pandas, three times quicker than NumPy, repays its import


def joined(cells: list[str]) -> str:
    """One row of `Cells`: tabs between the cells, and NUL, which no text has, for a tab inside one."""
    row = "\t".join(cells)
    return row if row.count("\t") < len(cells) else "\t".join(cell.replace("\t", "\0") for cell in cells)


@dataclass(frozen=True, eq=False)
class Cells:
    """Index it like a 2-D array to get an array of text. Rows are cut, or padded with "", to `width`."""

    rows: list[str]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.width

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self.rows)))

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, int | np.integer):
            return np.array(_flat([self.rows[rows]], self.width), TEXT)[columns]
        if not isinstance(rows, slice):
            return self[:][key]
        wanted, lines = np.arange(self.width)[columns], self.rows[rows]
        if not wanted.ndim:
            return np.array(_column(lines, int(wanted)), TEXT)
        reach = int(wanted.max(initial=0)) + 1
        cells, step = np.empty((len(lines), len(wanted)), TEXT), 1 + _CHUNK_CELLS // reach
        for start in range(0, len(lines), step):
            chunk = np.array(_flat(lines[start : start + step], reach), object)
            cells[start : start + step] = chunk.reshape(-1, reach)[:, wanted]
        return cells

    def floats(self, columns: Int[np.ndarray, " n"], mark: str) -> Float[np.ndarray, "rows n"] | None:
        """Columns of plain numbers with this decimal mark, or None if any cell is something else."""
        try:
            if len(self.rows) * len(columns) >= _MANY_NUMBERS or mark != ".":
                values = _with_pandas(self.rows, columns, mark)
            else:
                values = np.loadtxt(self.rows, delimiter="\t", comments=None, usecols=list(columns), ndmin=2)
        except (ValueError, KeyError):  # the second if the first row is short
            return None
        return values if len(values) == len(self.rows) else None  # a cell may hold a line break


def _with_pandas(rows: list[str], columns: Int[np.ndarray, " n"], mark: str) -> np.ndarray:
    import pandas as pd

    frame = pd.read_csv(
        io.BytesIO("\n".join(rows).encode()),
        sep="\t",
        header=None,
        usecols=columns,
        dtype=float,
        decimal=mark,
        keep_default_na=False,
        na_values=["NaN", *(form for word in MISSING for form in (word, word.upper(), word.title()))],
        quoting=csv.QUOTE_NONE,
    )
    return np.require(frame[columns], requirements="W")


def _flat(rows: list[str], width: int) -> list[str]:
    """The first `width` cells of each row, one after another."""
    cells: list[str] = []
    for row in rows:
        own = row.split("\t", width)
        if len(own) != width:
            own[width:] = [""] * (width - len(own))
        cells += [cell.replace("\0", "\t") for cell in own] if "\0" in row else own
    return cells


def _column(rows: list[str], column: int) -> list[str]:
    try:
        return [row.split("\t", column + 1)[column].replace("\0", "\t") for row in rows]
    except IndexError:
        return _flat(rows, column + 1)[column :: column + 1]
