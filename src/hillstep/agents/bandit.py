"""Which agent gets the next turn: Thompson sampling on keeps, for what they cost."""

import random
from collections.abc import Sequence
from statistics import fmean

from hillstep.loop.authors import Record

PRIOR_KEEPS, PRIOR_MISSES = 1, 3  # most ideas are not kept
CHEATING = 5  # further misses that an idea counts as, when it is caught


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
