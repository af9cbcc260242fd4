"""The search over ratios, differences, group statistics and date parts of a table's columns."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, lru_cache

from hillstep.agents.builtin import Builtin
from hillstep.agents.builtin.residuals import measured_seeds, out_of_fold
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
        self.evidence = lru_cache(maxsize=1)(self._evidence)  # a recorded trial never changes

    def ideas(self) -> Iterator[Files]:
        run, best = self.run, self.run.trial()
        evidence = self.evidence(best.number)
        present = recipe.read(run.history.read(best.idea.commit), best.number)
        since = [t for t in run.state.trials if t.idea.author == Builtin.name and t.verdict.against == best.number]
        for move in moves(evidence, run.state.trials, self.task.data.max_features):
            new = present.changed(move.add, move.remove)
            written = notes.write(move, evidence, new, run, best, since)
            yield {**new.helpers, "idea.py": recipe.code(new), NOTES: written.render()}

    @cached_property
    def pool(self) -> Pool:
        study = self.task.study
        rows = study.train[:MAX_ROWS]  # they are in the order of their hashes, so these are a fair sample
        return make_pool(study.frame(rows), rows.target, len(study.schema.classes), study.model.is_trees)

    def _evidence(self, trial: int) -> Evidence:
        best, study = self.run.state.by_number[trial], self.task.study
        with self.run.bench(best) as bench, closing(self.task.load(bench)) as candidate:
            scored, _, residuals = out_of_fold(candidate, measured_seeds(best, self.seed))
            features = study.remembered(bench, lambda: study.featurize(bench, study.train, study.validation))
        sampled = scored < MAX_ROWS
        return Evidence(self.pool, study, features, scored[sampled], residuals[sampled], self.seed)
