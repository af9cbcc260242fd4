"""What must not change while a run goes on, besides its frozen settings: the data and the code that scores."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hillstep import config, files, workspace
from hillstep.errors import UserError
from hillstep.loop import guards
from hillstep.loop.events import Harness
from hillstep.tasks import Task

_LIBRARIES = ("hillstep", "numpy", "scikit-learn", "pymatgen", "matminer", "torch", "tokenizers")


@dataclass(frozen=True)
class Seal:
    code: str
    inputs: dict[str, str]

    def changed_inputs(self, task: Task, settings: dict[str, Any], root: Path) -> list[str]:
        now = inputs(task, settings, root)
        return sorted(name for name in now.keys() | self.inputs.keys() if now.get(name) != self.inputs.get(name))

    def verify(self, task: Task, settings: dict[str, Any], root: Path) -> None:
        if changed := self.changed_inputs(task, settings, root):
            raise UserError(
                f"{', '.join(changed)} changed after the run began, so new scores would not compare with the old. "
                "Put back the original, or start another run with `hillstep new`."
            )
        if files.code_digest() != self.code:
            edited = max(Path(files.__file__).parent.rglob("*.py"), key=lambda path: path.stat().st_mtime)
            raise UserError(
                f"hillstep's own code changed after the run began (most recently {edited}). Undo the edit, or start "
                "another run with `hillstep new`. After a deliberate upgrade, pass --accept-upgrade once: "
                "the report will say so."
            )


def inputs(task: Task, settings: dict[str, Any], root: Path) -> dict[str, str]:
    """Fingerprints of the data, and of any task, model or guard that the user keeps in the workspace."""
    targets = [value for key, value in config.frozen(settings).items() if key.endswith(("_target_", "classifier"))]
    own = [path for target in targets for path in workspace.own_module(target, root)]
    plugged_in = {path.relative_to(root).as_posix(): files.file_digest(path) for path in own}
    return guards.inputs(task, settings, root) | task.inputs() | plugged_in


def harness() -> Harness:
    from importlib import metadata

    installed = {name: dist.version for name in _LIBRARIES for dist in metadata.distributions(name=name)}
    return Harness(files.code_digest(), {"python": platform.python_version(), **installed})
