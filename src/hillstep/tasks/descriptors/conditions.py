"""The columns beside the formula, such as temperature: what they hold, and the numbers that the model gets for them."""

from dataclasses import replace

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.descriptors.rows import Schema
from hillstep.tasks.descriptors.settings import DataSettings
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.faults import Faults, is_text, labelled
from hillstep.tasks.tables.reader import Table
from hillstep.text import count

MAX_CATEGORIES = 50


def learn(table: Table, schema: Schema, settings: DataSettings) -> tuple[Schema, list[str]]:
    """The schema with its conditions, and a line that counts their empty cells."""
    categories, gaps, empty = {}, {}, []
    if settings.edition > 1 and settings.condition_columns:
        table = labelled(table, schema)[0]
    for name in settings.condition_columns:
        column = table.cells[name]
        filled = [cell for cell in column if cell not in cells.MISSING] if settings.edition > 1 else column
        if not filled:
            raise UserError(f"The condition '{name}' is empty in every row. Take it out of data.condition_columns.")
        categories[name] = sorted(set(cells.labels(filled)[0]) - {""}) if is_text(column) else []
        if len(categories[name]) > MAX_CATEGORIES:
            raise UserError(
                f"The condition '{name}' is neither numbers nor one of at most {MAX_CATEGORIES} categories."
            )
        if len(filled) < len(column):
            values = cells.numbers(filled)[0]
            gaps[name] = float(np.nanmedian(values)) if np.isfinite(values).any() else 0.0
            empty.append(f"'{name}' in {count(len(column) - len(filled), 'row')}")
    notes = [f"The model gets empty conditions as missing values: {', '.join(empty)}."] if empty else []
    return replace(schema, categories=categories, gaps=gaps), notes


def read(faults: Faults, schema: Schema, closed: bool) -> np.ndarray:
    """A column for each of `schema.condition_names`. Unless the categories are `closed`, a new one sets none."""
    columns, marks = [np.empty((len(faults.table.lines), 0))], []
    for name, known in schema.categories.items():
        if known:
            columns.append(faults.indices(name, known, closed, name in schema.gaps)[:, None] == np.arange(len(known)))
        else:
            values = faults.numbers(name, name in schema.gaps)
            columns.append(np.where(np.isnan(values), schema.gaps.get(name, 0.0), values))
        if name in schema.gaps:
            marks.append(np.array([cell in cells.MISSING for cell in faults.table.cells[name]]))
    return np.column_stack(columns + marks)
