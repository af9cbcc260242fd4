"""New formulas, for an idea of the descriptors task."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hillstep.chemistry import elements
from hillstep.chemistry.compositions import Compositions
from hillstep.errors import Crash
from hillstep.tasks import Bench
from hillstep.tasks.descriptors import child
from hillstep.tasks.descriptors.reading import read_rows
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.tables.channel import Channel
from hillstep.tasks.tables.faults import Faults
from hillstep.tasks.tables.features import LARGEST, Features, Subjects, check_finite
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.study import Study
from hillstep.text import one_line


class ConfinedDescriptor:
    overhead = 0

    def __init__(self, study: Study, bench: Bench, known: Rows) -> None:
        entry, private = "hillstep.tasks.descriptors.child:stay", study.task.source.private()
        self.channel, self.known = Channel(entry, {}, bench, study.limits, private), known
        self.start, self.close = self.channel.start, self.channel.close

    def __call__(self, anchors: np.ndarray, rows: Rows, names: list[str]) -> tuple[np.ndarray, dict[int, str]]:
        rows = self.known[anchors] + rows
        reply = self.channel.ask((rows.numbers, rows.amounts, names))
        try:
            end = reply.index(b"\n")
            failed = {range(len(rows))[row]: f"it raised {one_line(why)}" for row, why in json.loads(reply[:end])}
            values = np.frombuffer(reply, offset=end + 1).reshape(len(names), len(rows)).T.copy()
        except (ValueError, TypeError, IndexError) as error:
            raise Crash(f"the idea's result is not a table of features: {error}") from error
        if not -LARGEST < values.min() <= values.max() < LARGEST:
            bad = ~(np.abs(values) < LARGEST)
            for row in np.flatnonzero(bad.any(axis=1)).tolist():
                column = bad[row].argmax()
                failed[row] = f"its feature '{names[column]}' is {values[row, column]}"
        return values, {row: f"the idea has no features for {rows.formula(row)}: {why}" for row, why in failed.items()}


@dataclass(frozen=True)
class MaterialForm:
    column: str
    schema: Schema
    parameters: ClassVar[str] = child.PARAMETERS
    formulas: ClassVar[bool] = True

    @property
    def columns(self) -> list[str]:
        return [self.column, *self.schema.categories]

    @property
    def added(self) -> list[str]:
        return self.schema.condition_names

    def additions(self, rows: Rows) -> np.ndarray:
        return rows.conditions

    def rows(self, faults: Faults) -> Rows:
        return read_rows(faults, self.column, self.schema, labelled=False)

    def strangers(self, known: Rows, rows: Rows, table: Table, places: np.ndarray) -> Iterator[tuple[int, str]]:
        new = ~np.isin(np.arange(elements.HEAVIEST + 1), [0, *np.unique(known.numbers)])
        unseen, symbols = rows.numbers * new[rows.numbers], elements.symbols()
        which = np.flatnonzero(unseen.any(axis=1))
        for row, numbers in zip(which.tolist(), unseen[which].tolist(), strict=True):
            yield row, f"no training row has {' or '.join(symbols[number] for number in numbers if number)}"
        start, gaps = 0, self.schema.gaps
        missing = dict(zip(gaps, rows.conditions[:, len(self.added) - len(gaps) :].T, strict=True))
        for name, categories in self.schema.categories.items():
            own = slice(start, start := start + (len(categories) or 1))
            seen = rows.conditions[:, own] @ known.conditions[:, own].any(axis=0) + missing.get(name, 0)
            for row in np.flatnonzero(seen == 0).tolist() if categories else []:
                yield row, f"no training row has {name} '{one_line(table.cells[name][places[row]], 40)}'"

    def confined(self, study: Study, bench: Bench, known: Rows) -> ConfinedDescriptor:
        return ConfinedDescriptor(study, bench, known)

    def learn(self, featurize: Callable[..., Any], train: Rows) -> tuple[None, None]:
        return None, None

    def apply(self, featurize: Callable[..., Any], learnt: None, rows: Rows) -> Features:
        rows_twice = rows + rows if len(rows) == 1 else rows  # a run never tries an idea on a single row
        returned = featurize(Compositions(rows_twice.numbers, rows_twice.amounts))
        names, values = child.as_table(returned, len(rows_twice), np.inf)
        features = Features(names.tolist(), values[: len(rows)], {})
        check_finite(features, Subjects(rows.formula, "formulas", ""))
        return features
