"""Checked rows of materials."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from hillstep.tasks.tables import rows, schema
from hillstep.text import one_line


@dataclass(frozen=True)
class Schema(schema.Schema):
    categories: dict[str, list[str]] = field(default_factory=dict)  # for each condition; empty for a numeric one
    # The conditions that some rows lack, with what then stands in for a number. A further column marks those rows.
    gaps: dict[str, float] = field(default_factory=dict)

    @property
    def condition_names(self) -> list[str]:
        names = [f"{name}={c}" if c else name for name, known in self.categories.items() for c in known or [""]]
        return names + [f"{name} is missing" for name in self.gaps]


@dataclass(frozen=True)
class Rows(rows.Rows):
    numbers: np.ndarray  # (rows, sites), as in `Compositions`
    amounts: np.ndarray
    material: np.ndarray  # a hash of the composition, the same for every spelling
    conditions: np.ndarray  # (rows, columns)
    written: np.ndarray  # the formula as the file has it, in UTF-8
    named: np.ndarray | None = None  # a hash of the cell in `data.group_column`

    @property
    def identity(self) -> np.ndarray:
        return self.material

    def overlap(self, other: Self) -> np.ndarray:
        shared = np.isin(self.material, other.material)
        return shared if self.named is None or other.named is None else shared | np.isin(self.named, other.named)

    def __add__(self, other: Self) -> Self:
        width = max(self.numbers.shape[1], other.numbers.shape[1])
        return rows.Rows.__add__(self._widened(width), other._widened(width))

    def _widened(self, width: int) -> Self:
        padding = ((0, 0), (0, width - self.numbers.shape[1]))
        return replace(self, numbers=np.pad(self.numbers, padding), amounts=np.pad(self.amounts, padding))

    def formula(self, row: int) -> str:
        return one_line(self.written[row].decode(), 80)

    def describe(self, row: int) -> str:
        return f"{self.formula(row)} (line {self.line[row]})"
