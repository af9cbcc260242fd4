"""The built-in researcher: a search that needs no key and no network. docs/builtin.md says how it searches."""

from hillstep.agents import BUILTIN
from hillstep.agents.builtin.knobs import KnobSearch
from hillstep.agents.builtin.search import ColumnSearch
from hillstep.loop import iteration
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.tasks.supervised.task import SupervisedTask


class Builtin:
    name = BUILTIN

    def __init__(self, run: Run) -> None:
        self.run = run
        self.search = ColumnSearch(run, run.task) if isinstance(run.task, SupervisedTask) else KnobSearch(run)

    def propose(self) -> Files | None:
        """With trials in flight, None means only that nothing else is worth trying before their verdicts."""
        return next((files for files in self.search.ideas() if not iteration.is_spent(self.run, files)), None)
