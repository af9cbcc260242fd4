"""What the report needs beyond the journal. Whatever cannot be had is named, and the report goes on without it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from hillstep.errors import Crash, UserError
from hillstep.loop import idea
from hillstep.loop.idea import Notes
from hillstep.loop.run import Run
from hillstep.report import checks, narrative
from hillstep.tasks import Exhibit
from hillstep.text import one_line

T = TypeVar("T")


@dataclass(frozen=True)
class Evidence:
    checks: list[checks.Check]
    notes: dict[int, Notes]  # by trial, each from its own commit
    references: dict[str, float]
    exhibits: dict[str, Exhibit]  # by the name of the image that its curves get
    narrative: narrative.Narrative
    ending: str  # why the search stopped, or that it has not
    gaps: list[str]  # what the report lacks, and why


def gather(run: Run) -> Evidence:
    gaps = []

    def attempt(what: str, fetch: Callable[[Run], T], otherwise: T) -> T:
        try:
            return fetch(run)
        except (UserError, Crash, OSError) as error:
            gaps.append(f"{what} could not be had: {one_line(str(error))}")
            return otherwise

    data = checks.data(run)
    references: dict[str, float] = {}
    exhibits: list[Exhibit] = []
    if run.state.best and data.outcome == checks.PASSED:
        references = attempt("The scores of the reference methods", lambda run: run.task.references(), references)
        exhibits = attempt("The task's own exhibits", _exhibits, exhibits)
    elif run.state.best:
        gaps.append("Reference methods and the task's own exhibits are left out: they need the run's original data.")
    return Evidence(
        checks=[data, *checks.others(run)],
        notes=attempt("The hypotheses in the trials' commits", _notes, {}),
        references=references,
        exhibits={f"exhibit-{place}.png": exhibit for place, exhibit in enumerate(exhibits, start=1)},
        narrative=narrative.read(run),
        ending=attempt("The stop decision", _ending, "Whether a stop rule has been met is unknown"),
        gaps=gaps,
    )


def _notes(run: Run) -> dict[int, Notes]:
    commits = {trial.number: trial.idea.commit for trial in run.state.trials}
    if not commits:
        return {}
    missing = set(run.history.missing(list(commits.values())))
    commits = {number: commit for number, commit in commits.items() if commit not in missing}
    contents = run.history.read_each(list(commits.values()), idea.NOTES)
    return dict(zip(commits, map(Notes.parse, contents), strict=True))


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
