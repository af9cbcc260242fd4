"""On the worker: what a trial's measurements say beyond its score."""

from pathlib import Path

from hillstep.loop.events import Verdict
from hillstep.loop.judge import Contest
from hillstep.tasks import Task


def leave(path: Path, task: Task, contest: Contest, verdict: Verdict) -> None:
    """Writes the trial's findings to `path`, if its task has any."""
