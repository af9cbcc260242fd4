"""Checked rows of any table: from its cells to arrays, and back to what a person knows."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Rows, Schema, hashes
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS
from hillstep.text import one_line


@dataclass(frozen=True)
class TableRows(Rows):
    numbers: np.ndarray  # (rows, columns) for numbers and dates, in the schema's order; NaN where there is none
    texts: np.ndarray  # likewise for categories and text: objects, with None where there is none
    content: np.ndarray  # a hash of the two
    ties: np.ndarray  # (rows, 0 to 2) hashes; rows that have one in common stay on one side of a split

    @property
    def identity(self) -> np.ndarray:
        return self.content

    def overlap(self, other: Self) -> np.ndarray:
        return np.asarray(np.isin(self.ties, other.ties).any(axis=1))

    def __add__(self, other: Self) -> Self:
        """Rows to predict have no ties."""
        width = min(self.ties.shape[1], other.ties.shape[1])
        return Rows.__add__(*(replace(each, ties=each.ties[:, :width]) for each in (self, other)))

    def save(self, path: Path) -> None:
        """Each text is stored once, as JSON: NumPy would pickle objects, or pad every text to the longest."""
        levels: dict[str | None, int] = {}
        codes = np.array([levels.setdefault(text, len(levels)) for text in self.texts.flat], dtype=np.int32)
        stored: dict[str, Any] = {
            "texts": codes.reshape(self.texts.shape),
            "levels": np.array(json.dumps(list(levels)).encode()),
        }
        np.savez(path, **self.arrays() | stored)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            arrays: dict[str, Any] = dict(saved)
        levels = np.array(json.loads(arrays.pop("levels").item()), dtype=object)
        return cls(**arrays | {"texts": levels[arrays["texts"]]})


@dataclass(frozen=True)
class TableSchema(Schema):
    kinds: dict[str, str]  # of the columns that ideas get
    time_kind: str | None = None
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each category, as the training table spells them
    forecasts: bool = False  # so rows to predict may come with earlier ones that have a target

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)

    @property
    def optional(self) -> list[str]:
        return [self.target] if self.forecasts else []

    def read(self, faults: Faults) -> TableRows:
        """They belong to no split, so they need no target, group or time."""
        columns = {name: self.column(faults, name, kind) for name, kind in self.kinds.items()}
        content = content_of(columns)
        target = np.full(len(content), np.nan)
        if self.forecasts and self.target in faults.table.cells:
            target = faults.target(self, gaps=True)
        return self.rows(faults.table, columns, content, [], target, None)[faults.good()]

    def column(self, faults: Faults, name: str, kind: str) -> np.ndarray:
        from hillstep.tasks.tabular import kinds

        if kind in TEXT_KINDS:
            return np.array(faults.labels(name, self, self.levels.get(name, [])), dtype=object)
        if kind in DATE_KINDS:
            values, causes = kinds.moments(faults.table.cells[name], kinds.settled(faults.table, name, kind))
        else:
            values, causes = kinds.numbers(faults, name, self)
        faults.note(name, {row: f"{cause} (or see data.column_types)" for row, cause in causes.items()})
        return values

    def rows(
        self,
        table: Table,
        columns: dict[str, np.ndarray],
        content: np.ndarray,
        ties: list[np.ndarray],
        target: np.ndarray,
        time: np.ndarray | None,
    ) -> TableRows:
        def stacked(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
            return np.column_stack([np.empty((len(content), 0), dtype), *arrays])

        return TableRows(
            group=content,
            target=target,
            line=np.array(table.lines),
            time=time,
            numbers=stacked([columns[name] for name, kind in self.kinds.items() if kind not in TEXT_KINDS], float),
            texts=stacked([columns[name] for name, kind in self.kinds.items() if kind in TEXT_KINDS], object),
            content=content,
            ties=stacked(ties, np.uint64),
        )

    def shown(self, rows: TableRows) -> dict[str, list[str]]:
        def written(value: Any) -> str:
            return str(value).removesuffix(".0" if isinstance(value, float) else " 00:00:00")

        return {
            name: ["" if gap else written(value) for value, gap in zip(column, column.isna(), strict=True)]
            for name, column in frame(self.kinds, rows.numbers, rows.texts).items()
        }

    def unfamiliar(self, known: TableRows, rows: TableRows, cells: dict[str, list[str]]) -> Iterator[tuple[int, str]]:
        numbers = zip(np.isnan(known.numbers.T), np.isnan(rows.numbers.T), strict=True)
        texts = zip(known.texts.T, rows.texts.T, strict=True)
        for name, kind in self.kinds.items():
            (old, new), empty = next(texts if kind in TEXT_KINDS else numbers), f"no training row has an empty {name}"
            if kind not in TEXT_KINDS:
                yield from ((row, empty) for row in np.flatnonzero(new & ~old.any()).tolist())
                continue
            seen = set(old)
            for row, value in enumerate(new):
                if value not in seen and (kind == "category" or value is None):  # free text is new as a rule
                    yield row, empty if value is None else f"no training row has {name} '{one_line(value, 40)}'"


def content_of(columns: dict[str, np.ndarray]) -> np.ndarray:
    """In the order of the columns' names, so that moving a column of the file moves no row to another split."""
    return hashes(zip(*(columns[name].tolist() for name in sorted(columns, key=str.casefold)), strict=True))


def frame(kinds: Mapping[str, str], numbers: np.ndarray, texts: np.ndarray, fitted: np.ndarray | None = None) -> Any:
    """As a DataFrame. Categories that the `fitted` rows lack come last, so that a new one changes no other's code."""
    import pandas as pd

    numeric, textual, columns = iter(numbers.T), iter(texts.T), {}
    for name, kind in kinds.items():
        if kind == "category":
            values = pd.Categorical(next(textual))
            if fitted is not None:
                new = ~np.isin(np.arange(len(values.categories)), values.codes[fitted])
                values = values.reorder_categories(values.categories[np.argsort(new, kind="stable")])
            columns[name] = pd.Series(values)
        elif kind in TEXT_KINDS:
            columns[name] = pd.Series(next(textual), dtype=object)
        elif kind in DATE_KINDS:
            columns[name] = pd.Series(next(numeric).astype("datetime64[us]"))
        else:
            columns[name] = pd.Series(next(numeric))
    return pd.DataFrame(columns)
