"""The values of every formula on a sample of the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hillstep.agents.builtin.tabular.formulas import Formula, formulas
from hillstep.tasks.tables.features import LARGEST
from hillstep.tasks.tabular import blocks


@dataclass(frozen=True)
class Pool:
    formulas: list[Formula]
    values: np.ndarray  # (formulas, rows), with the median in each gap
    ranks: np.ndarray  # of the same, from 0 to 1
    synergy: np.ndarray  # how much more of the target each formula explains by itself than any of its columns does


def make_pool(frame: pd.DataFrame, target: np.ndarray, classes: int, trees: bool) -> Pool:
    outputs = np.eye(classes)[target] if classes else ranked(target)[:, None]
    outputs = outputs - outputs.mean(axis=0)
    own = {name: explained(_bins_of(column), outputs) for name, column in frame.items()}
    frame = frame[sorted(own, key=lambda name: -own[name])]
    scope = {"rows": frame, "train": frame, "np": np, "blocks": blocks}
    kept, columns = {}, []
    for formula in formulas(frame, trees):
        with np.errstate(all="ignore"):
            values = eval(formula.code, scope).to_numpy(float, na_value=np.nan)  # our own code, as idea.py will run it
        known = values[np.isfinite(values)]
        if formula.name not in kept and len(known) and np.ptp(known) and np.abs(known).max() < LARGEST / 1e6:
            kept[formula.name] = formula
            columns.append(np.where(np.isfinite(values), values, np.median(known)))
    ranks = [ranked(column) for column in columns]
    synergy = [
        explained(binned(rank), outputs) - max(own[name] for name in formula.columns)
        for formula, rank in zip(kept.values(), ranks, strict=True)
    ]
    shape = len(kept), len(frame)
    return Pool(list(kept.values()), np.reshape(columns, shape), np.reshape(ranks, shape), np.array(synergy))


def ranked(column: np.ndarray) -> np.ndarray:
    _, index, sizes = np.unique(column, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(sizes) - sizes / 2) / len(column)).astype(np.float32)[index])


def binned(ranks: np.ndarray) -> np.ndarray:
    """Into bins of equal size: more of them for more rows. A column of few values gets a bin for each."""
    values, index = np.unique(ranks, return_inverse=True)
    if len(values) <= min(blocks.BANDS, len(ranks) / 20):
        return index
    return (ranks * min(32, max(4, round(len(ranks) ** (1 / 3))))).astype(int)


def explained(bins: np.ndarray, outputs: np.ndarray) -> float:
    """The share of the variance of centred `outputs` that lies between the bins, beyond what chance would put there."""
    sizes = np.bincount(bins)
    between = sum((np.bincount(bins, output) ** 2 / np.maximum(sizes, 1)).sum() for output in outputs.T)
    return float(between / ((outputs**2).sum() or 1) - (np.count_nonzero(sizes) - 1) / len(bins))


def _bins_of(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])
    return binned(ranked(column.to_numpy()))
