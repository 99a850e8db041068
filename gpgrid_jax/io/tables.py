"""Delimited text and xlsx files, gzipped or not, as people save them. Cells stay text until asked for."""

import csv
import gzip
import io
import itertools
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace

import charset_normalizer
import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.errors import InputError
from gpgrid_jax.io.cells import Cells, joined
from gpgrid_jax.io.numbers import TEXT, NumberError, decimal_mark, is_number, parse_numbers

MAX_BYTES = 2**30
MAX_CELLS = 150_000_000
_PIECE = 2**22
_SAMPLE_ROWS = 200
_MANY_NUMBERS = 10_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A cell with such a start that is not a plain word or number.
_RISKY = re.compile(r"\t(?:[=@]|[-+](?![\w.]*(?:\t|$)))").search


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text. `lines` holds each row's line in the file, for messages."""

    path: Path
    names: list[str]
    cells: Cells | np.ndarray
    lines: Int[np.ndarray, " rows"]

    def find(self, *names: str) -> int | None:
        """The column with the first of `names` that is present, whatever its case, spaces and punctuation."""
        keys = [name_key(name) for name in self.names]
        return next((keys.index(key) for key in map(name_key, names) if key in keys), None)

    def text(self, columns: int | slice | list[int]) -> np.ndarray:
        """Cells without the spaces around them."""
        return np.strings.strip(self.cells[:, columns])

    def numbers(self, columns: int | slice | list[int]) -> Float[np.ndarray, "rows *columns"]:
        """Cells as float64, NaN where empty or marked missing. Any other text is an error."""
        numbers = np.arange(len(self.names))[columns]
        context = self.cells[-min(_SAMPLE_ROWS, 1 + 20_000 // len(self.names)) :]
        if isinstance(self.cells, Cells) and len(self.cells) * numbers.size >= _MANY_NUMBERS:
            values = _plain_numbers(self.cells, numbers.ravel(), context)
            if values is not None:
                return values.reshape(-1, *numbers.shape)
        try:
            return parse_numbers(self.cells[:, columns], context)
        except NumberError as error:
            row, *column = error.index
            name = self.names[numbers[tuple(column)]]
            raise InputError(f"{self.path}: line {self.lines[row]}, column {name!r}: {error}") from None


def _plain_numbers(cells: Cells, columns: Int[np.ndarray, " n"], context: np.ndarray) -> np.ndarray | None:
    """The quick way for many numbers; None wherever it might differ from `parse_numbers`."""
    sample = cells[:: 1 + len(cells) * len(columns) // 1000, columns]
    if np.isin(np.strings.lower(sample), ("true", "false")).any():  # pandas would take them for 1 and 0
        return None
    mark = decimal_mark(sample, context)
    values = cells.floats(columns, mark or ".")
    if values is None or mark or not (np.strings.find(sample, ".") >= 0).any():
        return values
    return None if (np.abs(values[values == np.rint(values)]) >= 100).any() else values


@dataclass(frozen=True, eq=False)
class Sheet:
    """Every row of a file that is not empty, padded with "" from its own `widths` to the longest."""

    path: Path
    cells: Cells
    widths: Int[np.ndarray, " rows"]
    lines: Int[np.ndarray, " rows"]

    def first_row(self) -> int:
        """Where the table starts, below titles and comments: the first row about as full as the rest."""
        rows, middle = self.cells.rows, len(self.cells) // 2
        filled, later = (
            np.array([sum(map(bool, row.split("\t"))) for row in part])
            for part in (rows[: 5 * _SAMPLE_ROWS], rows[middle : middle + _SAMPLE_ROWS])
        )
        usual = int(np.median(later))
        row = int((filled >= max(min(usual, 2), 0.7 * usual)).argmax())
        # A narrow table's header may lack the name of the first column.
        below_header = row > 0 and filled[row - 1] == usual - 1 > 1 and is_number(self.cells[row, usual - 1])
        return row - int(below_header)

    def find_row(self, test: Callable[[list[str]], bool]) -> int | None:
        """The first row that passes `test`, among those that could be a header."""
        rows = itertools.islice(self.cells, 5 * _SAMPLE_ROWS)
        return next((number for number, row in enumerate(rows) if test(row.tolist())), None)

    def table(self, header: int | None, start: int | None = None, stop: int | None = None) -> Table:
        """Rows `start:stop` (by default all below `header`), named by row `header`, or V1, V2... if None."""
        if start is None:
            start = 0 if header is None else header + 1
        rows, widths, lines = self.cells.rows[start:stop], self.widths[start:stop], self.lines[start:stop]
        if not rows:
            raise InputError(f"{self.path}: has a header but no rows")
        above = widths[:-1] if len(widths) > 1 or header is None else self.widths[header : header + 1]
        if len(above) and widths[-1] < above.min():
            raise InputError(
                f"{self.path}: ends in mid-row: line {lines[-1]} has {widths[-1]} of {above.min()} fields"
            )
        names = [] if header is None else np.strings.strip(self.cells[header]).tolist()
        if header is not None and self.widths[header] == widths.min() - 1 and self.cells[start, -1] != "":
            names = ["", *names[:-1]]  # R's write.table leaves out the corner above the row names
        width = max((column for column, name in enumerate(names, 1) if name), default=1)
        if widths.max() > width:
            width = max(width, *(row.rstrip("\t").count("\t") + 1 for row in rows))
        return Table(
            self.path, names[:width] or [f"V{i + 1}" for i in range(width)], Cells(rows, width), lines
        )


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_bytes(path: Path) -> bytes:
    """The content of a file, unzipped if it is gzipped, up to `MAX_BYTES`."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            if not zipped and path.stat().st_size > MAX_BYTES:
                raise _too_large(path)
            # In pieces, since asking for the limit at once would reserve that much memory.
            pieces = iter(partial((gzip.GzipFile(fileobj=file) if zipped else file).read, _PIECE), b"")
            content = b"".join(itertools.islice(pieces, 1 + MAX_BYTES // _PIECE))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    if len(content) > MAX_BYTES:
        raise _too_large(path)
    return content


def read_sheet(path: Path, content: bytes | None = None) -> Sheet:
    """Read text split by tabs, semicolons, commas or spaces, or the largest sheet of an xlsx workbook.

    Pass `content` if `read_bytes` has been called already.
    """
    content = read_bytes(path) if content is None else content
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: old Excel files (.xls) are not read; save it as .xlsx or .csv")
    rows = _workbook_rows(path, content) if content.startswith(b"PK\x03\x04") else _text_rows(path, content)
    lines = np.flatnonzero([bool(row.strip()) for row in rows]) + 1
    rows = [rows[line] for line in (lines - 1).tolist()]
    if not rows:
        raise InputError(f"{path}: is empty")
    widths = np.array([row.count("\t") for row in rows]) + 1
    if len(rows) * widths.max() > MAX_CELLS:
        raise _too_large(path)
    return Sheet(path, Cells(rows, int(widths.max())), widths, lines)


def safe_rows(cells: Cells | np.ndarray) -> list[str]:
    """Each row as a line of a tab-separated file, without its end: quoted where needed, and as text."""
    if not isinstance(cells, Cells):
        cells = Cells(list(map(joined, cells.tolist())), cells.shape[1])
    lines, tabs = cells.rows.copy(), cells.width - 1
    odd = [
        number
        for number, row in enumerate(lines)
        if row.count("\t") != tabs or '"' in row or "\0" in row or "\n" in row or "\r" in row
        or (("-" in row or "+" in row or "=" in row or "@" in row) and _RISKY("\t" + row))
    ]  # fmt: skip
    written: list[str] = []
    safe = as_text(Cells([lines[number] for number in odd], cells.width)[:])
    csv.writer(SimpleNamespace(write=written.append), delimiter="\t").writerows(safe.tolist())
    for number, line in zip(odd, written, strict=True):
        lines[number] = line[:-2]
    return lines


def as_text(cells: np.ndarray | Sequence[str]) -> np.ndarray:
    """Put an apostrophe before cells that a spreadsheet would run as a formula, such as `=1+1`."""
    cells = np.array(cells, dtype=TEXT)
    first = cells.astype("U1")
    risky = np.isin(first, _FORMULA_STARTS)
    harmless = re.compile(r"[-+/]*|[-+][\w. ]*").fullmatch  # placeholders and words: nothing to call or open
    cells[risky] = [c if is_number(c) or harmless(c) else f"'{c}" for c in cells[risky].tolist()]
    return cells


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: too large: the limits are {MAX_BYTES >> 30} GiB and {MAX_CELLS:,} cells")


def _text_rows(path: Path, content: bytes) -> list[str]:
    """A row of `Cells` for each line. One that goes on over several lines is followed by empty ones."""
    # With nothing to sample, this takes the first encoding that is valid.
    decoded = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path}: is not a text table or an xlsx workbook")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > MAX_CELLS and text.count("\n") > MAX_CELLS:
        raise _too_large(path)
    lines = text.split("\n")
    separator = _separator(lines)
    if lines[0].lower().startswith("sep="):  # Excel's hint is no row
        lines[0] = ""
    if separator != " " and '"' not in text:
        return lines if separator == "\t" else _tabbed("\n".join(lines), separator).split("\n")
    rows: list[str] = []
    remaining = map(str.strip, lines) if separator == " " else iter(lines)
    for line in remaining:
        try:
            row = _quoted_row(line, remaining, separator) if '"' in line else _tabbed(line, separator)
        except csv.Error as error:
            raise InputError(f"{path}: line {len(rows) + 1}: {error}") from None
        rows.append(row)
        if "\n" in row:
            rows += [""] * row.count("\n")
    return rows


def _tabbed(line: str, separator: str) -> str:
    if separator == "\t":
        return line
    line = line.replace("\t", "\0")
    if separator == " ":
        return "\t".join(filter(None, line.split(" ")))
    line = line.replace(separator, "\t")
    line = line.lstrip(" ")
    return re.sub("([\t\n]) +", r"\1", line) if " " in line and ("\t " in line or "\n " in line) else line


def _quoted_row(line: str, following: Iterator[str], separator: str) -> str:
    # Most often only the names at the start of a row are quoted, and the rest needs no parser.
    end = -1 if line.count('"') % 2 else line.find(separator, line.rfind('"'))
    lines = [line[:end]] if end > 0 else itertools.chain([line], ("\n" + more for more in following))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    cells = next(reader)
    if reader.line_num > 1 and max(cell.count(separator) for cell in cells) >= len(cells):
        raise csv.Error("a quotation mark is not closed")
    return joined(cells) + ("\t" + _tabbed(line[end + 1 :], separator) if end > 0 else "")


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines alike; a tab wherever most lines have one."""
    sample = [line for line in lines[:: 1 + len(lines) // _SAMPLE_ROWS] if line.strip()]
    sample = [re.sub(r'"[^"]*"', "", line) for line in sample if not line.startswith(("#", "!"))]
    if 2 * sum("\t" in line for line in sample) >= len(sample):
        return "\t"

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in sample)
        return 0 if 2 * counts.pop(0, 0) > len(sample) else max(counts.values())

    best = max(";,", key=agreement)
    return best if agreement(best) else " " if agreement(" ") else "\t"


def _workbook_rows(path: Path, content: bytes) -> list[str]:
    import zipfile

    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise _too_large(path)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not used
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record them wrongly
            sheets = [list(sheet.iter_rows(values_only=True)) for sheet in book.worksheets]
        rows = max(sheets, key=lambda rows: sum(len(row) - row.count(None) for row in rows))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path}: is not a readable xlsx workbook ({type(error).__name__})") from None
    width = max(map(len, rows), default=0)
    return [
        joined(["" if cell is None else str(cell) for cell in row] + [""] * (width - len(row)))
        for row in rows
    ]
