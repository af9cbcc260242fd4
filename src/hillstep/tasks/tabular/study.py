"""How rows get their features, which differ from fold to fold."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hillstep.errors import Crash
from hillstep.tasks import Bench
from hillstep.tasks.tables.candidate import TableCandidate
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.models import Model
from hillstep.tasks.tables.study import Study
from hillstep.tasks.tabular import Tabular
from hillstep.tasks.tabular.featurizer import Featurizer
from hillstep.tasks.tabular.rows import Rows, Schema

# On fewer rows, boosting's threads gain little, and on a busy machine their waiting makes a fit many times slower.
THREADED_ROWS = 100_000


@dataclass(frozen=True)
class FoldByFold:
    featurizer: Featurizer
    rows: Rows
    kept: bool  # whether this is an earlier keep, which a later idea is measured against

    def features(self, fitted: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            values = self.featurizer(self.rows[fitted], self.rows[scored]).values
        except Crash as crash:
            if self.kept:
                raise Crash(
                    f"the earlier keep that this idea is measured against failed on a new fold: {crash}"
                ) from None
            raise
        return values[: fitted.sum()], values[fitted.sum() :]

    def close(self) -> None:
        self.featurizer.close()


class TableStudy(Study[Rows]):
    standard = "Raw columns"
    schema: Schema

    def __init__(self, task: Tabular) -> None:
        super().__init__(task, Schema(**task.summary["schema"]), Rows)

    @cached_property
    def model(self) -> Model:
        openmp = len(self.train) > THREADED_ROWS
        return Model(self.task.config["model"], len(self.schema.classes), self.task.root, openmp)

    def candidate(self, bench: Bench) -> TableCandidate:
        featurizer, memory = self._featurizer(bench), self.memory(bench)
        folding = FoldByFold(featurizer, self.train + self.validation, kept=(memory / "held-out.npy").exists())
        features = self.remembered(
            bench, lambda: featurizer(self.train, self.validation, checked=True, meanwhile=lambda: self.model)
        )
        return self.on_trial(bench, features, folding)

    def featurize(self, bench: Bench, train: Rows, held_out: Rows, fitting: bool = True) -> Features:
        with closing(self._featurizer(bench)) as featurizer:
            return featurizer(train, held_out, checked=True, meanwhile=lambda: fitting and self.model)

    def frame(self, rows: Rows) -> Any:
        from hillstep.tasks.tabular.frames import frame

        return frame(self.schema.kinds, rows.numbers, rows.texts)

    def standard_features(self, rows: Rows) -> Features:
        from hillstep.tasks.tabular import encoding

        table = encoding.plain(self.frame(rows).items(), len(rows))
        return encoding.encode(table, encoding.learn(table, np.arange(min(len(self.train), len(rows)))))

    def shown(self, rows: Rows) -> dict[str, list[str]]:
        def written(value: Any) -> str:
            return str(value).removesuffix(".0" if isinstance(value, float) else " 00:00:00")

        return {
            name: ["" if gap else written(value) for value, gap in zip(column, column.isna(), strict=True)]
            for name, column in self.frame(rows).items()
        }

    def _featurizer(self, bench: Bench) -> Featurizer:
        return Featurizer(
            bench, self.schema.kinds, self.limits, self.task.source.private(), self.task.data.max_features
        )
