"""Where a run stands: the journal's events, replayed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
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
from hillstep.loop.verdict import NO_NOISE, Gain, average

RESEARCHER = "researcher"  # the author of an idea that came through `train`
OFFERS = 3  # of each kind, for combining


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


@dataclass
class Tally:
    """What one author has done so far. None is unknown."""

    outcomes: Counter[str] = field(default_factory=Counter)  # of its turns
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)  # its trials' statuses and grounds
    seconds: float = 0.0
    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    unpriced: int = 0  # turns whose cost is unknown


class State:
    """Whatever each trial asks of it is kept up to date as events arrive, so that asking costs the same in any run."""

    def __init__(self, started: Started) -> None:
        self.started = started
        self.goal = started.goal
        self.setup = started.setup
        self.harness = started.harness
        self.trials: list[Trial] = []  # in the order of their verdicts, which need not be that of their numbers
        self.keeps: list[Trial] = []
        self.in_flight: dict[int, Submitted] = {}
        self.cancelled: list[Submitted] = []  # and not tried since
        self.turns: list[Turn] = []
        self.tests: list[Tested] = []
        self.calibrations: list[Calibrated] = []
        self.upgrades: list[int] = []  # how many trials there were at each change of the harness
        self.restored: int | None = None
        self.by_number: dict[int, Trial] = {}
        self.by_code: dict[tuple[str, int | None], Trial] = {}  # the last with this code against this best
        self.digests: set[str] = set()  # of every trial's files
        self.tallies: dict[str, Tally] = defaultdict(Tally)  # by author
        self.agents: dict[str, Tally] = {}  # those who have had a turn, in the order in which they began
        self.record_holder: Trial | None = None  # the best score ever seen. After a simplification, not the last keep
        self.noise = NO_NOISE  # the best's, pooled with that of the trials whose repeats are like it
        self.noise_since = 0.0  # when a keep with another noise last made all earlier repeats irrelevant
        self.idle = 0  # trials since the last keep
        self.last_turn = 0
        self._highest = 0
        self._ranks: dict[int | None, int] = {}  # each keep's place among the keeps
        self._near: list[tuple[int, float, int]] = []  # the most promising: the best's rank, the gain, the trial
        self._overtaken: list[tuple[int, float, int]] = []

    @property
    def best(self) -> Trial | None:
        """The last keep: the idea to beat."""
        return self.keeps[-1] if self.keeps else None

    @property
    def near_misses(self) -> list[Trial]:
        """Gains too small to keep, the most promising last. Recent ones count first: a keep may hold an old one."""
        return [self.by_number[number] for *_, number in self._near]

    @property
    def overtaken(self) -> list[Trial]:
        """Ideas that beat their own parents, but that the best was not built on, the most promising last."""
        return [self.by_number[number] for *_, number in self._overtaken]

    @property
    def next_number(self) -> int:
        """Numbers have gaps where a trial was cancelled while a later one went on."""
        return max([self._highest, *self.in_flight]) + 1

    @property
    def cost(self) -> float:
        """The US dollars that agents are known to have spent."""
        return round(sum(tally.cost or 0 for tally in self.agents.values()), 9)

    def apply(self, event: Event) -> None:
        match event:
            case Submitted():
                self.in_flight[event.trial] = event
            case Recorded():
                self._record(self.in_flight.pop(event.trial), event)
            case Cancelled():
                self.cancelled.append(self.in_flight.pop(event.trial))
            case Turn():
                self._turn(event)
            case Restored():
                self.restored = event.trial
            case Tested():
                self.tests.append(event)
            case Calibrated():
                self.calibrations.append(event)
                self._rescore(self.by_number[event.trial], event.scores)
            case Amended():
                self.setup = event.setup
            case Upgraded():
                self.harness = event.harness
                self.upgrades.append(len(self.trials))

    def _record(self, idea: Submitted, event: Recorded) -> None:
        parent, verdict = self.by_number.get(idea.parent or 0), event.verdict
        if parent is None or idea.rewrite:
            change, root = "rewrite" if parent else "baseline", idea.trial
        else:
            before, after = parent.verdict.size, verdict.size
            growth = after - before if before and after else 0
            change, root = "add" if growth > 0 else "prune" if growth < 0 else "refine", parent.root
        trial = Trial(idea.trial, idea, verdict, event.time, change, root)
        self.trials.append(trial)
        self.by_number[trial.number] = trial
        self.by_code[idea.code, verdict.against] = trial
        self.digests.add(idea.files)
        self.tallies[idea.author].verdicts[verdict.status, verdict.ground] += 1
        self._highest = max(self._highest, trial.number)
        self.idle += 1
        if trial.kept and not self.noise.fits(verdict.scores):
            self.noise_since = event.time
        self.noise = self.noise.after(verdict.scores, trial.kept)
        if verdict.status == "keep":
            self._keep(trial)
        elif verdict.over_parent is not None:
            _offer(self._overtaken, (len(self.keeps), verdict.over_parent, trial.number))
        elif verdict.ground == "noise" and (verdict.gain or 0) > 0:
            _offer(self._near, (self._ranks.get(verdict.against, 0), verdict.gain or 0, trial.number))
        if self.cancelled:  # a person's own trial moves on from all of them
            by_an_agent = idea.author != RESEARCHER
            self.cancelled = [each for each in self.cancelled if by_an_agent and each.files != idea.files]
        self.restored = None

    def _keep(self, trial: Trial) -> None:
        since = self._ranks.get(trial.idea.parent)
        if since and trial.idea.author != RESEARCHER:  # the keeps since its parent are not in its code
            for missed in self.keeps[since:]:
                _offer(self._overtaken, (len(self.keeps) + 1, missed.verdict.gain or 0, missed.number))
            self._overtaken = [each for each in self._overtaken if each[2] != trial.idea.parent]
        self.keeps.append(trial)
        self._ranks[trial.number], self.idle = len(self.keeps), 0
        if self.record_holder is None or self.goal.advantage(trial.score, self.record_holder.score) > 0:
            self.record_holder = trial

    def _rescore(self, trial: Trial, scores: list[float]) -> None:
        """A keep's scalar score is the mean of all its runs that had no part in keeping it."""
        verdict, rival = trial.verdict, self.by_number.get(trial.verdict.against or 0)
        if not verdict.scores:
            return
        unbiased = [*(verdict.unbiased if rival else verdict.scores), *scores]
        if (score := average(unbiased)) != verdict.score and rival:
            gain = Gain(self.goal.advantage(score, rival.score) / (abs(rival.score) or 1.0), 0.0)
            reason = f"kept as {verdict.ground}; after calibration it is {gain} than trial {rival.number}"
            verdict = replace(verdict, gain=gain.mean, reason=reason)
        validation = verdict.validation if self.goal.validation else score
        verdict = replace(
            verdict, score=score, validation=validation, scores=verdict.scores + scores, unbiased=unbiased
        )
        self.by_number[trial.number] = rescored = replace(trial, verdict=verdict)
        self.by_code[trial.idea.code, verdict.against] = rescored
        for trials in (self.trials, self.keeps):
            trials[trials.index(trial)] = rescored
        self.record_holder = max(self.keeps, key=lambda keep: self.goal.advantage(keep.score, 0))

    def _turn(self, turn: Turn) -> None:
        self.turns.append(turn)
        self.last_turn = max(self.last_turn, turn.number or len(self.turns))
        tally = self.agents[turn.agent] = self.tallies[turn.agent]
        tally.outcomes[turn.outcome] += 1
        tally.seconds += turn.seconds
        spent = turn.spending
        if spent.cost is None:
            tally.unpriced += 1
        else:
            tally.cost = (tally.cost or 0) + spent.cost
        if spent.input_tokens is not None:
            tally.input_tokens = (tally.input_tokens or 0) + spent.input_tokens
        if spent.output_tokens is not None:
            tally.output_tokens = (tally.output_tokens or 0) + spent.output_tokens


def _offer(offers: list[tuple[int, float, int]], new: tuple[int, float, int]) -> None:
    offers[:] = sorted([*(each for each in offers if each[2] != new[2]), new])[-OFFERS:]
