"""Several workers on this machine."""

import json
import os
import signal
import sys

import psutil
import pytest
from launchers.crews import Crew, drive, ended, listed
from support.workspaces import materials_workspace, notes, until

from hillstep.launchers import hardware
from hillstep.loop.run import Run


@pytest.fixture
def crew(tmp_path):
    made = Crew.make(tmp_path / "work space", tmp_path / "gates")
    made.project.git("init")
    made.project("train")
    return made


def test_each_verdict_says_what_it_was_compared_with(crew):
    process = crew.drive([7, 20, 5, 3], "launcher.workers=4")
    crew.await_start(7, 20, 5, 3)
    assert crew.project("status").stdout.count("is running") == 4
    five, seven, twenty, three = map(crew.finish, (5, 7, 20, 3))
    assert "trial 2 is judged again" in ended(process)

    assert (five.kept, five.verdict.against) == (True, 1)
    assert (seven.kept, seven.idea.parent, seven.verdict.against) == (False, 1, five.number)
    assert (seven.verdict.gain, seven.verdict.over_parent) == pytest.approx((-0.4, 0.3))
    assert (twenty.verdict.against, twenty.verdict.over_parent) == (1, None)
    assert twenty.verdict.reason.endswith("worse than trial 1; trial 4 has since become the best")
    assert (three.kept, three.idea.parent, three.verdict.against) == (True, 1, five.number)
    assert [len(crew.starts(cost)) for cost in (7, 20, 5, 3)] == [1] * 4  # a second verdict needs no second run

    project = crew.project
    offers = project("brief").stdout.partition("## Beat their own parents")[2].partition("\n\n")[0]
    assert ["Cost 7" in offers, "Cost 5" in offers, "Cost 20" in offers] == [True, True, False]
    assert project.read("src/solve.sh") == crew.code(3)
    assert [line.split()[0] for line in project.read("runs/command/results.tsv").splitlines()[1:]] == list("14235")
    refs = ["hillstep/command", "hillstep/command^", *(f"refs/hillstep/command/{n}" for n in (2, 3, 4))]
    expected = (three, crew.state.trials[0], seven, twenty, five)
    assert project.git("rev-parse", *refs).split() == [trial.idea.commit for trial in expected]
    project.git("fsck", "--strict")


def test_a_table_idea_is_raced_again_against_the_present_best(tmp_path):
    workspace = materials_workspace(tmp_path / "work")
    workspace.train("iron", "featurize = lambda c: {'Fe': c.fraction_of('Fe')}")
    oxygen = "featurize = lambda c: {{'O': c.fraction_of('O'), 'other': c.fraction_of('{}')}}"
    agent = listed(workspace, {metal: ("idea.py", oxygen.format(metal)) for metal in ("Pb", "Al")})
    assert "is judged again" in ended(drive(workspace, agent, "launcher.workers=2"))
    _, first, second = Run.open(workspace.root, "gaps").state.trials
    assert (first.kept, second.idea.parent, second.verdict.against) == (True, 1, first.number)
    assert second.kept or second.verdict.over_parent > 0


AGENT = """
import os, sys, time
from pathlib import Path
gates, template = Path(sys.argv[1]), sys.argv[2]
for turn in range(100):
    try:
        (gates / f"turn-{turn}").mkdir()
        break
    except FileExistsError:
        pass
(gates / f"turn-{turn}/prompt").write_text(Path("HILLSTEP_PROMPT.md").read_text())
while not (gates / "turn-1").exists():
    time.sleep(0.05)
Path("src/solve.sh").write_text(template.replace("COST", str(20 + turn)))
Path("idea.md").write_text(sys.argv[3].replace("COST", str(20 + turn)))
"""


def test_agents_think_side_by_side_and_ahead_but_never_past_the_limit(crew):
    script = crew.project.write("../agent.py", AGENT).resolve()
    command = [sys.executable, "-S", str(script), str(crew.gates), crew.code("COST"), notes("Cost COST")]
    settings = json.loads(crew.project.read("run_info.yaml"))
    settings["agent"] = {"command": [word.replace("$$", "0") for word in command]}
    crew.project.write("run_info.yaml", json.dumps(settings))
    process = drive(crew.project, "launcher.workers=2", "autoresearch.max_iterations=5")
    until(lambda: len(crew.state.in_flight) == 3)  # the first turn ends only once the second has begun
    running = until(lambda: (found := [c for c in (20, 21, 22) if crew.starts(c)])[1:] and found)
    assert len(running) == 2
    crew.finish(running[0])
    until(lambda: len(crew.state.turns) == 4)
    crew.open(20, 21, 22, 23)
    ended(process)
    assert (len(crew.state.trials), len(list(crew.gates.glob("turn-*")))) == (5, 4)
    under_way = (crew.gates / "turn-3/prompt").read_text().partition("## Under way now")[2].partition("\n\n")[0]
    assert {cost for cost in (20, 21, 22) if f"Cost {cost}" in under_way} == {20, 21, 22} - {running[0]}


def test_a_restart_loses_no_finished_trial_and_a_lost_worker_is_no_verdict(crew):
    process = crew.drive([5, 7, 4], "launcher.workers=3")
    crew.await_start(5, 7, 4)
    process.kill()
    process.communicate()
    crew.open(5, 7)
    until(lambda: len(list(crew.project.root.glob("runs/command/jobs/*/verdict.json"))) == 2)
    process = crew.drive([5, 7, 4, 9])
    crew.finish(9)  # free workers do not wait for what was left
    os.killpg(int(crew.project.read("runs/command/jobs/4/alive")), signal.SIGKILL)
    crew.await_start(4, times=2)
    assert crew.finish(4).kept
    assert "trial 4 was left without a verdict" in ended(process)
    assert [len(crew.starts(cost)) for cost in (5, 7, 9)] == [1, 1, 1]
    assert sorted(trial.score for trial in crew.state.trials) == [4, 5, 7, 9, 10]


def test_ctrl_c_ends_every_trial_and_their_ideas_come_back(crew):
    process = crew.drive([5, 7, 20], "launcher.workers=3")
    crew.await_start(5, 7, 20)
    crew.finish(20)
    process.send_signal(signal.SIGINT)
    process.communicate()
    until(lambda: not any(map(psutil.pid_exists, crew.starts(5) + crew.starts(7))))
    assert not crew.state.in_flight
    crew.open(5, 7)
    ended(crew.drive([], "autoresearch.max_iterations=4"))
    assert sorted(crew.state.by_number) == [1, 4, 5, 6]  # the gap is no iteration
    assert crew.state.best.score == 5


def test_a_trial_that_cannot_be_scored_lets_the_others_end(crew):
    process = crew.drive([5, 7, 9], "launcher.workers=2", "launcher.retries=0")
    crew.await_start(5, 7)
    os.killpg(int(crew.project.read("runs/command/jobs/2/alive")), signal.SIGKILL)
    until(lambda: crew.state.cancelled)
    assert crew.finish(7).kept
    assert "trial 2 was lost 1 time" in process.communicate()[1]
    assert (len(crew.state.trials), crew.state.in_flight, crew.starts(9)) == (2, {}, [])


def with_cards(tmp_path, *names):
    """An environment in which nvidia-smi lists these."""
    listing = "".join(f"{index}, GPU-{index}f, {name}\\n" for index, name in enumerate(names))
    (tool := tmp_path / "bin" / "nvidia-smi").parent.mkdir(exist_ok=True)
    tool.write_text(f"#!/bin/sh\nprintf '{listing}'\n")
    tool.chmod(0o755)
    env = {key: value for key, value in os.environ.items() if key != hardware.VISIBLE_GPUS}
    return env | {"PATH": f"{tool.parent}:{os.environ['PATH']}"}


def test_workers_divide_the_cores_and_never_share_a_gpu_even_across_a_restart(crew, tmp_path):
    crew.env = with_cards(tmp_path, "H100", "H100")
    assert "2 GPUs are visible" in crew.drive([5], "launcher.workers=3", "launcher.gpus=1").communicate()[1]
    process = crew.drive([20], "launcher.workers=2", "launcher.gpus=1")
    crew.await_start(20)
    process.kill()
    process.communicate()
    process = crew.drive([20, 21])
    crew.await_start(21)
    ideas = [psutil.Process(crew.starts(cost)[0]) for cost in (20, 21)]
    assert [idea.environ()[hardware.VISIBLE_GPUS] for idea in ideas] == ["GPU-0f", "GPU-1f"]
    if len(hardware.cores()) > 1 and sys.platform == "linux":
        assert set(ideas[0].cpu_affinity()).isdisjoint(ideas[1].cpu_affinity())
    crew.open(20, 21)
    ended(process)
    assert crew.state.trials[-1].verdict.hardware["cores"] == max(1, len(hardware.cores()) // 2)


def test_a_score_that_depends_on_speed_is_compared_on_one_kind_of_device(tmp_path):
    project = Crew.make(tmp_path / "work", tmp_path / "gates").project
    project.configure(timed=True)
    first = json.loads(project("train", "--json", "launcher.gpus=1", env=with_cards(tmp_path, "H100")).stdout)
    assert first["hardware"]["device"] == "H100"
    project.idea("faster", "echo 5\n")
    message = project("train", status=2, env=with_cards(tmp_path, "A100")).stderr
    assert "measured on H100, but trial 2 got A100" in message
    assert len(project.trials()) == 1

    a100 = with_cards(tmp_path, "A100")
    project(*message.rpartition("`hillstep ")[2].partition("`")[0].split(), env=a100)
    assert json.loads(project("train", "--json", "launcher.gpus=1", env=a100).stdout)["hardware"]["device"] == "A100"
    project.idea("faster", "echo 5\n")
    assert "status: keep" in project("train", env=a100).stdout


def test_a_score_that_does_not_depend_on_speed_goes_on_with_any_device(crew, tmp_path):
    crew.project.idea("faster", "echo 5\n")
    trial = json.loads(crew.project("train", "--json", "launcher.gpus=1", env=with_cards(tmp_path, "A100")).stdout)
    assert (trial["status"], trial["hardware"]["device"]) == ("keep", "A100")


def test_a_keep_that_was_overtaken_is_not_published_as_a_step_to_the_best(crew):
    project = crew.project
    project.git("add", "src")
    project.git("commit", "-qm", "Mine")
    process = crew.drive([5, 3], "launcher.workers=2")
    crew.await_start(5, 3)
    crew.finish(5)
    assert project.json("publish", "--branch", "early")["trials"] == [2]
    crew.finish(3)
    ended(process)

    def published():
        data = project.json("publish")
        assert data["trials"] == [3]
        assert project.git("show", f"{data['commit']}:src/solve.sh") == crew.code(3)
        return data["notes"], " ".join(project.git("log", "--format=%B", f"HEAD..{data['commit']}").split())

    notes, message = published()
    assert notes == ["Kept, but given no commit, since the best descends from another idea: trial 2."]
    assert "10 → 3" in message and "Cost 5" not in message and "undo" not in message
    project.git("reset", "-q", "early")
    message = published()[1]
    assert "5 → 3" in message and "does not descend from trial 2, so it may undo" in message


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("launcher.workers=0", "must be more than 0"),
        ("launcher.worker=2", "Did you mean 'launcher.workers'"),
        ("launcher.gpus=2", "0 or 1"),
        ("launcher.address=auto", "a setting of launcher=ray"),
        ("launcher=ray launcher.partition=gpu", "a setting of launcher=slurm"),
        ("launcher.cpus=100000", "do not fit"),
        ("launcher=ray", "does not say which files a trial needs"),
    ],
)
def test_a_launcher_that_cannot_work_is_refused_before_anything_begins(fresh, overrides, words):
    assert words in fresh.refused("train", *overrides.split())


@pytest.mark.parametrize(("launcher", "package"), [("ray", "ray"), ("slurm", "submitit")])
def test_a_missing_extra_is_named(tmp_path, launcher, package):
    project = Crew.make(tmp_path / "work", tmp_path / "gates").project
    site = project.write("../site/sitecustomize.py", f"import sys; sys.modules[{package!r}] = None").resolve()
    env = os.environ | {"PYTHONPATH": f"{site.parent}:{os.environ.get('PYTHONPATH', '')}"}
    assert f"hillstep[{launcher}]" in project("train", f"launcher={launcher}", status=2, env=env).stderr
    assert project.trials() == []
