"""What the loop asks of a task, answered once for every supervised one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hillstep import files
from hillstep.tasks import SPLITS, Bench, Exhibit, Goal, Measurement, Prepared, Traits
from hillstep.tasks.supervised.problem import SUMMARY, Problem
from hillstep.tasks.travel import Pack

if TYPE_CHECKING:
    from hillstep.tasks.findings import Findings
    from hillstep.tasks.supervised.diagnosis import Diagnosis
    from hillstep.tasks.supervised.evaluator import Evaluator
    from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
    from hillstep.tasks.supervised.search.space import SearchSpace


class SupervisedTask(Problem):
    """A subclass supplies what `Problem` leaves open, and a search space. It may refine the diagnosis."""

    seconds = 0.0

    @cached_property
    def search_space(self) -> SearchSpace:
        raise NotImplementedError

    @cached_property
    def diagnosis(self) -> Diagnosis:
        from hillstep.tasks.supervised.diagnosis import Diagnosis

        return Diagnosis(self.evaluator)

    @cached_property
    def evaluator(self) -> Evaluator:
        from hillstep.tasks.supervised.evaluator import Evaluator

        return Evaluator(self)

    @property
    def traits(self) -> Traits:
        return Traits(self.libraries, data_files=self.source.paths())

    @property
    def goal(self) -> Goal:
        metric = self.summary["metric"].rpartition(".")[2]
        return Goal(f"cv_{metric}", self.summary["minimize"], f"test_{metric}", f"val_{metric}", "features")

    def prepare(self) -> Prepared:
        return Prepared(self.summary["facts"], self.summary["warnings"])

    def rebuild(self) -> None:
        from hillstep.tasks.supervised.data import preparation

        preparation.prepare(self)

    def store_splits(self, folder: Path, inputs: Mapping[str, str]) -> None:
        if not (folder / SPLITS).exists():
            from hillstep.tasks.supervised.data import preparation

            preparation.store(self, folder, inputs)

    def recall_splits(self) -> None:
        summary = files.intact(self.cache / SUMMARY, files.read_json)
        if summary and summary["earlier"] != self.stored_splits():
            from hillstep.tasks.supervised.data import records

            if not records.own(self):
                files.remove(self.cache)

    def load(self, bench: Bench) -> SupervisedCandidate:
        return self.evaluator.candidate(bench)

    def check(self, bench: Bench) -> dict[str, Any]:
        return self.evaluator.check(bench)

    def pack(self, bench: Bench | None) -> Pack:
        """The prepared training and validation rows travel. The user's files stay where they are."""
        self.evaluator.exploration  # noqa: B018 (loading the rows shows that they are whole)
        with_test = [self.source.path(part) for part in ("all", "test") if part in self.source.files]
        notes = {"cache": self.cache.relative_to(self.root).as_posix()}
        return Pack([self.cache / name for name in self.prepared_files], with_test, notes)

    def unpack(self, notes: dict[str, Any]) -> None:
        self.cache = self.root / notes["cache"]

    def explain(self, idea: SupervisedCandidate, rival: SupervisedCandidate | None, kept: bool) -> Findings:
        return self.diagnosis.explain(idea, rival, kept)

    def references(self) -> dict[str, float]:
        return self.evaluator.references()

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        return []  # its findings say more

    def test_fingerprint(self) -> str | None:
        """Of the rows and their labels, so that saving the file in another form does not make it a new one."""
        rows, _ = self.evaluator.test_rows
        return files.digest([rows.identity.tolist(), rows.target.astype("float32").tolist()]) if len(rows) else None

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        return self.compare(bench, None, output)

    def compare(self, bench: Bench, baseline: Bench | None, output: Path | None) -> Measurement:
        from hillstep.tasks.supervised.final import holdout

        return holdout.score(self.evaluator, bench, baseline, output)
