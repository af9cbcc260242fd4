"""Which agents can take a turn now. It lasts for one command, so running again gives every agent another chance."""

from collections.abc import Iterable
from dataclasses import dataclass

from hillstep.agents.settings import Supervision
from hillstep.loop.events import Turn
from hillstep.text import count

LONGEST_REST = 1800  # seconds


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
