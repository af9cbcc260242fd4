"""The catalog's columns on a sample of the training rows: what the search can choose from."""

from dataclasses import dataclass

import numpy as np

from hillstep.agents.builtin.descriptors.columns import origins
from hillstep.agents.builtin.ranking import standardised
from hillstep.chemistry import blocks, elements
from hillstep.chemistry.catalog import CATALOG
from hillstep.chemistry.compositions import Compositions

MAX_ROWS = 3000
COVERAGE = 0.95  # the least share of the atoms for which a property must be tabulated, and not filled in
NOT_PHYSICAL = {"HHIp", "HHIr"}  # how concentrated an element's mining and reserves are
SAME = 0.98  # the correlation from which two properties are one
_BISMUTH = 83  # the tables of heavier elements are patchy


@dataclass(frozen=True)
class Pool:
    rows: np.ndarray  # of the training split
    names: list[str]
    values: np.ndarray  # (rows, columns), standardised
    blocks: np.ndarray  # the name of each column's block
    usual: np.ndarray  # whether its block returns it by default


def make_pool(train: Compositions, seed: int, clip: bool) -> Pool:
    rows = np.sort(np.random.default_rng(seed % 2**32).permutation(len(train))[:MAX_ROWS])
    compositions = train[rows]
    barred = _barred(compositions)
    columns: dict[str, np.ndarray] = {}
    for block in CATALOG:
        selection = {o.name: [v for v in o.values if v in o.default or v not in barred] for o in block.options}
        columns |= getattr(blocks, block.name)(compositions, **selection)
    names = [name for name in origins() if name in columns and np.ptp(columns[name]) > 1e-9]
    values = np.empty((len(rows), len(names)), np.float32)
    for start in range(0, len(names), 256):
        values[:, start : start + 256] = standardised(
            np.array([columns[n] for n in names[start : start + 256]]).T, clip
        )
    usual = np.isin(names, [name for block in CATALOG for name in block.columns()])
    return Pool(rows, names, values, np.array([origins()[name].block.name for name in names]), usual)


def _barred(compositions: Compositions) -> set[str]:
    """Properties that are often missing for these elements, or that repeat an earlier one under another name."""
    shares = np.bincount(compositions.numbers.ravel(), compositions.fractions.ravel(), elements.HEAVIEST + 1)
    names = elements.property_names()
    missing = {name for name in names if shares[np.isfinite(elements.tabulated(name))].sum() < COVERAGE * shares.sum()}
    usable = [name for name in names if name not in missing | NOT_PHYSICAL]
    # Over the whole periodic table: among the few elements of an alloy family, many properties agree by chance.
    twins = np.triu(np.abs(np.corrcoef([elements.table(name)[1 : _BISMUTH + 1] for name in usable])) > SAME, k=1)
    return set(names) - {name for name, repeated in zip(usable, twins.any(axis=0), strict=True) if not repeated}
