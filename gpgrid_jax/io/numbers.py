"""Numbers as spreadsheets write them: decimal point or comma, grouped thousands, marks for missing."""

import itertools
import re

import numpy as np

MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "--", "error"}
MISSING |= {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
AMBIGUOUS = "the {} in {!r} may mark decimals or thousands; save it without thousands separators"
_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " "})
_REMARK = re.compile(r"[<>#?*\u2264\u2265]|[A-Za-z]{2}").match
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?{_EXPONENT}"
    )
    for mark, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_possible_marks(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or holds a usual mark for a missing number."""
    return cell.strip().lower() in MISSING


def is_remark(cell: str) -> bool:
    """Whether a cell holds words or a bound where an instrument has no number: OVRFLW, #Sat, <0.01, ?????."""
    return bool(_REMARK(cell.strip())) and not is_missing(cell) and not cell.strip().lower().startswith("inf")


def decimal_mark(cells: np.ndarray) -> str | None:
    """The mark of most of the first numbers that can be read one way only; None if there are none."""
    found = (_possible_marks(cell) for cell in cells.ravel().tolist() if "." in cell or "," in cell)
    marks = list(itertools.islice((mark for mark in found if len(mark) == 1), 25))
    return max(".,", key=marks.count) if marks else None


def parse_number(cell: str, mark: str | None) -> float:
    """A cell's value under this decimal mark, or NaN if it is missing. Anything else is a `ValueError`."""
    text = cell.translate(_TIDY).strip()
    if is_missing(text) or text.lower().lstrip("+-") in ("inf", "infinity"):
        return np.nan if is_missing(text) else float(text)
    marks = _possible_marks(text)
    if mark is None and len(marks) == 2 and "," in text:
        raise ValueError(AMBIGUOUS.format("comma", cell))
    mark = mark or marks[:1]
    if not marks or mark not in marks:
        raise ValueError(f"{cell[:40]!r} " + ("has another decimal mark" if marks else "is not a number"))
    return float(re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", text).replace(",", "."))


def _possible_marks(cell: str) -> str:
    cell = (cell if cell.isascii() else cell.translate(_TIDY)).strip()
    return "." * bool(_WITH_MARK["."].fullmatch(cell)) + "," * bool(_WITH_MARK[","].fullmatch(cell))
