"""The built-in researcher's search over the knobs that an idea declares."""

import math
from statistics import fmean

import pytest
from support.workspaces import scoring

from hillstep.agents.builtin.knobs import declarations
from hillstep.agents.builtin.knobs.declarations import Range
from hillstep.agents.builtin.knobs.sampling import Observation, proposals
from hillstep.errors import UserError

pytest.importorskip("optuna")

KNOBS = 'RATE = 0.9  # tune: 0.001..1 log\nSHAPE = "a"  # tune: "a", "b", "broken"\nimport math'
BOWL = scoring("1 + abs(math.log10(RATE) + 2) + {'a': 1, 'b': 0}[SHAPE]", KNOBS)


def knobs_of(code):
    return declarations.read({"idea.py": code.encode()})


@pytest.mark.parametrize(
    ("line", "domain"),
    [
        ("X = 0.04  # tune: 0.01..0.1 log", Range(0.01, 0.1, log=True, whole=False)),
        ("X: int = -3  #Tune: -5 .. 5  # why", Range(-5, 5, log=False, whole=True)),
        ("X = 15.0  # why; tune: 5..30", Range(5, 30, log=False, whole=False)),
        ("X = None  # tune: 1e-4..1e-2", Range(1e-4, 1e-2, log=False, whole=False)),
        ("X = None  # tune: 64, 128", (64, 128, None)),
        ("X = True  # tune: [True, False]", (True, False)),
    ],
)
def test_declarations(line, domain):
    assert [knob.domain for knob in knobs_of(line)] == [domain]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("X = 1  # tune: 5..2", "lower number"),
        ("X = 1  # tune: 0..2 log", "above 0"),
        ("X = 1  # tune: 1-5", "neither a range"),
        ("X = 1  # tune: low..high", "neither a range"),
        ("X = 'a'  # tune: a, b", "in quotes"),
        ("X = 2**5  # tune: 1..99", "plain number"),
        ("def f():\n    x = 1  # tune: 1..5", "top level"),
        ("X = 1  # tune: 1..5\nX = 2  # tune: 1..5", "twice"),
    ],
)
def test_a_bad_declaration_is_named(code, cause):
    with pytest.raises(UserError, match=rf"idea.py, line \d.*{cause}"):
        knobs_of(code)


def test_only_the_values_change():
    text = '\ufeffÉ = {}  # tune: 1..9\r\n"X = 1  # tune: 1..2"\r\n# Y = 1  # tune: 1..2\r\nS = {}  # tune: "é", "b"'
    files = {"idea.py": text.format(1, "'é'").encode(), "more.py": b"S = -1.5  # tune: -2..2\n"}
    edited = declarations.with_values(files, declarations.read(files), {"É": 7, "S": "b", "S in more.py": 0.25})
    assert edited == {"idea.py": text.format(7, '"b"').encode(), "more.py": b"S = 0.25  # tune: -2..2\n"}


def test_a_small_space_is_tried_once_and_in_full():
    knobs = knobs_of("A = 1  # tune: 1..3\nB = True  # tune: True, False")
    present = {"A": 1, "B": True}
    drawn = [tuple((present | each.changes).values()) for each in proposals(knobs, [Observation(present, 1)], "")]
    assert sorted(drawn) == [(1, False), (2, False), (2, True), (3, False), (3, True)]


def test_draws_keep_away_from_crashes():
    knobs = knobs_of("X = 0.2  # tune: 0..1")
    seen = [Observation({"X": x / 10}, math.inf if x > 4 else 1 + abs(x - 2)) for x in range(11)]
    draws = [next(proposals(knobs, seen, str(seed))).changes["X"] for seed in range(20)]
    assert fmean(x < 0.45 for x in draws) >= 0.9


def test_a_run_tunes_and_a_resumed_one_proposes_the_same(fresh, tmp_path):
    fresh.idea("bowl", BOWL)
    resumed = fresh.copy(tmp_path / "resumed")
    run = fresh.json("run", "autoresearch.max_iterations=8")
    trials = run["trials"]
    assert "crash" in [trial["status"] for trial in trials]
    assert trials[run["best"] - 1]["score"] < trials[0]["score"] - 1.5
    assert [trial["author"] for trial in trials[1:]] == ["builtin"] * 7
    rate, shape = knobs_of(fresh.read("idea/idea.py"))
    assert fresh.read("idea/idea.py") == BOWL.replace("0.9", str(rate.value)).replace('= "a"', f'= "{shape.value}"')
    assert fresh.read("idea/idea.md").count("Knobs turned") == 1

    resumed("run", "autoresearch.max_iterations=3")
    again = resumed.json("run", "autoresearch.max_iterations=6")["trials"]
    assert [trial["title"] for trial in again] == [trial["title"] for trial in trials[:6]]


def test_without_knobs_it_says_how_to_declare_them(toy):
    message = toy.refused("run")
    assert "# tune: 0.01..0.1 log" in message and "hillstep new" in message
    toy.write("idea/idea.py", scoring("X", "X = 10  # tune: 9, 10"))
    toy("new")
    run = toy.json("run")
    assert [trial["score"] for trial in run["trials"]] == [10, 9]
    assert run["ended"] == "the agent has no idea left"
