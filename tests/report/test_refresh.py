import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from report.made_up import begin, trial
from support.workspaces import until

from hillstep import workspace
from hillstep.report import pulse, refresh

LIVE_RUN = """
import pathlib, sys
from hillstep.loop.run import Run
from hillstep.report import refresh
refresh.DELAY = 0
with refresh.refreshing(Run.open(pathlib.Path.cwd(), "toy")):
    sys.stdin.read()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")]))
    monkeypatch.setattr(refresh, "DELAY", 0)
    run = begin(tmp_path)
    trial(run, "baseline", 1.0)
    return run


def builders(pid=None):
    return [child for child in psutil.Process(pid).children() if refresh.__name__ in child.cmdline()]


def test_the_page_is_built_while_the_run_goes_on_and_nothing_outlives_it(run):
    page = run.folder / "report.html"
    with workspace.lock(run.root), refresh.refreshing(run):
        until(page.exists, 200)
        assert pulse.alive(run.folder) and builders()
    assert 'id="live"' in page.read_text() and "Mean predictor" not in page.read_text()
    assert not (pulse.alive(run.folder) or builders() or list(run.folder.rglob(".draft-*")))


def test_it_builds_when_the_journal_has_grown_and_it_can_afford_to(run, monkeypatch):
    def wait(*_):
        """Between two looks. The last step closes the input."""
        steps.pop(0)()
        return [] if steps else [sys.stdin], [], []

    def write(run, quick):
        builds.append((len(run.state.trials), quick))
        raise OSError("the disk is full")

    builds, clock = [], {"cpu": 0.0, "wall": 0.0}
    steps = [
        lambda: None,  # nothing new
        lambda: trial(run, "noise", 1.0),
        lambda: (trial(run, "noise", 1.0), clock.update(cpu=12.0, wall=100.0)),  # too dear for now
        lambda: (trial(run, "noise", 1.0), clock.update(wall=500.0)),
        lambda: None,
    ]
    monkeypatch.setattr(refresh.report, "write", write)
    monkeypatch.setattr(refresh, "select", SimpleNamespace(select=wait))
    monkeypatch.setattr(refresh, "os", SimpleNamespace(nice=abs, times=lambda: [clock["cpu"]]))
    monkeypatch.setattr(refresh, "time", SimpleNamespace(monotonic=lambda: clock["wall"]))
    refresh._rebuild(run.root, run.name)
    assert builds == [(1, True), (2, True), (4, True)]


def test_a_killed_run_takes_its_builder_along(run):
    with subprocess.Popen([sys.executable, "-c", LIVE_RUN], cwd=run.root, stdin=subprocess.PIPE) as process:
        builder = until(lambda: builders(process.pid))[0]
        process.send_signal(signal.SIGKILL)
    until(lambda: not builder.is_running() or builder.status() == psutil.STATUS_ZOMBIE, 200)


@pytest.mark.filterwarnings("error")
def test_a_failure_to_refresh_does_not_reach_the_run(run):
    (run.folder / pulse.FOLDER).write_text("in the way")
    with refresh.refreshing(run):
        trial(run, "better", 0.5)
    assert not builders()
