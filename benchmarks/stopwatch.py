"""Times a command as a whole process through each interface that has it, and prints a row of a Markdown table."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import psutil

from hillstep.sandbox.linux import adopt_orphans

SCRIPT, CLI, PYTHON = "Script", "CLI", "Python"
SCRIPTS = {
    "prepare": "prepare.py",
    "train": "train.py",
    "status": "run_status.py",
    "test": "test_eval.py",
    "plot": "plot_run_results.py",
}
HILLSTEP = str(Path(sys.executable).with_name("hillstep"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: int  # bytes: the highest sample of the resident memory of all processes together
    status: str | None  # of the trial, if the command judged one

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.memory / 1e6:,.0f} MB"


def measure(root: Path, command: list[str]) -> Cost | None:
    """None if it fails. What the command leaves running gets to end, untimed, before the next begins."""
    adopt_orphans()  # a trial's worker detaches itself
    me, ended, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not ended.wait(min(max((time.perf_counter() - started) / 10, 0.015), 0.2)):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in me.children(recursive=True)))

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, watcher = time.perf_counter(), threading.Thread(target=watch)
        watcher.start()
        try:
            failed = subprocess.call(command, cwd=root, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
            seconds = time.perf_counter() - started
        finally:
            ended.set()
            watcher.join()
        psutil.wait_procs(me.children(), timeout=30)
        output.seek(0)
        errors.seek(0)
        verdict = json.load(output) if "--json" in command and not failed else {}
        if failed or verdict.get("status") == "crash":
            print(f"{' '.join(command)} failed: {verdict.get('reason') or errors.read()[-2000:]}", file=sys.stderr)
            return None
    return Cost(seconds, peak, verdict.get("status"))


@dataclass
class Table:
    """Of the commands in one workspace."""

    title: str
    root: Path
    costs: dict[str, dict[str, Cost | None]] = field(default_factory=dict)  # by row, then by interface

    def __post_init__(self) -> None:
        print(f"\n### {self.title}\n\n| Command | {SCRIPT} | {CLI} | {PYTHON} |\n|---|--:|--:|--:|", flush=True)

    def time(
        self, label: str, *arguments: str, python: str = "", script: bool = True, changes: bool = False, runs: int = 1
    ) -> None:
        """`python` is a statement on `run`. If the command `changes` the workspace, its script gets a copy of that."""

        def median(root: Path, *command: str) -> Cost | None:
            found = sorted(filter(None, (measure(root, [*command]) for _ in range(runs))), key=attrgetter("seconds"))
            return found[runs // 2] if len(found) == runs else None

        costs = self.costs[label] = {}
        if arguments and script and arguments[0] in SCRIPTS:
            with tempfile.TemporaryDirectory() as folder:
                root = shutil.copytree(self.root, Path(folder, "copy"), symlinks=True) if changes else self.root
                costs[SCRIPT] = median(root, sys.executable, SCRIPTS[arguments[0]], *arguments[1:])
        if arguments:
            costs[CLI] = median(self.root, HILLSTEP, *arguments)
        if python:
            code = f"import hillstep\nwith hillstep.open() as run:\n    {python}"
            costs[PYTHON] = median(self.root, sys.executable, "-c", code)
        statuses = "".join(f" ({each})" for each in {cost.status for cost in costs.values() if cost and cost.status})
        cells = (str(costs.get(way, "") or "failed" * (way in costs)) for way in (SCRIPT, CLI, PYTHON))
        print(f"| {label}{statuses} | {' | '.join(cells)} |", flush=True)

    def worst(self, label: str) -> Cost | None:
        """Over the interfaces."""
        costs = [cost for cost in self.costs.get(label, {}).values() if cost]
        if not costs or len(costs) < len(self.costs[label]):
            return None
        return Cost(max(cost.seconds for cost in costs), max(cost.memory for cost in costs), costs[0].status)

    @property
    def failed(self) -> bool:
        return not all(map(self.worst, self.costs))
