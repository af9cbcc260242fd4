"""From a table's text cells to checked rows of materials."""

from dataclasses import replace

import numpy as np

from hillstep.chemistry.formulas import as_formulas, parse_all
from hillstep.tasks.descriptors import conditions
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.descriptors.settings import CrossValidation, GroupBy
from hillstep.tasks.descriptors.source import DEMO_CREDIT, Materials
from hillstep.tasks.tables.faults import BadRow, Faults, infer_classes
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import hashes
from hillstep.text import one_line


class MaterialReading:
    identity = "material"
    advice = ""

    def __init__(self, source: Materials, cv: CrossValidation) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        self.unit = cv.group_by.value.replace("_", " ")

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        table, target = self.source.read(part)
        schema = Schema(target, infer_classes(table, target, classify))
        schema, warnings = conditions.learn(table, schema, self.settings)
        return table, schema, warnings

    def table(self, part: str, schema: Schema) -> Table:
        return self.source.read(part)[0]

    def rows(self, table: Table, schema: Schema) -> tuple[Rows, list[BadRow]]:
        faults = Faults(table)
        rows = read_rows(faults, self.settings.composition_column, schema, labelled=True)
        if self.cv.group_by is GroupBy.chemical_system:
            rows = replace(rows, group=hashes([n for n in numbers if n] for numbers in rows.numbers.tolist()))
        return rows[np.lexsort((rows.target, *rows.conditions.T, rows.material))], faults.verdict()[1]

    def facts(self, schema: Schema, train: Rows) -> dict[str, str]:
        elements, named = np.count_nonzero(np.unique(train.numbers)), ", ".join(schema.categories)
        return {
            "Data": DEMO_CREDIT if self.source.demo else ", ".join(self.source.inputs()),
            "Materials": f"{len(np.unique(train.material)):,} in training, of {elements} elements.",
            "Conditions": named and f"{named}: hillstep adds them to any features.",
            "Score": f"stratified and grouped by {self.unit}",
        }


def read_rows(faults: Faults, column: str, schema: Schema, labelled: bool) -> Rows:
    """The good rows in the table's order.

    Rows without labels belong to no split, so their hashes are 0.
    """
    table, written = faults.table, faults.table.cells[column]
    parsed = parse_all(written)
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
