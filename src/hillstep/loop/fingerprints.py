"""What must not change while a run goes on, besides its frozen settings: the data and the code that scores."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hillstep import config, files, provenance
from hillstep.errors import UserError
from hillstep.loop import guards
from hillstep.loop.events import Harness
from hillstep.sandbox import reach
from hillstep.tasks import Task, traits

_ACCEPT = "After a deliberate upgrade, pass --accept-upgrade once: the report will say so."


@dataclass(frozen=True)
class Fingerprints:
    code: str
    inputs: dict[str, str]
    libraries: dict[str, str] = field(default_factory=dict)

    @property
    def upgraded(self) -> bool:
        return files.code_digest() != self.code or bool(self.changed_libraries())

    def changed_libraries(self) -> list[str]:
        now = provenance.versions(self.libraries.keys() - {"python", "hillstep"})
        return [f"{name} ({was} → {now[name]})" for name, was in self.libraries.items() if now.get(name, was) != was]

    def changed_inputs(self, task: Task, settings: dict[str, Any], root: Path) -> list[str]:
        now = inputs(task, settings, root)
        changed = {name for name in now.keys() | self.inputs.keys() if now.get(name) != self.inputs.get(name)}
        if changed - self.inputs.keys():  # an earlier hillstep did not follow a model's imports
            changed -= provenance.fingerprints(_targets(settings), root).keys() - self.inputs.keys()
        return sorted(changed)

    def verify(self, task: Task, settings: dict[str, Any], root: Path) -> None:
        if changed := self.changed_inputs(task, settings, root):
            raise UserError(
                f"{', '.join(changed)} changed after the run began, so new scores would not compare with the old. "
                "Put back the original, or start another run with `hillstep new`."
            )
        if changed := self.changed_libraries():
            raise UserError(
                f"{', '.join(changed)} changed after the run began, so new scores might not compare with the old. "
                f"Install the earlier version, or start another run with `hillstep new`. {_ACCEPT}"
            )
        if files.code_digest_now() != self.code:
            edited = max(Path(files.__file__).parent.rglob("*.py"), key=lambda path: path.stat().st_mtime)
            raise UserError(
                f"hillstep's own code changed after the run began (most recently {edited}). Undo the edit, or start "
                f"another run with `hillstep new`. {_ACCEPT}"
            )

    def verify_node(self, outside: dict[str, str], libraries: dict[str, str], root: Path) -> None:
        """For a node without the workspace. The launcher watches what was sent, and the rest is checked here."""
        node = f"The node {platform.node()}"
        if files.code_digest_now() != self.code:
            raise UserError(f"{node} has another hillstep than this run. Install the same on every node.")
        for name, version in versions(libraries).items():
            if libraries[name] != version:
                raise UserError(
                    f"{node} has {name} {version}, and the coordinator {libraries[name]}, so their scores would not "
                    "compare. Install the same on every node."
                )
        if different := sorted(outside.items() - reach.fingerprints(outside, root).items()):
            raise UserError(
                f"{node} does not have the same {different[0][0]} as the coordinator. What lies outside the "
                "workspace is not sent: put it on every node, or move it into the workspace."
            )


def inputs(task: Task, settings: dict[str, Any], root: Path) -> dict[str, str]:
    """Fingerprints of the data, and of any task, model or guard of the user's own."""
    return guards.inputs(task, settings, root) | task.inputs() | provenance.fingerprints(_targets(settings), root)


def plugged_in(settings: dict[str, Any], root: Path) -> list[Path]:
    return provenance.own_files(_targets(settings), root)


def _targets(settings: dict[str, Any]) -> list[str]:
    return provenance.targets(config.frozen(settings))


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Without the build: a coordinator needs none for GPUs."""
    return {name: version.partition("+")[0] for name, version in provenance.versions(libraries).items()}


def harness(task: Task) -> Harness:
    from importlib import metadata

    own = {"python": platform.python_version(), "hillstep": metadata.version("hillstep")}
    return Harness(files.code_digest(), own | provenance.versions(traits(task).libraries))
