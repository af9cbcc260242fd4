"""How long `report`, `plot` and a refresh take, and how large the page is, for a made-up run of many trials.

    PYTHONPATH=tests python benchmarks/reporting.py [TRIALS] [--keep FOLDER]

Every trial has a commit of its own, with a hypothesis of 1 KB and a change to 20 of its 150 lines. Times are CPU
seconds of a fresh process and its children, beside those of a process that only opens the run.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from report import made_up

from hillstep.loop.history import History
from hillstep.loop.idea import Notes

STEPS = {
    "open": "",
    "plot": "report.figure.save(run)",
    "report": "report.write(run)",
    "refresh": "report.write(run, quick=True)",
}
OPEN = "import pathlib; from hillstep import report; run = report.Run.open(pathlib.Path.cwd(), 'toy')"


def build(root: Path, trials: int) -> Path:
    chance, commit = random.Random(0), History.commit
    lines = [f"weight_{line} = blocks.statistics(compositions, ['MeltingT'], ['mean'])" for line in range(150)]

    def fuller(history, number, idea, title, parent):
        changed = list(lines)
        for line in range(start := chance.randrange(140), start + 10):
            changed[line] += f" * {chance.random()}"
        notes = Notes(title, {"Scientific Insight": f"Hypothesis {number}. " + "Bonds follow contrast. " * 43})
        return commit(history, number, {"idea.md": notes.render(), "idea.py": "\n".join(changed).encode()}, title, None)

    with mock.patch.object(History, "commit", fuller), mock.patch("os.fsync"):
        run = made_up.climb(made_up.begin(root), trials, commits=trials)
        for keep in run.state.keeps:
            made_up.explain(run, keep.number)
    journal = run.folder / "journal.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    events = [event | {"hypothesis": "Bonds follow contrast. " * 13} if "title" in event else event for event in events]
    journal.write_text("".join(json.dumps(event) + "\n" for event in events))
    return run.folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="?", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="a folder for the run, which is used again if it is there")
    arguments = parser.parse_args()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path)}
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        folder = root / "runs/toy" if (root / "runs").exists() else build(root, arguments.trials)
        for name, step in STEPS.items():
            before = sum(os.times()[2:4])
            subprocess.run([sys.executable, "-P", "-c", f"{OPEN}\n{step}"], cwd=root, env=environment, check=True)
            print(f"{name}: {sum(os.times()[2:4]) - before:.1f} s", flush=True)
        print(*(f"{name}: {(folder / name).stat().st_size / 1e6:.1f} MB" for name in ("report.html", "report.md")))


if __name__ == "__main__":
    main()
