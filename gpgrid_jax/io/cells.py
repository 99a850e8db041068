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
            return np.array(_split([self.rows[rows]], self.width)[0], TEXT)[columns]
        if not isinstance(rows, slice):
            return self[:][key]
        wanted, lines = np.arange(self.width)[columns], self.rows[rows]
        reach = int(wanted.max(initial=0)) + 1
        cells, step = np.empty((len(lines), *wanted.shape), TEXT), 1 + _CHUNK_CELLS // reach
        for start in range(0, len(lines), step):
            split = _split(lines[start : start + step], reach)
            if wanted.ndim:
                cells[start : start + step] = np.array(split, object)[:, wanted]
            else:
                cells[start : start + step] = [row[-1] for row in split]
        return cells

    def floats(self, columns: Int[np.ndarray, " n"], mark: str) -> Float[np.ndarray, "rows n"] | None:
        """Columns of plain numbers with this decimal mark, or None if any cell is something else."""
        import pandas as pd

        try:
            frame = pd.read_csv(
                io.BytesIO("\n".join(self.rows).encode()),
                sep="\t",
                header=None,
                usecols=columns,
                dtype=float,
                decimal=mark,
                keep_default_na=False,
                na_values=["NaN", *(form for word in MISSING for form in (word, word.upper(), word.title()))],
                quoting=csv.QUOTE_NONE,
            )
        except ValueError:
            return None
        return np.array(frame[columns]) if len(frame) == len(self.rows) else None


def _split(rows: list[str], width: int) -> list[list[str]]:
    """The first `width` cells of each row."""
    split = [row.split("\t", width) for row in rows]
    for row, cells in zip(rows, split, strict=True):
        if len(cells) != width:
            cells[width:] = [""] * (width - len(cells))
        if "\0" in row:
            cells[:] = [cell.replace("\0", "\t") for cell in cells]
    return split
