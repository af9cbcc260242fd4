"""New rows, for an idea of the tabular task."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox.crashes import OverLimit
from hillstep.tasks import Bench
from hillstep.tasks.tables import halving
from hillstep.tasks.tables.channel import Channel
from hillstep.tasks.tables.faults import Faults
from hillstep.tasks.tables.features import Features, aligned
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.study import Study
from hillstep.tasks.tabular import child, encoding
from hillstep.tasks.tabular.featurizer import Featurizer
from hillstep.tasks.tabular.frames import frame
from hillstep.tasks.tabular.reading import unlabelled_rows
from hillstep.tasks.tabular.rows import Rows, Schema
from hillstep.tasks.tabular.settings import TEXT_KINDS
from hillstep.text import one_line

SPARE = 10  # times the run's limit on features: an idea may return a column for each new category

Learnt = tuple[Rows, dict[str, encoding.Encoder]]


class ConfinedTransform:
    def __init__(self, study: Any, bench: Bench, known: Rows) -> None:
        task, self.overhead = study.task, len(known)
        self.known = replace(known, time=None, ties=known.ties[:, :0])  # as new rows are
        self.featurizer = Featurizer(
            bench, study.schema.kinds, study.limits, task.source.private(), SPARE * task.data.max_features
        )
        entry, arguments = "hillstep.tasks.tabular.child:sort", {"kinds": study.schema.kinds}
        self.sorter = Channel(entry, arguments, bench, study.limits, task.source.private())
        self.start, self.close = self.featurizer.start, self.featurizer.close

    def __call__(self, anchors: np.ndarray, rows: Rows, names: list[str]) -> tuple[np.ndarray, dict[int, str]]:
        failed: dict[int, str] = {}
        try:
            features = self.featurizer(self.known, rows)
        except Crash as crash:
            if isinstance(crash, OverLimit) or not (failed := self._failing(rows)):
                raise
            features = self.featurizer(self.known, rows[np.delete(np.arange(len(rows)), list(failed))])
        values, new = aligned(features, names), np.zeros((len(rows), len(names)))
        new[np.delete(np.arange(len(rows)), list(failed))] = values[len(self.known) :]
        causes = {len(anchors) + row: f"the idea has no features for this row: {why}" for row, why in failed.items()}
        return np.vstack([values[anchors], new]), causes

    def _failing(self, rows: Rows) -> dict[int, str]:
        both = self.known + rows
        with closing(self.sorter):
            return halving.causes(self.sorter.ask((both.numbers, both.texts, len(self.known))), len(rows))


@dataclass(frozen=True)
class TableForm:
    schema: Schema
    parameters: ClassVar[str] = child.PARAMETERS
    formulas: ClassVar[bool] = False

    @property
    def columns(self) -> list[str]:
        return list(self.schema.kinds)

    @property
    def added(self) -> list[str]:
        return []

    def additions(self, rows: Rows) -> np.ndarray:
        return np.empty((len(rows), 0))

    def rows(self, faults: Faults) -> Rows:
        return unlabelled_rows(faults, self.schema)

    def strangers(self, known: Rows, rows: Rows, table: Table, places: np.ndarray) -> Iterator[tuple[int, str]]:
        numbers = zip(np.isnan(known.numbers.T), np.isnan(rows.numbers.T), strict=True)
        texts = zip(known.texts.T, rows.texts.T, strict=True)
        for name, kind in self.schema.kinds.items():
            (old, new), empty = next(texts if kind in TEXT_KINDS else numbers), f"no training row has an empty {name}"
            if kind not in TEXT_KINDS:
                yield from ((row, empty) for row in np.flatnonzero(new & ~old.any()).tolist())
                continue
            seen = set(old)
            for row, value in enumerate(new):
                if value not in seen and (kind == "category" or value is None):  # free text is new as a rule
                    yield row, empty if value is None else f"no training row has {name} '{one_line(value, 40)}'"

    def confined(self, study: Study, bench: Bench, known: Rows) -> ConfinedTransform:
        return ConfinedTransform(study, bench, known)

    def learn(self, featurize: Callable[..., Any], train: Rows) -> tuple[Learnt, list[str]]:
        train = train[np.argsort(train.content, kind="stable")]  # the order in which a run's ideas get them
        table = self._call(featurize, train, len(train))
        encoders = encoding.learn(table, np.arange(len(train)))
        return (train, encoders), encoding.encode(table, encoders).names

    def apply(self, featurize: Callable[..., Any], learnt: Learnt, rows: Rows) -> Features:
        """As in a run, the idea gets the training rows among the new ones."""
        train, encoders = learnt
        table = self._call(featurize, train + rows, len(train))
        return encoding.encode({name: column[len(train) :] for name, column in table.items()}, encoders)

    def _call(self, featurize: Callable[..., Any], rows: Rows, fitted: int) -> dict[str, np.ndarray]:
        mask = np.arange(len(rows)) < fitted
        return child.call(
            featurize, frame(self.schema.kinds, rows.numbers, rows.texts, mask), np.arange(len(rows)), mask, np.inf
        )
