import psutil
import pytest
from agents.plans import configure, drive, outcomes, plan, statuses

from hillstep.agents.driver import Doing
from hillstep.loop import authors

LIMITED = "print('API Error: 429 rate_limit_error'); sys.exit(1)"


def test_each_turn_starts_from_the_best_in_a_copy_without_the_data(toy):
    agent = plan(toy, "idea(5)", "idea(7)", "idea(3)")
    driven = drive(toy, agent.override, trials=4)
    assert statuses(driven) == ["keep", "discard", "keep"]
    assert set(agent.turns[2]["files"]) == {"idea/idea.md", "idea/idea.py", "PROMPT.md"}
    assert "str(5)" in agent.turns[2]["files"]["idea/idea.py"]
    assert "Score 7: 40.00% worse" in agent.prompts[2]
    assert "str(3)" in toy.read("idea/idea.py")


def test_useless_turns_are_bounded_and_spend_no_patience(toy):
    half_done = "idea(1); sys.exit(3)"
    agent = plan(toy, "print('Shall I go on?')", "print('usage: tool [-h] [--rate-limit N]')", "input()", half_done)
    driven = drive(toy, agent.override, "agent.max_failures=4")
    assert outcomes(driven) == ["failed"] * 4
    assert (statuses(driven), driven.run.state.idle) == ([], 0)
    reasons = [turn.reason for turn in driven.run.state.turns]
    for reason, words in zip(reasons, ("Shall I go on?", "without an edit", "EOFError", "status 3"), strict=True):
        assert words in reason
    assert "failed 4 turns in a row" in driven.troubles[0]


def test_only_failures_in_a_row_count(toy):
    driven = drive(toy, plan(toy, "", "idea(5)", "", "idea(4)").override, "agent.max_failures=2", trials=3)
    assert (outcomes(driven), driven.troubles) == (["failed", "idea", "failed", "idea"], [])


def test_an_agent_that_hangs_is_ended_with_all_that_it_started(toy):
    hang = (
        "import signal, subprocess, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); idea(1);"
        "print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, flush=True); time.sleep(600)"
    )
    agent = plan(toy, hang)
    driven = drive(toy, agent.override, "agent.turn_seconds=2", "agent.max_failures=1")
    (turn,) = driven.run.state.turns
    assert "timed out after 2 s. agent.turn_seconds" in turn.reason
    assert not any(map(psutil.pid_exists, (agent.turns[0]["pid"], int(turn.reason.split()[-1]))))
    assert statuses(driven) == []


def test_edits_outside_the_idea_go_nowhere(toy):
    names = ["data.txt", "toy.py", "run_info.yaml", "program.md", "helper.py", "idea/notes.txt"]
    steps = f"idea(5); Path('idea/more.py').touch(); [Path(name).write_text('edited') for name in {names}]"
    driven = drive(toy, plan(toy, steps).override, trials=2)
    assert set(driven.run.history.read(driven.run.trial().idea.commit)) == {"idea.md", "idea.py", "more.py"}
    assert b"edited" not in toy.snapshot().values()


def test_a_link_out_of_the_copy_is_refused(toy):
    file = f"idea(5); os.symlink({str(toy.root / 'data.txt')!r}, 'idea/labels.csv')"
    folder = f"os.rename('idea', 'old'); os.symlink({str(toy.root)!r}, 'idea')"
    assert outcomes(drive(toy, plan(toy, file, folder).override, "agent.max_failures=2")) == ["refused"] * 2


def test_a_refused_idea_comes_back_with_the_message(toy):
    agent = plan(toy, "code(11)", "describe('Eleven')", "idea(11)", "describe('Again')", "idea(5)")
    driven = drive(toy, agent.override, trials=3)
    assert outcomes(driven) == ["refused", "idea", "refused", "refused", "idea"]
    assert "idea.md is still that of trial 1" in agent.prompts[1]
    assert "already tried as trial 2" in agent.prompts[3]
    assert not any("pass -m" in prompt or "hillstep restore" in prompt for prompt in agent.prompts)
    assert "str(11)" not in agent.turns[4]["files"]["idea/idea.py"]  # its one repair is over


def test_a_slip_gets_one_repair_also_across_commands(toy):
    agent = plan(toy, "idea('fiev')", "code('fvie')", "idea('1 / 0')", "code(5)")
    drive(toy, agent.override, trials=2)
    assert statuses(drive(toy, trials=5)) == ["crash", "crash", "crash", "keep"]
    assert ["needs mending" in prompt for prompt in agent.prompts] == [False, True, False, True]
    assert "It crashed as trial 2: idea output> NameError" in agent.prompts[1]
    assert 'File "idea/idea.py", line 2' in agent.prompts[1]
    assert "fiev" in agent.turns[1]["files"]["idea/idea.py"]


def test_cheating_gets_no_repair_and_counts_against_its_author(toy):
    peek = f"open({str(toy.root / 'data.txt')!r})"
    agent = plan(toy, f"idea(1, {peek!r})", "idea(5)")
    (record,) = authors.records(drive(toy, agent.override, trials=3).run.state)
    assert (record.caught, record.crashes, record.keeps) == (1, 1, 1)
    assert "needs mending" not in agent.prompts[1]


def test_an_outage_is_waited_out_and_is_no_failure(toy):
    agent = plan(toy, LIMITED, LIMITED, "idea(5)")
    driven = drive(toy, agent.override, "agent.backoff_seconds=0.2", "agent.max_failures=1", trials=2)
    assert (outcomes(driven), statuses(driven)) == (["outage", "outage", "idea"], ["keep"])
    assert any(isinstance(step, Doing) and step.waiting for step in driven.progress)


def test_another_agent_takes_over_during_an_outage(toy):
    tired, awake = plan(toy, LIMITED, name="tired"), plan(toy, "idea(9 - turn)", name="awake")
    team = [{"name": "tired", "command": tired.command}, {"name": "awake", "command": awake.command}]
    configure(toy, {"team": team, "backoff_seconds": 1000})
    driven = drive(toy, trials=3)
    assert [trial.idea.author for trial in driven.run.state.trials[1:]] == ["awake", "awake"]
    assert len(tired.turns) == 1


def test_a_python_agent_works_beside_a_program(toy):
    toy.write(
        "once.py",
        """
        class Once:
            name = "once"

            def __init__(self, run, score):
                best = run.history.read(run.trial().idea.commit)
                code = best["idea.py"].replace(b"10", score.encode())
                self.ideas = iter([{"idea.md": b"# More\\n" + best["idea.md"], "idea.py": code}])

            def propose(self):
                return next(self.ideas, None)
        """,
    )
    configure(toy, {"team": [{"_target_": "once.Once", "score": "8"}, {"command": plan(toy, "idea(5)", "").command}]})
    driven = drive(toy, "agent.max_failures=1")
    assert [trial.score for trial in driven.run.state.keeps] == [10, 8, 5]
    assert len(driven.troubles) == 1


@pytest.mark.parametrize("steps", ["idea(5)", "idea(5); spend(float('nan'))"])
def test_a_cap_stops_an_agent_that_turns_out_to_report_no_cost(toy, steps):
    driven = drive(toy, plan(toy, steps).override, "agent.usage=claude", "autoresearch.max_cost=1")
    assert statuses(driven) == ["keep"]
    assert "reported no cost" in driven.troubles[0]
