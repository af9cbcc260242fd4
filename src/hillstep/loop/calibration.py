"""Measuring the best again, to learn how far its score moves between seeds, and between days."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from statistics import fmean, variance

from hillstep import sandbox
from hillstep.errors import Crash, UserError
from hillstep.loop import judge, ledger
from hillstep.loop.events import Calibrated
from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.loop.verdict import Noise


def calibrate(run: Run, repeats: int) -> Iterator[float]:
    """Yields each score, and records them once it has them all. It uses neither an iteration nor patience."""
    best, scores = run.trial(), []
    done = sum(len(each.scores) for each in run.state.calibrations)
    try:
        with run.bench(best) as bench, sandbox.scratch_folder() as artifacts:  # the keep's own stay as they are
            candidate = run.task.load(replace(bench, artifacts=artifacts, log=bench.log.with_stem("calibration")))
            for repeat in range(done, done + repeats):
                # The baseline has the first seed of each negative "trial", and no one has the second.
                seed = judge.seeds(run.config["autoresearch"]["seed"], -1 - repeat)[1]
                scores.append(judge.measure(candidate, seed).score)
                yield scores[-1]
    except Crash as crash:
        raise UserError(f"Trial {best.number} failed when it was repeated, so nothing was recorded: {crash}") from crash
    run.fingerprints.verify(run.task, run.config, run.root)
    run.append(Calibrated(trial=best.number, scores=scores))
    run.written.clear()  # an earlier row may have changed
    ledger.write(run)


def noise(state: State) -> Noise:
    """Between seeds, from the trials' repeats and the calibrations."""
    return state.noise.with_repeats(by_day([each for each in state.calibrations if each.time >= state.noise_since]))


def by_day(calibrations: Sequence[Calibrated]) -> list[list[float]]:
    """The scores that one trial got on one day."""
    return [scores for days in _days(calibrations) for scores in days]


def drift(calibrations: Sequence[Calibrated]) -> float | None:
    """The standard deviation of a day's mean, beyond what seeds explain. None until one trial has two days."""
    trials = [days for days in _days(calibrations) if days[1:]]
    if not trials:
        return None
    within = Noise.pooled(scores for days in trials for scores in days).deviation ** 2
    excess = [variance(map(fmean, days)) - within * fmean(1 / len(scores) for scores in days) for days in trials]
    return math.sqrt(max(0.0, fmean(excess, [len(days) - 1 for days in trials])))


def _days(calibrations: Sequence[Calibrated]) -> list[list[list[float]]]:
    """For each trial, the scores of each day."""
    scores: dict[int, dict[date, list[float]]] = defaultdict(lambda: defaultdict(list))
    for each in calibrations:
        scores[each.trial][date.fromtimestamp(each.time)] += each.scores
    return [list(days.values()) for days in scores.values()]
