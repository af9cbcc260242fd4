"""One canonical form for a table of features, so that a reshuffle or a copy is recognised without a fit."""

import hashlib
from dataclasses import dataclass

import numpy as np

from hillstep import files


@dataclass(frozen=True)
class Canonical:
    columns: list[int]  # those that carry something of their own, in an order that their content decides
    fingerprint: str


def canonical(features: np.ndarray, by_rank: bool) -> Canonical:
    """Sets aside constant columns and copies.

    To a tree model any rising or falling function of a column is a copy of it, which `by_rank` says. Such a copy
    holds nothing new, yet it can move the score by having its column drawn more often.
    """
    kept: dict[bytes, tuple[bytes, int]] = {}
    for position, column in enumerate(features.T):
        ranks = _ranks(column)
        if not ranks.any():
            continue
        values = _hash(column.astype(np.float32) + np.float32(0))  # adding zero makes -0.0 into 0.0
        key = min(_hash(ranks), _hash(ranks.max() - ranks)) if by_rank else values
        kept[key] = min(kept.get(key, (values, position)), (values, position))
    keys = sorted(kept)
    return Canonical([kept[key][1] for key in keys], files.digest([key.hex() for key in keys]))


def _ranks(column: np.ndarray) -> np.ndarray:
    """Dense ranks, in which values that differ by rounding alone are tied."""
    values, index = np.unique(column, return_inverse=True)
    sizes = np.abs(values)
    steps = np.diff(values) > 1e-12 * np.maximum(sizes[1:], sizes[:-1]) + 1e-14 * np.median(sizes)
    return np.concatenate([[0], np.cumsum(steps)]).astype(np.int32)[index]


def _hash(array: np.ndarray) -> bytes:
    return hashlib.sha1(array.tobytes(), usedforsecurity=False).digest()
