"""Keeps the report up to date while a run goes on, from a process of its own that cannot harm the run."""

import itertools
import os
import select
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hillstep import files, report
from hillstep.loop.run import JOURNAL, Run
from hillstep.report import markup, pulse

DELAY = 8.0  # seconds before the first page. A shorter run pays nothing
SHARE = 0.025  # of one core, over the run so far
ALLOWANCE = 2.0  # CPU seconds beyond that share, for loading the libraries


@contextmanager
def refreshing(run: Run) -> Iterator[None]:
    ended = threading.Event()
    keeper = threading.Thread(target=_keep, args=(run, ended), daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()


def _keep(run: Run, ended: threading.Event) -> None:
    """The pulse comes from the run's own process, so that it stops with it and never waits for a page."""
    with suppress(OSError), ExitStack() as stack:
        stack.callback(pulse.end, run.folder)
        for beats in itertools.count():
            with suppress(OSError):
                pulse.beat(run.folder)
            if beats == int(DELAY / pulse.BEAT):
                stack.enter_context(_builder(run))
            if ended.wait(pulse.BEAT):
                return


@contextmanager
def _builder(run: Run) -> Iterator[None]:
    """Its standard input closes when this process ends, however that happens."""
    command = [sys.executable, "-P", "-m", __name__, str(run.root), run.name]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with (run.folder / pulse.FOLDER / "errors.log").open("wb") as log:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, process_group=0
        )
    with child:
        try:
            yield
        finally:
            child.kill()
            child.wait()
            for folder in (".", markup.FIGURES, pulse.FOLDER):
                for draft in (run.folder / folder).glob(f".draft-{child.pid}-*"):
                    files.remove(draft)


def affordable(spent: float, elapsed: float) -> bool:
    return spent <= ALLOWANCE + SHARE * elapsed


def _rebuild(root: Path, name: str) -> None:
    os.nice(10)
    began, seen = time.monotonic() - DELAY, None
    while True:
        spent = sum(os.times()[:4])  # git's time too
        size = (root / "runs" / name / JOURNAL).stat().st_size
        if size != seen and affordable(spent, time.monotonic() - began):
            seen = size
            try:
                if run := Run.open(root, name):
                    report.write(run, quick=True)
            except Exception:  # such as a full disk, which may pass
                traceback.print_exc()
        if select.select([sys.stdin], [], [], pulse.BEAT)[0]:
            return


if __name__ == "__main__":
    _rebuild(Path(sys.argv[1]), sys.argv[2])
