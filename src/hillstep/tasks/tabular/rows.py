"""Checked rows of any table."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from hillstep.tasks.tables import rows, schema


@dataclass(frozen=True)
class Schema(schema.Schema):
    kinds: dict[str, str]  # of the columns that ideas get
    time_kind: str | None = None
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each category, as the training table spells them


@dataclass(frozen=True)
class Rows(rows.Rows):
    numbers: np.ndarray  # (rows, columns) for numbers and dates, in the schema's order; NaN where there is none
    texts: np.ndarray  # likewise for categories and text: objects, with None where there is none
    content: np.ndarray  # a hash of the two
    ties: np.ndarray  # (rows, 0 to 2) hashes; rows that have one in common stay on one side of a split

    @property
    def identity(self) -> np.ndarray:
        return self.content

    def overlap(self, other: Self) -> np.ndarray:
        return np.asarray(np.isin(self.ties, other.ties).any(axis=1))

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
