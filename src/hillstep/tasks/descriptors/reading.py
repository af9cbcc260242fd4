"""From a table's text cells to checked rows of materials."""

from dataclasses import replace

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.chemistry.formulas import FormulaError, parse
from hillstep.errors import UserError
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.descriptors.settings import CrossValidation, GroupBy
from hillstep.tasks.descriptors.source import DEMO_CREDIT, Materials
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.faults import Faults, infer_classes, is_text
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import hashes
from hillstep.text import one_line

MAX_CATEGORIES = 50


class MaterialReading:
    identity = "material"
    advice = ""

    def __init__(self, source: Materials, cv: CrossValidation) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        self.unit = cv.group_by.value.replace("_", " ")

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        table, target = self.source.read(part)
        classes, categories = infer_classes(table, target, classify), {}
        for name in self.settings.condition_columns:
            column = table.cells[name]
            categories[name] = sorted(set(cells.labels(column)[0]) - {""}) if is_text(column) else []
            if len(categories[name]) > MAX_CATEGORIES:
                raise UserError(
                    f"The condition '{name}' is neither numbers nor one of at most {MAX_CATEGORIES} categories."
                )
        return table, Schema(target, classes, categories), []

    def table(self, part: str, schema: Schema) -> Table:
        return self.source.read(part)[0]

    def rows(self, table: Table, schema: Schema) -> tuple[Rows, list[str]]:
        faults = Faults(table)
        rows = read_rows(faults, self.settings.composition_column, schema, labelled=True)
        if self.cv.group_by is GroupBy.chemical_system:
            rows = replace(rows, group=hashes([n for n in numbers if n] for numbers in rows.numbers.tolist()))
        return rows[np.lexsort((rows.target, *rows.conditions.T, rows.material))], faults.verdict()[1]

    def facts(self, schema: Schema, train: Rows) -> dict[str, str]:
        elements, conditions = np.count_nonzero(np.unique(train.numbers)), ", ".join(schema.categories)
        return {
            "Data": DEMO_CREDIT if self.source.demo else ", ".join(self.source.inputs()),
            "Materials": f"{len(np.unique(train.material)):,} in training, of {elements} elements.",
            "Conditions": conditions and f"{conditions}: hillstep adds them to any features.",
            "Score": f"stratified and grouped by {self.unit}",
        }


def read_rows(faults: Faults, column: str, schema: Schema, labelled: bool) -> Rows:
    """The good rows in the table's order. Without labels, a category may be new: it then sets no indicator."""
    table = faults.table
    written, parsed, refused = table.cells[column], {}, {}
    for text in set(written):
        try:
            parsed[text] = parse(text)
        except FormulaError as error:
            refused[text] = f"'{one_line(text, 60)}': {error}"
    faults.note(column, {row: refused[text] for row, text in enumerate(written) if text in refused})
    target = faults.target(schema) if labelled else np.zeros(len(written))
    conditions = [np.empty((len(written), 0))]
    for name, known in schema.categories.items():
        if known:
            conditions.append(faults.indices(name, known, closed=labelled)[:, None] == np.arange(len(known)))
        else:
            conditions.append(faults.numbers(name))
    good = faults.good()
    formulas = [parsed[written[row]] for row in good]
    compositions, material = Compositions.from_formulas(formulas), hashes(formulas)
    return Rows(
        numbers=compositions.numbers.astype(np.uint8),
        amounts=compositions.amounts,
        material=material,
        group=material,
        conditions=np.column_stack(conditions)[good],
        target=target[good],
        line=np.array(table.lines, dtype=int)[good],
        written=np.array([written[row].encode() for row in good], dtype=bytes),
    )
