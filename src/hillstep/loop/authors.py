"""What each agent has achieved and spent in a run. Pure functions of its state."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hillstep.loop.events import Spending, Turn, Verdict
from hillstep.loop.state import State, Trial
from hillstep.text import count


@dataclass(frozen=True)
class Record:
    agent: str
    turns: int
    failures: int  # turns that brought no trial, by the agent's own fault
    outages: int
    keeps: int
    discards: int
    crashes: int
    caught: int  # those of its discards and crashes that leaked labels or cheated
    seconds: float
    spending: Spending  # the sum of what was reported
    unpriced: int  # turns whose cost is unknown

    @property
    def trials(self) -> int:
        return self.keeps + self.discards + self.crashes


def records(state: State) -> list[Record]:
    """One for each agent that has had a turn, in the order in which they began."""
    turns, trials = defaultdict(list), defaultdict(list)
    for turn in state.turns:
        turns[turn.agent].append(turn)
    for trial in state.trials:
        trials[trial.idea.author].append(trial)
    return [_record(agent, own, trials[agent]) for agent, own in turns.items()]


def caught(verdict: Verdict) -> bool:
    return verdict.ground in ("leak", "cheat")


def slipped(verdict: Verdict) -> bool:
    """Whether a crash says nothing about the hypothesis, so that the idea is worth mending."""
    return verdict.ground == "crash"


def dollars(turns: Sequence[Turn]) -> str:
    """The cost of these turns in words that never pass an unknown off as nothing."""
    cost, unpriced = _total(t.spending.cost for t in turns), sum(t.spending.cost is None for t in turns)
    if cost is None:
        return "unknown" if turns else "$0.00"
    return f"${cost:,.2f}" + (f" + {count(unpriced, 'unknown turn')}" if unpriced else "")


def used_agents(state: State) -> bool:
    """Whether there is more to say than that one free search wrote every idea."""
    return len({turn.agent for turn in state.turns}) > 1 or any(turn.spending.cost != 0 for turn in state.turns)


def table(state: State) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each agent."""
    header = ["Agent", "Turns", "Failed", "Outages", "Kept", "Discarded", "Crashed", "Caught cheating"]
    rows = []
    for r in records(state):
        counts = (r.turns, r.failures, r.outages, r.keeps, r.discards, r.crashes, r.caught)
        figures = (*counts, r.spending.input_tokens, r.spending.output_tokens)
        cells = ["unknown" if figure is None else f"{figure:,}" for figure in figures]
        cost = dollars([turn for turn in state.turns if turn.agent == r.agent])
        rows.append([r.agent, *cells, cost, f"{r.seconds / 60:,.1f}"])
    return [*header, "Tokens in", "Tokens out", "Cost", "Minutes"], rows


def _record(agent: str, turns: Sequence[Turn], trials: Sequence[Trial]) -> Record:
    outcomes, statuses = Counter(turn.outcome for turn in turns), Counter(trial.verdict.status for trial in trials)
    totals = {name: _total(getattr(turn.spending, name) for turn in turns) for name in vars(Spending())}
    return Record(
        agent=agent,
        turns=len(turns),
        failures=outcomes["failed"] + outcomes["refused"],
        outages=outcomes["outage"],
        keeps=statuses["keep"],
        discards=statuses["discard"],
        crashes=statuses["crash"],
        caught=sum(caught(trial.verdict) for trial in trials),
        seconds=sum(turn.seconds for turn in turns),
        spending=Spending(**totals),
        unpriced=sum(turn.spending.cost is None for turn in turns),
    )


def _total(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
