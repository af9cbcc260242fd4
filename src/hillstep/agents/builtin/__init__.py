"""The built-in researcher: a search that needs no key and no network. docs/builtin.md says how it searches."""

from collections.abc import Iterator
from typing import Protocol

from hillstep.agents.builtin import attempts
from hillstep.agents.builtin.knobs import KnobSearch
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.tasks.descriptors import Descriptors
from hillstep.tasks.tabular import Tabular


class Strategy(Protocol):
    """The search for one kind of task."""

    def ideas(self) -> Iterator[Files]:
        """Ideas written from the best, the most promising first. They follow from the journal and history alone."""


def _strategy(run: Run) -> Strategy:
    if isinstance(run.task, Descriptors):
        from hillstep.agents.builtin.descriptors import BlockSearch

        return BlockSearch(run, run.task)
    if isinstance(run.task, Tabular):
        from hillstep.agents.builtin.tabular import FeatureSearch

        return FeatureSearch(run, run.task)
    return KnobSearch(run)


class Builtin:
    name = attempts.NAME

    def __init__(self, run: Run) -> None:
        self.run, self.strategy = run, _strategy(run)

    def propose(self) -> Files | None:
        """With trials in flight, None means only that nothing else is worth trying before their verdicts."""
        return next((files for files in self.strategy.ideas() if not attempts.spent(self.run.state, files)), None)
