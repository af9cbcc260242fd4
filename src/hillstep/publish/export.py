"""The experiment log as plain data, and a trial as a folder to take away."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop import idea, journal, outputs
from hillstep.loop.events import Recorded, Started, Submitted
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.state import Trial
from hillstep.predict import delivers
from hillstep.tasks import Exports

FORMAT = 1
LOG = "experiments.json"
# The log comes last, and goes first.
_PARTS = ("README.md", "features.csv", "features.parquet", "idea", "model", "outputs", "outputs.json", LOG)
_READY = ".export"


def log(run: Run) -> dict[str, Any]:
    state, started, decision = run.state, run.state.started, run.decision()
    notes = run.history.read_each([trial.idea.commit for trial in state.trials], idea.NOTES) if state.trials else []
    events = (e for e in journal.read(run.folder / JOURNAL) if not isinstance(e, Started | Submitted | Recorded))
    return {
        "format": FORMAT,
        "run": run.name,
        "description": run.description,
        "started": started.time,
        "goal": asdict(state.goal),
        "config": _shareable(state.setup.config),
        "inputs": started.inputs,
        "facts": started.facts,
        "warnings": started.warnings,
        "harness": asdict(started.harness),
        "trials": [_trial(run, trial, content) for trial, content in zip(state.trials, notes, strict=True)],
        "best": state.best and state.best.number,
        "in_flight": list(state.in_flight),
        "events": [{"event": type(event).__name__.lower(), **_shareable(asdict(event))} for event in events],
        "reason": decision.reason,
        "decision": decision.word,
    }


def write(run: Run, trial: Trial, folder: Path | None, table_format: str, note: Callable[[str], None]) -> Path:
    """The trial's files under idea/, with the log beside them. A folder that the user names is never overwritten.

    A trial that was scored on a table also leaves its features and its model.
    """
    if folder and (folder := outputs.checked(run, folder)).exists() and not _is_free(folder):
        raise UserError(f"{folder} exists, and exporting overwrites nothing. Name a new or empty folder.")
    folder = folder or run.folder / "exports" / str(trial.number)
    with _whole(folder.resolve()) as draft:
        if delivers(run, trial):
            from hillstep.predict import package

            package.write(run, trial, draft, table_format, note)
        if isinstance(run.task, Exports):
            run.task.export(run.artifacts(trial.number), draft)
        idea.export(draft / "idea", run.history.read(trial.idea.commit))
        files.write(draft / LOG, json.dumps(log(run) | {"exported": trial.number}, indent=2))
    return folder


def _is_free(folder: Path) -> bool:
    """Whether it is empty, but for what a killed export left."""
    if not folder.is_dir():
        return False
    names = {path.name for path in folder.iterdir()} - {path.name for path in files.drafts(folder / _READY)}
    return not names or (_READY in names and names <= {_READY, *_PARTS})


@contextmanager
def _whole(folder: Path) -> Iterator[Path]:
    """Yields a folder to fill, of which nothing shows until all is there.

    One that exists may be a mount point or someone's working directory. So it stays, and the parts move into it.
    """
    ready = folder / _READY if folder.exists() else folder
    files.remove_abandoned_drafts(ready)
    with files.staged(ready) as draft:
        yield draft
        if ready.exists() and ready != folder:
            _clear(folder)
            files.remove(ready)
    if ready != folder:
        _clear(folder)
        for name in _PARTS:
            if (ready / name).exists():
                (ready / name).rename(folder / name)
        ready.rmdir()


def _clear(folder: Path) -> None:
    for name in reversed(_PARTS):
        files.remove(folder / name)


def _trial(run: Run, trial: Trial, notes: bytes) -> dict[str, Any]:
    parent = run.state.by_number.get(trial.idea.parent or 0)
    return trial.as_dict() | {
        "submitted": trial.idea.time,
        "finished": trial.finished,
        "notes": idea.Notes.parse(notes).sections,
        "diff": run.history.diff(parent.idea.commit, trial.idea.commit) if parent else None,
    }


def _shareable(value: Any, key: str = "") -> Any:
    """Settings without the values of environment variables, which may be keys, or the text that they were set by."""
    if isinstance(value, list):
        return [str(each).partition("=")[0] if key == "env" else _shareable(each) for each in value]
    if not isinstance(value, dict):
        return value
    if key == "env":
        return list(value)
    return {name: _shareable(each, name) for name, each in value.items() if key != "setup" or name == "config"}
