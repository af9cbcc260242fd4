"""From a table's text cells to checked rows, with nothing in them that gives the target away."""

from dataclasses import replace

import numpy as np

from hillstep.tasks.tables.faults import BadRow, Faults
from hillstep.tasks.tables.groups import hash_numbers, joined
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import hashes
from hillstep.tasks.tabular import inputs, related
from hillstep.tasks.tabular.rows import Rows, Schema
from hillstep.tasks.tabular.settings import TEXT_KINDS, CrossValidation
from hillstep.tasks.tabular.source import Tables
from hillstep.text import count, one_line

COARSE = 0.2  # the share of different rows below which keeping repeats together changes what is measured
REPEATS = "If rows with the same inputs are separate observations, set cv.group_duplicates=false."


class TableReading:
    def __init__(self, source: Tables, cv: CrossValidation) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        group = self.settings.group_column
        self.unit = "group" if group else "distinct row" if cv.group_duplicates else "row"
        self.identity = "group or row" if group else "row"
        self.advice = REPEATS if cv.group_duplicates else ""
        self.joins: list[str] = []  # what stays together unasked

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        table, target = self.source.read(part)
        schema, warnings = inputs.learn(table, target, self.settings, classify)
        different = len(set(zip(*(table.cells[name] for name in schema.kinds), strict=True)))
        if self.cv.group_duplicates and different < COARSE * len(table.lines):
            warnings.append(
                f"The inputs take only {count(different, 'different combination')}, and each stays on one side of a "
                f"split, so scores speak of unseen combinations. {REPEATS}"
            )
        return table, schema, warnings

    def table(self, part: str, schema: Schema) -> Table:
        wanted = dict.fromkeys([*schema.kinds, self.settings.group_column, self.settings.time_column])
        return self.source.read_file(part, [name for name in wanted if name])[0]

    def rows(self, table: Table, schema: Schema) -> tuple[Rows, list[BadRow]]:
        faults, settings = Faults(table), self.settings
        target = faults.target(schema)
        timing = {settings.time_column: schema.time_kind} if settings.time_column and schema.time_kind else {}
        columns = {name: inputs.read(faults, name, kind, schema) for name, kind in (schema.kinds | timing).items()}
        content = _content(columns)
        ties = [content] if self.cv.group_duplicates else []
        if settings.group_column:
            ties.append(faults.groups(settings.group_column, schema))
        for name in timing:
            empty = (int(row) for row in np.flatnonzero(np.isnan(columns[name])) if row not in faults.causes)
            faults.note(name, dict.fromkeys(empty, "the cell is empty"))
        good, bad = faults.verdict()
        time = next((columns[name] for name in timing), None)
        rows = _rows(table, schema, columns, content, ties, target, time)[good]
        rows = rows[np.lexsort((rows.target, *rows.ties.T, rows.content))]
        rows = replace(rows, group=_groups(rows))
        if self.cv.group_related and schema.edition > 1 and len(rows) and not (settings.group_column or timing):
            places = np.searchsorted(table.lines, rows.line)
            sources = {n: [each[at] for at in places] for n, each in table.cells.items() if related.names_a_source(n)}
            groups, joins = related.related(rows, schema.kinds, sources)
            rows, self.joins = replace(rows, group=groups), self.joins or joins
            self.unit = "group" if self.joins else self.unit
        return rows, bad

    def relatives(self, rows: Rows, others: Rows) -> np.ndarray:
        return np.isin(rows.group, others.group)

    def cells(self, rows: Rows, schema: Schema) -> dict[str, np.ndarray]:
        numbers, texts = map(hash_numbers, rows.numbers.T), map(hashes, rows.texts.T)
        return {name: next(texts if kind in TEXT_KINDS else numbers) for name, kind in schema.kinds.items()}

    def facts(self, schema: Schema, train: Rows) -> dict[str, str]:
        bundled, settings = self.source.bundled, self.settings
        by_kind: dict[str, list[str]] = {}
        for name, kind in schema.kinds.items():
            by_kind.setdefault(kind.partition("_")[0], []).append(one_line(name, 60))
        listing = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in by_kind.items())
        joins = ", and ".join(self.joins)
        folds = f"with each {self.unit}{f' of {settings.group_column}' if settings.group_column else ''} in one fold"
        return {
            "Data": ", ".join(self.source.inputs()) + (f", from {bundled.credit.rstrip('.')}." if bundled else ""),
            "Columns": f"{one_line(listing, 2000)}.",
            "Groups": joins and f"{joins} stay on one side, unless you set cv.group_related=false.",
            "Score": folds
            if train.time is None
            else f"each fold later by {settings.time_column} than the rows it fits on",
        }


def unlabelled_rows(faults: Faults, schema: Schema) -> Rows:
    """The good rows in the table's order. They belong to no split, so they need no target, group or time."""
    columns = {name: inputs.read(faults, name, kind, schema) for name, kind in schema.kinds.items()}
    content = _content(columns)
    return _rows(faults.table, schema, columns, content, [], np.zeros(len(content)), None)[faults.good()]


def _content(columns: dict[str, np.ndarray]) -> np.ndarray:
    """In the order of the columns' names, so that moving a column of the file moves no row to another split."""
    return hashes(zip(*(columns[name].tolist() for name in sorted(columns, key=str.casefold)), strict=True))


def _rows(
    table: Table,
    schema: Schema,
    columns: dict[str, np.ndarray],
    content: np.ndarray,
    ties: list[np.ndarray],
    target: np.ndarray,
    time: np.ndarray | None,
) -> Rows:
    def stacked(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
        return np.column_stack([np.empty((len(content), 0), dtype), *arrays])

    return Rows(
        group=content,
        target=target,
        line=np.array(table.lines),
        time=time,
        numbers=stacked([columns[name] for name, kind in schema.kinds.items() if kind not in TEXT_KINDS], float),
        texts=stacked([columns[name] for name, kind in schema.kinds.items() if kind in TEXT_KINDS], object),
        content=content,
        ties=stacked(ties, np.uint64),
    )


def _groups(rows: Rows) -> np.ndarray:
    """A hash for each set of rows that ties join, directly or through others. `rows` are sorted by content."""
    if rows.ties.shape[1] == 0:
        repeat = np.arange(len(rows)) - np.searchsorted(rows.content, rows.content)
        return hashes(zip(rows.content.tolist(), repeat.tolist(), strict=True))
    return rows.ties[:, 0] if rows.ties.shape[1] == 1 else joined(rows.ties.min(axis=1), *rows.ties.T)
