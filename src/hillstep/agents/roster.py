"""Which agents can take a turn now, and which of them gets it.

A roster lasts for one command, so running again gives every agent another chance. The choice is Thompson sampling on
keeps, for what they cost.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from hillstep.agents.settings import Supervision
from hillstep.loop.authors import Record
from hillstep.loop.events import Turn
from hillstep.text import count

LONGEST_REST = 1800  # seconds
PRIOR_KEEPS, PRIOR_MISSES = 1, 3  # most ideas are not kept
CHEATING = 5  # further misses that an idea counts as, when it is caught


@dataclass
class _Standing:
    failures: int = 0  # in a row
    rest: float = 0  # the length of its latest rest, while an outage lasts
    down_since: float | None = None
    back_at: float = 0
    noticed: float = 0  # when its latest rest began
    spent_on: tuple[int, int | None] | None = None  # as given to `out_of_ideas`
    dismissal: str | None = None


class Roster:
    def __init__(self, agents: Iterable[str], rules: Supervision) -> None:
        self.rules, self.standings = rules, {agent: _Standing() for agent in agents}

    def available(self, best: int, trials: int = 0) -> dict[str, float]:
        """The agents that are still in, each with the time from which it may work."""
        spent = ((best, None), (best, trials))
        return {agent: s.back_at for agent, s in self.standings.items() if not s.dismissal and s.spent_on not in spent}

    def dismissals(self) -> list[str]:
        return [f"{agent} {standing.dismissal}" for agent, standing in self.standings.items() if standing.dismissal]

    def dismiss(self, agent: str, why: str) -> None:
        self.standings[agent].dismissal = why

    def out_of_ideas(self, agent: str, best: int, trials: int | None = None) -> None:
        """It is asked again once there is another best, or more `trials` than now where some are in flight."""
        self.standings[agent].spent_on = best, trials

    def note(self, turn: Turn) -> None:
        standing, rules = self.standings[turn.agent], self.rules
        if turn.outcome == "outage":
            if turn.time - turn.seconds < standing.noticed:  # turns side by side all meet the same outage
                return
            standing.down_since, standing.noticed = standing.down_since or turn.time, turn.time
            give_up_at = standing.down_since + rules.max_wait_hours * 3600
            standing.rest = min(2 * standing.rest, LONGEST_REST) or rules.backoff_seconds
            standing.back_at = min(turn.time + standing.rest, give_up_at)
            if turn.time >= give_up_at:
                standing.dismissal = f"was out of service for all of agent.max_wait_hours ({turn.reason})"
            return
        failures = 0 if turn.outcome == "idea" else standing.failures + 1
        self.standings[turn.agent] = _Standing(failures, dismissal=standing.dismissal if failures else None)
        if failures >= rules.max_failures:
            self.dismiss(turn.agent, f"failed {count(failures, 'turn')} in a row (the last: {turn.reason})")


def choose(agents: Sequence[str], records: Sequence[Record], rng: random.Random) -> str:
    """An agent that has not been tried, or else the one with the most keeps for the price, by one draw for each.

    A turn's price is its own cost plus the mean cost of all agents, since even a free one uses up the run's patience.
    An agent whose cost is unknown is taken to cost that mean.
    """
    by_name = {record.agent: record for record in records}
    for agent in agents:
        if agent not in by_name:
            return agent
    costs = {
        r.agent: r.spending.cost / worked  # an outage costs nothing, and makes no agent cheaper
        for r in records
        if r.spending.cost is not None and (worked := min(r.turns - r.unpriced, r.trials + r.failures))
    }
    mean = (fmean(costs.values()) if costs else 0) or 1

    def draw(agent: str) -> float:
        record = by_name[agent]
        misses = record.trials - record.keeps + record.failures + CHEATING * record.caught
        return rng.betavariate(PRIOR_KEEPS + record.keeps, PRIOR_MISSES + misses) / (costs.get(agent, mean) + mean)

    return max(agents, key=draw)
