"""The numbers in a column of text, with the cause for each cell that is none. `labels` reads categories."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from hillstep.tasks.supervised.data.reader import SAMPLE_ROWS, Table

# Case matters: `Na` is sodium, and `None` is a fair name for a class.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#NV", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
)

_NO_VALUE = {"-", "--", "–", "—", ".", "none", "na", "n/a", "nan", "nat", "null"}  # among numbers or dates

CURRENCIES = frozenset("$€£¥₹")
PLAIN = str.maketrans("−–‐‑－\u00a0\u202f\u2009’０１２３４５６７８９．", "-----   '0123456789.")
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
_DIGITS = r"[-+−–]?[.,]?\d[\d.．,'’\s]*(?:[eE][-+]?\d+)?"
_LIKE_NUMBER = re.compile(_DIGITS)
_SIGN = re.compile(r"\s*([$€£¥₹%‰])\s*")
_WITH_WORD = re.compile(rf"({_DIGITS})(?<=\d)(?:\s+|(?=°))([°]|°?[^\W\d][^\s,;]{{0,9}})")  # `12 kg`, `5 m/s`, `20°C`
_NEGATIVE = re.compile(r"([$€£¥₹]?[\d.,' ]*\d)-|(?=.*[$€£¥₹])([$€£¥₹]?) ?\(([^()-]+)\)")  # `2.5-`, `($3)`, `$(3)`
_BRACKETED = re.compile(rf"\(({_DIGITS})\)")
_BARE = re.compile(r"[-+.0-9eE]*")
_THREE_PLACES = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_NINES = re.compile(r"-?9{3,}\.(?:0|9+)|-99\.(?:0|9+)")
_FILL_VALUES = (float(np.finfo(np.float32).max), float(np.finfo(np.float64).max), 9.96921e36)  # the last is netCDF's


def is_gap(cell: str) -> bool:
    """Among numbers or dates."""
    return cell in MISSING or cell.lower() in _NO_VALUE


def signed(column: list[str]) -> list[str]:
    """With a minus sign in front, where accounts have it behind or put money in brackets."""
    if not re.search(r"\(|\d-\n", "\n".join([*column, ""])):
        return column
    negatives = {cell: match for cell in set(column) if (match := _NEGATIVE.fullmatch(cell))}
    return ["-" + "".join(negatives[cell].groups("")) if cell in negatives else cell for cell in column]


def unbracketed(cell: str) -> str:
    return match[1] if cell[:1] == "(" and (match := _BRACKETED.fullmatch(cell)) else cell


def _split_unit(cell: str) -> tuple[str, str]:
    if match := _WITH_WORD.fullmatch(cell):
        return match[1], match[2]
    signs = _SIGN.findall(cell)
    return (_SIGN.sub("", cell), signs[0]) if len(signs) == 1 else (cell, "")


def unit(column: Sequence[str], unanimous: bool = False) -> str:
    """The sign or word that most of a column's numbers have. A currency need not stand on most."""
    if _BARE.fullmatch("".join(column)):
        return ""
    units = Counter[str]()
    for cell, size in Counter(column).items():
        if not is_gap(cell):
            units[_split_unit(cell)[1]] += size
    if unanimous and len(units) > 1:
        return ""
    if not CURRENCIES.isdisjoint(units):
        del units[""]
    return min(units, key=lambda each: (-units[each], each), default="")


def numeric_share(sizes: Counter[str], word: str = "") -> float:
    """The share of the filled cells that look like numbers: alone, with a currency or percent sign, or with `word`."""
    filled = {cell: size for cell, size in sizes.items() if not is_gap(cell)}
    plain = (size for cell, size in filled.items() if _LIKE_NUMBER.fullmatch(_SIGN.sub("", cell.removesuffix(word))))
    return sum(plain) / (sum(filled.values()) or 1)


def decimal_mark(table: Table) -> str:
    """What a file's columns of numbers show to be its decimal mark: `.` or `,`, `?` if they disagree, or nothing."""
    shown: set[str] = set()
    for column in (*(each for name, each in table.cells.items() if name not in table.stored), *table.unread):
        sample = column[:: len(column) // SAMPLE_ROWS + 1]
        if "," in (text := "".join(sample)) or ("." in text and ("." not in shown or re.search(r"\.\d{3}\.", text))):
            texts = [_split_unit(cell)[0].translate(PLAIN) for cell in set(sample) if not is_gap(cell)]
            fits = [_fits(text) for text in texts]
            if sum(map(bool, fits)) > 0.8 * len(fits):
                shown |= {marks[0] for marks in fits if len(marks) == 1}
    if len(shown) == 2:
        return "." if table.delimiter == "," else "?"
    return "".join(shown)


def _fits(text: str) -> list[str]:
    """The decimal marks with which this is a number."""
    return [mark for mark in ".," if _NUMBER[mark].fullmatch(text)]


def amounts(column: Sequence[str], expected: str, file_mark: str | None = None) -> tuple[np.ndarray, dict[int, str]]:
    """As `numbers`, for cells in the `expected` unit. Only a currency may be left off: 0.3 may or may not be 30%."""
    if not expected and _BARE.fullmatch("".join(column)):
        return numbers(column, file_mark)
    texts, causes = {}, {}
    for cell in set(column):
        texts[cell], found = _split_unit(cell)
        if not _LIKE_NUMBER.fullmatch(texts[cell]):
            texts[cell] = cell
        elif found != expected and (found or not (expected in CURRENCIES or cell == "0")):
            own, usual = (f"the unit {quote(each)}" if each else "no unit" for each in (found, expected))
            causes[cell] = (
                f"{quote(cell)} has {own}, and the training table's values have {usual}; write it as they are"
            )
    values, faults = numbers(["" if cell in causes else texts[cell] for cell in column], file_mark)
    return values, {row: causes.get(column[row], cause) for row, cause in faults.items()}


def numbers(cells: Sequence[str], file_mark: str | None = None) -> tuple[np.ndarray, dict[int, str]]:
    """A column's float64 values, and by row index the cause for each cell that is no finite number and so is NaN.

    `file_mark`, as `decimal_mark` gives it, counts where the column itself does not settle what `1.234` is.
    """
    pointed = (cell for cell in cells if "." in cell)
    if _BARE.fullmatch(text := "".join(cells)) and ("." not in text or not all(map(_THREE_PLACES.fullmatch, pointed))):
        with suppress(ValueError):  # the usual column needs none of the care below
            values = np.array([float(cell) if cell else math.nan for cell in cells], np.float64)
            if not np.isinf(values).any():
                return values, dict.fromkeys(np.flatnonzero(np.isnan(values)).tolist(), "the cell is empty")
    texts = {cell: cell.strip().translate(PLAIN) for cell in set(cells)}
    fits = {cell: _fits(text) for cell, text in texts.items()}
    # Only a cell that can be read in just one way shows what a mark means in this column.
    sure = [(texts[cell], marks[0]) for cell, marks in fits.items() if len(marks) == 1]
    decimal = {mark for text, mark in sure if mark in text}
    grouping = {_OTHER[mark] for text, mark in sure if _OTHER[mark] in text}
    # Where `1.234` or `1,234` is a fraction. A point is one unless commas alone are; a comma only if they alone are.
    settled = ({","} if decimal == {","} else {"."}) - grouping
    if not sure and file_mark is not None:
        settled, grouping = _from_file(file_mark, texts.values())

    def read(cell: str) -> float | str:
        text, marks = texts[cell], fits[cell]
        if not marks and (inside := unbracketed(text)) != text:
            return f"a number in brackets may be negative or an estimate; write {quote(cell)} as -{inside} or {inside}"
        if not marks:
            return f"{quote(cell)} is not a number; write one plain number" if text else "the cell is empty"
        mark = marks[0]
        if len(marks) == 2 and (seen := "," if "," in text else "." if "." in text else None):
            if seen in grouping and seen not in decimal:
                mark = _OTHER[seen]
            elif seen in settled:
                mark = seen
            else:
                small, large = text.replace(",", "."), text.replace(seen, "")
                return (
                    f"{quote(cell)} may be {small} or {large}, and the file does not settle which; "
                    "write numbers with one kind of decimal mark, and without thousands separators"
                )
        elif mark in text and mark in grouping:
            return f"{quote(cell)} has a decimal {_MARKS[mark]}, but in other cells that separates thousands; use one"
        value = float(text.replace(_OTHER[mark], "").replace(" ", "").replace("'", "").replace(",", "."))
        return value if math.isfinite(value) else f"{quote(cell)} is too large to be a finite number"

    readings = {cell: read(cell) for cell in texts}
    column = [readings[cell] for cell in cells]
    faults = {i: reading for i, reading in enumerate(column) if isinstance(reading, str)}
    return np.array([math.nan if isinstance(reading, str) else reading for reading in column], np.float64), faults


def _from_file(mark: str, texts: Collection[str]) -> tuple[set[str], set[str]]:
    """For a column that shows nothing itself: the marks that start a fraction, and those that separate thousands."""
    widths = {len(digits) for text in texts if (digits := text.lstrip("-+")).isdigit()}
    if mark in _OTHER:
        return {mark}, {_OTHER[mark]} if max(widths, default=0) <= 3 else set()  # or else `2500` would have one too
    # A program that writes the zero of `1.130` does not write `850` without its decimals.
    in_thousands = max(widths, default=0) == 3 and any(text.endswith("0") and "." in text for text in texts)
    return set() if mark == "?" or in_thousands else {"."}, set()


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


def quote(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
