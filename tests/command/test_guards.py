import pytest
from support.workspaces import TOY_RUN_INFO, scoring

from hillstep import config
from hillstep.errors import Crash, UserError
from hillstep.loop import guards
from hillstep.loop.events import Verdict
from hillstep.settings import Guard


def statuses(guard, values):
    """The verdicts on would-be keeps whose `memory` takes these values in turn."""
    keeps, found = [], []
    for value in values:
        verdict = Verdict("keep", "better", "", details={} if value is None else {"memory": value})
        verdict = guards.apply(verdict, {"g": Guard(**{"metric": "memory", "minimize": True} | guard)}, keeps, None, 0)
        keeps += [verdict.guards] * (verdict.status == "keep")
        found.append(verdict.status[0])
    return "".join(found)


@pytest.mark.parametrize(
    ("guard", "values", "expected"),
    [
        ({}, [100, 100, 101, 90, 95, None], "kkdkdd"),
        ({"minimize": False}, [-100, -101, -90], "kdk"),
        ({"tolerance": 0.05}, [100, 104, 108], "kkd"),  # small losses do not add up
        ({"limit": 150}, [100, 150, 151], "kkd"),
        ({"mode": "soft"}, [100, 109, 111], "kkd"),
        ({"mode": "soft", "limit": 50}, [100, 101, 40, 60], "kkkd"),
        ({"mode": "observe"}, [100, 900, None], "kkk"),
    ],
)
def test_what_blocks_a_keep(guard, values, expected):
    assert statuses(guard, values) == expected


@pytest.mark.parametrize(
    ("guard", "cause"), [({"limit": 5}, "baseline fails"), ({"metric": "memry", "mode": "observe"}, "mean 'memory'")]
)
def test_a_guard_that_could_never_work_shows_at_the_baseline(guard, cause):
    with pytest.raises(Crash, match=cause):
        statuses(guard, [100])


@pytest.mark.parametrize(
    ("failures", "best_passed", "status"), [(1, True, "keep"), (2, True, "discard"), (2, False, "keep")]
)
def test_a_soft_command_blocks_when_it_newly_fails_twice(failures, best_passed, status):
    def shell(line):
        if line.seed < failures:
            raise Crash("failed")
        return ""

    keeps = [{"g": {"value": None, "passed": best_passed}}]
    verdict = guards.apply(Verdict("keep", "better", ""), {"g": Guard(run="x", mode="soft")}, keeps, shell, 0)
    assert verdict.status == status


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        ({"run": "x", "mode": "strict"}, "observe, soft, hard"),
        ({"metric": "m"}, "guards.g.minimize"),
        ({"run": "x", "tolerence": 1}, "guards.g.tolerance"),
        ({"mode": "soft"}, "needs a command"),
        ("make check", "must be a block"),
    ],
)
def test_a_bad_guard_is_refused(repo, guard, message):
    repo.configure(guards={"g": guard})
    with pytest.raises(UserError, match=message):
        config.compose(repo.root, config.read_run_info(repo.root), [])


def test_a_limit_holds_for_every_repeat(repo):
    repo.write("score.sh", 'echo "cost: $(sh src/solve.sh)"; echo "wrong: $((HILLSTEP_SEED != 0))"')  # 0 comes first
    repo.configure(autoresearch={}, guards={"right": {"metric": "wrong", "minimize": True, "limit": 0}})
    assert "wrong is 1, past the limit" in repo.json("train")["reason"]


def test_guards_in_a_run_and_in_its_report(repo):
    repo.write("check.sh", "test $(sh src/solve.sh) -gt 0")
    length = {"run": 'echo "bytes: $(wc -c < src/solve.sh)"', "metric": "bytes", "minimize": True, "mode": "observe"}
    repo.configure(guards={"right": {"run": "sh check.sh"}, "length": length})
    repo("train")
    wrong = repo.train("wrong", "echo -1")
    assert (wrong["status"], wrong["ground"]) == ("discard", "guard") and repo.read("src/solve.sh") == "echo 10\n"
    assert repo.train("long", "echo $((4 + 5))")["status"] == "keep"
    assert list(repo.train("worse", "echo $((40 + 5))")["guards"]) == ["length"]
    repo("report")
    report = repo.read("runs/command/report.md")
    assert "agreed with the verdict on 1 of 3 trials" in report and "would have blocked trial 3" in report


def test_another_task_runs_a_guard_beside_the_idea_and_seals_it(fresh):
    fresh.write("run_info.yaml", TOY_RUN_INFO + "guards: {tidy: {run: sh checks/tidy.sh}}")
    fresh.write("checks/tidy.sh", "test -e idea/idea.py && ! grep untidy idea/idea.py")
    assert fresh.json("train")["guards"]["tidy"]["passed"]
    assert fresh.train("messy", scoring(1, "untidy = 1"))["ground"] == "guard"
    fresh.write("checks/tidy.sh", "true")
    fresh.idea("next", scoring(2))
    assert "checks/tidy.sh changed" in fresh.refused("train")
