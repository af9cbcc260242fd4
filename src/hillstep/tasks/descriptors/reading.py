"""From a table's text cells to checked rows of materials."""

import re
from dataclasses import replace

import numpy as np

from hillstep.chemistry.formulas import as_formulas, parse_all
from hillstep.errors import UserError
from hillstep.tasks.descriptors import conditions, repeats
from hillstep.tasks.descriptors.families import families, systems
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.descriptors.settings import CrossValidation, GroupBy
from hillstep.tasks.descriptors.source import DEMO_CREDIT, Materials
from hillstep.tasks.tables.faults import BadRow, Faults
from hillstep.tasks.tables.groups import joined, too_coarse
from hillstep.tasks.tables.meaning import with_target
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import hashes
from hillstep.text import one_line

_STRUCTURE = re.compile(
    r"\.(?:m?cif|vasp|poscar|xyz|extxyz|res)(?:\.gz)?$|POSCAR|CONTCAR|_cell_length_a", re.IGNORECASE
)


class MaterialReading:
    identity = "material"

    def __init__(self, source: Materials, cv: CrossValidation) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        self.by_family = cv.group_related and self.settings.edition > 1 and not self.settings.group_column
        self.advice = "To split the materials one by one, set cv.group_related=false." if self.by_family else ""
        self.unit = "material family" if self.by_family else cv.group_by.value.replace("_", " ")
        self.unit = f"group of '{self.settings.group_column}'" if self.settings.group_column else self.unit

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        table, target = self.source.read(part)
        schema, warnings = with_target(table, Schema(target, [], edition=self.settings.edition), classify)
        schema, notes = conditions.learn(table, schema, self.settings)
        if schema.edition > 1:
            repeats.check(self.source, part, table, schema)
        return table, schema, warnings + notes

    def table(self, part: str, schema: Schema) -> Table:
        return self.source.read(part)[0]

    def rows(self, table: Table, schema: Schema) -> tuple[Rows, list[BadRow]]:
        faults = Faults(table)
        named = faults.groups(self.settings.group_column, schema) if self.settings.group_column else None
        rows = read_rows(faults, self.settings.composition_column, schema, labelled=True)
        rows = replace(rows, named=None if named is None else named[faults.good()])
        rows = replace(rows, group=self._groups(rows))
        return rows[np.lexsort((rows.target, *rows.conditions.T, rows.material))], faults.verdict()[1]

    def _groups(self, rows: Rows) -> np.ndarray:
        least = systems(rows.numbers) if self.cv.group_by is GroupBy.chemical_system else rows.material
        if rows.named is not None:  # a material that every paper measures would join them all
            return rows.named if too_coarse(wider := joined(rows.named, least)) else wider
        if not (self.by_family and len(rows)):
            return least
        return joined(families(rows.numbers, rows.amounts, rows.material), least)

    def relatives(self, rows: Rows, others: Rows) -> np.ndarray:
        both = rows + others
        groups = families(both.numbers, both.amounts, both.material) if both.named is None else both.named
        return np.isin(groups[: len(rows)], groups[len(rows) :])

    def cells(self, rows: Rows, schema: Schema) -> dict[str, np.ndarray]:
        return {"formula": rows.material}  # conditions come and go with the target, and never decide a split

    def facts(self, schema: Schema, train: Rows) -> dict[str, str]:
        elements, named = np.count_nonzero(np.unique(train.numbers)), ", ".join(schema.categories)
        return {
            "Data": DEMO_CREDIT if self.source.demo else ", ".join(self.source.inputs()),
            "Materials": f"{len(np.unique(train.material)):,} in training, of {elements} elements.",
            "Conditions": named and f"{named}: hillstep adds them to any features.",
            "Score": f"stratified, with each {self.unit} in one fold",
        }


def read_rows(faults: Faults, column: str, schema: Schema, labelled: bool) -> Rows:
    """The good rows in the table's order.

    Rows without labels belong to no split, so their hashes are 0.
    """
    table, written = faults.table, faults.table.cells[column]
    parsed = parse_all(written)
    structures = [row for row in parsed.refused if _STRUCTURE.search(written[row])]
    if len(structures) > len(written) / 2:
        raise UserError(
            f"'{column}' holds crystal structures, such as '{one_line(written[structures[0]], 40)}', and this task "
            "reads formulas. Add a column of formulas, as pymatgen's Structure.from_file(path).formula gives "
            "them, and name it in data.composition_column."
        )
    faults.note(column, {row: f"'{one_line(written[row], 60)}': {cause}" for row, cause in parsed.refused.items()})
    target = faults.target(schema) if labelled else np.zeros(len(written))
    beside = conditions.read(faults, schema, labelled)
    good = faults.good()
    sites = np.count_nonzero(parsed.numbers[good].any(axis=0)) or 1
    numbers, amounts = parsed.numbers[good, :sites], parsed.amounts[good, :sites]
    material = hashes(as_formulas(numbers, amounts)) if labelled else np.zeros(len(good), np.uint64)
    return Rows(
        numbers=numbers,
        amounts=amounts,
        material=material,
        group=material,
        conditions=beside[good],
        target=target[good],
        line=np.array(table.lines, dtype=int)[good],
        written=np.array([written[row].encode() for row in good.tolist()], dtype=bytes),
    )
