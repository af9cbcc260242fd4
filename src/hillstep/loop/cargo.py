"""What of the workspace a trial takes to a node that does not see it."""

import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hillstep import files, settings
from hillstep.launchers import Cargo, transfer
from hillstep.loop import guards, seal
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.sandbox import reach
from hillstep.tasks import Bench, travel


def load(run: Run, job: Path, bench: Bench, rivals: Sequence[Trial]) -> tuple[Cargo, dict[str, Any]]:
    """The files, and what the worker must be told in place of looking at the workspace."""
    root, pack = run.root, travel.of(run.task).pack(bench)
    wanted, env = [*pack.files, *seal.plugged_in(run.config, root)], dict(pack.env)
    for guard in settings.guards(run.config).values():
        wanted += reach.paths(guards.reads(guard, run.task, root), root)
        env |= reach.passed_on(guard)
    withheld = [path.resolve() for path in pack.withheld]
    members = (member for path in wanted if path.is_relative_to(root) for member in reach.members(path))
    followed = {_name(root, each) for each in members if not any(map(each.resolve().is_relative_to, withheld))}
    # A rival with scores of its own is at most run afresh, and its artifacts may be a model's weights.
    kept = [run.artifacts(rival.number) for rival in rivals if not rival.verdict.scores]
    own = [job, bench.artifacts, bench.log]
    (own if bench.baseline else kept).append(run.shared)
    cargo = Cargo(
        root=root,
        key=files.digest([platform.node(), run.folder, run.state.started.time])[:16],
        fixed=[*sorted(followed), *transfer.listing(root, (_name(root, path) for path in kept))],
        own=[_name(root, path) for path in own],
        followed=followed,
        env=env,
    )
    # A path outside the workspace is not sent, so the node must have the same.
    outside = {name: mark for name, mark in run.seal.inputs.items() if _stays(name, run)}
    return cargo, {"notes": pack.notes, "outside": outside, "versions": seal.versions()}


def _stays(name: str, run: Run) -> bool:
    readers = [*settings.guards(run.config).values(), *filter(None, [getattr(run.task, "reach", None)])]
    return any(name in each.read for each in readers) and not reach.paths([name], run.root)[0].is_relative_to(run.root)


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()
