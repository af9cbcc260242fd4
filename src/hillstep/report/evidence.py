"""What the report needs beyond the journal. Whatever cannot be had is named, and the report goes on without it."""

import csv
import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from hillstep import files
from hillstep.errors import Crash, UserError
from hillstep.loop import findings
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.report import changes, checks, narrative, origin, predictions, wording
from hillstep.tasks import Exhibit
from hillstep.tasks.findings import Findings
from hillstep.text import one_line

T = TypeVar("T")


@dataclass(frozen=True)
class Evidence:
    checks: list[checks.Check]
    description: str
    changes: dict[int, changes.Change]  # by trial, each from its own commit
    findings: dict[int, Findings]  # likewise
    best: Findings | None
    test: predictions.TestPredictions | None
    references: dict[str, float]
    exhibits: dict[str, Exhibit]  # by the name of the figure that its curves get
    narrative: narrative.Narrative
    ending: str  # why the search stopped, or that it has not
    gaps: list[str]  # what the report lacks, and why
    origin: origin.Origin | None
    target: str  # whose units the scores have, if they have any
    demo: bool  # the data is in no file of the user's
    digits: int

    def number(self, score: float | None) -> str:
        return "" if score is None else wording.figure(score, self.digits)

    def score(self, trial: Trial) -> str:
        return "≈ " * trial.verdict.estimated + self.number(trial.verdict.score)

    @property
    def units(self) -> str:
        return self.target and f"Errors are in the units of the target, {self.target}."


def target(run: Run) -> str:
    """The target's name, if the run's score is an error in its units."""
    best, is_error = run.state.best, run.state.goal.score.endswith(("_mae", "_rmse"))
    found = findings.read(run, best)[0] if best and is_error else None
    return one_line(found.target, 200) if found else ""


def gather(run: Run, quick: bool) -> Evidence:
    gaps, state = [], run.state

    def attempt(what: str, fetch: Callable[[Run], T], otherwise: T) -> T:
        try:
            return fetch(run)
        except (UserError, Crash, OSError, ValueError, IndexError, csv.Error) as error:
            gaps.append(f"{what} could not be had: {one_line(str(error))}")
            return otherwise

    data = checks.data(run)
    references: dict[str, float] = {}
    exhibits: list[Exhibit] = []
    if state.best and data.outcome != checks.PASSED:
        gaps.append("Reference methods and the task's own exhibits are left out: they need the run's original data.")
    elif state.best:
        references = attempt("The scores of the reference methods", _known_references if quick else _references, {})
        exhibits = [] if quick else attempt("The task's own exhibits", _exhibits, [])
        if quick and not references:
            gaps.append("Any reference methods and exhibits are added when the run ends, or by hillstep report.")
    for keep in [] if quick else state.keeps:
        findings.restored(run, keep)
    best, failure = findings.read(run, state.best) if state.best else (None, "")
    if failure:
        gaps.append(f"The best idea's errors and importances could not be had: {failure}")
    fingerprinted = bool(state.started.inputs) or data.outcome != checks.PASSED  # or else nothing was checked
    return Evidence(
        checks=[data] * fingerprinted + checks.others(run),
        description=_description(run),
        changes=attempt("The hypotheses and diffs in the trials' commits", changes.read, {}),
        findings={t.number: found for t in changes.chosen(state) if (found := findings.read(run, t)[0])},
        best=best,
        test=attempt("The test predictions", predictions.read, None),
        references=references,
        exhibits={f"exhibit-{place}.svg": exhibit for place, exhibit in enumerate(exhibits, start=1)},
        narrative=narrative.read(run),
        ending=attempt("The stop decision", _ending, "Whether a stop rule has been met is unknown"),
        gaps=gaps,
        origin=origin.find(run),
        target=target(run),
        demo=data.outcome == checks.PASSED and run.task.demo,
        digits=wording.digits(state),
    )


def _description(run: Run) -> str:
    try:
        return run.description
    except UserError:  # the task no longer loads, which the first integrity check reports
        return f"The task is {run.state.started.task_name}."


def _references(run: Run) -> dict[str, float]:
    references = run.task.references()
    files.write(run.folder / "references.json", json.dumps(references))
    return references


def _known_references(run: Run) -> dict[str, float]:
    return files.intact(run.folder / "references.json", files.read_json) or {}


def _exhibits(run: Run) -> list[Exhibit]:
    keeps = run.state.keeps
    trials = {"baseline": keeps[0], "best": keeps[-1]} if keeps[1:] else {"best": keeps[0]}
    with ExitStack() as stack:
        return run.task.exhibits({name: stack.enter_context(run.bench(trial)) for name, trial in trials.items()})


def _ending(run: Run) -> str:
    state, decision = run.state, run.decision(after_test=True)  # the rule that was met, rather than the opening
    if decision.stop:
        return f"The search stopped: {decision.reason}"
    if state.tests and state.tests[-1].trials_before == len(state.trials):
        return f"The search ended when the test split was opened, with no stop rule met: {decision.reason}"
    return f"No stop rule has been met: {decision.reason}"
