"""What each agent has achieved and spent in a run. Pure functions of its state."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from hillstep.loop.events import Spending, Verdict
from hillstep.loop.state import State, Tally
from hillstep.text import count

_CHEATING = ("leak", "cheat")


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
    return [_record(agent, tally) for agent, tally in state.agents.items()]


def slipped(verdict: Verdict) -> bool:
    """Whether a crash says nothing about the hypothesis, so that the idea is worth mending."""
    return verdict.ground == "crash"


def dollars(tallies: Iterable[Tally]) -> str:
    """What these agents cost, in words that never pass an unknown off as nothing."""
    tallies = list(tallies)
    costs, unpriced = [t.cost for t in tallies if t.cost is not None], sum(t.unpriced for t in tallies)
    if not costs:
        return "unknown" if tallies else "$0.00"
    return f"${sum(costs):,.2f}" + (f" + {count(unpriced, 'unknown turn')}" if unpriced else "")


def used_agents(state: State) -> bool:
    """Whether there is more to say than that one free search wrote every idea."""
    return len(state.agents) > 1 or any(tally.cost or tally.unpriced for tally in state.agents.values())


def table(state: State) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each agent."""
    header = ["Agent", "Turns", "Failed", "Outages", "Kept", "Discarded", "Crashed", "Caught cheating"]
    rows = []
    for r in records(state):
        counts = (r.turns, r.failures, r.outages, r.keeps, r.discards, r.crashes, r.caught)
        figures = (*counts, r.spending.input_tokens, r.spending.output_tokens)
        cells = ["unknown" if figure is None else f"{figure:,}" for figure in figures]
        cost = dollars([state.agents[r.agent]])
        rows.append([r.agent, *cells, cost, f"{r.seconds / 60:,.1f}"])
    return [*header, "Tokens in", "Tokens out", "Cost", "Minutes"], rows


def _record(agent: str, tally: Tally) -> Record:
    statuses: Counter[str] = Counter()
    for (status, _), trials in tally.verdicts.items():
        statuses[status] += trials
    return Record(
        agent=agent,
        turns=tally.outcomes.total(),
        failures=tally.outcomes["failed"] + tally.outcomes["refused"],
        outages=tally.outcomes["outage"],
        keeps=statuses["keep"],
        discards=statuses["discard"],
        crashes=statuses["crash"],
        caught=sum(trials for (_, ground), trials in tally.verdicts.items() if ground in _CHEATING),
        seconds=tally.seconds,
        spending=Spending(tally.cost, tally.input_tokens, tally.output_tokens),
        unpriced=tally.unpriced,
    )
