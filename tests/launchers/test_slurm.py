"""A real Slurm of one node, from scripts/slurm.sh. No test ever submits to another."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from launchers import tasks
from launchers.crews import Crew, ended
from support.workspaces import until

from hillstep.launchers import hardware

SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm.sh"
INSTALLED = all(shutil.which(name, path=f"{os.defpath}:/usr/sbin") for name in ("slurmctld", "slurmd", "munged"))
pytestmark = [
    pytest.mark.skipif(not find_spec("submitit"), reason="needs the slurm extra"),
    pytest.mark.skipif(not INSTALLED, reason="needs Debian's slurmctld, slurmd, slurm-client and munge"),
    pytest.mark.xdist_group("slurm"),
]


@pytest.fixture(scope="module")
def env():
    if folder := os.environ.get("HILLSTEP_TEST_SLURM"):  # .ci/run has started it
        yield os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}
        return
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:
        started = subprocess.run([SCRIPT, "start", folder], stdout=subprocess.DEVNULL)
        if started.returncode:
            pytest.skip("scripts/slurm.sh cannot start Slurm here; it may need root")
        yield os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}
        subprocess.run([SCRIPT, "stop", folder], check=True)


@pytest.fixture
def crew(env, tmp_path):
    made = Crew.make(tmp_path / "work space", tmp_path / "gates", env)
    made.project("train")
    return made


def queue(env, form):
    return subprocess.check_output(["squeue", "--noheader", f"--format={form}"], env=env, text=True).splitlines()


def test_a_cancelled_job_means_a_retry_and_a_killed_coordinator_loses_nothing(crew, env):
    asked = ("launcher=slurm", "launcher.minutes=7", "launcher.memory_gb=1", "launcher.cpus=2", "launcher.gpus=1")
    process = crew.drive([7, 20], *asked, "launcher.partition=main")
    crew.await_start(7, 20)
    assert [re.sub("gres[:/]", "", line) for line in queue(env, "%P %l %m %C %b")] == ["main 7:00 1G 2 gpu:1"] * 2
    assert len({psutil.Process(crew.starts(cost)[0]).environ()["CUDA_VISIBLE_DEVICES"] for cost in (7, 20)}) == 2
    subprocess.run(["scancel", min(queue(env, "%i"), key=int)], env=env, check=True)
    crew.await_start(7, times=2)
    process.kill()
    assert "trial 2 lost its worker" in process.communicate()[0]
    crew.open(7)
    until(lambda: len(queue(env, "%i")) == 1)
    process = crew.drive([7, 20], "launcher=local")  # which still waits for Slurm's job
    assert crew.finish(7).kept
    assert crew.finish(20).verdict.hardware["cores"] == min(2, len(hardware.cores()))
    ended(process)
    assert [len(crew.starts(cost)) for cost in (7, 20)] == [2, 1]


def test_ctrl_c_takes_the_jobs_off_the_queue(crew, env):
    process = crew.drive([7, 20], "launcher=slurm", "launcher.cpus=8")
    crew.await_start(7)
    until(lambda: len(queue(env, "%i")) == 2)
    process.send_signal(signal.SIGINT)
    process.communicate()
    until(lambda: not queue(env, "%i"))
    assert (len(crew.state.trials), crew.state.in_flight) == (1, {})


def test_a_task_with_data_runs_as_a_job(env, tmp_path):
    assert "status: keep" in tasks.tabular(tmp_path)("train", "launcher=slurm", env=env).stdout


def test_a_refused_job_spends_no_iteration(crew, env):
    crew.project.idea("better", "echo 5\n")
    refusals = {"partition=nope": "nvalid partition", "cpus=99": "not available", "minutes=9999": "wait for ever"}
    for setting, words in refusals.items():
        assert words in crew.project("train", "launcher=slurm", f"launcher.{setting}", env=env, status=2).stderr
    assert (len(crew.state.trials), crew.state.in_flight) == (1, {})
    until(lambda: not queue(env, "%i"))


def test_an_unreachable_controller_is_named(crew, env, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        text = Path(env["SLURM_CONF"]).read_text() + "MessageTimeout=1\n"
        (tmp_path / "slurm.conf").write_text(re.sub(r"(?<=SlurmctldPort=)\d+", str(closed.getsockname()[1]), text))
        elsewhere = env | {"SLURM_CONF": str(tmp_path / "slurm.conf")}
        assert "Slurm cannot be reached" in crew.project("train", "launcher=slurm", env=elsewhere, status=2).stderr
