"""The search over ratios, differences, group statistics and date parts of a table's columns."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, lru_cache

from hillstep.agents.builtin.attempts import MEMORY, recall
from hillstep.agents.builtin.residuals import features_of, measured_seeds, out_of_fold
from hillstep.agents.builtin.tabular import notes, recipe
from hillstep.agents.builtin.tabular.evidence import Evidence
from hillstep.agents.builtin.tabular.moves import moves
from hillstep.agents.builtin.tabular.pool import Pool, make_pool
from hillstep.loop.idea import NOTES, Files
from hillstep.loop.run import Run
from hillstep.tasks.tabular import Tabular

MAX_ROWS = 15_000


class FeatureSearch:
    def __init__(self, run: Run, task: Tabular) -> None:
        self.run, self.task, self.seed = run, task, run.config["autoresearch"]["seed"]
        # A recorded trial never changes, so these only save time.
        self.columns, self.evidence = lru_cache(4 * MEMORY)(self._columns), lru_cache(maxsize=1)(self._evidence)

    def ideas(self) -> Iterator[Files]:
        run, best = self.run, self.run.trial()
        evidence = self.evidence(best.number)
        present = recipe.read(run.history.read(best.idea.commit), best.number)
        attempts, pending = recall(run.state, self.columns)
        since = [each.trial for each in attempts if each.trial.idea.parent == best.number]
        for move in moves(evidence, run.state.keeps, attempts, pending, self.task.data.max_features):
            new = present.changed(move.add, move.remove)
            written = notes.write(move, evidence, new, run, best, since)
            yield {**new.helpers, "idea.py": recipe.code(new), NOTES: written.render()}

    @cached_property
    def pool(self) -> Pool:
        study = self.task.study
        rows = study.train[study.exploration][:MAX_ROWS]  # in the order of their hashes, so a fair sample
        return make_pool(study.frame(rows), rows.target, len(study.schema.classes), study.model.is_trees)

    def _columns(self, commit: str) -> frozenset[str]:
        return frozenset(recipe.read(self.run.history.read(commit), 0).added)

    def _evidence(self, trial: int) -> Evidence:
        best, study = self.run.state.by_number[trial], self.task.study
        with self.run.bench(best) as bench, closing(self.task.load(bench)) as candidate:
            scored, _, residuals = out_of_fold(candidate, measured_seeds(best, self.seed))
            features = features_of(study, bench)
        features = replace(features, values=features.values[: len(study.train)][study.exploration])
        sampled = scored < MAX_ROWS
        return Evidence(self.pool, study, features, scored[sampled], residuals[sampled], self.seed)
