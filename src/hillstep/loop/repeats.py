"""The verdict where a score is one number: the idea is run again until its own noise is known."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from hillstep.loop import verdict as rules
from hillstep.loop.verdict import Gain, Noise
from hillstep.settings import Autoresearch

PROMISING = 0.75  # the t that earns a second run
CLOSE_CALL = 1.25  # the t that earns a third, rising to twice that for the last
FALSE_KEEPS = 0.003  # the one-sided level of each look at the scores; all looks together stay under 2%
FALSE_KEEPS_IF_NOISIER = 0.0001  # an idea that adds noise to the best's has more chances to look good
MIN_RUNS, MAX_RUNS = 4, 12  # that decide on a keep
FINAL_RUNS = 3  # that then give a keep its score
# Two or three runs can agree by chance, on a coarse scale. Seven coin tosses all come up heads 0.8% of the time.
EXACT_RUNS = MIN_RUNS + FINAL_RUNS
SURPRISE = 4.0  # how many times the final runs may widen the noise before the decision is taken again

Run = Callable[[int], float]  # the score under a seed


def known_noise(settings: Autoresearch, measured: Noise) -> Noise:
    return measured if settings.noise is None else replace(measured, deviation=settings.noise, freedom=math.inf)


def baseline(run: Run, seeds: Callable[[int], int], settings: Autoresearch) -> list[float]:
    scores = [run(seeds(repeat)) for repeat in range(settings.baseline_repeats)]
    while settings.noise is None and len(set(scores)) == 1 and len(scores) < EXACT_RUNS:
        scores.append(run(seeds(len(scores))))
    return scores


@dataclass
class Comparison:
    """One idea against the best, and against the record holder if the idea is simpler."""

    run: Run
    run_best: Run
    seeds: Sequence[int]
    settings: Autoresearch
    noise: Noise  # the run's so far, which holds for the idea only while its own scores bear it out
    advantage: Callable[[float, float], float]
    best: Sequence[float]
    record: Sequence[float] | None
    scores: list[float] = field(default_factory=list)  # those that decide
    final: list[float] = field(default_factory=list)  # taken after the decision to keep, so not flattered by it
    best_moved: bool = False

    def decide(self) -> str:
        """The ground: better, simpler or noise."""
        self.scores.append(self.run(self.seeds[0]))
        if not self.settings.confirm:
            return self._ground()
        ground = self._repeat()
        if ground == "better" and self.settings.noise is None and self.noise.deviation and self._best_has_moved():
            self.best_moved, self.best = True, [self.run_best(seed) for seed in self.seeds[1 : 1 + MIN_RUNS]]
            ground = self._repeat()
        spare = list(self.seeds[MAX_RUNS:])
        while ground != "noise":
            runs = int(self.noise.deviation > 0) if self._given_noise_holds else FINAL_RUNS
            self.final = [self.run(spare.pop()) for _ in range(runs)]
            widened = Noise.pooled([self.scores + self.final]).deviation > SURPRISE * self._own_noise.deviation
            if not widened:
                break
            self.scores, self.final = self.scores + self.final, []
            ground = self._repeat() if len(spare) >= FINAL_RUNS else "noise"
        return ground

    def gain(self, theirs: Sequence[float], ours: Sequence[float] = ()) -> Gain:
        return rules.scalar_gain(ours or self.scores, theirs, *self._noises(theirs), self.advantage)

    def needed(self, theirs: Sequence[float]) -> float:
        """The t that noise alone rarely reaches."""
        ours, others = self._noises(theirs)
        shares = [(ours.deviation**2 / len(self.scores), ours), (others.deviation**2 / len(theirs), others)]
        if not (total := sum(share for share, _ in shares)) and not ours.drift:
            return 1.0  # t is then 0 or infinite, and SciPy takes longer to load than the trial
        from scipy.special import stdtrit

        if ours == others or not total:
            freedom = ours.freedom
        else:  # Welch and Satterthwaite
            spread = sum((share / total) ** 2 / noise.freedom for share, noise in shares if share)
            freedom = 1 / spread if spread else math.inf
        return float(stdtrit(freedom, 1 - (FALSE_KEEPS_IF_NOISIER if self.noisier else FALSE_KEEPS)))

    @property
    def noisier(self) -> bool:
        return self.noise.exceeded_by(self.scores)

    @property
    def _own_noise(self) -> Noise:
        return self.noise.for_idea(self.scores)

    @property
    def _given_noise_holds(self) -> bool:
        return self.settings.noise is not None and not self.noisier

    @property
    def _min_runs(self) -> int:
        if self._given_noise_holds:
            return 2
        # Once an idea has added noise to a score that had none, runs that agree prove less.
        return MAX_RUNS if self.noise.exceeded and not self.noise.deviation else MIN_RUNS

    def _noises(self, theirs: Sequence[float]) -> tuple[Noise, Noise]:
        shared = self._own_noise if self.noise.fits(self.scores) else self.noise
        others = shared if shared.fits(theirs) else Noise.pooled([theirs])
        return self._own_noise, replace(others, drift=self.noise.drift)

    def _repeat(self) -> str:
        while len(self.scores) < MAX_RUNS:
            ground, runs = self._ground(), len(self.scores)
            settled = not self._close() if ground == "noise" else runs >= self._min_runs
            if settled:
                break
            self.scores.append(self.run(self.seeds[runs]))
        return self._ground()

    def _close(self) -> bool:
        runs = len(self.scores)
        bar = CLOSE_CALL * (1 + (runs - 2) / (MAX_RUNS - 3)) if runs > 1 else PROMISING
        if self.noisier and runs < MIN_RUNS:  # so few runs say little of a noise that is new
            bar = 0.0
        may_be_simpler = self.record is not None and self.noisier and self._margin(self.record).t > bar
        return self.gain(self.best).t > bar or may_be_simpler

    def _ground(self) -> str:
        holds_afresh = self.gain(self.best, self.scores[1:]).mean > 0
        if holds_afresh and self.gain(self.best).t >= self.needed(self.best):
            return "better"
        if self.record is None or not rules.no_worse(self.gain(self.record)):
            return "noise"
        # Noise that the idea brings itself must not pass for "no worse".
        return "noise" if self.noisier and self._margin(self.record).t < self.needed(self.record) else "simpler"

    def _margin(self, record: Sequence[float]) -> Gain:
        """By how much the idea clears the most that a simplification may lose."""
        gain = self.gain(record)
        return replace(gain, mean=gain.mean + rules.TOLERANCE)

    def _best_has_moved(self) -> bool:
        """Whether the best, run now, shows half of the gain too, as when the machine is less busy than it was."""
        return self.advantage(self.run_best(self.seeds[0]), fmean([fmean(self.scores), fmean(self.best)])) > 0
