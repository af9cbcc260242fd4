"""On the worker: what a trial's measurements say beyond its score."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path

from hillstep import files
from hillstep.loop.events import Verdict
from hillstep.loop.judge import Contest
from hillstep.tasks import Explains, Task
from hillstep.text import one_line


def leave(path: Path, task: Task, contest: Contest, verdict: Verdict) -> None:
    """Writes the trial's findings to `path`, if its task has any, or why it could not."""
    if not isinstance(task, Explains):
        return
    try:
        found = task.explain(contest.idea, contest.best and contest.best.candidate, verdict.status == "keep")
        content = json.dumps({key: value for key, value in dataclasses.asdict(found).items() if value != []})
    except Exception as error:  # the verdict stands, whatever went wrong here
        content = json.dumps({"failure": one_line(f"{type(error).__name__}: {error}", 300)})
    with suppress(OSError):
        files.write(path, content)
