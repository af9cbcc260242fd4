"""From a table's text cells to checked rows, with nothing in them that gives the target away."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hillstep.errors import UserError, as_typed
from hillstep.tasks.supervised.data import cells, giveaways, labels, meaning
from hillstep.tasks.supervised.data.faults import BadRow, Faults
from hillstep.tasks.supervised.data.groups import hash_numbers, joined
from hillstep.tasks.supervised.data.meaning import retype
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import hashes
from hillstep.tasks.tabular import kinds, related
from hillstep.tasks.tabular.rows import TableRows, TableSchema, content_of
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS, TableFoldSettings, TableSettings
from hillstep.tasks.tabular.source import Tables
from hillstep.text import count, one_line

COARSE = 0.2  # the share of different rows below which keeping repeats together changes what is measured
REPEATS = "If rows with the same inputs are separate observations, set cv.group_duplicates=false."


class TableReader:
    def __init__(self, source: Tables, cv: TableFoldSettings) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        group = self.settings.group_column
        self.unit = "group" if group else "distinct row" if cv.group_duplicates else "row"
        self.identity = "group or row" if group else "row"
        self.advice = REPEATS if cv.group_duplicates else ""
        self.joins: list[str] = []  # what stays together unasked

    def first(self, part: str, classify: bool | None) -> tuple[Table, TableSchema, list[str]]:
        table, target = self.source.read(part)
        schema, warnings = learn_schema(table, target, self.settings, classify)
        different = len(set(zip(*(table.cells[name] for name in schema.kinds), strict=True)))
        if self.cv.group_duplicates and different < COARSE * len(table.lines):
            warnings.append(
                f"The inputs take only {count(different, 'different combination')}, and each stays on one side of a "
                f"split, so scores speak of unseen combinations. {REPEATS}"
            )
        return table, schema, warnings

    def table(self, part: str, schema: TableSchema) -> Table:
        wanted = dict.fromkeys([*schema.kinds, self.settings.group_column, self.settings.time_column])
        return self.source.read_file(part, [name for name in wanted if name])[0]

    def rows(self, table: Table, schema: TableSchema) -> tuple[TableRows, list[BadRow]]:
        faults, settings = Faults(table), self.settings
        target = faults.target(schema)
        timing = {settings.time_column: schema.time_kind} if settings.time_column and schema.time_kind else {}
        columns = {name: schema.column(faults, name, kind) for name, kind in (schema.kinds | timing).items()}
        content = content_of(columns)
        ties = [content] if self.cv.group_duplicates else []
        if settings.group_column:
            ties.append(faults.groups(settings.group_column, schema))
        for name in timing:
            empty = (int(row) for row in np.flatnonzero(np.isnan(columns[name])) if row not in faults.causes)
            faults.note(name, dict.fromkeys(empty, "the cell is empty"))
        good, bad = faults.verdict()
        time = next((columns[name] for name in timing), None)
        rows = schema.rows(table, columns, content, ties, target, time)[good]
        rows = rows[np.lexsort((rows.target, *rows.ties.T, rows.content))]
        rows = replace(rows, group=_groups(rows))
        if self.cv.group_related and schema.edition > 1 and len(rows) and not (settings.group_column or timing):
            places = np.searchsorted(table.lines, rows.line)
            sources = {n: [each[at] for at in places] for n, each in table.cells.items() if related.names_a_source(n)}
            groups, joins = related.related(rows, schema.kinds, sources)
            rows, self.joins = replace(rows, group=groups), self.joins or joins
            self.unit = "group" if self.joins else self.unit
        return rows, bad

    def relatives(self, rows: TableRows, others: TableRows) -> np.ndarray:
        return np.isin(rows.group, others.group)

    def cells(self, rows: TableRows, schema: TableSchema) -> dict[str, np.ndarray]:
        numbers, texts = map(hash_numbers, rows.numbers.T), map(hashes, rows.texts.T)
        return {name: next(texts if kind in TEXT_KINDS else numbers) for name, kind in schema.kinds.items()}

    def facts(self, schema: TableSchema, train: TableRows) -> dict[str, str]:
        bundled, settings = self.source.bundled, self.settings
        by_kind: dict[str, list[str]] = {}
        for name, kind in schema.kinds.items():
            by_kind.setdefault(kind.partition("_")[0], []).append(one_line(name, 60))
        listing = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in by_kind.items())
        ahead = settings.horizon and f"{settings.horizon:g}{' days' * (schema.time_kind in DATE_KINDS)}"
        joins = ", and ".join(self.joins)
        folds = f"with each {self.unit}{f' of {settings.group_column}' if settings.group_column else ''} in one fold"
        return {
            "Data": ", ".join(self.source.inputs()) + (f", from {bundled.credit.rstrip('.')}." if bundled else ""),
            "Columns": f"{one_line(listing, 2000)}.",
            "Horizon": f"The target is known up to {ahead} before a row." if ahead else "",
            "Groups": joins and f"{joins} stay on one side, unless you set cv.group_related=false.",
            "Score": folds
            if train.time is None
            else f"each fold later by {settings.time_column} than the rows it fits on",
        }


def _groups(rows: TableRows) -> np.ndarray:
    """A hash for each set of rows that ties join, directly or through others. `rows` are sorted by content."""
    if rows.ties.shape[1] == 0:
        repeat = np.arange(len(rows)) - np.searchsorted(rows.content, rows.content)
        return hashes(zip(rows.content.tolist(), repeat.tolist(), strict=True))
    return rows.ties[:, 0] if rows.ties.shape[1] == 1 else joined(rows.ties.min(axis=1), *rows.ties.T)


def learn_schema(
    table: Table, target: str, settings: TableSettings, classify: bool | None
) -> tuple[TableSchema, list[str]]:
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
    schema = TableSchema(target, [], given, time_kind, forecasts=bool(settings.horizon), edition=settings.edition)
    schema = meaning.with_units(table, schema, [name for name, kind in found.items() if kind == "number"])
    schema, about_target = meaning.with_target(table, schema, classify)
    categories = [name for name, kind in given.items() if kind == "category" and schema.edition > 1]
    levels = {name: labels.levels(name, table.cells[name]) for name in categories}
    schema = replace(schema, levels={name: known for name, (known, _) in levels.items()})
    notes += [note for _, said in levels.values() for note in said]
    if schema.edition > 1 and len(given) > 1:  # a lone input cannot be left out
        _check_giveaways(table, schema, settings)
    return schema, notes + about_target + _placeholders(table, schema)


def _check_giveaways(table: Table, schema: TableSchema, settings: TableSettings) -> None:
    """Dates and the time column are known beforehand, whatever follows from them. So is an identifier that is kept."""
    suspects = {n: kind for n, kind in schema.kinds.items() if kind not in DATE_KINDS and n != settings.time_column}
    kept = [name for name, kind in settings.column_types.items() if kinds.is_identifier(name, table.cells[name], kind)]
    giveaways.check(
        table,
        schema,
        lambda faults: {name: schema.column(faults, name, kind) for name, kind in suspects.items()},
        [*settings.trusted_columns, *kept],
        settings.group_column,
        lambda names: f"Set data.ignore_columns to {as_typed([*settings.ignore_columns, *names])}.",
    )


def _placeholders(table: Table, schema: TableSchema) -> list[str]:
    notes, faults = [], Faults(table)
    for name, kind in schema.kinds.items():
        if kind == "number" and (codes := cells.placeholders(kinds.numbers(faults, name, schema)[0])):
            notes.append(
                f"'{name}' holds {table.cells[name][min(codes)]}, which looks like a placeholder. It is taken as a "
                "number: if it stands for no value, leave those cells empty."
            )
    return notes
