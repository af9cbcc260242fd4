"""What pruning needs from each kind of task: an idea's features by column, and the code for some of those columns."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from hillstep.agents.builtin.pruning.sizes import GIVEN, Subject
from hillstep.agents.builtin.residuals import features_of
from hillstep.errors import UserError
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.tasks import Bench
from hillstep.tasks.descriptors import Descriptors
from hillstep.tasks.tables.candidate import TableCandidate
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tabular import Tabular


@dataclass(frozen=True)
class DescriptorForm:
    task: Descriptors

    def subject(self, bench: Bench, candidate: TableCandidate) -> Subject:
        from hillstep.agents.builtin.descriptors.recipe import addressed

        train, own = self.task.study.train, features_of(self.task.study, bench)
        origins = addressed(own.names) + [GIVEN] * train.conditions.shape[1]
        whole = Features(origins, np.hstack([own.values[: len(train)], train.conditions]), {}, origins)

        def features(fitted: np.ndarray, scored: np.ndarray) -> Features:
            return replace(whole, values=whole.values[np.r_[np.flatnonzero(fitted), np.flatnonzero(scored)]])

        return Subject(candidate, whole, features)

    def only(self, files: Files, trial: int, columns: list[str]) -> tuple[Files, list[str]]:
        """The idea's code with just these columns, and the paragraphs on what that depends on."""
        from hillstep.agents.builtin.descriptors import notes, reading, writing

        new = reading.read(files, trial).only(columns)
        return {**new.helpers, "idea.py": writing.code(new)}, notes.dependencies(new)


@dataclass(frozen=True)
class TabularForm:
    task: Tabular

    def subject(self, bench: Bench, candidate: TableCandidate) -> Subject:
        from hillstep.tasks.tabular.study import FoldByFold

        train, own = self.task.study.train, features_of(self.task.study, bench)
        folding = cast(FoldByFold, candidate.folding)

        def features(fitted: np.ndarray, scored: np.ndarray) -> Features:
            return folding.featurizer(folding.rows[fitted], folding.rows[scored])

        return Subject(candidate, replace(own, values=own.values[: len(train)]), features)

    def only(self, files: Files, trial: int, columns: list[str]) -> tuple[Files, list[str]]:
        from hillstep.agents.builtin.tabular import notes, recipe

        new = recipe.read(files, trial).only(columns)
        return {**new.helpers, "idea.py": recipe.code(new)}, notes.dependencies(new)


Form = DescriptorForm | TabularForm


def of(run: Run) -> Form:
    if isinstance(run.task, Descriptors):
        return DescriptorForm(run.task)
    if isinstance(run.task, Tabular):
        return TabularForm(run.task)
    raise UserError(
        f"`hillstep prune` drops features, which only the descriptors and tabular tasks have. Run {run.name} is of "
        "another task: delete code by hand, and `hillstep train` keeps an idea that is a tenth smaller and no worse."
    )
