"""Measures an idea against the best, as often as the rules in `verdict` ask, and gives the verdict."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from hillstep.errors import Crash
from hillstep.loop import repeats
from hillstep.loop import verdict as rules
from hillstep.loop.events import Verdict
from hillstep.loop.verdict import NO_NOISE, Gain, Noise, Pair
from hillstep.sandbox.crashes import Cheat
from hillstep.settings import Autoresearch
from hillstep.tasks import Candidate, Goal, Measurement
from hillstep.text import count

SEEDS_PER_TRIAL = 20
SEEDS_PER_RUN = 1_000_003

Measure = Callable[[Candidate, int], Measurement]


def seeds(run_seed: int, trial: int) -> range:
    """A trial's own seeds, which no other has seen. Those of "trial 0" are shared by the whole run."""
    first = (run_seed * SEEDS_PER_RUN + trial * SEEDS_PER_TRIAL) % 2**31
    return range(first, first + SEEDS_PER_TRIAL)


@dataclass
class Rival:
    """An earlier keep. It is loaded only if it has to be measured again."""

    trial: int
    verdict: Verdict
    load: Callable[[], Candidate]

    @cached_property
    def candidate(self) -> Candidate:
        return self.load()


@dataclass(frozen=True)
class Contest:
    trial: int
    idea: Candidate
    size: int
    goal: Goal
    settings: Autoresearch
    best: Rival | None = None
    record_holder: Rival | None = None  # the best score ever seen, which a simplification must match
    noise: Noise = NO_NOISE  # from all earlier repeats

    def seeds(self, trial: int) -> range:
        return seeds(self.settings.seed, trial)

    @property
    def simpler(self) -> bool:
        return bool(self.best and rules.simpler(self.size, self.best.verdict.size or 0))


def judge(contest: Contest) -> Verdict:
    """Raises `Crash` if the idea cannot be scored."""
    best = contest.best
    if best is None:
        verdict = _baseline(contest)
    elif best.verdict.scores:
        verdict = _by_repeats(contest, best)
    else:
        verdict = _by_pairs(contest, best)
    if verdict.status == "keep":
        verdict = _audit(contest, verdict)
    return replace(verdict, size=contest.size, against=best.trial if best else None)


def measure(candidate: Candidate, seed: int) -> Measurement:
    measurement = candidate.measure(seed)
    score = measurement.score
    if isinstance(score, bool) or not isinstance(score, int | float) or not math.isfinite(score):
        raise Crash(f"the score is {score!r}, not a finite number")
    return measurement


def _gain(verdict: Verdict) -> Gain:
    return Gain(verdict.gain or 0.0, verdict.uncertainty or 0.0)


def _baseline(contest: Contest) -> Verdict:
    first = measure(contest.idea, contest.seeds(0)[0])
    verdict = Verdict("keep", "baseline", "the baseline", score=first.score, details=first.details)
    if first.losses is not None:
        return _scored(contest, verdict, len(rules.SCREEN))
    runs = _Runs(contest.idea, {contest.seeds(0)[0]: first})
    scores = repeats.baseline(runs.score, lambda repeat: contest.seeds(-repeat)[0], contest.settings)
    noise = repeats.known_noise(contest.settings, NO_NOISE.with_repeats([scores])).deviation
    reason = f"the baseline; its score moves by {noise:.2g} between seeds" if noise else "the baseline; it has no noise"
    details = _details(contest, list(runs.measured.values()))
    return replace(verdict, reason=reason, score=rules.average(scores), scores=scores, unbiased=scores, details=details)


def _audit(contest: Contest, verdict: Verdict) -> Verdict:
    audit = contest.idea.audit()
    if audit is None:
        return replace(verdict, validation=None if contest.goal.validation else verdict.score)
    verdict = replace(verdict, validation=audit.score, screened=audit.leak is not None)
    if audit.leak and not contest.best:
        raise Cheat(f"a leak: {audit.leak}. Take the labels out of the idea")
    if audit.leak:
        return replace(verdict, status="discard", ground="leak", reason=f"a leak: {audit.leak}")
    if contest.best and audit.losses is not None and (gain := _gain(verdict)).mean >= rules.VETO_GAIN:
        shown = rules.paired_gain([_pair(audit, contest.best.candidate.audit())])
        if rules.refuted(gain, shown):
            reason = f"it fails on validation: {gain} in cross-validation, but {shown} on the validation rows alone"
            return replace(verdict, status="discard", ground="validation", reason=reason)
    if contest.best and audit.final and (theirs := contest.best.candidate.audit()) and theirs.final:
        return _by_final_model(verdict, rules.paired_gain([(audit.final(), theirs.final())]))
    return verdict


def _by_final_model(verdict: Verdict, gain: Gain) -> Verdict:
    said = f"the final model is {gain}" if gain.mean else "the final model is the same"
    if rules.carries_over(gain, verdict.ground == "simpler"):
        return replace(verdict, reason=f"{verdict.reason}; {said}")
    return replace(verdict, status="discard", ground="final", reason=f"{said}, although the score is {verdict.reason}")


def _verdict(contest: Contest, ground: str, gain: Gain, rival: Rival, remark: str = "") -> Verdict:
    if ground == "simpler":
        assert contest.best
        remark = f", with {contest.size} {contest.goal.size} in place of {contest.best.verdict.size}"
    elif ground == "noise" and gain.t <= -2:
        ground, remark = "worse", ""
    elif ground == "noise":
        remark = remark or ", which is within noise"
    status = "keep" if ground in ("better", "simpler") else "discard"
    if gain.repeats > 1:
        remark = f" over {gain.repeats} repeats{remark}"
    reason = f"{gain} than trial {rival.trial}{remark}" if gain.mean else f"equal to trial {rival.trial}{remark}"
    return Verdict(status, ground, reason, gain=gain.mean, uncertainty=gain.error)


# Tasks with a loss for each row: compare in pairs.


def _pair(ours: Measurement | None, theirs: Measurement | None) -> Pair:
    assert ours and theirs and ours.losses is not None and theirs.losses is not None
    return ours.losses, theirs.losses


def _pairs(contest: Contest, rival: Rival, chosen: Iterable[int], take: Measure = measure) -> Iterator[Pair]:
    return (_pair(take(contest.idea, seed), take(rival.candidate, seed)) for seed in chosen)


def _last_glimpse(candidate: Candidate, seed: int) -> Measurement:
    return list(candidate.glimpses(seed))[-1]


def _by_pairs(contest: Contest, best: Rival) -> Verdict:
    if contest.idea.fingerprint and contest.idea.fingerprint == best.candidate.fingerprint:
        reason = f"the same {contest.goal.size} as trial {best.trial}, once order, constants and copies are set aside"
        return Verdict("discard", "same", reason, score=best.verdict.score, gain=0.0, uncertainty=0.0)
    if verdict := _dropped_on_glimpses(contest, best):
        return verdict
    verdict, screened = _race(contest, best, measure)
    if verdict.status == "discard" and _may_be_simplification(contest, verdict):
        holder, fresh = contest.record_holder or best, contest.seeds(contest.trial)[: rules.NO_WORSE_REPEATS]
        verdict = _as_simplification(contest, rules.paired_gain(list(_pairs(contest, holder, fresh))), holder)
    if verdict.status == "discard":
        return _scored(contest, verdict, screened)
    return _scored(contest, _with_skill(contest, verdict), len(rules.SCREEN))


def _with_skill(contest: Contest, verdict: Verdict) -> Verdict:
    """Where there is nothing to learn, one idea can still beat another, by fitting less of the noise."""
    measured = (measure(contest.idea, seed) for seed in contest.seeds(0)[: len(rules.SCREEN)])
    pairs = [(m.losses, m.uninformed) for m in measured if m.losses is not None and m.uninformed is not None]
    if not pairs or (skill := rules.paired_gain(pairs)).t >= rules.SKILL:
        return verdict
    reason = f"it does not clearly beat a constant prediction ({skill}), so it has learnt nothing that can be shown"
    return Verdict("discard", "noise", reason, gain=0.0, uncertainty=verdict.uncertainty)


def _may_be_simplification(contest: Contest, verdict: Verdict) -> bool:
    return contest.simpler and _gain(verdict).t > rules.CLEAR_LOSS


def _dropped_on_glimpses(contest: Contest, best: Rival) -> Verdict | None:
    """Where a measurement is dear: a clear loser goes at the first sign, and the rest must win a cheaper race first."""
    seed, verdict, difference = contest.seeds(0)[0], None, None
    for ours, theirs in zip(contest.idea.glimpses(seed), best.candidate.glimpses(seed), strict=True):
        gain, difference = rules.paired_gain([_pair(ours, theirs)]), ours.score - theirs.score
        if gain.t <= rules.CLEAR_LOSS:
            verdict = _verdict(contest, "worse", gain, best)
            break
    if difference is None or not (verdict or ours.complete):
        return None
    verdict = verdict or _race(contest, best, _last_glimpse)[0]
    if verdict.status == "keep" or _may_be_simplification(contest, verdict):
        return None
    reason = f"{verdict.reason}; it left the race early, so its score is an estimate"
    score, details = (best.verdict.score or 0.0) + difference, _details(contest, [ours])
    return replace(verdict, reason=reason, score=score, estimated=True, details=details)


def _race(contest: Contest, best: Rival, take: Measure) -> tuple[Verdict, int]:
    """Whether the idea is better, and how many of the shared seeds it was measured on."""
    through, screened = rules.race(_pairs(contest, best, contest.seeds(0), take), rules.SCREEN)
    if not through:
        return _verdict(contest, "noise", screened, best), screened.repeats
    # The best was chosen on the shared seeds and may be lucky or unlucky on them, so both sides start again.
    through, gain = rules.race(_pairs(contest, best, contest.seeds(contest.trial), take), rules.CONFIRMATION)
    if through:
        return _verdict(contest, "better", gain, best, ", confirmed on fresh seeds"), screened.repeats
    verdict = _verdict(contest, "noise", gain, best, " on fresh seeds, which is within noise")
    reason = f"{verdict.reason}; on the seeds behind its score it had looked {screened.mean:.2%} better"
    return replace(verdict, reason=reason), screened.repeats


def _scored(contest: Contest, verdict: Verdict, repeats: int) -> Verdict:
    """The best's score plus the difference on shared seeds. On all of them, that is the idea's own mean."""
    shared = contest.seeds(0)[:repeats]
    ours = [measure(contest.idea, seed) for seed in shared]
    score = fmean(measurement.score for measurement in ours)
    if contest.best:  # also where an upgrade has changed the rows that are scored
        score += (contest.best.verdict.score or 0.0) - fmean(contest.best.candidate.measure(s).score for s in shared)
    return replace(verdict, score=score, details=_details(contest, ours))


def _details(contest: Contest, measurements: Sequence[Measurement]) -> dict[str, Any]:
    """Fractional numbers are averaged over the repeats. Counts and words are the first repeat's."""

    def mean(key: str) -> float:
        values = [each.details[key] for each in measurements if isinstance(each.details.get(key), float)]
        return fmean(values) if len(set(values)) > 1 else values[0]

    first = measurements[0].details
    return {
        key: mean(key) if isinstance(first[key], float) else first[key] for key in first if key != contest.goal.score
    }


def _as_simplification(contest: Contest, gain: Gain, holder: Rival) -> Verdict:
    if rules.no_worse(gain):
        return _verdict(contest, "simpler", gain, holder)
    return _verdict(contest, "noise", gain, holder, ", which is more than a simplification may lose")


# Tasks with one number for a score: measure its noise by repeating.


@dataclass
class _Runs:
    candidate: Candidate
    measured: dict[int, Measurement] = field(default_factory=dict)  # by seed

    def score(self, seed: int) -> float:
        if seed not in self.measured:
            self.measured[seed] = measure(self.candidate, seed)
        return self.measured[seed].score


def _by_repeats(contest: Contest, best: Rival) -> Verdict:
    def run_best(seed: int) -> float:
        try:
            return measure(best.candidate, seed).score
        except Crash as crash:
            raise Crash(f"trial {best.trial}, the best, failed when it was run again to compare: {crash}") from crash

    holder, runs = contest.record_holder or best, _Runs(contest.idea)
    comparison = repeats.Comparison(
        runs.score,
        run_best,
        contest.seeds(contest.trial),
        contest.settings,
        repeats.known_noise(contest.settings, contest.noise),
        contest.goal.advantage,
        best.verdict.scores,
        holder.verdict.scores if contest.simpler else None,
    )
    ground = comparison.decide()
    scores, final, measurements = comparison.scores, comparison.final, list(runs.measured.values())
    moved = "; the best's own score has moved, so it was measured again" if comparison.best_moved else ""
    if ground == "noise":
        gain = comparison.gain(comparison.best)
        needed = comparison.needed(comparison.best) * gain.error if gain.mean > 0 else 0.0
        remark = f", which is within noise: a keep needed {needed:.2%}" if 0 < gain.mean < needed else ""
        if contest.simpler and gain.mean < 0:
            remark = ", which is more than a simplification may lose"
        verdict = _verdict(contest, ground, gain, best, remark)
    else:  # the gain is that between the two scores that are quoted
        rival = holder if ground == "simpler" else best
        theirs = comparison.best if moved and rival is best else rival.verdict.unbiased or rival.verdict.scores
        remark = f", confirmed on {count(len(scores) - 1, 'fresh seed')}" if scores[1:] else ""
        verdict = _verdict(contest, ground, comparison.gain(theirs, final), rival, remark)
    return replace(
        verdict,
        reason=verdict.reason + moved,
        score=rules.average(final or scores),
        scores=scores + final,
        unbiased=final,
        details=_details(contest, measurements[-len(final) :]),
    )
