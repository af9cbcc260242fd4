"""Runs that earlier versions stored must open, whole. Add a file for each new format, and never edit an old one."""

import shutil
import subprocess
from pathlib import Path

from support.workspaces import Workspace

from hillstep.loop import journal
from hillstep.loop.events import FORMAT

STORED = Path(__file__).parent / "journals"


def stored_run(root, name):
    workspace = Workspace(root)
    workspace.write("run_info.yaml", "task:\n  name: stored\nmodel:\n  n_estimators: 10\n")
    workspace.git("init", "--bare", "runs/stored/history.git")
    history = (STORED / f"{name}.history").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=root / "runs/stored/history.git", input=history, check=True)
    shutil.copy(STORED / f"{name}.jsonl", root / "runs/stored/journal.jsonl")
    return workspace


def test_the_present_format_has_a_stored_journal():
    assert next(journal.read(STORED / f"format-{FORMAT}.jsonl")).format == FORMAT


def test_a_run_of_format_1_opens_and_goes_on(tmp_path):
    path = STORED / "format-1.jsonl"
    assert len(list(journal.read(path))) == len(path.read_text().splitlines())
    workspace = stored_run(tmp_path, "format-1")
    status = workspace.json("status")
    assert [trial["status"] for trial in status["trials"]] == ["keep", "keep", "crash", "discard"]
    assert (status["best"], round(status["trials"][1]["score"], 5), len(status["tests"])) == (2, 0.12087, 1)
    assert "a slip" in workspace.json("show", "3")["files"]["idea.py"]
    verdict = workspace.train("iron", "featurize = lambda c: {'Fe': c.fraction_of('Fe')}", "--accept-upgrade")
    assert (verdict["trial"], verdict["status"], verdict["against"]) == (5, "discard", 2)
