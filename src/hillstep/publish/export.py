"""The experiment log as plain data, and a trial as a folder to take away."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.deliver import delivers
from hillstep.errors import UserError
from hillstep.loop import idea, journal, outputs
from hillstep.loop.events import Recorded, Started, Submitted
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.state import Trial

FORMAT = 1
LOG = "experiments.json"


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
    folder = folder and outputs.checked(run, folder)
    if folder and folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} exists, and exporting overwrites nothing. Name a new or empty folder.")
    folder = folder or run.folder / "exports" / str(trial.number)
    if delivers(run, trial):
        from hillstep.deliver import package

        package.write(run, trial, folder, table_format, note)
    idea.export(folder / "idea", run.history.read(trial.idea.commit))
    files.write(folder / LOG, json.dumps(log(run) | {"exported": trial.number}, indent=2))
    return folder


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
