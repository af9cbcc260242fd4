"""What an idea returned, and the checks on it that the idea cannot reach."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.errors import Crash

LARGEST = 1e100  # sums of squares must stay finite
GIVEN = "\0"  # the origin of a feature that is not the idea's to drop, such as a condition


@dataclass(frozen=True)
class Features:
    names: list[str]
    values: np.ndarray  # (rows, features)
    details: dict[str, Any]
    origins: list[str] = field(default_factory=list)  # the idea's column behind each feature
    requests: Sequence[tuple[str, str]] = ()  # each of its columns that hillstep computes from labels, and how

    def columns(self) -> dict[str, np.ndarray]:
        return dict(zip(addressed(self.names), self.values.T, strict=True))

    def save(self, path: Path) -> None:
        np.savez(path, names=self.names, values=self.values, origins=self.origins, requests=self.requests)

    @classmethod
    def load(cls, path: Path) -> "Features":
        with np.load(path) as saved:
            requests = list(map(tuple, saved["requests"].tolist())) if "requests" in saved else ()
            return cls(saved["names"].tolist(), saved["values"], {}, saved["origins"].tolist(), requests)


@dataclass(frozen=True)
class Inputs:
    """What the final model takes."""

    features: np.ndarray  # (rows, columns): the idea's, and any that hillstep adds to every idea
    plain: np.ndarray | None = None  # (rows, columns): the rows as they are, where that is a table of numbers
    standard: np.ndarray | None = None  # (rows, columns): what the field would use without a search
    superseded: Sequence[int] = ()  # columns of `standard` that would mislead a model which has these features

    def __getitem__(self, rows: Any) -> "Inputs":
        tables = {name: table[rows] for name, table in vars(self).items() if isinstance(table, np.ndarray)}
        return replace(self, **tables)

    @property
    def tables(self) -> list[np.ndarray]:
        return [table for table in (self.features, self.plain, self.standard) if table is not None]

    def usable(self) -> np.ndarray:
        """The columns of `joined` that a model is to get."""
        start = sum(table.shape[1] for table in self.tables[:-1])
        return np.delete(np.arange(start + self.tables[-1].shape[1]), [start + at for at in self.superseded])

    def without_research(self) -> "Inputs":
        """The standard inputs in the idea's place."""
        return Inputs(np.hstack(self.tables[1:]), self.plain)

    def joined(self) -> np.ndarray:
        return np.hstack(self.tables)


@dataclass(frozen=True)
class Subjects:
    """The rows that an idea was called on, as messages speak of them."""

    describe: Callable[[int], str]
    plural: str
    rule: str  # what a feature may depend on


def addressed(names: list[str]) -> list[str]:
    """The names by which a search knows an idea's columns: their own, or their positions if any two share one."""
    return names if len(set(names)) == len(names) else [f"column {position}" for position in range(len(names))]


def check_finite(features: Features, subjects: Subjects) -> None:
    names, values = features.names, features.values
    bad = ~(np.abs(values) < LARGEST)
    if bad.any():
        column = int(bad.any(axis=0).argmax())
        row = int(bad[:, column].argmax())
        raise Crash(
            f"the feature '{names[column]}' is {values[row, column]} for {subjects.describe(row)} "
            f"({bad[:, column].sum()} of {len(values)} {subjects.plural}). "
            "Give such cases a finite value of your choice"
        )


def check_repeatable(tables: Mapping[str, Features], sample: np.ndarray, subjects: Subjects) -> None:
    """The calls "sample" and "again" were on the rows `sample` of the call "all", in that order and alone."""
    whole = tables["all"]
    among_all, ends = Features(whole.names, whole.values[sample], {}), extremes(whole.values)
    _check_same(tables["sample"], tables["again"], extremes(tables["sample"].values), sample, subjects, "chance")
    _check_same(among_all, tables["sample"], ends, sample, subjects, "the order of rows or the other rows")


def extremes(values: np.ndarray) -> np.ndarray:
    """(2, features): the lowest and the highest of each."""
    return np.array([values.min(axis=0), values.max(axis=0)]) if len(values) else np.zeros((2, values.shape[1]))


def differing(values: np.ndarray, others: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
    """A mask of the cells that differ by more than rounding. That is judged by each feature's `extremes`, in any unit.

    Where those are not known, a feature is taken to range over at least 1e-5.
    """
    if ends is None:
        ends = np.abs(values).max(axis=0, initial=1e-5) * np.array([[0], [1]])
    size = np.abs(ends).max(axis=0)
    with np.errstate(over="ignore"):
        single = (values.astype(np.float32) == values).all(axis=0)  # so the idea may have worked in that precision
    most = np.maximum(1e-3 * (ends[1] - ends[0]), np.where(single, 1e-6, 1e-14) * size)
    return np.asarray(~(np.abs(values - others) <= np.minimum(1e-5 * np.abs(others) + 1e-7 * size, most)))


def aligned(features: Features, names: Sequence[str]) -> np.ndarray:
    """The values under these names. A new category may have brought further columns, which no model knows."""
    if features.names == list(names):
        return features.values
    places: dict[str, list[int]] = {}
    for place, name in enumerate(features.names):
        places.setdefault(name, []).append(place)
    order = []
    for name in names:
        if not places.get(name):
            raise Crash(f"the feature '{name}' is missing")
        order.append(places[name].pop(0))
    return features.values[:, order]


def _check_same(
    one: Features, other: Features, ends: np.ndarray, sample: np.ndarray, subjects: Subjects, cause: str
) -> None:
    names, values, other_names, other_values, rule = one.names, one.values, other.names, other.values, subjects.rule
    if sorted(names) != sorted(other_names):
        odd = min(set(names) ^ set(other_names), default=names[0])
        raise Crash(f"which features there are depends on {cause}: '{odd}' comes and goes. {rule}")
    order = np.argsort(names, kind="stable")
    values, other_values = values[:, order], other_values[:, np.argsort(other_names, kind="stable")]
    differs = differing(values, other_values, ends[:, order])
    if differs.any():
        row, column = np.argwhere(differs)[0]
        raise Crash(
            f"the feature '{names[order[column]]}' depends on {cause}: for {subjects.describe(sample[row])} it was "
            f"{values[row, column]:.6g} in one call and {other_values[row, column]:.6g} in another. {rule}"
        )
