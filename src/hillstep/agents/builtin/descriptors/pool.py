"""The catalog's columns on a sample of the training rows: what the search can choose from."""

from dataclasses import dataclass

import numpy as np

from hillstep.agents.builtin.descriptors.columns import origins
from hillstep.chemistry import blocks, elements
from hillstep.chemistry.catalog import CATALOG
from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.descriptors.rows import Rows

MAX_ROWS = 3000
COVERAGE = 0.95  # the least share of the atoms for which a property must be tabulated, and not filled in
CLIP = 4.0


@dataclass(frozen=True)
class Pool:
    rows: np.ndarray  # of the training split
    names: list[str]
    values: np.ndarray  # (rows, columns), standardised


def make_pool(train: Rows, seed: int, clip: bool) -> Pool:
    rows = np.sort(np.random.default_rng(seed % 2**32).permutation(len(train))[:MAX_ROWS])
    compositions = Compositions(train.numbers[rows], train.amounts[rows])
    shares = np.bincount(compositions.numbers.ravel(), compositions.fractions.ravel(), elements.HEAVIEST + 1)
    sparse = {
        name
        for name in elements.property_names()
        if shares[np.isfinite(elements.tabulated(name))].sum() < COVERAGE * len(rows)
    }
    columns: dict[str, np.ndarray] = {}
    for block in CATALOG:
        selection = {o.name: [v for v in o.values if v in o.default or v not in sparse] for o in block.options}
        columns |= getattr(blocks, block.name)(compositions, **selection)
    names = [name for name in origins() if name in columns and np.ptp(columns[name]) > 1e-9]
    values = np.empty((len(rows), len(names)), np.float32)
    for start in range(0, len(names), 256):
        values[:, start : start + 256] = standardised(
            np.array([columns[n] for n in names[start : start + 256]]).T, clip
        )
    return Pool(rows, names, values)


def standardised(values: np.ndarray, clip: bool) -> np.ndarray:
    """Zero mean and unit variance in each column. `clip` keeps a few extreme rows from speaking for a whole column."""
    values = values - values.mean(axis=0)
    deviations = values.std(axis=0)
    values = (values / np.where(deviations > 0, deviations, 1)).astype(np.float32)
    return standardised(values.clip(-CLIP, CLIP), False) if clip else values
