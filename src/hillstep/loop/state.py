"""Where a run stands: the journal's events, replayed."""

from dataclasses import dataclass
from typing import Any

from hillstep.loop.events import (
    Amended,
    Calibrated,
    Cancelled,
    Event,
    Recorded,
    Restored,
    Started,
    Submitted,
    Tested,
    Turn,
    Upgraded,
    Verdict,
)


@dataclass(frozen=True)
class Trial:
    number: int
    idea: Submitted
    verdict: Verdict
    finished: float
    change: str  # baseline, rewrite, add, prune or refine
    root: int  # the baseline or rewrite that its line of descent starts from

    @property
    def kept(self) -> bool:
        return self.verdict.status == "keep"

    @property
    def score(self) -> float:
        """For trials that are known to have one, such as keeps."""
        assert self.verdict.score is not None
        return self.verdict.score

    def as_dict(self) -> dict[str, Any]:
        """The trial as `--json` prints it."""
        idea = self.idea
        return {
            "trial": self.number,
            "commit": idea.commit,
            "title": idea.title,
            "author": idea.author,
            "parent": idea.parent,
            "root": self.root,
            "change": self.change,
            **vars(self.verdict),
        }


class State:
    def __init__(self, started: Started) -> None:
        self.started = started
        self.goal = started.goal
        self.setup = started.setup
        self.harness = started.harness
        self.trials: list[Trial] = []
        self.keeps: list[Trial] = []
        self.in_flight: dict[int, Submitted] = {}
        self.cancelled: list[Submitted] = []  # since the last verdict
        self.turns: list[Turn] = []
        self.tests: list[Tested] = []
        self.calibrations: list[Calibrated] = []
        self.upgrades: list[int] = []  # how many trials there were at each change of the harness
        self.restored: int | None = None
        self.by_number: dict[int, Trial] = {}

    @property
    def best(self) -> Trial | None:
        """The last keep: the idea to beat."""
        return self.keeps[-1] if self.keeps else None

    @property
    def record_holder(self) -> Trial | None:
        """The keep with the best score ever seen. After a simplification it is not the last keep."""
        return max(self.keeps, key=lambda trial: self.goal.advantage(trial.score, 0), default=None)

    @property
    def next_number(self) -> int:
        return max([0, *self.by_number, *self.in_flight]) + 1

    @property
    def cost(self) -> float:
        """The US dollars that agents are known to have spent."""
        return round(sum(turn.spending.cost or 0 for turn in self.turns), 9)

    def apply(self, event: Event) -> None:
        match event:
            case Submitted():
                self.in_flight[event.trial] = event
            case Recorded():
                self._record(self.in_flight.pop(event.trial), event)
            case Cancelled():
                self.cancelled.append(self.in_flight.pop(event.trial))
            case Turn():
                self.turns.append(event)
            case Restored():
                self.restored = event.trial
            case Tested():
                self.tests.append(event)
            case Calibrated():
                self.calibrations.append(event)
            case Amended():
                self.setup = event.setup
            case Upgraded():
                self.harness = event.harness
                self.upgrades.append(len(self.trials))

    def _record(self, idea: Submitted, event: Recorded) -> None:
        parent = self.by_number.get(idea.parent or 0)
        if parent is None or idea.rewrite:
            change, root = "rewrite" if parent else "baseline", idea.trial
        else:
            before, after = parent.verdict.size, event.verdict.size
            growth = after - before if before and after else 0
            change, root = "add" if growth > 0 else "prune" if growth < 0 else "refine", parent.root
        trial = Trial(idea.trial, idea, event.verdict, event.time, change, root)
        self.trials.append(trial)
        self.by_number[trial.number] = trial
        if trial.kept:
            self.keeps.append(trial)
        self.cancelled.clear()
        self.restored = None
