"""Groups of rows that are not independent of each other. A group is known by a 64-bit hash."""

import numpy as np

from hillstep.tasks.supervised.scoring.folds import mix, periods

LARGEST = 0.15  # the share of the rows above which a group cannot be held out
FEWEST = 15  # groups, below which the splits and folds cannot be filled
PERIODS = 8  # Neighbours in time err together, and only periods this long are nearly independent


def too_coarse(groups: np.ndarray) -> bool:
    sizes = np.unique(groups, return_counts=True)[1]
    return bool(len(sizes) < FEWEST or sizes.max() > LARGEST * len(groups))


def units(groups: np.ndarray, time: np.ndarray | None, count: int = PERIODS) -> np.ndarray:
    """Each row's independent unit, numbered from 0: its group, or its period if the rows follow time."""
    return np.asarray(np.unique(groups if time is None else periods(time, [1] * count), return_inverse=True)[1])


def evidence(losses: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A loss for each unit. Its rows err partly together, so a unit of n rows weighs as much as √n single ones."""
    return np.asarray(np.bincount(unit, losses) / np.sqrt(np.bincount(unit)))


def joined(*ties: np.ndarray) -> np.ndarray:
    """A hash for each set of rows that have a tie in common, directly or through other rows."""
    if not len(ties[0]):
        return ties[0].copy()
    firsts = [(first[index]) for _, first, index in (np.unique(tie, True, True) for tie in ties)]
    rows = np.tile(np.arange(len(ties[0])), len(ties))
    return _components(ties[0], np.column_stack([rows, np.concatenate(firsts)]))


def near(points: np.ndarray, keys: np.ndarray, radius: float, norm: float) -> np.ndarray:
    """For each point, the least key among those that steps of at most `radius` connect it with."""
    from scipy.spatial import KDTree

    # On a grid, so that a dense cloud does not have billions of pairs.
    cells, first, index = np.unique(np.rint(points * (8 / radius)), return_index=True, return_inverse=True, axis=0)
    same_cell = np.column_stack([np.arange(len(points)), first[index.ravel()]])
    return _components(keys, np.vstack([same_cell, first[KDTree(cells).query_pairs(8, norm, output_type="ndarray")]]))


def hash_numbers(table: np.ndarray) -> np.ndarray:
    """Of each number, or of each row of numbers. Single precision is blind to how a program rounded when it saved."""
    fractions, powers = np.frexp(np.nan_to_num(table.reshape(len(table), -1), nan=np.pi) + 0.0)
    return hash_rows(np.hstack([fractions.astype(np.float32).view(np.uint32), powers]))


def hash_rows(table: np.ndarray) -> np.ndarray:
    """Of each row of a table of integers."""
    result = np.zeros(len(table), np.uint64)
    for column in table.T:
        result = mix(result ^ column.astype(np.uint64), 0)
    return result


def _components(keys: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each row, the least key among the rows that `pairs` connect it with."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(keys),) * 2), directed=False)
    least = np.full(count, np.iinfo(np.uint64).max)
    np.minimum.at(least, component, keys)
    return np.asarray(least[component])
