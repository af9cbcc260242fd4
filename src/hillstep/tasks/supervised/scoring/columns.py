"""One canonical form for a table of features, so that a reshuffle or a copy is recognised without a fit."""

import hashlib
from dataclasses import dataclass

import numpy as np

from hillstep import files
from hillstep.tasks.supervised.scoring.units import ROUNDING

BLUR = 0.8  # the least share of its distinct values that a copy keeps. With fewer it is a deliberate threshold
SAMPLE = 2000  # rows on which pairs of columns are screened


@dataclass(frozen=True)
class Canonical:
    columns: list[int]  # those that carry something of their own, in an order that their content decides
    fingerprint: str


def canonical(features: np.ndarray, by_rank: bool) -> Canonical:
    """Sets aside constant columns and copies.

    Models see no units, so a column in another unit is a copy. To a tree model any rising or falling function of it
    is one, which `by_rank` says. A copy holds nothing new, yet it can move the score by being drawn more often.
    """
    kept: dict[bytes, tuple[bytes, int]] = {}
    orders: dict[bytes, np.ndarray] = {}
    for position, column in enumerate(features.T):
        levels, index = np.unique(column, return_inverse=True)
        ranks = _ranks(levels)[index]
        if not ranks.any():
            continue
        values = _hash(_unitless(levels)[index])
        key = min(_hash(ranks), _hash(ranks.max() - ranks)) if by_rank else values
        kept[key] = min(kept.get(key, (values, position)), (values, position))
        if by_rank:
            orders[key] = ranks
    keys = sorted(kept.keys() - _blurred_copies(orders))
    return Canonical([kept[key][1] for key in keys], files.digest([key.hex() for key in keys]))


def _blurred_copies(orders: dict[bytes, np.ndarray]) -> set[bytes]:
    """Columns that order the rows as another does, but for a few values that rounding has run together."""
    keys = sorted(orders)
    if len(keys) < 2:
        return set()
    levels = np.array([orders[key].max() + 1 for key in keys])
    with np.errstate(invalid="ignore", divide="ignore"):  # a sparse column can be constant in the sample
        alike = np.abs(np.corrcoef([orders[key][:SAMPLE] for key in keys])) > 0.95
    suspects = alike & (levels[:, None] < levels) & (levels[:, None] >= BLUR * levels)
    return {
        keys[blurred]
        for blurred, sharp in np.argwhere(suspects)
        if _follows(orders[keys[blurred]], orders[keys[sharp]])
    }


def _follows(ranks: np.ndarray, other: np.ndarray) -> bool:
    """Whether one column's ranks are a monotone function of another's."""
    function = np.zeros(other.max() + 1, dtype=ranks.dtype)
    function[other] = ranks
    steps = np.diff(function)
    return bool((function[other] == ranks).all() and (steps.min() >= 0 or steps.max() <= 0))


def _ranks(levels: np.ndarray) -> np.ndarray:
    """Dense ranks of sorted values, in which those that differ by rounding alone are tied."""
    sizes, span = np.abs(levels), levels[-1] - levels[0]
    rounding = 1e-12 * np.maximum(sizes[1:], sizes[:-1]) + 1e-14 * np.median(sizes)
    if span > ROUNDING * sizes.max():  # timestamps vary in their last few digits alone
        rounding = np.minimum(rounding, 1e-6 * span)
    return np.concatenate([[0], np.cumsum(np.diff(levels) > rounding)]).astype(np.int32)


def _unitless(levels: np.ndarray) -> np.ndarray:
    scaled = (levels - levels[len(levels) // 2]) / (levels[-1] - levels[0])
    return np.asarray(scaled.astype(np.float32) + np.float32(0))  # adding zero makes -0.0 into 0.0


def _hash(array: np.ndarray) -> bytes:
    return hashlib.sha1(array.tobytes(), usedforsecurity=False).digest()


def midranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank, counted from one half. It spares a trial the import of `scipy.stats`."""
    _, index, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[index])
