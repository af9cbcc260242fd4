"""A real Ray of two nodes on loopback. Where the workspaces are, its nodes see an empty folder."""

import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from launchers import tasks
from launchers.crews import Crew, ended
from support.workspaces import until

from hillstep.launchers import transfer

pytestmark = [pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"), pytest.mark.xdist_group("ray")]
SCRIPT = Path(__file__).parents[2] / "scripts" / "ray_cluster.py"


@dataclass
class Cluster:
    process: subprocess.Popen
    hidden: Path
    about: dict

    @property
    def overrides(self):
        return "launcher=ray", f"launcher.address={self.about['address']}"

    @property
    def env(self):
        return os.environ | self.about["env"]

    def copies(self, pattern):
        """The files by this name in the nodes' copies of workspaces."""
        return list(Path(self.about["env"]["RAY_TMPDIR"]).glob(f"hillstep-node-*/*/{pattern}"))

    def train(self, workspace, *arguments, status=0):
        done = workspace("train", "--json", *self.overrides, *arguments, env=self.env, status=status)
        return json.loads(done.stdout)

    def add_node(self):
        print("add", file=self.process.stdin, flush=True)
        self.about = json.loads(self.process.stdout.readline())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    hidden = tmp_path_factory.mktemp("hidden")
    blind = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount -t tmpfs -o ro none "$0" && exec "$@"', hidden]
    (hidden / "seen").touch()
    if sys.platform != "linux" or subprocess.run([*blind, "test", "!", "-e", hidden / "seen"]).returncode:
        pytest.skip("hiding the workspace from the nodes takes a mount namespace, which this user may not make")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*blind, sys.executable, SCRIPT], text=True, **pipes) as process:
        yield Cluster(process, hidden, json.loads(process.stdout.readline()))


@pytest.fixture
def root(cluster, request):
    return cluster.hidden / request.node.name[:40] / "work space"


def test_a_killed_node_means_a_retry_and_a_killed_coordinator_loses_nothing(cluster, root, tmp_path):
    crew = Crew.make(root, tmp_path / "gates", cluster.env, read=["data"], held_out=["data/secret.txt"])
    crew.project.write("data/input.txt", "input")
    crew.project.write("data/secret.txt", "held out")
    crew.project.write("score.sh", "cat data/input.txt >&2 &&\n" + crew.project.read("score.sh"))
    assert cluster.train(crew.project)["status"] == "keep"

    process = crew.drive([7, 20], *cluster.overrides)
    crew.await_start(7, 20)  # each node has one core, so each has one of them
    delivered = transfer.stamps(Path("/"), map(str, cluster.copies("data/*")))
    assert [Path(name).name for name in delivered] == ["input.txt"] * 2
    doomed = cluster.about["nodes"][1]
    seen = Path(f"/proc/{doomed['pid']}/root")
    assert (seen / tmp_path.relative_to("/")).exists() and not (seen / root.relative_to("/")).exists()
    os.kill(doomed["pid"], signal.SIGKILL)
    lost = until(lambda: [cost for cost in (7, 20) if not psutil.pid_exists(crew.starts(cost)[0])])
    cluster.add_node()
    crew.await_start(*lost, times=2)
    assert len(crew.state.trials) == 1

    process.kill()
    assert "lost its worker" in process.communicate()[0]
    crew.open(7, 20, 5)
    until(lambda: len(cluster.copies("runs/command/jobs/*/verdict.json")) == 2)
    ended(crew.drive([7, 20, 5], *cluster.overrides))
    assert sorted(len(crew.starts(cost)) for cost in (7, 20, 5)) == [1, 1, 2]
    assert (len(crew.state.trials), crew.state.best.score) == (4, 5)
    assert "input" in crew.project.read("runs/command/logs/4.log")
    assert transfer.stamps(Path("/"), delivered) == delivered  # nothing was sent twice


def test_data_that_changes_on_a_node_gives_no_verdict_and_is_sent_again(cluster, root, tmp_path):
    crew = Crew.make(root, tmp_path / "gates", cluster.env, read=["base.txt"], env=["OFFSET"])
    crew.project.write("base.txt", "100")
    crew.project.write("score.sh", 'cost=$(sh src/solve.sh)\necho "cost: $((cost + $(cat base.txt) + OFFSET))"\n')
    crew.project.write("src/solve.sh", crew.code(5))
    command = crew.project.command("train", "--json", *cluster.overrides)
    process = subprocess.Popen(command, cwd=root, env=cluster.env | {"OFFSET": "20"}, stdout=subprocess.PIPE)
    crew.await_start(5)
    for copy in cluster.copies("base.txt"):
        copy.write_text("0")
    crew.open(5)
    assert (json.loads(process.communicate()[0])["score"], len(crew.starts(5))) == (125, 2)


def test_a_table_task_takes_its_prepared_rows_its_plug_ins_and_its_rival(cluster, root):
    workspace = tasks.descriptors(root)
    assert cluster.train(workspace)["guards"]["there"]["passed"]
    truth = "[5 * each.get_atomic_fraction('O') + each.total_electrons / each.num_atoms / 20 for each in c]"
    workspace.idea("the truth", f"print('from the node')\nfeaturize = lambda c: {{'truth': {truth}}}")
    verdict = cluster.train(workspace)
    assert (verdict["status"], verdict["against"]) == ("keep", 1)
    assert "from the node" in workspace.read("runs/all/logs/2.log")
    assert list(root.glob("runs/all/artifacts/2/*/features.npz"))
    assert json.loads(workspace.read("runs/all/findings/2.json")).keys() - {"failure"}
    assert list(root.glob("runs/.cache/*/*/test.npz"))
    assert cluster.copies("runs/.cache/*/*/train.npz") and cluster.copies("runs/all/artifacts/1/*/features.npz")
    assert not cluster.copies("**/test.npz") + cluster.copies("**/all.csv")


def test_the_tabular_task_runs_on_a_node(cluster, root):
    assert cluster.train(tasks.tabular(root))["status"] == "keep"


def test_gpt_takes_its_tokens_and_brings_back_its_weights(cluster, root):
    verdict = cluster.train(tasks.language(root))
    assert verdict["status"] == "keep"
    assert (root / "runs" / verdict["run"] / "artifacts/1/weights.safetensors").exists()
    assert cluster.copies("**/train.bin") and not cluster.copies("**/*.jsonl")


def test_a_job_that_fits_on_no_node_is_refused(cluster, root, tmp_path):
    project = Crew.make(root, tmp_path / "gates").project
    assert "No node of the Ray cluster has" in cluster.train(project, "launcher.gpus=1", status=2)["error"]
    assert project.trials() == []


def test_an_unreachable_cluster_is_refused(tmp_path):
    project = Crew.make(tmp_path / "work", tmp_path / "gates").project
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"launcher.address=127.0.0.1:{closed.getsockname()[1]}"
        assert "No Ray cluster answers" in project.refused("train", "launcher=ray", address)


def test_a_private_ray_listens_on_loopback_alone_and_ends_with_the_command(tmp_path):
    crew = Crew.make(tmp_path / "work", tmp_path / "gates")
    crew.project.write("src/solve.sh", crew.code(5))
    process = crew.project.start("train", "launcher=ray")
    crew.await_start(5)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    hosts = {end.ip for each in family for c in each.net_connections() for end in (c.laddr, c.raddr) if end}
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    crew.open(5)
    assert "status: keep" in process.communicate()[0]
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
