"""What a trial's measurements say beyond its score."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path

from hillstep import files
from hillstep.loop.events import Verdict
from hillstep.loop.judge import Contest
from hillstep.tasks import Candidate, Explains, Task
from hillstep.text import one_line


def leave(path: Path, task: Task, contest: Contest, verdict: Verdict) -> None:
    """Writes the trial's findings to `path`, if its task has any, or why it could not."""
    if isinstance(task, Explains):
        write(path, task, contest.idea, contest.best.candidate if contest.best else None, verdict.status == "keep")


def write(path: Path, task: Explains, idea: Candidate, rival: Candidate | None, kept: bool) -> None:
    try:
        found = task.explain(idea, rival, kept)
        content = json.dumps({key: value for key, value in dataclasses.asdict(found).items() if value != []})
    except Exception as error:  # the verdict stands, whatever went wrong here
        content = json.dumps({"failure": one_line(f"{type(error).__name__}: {error}", 300)})
    with suppress(OSError):
        files.write(path, content)
