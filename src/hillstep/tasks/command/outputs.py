"""The files that a scorer writes and `command.outputs` names. A trial has those of its best run."""

import json
import shutil
from pathlib import Path

from hillstep import files
from hillstep.errors import Crash
from hillstep.tasks import Goal
from hillstep.tasks.command.layout import Layout

FOLDER, RECORD = "outputs", "outputs.json"


def collect(layout: Layout, copy: Path, artifacts: Path, goal: Goal, score: float, seed: int) -> None:
    """After a run of the scorer. A keep may be run again as the best, and its files then stay as they are."""
    names = set()
    for pattern in layout.outputs:
        if not (found := layout.written(copy, pattern)):
            raise Crash(f"the scorer wrote no {pattern}, which command.outputs names")
        names.update(found)
    record = files.intact(artifacts / RECORD, files.read_json)
    if not names or (record and (record["final"] or goal.advantage(score, record["score"]) <= 0)):
        return
    for path in (artifacts / RECORD, artifacts / FOLDER):
        files.remove(path)
    with files.staged(artifacts / FOLDER) as draft:
        for name in names:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(copy / name, draft / name)
    files.write(artifacts / RECORD, json.dumps({"score": score, "seed": seed, "final": False}))


def settle(artifacts: Path) -> None:
    if record := files.intact(artifacts / RECORD, files.read_json):
        files.write(artifacts / RECORD, json.dumps(record | {"final": True}))


def export(artifacts: Path, folder: Path) -> None:
    if record := files.intact(artifacts / RECORD, files.read_json):
        shutil.copytree(artifacts / FOLDER, folder / FOLDER)
        files.write(folder / RECORD, json.dumps({key: record[key] for key in ("score", "seed")}))
