import pytest
from support.states import state_of
from support.workspaces import scoring

from hillstep.loop.stopping import decide
from hillstep.settings import Autoresearch

NEVER = {"max_iterations": 0, "patience": 0, "validation_patience": 0}


@pytest.mark.parametrize(
    ("trials", "rule", "stops"),
    [
        ("keep discard", {"max_iterations": 3}, False),
        ("keep discard crash", {"max_iterations": 3}, True),
        ("keep discard crash", {"patience": 2}, True),
        ("keep discard keep crash", {"patience": 2}, False),
        ("crash crash", {"patience": 2}, True),
        ("keep:3 keep:3 discard keep:4", {"validation_patience": 2}, True),
        ("keep:3 keep:4 keep:2 keep:4", {"validation_patience": 2}, False),
        ("keep keep", {"target_score": 98}, True),
        ("keep keep", {"target_score": 97.9}, False),
        ("keep", {"max_hours": 1}, True),
        ("keep", {"max_hours": 1.1}, False),
        ("keep" + " discard" * 500, {}, False),
    ],
)
def test_each_rule(trials, rule, stops):
    decision = decide(state_of(trials), Autoresearch(**NEVER | rule), now=3600)
    assert decision.stop == stops
    assert not stops or next(iter(rule)) in decision.reason


def test_a_stopped_run_refuses_ideas_until_its_limit_is_raised(toy):
    assert toy.train("worse", scoring(11), "autoresearch.patience=1")["decision"] == "STOP"
    toy.idea("better", scoring(5))
    assert toy("train", status=2).stdout == "STOP\n"
    assert toy.json("train", "autoresearch.patience=2")["status"] == "keep"


def test_a_users_own_rule(toy):
    toy.write("rules.py", "def below(trials, limit):\n    return trials[-1]['score'] < limit and 'low enough'")
    rule = "autoresearch.stop_rule={_target_:rules.below,limit:6}"
    assert toy.train("not yet", scoring(7), rule)["decision"] == "CONTINUE"
    assert toy.train("there", scoring(5))["decision_reason"] == "low enough"
