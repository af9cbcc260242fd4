"""Checked rows of materials: from a table's cells to arrays, and back to what a person knows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hillstep.chemistry import elements
from hillstep.errors import UserError
from hillstep.tasks.supervised.data import cells
from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.supervised.data.rows import Rows, Schema, hashes
from hillstep.text import one_line

_STRUCTURE = re.compile(
    r"\.(?:m?cif|vasp|poscar|xyz|extxyz|res)(?:\.gz)?$|POSCAR|CONTCAR|_cell_length_a", re.IGNORECASE
)


@dataclass(frozen=True)
class MaterialRows(Rows):
    numbers: np.ndarray  # (rows, sites), as in `Compositions`
    amounts: np.ndarray
    material: np.ndarray  # a hash of the composition, the same for every spelling
    conditions: np.ndarray  # (rows, columns)
    written: np.ndarray  # the formula as the file has it, in UTF-8
    named: np.ndarray | None = None  # a hash of the cell in `data.group_column`
    related: np.ndarray | None = None  # (rows, columns): what `MaterialSchema.pretrained` gives

    @property
    def identity(self) -> np.ndarray:
        return self.material

    @property
    def shares(self) -> sparse.csr_array:
        """(rows, atomic numbers): the atomic fractions."""
        fractions, sites = self.amounts / self.amounts.sum(axis=1, keepdims=True), np.nonzero(self.numbers)
        return sparse.csr_array((fractions[sites], (sites[0], self.numbers[sites])), (len(self), elements.HEAVIEST + 1))

    def beside_formula(self) -> np.ndarray:
        return self.conditions if self.related is None else np.hstack([self.conditions, self.related])

    def identified(self) -> Self:
        from hillstep.chemistry.formulas import as_formulas

        material = hashes(as_formulas(self.numbers, self.amounts))
        return replace(self, material=material, group=material)

    def overlap(self, other: Self) -> np.ndarray:
        shared = np.isin(self.material, other.material)
        return shared if self.named is None or other.named is None else shared | np.isin(self.named, other.named)

    def __add__(self, other: Self) -> Self:
        width = max(self.numbers.shape[1], other.numbers.shape[1])
        return Rows.__add__(self._widened(width), other._widened(width))

    def _widened(self, width: int) -> Self:
        padding = ((0, 0), (0, width - self.numbers.shape[1]))
        return replace(self, numbers=np.pad(self.numbers, padding), amounts=np.pad(self.amounts, padding))

    def describe(self, row: int) -> str:
        return f"{one_line(self.written[row].decode(), 80)} (line {self.line[row]})"


@dataclass(frozen=True)
class MaterialSchema(Schema):
    example = ("Fe2O3", "NaCl")
    column: str = "composition"
    categories: dict[str, list[str]] = field(default_factory=dict)  # for each condition; empty for a numeric one
    # The conditions that some rows lack, with what then stands in for a number. A further column marks those rows.
    gaps: dict[str, float] = field(default_factory=dict)
    pretrained: Any = None  # with `data.related`: the `Pretrained` network

    @property
    def conditions(self) -> list[str]:
        """The names of `MaterialRows.conditions`."""
        names = [f"{name}={c}" if c else name for name, known in self.categories.items() for c in known or [""]]
        return names + [f"{name} is missing" for name in self.gaps]

    @property
    def added(self) -> list[str]:
        return self.conditions + (self.pretrained.names if self.pretrained else [])

    def additions(self, rows: MaterialRows) -> np.ndarray:
        return rows.beside_formula()[:, : len(self.added)]

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.categories]

    def shown(self, rows: MaterialRows) -> dict[str, list[str]]:
        return {self.column: [formula.decode() for formula in rows.written]}

    def cell(self, value: Any) -> object:
        """A pymatgen Composition is known by its `formula`, so that pymatgen need not be imported."""
        return value.formula if hasattr(type(value), "formula") else value

    def read(self, faults: Faults, labelled: bool = False) -> MaterialRows:
        """Rows without labels belong to no split, so their hashes are 0."""
        from hillstep.chemistry.formulas import parse_all

        column, table, written = self.column, faults.table, faults.table.cells[self.column]
        parsed = parse_all(written)
        structures = [row for row in parsed.refused if _STRUCTURE.search(written[row])]
        if len(structures) > len(written) / 2:
            raise UserError(
                f"'{column}' holds crystal structures, such as '{one_line(written[structures[0]], 40)}', and this task "
                "reads formulas. Add a column of formulas, as pymatgen's Structure.from_file(path).formula gives "
                "them, and name it in data.composition_column."
            )
        faults.note(column, {row: f"'{one_line(written[row], 60)}': {cause}" for row, cause in parsed.refused.items()})
        target = faults.target(self) if labelled else np.zeros(len(written))
        conditions = self._conditions(faults, closed=labelled)
        good = faults.good()
        sites = np.count_nonzero(parsed.numbers[good].any(axis=0)) or 1
        numbers, amounts = parsed.numbers[good, :sites], parsed.amounts[good, :sites]
        rows = MaterialRows(
            numbers=numbers,
            amounts=amounts,
            material=np.zeros(len(good), np.uint64),
            group=np.zeros(len(good), np.uint64),
            conditions=conditions[good],
            target=target[good],
            line=np.array(table.lines, dtype=int)[good],
            written=np.array([written[row].encode() for row in good.tolist()], dtype=bytes),
        )
        return self.with_related(rows.identified() if labelled else rows)

    def with_related(self, rows: MaterialRows) -> MaterialRows:
        return replace(rows, related=self.pretrained.outputs(rows.shares)) if self.pretrained else rows

    def condition(self, faults: Faults, name: str, closed: bool, gaps: bool) -> tuple[np.ndarray, np.ndarray]:
        """Its numbers or indicators, and a mask of the rows that lack it. Unless `closed`, a new category sets none."""
        if known := self.categories[name]:
            indices = faults.indices(name, self, known, closed, gaps)
            return indices[:, None] == np.arange(len(known)), indices == -2
        return faults.numbers(name, self, gaps), np.array([cells.is_gap(cell) for cell in faults.table.cells[name]])

    def _conditions(self, faults: Faults, closed: bool) -> np.ndarray:
        columns, marks = [np.empty((len(faults.table.lines), 0))], []
        for name in self.categories:
            values, missing = self.condition(faults, name, closed, name in self.gaps)
            columns.append(np.where(np.isnan(values), self.gaps.get(name, 0.0), values))
            marks += [missing] if name in self.gaps else []
        return np.column_stack(columns + marks)

    def unfamiliar(
        self, known: MaterialRows, rows: MaterialRows, cells: dict[str, list[str]]
    ) -> Iterator[tuple[int, str]]:
        new = ~np.isin(np.arange(elements.HEAVIEST + 1), [0, *np.unique(known.numbers)])
        unseen, symbols = rows.numbers * new[rows.numbers], elements.symbols()
        which = np.flatnonzero(unseen.any(axis=1))
        for row, numbers in zip(which.tolist(), unseen[which].tolist(), strict=True):
            yield row, f"no training row has {' or '.join(symbols[number] for number in numbers if number)}"
        start, missing = (
            0,
            dict(zip(self.gaps, rows.conditions[:, len(self.conditions) - len(self.gaps) :].T, strict=True)),
        )
        for name, categories in self.categories.items():
            own = slice(start, start := start + (len(categories) or 1))
            seen = rows.conditions[:, own] @ known.conditions[:, own].any(axis=0) + missing.get(name, 0)
            for row in np.flatnonzero(seen == 0).tolist() if categories else []:
                yield row, f"no training row has {name} '{one_line(cells[name][row], 40)}'"
