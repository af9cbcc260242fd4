"""What a column of text means: numbers or class labels, with the cause for each cell that is neither."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

# Case matters: `Na` is sodium, and `None` is a fair name for a class.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#NV", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
)

_PLAIN = str.maketrans("−–‐‑－\u00a0\u202f\u2009’０１２３４５６７８９．", "-----   '0123456789.")
_MARKS = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_NUMBER = {  # by decimal mark; groups are of three digits, or of two and then three as in India
    mark: re.compile(
        rf"[-+]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
        rf"|(?:[1-9]\d{{0,2}}(?P<group>[{other} '])\d{{3}}(?:(?P=group)\d{{3}})*"
        rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?)",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_NINES = re.compile(r"-?9{3,}\.(?:0|9+)|-99\.(?:0|9+)")
_FILL_VALUES = (float(np.finfo(np.float32).max), float(np.finfo(np.float64).max), 9.96921e36)  # the last is netCDF's


def numbers(cells: Sequence[str]) -> tuple[np.ndarray, dict[int, str]]:
    """A column's float64 values, and by row index the cause for each cell that is no finite number and so is NaN."""
    if re.fullmatch(r"[-+.0-9eE]*", "".join(cells)):  # the usual column needs none of the care below
        with suppress(ValueError):
            values = np.fromiter(map(float, cells), np.float64, len(cells))
            if np.isfinite(values).all():
                return values, {}
    texts = {cell: cell.strip().translate(_PLAIN) for cell in set(cells)}
    fits = {cell: [mark for mark in ".," if _NUMBER[mark].fullmatch(text)] for cell, text in texts.items()}
    # Only a cell that can be read in just one way shows what a mark means in this column.
    sure = [(texts[cell], marks[0]) for cell, marks in fits.items() if len(marks) == 1]
    decimal = {mark for text, mark in sure if mark in text}
    grouping = {_OTHER[mark] for text, mark in sure if _OTHER[mark] in text}
    # Where `1.234` or `1,234` is a fraction. A point is one unless commas alone are; a comma only if they alone are.
    settled = ({","} if decimal == {","} else {"."}) - grouping

    def read(cell: str) -> float | str:
        text, marks = texts[cell], fits[cell]
        if not marks:
            return f"{_quote(cell)} is not a number; write one plain number" if text else "the cell is empty"
        mark = marks[0]
        if len(marks) == 2 and (seen := "," if "," in text else "." if "." in text else None):
            if seen in grouping and seen not in decimal:
                mark = _OTHER[seen]
            elif seen in settled:
                mark = seen
            else:
                small, large = text.replace(",", "."), text.replace(seen, "")
                return (
                    f"{_quote(cell)} may be {small} or {large}, and the column does not settle which; "
                    "write it with a decimal point and no thousands separators throughout"
                )
        elif mark in text and mark in grouping:
            return f"{_quote(cell)} has a decimal {_MARKS[mark]}, but in other cells that separates thousands; use one"
        value = float(text.replace(_OTHER[mark], "").replace(" ", "").replace("'", "").replace(",", "."))
        return value if math.isfinite(value) else f"{_quote(cell)} is too large to be a finite number"

    readings = {cell: read(cell) for cell in texts}
    column = [readings[cell] for cell in cells]
    faults = {i: reading for i, reading in enumerate(column) if isinstance(reading, str)}
    return np.array([math.nan if isinstance(reading, str) else reading for reading in column], np.float64), faults


def placeholders(values: np.ndarray) -> dict[int, str]:
    """The values that look like a stand-in for "not measured", by row index, with the cause.

    Such a value is a customary code and also lies far outside the rest, so 999 K among Curie temperatures is real.
    A code that lies among real values (0, -1) cannot be told from them.
    """
    distinct = np.unique(values[np.isfinite(values)])
    coded = np.array([_is_code(value) for value in distinct.tolist()], bool)
    rest = distinct[~coded]
    if len(rest) < 2:
        return {}
    low, high = float(rest[0]), float(rest[-1])
    reach = 3 * max(high - low, abs(low), abs(high))
    faults: dict[int, str] = {}
    for code in distinct[coded].tolist():
        if code < 0 <= low or not low - reach <= code <= high + reach:
            cause = (
                f"{code:.10g} looks like a placeholder, as the other values lie between {low:g} and {high:g}; "
                "write the real value or remove the row"
            )
            faults |= dict.fromkeys(np.flatnonzero(values == code).tolist(), cause)
    return dict(sorted(faults.items()))


def _is_code(value: float) -> bool:
    size = abs(value)
    if size < 1e15:
        return size >= 99 and bool(_NINES.fullmatch(repr(value)))
    return size >= 1e20 and (
        f"{size:.2e}".startswith(("1.00", "9.99", "9.90"))
        or any(math.isclose(size, fill, rel_tol=1e-3) for fill in _FILL_VALUES)
    )


def labels(cells: Sequence[str]) -> tuple[list[str], dict[int, str]]:
    """Class labels, spelt the same whichever program saved the file, and by row index the cause for each bad one."""
    spelt = {cell: _label(cell) for cell in set(cells)}
    column = [spelt[cell] for cell in cells]
    usual: dict[str, str] = {}
    causes = {}
    for label, _ in Counter(column).most_common():
        if label in MISSING:
            causes[label] = f"{_quote(label)} marks a missing value; write the class" if label else "the cell is empty"
        elif (twin := usual.setdefault(label.casefold(), label)) != label:
            causes[label] = (
                f"{_quote(label)} and {_quote(twin)} differ only in case; "
                "spell them alike if they are one class, or rename one"
            )
    return column, {i: causes[label] for i, label in enumerate(column) if label in causes}


def _label(cell: str) -> str:
    text = " ".join(cell.split())
    if text.lower() in {"true", "false"}:
        return text.lower()
    if number := re.fullmatch(r"([-+]?)0*(\d+)(?:[.,](\d*?)0*)?", text.translate(_PLAIN), re.ASCII):
        sign, whole, fraction = number.groups()
        if not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):  # `1,000` need not be class 1
            size = f"{whole}.{fraction}" if fraction else whole
            return f"-{size}" if sign == "-" and size != "0" else size
    return text


def _quote(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
