import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from agents.plans import drive, outcomes, plan, statuses
from support.workspaces import Workspace, gated, until


def test_the_cost_cap_stops_the_run_until_it_is_raised(fresh):
    agent = plan(fresh, "idea(9 - turn); spend(0.4)")
    printed = fresh("run", agent.override, "agent.usage=claude", "agent.name=paid", "autoresearch.max_cost=0.8").stdout
    assert "\x1b" not in printed
    assert "ended: $0.80 spent on agents, which reaches autoresearch.max_cost" in printed
    assert "| paid | 2 | 0 | 0 | 2 | 0 | 0 | 0 | 200 | 20 | \\$0.80 |" in fresh.read("runs/toy/report.md")
    status = fresh.json("status")
    assert (status["decision"], len(status["trials"])) == ("STOP", 3)  # the idea that reached the cap was still scored
    assert {"agent": "paid", "keeps": 2, "cost": 0.8, "input_tokens": 200}.items() <= status["agents"][0].items()
    assert statuses(drive(fresh, "autoresearch.max_cost=1")) == ["keep"] * 3


def test_a_run_whose_agent_keeps_failing_ends_with_a_report_and_can_go_on(toy):
    toy.write("test.txt", "held out")
    agent = plan(toy, "print('Not logged in.')", "print('Not logged in.')", "idea(5)")
    printed = toy("run", "--test", agent.override, "agent.max_failures=2", status=1).stdout
    assert "failed 2 turns in a row" in printed.partition("ended:")[2]
    assert "Not logged in." in printed.partition("ended:")[2]
    assert printed.endswith("CONTINUE\n")
    assert "cost: unknown" in toy("status").stdout
    assert "| 2 | 2 | 0 | 0 | 0 | 0 | 0 | unknown | unknown | unknown |" in toy.read("runs/toy/report.md")
    assert statuses(drive(toy, trials=2)) == ["keep"]


def test_a_missing_program_is_refused_before_the_baseline(fresh):
    assert "'no-such-tool' is not installed" in fresh.refused("run", "agent.command=[no-such-tool,{prompt}]")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_turn_leaves_nothing_running_and_keeps_its_cost(toy, ending):
    agent = plan(toy, "spend(0.25); import time; time.sleep(600)", "idea(5); spend(0.5)")
    process = toy.start("run", agent.override, "agent.usage=claude")
    until(lambda: any("0.25" in log.read_text() for log in toy.root.glob("runs/toy/turns/*.log")))
    process.send_signal(ending)
    process.communicate()
    until(lambda: not psutil.pid_exists(agent.turns[0]["pid"]) and not Path(agent.turns[0]["cwd"]).exists())
    driven = drive(toy, trials=2)
    assert (outcomes(driven), driven.run.state.cost) == (["interrupted", "idea"], 0.75)


def test_an_idea_that_was_paid_for_survives_ctrl_c(toy):
    agent = plan(toy, f"describe('Slow'); Path('idea/idea.py').write_text({gated(toy, 5)!r})")
    process = toy.start("run", agent.override)
    until(lambda: any("started" in log.read_text() for log in toy.root.glob("runs/toy/logs/2.log")))
    process.send_signal(signal.SIGINT)
    process.communicate()
    toy.write("gates/open", "")
    assert (process.returncode, statuses(drive(toy, trials=2)), len(agent.turns)) == (130, ["keep"], 1)


def test_a_terminal_gets_the_live_view_and_no_escape_from_the_agent(toy):
    agent = plan(toy, "print('\\x1b]0;title\\x07')", "idea(5); spend(0.5)")
    ours, theirs = pty.openpty()
    command = toy.command("run", "--json", agent.override, "agent.usage=claude", "autoresearch.max_iterations=2")
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    process = subprocess.Popen(command, cwd=toy.root, stdout=subprocess.PIPE, stderr=theirs, env=env)
    os.close(theirs)
    screen = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert json.loads(process.communicate()[0])["best"] == 2
    for words in ("is writing an idea", "trial 2: scoring “Score 5”", "best loss 5 · patience 0/20 · cost $0.50"):
        assert words in screen.decode()
    assert b"\x1b]" not in screen


def test_the_demos_test_split_can_be_left_shut(tmp_path):
    lab = Workspace(tmp_path)
    lab("init", "task=tabular", "model=ridge", "autoresearch.max_iterations=1")
    assert "hillstep new --from diabetes" in lab("run", "--no-test").stdout
    assert lab.json("status")["tests"] == []
    assert lab.json("run")["test"] > 0
