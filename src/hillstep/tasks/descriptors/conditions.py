"""The columns beside the formula, such as temperature: what they hold, and the numbers that the model gets for them."""

from dataclasses import replace

import numpy as np

from hillstep.errors import UserError, as_typed
from hillstep.tasks.descriptors.rows import Schema
from hillstep.tasks.descriptors.settings import DataSettings
from hillstep.tasks.tables import cells, giveaways, labels, meaning
from hillstep.tasks.tables.faults import Faults, labelled
from hillstep.tasks.tables.reader import Table
from hillstep.text import count

MAX_CATEGORIES = 50


def learn(table: Table, schema: Schema, settings: DataSettings) -> tuple[Schema, list[str]]:
    """The schema with its conditions, and lines that say what was done where there was a choice."""
    if settings.edition > 1 and settings.condition_columns:
        table = labelled(table, schema)[0]
    categories, notes = {}, []
    for name in settings.condition_columns:
        categories[name], said = _categories(table, name, settings)
        notes += said
    numeric = [name for name, known in categories.items() if not known]
    schema = replace(meaning.with_units(table, schema, numeric), categories=categories)
    gaps, empty, faults = {}, [], Faults(table)
    for name in categories if settings.edition > 1 else ():
        values, missing = _values(faults, name, schema, closed=True, gaps=True)
        if missing.all():
            raise UserError(f"The condition '{name}' is empty in every row. Take it out of data.condition_columns.")
        if missing.any():
            gaps[name] = float(np.nanmedian(values)) if name in numeric and np.isfinite(values).any() else 0.0
            empty.append(f"'{name}' in {count(int(missing.sum()), 'row')}")
    notes += [f"The model gets empty conditions as missing values: {', '.join(empty)}."] if empty else []
    schema = replace(schema, gaps=gaps)
    if settings.edition > 1 and categories:
        giveaways.check(
            table,
            schema,
            lambda faults: {name: _plain(faults, name, schema) for name in categories},
            settings.trusted_columns,
            None,
            lambda names: f"Take {as_typed(names)} out of data.condition_columns.",
        )
    return schema, notes


def _plain(faults: Faults, name: str, schema: Schema) -> np.ndarray:
    known = schema.categories[name]
    return faults.indices(name, schema, known, gaps=True) if known else faults.numbers(name, schema, gaps=True)


def _categories(table: Table, name: str, settings: DataSettings) -> tuple[list[str], list[str]]:
    """None for a condition of numbers."""
    column, kind, codes = table.cells[name], settings.column_types.get(name), []
    if not kind and not meaning.is_text(column, settings.edition):
        codes = meaning.holds_codes(table, name, settings)
        kind = "category" if codes else "number"
    if kind == "number":
        return [], []
    known, notes = labels.levels(name, column)
    if settings.edition == 1:
        known, notes = sorted(set(map(labels.as_number, column)) - {""}), []
    if len(known) > MAX_CATEGORIES:
        raise UserError(
            f"The condition '{name}' is neither numbers nor one of at most {MAX_CATEGORIES} categories. "
            f"To have the cells listed that are no numbers, {meaning.retype(name, 'number')}."
        )
    return known, codes + notes


def read(faults: Faults, schema: Schema, closed: bool) -> np.ndarray:
    """A column for each of `schema.condition_names`. Unless the categories are `closed`, a new one sets none."""
    columns, marks = [np.empty((len(faults.table.lines), 0))], []
    for name in schema.categories:
        values, missing = _values(faults, name, schema, closed, name in schema.gaps)
        columns.append(np.where(np.isnan(values), schema.gaps.get(name, 0.0), values))
        marks += [missing] if name in schema.gaps else []
    return np.column_stack(columns + marks)


def _values(faults: Faults, name: str, schema: Schema, closed: bool, gaps: bool) -> tuple[np.ndarray, np.ndarray]:
    """The numbers or the indicators, and a mask of the rows in which the condition is missing."""
    if known := schema.categories[name]:
        indices = faults.indices(name, schema, known, closed, gaps)
        return indices[:, None] == np.arange(len(known)), indices == -2
    return faults.numbers(name, schema, gaps), np.array([cells.is_gap(cell) for cell in faults.table.cells[name]])
