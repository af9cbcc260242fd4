"""The report's account of the guards and of calibrations."""

from collections.abc import Iterator
from statistics import fmean

from hillstep import settings
from hillstep.loop import calibration
from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.loop.verdict import Noise
from hillstep.report import wording
from hillstep.report.markup import bullets, plain, table
from hillstep.text import count, number


def blocks(run: Run) -> Iterator[str]:
    state, guards = run.state, settings.guards(run.config)
    if not (guards and state.best):
        return
    rows, observed = [], []
    for name, guard in guards.items():
        read = [trial for trial in state.trials if name in trial.verdict.guards]
        failed = [trial for trial in read if not trial.verdict.guards[name]["passed"]]
        ends = (trial.verdict.guards[name] for trial in (state.keeps[0], state.best))
        values = [number(each["value"]) or ("passed" if each["passed"] else "failed") for each in ends]
        rows.append([name, guard.mode, guard.metric or "exit status", *values, len(read), len(failed)])
        if guard.mode == "observe" and (judged := [trial for trial in read if trial.verdict.against]):
            agreed = sum(trial.kept == trial.verdict.guards[name]["passed"] for trial in judged)
            blocked = [trial.number for trial in failed if trial.kept and trial.verdict.against]
            observed.append(
                f"{name} agreed with the verdict on {agreed} of {count(len(judged), 'trial')}. "
                f"As a hard guard it would have blocked {wording.trials(blocked) if blocked else 'no keep'}."
            )
    yield table(["Guard", "Mode", "Reads", "Baseline", "Best", "Trials read", "Failed"], rows, right=range(3, 7))
    if stopped := [trial.number for trial in state.trials if trial.verdict.ground == "guard"]:
        yield f"Guards blocked {wording.trials(stopped)}."
    if observed:
        yield "An observed guard agrees when it passes a keep or fails a discard."
        yield bullets(map(plain, observed))


def calibrations(state: State) -> Iterator[str]:
    if not state.calibrations:
        return
    rows = [
        [each.trial, len(each.scores), number(fmean(each.scores)), number(Noise.pooled([each.scores]).deviation)]
        for each in state.calibrations
    ]
    yield table(["Trial", "Repeats", f"Mean {state.goal.score}", "Standard deviation"], rows, right=range(4))
    drift = calibration.drift(state.calibrations)
    yield "No trial was calibrated on two days." if drift is None else f"The drift between days is {number(drift)}."
