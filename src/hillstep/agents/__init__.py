"""Researchers that hillstep drives by itself. docs/agents.md is the manual."""

from typing import Protocol

from hillstep.loop.idea import Files
from hillstep.loop.run import Run

BUILTIN = "builtin"
MEMORY = 200  # the latest trials that a search reads, so that a proposal costs no more late in a long run
PRUNER = "prune"  # the author of an idea that came through `hillstep prune`


class Agent(Protocol):
    """A researcher written in Python. A program is driven through `hillstep.agents.tool.Tool` instead.

    Config names one by `agent._target_`. It is made with the run, and the block's other keys as keywords.
    """

    name: str

    def __init__(self, run: Run) -> None:
        """Raises `UserError` if it cannot work on this run's task."""

    def propose(self) -> Files | None:
        """The next idea's files, written from the best; None when it has no idea left."""
