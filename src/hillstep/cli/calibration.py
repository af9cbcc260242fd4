"""`calibrate`: how far the best's score moves when nothing has changed."""

from argparse import Namespace
from statistics import fmean

from hillstep import workspace
from hillstep.cli.printing import Output, block, note
from hillstep.errors import UserError
from hillstep.loop import beginning, calibration, iteration
from hillstep.loop.selection import select
from hillstep.text import number

MAX_REPEATS = 1000


def calibrate(args: Namespace) -> Output:
    if not 2 <= args.repeats <= MAX_REPEATS:
        raise UserError(f"--repeats is {args.repeats}. It must be from 2 to {MAX_REPEATS}.")
    with workspace.lock(args.root):
        selection = select(args.root, args.overrides)
        iteration.recover(selection.existing(), note)
        run = beginning.verify(selection)
        for place, score in enumerate(calibration.calibrate(run, args.repeats), start=1):
            note(f"{place} of {args.repeats}: {number(score)}")
    state, best = run.state, run.trial()
    scores, drift = state.calibrations[-1].scores, calibration.drift(state.calibrations)
    values = {
        "run": run.name,
        "trial": best.number,
        "repeats": len(scores),
        "mean": fmean(scores),
        "score": best.score,
        "noise": calibration.noise(state).deviation,
        "drift": drift,
    }
    if not best.verdict.scores:
        effect = "This task's verdict compares in pairs, on the same seeds, so it needs neither figure."
    elif run.config["autoresearch"]["noise"] is not None:
        effect = "Verdicts go on using autoresearch.noise, and add the drift."
    else:
        effect = "This is the trial's score from now on, and verdicts use this noise."
    unknown = drift is None and best.verdict.scores
    advice = " Calibrate the same best on another day to measure drift." if unknown else ""
    return Output(values | {"scores": scores}, f"{block(values)}\n{effect}{advice}")
