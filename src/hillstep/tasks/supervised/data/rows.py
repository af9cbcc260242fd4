"""Checked rows as arrays, and what their columns mean."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np


@dataclass(frozen=True)
class Schema:
    """How cells become rows, and rows text again. The training table sets it for every later file.

    A task adds what it must remember of its inputs. Exports store the fields, so a new one needs a default.
    """

    target: str
    classes: list[str]  # empty for regression
    edition: int = field(default=1, kw_only=True)  # as `data.edition`
    decimal: str = field(default="", kw_only=True)  # the file's decimal mark, if it shows one
    units: dict[str, str] = field(default_factory=dict, kw_only=True)  # of each column of numbers: `%`, `kg` or nothing

    @property
    def columns(self) -> list[str]:
        """Those that a row to predict must have."""
        raise NotImplementedError

    @property
    def optional(self) -> list[str]:
        """Those that it may have too."""
        return []

    @property
    def example(self) -> tuple[str, ...]:
        """Rows as a user types them, if they can be typed without a file."""
        return ()

    def read(self, faults: Any) -> Any:
        """The good rows of a table without a target, in its order. The bad ones are noted in the `Faults`."""
        raise NotImplementedError

    def shown(self, rows: Any) -> dict[str, list[str]]:
        """The columns by which a person knows a row."""
        raise NotImplementedError

    def cell(self, value: object) -> object:
        """An object that a caller may pass from Python in place of a cell, as that cell."""
        return value

    def unfamiliar(self, known: Any, rows: Any, cells: dict[str, list[str]]) -> Iterator[tuple[int, str]]:
        """Each row that holds something which no known row does, with what. `cells` are those of `rows`."""
        return iter(())

    @property
    def added(self) -> list[str]:
        """The features that hillstep adds to every idea's."""
        return []

    def additions(self, rows: Any) -> np.ndarray:
        return np.empty((len(rows), 0))


@dataclass(frozen=True)
class Rows:
    """A task adds the arrays that hold its inputs."""

    group: np.ndarray  # a hash of what must stay on one side of a split
    target: np.ndarray
    line: np.ndarray
    time: np.ndarray | None = field(default=None, kw_only=True)  # where the splits are to follow it

    @property
    def identity(self) -> np.ndarray:
        """A hash of each row's inputs."""
        raise NotImplementedError

    def overlap(self, other: Self) -> np.ndarray:
        """A mask of the rows that may not be fitted on if `other` is scored, even in the user's own splits."""
        return np.isin(self.identity, other.identity)

    def describe(self, row: int) -> str:
        """The row, for a message."""
        return f"line {self.line[row]}"

    def arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(**{name: array[index] for name, array in self.arrays().items()})

    def __add__(self, other: Self) -> Self:
        one, two = self.arrays(), other.arrays()
        joined: dict[str, Any] = {name: np.concatenate([one[name], two[name]]) for name in one if name in two}
        return type(self)(**joined)

    def save(self, path: Path) -> None:
        np.savez(path, **self.arrays())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)


R = TypeVar("R", bound=Rows)


def hashes(values: Iterable[object]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(repr(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(digests, dtype="<u8")
