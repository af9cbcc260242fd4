import dataclasses
import json
import os
import random
import sys

import pytest
from agents.plans import configure, drive, driver, plan
from support.workspaces import toy_workspace

from hillstep import workspace
from hillstep.agents import roster, usage
from hillstep.agents.roster import LONGEST_REST, Roster
from hillstep.agents.settings import Supervision
from hillstep.errors import UserError
from hillstep.loop.authors import Record
from hillstep.loop.events import Spending, Turn

PRESETS = sorted({path.stem for path in workspace.template().glob("conf/agent/*.yaml")} - {"builtin"})


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    made = toy_workspace(tmp_path_factory.mktemp("begun") / "work space")
    made("train")
    return made


@pytest.fixture
def toy(begun, tmp_path, monkeypatch):
    """With a stand-in for each preset's program, which prints its arguments."""
    made = begun.copy(tmp_path / "work space")
    for name in PRESETS:
        made.write(f"bin/{name}", f"#!{sys.executable} -S\nimport json, sys\nprint(json.dumps(sys.argv[1:]))").chmod(
            0o755
        )
    monkeypatch.setenv("PATH", f"{made.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return made


def arguments(toy, *overrides):
    drive(toy, *overrides, "agent.max_failures=1")
    return json.loads(max(toy.root.glob("runs/toy/turns/*.log")).read_text())


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_passes_the_prompt_and_no_blanket_permission(toy, preset):
    words = arguments(toy, f"agent={preset}")
    assert any("# Your turn" in word or "PROMPT.md" in word for word in words)
    assert "--model" not in words
    assert not {"--auto", "--auto-approve", "--yolo", "bypassPermissions", "danger-full-access"} & set(words)


def test_a_group_is_passed_once_its_placeholder_has_a_value(toy):
    words = arguments(toy, "agent=claude", "agent.model=opus", "autoresearch.max_cost=2.5")
    assert words[-4:] == ["--model", "opus", "--max-budget-usd", "2.50"]


@pytest.mark.parametrize(
    "typed",
    ["[claude,-n,3,'{folder}']", "[claude, -n, 3, {folder}]", "claude -n 3 {folder}", "[bin/claude,-n,3,{folder}]"],
)
def test_a_command_is_read_however_it_is_typed(toy, typed):
    assert arguments(toy, f"agent.command={typed}") == ["-n", "3", "idea"]
    toy.write("run_info.yaml", toy.read("run_info.yaml") + f"agent:\n  command: {typed.replace('3', '4')}\n")
    assert arguments(toy) == ["-n", "4", "idea"]


def test_a_script_in_the_workspace_is_found_from_the_copy(toy):
    assert arguments(toy, f"agent.command=[{sys.executable},bin/codex,bin/codex]") == ["bin/codex"]


def test_the_prompt_has_the_users_words_as_written_and_no_commands(toy):
    steering = "Try $(touch x) `id` {model} {prompt_file} ${HOME} \\1 é."
    program = (workspace.template() / "program.md").read_text().replace("Prefer ideas", f"{steering} Prefer ideas")
    toy.write("program.md", f"\ufeff{program}\n## Our lab\n\nNo rare earths.\n".replace("\n", "\r\n"))
    agent = plan(toy, "")
    drive(toy, agent.override, "agent.max_failures=1")
    (prompt,), files = agent.prompts, agent.turns[0]["files"]
    for words in (steering, "No rare earths.", "Never put labels", "large enough to measure", "## Best: trial 1"):
        assert words in prompt
    for words in ("hillstep train", "hillstep brief", "uv run", "CONTINUE", "<!--", "build(spec)"):
        assert words not in prompt
    assert files["PROMPT.md"] == prompt


def test_near_misses_come_with_their_code(fresh):
    agent = plan(fresh, "idea(9.9, 'import json, os, sys')", "")
    fresh("train", "autoresearch.noise=1")
    drive(fresh, agent.override, "agent.max_failures=1")
    assert "Near misses, worth combining (the code is in trials/N/)\n- 2. Score 9.9" in agent.prompts[1]
    assert "9.9" in agent.turns[1]["files"]["trials/2/idea.py"]


@pytest.mark.parametrize(
    ("overrides", "names"),
    [
        (["agent=claude", "agent.model=[opus,haiku]"], ["claude:opus", "claude:haiku"]),
        (
            ["agent.team=[claude:opus,codex,opencode:ollama/qwen:7b]"],
            ["claude:opus", "codex", "opencode:ollama/qwen:7b"],
        ),
        (["agent=opencode", "agent.team=[vibe:m,aider]"], ["vibe:m", "aider"]),
    ],
)
def test_a_team_is_named_by_presets_and_models(toy, overrides, names):
    assert list(driver(toy, *overrides).team.agents) == names


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["agent.model=opus"], "add agent=claude"),
        (["agent=claude", "agent.modle=x"], "Did you mean 'model'"),
        (["agent=claude", "agent.turn_seconds=soon"], "must be a number"),
        (["agent.command=[claude]", "agent.model=x"], "no {model}"),
        (["agent.command=[claude,{model}]"], "set agent.model"),
        (["agent.command=[]"], "must start with a program"),
        (["agent.team=[claude,claude]"], "is taken"),
        (["agent=claude", "agent.name=prune"], "is taken"),
        (["agent.team=[cluade]"], "Did you mean 'claude'"),
        (["agent.team=[claude]", "agent.model=x"], "agent.model does not apply"),
        (["agent.team=[claude]", "agent.command=[codex]"], "agent.command does not apply"),
        (["agent=codex", "autoresearch.max_cost=5"], "agent.price.input"),
        (["agent=codex", "agent.price.input=1"], "Set both"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(toy, overrides, words):
    with pytest.raises(UserError) as error:
        driver(toy, *overrides)
    assert words in str(error.value)


def test_a_price_turns_tokens_into_a_cost(toy):
    configure(toy, {"team": [{"preset": "codex", "price": {"input": 2, "output": 10}}]})
    line = json.dumps({"type": "turn.completed", "usage": {"input_tokens": 500_000, "output_tokens": 100_000}})
    assert driver(toy).team.agents["codex"].spending(line) == Spending(2.0, 500_000, 100_000)


OPENCODE = (
    '{"type":"step_finish","part":{"cost":%s,"tokens":{"input":5,"output":2,"reasoning":1,"cache":{"read":3}}}}\n'
)


@pytest.mark.parametrize(
    ("reader", "output", "spent"),
    [
        ("claude", '{"total_cost_usd":1,"usage":{"input_tokens":2,"cache_read_input_tokens":3}}', (1, 5, None)),
        ("gemini", json.dumps({"stats": {"models": {"m": {"tokens": {"prompt": 4}}}}}, indent=2), (None, 4, None)),
        ("opencode", OPENCODE % 0.25 * 2, (0.5, 16, 6)),
        ("opencode", OPENCODE % 0, (None, 8, 3)),
        (
            "aider",
            "Tokens: 2.4k sent, 1k cache hit, 95 received. Cost: $0.01 message, $0.03 session.",
            (0.01, 2400, 95),
        ),
        ("gptme", '{"metadata":{"cost":0.5,"usage":{"input_tokens":7,"output_tokens":1}}}', (0.5, 7, 1)),
    ],
)
def test_usage_is_read_among_other_output(reader, output, spent):
    assert usage.READERS[reader](f'a warning\n{{"torn": \n{output}\ngoodbye') == Spending(*spent)
    assert usage.READERS[reader]('{"total_cost_usd": "free", "stats": 3, "type": "step_finish"}') == Spending()


def test_an_outage_is_told_from_talk():
    for words in ("You've hit your usage limit.", "Credit balance is too low", "last status: 429", "Quota exceeded"):
        assert usage.outage(f"starting\n{words}\n") == words
    for words in ("Is diffusion the rate-limiting step?", "  --rate-limit N", '{"duration_ms":429}', "Invalid API key"):
        assert usage.outage(words) is None


def test_rests_double_up_to_a_limit_and_an_endless_outage_ends():
    roster, now, rests = Roster(["a"], Supervision()), 1.0, []
    while not roster.dismissals():
        roster.note(Turn(time=now, agent="a", outcome="outage"))
        rests += [back_at - now for back_at in roster.available(1).values()]
        now += rests[-1]
    assert (rests[:3], max(rests), sum(rests)) == ([15, 30, 60], LONGEST_REST, 6 * 3600)


def record(agent, keeps=5, cost=20.0, caught=0):
    return Record(agent, 20, 0, 0, keeps, 20 - keeps, 0, caught, 0, Spending(cost), 0 if cost is not None else 20)


@pytest.mark.parametrize("worse", [{"keeps": 1}, {"cost": 200.0}, {"caught": 6}, {"keeps": 1, "cost": None}])
def test_the_bandit_prefers_keeps_thrift_and_honesty_but_still_explores(worse):
    records, rng = [record("worse", **worse), record("better")], random.Random(0)
    choices = [roster.choose(["worse", "better"], records, rng) for _ in range(1000)]
    assert 10 < choices.count("worse") < 200
    assert roster.choose(["better", "new"], records, rng) == "new"


def test_outages_make_no_agent_look_cheap():
    tired = dataclasses.replace(record("tired"), turns=200, outages=180)
    rng = random.Random(0)
    choices = [roster.choose(["tired", "other"], [tired, record("other")], rng) for _ in range(1000)]
    assert 440 < choices.count("tired") < 560
