"""The search over the catalog's descriptor blocks."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from hillstep.agents.builtin.attempts import MEMORY, recall
from hillstep.agents.builtin.descriptors import notes, reading, writing
from hillstep.agents.builtin.descriptors.evidence import Evidence, gather
from hillstep.agents.builtin.descriptors.moves import Position, moves
from hillstep.agents.builtin.descriptors.pool import Pool, make_pool
from hillstep.agents.builtin.residuals import features_of, measured_seeds
from hillstep.chemistry.compositions import Compositions
from hillstep.loop.idea import NOTES, Files
from hillstep.loop.run import Run
from hillstep.tasks.descriptors import Descriptors


class BlockSearch:
    def __init__(self, run: Run, task: Descriptors) -> None:
        self.run, self.task, self.seed = run, task, run.config["autoresearch"]["seed"]
        # A recorded trial never changes, so these only save time.
        self.columns, self.evidence = lru_cache(4 * MEMORY)(self._columns), lru_cache(maxsize=1)(self._evidence)

    def ideas(self) -> Iterator[Files]:
        run, best = self.run, self.run.trial()
        attempts, pending = recall(run.state, self.columns)
        position = Position(best, self.evidence(best.number), attempts, self.task.data.max_features, pending)
        present = reading.read(run.history.read(best.idea.commit), best.number)
        for move in moves(position):
            new = present.changed(move.add, move.remove)
            written = notes.write(move, position, new, run.description, run.state.goal.score)
            yield {**new.helpers, "idea.py": writing.code(new), NOTES: written.render()}

    @cached_property
    def pool(self) -> Pool:
        study = self.task.study
        shown = study.train[study.exploration]
        return make_pool(Compositions(shown.numbers, shown.amounts), self.seed, clip=study.model.is_trees)

    def _columns(self, commit: str) -> frozenset[str]:
        return reading.read(self.run.history.read(commit), 0).columns

    def _evidence(self, trial: int) -> Evidence:
        best = self.run.state.by_number[trial]
        seeds = measured_seeds(best, self.seed)
        with self.run.bench(best) as bench:
            study = self.task.study
            return gather(self.task.load(bench), features_of(study, bench), study.train.conditions, self.pool, seeds)
