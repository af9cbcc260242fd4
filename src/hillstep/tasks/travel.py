"""What a task adds so that its trials can run on a machine that does not see the workspace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from hillstep.errors import UserError
from hillstep.tasks import Bench, Task


@dataclass(frozen=True)
class Pack:
    files: list[Path]  # files and folders of the workspace that a trial reads, besides its benches
    withheld: list[Path]  # where the test split is. Nothing at or below these leaves, whoever asks for it
    notes: dict[str, Any] = field(default_factory=dict)  # plain data, for `unpack`
    env: dict[str, str] = field(default_factory=dict)


@runtime_checkable
class Travels(Protocol):
    def pack(self, bench: Bench | None) -> Pack:
        """In the workspace, before each trial, and once with no bench to raise `UserError` if none could travel."""

    def unpack(self, notes: dict[str, Any]) -> None:
        """On the node, before `load`. The task's root there holds the packed files and no others."""


def of(task: Task) -> Travels:
    if isinstance(task, Travels):
        return task
    raise UserError(
        f"The task {type(task).__name__} does not say which files a trial needs, so it cannot run on nodes that do "
        "not see the workspace. Give it `pack` and `unpack` (see hillstep.tasks.travel), or use another launcher."
    )
