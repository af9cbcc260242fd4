"""Rows that are plainly not independent: those of one paper or patient, neighbours in time, and near copies."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hillstep.tasks.supervised.data import cells
from hillstep.tasks.supervised.data.groups import hash_rows, joined, near, too_coarse
from hillstep.tasks.supervised.data.rows import hashes
from hillstep.tasks.tabular.requests import DAY
from hillstep.tasks.tabular.rows import TableRows
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS

_SOURCE = re.compile(
    r"(?:.*[\W_])?doi|(?:reference|citation|paper|publication|study|patient|subject|participant|specimen|animal|donor"
    r"|batch)(?:[\W_]*(?:id|no|number|name))?|sample[\W_]*id",
    re.IGNORECASE,
)
SPANS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "quarter": 91.3125, "year": 365.25}
FEWEST_SPANS = 25
RADIUS = 0.05  # of each column's spread
COLUMNS = (3, 12)  # of numbers: the fewest in which closeness is no chance, and the most that are compared
MOST_ROWS = 200_000  # in which near copies are looked for


def related(
    rows: TableRows, kinds: Mapping[str, str], columns: Mapping[str, Sequence[str]]
) -> tuple[np.ndarray, list[str]]:
    """The groups, and what was joined. `columns` has the table's cells for each row, ignored columns too.

    A tie that would leave too few groups to split is not used.
    """
    groups, joins = rows.group, list[str]()
    for what, tie in (*_sources(rows, columns), *_neighbours(rows, kinds), *_near_copies(rows, kinds)):
        wider = joined(tie, groups)
        if len(np.unique(wider)) < len(np.unique(groups)) and not too_coarse(wider):
            groups, joins = wider, [*joins, what]
    return groups, joins


def names_a_source(column: str) -> bool:
    return bool(_SOURCE.fullmatch(column.strip()))


def _sources(rows: TableRows, columns: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, np.ndarray]]:
    for name, column in columns.items():
        empty = np.array([cell in cells.MISSING for cell in column])
        yield f"rows with the same '{name}'", np.where(empty, rows.group, hashes(cell.casefold() for cell in column))


def _neighbours(rows: TableRows, kinds: Mapping[str, str]) -> Iterator[tuple[str, np.ndarray]]:
    """For a date along which the target moves smoothly: the shortest independent spans, or else the longest."""
    numeric = [name for name, kind in kinds.items() if kind not in TEXT_KINDS]
    ranks = np.unique(rows.target, return_inverse=True)[1].astype(float)
    for name, moments in zip(numeric, rows.numbers.T, strict=True):
        known = ~np.isnan(moments)
        if kinds[name] not in DATE_KINDS or known.sum() < 2 * FEWEST_SPANS:
            continue
        if not _smooth(ranks[known][np.lexsort((rows.content[known], moments[known]))]):
            continue
        found = None
        for span, days in SPANS.items():
            number = np.floor(np.nan_to_num(moments) / (days * DAY)).astype(np.int64)
            _, index, sizes = np.unique(number[known], return_inverse=True, return_counts=True)
            if len(sizes) < FEWEST_SPANS:
                break
            found = f"rows of one {span} by '{name}'", np.where(known, hash_rows(number[:, None]), rows.group)
            if sizes.mean() > 2 and not _smooth(np.bincount(index, ranks[known]) / sizes, errors=1):
                break
        if found:
            yield found


def _smooth(series: np.ndarray, errors: float = 4) -> bool:
    """Whether each value correlates with the next, by this many standard errors."""
    series = series - series.mean()
    return bool(series[1:] @ series[:-1] > max(0.1, errors / len(series) ** 0.5) * (series @ series))


def _near_copies(rows: TableRows, kinds: Mapping[str, str]) -> Iterator[tuple[str, np.ndarray]]:
    """Repeated measurements whose inputs differ in a last digit. Rows of a dense table are close by chance, too."""
    numeric = [name for name, kind in kinds.items() if kind not in TEXT_KINDS]
    columns = [np.nan_to_num(rows.numbers[:, numeric.index(name)]) for name in sorted(numeric, key=str.casefold)]
    varied = [column for column in columns if len(np.unique(column)) > 10][: COLUMNS[1]]
    if len(varied) < COLUMNS[0] or len(rows) > MOST_ROWS:
        return
    _, first, index = np.unique(rows.content, return_index=True, return_inverse=True)
    points = np.column_stack([(column[first] - np.median(column)) / _spread(column) for column in varied])
    points, keys = points.clip(-1e6, 1e6), rows.content[first]
    shuffled = np.random.default_rng(0).permuted(points, axis=0)
    actual, by_chance = (near(table, keys, RADIUS, np.inf) for table in (points, shuffled))
    joins, chance_joins = (len(points) - len(np.unique(groups)) for groups in (actual, by_chance))
    if joins > max(5 * chance_joins, len(points) / 20):
        yield "near copies", actual[index]


def _spread(column: np.ndarray) -> float:
    return float(np.ptp(np.percentile(np.unique(column), [25, 75])))
