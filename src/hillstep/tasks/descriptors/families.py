"""Families of materials: a host with its doping series and near copies, which are measured together and err together.

A model that has seen one member all but knows the others, so a family stays on one side of every split.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hillstep.tasks.supervised.data.groups import hash_numbers, hash_rows, joined, near, too_coarse
from hillstep.tasks.supervised.data.rows import hashes

DOPANT = 0.05  # the largest share of the atoms at which an element does not count as part of the host
RADII = (0.03, 0.01, 0.003)  # shares of the atoms in which near copies differ, where all rows are of one kind

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from atomic numbers and fractions to a hash for each row


def families(numbers: np.ndarray, amounts: np.ndarray, material: np.ndarray) -> np.ndarray:
    """A hash for each row. A family that is too large to hold out, as the steels are, is divided by a finer rule."""
    material, first, rows = np.unique(material, return_index=True, return_inverse=True)
    numbers, fractions = numbers[first], amounts[first] / amounts[first].sum(axis=1, keepdims=True)
    rules: list[Rule] = [_series, _host, _system, *(partial(_near, radius=radius) for radius in RADII)]
    family, level = _series(numbers, fractions), np.zeros(len(material), int)
    while True:
        keys, sizes = np.unique(family, return_counts=True)
        if sizes.max() == 1 or not too_coarse(family):
            return np.asarray(family[rows])
        members = family == keys[sizes.argmax()]
        level[members] = finer = level[members].max() + 1
        own = rules[finer](numbers[members], fractions[members]) if finer < len(rules) else material[members]
        family[members] = hash_rows(np.column_stack([family[members], own]))


def systems(numbers: np.ndarray) -> np.ndarray:
    """A hash of each row's set of elements."""
    return hashes([number for number in row if number] for row in numbers.tolist())


def _system(numbers: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    return systems(numbers)


def _host(numbers: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The set of elements without the dopants."""
    return systems(np.where(fractions > DOPANT * 1.001, numbers, 0))


def _series(numbers: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """A series that runs from a dopant to a major share has two hosts, and its set of elements joins them."""
    return joined(_host(numbers, fractions), systems(numbers))


def _near(numbers: np.ndarray, fractions: np.ndarray, radius: float) -> np.ndarray:
    present, columns = np.unique(numbers, return_inverse=True)
    points = np.zeros((len(numbers), len(present)))
    np.put_along_axis(points, columns.reshape(numbers.shape), fractions, axis=1)
    return near(points[:, present > 0] / 2, hash_numbers(points), radius, norm=1)  # the share that differs
