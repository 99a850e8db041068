"""Numbers as spreadsheets write them: decimal point or comma, grouped thousands, marks for missing."""

import re

import numpy as np
from jaxtyping import Float

TEXT = np.dtypes.StringDType()

MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "--", "error"}
MISSING |= {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " "})
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?{_EXPONENT}"
    )
    for mark, group in (".,", ",.")
}


class NumberError(ValueError):
    """The cell at `index` is not a number, or could be either of two."""

    def __init__(self, message: str, index: tuple[int, ...]) -> None:
        super().__init__(message)
        self.index = index


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_possible_marks(cell))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or holds a usual mark for a missing number."""
    return cell.strip().lower() in MISSING


def parse_numbers(cells: np.ndarray, context: np.ndarray) -> Float[np.ndarray, "*shape"]:
    """Text as float64, NaN where missing. `context`, other cells of the file, settles what 1,234 means."""
    try:
        blank = (cells == "") | (cells == "NA")
        values = (np.where(blank, "nan", cells) if blank.any() else cells).astype(float)
    except ValueError:
        values = None
    if values is not None and not _may_be_grouped(cells):
        return values
    mark = decimal_mark(cells, context)
    if values is not None and mark != ",":
        pointed = np.strings.find(cells, ".") >= 0
        # 1.234 beside 987, and no decimals anywhere to say which the point marks.
        if mark is None and (np.abs(values[~pointed]) >= 100).any():
            index = tuple(map(int, np.argwhere(pointed)[0]))
            raise NumberError(_ambiguous("point", cells[index]), index)
        return values
    values = np.empty(cells.size)
    for i, cell in enumerate(cells.ravel().tolist()):
        try:
            values[i] = _parse(cell, mark)
        except ValueError as error:
            raise NumberError(str(error), tuple(map(int, np.unravel_index(i, cells.shape)))) from None
    return values.reshape(cells.shape)


def _ambiguous(mark: str, cell: str) -> str:
    return f"the {mark} in {cell!r} may mark decimals or thousands; save it without thousands separators"


def _may_be_grouped(cells: np.ndarray) -> bool:
    sample = [cell for cell in _sample(cells) if "." in cell]
    return bool(sample) and all("," in _possible_marks(cell) for cell in sample)


def _sample(cells: np.ndarray) -> list[str]:
    return cells[:: 1 + cells.size // 5000].ravel().tolist()


def _possible_marks(cell: str) -> str:
    cell = cell.translate(_TIDY).strip()
    return "".join(mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(cell))


def decimal_mark(cells: np.ndarray, context: np.ndarray) -> str | None:
    """The mark of most numbers that can be read one way only; None if there is no such number."""
    for source in (cells, context):
        marks = [_possible_marks(cell) for cell in _sample(source) if "." in cell or "," in cell]
        if "." in marks or "," in marks:
            return max(".,", key=marks.count)
    return None


def _parse(cell: str, mark: str | None) -> float:
    if is_missing(cell):
        return np.nan
    text = cell.translate(_TIDY).strip()
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return float(text)
    marks = _possible_marks(text)
    if mark is None and len(marks) == 2 and "," in text:
        raise ValueError(_ambiguous("comma", cell))
    mark = mark or marks[:1]
    if not marks or mark not in marks:
        raise ValueError(f"{cell[:40]!r} " + ("has another decimal mark" if marks else "is not a number"))
    return float(re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", text).replace(",", "."))
