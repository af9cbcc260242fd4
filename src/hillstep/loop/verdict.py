"""The rules that tell a gain from noise. Pure functions; docs/verdict.md gives their measured error rates."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

Pair = tuple["np.ndarray", "np.ndarray"]  # the idea's losses and its rival's, unit by unit, under one seed

# After each further repeat: the t at or below which an idea is out, and the t from which it is through.
# No idea is through the screen early: a keep's score is the mean of all three, so that one lucky seed cannot guard it.
SCREEN = ((-1.5, math.inf), (-0.25, math.inf), (0.75, 0.75))
CONFIRMATION = ((-0.5, 3.5), (0.5, 3.0), (1.0, 2.5), (1.25, 2.25), (1.5, 2.25), (2.0, 2.0))
CLEAR_LOSS = -3.0  # the t at which any one look is enough, even for a simpler idea

SIMPLER = 0.9  # the largest share of the best's size that counts as clearly simpler
TOLERANCE = 0.005  # the most that a simplification may lose, however noisy the score
NO_WORSE_REPEATS = 3

SKILL = 2.5  # the t by which a keep must beat a prediction that uses no input
FEW_UNITS = 200  # below this many, an estimated standard error is itself uncertain
CARRIED = 0.5  # the t by which a keep must lower the delivered model's loss too
VETO_GAIN = 0.05  # the least gain in cross-validation that validation can veto

# For scalar scores: the standard errors, of the logarithm of a ratio of variances, from which a noise is another.
NOISIER, QUIETER = 1.5, 3.0


@dataclass(frozen=True)
class Gain:
    """An improvement and its standard error, both as shares of the rival's error or score."""

    mean: float
    error: float
    repeats: int = 1

    @property
    def t(self) -> float:
        if self.error:
            return self.mean / self.error
        return math.copysign(math.inf, self.mean) if self.mean else 0.0

    def __str__(self) -> str:
        direction = "better" if self.mean >= 0 else "worse"
        return f"{abs(self.mean):.2%}{f' ± {self.error:.2%}' if self.error else ''} {direction}"


def paired_gain(pairs: Sequence[Pair]) -> Gain:
    """Repeats are averaged within each unit first. That shrinks the seeds' noise, but not the sample's."""
    import numpy as np

    ours, theirs = np.mean(pairs, axis=0)
    scale = theirs.mean() or ours.mean() or 1.0
    differences = (theirs - ours) / scale
    if np.abs(differences).max() < 1e-9:  # rounding, not evidence
        return Gain(0.0, 0.0)
    units = len(differences)
    error = differences.std(ddof=1) / math.sqrt(units) if units > 1 else math.inf
    if 1 < units < FEW_UNITS:  # widened by Student's law, so that two standard errors mean what they do on many units
        from scipy.special import ndtr, stdtrit

        error *= stdtrit(units - 1, ndtr(2)) / 2
    return Gain(float(differences.mean()), float(error), len(pairs))


def race(pairs: Iterable[Pair], bounds: Sequence[tuple[float, float]]) -> tuple[bool, Gain]:
    """Takes repeats one by one, and no more than it needs. Returns whether the idea is through, and its gain."""
    seen = []
    for (out, through), pair in zip(bounds, pairs, strict=False):
        seen.append(pair)
        gain = paired_gain(seen)
        if not out < gain.t < through:
            break
    return gain.t >= through, gain


def simpler(size: int, best_size: int) -> bool:
    return size <= SIMPLER * best_size


def no_worse(gain: Gain) -> bool:
    return gain.mean >= -min(gain.error, TOLERANCE)


def carries_over(final: Gain, simplification: bool) -> bool:
    """Whether the model that is delivered bears out a keep. The search model has already told it from noise."""
    return no_worse(final) if simplification else final.t >= CARRIED


def refuted(cross_validation: Gain, validation: Gain) -> bool:
    """A large gain of which validation shows next to nothing, by more than chance explains."""
    claimed, shown = cross_validation.mean, validation.mean
    beyond_chance = claimed - shown > 2.5 * math.hypot(cross_validation.error, validation.error)
    return claimed >= VETO_GAIN and shown < claimed / 4 and beyond_chance


@dataclass(frozen=True)
class Noise:
    """How far a scalar score moves between seeds."""

    deviation: float
    freedom: float  # degrees of freedom behind the estimate
    drift: float = 0.0  # between days, where `hillstep calibrate` has measured it. Repeats do not average it away
    exceeded: bool = False  # an idea has been noisier than this, so others may be

    @classmethod
    def pooled(cls, repeats: Iterable[Sequence[float]]) -> "Noise":
        """From every idea that was scored more than once."""
        repeats = [scores for scores in repeats if len(scores) > 1]
        freedom = sum(len(scores) - 1 for scores in repeats)
        squares = sum((score - fmean(scores)) ** 2 for scores in repeats if len(set(scores)) > 1 for score in scores)
        return cls(math.sqrt(squares / freedom), freedom)

    def with_repeats(self, repeats: Iterable[Sequence[float]]) -> "Noise":
        """What pooling would give over these repeats and those behind this estimate."""
        if not (repeats := [scores for scores in repeats if scores[1:]]):
            return self
        if math.isinf(self.freedom):  # it was given, not estimated
            return self
        more = Noise.pooled(repeats)
        squares, freedom = sum(each.deviation**2 * each.freedom for each in (self, more)), self.freedom + more.freedom
        return replace(self, deviation=math.sqrt(squares / freedom), freedom=freedom)

    def exceeded_by(self, scores: Sequence[float]) -> bool:
        return bool(scores[1:]) and Noise.pooled([scores]).deviation > self.deviation * self._factor(scores, NOISIER)

    def fits(self, scores: Sequence[float]) -> bool:
        """Whether an idea's scores may have this noise. Fewer than four can lie close together by chance."""
        quieter = scores[3:] and Noise.pooled([scores]).deviation * self._factor(scores, QUIETER) < self.deviation
        return not (quieter or self.exceeded_by(scores))

    def for_idea(self, scores: Sequence[float]) -> "Noise":
        """Pooled with this estimate if the scores fit it, and otherwise from them alone."""
        return (self if self.fits(scores) else Noise(0.0, 0, self.drift)).with_repeats([scores])

    def after(self, scores: Sequence[float], kept: bool) -> "Noise":
        """The run's noise is the best's, so a discard with another noise leaves it as it is."""
        if kept or self.fits(scores):
            return self.for_idea(scores)
        return replace(self, exceeded=self.exceeded or self.exceeded_by(scores))

    def _factor(self, scores: Sequence[float], errors: float) -> float:
        return math.exp(errors * math.sqrt(2 / (len(scores) - 1) + 2 / (self.freedom or 1)) / 2)


NO_NOISE = Noise(0.0, 0)  # before anything has been repeated


def scalar_gain(
    ours: Sequence[float],
    theirs: Sequence[float],
    our_noise: Noise,
    their_noise: Noise,
    advantage: Callable[[float, float], float],
) -> Gain:
    scale = abs(average(theirs)) or 1.0
    errors = our_noise.deviation / math.sqrt(len(ours)), their_noise.deviation / math.sqrt(len(theirs))
    error = math.hypot(*errors, our_noise.drift, their_noise.drift)
    return Gain(advantage(average(ours), average(theirs)) / scale, error / scale)


def average(scores: Sequence[float]) -> float:
    """Scores that agree give exactly that score. A rounding error would pass for a gain, where there is no noise."""
    return float(scores[0]) if len(set(scores)) == 1 else fmean(scores)
