"""A trial of a run, as something to predict with and to take features from. It needs no lock."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hillstep import files, sandbox
from hillstep.errors import Crash, UserError
from hillstep.loop import fingerprints
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.predict import verify
from hillstep.predict.predictor import Predictor
from hillstep.predict.sheets import Cells, Sheet
from hillstep.tasks.supervised.data.reader import free_name
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.final import fitted
from hillstep.tasks.supervised.final.fitted import Fitted
from hillstep.tasks.supervised.scoring.features import Features, aligned, differing


class Scored:
    def __init__(self, run: Run, trial: Trial, note: Callable[[str], None]) -> None:
        verify(run)
        task: Any = run.task
        self.run, self.trial, self.note = run, trial, note
        self.evaluator: Evaluator = task.evaluator
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        log = self._stack.enter_context(sandbox.scratch_folder()) / "log"  # the trial's own stays as it is
        self.bench = replace(self._stack.enter_context(run.bench(trial)), log=log)
        self.predictor = Predictor(self.evaluator, self.bench)
        self._stack.callback(self.predictor.close)
        self._fitted: Fitted | None = None

    def close(self) -> None:
        if self._fitted:
            self._fitted.close()
        self._stack.close()

    @cached_property
    def versions(self) -> dict[str, str]:
        return fingerprints.harness(self.run.task).versions

    def model(self) -> Fitted:
        """The trial remembers its model's key, which holds for this data, this code and these libraries."""
        pointer = self.evaluator.memory(self.bench) / "final"
        if self._fitted is None:
            self._fitted = files.intact(
                pointer, lambda path: fitted.cached(self.evaluator, self.bench, path.read_text("ascii"))
            )
        if self._fitted is None:
            self._fitted = self._fit()
            files.write(pointer, self._fitted.key)
        return self._fitted

    def _fit(self) -> Fitted:
        self.note(f"Fitting the final model of trial {self.trial.number}. Later calls reuse it.")
        if self.run.fingerprints.upgraded:
            self.features  # noqa: B018 (it says whether the upgrade has changed them)
        known = self.predictor.known
        with self._blaming():
            features = self.evaluator.featurize(self.bench, known, known[:0])
            return fitted.fit_once(self.evaluator, self.bench, known, features)

    @cached_property
    def features(self) -> Features:
        """The idea's own, as they were scored: of the training rows, then of the validation rows."""
        evaluator, bench = self.evaluator, self.bench
        with self._blaming():
            features = evaluator.features(bench)
        if (scored := evaluator.features_before_upgrade(bench)) and not _equal(features, scored):
            self.note(
                f"Warning: since the upgrade, trial {self.trial.number}'s rows or features differ from those that were "
                "scored, so the run's scores may not hold. The report names the versions that the run had."
            )
        return features

    def feature_table(self) -> Sheet:
        """The training and the validation rows, each in the file's order. A feature keeps its name before any other."""
        evaluator, schema, classes = self.evaluator, self.evaluator.schema, self.evaluator.schema.classes
        rows, held_out = self.predictor.known, np.arange(len(self.features.values)) >= len(evaluator.train)
        order = np.lexsort((rows.line, held_out))
        rows, values = rows[order], self.features.values[order]
        features = [*zip(self.feature_names(), np.hstack([values, schema.additions(rows)]).T, strict=True)]
        about: Sheet = [
            ("line", rows.line),
            *((name, Cells(column)) for name, column in schema.shown(rows).items()),
            ("split", ["validation" if each else "train" for each in held_out[order]]),
            (evaluator.schema.target, Cells(classes[index] for index in rows.target) if classes else rows.target),
        ]
        taken = {name for name, _ in features}
        return [(f"{name} (given)" if name in taken else name, column) for name, column in about] + features

    def feature_names(self) -> list[str]:
        return distinct([*self.features.names, *self.evaluator.schema.added])

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except Crash as crash:
            raise UserError(f"Trial {self.trial.number} fails on the run's own rows: {crash}") from crash


def distinct(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        taken[free_name(name, taken)] = None
    return list(taken)


def _equal(features: Features, scored: Features) -> bool:
    names, values = scored.names, scored.values
    same_shape = sorted(names) == sorted(features.names) and len(values) == len(features.values)
    return same_shape and not differing(values, aligned(features, names)).any()
