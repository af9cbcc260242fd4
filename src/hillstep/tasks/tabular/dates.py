"""Dates as people write them. Whether the day or the month comes first is never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

_CLOCK = r"(?P<clock>(?:T|,? +)\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d{{1,2}}\1\d{{1,2}}{_CLOCK}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])")
_YEAR_LAST = re.compile(
    rf"(?P<one>\d{{1,2}})(?P<mark>[-/.]) ?(?P<two>\d{{1,2}})(?P=mark) ?(?P<year>\d{{4}}|\d\d){_CLOCK}"
)
_IN_WORDS = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:{_DAY}[-. ]+{_MONTH}[-, ]+(?:\d{{4}}|\d\d)|{_MONTH} (?:{_DAY},? )?\d{{4}}){_CLOCK}",
    re.IGNORECASE,
)


class Ambiguous(Exception):
    """Its argument is the index of a cell that can be read in two ways."""


def looks_like_date(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS))


def settle(cells: Sequence[str]) -> str:
    """The column's kind of date. A number above 12 shows where the day is, and the whole column must agree."""
    found = {cell: match for cell in dict.fromkeys(cells) if (match := _YEAR_LAST.fullmatch(cell))}
    pairs = {cell: (int(match["one"]), int(match["two"])) for cell, match in found.items()}
    day_first = any(two <= 12 < one for one, two in pairs.values())
    month_first = any(one <= 12 < two for one, two in pairs.values())
    if day_first != month_first:
        return "date_day_first" if day_first else "date_month_first"
    doubtful = [cell for cell, pair in pairs.items() if pair[0] != pair[1]]
    if doubtful:
        raise Ambiguous(cells.index(min(doubtful, key=lambda cell: max(pairs[cell]) > 12)))
    return "date"


def reversed_order(cells: Sequence[str], kind: str) -> dict[int, str]:
    """If the whole column has day and month the other way round, the cause for each date that would be misread."""
    with suppress(Ambiguous):
        if {kind, settle(cells)} == {"date_day_first", "date_month_first"}:
            cause = "this file has day and month in the other order than the run; write dates as YYYY-MM-DD"
            return {row: cause for row, cell in enumerate(cells) if _YEAR_LAST.fullmatch(cell)}
    return {}


def microseconds(cells: Sequence[str], kind: str) -> np.ndarray:
    """Since 1970, and NaN for a cell that is no date. A time with an offset becomes UTC."""

    def unambiguous(cell: str) -> str | None:
        if match := _YEAR_LAST.fullmatch(cell):
            month, day = (match["two"], match["one"]) if kind == "date_day_first" else (match["one"], match["two"])
            year = int(match["year"])
            if len(match["year"]) == 2:
                year += 2000 if year < 69 else 1900  # as POSIX does
            return f"{year:04}-{month:0>2}-{day:0>2}{match['clock'] or ''}" if int(month) <= 12 else None
        return cell if looks_like_date(cell) or re.fullmatch(r"\d{8}", cell) else None

    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    moments = pd.to_datetime([unambiguous(cell) for cell in distinct], format="mixed", errors="coerce", utc=True)
    return np.asarray(np.where(moments.isna(), np.nan, moments.as_unit("us").asi8)[codes])
