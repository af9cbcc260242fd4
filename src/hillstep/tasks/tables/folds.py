"""Dealing rows into parts, so that a group stays whole and every part sees the whole range of the target."""

import numpy as np


def deal(groups: np.ndarray, target: np.ndarray, hands: int, seed: int) -> np.ndarray:
    """Each row's hand, from 0 to `hands - 1`. `groups` holds a 64-bit hash for each row.

    Groups are sorted by their mean target, and each run of `hands` neighbours is dealt out in a random order. Chance
    comes from the hashes and the seed alone, so the deal is the same for any order of rows and on any machine.
    """
    keys, index = np.unique(groups, return_inverse=True)
    means = (np.bincount(index, target) / np.bincount(index)).astype(np.float32)  # blind to the order of summing
    by_target = np.lexsort((_mix(keys, 2 * seed), means))
    slots = np.arange(-(-len(keys) // hands) * hands, dtype=np.uint64)
    shuffled = np.argsort(_mix(slots, 2 * seed + 1).reshape(-1, hands), axis=1).ravel()
    hand = np.empty(len(keys), dtype=int)
    hand[by_target] = shuffled[: len(keys)]
    return hand[index]


def _mix(keys: np.ndarray, seed: int) -> np.ndarray:
    """The SplitMix64 finaliser, which scatters 64-bit numbers."""
    mixed = keys + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))
