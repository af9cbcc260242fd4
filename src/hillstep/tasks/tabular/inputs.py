"""Which of a table's columns ideas get, as what, and their values."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hillstep.errors import UserError, as_typed
from hillstep.tasks.tables import cells, giveaways, labels, meaning
from hillstep.tasks.tables.faults import Faults
from hillstep.tasks.tables.meaning import retype
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tabular import kinds
from hillstep.tasks.tabular.rows import Schema
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS, DataSettings


def learn(table: Table, target: str, settings: DataSettings, classify: bool | None) -> tuple[Schema, list[str]]:
    """The schema that the training table sets, and lines that say what was done where there was a choice."""
    if target in settings.named_columns:
        raise UserError(
            f"'{target}' is the target, so no other key of `data` may name it. "
            "Whether it holds numbers or classes follows from autoresearch.metric."
        )
    hidden = {target, settings.group_column, *settings.ignore_columns}
    found, notes = {}, []
    for name, column in table.cells.items():
        if name in hidden and name != settings.time_column:
            continue
        kind = kinds.settled(table, name, settings.column_types.get(name) or kinds.infer(column, settings.edition))
        guessed = name not in settings.column_types and name != settings.time_column
        if name not in settings.named_columns and kinds.is_identifier(name, column, kind):
            notes.append(
                f"'{name}' looks like an identifier, which can give the target away, so ideas do not get it. "
                f"If it is a real input, {retype(name, kind)}."
            )
        elif column == table.cells[target] and name not in settings.trusted_columns:
            raise UserError(f"'{name}' is a copy of the target. Add it to data.ignore_columns.")
        else:
            codes = meaning.holds_codes(table, name, settings) if guessed and kind == "number" else []
            found[name], notes = "category" if codes else kind, notes + codes
            if guessed and kind in TEXT_KINDS and (share := cells.numeric_share(Counter(column))) > 0.5:
                notes.append(
                    f"'{name}' is taken as {kind}, although {share:.0%} of its cells are numbers. To have the others "
                    f"listed, {retype(name, 'number')}."
                )
    time_kind = found.get(settings.time_column or "")
    if time_kind in TEXT_KINDS:
        raise UserError(f"data.time_column '{settings.time_column}' must hold dates, such as 2024-03-31, or numbers.")
    given = {name: kind for name, kind in found.items() if name not in hidden}
    if not given:
        raise UserError(f"{table.path.name} has no column left to predict '{target}' from. {' '.join(notes)}")
    schema = Schema(target, [], given, time_kind, edition=settings.edition)
    schema = meaning.with_units(table, schema, [name for name, kind in found.items() if kind == "number"])
    schema, about_target = meaning.with_target(table, schema, classify)
    categories = [name for name, kind in given.items() if kind == "category" and schema.edition > 1]
    levels = {name: labels.levels(name, table.cells[name]) for name in categories}
    schema = replace(schema, levels={name: known for name, (known, _) in levels.items()})
    notes += [note for _, said in levels.values() for note in said]
    if schema.edition > 1 and len(given) > 1:  # a lone input cannot be left out
        _check_giveaways(table, schema, settings)
    return schema, notes + about_target + _placeholders(table, schema)


def _check_giveaways(table: Table, schema: Schema, settings: DataSettings) -> None:
    """Dates and the time column are known beforehand, whatever follows from them. So is an identifier that is kept."""
    suspects = {n: kind for n, kind in schema.kinds.items() if kind not in DATE_KINDS and n != settings.time_column}
    kept = [name for name, kind in settings.column_types.items() if kinds.is_identifier(name, table.cells[name], kind)]
    giveaways.check(
        table,
        schema,
        lambda faults: {name: read(faults, name, kind, schema) for name, kind in suspects.items()},
        [*settings.trusted_columns, *kept],
        settings.group_column,
        lambda names: f"Set data.ignore_columns to {as_typed([*settings.ignore_columns, *names])}.",
    )


def _placeholders(table: Table, schema: Schema) -> list[str]:
    notes, faults = [], Faults(table)
    for name, kind in schema.kinds.items():
        if kind == "number" and (codes := cells.placeholders(kinds.numbers(faults, name, schema)[0])):
            notes.append(
                f"'{name}' holds {table.cells[name][min(codes)]}, which looks like a placeholder. It is taken as a "
                "number: if it stands for no value, leave those cells empty."
            )
    return notes


def read(faults: Faults, name: str, kind: str, schema: Schema) -> np.ndarray:
    if kind in TEXT_KINDS:
        return np.array(faults.labels(name, schema, schema.levels.get(name, [])), dtype=object)
    if kind in DATE_KINDS:
        values, causes = kinds.moments(faults.table.cells[name], kinds.settled(faults.table, name, kind))
    else:
        values, causes = kinds.numbers(faults, name, schema)
    faults.note(name, {row: f"{cause} (or see data.column_types)" for row, cause in causes.items()})
    return values
