"""Which split each row belongs to. It follows from the row's group alone, so it lasts as the table changes."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.scoring.folds import assign_folds, mix, periods
from hillstep.tasks.supervised.settings import SHARES, SupervisedSettings


class Part(IntEnum):
    """From the rows that a search has seen most of, to those that it has never seen."""

    exploration = 0  # training rows whose labels a researcher is shown, and which therefore judge nothing
    confirmation = 1  # the other training rows
    validation = 2
    test = 3


UNKNOWN = -1  # the part of a row that no earlier run had
EXPLORED = 1 / 3  # of the training rows
EXPLORED_PERIOD = 1 / 6  # of them, after the first period, which no fold scores
SLACK = 1.5  # the factor by which chance may change a part's size
SLACK_OVER_TIME = 3.0  # and by which changes to the table may, before a row has to leave its part
FEWEST = {Part.test: 2, Part.validation: 2, Part.exploration: 3}  # groups
FEWEST_OF_A_CLASS = 3


def assign(
    rows: Rows, shares: tuple[float, float], folds: int, classify: bool, before: np.ndarray, pinned: np.ndarray
) -> np.ndarray:
    """Each row's part. `shares` are those of validation and test, and `before` is each row's part in an earlier run.

    Rows that are `pinned` were split by the same rule then, and stay. The others go with their group.
    """
    if rows.time is not None:
        return _in_time(rows.time, shares, folds, before)
    validation, test = shares
    wanted = {Part.test: test, Part.validation: validation, Part.exploration: (1 - test - validation) * EXPLORED}
    keys, group, sizes = np.unique(rows.group, return_inverse=True, return_counts=True)
    chance = mix(keys, 0) / 2.0**64
    parts = Part.test - np.searchsorted([test, test + validation, 1 - wanted[Part.exploration]], chance, "right")
    seen = np.full(len(keys), len(Part))
    np.minimum.at(seen, group, np.where(before == UNKNOWN, len(Part), before))
    parts = np.where(seen < len(Part), seen, parts)
    order, first = np.lexsort((chance, -seen)), parts.copy()  # the least seen are the first to be held out
    for part, share in wanted.items():
        _resize(parts, part, sizes, order, share * len(rows), SLACK_OVER_TIME if pinned.any() else SLACK)
    if classify:
        for label in np.argsort(np.bincount(rows.target), kind="stable")[::-1]:
            holders = np.bincount(group, rows.target == label)[order] > 0
            _spread(parts, order[holders], {part: share for part, share in wanted.items() if share})
    return np.where(pinned & (parts == first)[group], before, parts[group])


def _resize(parts: np.ndarray, part: Part, sizes: np.ndarray, order: np.ndarray, rows: float, slack: float) -> None:
    """Chance can leave a part of a small table too large or too small. This moves as few groups as it can."""
    inside = parts == part
    size, groups, fewest = sizes[inside].sum(), inside.sum(), FEWEST[part] if rows else 0
    for group in order[inside[order]][::-1]:
        if size <= rows * slack or groups <= fewest:
            break
        if size - sizes[group] >= rows / slack:
            parts[group], size, groups = Part.confirmation, size - sizes[group], groups - 1
    spare = order[parts[order] == Part.confirmation]
    if part is not Part.exploration:  # as a last resort, since their labels have been shown
        spare = np.concatenate([spare, order[parts[order] == Part.exploration]])
    for most in (rows * slack, np.inf):
        for group in spare:
            if groups >= fewest and (size >= rows / slack or most == np.inf):
                break
            if parts[group] != part and size + sizes[group] <= most:
                parts[group], size, groups = part, size + sizes[group], groups + 1


def _spread(parts: np.ndarray, holders: np.ndarray, shares: dict[Part, float]) -> None:
    """Gives every part some of the groups that hold a class, if they are enough."""
    least = min(FEWEST_OF_A_CLASS, len(holders) // (len(shares) + 1))
    for part in (*shares, Part.confirmation):
        while (counts := np.bincount(parts[holders], minlength=len(Part)))[part] < least:
            parts[holders[parts[holders] == counts.argmax()][0]] = part


def _in_time(time: np.ndarray, shares: tuple[float, float], folds: int, before: np.ndarray) -> np.ndarray:
    """As later rows are added, test rows may become training rows, but never the other way round."""
    sizes: Sequence[float] = [share for share in (1 - sum(shares), *shares) if share]
    parts = Part.confirmation + periods(time, sizes)
    test, used = parts == Part.test, (before != UNKNOWN) & (before < Part.test)
    early = test & (time <= time[used].max(initial=-np.inf))
    if early.sum() <= test.sum() * (1 - 1 / SLACK_OVER_TIME):
        parts[early] = Part.validation
    train = np.flatnonzero(parts == Part.confirmation)
    explored = 1 / (folds + 1) + EXPLORED_PERIOD
    parts[train] = periods(time[train], [explored, 1 - explored])
    return np.asarray(parts)


def first_edition(rows: Rows, settings: SupervisedSettings) -> np.ndarray:
    """The split of `data.edition=1`, which deals out the groups in the order of the target."""
    tests, audits = round(settings.test_share * SHARES), round(settings.validation_share * SHARES)
    if rows.time is not None:
        return Part.confirmation + periods(rows.time, [SHARES - tests - audits, audits, tests][: 3 if tests else 2])
    return Part.test - np.searchsorted(
        [tests, tests + audits], assign_folds(rows.group, rows.target, SHARES, seed=0), "right"
    )
