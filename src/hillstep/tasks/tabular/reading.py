"""From a table's text cells to checked rows, with nothing in them that gives the target away."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.faults import BadRow, Faults, infer_classes
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import hashes
from hillstep.tasks.tabular import kinds
from hillstep.tasks.tabular.rows import Rows, Schema
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS, CrossValidation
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

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        settings = self.settings
        table, target = self.source.read(part)
        if target in settings.named_columns:
            raise UserError(f"'{target}' is the target, so no other key of `data` may name it.")
        hidden = {target, settings.group_column, *settings.ignore_columns}
        found, warnings = {}, []
        for name, column in table.cells.items():
            if name in hidden and name != settings.time_column:
                continue
            kind = kinds.settled(table, name, settings.column_types.get(name) or kinds.infer(column))
            if name not in settings.named_columns and kinds.is_identifier(name, column, kind):
                warnings.append(
                    f"'{name}' looks like an identifier, which can give the target away, so ideas do not get it. "
                    f"If it is a real input, set data.column_types to {{'{name}': {kind}}}."
                )
            elif column == table.cells[target]:
                raise UserError(f"'{name}' is a copy of the target. Add it to data.ignore_columns.")
            else:
                found[name] = kind
        time_kind = found.get(settings.time_column or "")
        if time_kind in TEXT_KINDS:
            raise UserError(
                f"data.time_column '{settings.time_column}' must hold dates, such as 2024-03-31, or numbers."
            )
        found = {name: kind for name, kind in found.items() if name not in hidden}
        if not found:
            raise UserError(f"{table.path.name} has no column left to predict '{target}' from. {' '.join(warnings)}")
        schema = Schema(target, infer_classes(table, target, classify), found, time_kind)
        return table, schema, warnings + self._doubts(table, schema)

    def _doubts(self, table: Table, schema: Schema) -> list[str]:
        doubts = []
        for name, kind in schema.kinds.items():
            distinct = sorted(set(table.cells[name]))
            if kind == "number" and (codes := cells.placeholders(kinds.numbers(distinct)[0])):
                doubts.append(
                    f"'{name}' holds {distinct[min(codes)]}, which looks like a placeholder. It is taken as a number: "
                    "if it stands for no value, leave those cells empty."
                )
            guessed_text = kind in TEXT_KINDS and name not in self.settings.column_types
            if guessed_text and (share := kinds.numeric_share(Counter(table.cells[name]))) > 0.5:
                doubts.append(
                    f"'{name}' is taken as {kind}, although {share:.0%} of its cells are numbers. To have the others "
                    f"listed, set data.column_types to {{'{name}': number}}."
                )
            if kind == "category" and (twins := cells.labels([c for c in distinct if c not in cells.MISSING])[1]):
                doubts.append(f"In '{name}', {next(iter(twins.values()))}.")
        different = len(set(zip(*(table.cells[name] for name in schema.kinds), strict=True)))
        if self.cv.group_duplicates and different < COARSE * len(table.lines):
            doubts.append(
                f"The inputs take only {count(different, 'different combination')}, and each stays on one side of a "
                f"split, so scores speak of unseen combinations. {REPEATS}"
            )
        return doubts

    def table(self, part: str, schema: Schema) -> Table:
        wanted = dict.fromkeys([*schema.kinds, self.settings.group_column, self.settings.time_column])
        return self.source.read_file(part, [name for name in wanted if name])[0]

    def rows(self, table: Table, schema: Schema) -> tuple[Rows, list[BadRow]]:
        faults, settings = Faults(table), self.settings
        target = faults.target(schema)
        timing = {settings.time_column: schema.time_kind} if settings.time_column and schema.time_kind else {}
        columns = {name: _values(faults, name, kind) for name, kind in (schema.kinds | timing).items()}
        content = _content(columns)
        ties = [content] if self.cv.group_duplicates else []
        if settings.group_column:
            groups = kinds.texts(table.cells[settings.group_column])
            faults.note(settings.group_column, {r: "the cell is empty" for r, g in enumerate(groups) if g is None})
            ties.append(hashes(group and group.casefold() for group in groups))
        for name in timing:
            empty = (int(row) for row in np.flatnonzero(np.isnan(columns[name])) if row not in faults.causes)
            faults.note(name, dict.fromkeys(empty, "the cell is empty"))
        good, bad = faults.verdict()
        time = next((columns[name] for name in timing), None)
        rows = _rows(table, schema, columns, content, ties, target, time)[good]
        rows = rows[np.lexsort((rows.target, *rows.ties.T, rows.content))]
        return replace(rows, group=_groups(rows)), bad

    def facts(self, schema: Schema, train: Rows) -> dict[str, str]:
        bundled, settings = self.source.bundled, self.settings
        by_kind: dict[str, list[str]] = {}
        for name, kind in schema.kinds.items():
            by_kind.setdefault(kind.partition("_")[0], []).append(one_line(name, 60))
        listing = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in by_kind.items())
        folds = f"with each {self.unit}{f' of {settings.group_column}' if settings.group_column else ''} in one fold"
        return {
            "Data": ", ".join(self.source.inputs()) + (f", from {bundled.credit.rstrip('.')}." if bundled else ""),
            "Columns": f"{one_line(listing, 2000)}.",
            "Score": folds
            if train.time is None
            else f"each fold later by {settings.time_column} than the rows it fits on",
        }


def unlabelled_rows(faults: Faults, schema: Schema) -> Rows:
    """The good rows in the table's order. They belong to no split, so they need no target, group or time."""
    columns = {name: _values(faults, name, kind) for name, kind in schema.kinds.items()}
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


def _values(faults: Faults, name: str, kind: str) -> np.ndarray:
    column = faults.table.cells[name]
    if kind in TEXT_KINDS:
        return kinds.texts(column)
    if kind in DATE_KINDS:
        values, causes = kinds.moments(column, kinds.settled(faults.table, name, kind))
    else:
        values, causes = kinds.numbers(column)
    faults.note(name, {row: f"{cause} (or see data.column_types)" for row, cause in causes.items()})
    return values


def _groups(rows: Rows) -> np.ndarray:
    """A hash for each set of rows that ties join, directly or through others. `rows` are sorted by content."""
    if rows.ties.shape[1] == 0:
        repeat = np.arange(len(rows)) - np.searchsorted(rows.content, rows.content)
        return hashes(zip(rows.content.tolist(), repeat.tolist(), strict=True))
    if rows.ties.shape[1] == 1 or not len(rows):
        return rows.ties[:, 0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, ends = np.unique(rows.ties.T.ravel(), return_inverse=True)
    one, other = ends.reshape(2, -1)
    _, component = connected_components(coo_array((np.ones(len(rows)), (one, other)), (len(keys),) * 2), directed=False)
    return np.asarray(keys[np.unique(component, return_index=True)[1]][component[one]])
