"""Where a task's idea stands in a workspace: in a folder of its own, or among the user's files at the root."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from hillstep.loop import idea
from hillstep.loop.idea import NOTES, Files, Notes
from hillstep.tasks import InFolder, InTree, Task

_AS_IT_STOOD = Notes(
    "The files as they stood",
    dict(
        zip(
            idea.SECTIONS,
            ("See the scorer and the trials so far.", "This is the baseline.", "No change.", "None."),
            strict=True,
        )
    ),
)


@dataclass(frozen=True)
class Editable:
    task: Task

    @property
    def in_tree(self) -> InTree | None:
        return None if self.task.editable else cast(InTree, self.task)

    @property
    def prefix(self) -> str:
        """Turns the name of one of the idea's files into its path in the workspace."""
        return "" if self.in_tree else f"{self.task.editable}/"

    @property
    def code(self) -> str:
        """What a message calls the idea's code."""
        return "the editable files" if self.in_tree else f"{self.prefix}idea.py"

    def read(self, root: Path) -> dict[str, bytes]:
        """The idea as it stands in a workspace, or in an agent's copy of one."""
        if task := self.in_tree:
            return idea.read_among(root, task.idea_files(root))
        return idea.read(root / self.prefix)

    def write(self, root: Path, new: Files) -> None:
        idea.write(root / self.prefix, new, self.read(root))

    def shipped(self) -> Files | None:
        return None if self.in_tree else idea.read(cast(InFolder, self.task).starter)

    def first(self, standing: Files) -> Files:
        """The user's own files as a baseline, for a task that ships no idea."""
        return {NOTES: _AS_IT_STOOD.render(), **standing}
