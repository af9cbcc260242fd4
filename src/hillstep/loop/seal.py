"""What must not change while a run goes on, besides its frozen settings: the data and the code that scores."""

import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hillstep import config, files, workspace
from hillstep.errors import UserError
from hillstep.loop import guards
from hillstep.loop.events import Harness
from hillstep.sandbox import reach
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

    def verify_node(self, outside: dict[str, str], libraries: dict[str, str], root: Path) -> None:
        """For a node without the workspace. The launcher watches what was sent, and the rest is checked here."""
        node = f"The node {platform.node()}"
        if files.code_digest() != self.code:
            raise UserError(f"{node} has another hillstep than this run. Install the same on every node.")
        for name, version in versions().items():
            if libraries.get(name, version) != version:
                raise UserError(
                    f"{node} has {name} {version}, and the coordinator {libraries[name]}, so their scores would not "
                    "compare. Install the same on every node."
                )
        if different := sorted(outside.items() - reach.sealed(outside, root).items()):
            raise UserError(
                f"{node} does not have the same {different[0][0]} as the coordinator. What lies outside the "
                "workspace is not sent: put it on every node, or move it into the workspace."
            )


def inputs(task: Task, settings: dict[str, Any], root: Path) -> dict[str, str]:
    """Fingerprints of the data, and of any task, model or guard that the user keeps in the workspace."""
    own = {path.relative_to(root).as_posix(): files.file_digest(path) for path in plugged_in(settings, root)}
    return guards.inputs(task, settings, root) | task.inputs() | own


def plugged_in(settings: dict[str, Any], root: Path) -> list[Path]:
    targets = [value for key, value in config.frozen(settings).items() if key.endswith(("_target_", "classifier"))]
    return [path for target in targets for path in workspace.own_module(target, root)]


@cache
def versions() -> dict[str, str]:
    """Of the libraries that decide scores, without the build: a coordinator's torch need not be one for GPUs."""
    installed = harness().versions
    return {name: installed[name].partition("+")[0] for name in _LIBRARIES[1:] if name in installed}


def harness() -> Harness:
    from importlib import metadata

    installed = {name: dist.version for name in _LIBRARIES for dist in metadata.distributions(name=name)}
    return Harness(files.code_digest(), {"python": platform.python_version(), **installed})
