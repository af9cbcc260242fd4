"""What more workers gain, and what the coordinator costs as a run grows.

    python benchmarks/workers.py [--only throughput|coordinator] [--seconds 10] [OVERRIDE ...]

Throughput: `hillstep run` with one worker and with 16, on trials that sleep. Overrides such as launcher=ray apply here.
Coordinator: further trials on runs of 100 to 10,000, in a git repository. The agent is a shell command that edits two
files, and the scorer returns at once. All else is real: prompts, workers, the journal, git and the TSV files.
"""

import argparse
import json
import os
import queue
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from long_run import lengthen

from hillstep.agents.driver import Driver
from hillstep.agents.team import make_team
from hillstep.loop import beginning
from hillstep.loop.run import Run
from hillstep.loop.selection import select
from hillstep.loop.state import Trial

WORKERS, ROUNDS, SIZES, TIMED = 16, 5, (100, 1_000, 10_000), 30
AGENT = ["sh", "-c", 'echo "variant=$$" >> solve.sh; echo "# $$ $(cat idea.md)" > idea.md', "{prompt}"]


def hillstep(root: Path, *arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "hillstep", *arguments],
        cwd=root,
        check=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    return time.perf_counter() - began


def begin(root: Path, seconds: float) -> Run:
    """A run with its baseline. Every other trial waits, and scores the same."""
    root.mkdir()
    (root / "score.sh").write_text(f'. ./solve.sh\n[ -z "$variant" ] || sleep {seconds}\necho "cost: 10"\n')
    (root / "solve.sh").write_text("variant=\n")
    settings = {
        "task": "command",
        "command": {"editable": "solve.sh", "run": "sh score.sh", "metric": "cost", "minimize": True},
        "autoresearch": {
            "baseline_repeats": 1,
            "noise": 0,
            "patience": 0,
            "validation_patience": 0,
            "max_iterations": 0,
        },
        "agent": {"command": AGENT, "name": "agent"},
    }
    (root / "run_info.yaml").write_text(json.dumps(settings))
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    hillstep(root, "train")
    return select(root, []).existing()


def trials_per_hour(root: Path, workers: int, seconds: float, overrides: list[str]) -> float:
    """From the start of the first turn to the last verdict, so the time in which workers fill up and drain counts."""
    begin(root, seconds)
    trials = workers * ROUNDS if workers > 1 else 3
    hillstep(root, "run", *overrides, f"launcher.workers={workers}", f"autoresearch.max_iterations={trials + 1}")
    state = select(root, []).existing().state
    assert [trial.verdict.status for trial in state.trials[1:]] == ["discard"] * trials
    return 3600 * trials / (state.trials[-1].finished - min(turn.time - turn.seconds for turn in state.turns))


class Clocked(queue.SimpleQueue):
    """The coordinator waits nowhere but here. The rest of its time, git and the disk included, is its cost."""

    idle = 0.0

    def get(self, block: bool = True, timeout: float | None = None) -> object:
        began = time.perf_counter()
        try:
            return super().get(block, timeout)
        finally:
            self.idle += time.perf_counter() - began


def costs(root: Path) -> Iterator[dict[str, float]]:
    """Those of each further trial, and of the commands that look at the run."""
    run = beginning.verify(select(root, []))
    driver, inbox = Driver(run, make_team(run)), Clocked()
    driver.dispatcher._inbox = inbox
    steps = driver.drive()
    while True:
        busy, processor = time.perf_counter() - inbox.idle, time.process_time()
        next(step for step in steps if isinstance(step, Trial))
        trial = {"busy": time.perf_counter() - inbox.idle - busy, "processor": time.process_time() - processor}
        yield trial | {name: hillstep(root, name) for name in ("status", "brief")}


def coordinator(folder: Path) -> list[dict[str, float]]:
    """Medians for each size. The runs take turns, so that whatever else the machine does falls on all alike."""
    for size in SIZES:
        lengthen(begin(folder / f"n{size}", 0), size)
    os.sync()
    rounds = islice(zip(*(costs(folder / f"n{size}") for size in SIZES), strict=True), 1, TIMED + 1)
    return [{key: median(each[key] for each in own) for key in own[0]} for own in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("throughput", "coordinator"))
    parser.add_argument("--seconds", type=float, default=10, help="that each trial waits")
    parser.add_argument("overrides", nargs="*")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        if args.only != "coordinator":
            one, many = (trials_per_hour(folder / f"w{n}", n, args.seconds, args.overrides) for n in (1, WORKERS))
            print(f"trials of {args.seconds:g} s an hour: {one:,.0f} with 1 worker, {many:,.0f} with {WORKERS}")
            print(f"that is {many / one:.1f} times as many\n", flush=True)
        if args.only != "throughput":
            print("trials  busy ms  (ratio)  processor ms  (ratio)  status s  brief s")
            rows = coordinator(folder)
            for size, row in zip(SIZES, rows, strict=True):
                cells = (f"{row[key] * 1000:8.1f}  ({row[key] / rows[0][key]:5.2f})" for key in ("busy", "processor"))
                print(f"{size:6,}", "      ".join(cells), f"{row['status']:9.2f} {row['brief']:8.2f}")


if __name__ == "__main__":
    main()
