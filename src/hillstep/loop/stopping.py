"""When a run should stop. Pure functions of its state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hillstep.loop.state import State
from hillstep.settings import Autoresearch
from hillstep.text import count, number

StopRule = Callable[[list[dict[str, Any]]], object]


@dataclass(frozen=True)
class Decision:
    stop: bool
    reason: str

    @property
    def word(self) -> str:
        return "STOP" if self.stop else "CONTINUE"


def keeps_since_better_audit(state: State) -> int:
    audits = [state.goal.advantage(t.verdict.validation, 0) for t in state.keeps if t.verdict.validation is not None]
    return len(audits) - 1 - audits.index(max(audits)) if audits else 0


def decide(
    state: State, rules: Autoresearch, now: float, own_rule: StopRule | None = None, after_test: bool = False
) -> Decision:
    """`after_test` is the user's word that the search may go on although the test split has been opened."""
    trials, idle, stale = len(state.trials), state.idle, keeps_since_better_audit(state)
    if not trials:
        return Decision(False, "no baseline yet")
    if state.tests and state.tests[-1].trials_before == trials and not after_test:
        return Decision(True, "the test split has been opened (going on takes --after-test, and the report says so)")
    best, target = state.best, rules.target_score
    if best and target is not None and state.goal.advantage(best.score, target) >= 0:
        return Decision(True, f"{state.goal.score} {number(best.score)} has reached autoresearch.target_score")
    hours = (now - state.trials[0].idea.time) / 3600
    limits = {
        "max_iterations": (trials, count(trials, "trial")),
        "patience": (idle, f"{count(idle, 'trial')} without a keep"),
        "validation_patience": (stale, f"{count(stale, 'keep')} without a better validation score"),
        "max_hours": (hours, f"{hours:.2f} hours since the baseline"),
        "max_cost": (state.cost, f"${state.cost:,.2f} spent on agents"),
    }
    progress = []
    for key, (used, words) in limits.items():
        if limit := getattr(rules, key):
            if used >= limit:
                return Decision(True, f"{words}, which reaches autoresearch.{key}")
            if key != "validation_patience" or stale:
                progress.append(f"{words} (limit {limit:g})")
    if own_rule and (answer := own_rule([trial.as_dict() for trial in state.trials])):
        return Decision(True, answer if isinstance(answer, str) else "autoresearch.stop_rule says so")
    return Decision(False, "; ".join(progress) or "no limit is set")
