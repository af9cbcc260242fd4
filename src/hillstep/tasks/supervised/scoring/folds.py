"""Folds: stratified, so that a group stays whole and every fold sees the target's whole range, or by time."""

from collections.abc import Sequence

import numpy as np

Fold = tuple[np.ndarray, np.ndarray]  # masks of the rows: those to fit on, and those to score


def assign_folds(groups: np.ndarray, target: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0 to `folds - 1`. `groups` holds a 64-bit hash for each row.

    Groups are sorted by their mean target, and each run of `folds` neighbours gets every fold once, at random.
    Chance comes from the hashes and the seed alone, so the result is the same for any order of rows, on any machine.
    """
    keys, index = np.unique(groups, return_inverse=True)
    means = (np.bincount(index, target) / np.bincount(index)).astype(np.float32)  # blind to the order of summing
    by_target = np.lexsort((mix(keys, 2 * seed), means))
    slots = np.arange(-(-len(keys) // folds) * folds, dtype=np.uint64)
    shuffled = np.argsort(mix(slots, 2 * seed + 1).reshape(-1, folds), axis=1).ravel()
    assigned = np.empty(len(keys), dtype=int)
    assigned[by_target] = shuffled[: len(keys)]
    return assigned[index]


def stratified_folds(groups: np.ndarray, target: np.ndarray, folds: int, seed: int) -> list[Fold]:
    assigned = assign_folds(groups, target, folds, seed)
    return [(assigned != fold, assigned == fold) for fold in range(folds)]


def periods(time: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Each row's period, from 0, with sizes near `shares`. One moment is never parted.

    No period is empty, unless there are fewer moments than periods.
    """
    _, moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
    starts = [0]
    for later, share in zip(range(len(shares) - 1, 0, -1), np.cumsum(shares) / sum(shares), strict=False):
        nearest = int(np.abs(np.cumsum(sizes) - share * len(time)).argmin()) + 1
        starts.append(max(starts[-1] + 1, min(nearest, len(sizes) - later)))
    return np.searchsorted(starts, moment, "right") - 1


def forward_folds(time: np.ndarray, folds: int, among: np.ndarray | slice = slice(None)) -> list[Fold]:
    """Each fold scores one period after fitting on all before it. The first period is never scored."""
    period = np.full(len(time), folds + 1)
    period[among] = periods(time[among], [1] * (folds + 1))
    return [(period <= fold, period == fold + 1) for fold in range(folds)]


def mix(keys: np.ndarray, seed: int) -> np.ndarray:
    """The SplitMix64 finaliser, which scatters 64-bit numbers."""
    mixed = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
