"""Delimited text and xlsx files, gzipped or not, as people save them. Cells stay text until asked for."""

import gzip
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import charset_normalizer
import numpy as np
from jaxtyping import Float, Int

from gpgrid_jax.errors import InputError, require
from gpgrid_jax.io.cells import TEXT, Cells
from gpgrid_jax.io.numbers import AMBIGUOUS, MISSING, decimal_mark, is_number, is_remark, parse_number

MAX_BYTES = 2**30
MAX_CELLS = 150_000_000
_PIECE = 2**22
_SAMPLE_ROWS = 200
_ROWS_AT_ONCE = 128
_MANY_NUMBERS = 500_000
_MISSING_AS_WRITTEN = ["NaN", *(form for word in MISSING for form in (word, word.upper(), word.title()))]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A cell with such a start that is not a plain word or number.
_RISKY = re.compile(r'\t"?(?:[=@]|[-+](?![\w.]*(?:\t|$)))').search
# Between tabs, a cell counts as quoted only from end to end: scanners write bare quotation marks.
_TABBED_QUOTES = re.compile(r'"(?<![^\t\n]")(?:((?:[^"\n]|"")*+"|(?:[^"\t]|"")*+") *(?![^\t\n])|[^\t\n]*)')
# In a workbook's XML: a formula whose result was never stored.
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text. `lines` holds each row's line in the file, for messages."""

    path: Path
    names: list[str]
    cells: Cells
    lines: Int[np.ndarray, " rows"]

    def find(self, *names: str) -> int | None:
        """The column with the first of `names` that is present, whatever its case, spaces and punctuation."""
        return next((self._keys.index(key) for key in map(name_key, names) if key in self._keys), None)

    @cached_property
    def _keys(self) -> list[str]:
        return [name_key(name) for name in self.names]

    @cached_property
    def _mark(self) -> str | None:
        """Other cells of the file can settle what 1,234 means."""
        return decimal_mark(self.cells[-1 - 2000 // len(self.names) :])

    def text(self, columns: int | slice | list[int]) -> np.ndarray:
        """Cells without the spaces around them."""
        return np.strings.strip(self.cells[:, columns])

    def numbers(
        self, columns: int | slice | list[int], remarks: bool = False
    ) -> Float[np.ndarray, "rows *columns"]:
        """Cells as float64, NaN where empty or marked missing. Any other text is an error.

        With `remarks`, an instrument's words in place of a number, such as OVRFLW or <0.01, are NaN too.
        """
        chosen = np.arange(len(self.names))[columns]
        count, shape = len(self.cells) * chosen.size, (len(self.cells), *chosen.shape)
        sample = self.cells[:: 1 + count // 1000, columns]
        mark = decimal_mark(sample) or self._mark
        values, pointed = None, mark is None and (np.strings.find(sample, ".") >= 0).any()
        with suppress(ValueError):  # plain numbers are read all at once
            if count > _MANY_NUMBERS and not np.isin(np.strings.lower(sample), ("true", "false")).any():
                options = {"keep_default_na": False, "na_values": _MISSING_AS_WRITTEN, "decimal": mark or "."}
                values = self.cells.read(columns, dtype=float, **options)
            elif mark != ",":
                values = self.cells[:, columns].astype(float)
        if values is not None and not pointed:
            return values
        cells, values = self.cells[:, chosen.ravel()], np.empty(count)
        try:
            for at, cell in enumerate(cells.ravel().tolist()):
                values[at] = np.nan if remarks and is_remark(cell) else parse_number(cell, mark)
            points = (np.strings.find(cells, ".").ravel() >= 0) & ~np.isnan(values)
            if pointed and points.any() and (np.abs(values[~points]) >= 100).any():  # 1.234 beside 987
                raise ValueError(AMBIGUOUS.format("point", cells.ravel()[at := int(points.argmax())]))
        except ValueError as error:
            line, name = self.lines[at // chosen.size], self.names[chosen.flat[at % chosen.size]]
            raise InputError(f"{self.path}: line {line}, column {name!r}: {error}") from None
        return values.reshape(shape)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Every row of a file that is not empty, padded with "" from its own `widths` to the longest.

    `name` is a worksheet's. Text that is written back in `encoding` keeps its bytes, whatever its language.
    """

    path: Path
    cells: Cells
    widths: Int[np.ndarray, " rows"]
    lines: Int[np.ndarray, " rows"]
    name: str = ""
    encoding: str = "utf-8"

    def first_row(self) -> int:
        """Where the table starts, below titles and comments: the first row about as full as the rest."""
        some = 1 + min(5 * _SAMPLE_ROWS, 100_000 // self.cells.width)
        filled, later = ((self.cells[at : at + some] != "").sum(1) for at in (0, len(self.cells) // 2))
        usual = int(np.median(later[:_SAMPLE_ROWS]))
        row = int((filled >= max(min(usual, 2), 0.7 * usual)).argmax())
        # A narrow table's header may lack the name of the first column.
        below_header = row > 0 and filled[row - 1] == usual - 1 > 1 and is_number(self.cells[row, usual - 1])
        return row - int(below_header)

    def find_row(self, test: Callable[[list[str]], bool]) -> int | None:
        """The first row that passes `test`, among those that could be a header."""
        rows = self.cells[: 5 * _SAMPLE_ROWS]
        return next((n for n in range(len(rows)) if test(rows[n].tolist())), None)

    def table(self, header: int | None, start: int | None = None, stop: int | None = None) -> Table:
        """Rows `start:stop` (by default all below `header`), named by row `header`, or V1, V2... if None."""
        if start is None:
            start = 0 if header is None else header + 1
        rows, widths, lines = self.cells.rows[start:stop], self.widths[start:stop], self.lines[start:stop]
        require(rows, f"{self.path}: has a header but no rows")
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
            beyond = replace(self.cells, rows=rows)[:, width:] != ""
            width += int(np.flatnonzero(np.r_[True, beyond.any(0)])[-1])
        cells = replace(self.cells, rows=rows, width=width)
        return Table(self.path, names[:width] or [f"V{i + 1}" for i in range(width)], cells, lines)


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
    except EOFError, zlib.error, gzip.BadGzipFile:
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
    sheets = read_sheets(path, content)
    return max(sheets, key=lambda sheet: len(sheets) == 1 or int((sheet.cells[:] != "").sum()))


def read_sheets(path: Path, content: bytes | None = None) -> list[Sheet]:
    """As `read_sheet`, but every sheet of a workbook that is not empty."""
    content = read_bytes(path) if content is None else content
    require(
        content[:4] != b"\xd0\xcf\x11\xe0",
        f"{path}: old Excel files (.xls) are not read; save it as .xlsx or .csv",
    )
    if not content.startswith(b"PK\x03\x04"):
        text, encoding = _decoded(path, content)
        return [replace(_sheet(path, text), encoding=encoding)]
    texts = {name: text for name, text in _worksheets(path, content).items() if text.strip('"\t\n ')}
    require(texts, f"{path}: is empty")
    return [replace(_sheet(path, text, "\t" * ("\t" in text)), name=name) for name, text in texts.items()]


def _sheet(path: Path, text: str, separator: str = "") -> Sheet:
    if len(text) > MAX_CELLS and text.count("\n") > MAX_CELLS:
        raise _too_large(path)
    rows = bare = (
        re.sub(r"(?i)\Asep=.*", "", text).split("\n") if text[:4].lower() == "sep=" else text.split("\n")
    )
    separator, lines = separator or _separator(rows), np.arange(1, len(rows) + 1)
    if '"' in text:
        # Quoted cells may hold separators and line breaks, so rows are measured without them.
        opening = f'"(?:(?<![^{separator}\n]")' + (")" if separator == "\t" else f'|(?<={separator} "))')
        quoted, text = re.compile(opening + '[^"]*(?:""[^"]*)*("|\\Z)'), "\n".join(rows)
        if separator == "\t":
            text = _TABBED_QUOTES.sub(lambda m: m[0] if m[1] else '"' + m[0].replace('"', '""') + '"', text)
        for match in quoted.finditer(text):
            if not match[1] or match[0].count(separator) > match[0].count("\n") > 0:
                line = text.count("\n", 0, match.start()) + 1
                raise InputError(f"{path}: line {line}: a quotation mark is not closed")
        bare = quoted.sub(lambda match: "x" * (len(match[0]) > 2), text).split("\n")
        rows = [
            row.replace("\r", "\n")
            for row in quoted.sub(lambda match: match[0].replace("\n", "\r"), text).split("\n")
        ]
        lines = np.cumsum([1] + [1 + row.count("\n") for row in rows[:-1]])
    blank = separator + " \t"
    kept = [number for number, row in enumerate(bare) if row.strip(blank)]
    require(kept, f"{path}: is empty")
    rows = [rows[number].strip() if separator == " " else rows[number] for number in kept]
    widths = np.array(
        [
            len(re.split(" +", bare[n].strip())) if separator == " " else 1 + bare[n].count(separator)
            for n in kept
        ]
    )
    if len(rows) * widths.max() > MAX_CELLS:
        raise _too_large(path)
    return Sheet(path, Cells(rows, int(widths.max()), separator), widths, lines[kept])


def safe_rows(cells: Cells) -> list[str]:
    """Each row as a line of a tab-separated file, without its end: quoted where needed, and as text."""
    tabbed = cells.separator == "\t"
    lines = [row.replace(cells.separator, "\t") for row in cells.rows]

    def plain(row: str) -> bool:
        return not (
            '"' in row or (not tabbed and (" " in row or "\t" in row))
            or (("-" in row or "+" in row or "=" in row or "@" in row)
                and _RISKY("\t" + row.replace(cells.separator, "\t")))
        )  # fmt: skip

    odd = []
    for start in range(0, len(lines), _ROWS_AT_ONCE):  # most files pass many rows at a time
        rows = cells.rows[start : start + _ROWS_AT_ONCE]
        tabs = list(map(str.count, lines[start : start + _ROWS_AT_ONCE], itertools.repeat("\t")))
        if set(tabs) != {cells.width - 1} or not plain(cells.separator.join(rows)):
            odd += [start + n for n, row in enumerate(rows) if tabs[n] != cells.width - 1 or not plain(row)]
    if not odd:
        return lines
    rewritten = Cells.of(as_text(replace(cells, rows=[cells.rows[number] for number in odd])[:]))
    for number, line in zip(odd, rewritten.rows, strict=True):
        lines[number] = line
    return lines


def as_text(cells: np.ndarray | Sequence[str]) -> np.ndarray:
    """Put an apostrophe before cells that a spreadsheet would run as a formula, such as `=1+1`."""
    cells = np.array(cells, dtype=TEXT)
    first = cells.astype("U1")
    risky = np.isin(first, _FORMULA_STARTS)
    # Placeholders, words and genotypes such as -/- (ko): nothing to call or open.
    harmless = re.compile(r"[-+/]*|[-+][\w. ]*|[-+]/[-+]( \(?[\w. ]*\)?)?").fullmatch
    cells[risky] = [c if is_number(c) or harmless(c) else f"'{c}" for c in cells[risky].tolist()]
    return cells


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: too large: the limits are {MAX_BYTES >> 30} GiB and {MAX_CELLS:,} cells")


def _decoded(path: Path, content: bytes) -> tuple[str, str]:
    """The text, and the encoding to write it in: code pages cannot be told apart, so the bytes are kept."""
    # With nothing to sample, this takes the first encoding that is valid.
    decoded = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path}: is not a text table or an xlsx workbook; if it is text, save it as UTF-8")
    return text.replace("\r\n", "\n").replace(
        "\r", "\n"
    ), "cp1252" if decoded.encoding == "cp1252" else "utf-8"


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines alike; a tab wherever most lines have one."""
    sample = [
        line for line in lines[:: 1 + len(lines) // _SAMPLE_ROWS] if line.strip()[:1] not in ("", "#", "!")
    ]
    sample = [re.sub(r'"[^"]*"', "", line) if '"' in line else line for line in sample]
    if 2 * sum("\t" in line for line in sample) >= len(sample):
        return "\t"

    def agreement(separator: str) -> int:
        counts = Counter(map(str.count, sample, itertools.repeat(separator)))
        return 0 if 2 * counts.pop(0, 0) > len(sample) else max(counts.values())

    best = max(";,", key=agreement)
    if agreement(best):
        return best
    # An instrument's notes may outnumber the lines of its table.
    for mark in "\t;,":
        full = (
            line
            for line in lines[:5000]
            if line.count(mark) >= 3 and sum(map(is_number, line.split(mark, 30))) >= 3
        )
        if any(full):
            return mark
    return " " if agreement(" ") else "\t"


def _worksheets(path: Path, content: bytes) -> dict[str, str]:
    """Each sheet as tab-separated text, by its name."""
    import pandas as pd

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
            raise _too_large(path)
        for part in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            if formula := _UNCALCULATED.search(archive.read(part)):
                raise InputError(
                    f"{path}: cell {formula[1].decode()} holds a formula that was never calculated; "
                    "open the workbook in a spreadsheet and save it"
                )
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not used
            options = {"header": None, "dtype": str, "na_filter": False, "engine": "openpyxl"}
            sheets = pd.read_excel(io.BytesIO(content), None, **options)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path}: is not a readable xlsx workbook ({type(error).__name__})") from None
    return {
        name: sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n").replace("\r", " ")
        for name, sheet in sheets.items()
    }
