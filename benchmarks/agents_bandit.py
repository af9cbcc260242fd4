"""Does the choice among agents find the better one? Simulated runs, against taking turns.

python benchmarks/agents_bandit.py [--runs 400] [--turns 100]
"""

import argparse
import random
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from hillstep.agents import roster
from hillstep.loop.authors import Record
from hillstep.loop.events import Spending


@dataclass(frozen=True)
class Simulated:
    keeps: float  # the chance that an idea is kept
    cost: float = 1.0
    cheats: float = 0.0  # the chance that one is caught


CASES = {  # the better agent comes last, so that no tie favours it
    "keeps 10% or 30%": [Simulated(0.1), Simulated(0.3)],
    "keeps 5% or 15%": [Simulated(0.05), Simulated(0.15)],
    "three at 10%, one at 30%": [*[Simulated(0.1)] * 3, Simulated(0.3)],
    "both keep 20%, at $5 or $1": [Simulated(0.2, cost=5), Simulated(0.2)],
    "both keep 20%, one is caught in 20%": [Simulated(0.2, cheats=0.2), Simulated(0.2)],
    "equal (a control)": [Simulated(0.2), Simulated(0.2)],
}


def simulate(agents: list[Simulated], turns: int, rng: random.Random) -> list[Record]:
    names, records = [str(place) for place in range(len(agents))], {}
    counts: dict[str, Counter[str]] = {name: Counter() for name in names}
    for _ in range(turns):
        name = roster.choose(names, list(records.values()), rng)
        agent, own, luck = agents[int(name)], counts[name], rng.random()
        own["keep" if luck < agent.keeps else "caught" if luck > 1 - agent.cheats else "discard"] += 1
        spent = Spending(agent.cost * own.total())
        records[name] = Record(
            name, own.total(), 0, 0, own["keep"], own["discard"], own["caught"], own["caught"], 0, spent, 0
        )
    return [records[name] for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--turns", type=int, default=100)
    args = parser.parse_args()
    print("| Agents | The better one's turns | Runs where it had most | Keeps per dollar, to taking turns |")
    print("|---|--:|--:|--:|")
    for case, agents in CASES.items():
        runs = [simulate(agents, args.turns, random.Random(seed)) for seed in range(args.runs)]
        share = fmean(run[-1].turns / args.turns for run in runs)
        found = fmean(run[-1].turns > max(record.turns for record in run[:-1]) for run in runs)
        everyone = [record for run in runs for record in run]
        ours = sum(record.keeps for record in everyone) / sum(record.spending.cost or 0 for record in everyone)
        in_turn = sum(agent.keeps for agent in agents) / sum(agent.cost for agent in agents)
        print(f"| {case} | {share:.0%} | {found:.0%} | {ours / in_turn:.2f}× |")


if __name__ == "__main__":
    main()
