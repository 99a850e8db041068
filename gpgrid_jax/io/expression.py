"""Expression tables: delimited text, xlsx, GCT and GEO series matrices, with genes in the rows."""

import gzip
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.atomic import atomic_write
from gpgrid_jax.io.cells import TEXT, Cells
from gpgrid_jax.io.labels import is_cls
from gpgrid_jax.io.numbers import is_missing, is_number
from gpgrid_jax.io.sample_columns import like_samples, named_columns, named_labels
from gpgrid_jax.io.tables import Sheet, Table, as_text, name_key, read_sheet

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".tab": "\t", ".gct": "\t"}
_GENE_HEADING = re.compile(r"|x|.*(gene|probe|symbol|name|feature|transcript|entrez|ensembl).*|.*id|idref")
_SUMMARY = re.compile(r"(grand|column)?(totals?|sum|mean|average|median)")


@dataclass(frozen=True, eq=False)
class Expression:
    """A table whose columns are samples, where `is_sample`, or else the genes' labels.

    Attributes:
        header: The columns' names, and below them any rows about the samples, such as their units.
        footer: Rows below the genes that sum them up.
        kept: The columns of numbers that were taken for labels.
    """

    header: np.ndarray
    is_sample: Bool[np.ndarray, " columns"]
    labels: np.ndarray
    values: Float[np.ndarray, "genes samples"]
    footer: np.ndarray
    kept: tuple[str, ...] = ()
    encoding: str = "utf-8"

    @property
    def samples(self) -> list[str]:
        return self.header[0, self.is_sample].tolist()

    def names(self) -> list[list[str]]:
        """Each column of labels, any of which may name the genes. Row numbers come last."""
        columns = [np.strings.strip(column).tolist() for column in self.labels.T]
        return sorted(columns, key=are_row_numbers)

    def frame(self, genes: list[str] | None = None) -> pd.DataFrame:
        return pd.DataFrame(self.values, genes or self.names()[0], self.samples, copy=False)


def are_row_numbers(names: list[str]) -> bool:
    return any(all(name == str(i) for i, name in enumerate(names, start)) for start in (0, 1))


def read_expression(path: Path, samples: Sequence[str] = ()) -> Expression:
    """Read by content, whatever the file's name. `samples` are patterns for the columns to take as such."""
    sheet = read_sheet(path)
    return replace(_from_sheet(sheet, samples), encoding=sheet.encoding)


def _from_sheet(sheet: Sheet, samples: Sequence[str]) -> Expression:
    path = sheet.path
    require(not is_cls(sheet), f"{path}: is a CLS file of sample labels, not an expression table")
    marks = np.strings.lower(np.strings.strip(sheet.cells[:, 0]))
    gct = np.flatnonzero(np.isin(marks[:20], ["#1.2", "#1.3"]))
    require(
        list(map(name_key, sheet.cells[0, :2].tolist())) != ["description", "accession"]
        or len(marks) < 3
        or not marks[2].isdigit(),
        f"{path}: RES files are not read; convert it to GCT",
    )
    if len(gct):
        return _from_gct(sheet, int(gct[0]), samples)
    if np.strings.startswith(marks, "!series_").any():
        return _from_table(_series_table(sheet, marks), samples)
    first = sheet.first_row()
    while (
        first + 2 < len(marks) and marks[first].startswith("#") and not _has_numbers(sheet.cells[first + 1])
    ):
        first += 1
    return _from_table(sheet.table(first) if _is_header(sheet, first) else sheet.table(None, first), samples)


def _has_numbers(row: np.ndarray) -> bool:
    return any(is_number(cell) or cell.upper() in ("NA", "NAN") for cell in row[1:].tolist())


def _is_header(sheet: Sheet, row: int) -> bool:
    """Samples may be named by numbers, such as times. Those rise, or follow a heading such as "gene"."""
    corner, *cells = sheet.cells[row, : sheet.widths[row]].tolist()
    cells = [cell for cell in cells if not is_missing(cell)]
    if row + 1 < len(sheet.cells) and _like_a_gene(corner, cells, sheet.cells[row + 1, 1:].tolist()):
        return False
    numbers = cells[-max(1, len(cells) // 2) :]
    if not all(map(is_number, numbers)) or (
        _GENE_HEADING.fullmatch(name_key(corner)) and not corner[-1:].isdigit()
    ):
        return True
    return (
        len(cells) > 2
        and all(map(str.isdigit, cells))
        and bool((np.diff([int(c) for c in cells]) == 1).all())
    )


def _like_a_gene(corner: str, cells: list[str], below: list[str]) -> bool:
    """Whether a row has measurements and words just where the next has, as with calls such as P and A."""
    measured = any(is_number(cell) and not cell.isdigit() for cell in cells)
    alike = list(map(is_number, cells)) == [is_number(cell) for cell in below if not is_missing(cell)]
    return measured and alike and not _GENE_HEADING.fullmatch(name_key(corner))


def _series_table(sheet: Sheet, marks: np.ndarray) -> Table:
    begin, end = (np.flatnonzero(marks == f"!series_matrix_table_{word}") for word in ("begin", "end"))
    require(len(begin) and len(end), f"{sheet.path}: this series matrix is cut short: its table does not end")
    require(
        end[0] > begin[0] + 2,
        f"{sheet.path}: this series matrix has no table; GEO keeps the values of such a series, "
        "usually sequencing, in its supplementary files",
    )
    return sheet.table(int(begin[0]) + 1, stop=int(end[0]))


def _from_gct(sheet: Sheet, at: int, patterns: Sequence[str]) -> Expression:
    sizes = " ".join(sheet.cells[at + 1 : at + 2].ravel().tolist()).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)) or len(sheet.cells) < at + 3:
        raise InputError(f"{sheet.path}: a GCT file needs its numbers of rows and columns, then a header")
    genes, samples, gene_notes, sample_notes = [*map(int, sizes), 1, 0][:4]
    table = sheet.table(at + 2, start=at + 3 + sample_notes)
    found = (len(table.cells), len(table.names) - 1 - gene_notes)
    require(
        found == (genes, samples) and samples,
        f"{sheet.path}: declares {genes} genes and {samples} samples, but holds {found[0]} and {found[1]}",
    )
    notes = sheet.cells[at + 3 : at + 3 + sample_notes, : len(table.names)]
    is_sample = np.arange(len(table.names)) > gene_notes
    if patterns:
        is_sample &= named_columns(table, patterns)
    return _assemble(table, is_sample, notes, notes[:0])


def _from_table(table: Table, patterns: Sequence[str]) -> Expression:
    is_sample = np.zeros(len(table.names), bool)
    spread = table.cells[:: 1 + len(table.cells) // 50]
    for column in range(len(table.names)):
        cells = [cell for cell in spread[:, column].tolist() if not is_missing(cell)]
        cells = cells or [cell for cell in table.cells[:, column].tolist() if not is_missing(cell)]
        words = sum(not is_number(cell) and "inf" not in cell.lower()[:4] for cell in cells)
        is_sample[column] = 2 * words <= len(cells)
    # Whole numbers in the first column name the genes, unless words elsewhere do and it has a sample's name.
    first = table.text(0).tolist()
    if all(re.fullmatch(r"\d+(\.0)?", cell) or is_missing(cell) for cell in first):
        named = _GENE_HEADING.fullmatch(name_key(table.names[0])) or are_row_numbers(first)
        is_sample[0] &= not (named or is_sample.all())
    numeric, is_sample = (
        is_sample,
        named_columns(table, patterns) if patterns else is_sample & ~named_labels(table),
    )
    require(is_sample.any(), f"{table.path}: has no column of numbers, so it is not an expression table")
    require(not is_sample.all(), f"{table.path}: has no column of gene names")
    start, stop = _gene_rows(table, is_sample)
    notes, footer = table.cells[:start], table.cells[stop:]
    table = replace(
        table, cells=replace(table.cells, rows=table.cells.rows[start:stop]), lines=table.lines[start:stop]
    )
    expression = _assemble(table, is_sample, notes, footer)
    if not patterns and not (alike := like_samples(table.path, expression.values, expression.samples)).all():
        is_sample = is_sample.copy()
        is_sample[is_sample] = alike
        expression = replace(
            expression,
            is_sample=is_sample,
            labels=table.cells[:, ~is_sample],
            values=expression.values[:, alike],
        )
    return replace(expression, kept=tuple(np.array(table.names)[numeric & ~is_sample].tolist()))


def _gene_rows(table: Table, is_sample: Bool[np.ndarray, " columns"]) -> tuple[int, int]:
    """Where the genes start, below rows of words such as units, and stop, above totals and notes."""

    def about_samples(row: np.ndarray) -> bool:
        cells = [cell for cell in row[is_sample].tolist() if not is_missing(cell)]
        worded = not any(is_number(cell) or "inf" in cell.lower()[:4] for cell in cells)
        return worded and (
            len(cells) > is_sample.sum() / 2
            or name_key("".join(row[~is_sample].tolist())) in ("", "unit", "units")
        )

    def sums_up(row: np.ndarray) -> bool:
        return any(_SUMMARY.fullmatch(name_key(cell)) for cell in row[~is_sample][:2].tolist())

    start = len(list(itertools.takewhile(about_samples, table.cells[: min(20, len(table.cells) - 1)])))
    last = table.cells[max(start + 1, len(table.cells) - 5) :]
    return start, len(table.cells) - len(list(itertools.takewhile(sums_up, last[::-1])))


def _assemble(
    table: Table, is_sample: Bool[np.ndarray, " columns"], notes: np.ndarray, footer: np.ndarray
) -> Expression:
    columns = np.flatnonzero(is_sample)
    adjacent = columns[-1] - columns[0] == len(columns) - 1  # a slice copies no text
    values = table.numbers(slice(columns[0], columns[-1] + 1) if adjacent else columns.tolist())
    header = np.vstack([np.array(table.names, TEXT), notes])
    return Expression(header, is_sample, table.cells[:, ~is_sample], values, footer)


def output_suffix(path: Path) -> str:
    """The suffix that sets the format, which may stand before ".gz"."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    require(
        suffix in SEPARATORS, f"{path}: the name must end in {', '.join(SEPARATORS)}, with or without .gz"
    )
    return suffix


def write_expression(expression: Expression, values: np.ndarray, path: Path, overwrite: bool = False) -> None:
    """The table with new `values`: eight significant digits, or every digit in rows that did not change."""
    suffix = output_suffix(path)
    with atomic_write(path, overwrite) as draft, draft.open("wb") as raw:
        zipped = path.suffix.lower() == ".gz"
        stream = gzip.GzipFile("", "wb", 1, raw, mtime=0) if zipped else raw
        with io.TextIOWrapper(stream, expression.encoding, newline="") as file:
            file.writelines(_lines(expression, values, suffix))


def _lines(expression: Expression, values: np.ndarray, suffix: str) -> Iterator[str]:
    header, is_sample, labels = expression.header, expression.is_sample, expression.labels
    separator = SEPARATORS[suffix]
    if suffix == ".gct":
        header = header[:, np.argsort(is_sample, kind="stable")]
        is_sample, extra = np.sort(is_sample), (labels.shape[1] - 1, len(header) - 1)
        version, sizes = ("1.2", values.shape) if extra == (1, 0) else ("1.3", (*values.shape, *extra))
        yield f"#{version}\n{separator.join(map(str, sizes))}\n"

    yield from (row + "\n" for row in Cells.of(as_text(header), separator).rows)
    quoted = (Cells.of(as_text(column[:, None]), separator).rows for column in labels.T)
    # One format string per row is several times faster than the csv module.
    short, full = (separator.join(np.where(is_sample, number, "%%s")) + "\n" for number in ("%.8g", "%r"))
    same = ((values == expression.values) | np.isnan(values)).all(1)
    for row, names, unchanged in zip(values, zip(*quoted, strict=True), same, strict=True):
        yield ((full if unchanged else short) % tuple(row.tolist())).replace("nan", "NA") % names
    if suffix != ".gct":  # which holds only genes
        yield from (row + "\n" for row in Cells.of(as_text(expression.footer), separator).rows)
