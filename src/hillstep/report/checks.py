"""Integrity checks: what a reviewer should know before trusting the result, computed afresh for each report."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop.run import Run
from hillstep.report import wording
from hillstep.text import count

PASSED, NOTE, FAILED = "passed", "disclose", "FAILED"
Finding = tuple[str, str] | None  # an outcome and its detail; None where there is nothing to check yet


@dataclass(frozen=True)
class Check:
    claim: str
    outcome: str
    detail: str


def data(run: Run) -> Check:
    return _checked("The data is unchanged", _data, run)[0]


def others(run: Run) -> list[Check]:
    claims = {
        "Every trial's commit resolves": _commits,
        "hillstep's code is unchanged": _harness,
        "One version of hillstep scored every trial": _upgrades,
        "Ideas were confined by the kernel": _confinement,
        "The result holds no labels": _leaks,
        "No search has used a test row": _searched_before,
        "The test rows are independent of the fitted rows": _relatives,
        "The related data has no test row": _related,
        "This run opened the test split at most once": _openings_here,
        "No other run opened this test split": _openings_elsewhere,
        "No trial was made after an opening": _trials_after_test,
        "The tested trial is the best": _tested_best,
    }
    return [check for claim, examine in claims.items() for check in _checked(claim, examine, run)]


def _checked(claim: str, examine: Callable[[Run], Finding], run: Run) -> list[Check]:
    try:
        finding = examine(run)
    except (UserError, OSError) as error:
        finding = FAILED, f"This could not be confirmed. {error}"
    return [Check(claim, *finding)] if finding else []


def _data(run: Run) -> Finding:
    if changed := run.fingerprints.changed_inputs(run.task, run.config, run.root):
        return FAILED, f"{', '.join(changed)} changed after the run began. The scores here are of the original."
    return PASSED, f"{count(len(run.fingerprints.inputs), 'fingerprint')} as at the start of the run."


def _commits(run: Run) -> Finding:
    trials = run.state.trials
    if not trials:
        return None
    missing = set(run.history.missing([trial.idea.commit for trial in trials]))
    if lost := [trial.number for trial in trials if trial.idea.commit in missing]:
        return FAILED, f"history.git has no commit for {wording.trials(lost)}."
    return PASSED, f"{count(len(trials), 'commit')} found in history.git."


def _harness(run: Run) -> Finding:
    if files.code_digest() != run.state.harness.code:
        return NOTE, (
            f"This report was built by other code ({files.code_digest()[:12]}) than the run's "
            f"({run.state.harness.code[:12]}). The trials' scores are as recorded; reference scores are this code's."
        )
    return PASSED, "This report was built by the code that the run has on record."


def _upgrades(run: Run) -> Finding:
    if upgrades := run.state.upgrades:
        when = ", ".join(f"after {count(trials, 'trial')}" for trials in upgrades)
        return NOTE, f"{count(len(upgrades), 'upgrade')} accepted: {when}. Scores across an upgrade may not compare."
    return (PASSED, "No upgrade was accepted.") if run.state.trials else None


def _confinement(run: Run) -> Finding:
    """A trial that crashed, or that was known to equal the best without a fit, has no measurement to record it."""
    measured = [
        trial for trial in run.state.trials if trial.verdict.status != "crash" and trial.verdict.ground != "same"
    ]
    if not measured:
        return None
    kinds = defaultdict(list)
    for trial in measured:
        kinds[trial.verdict.details.get("confinement")].append(trial.number)
    detail = f"Landlock confined {len(kinds.pop('landlock', [])):,} of {count(len(measured), 'measured trial')}."
    names = {"portable": "Only the portable guard, which catches honest mistakes", None: "No confinement on record"}
    names["none"] = "Not confined, for want of Landlock"
    for kind, numbers in kinds.items():
        detail += f" {names.get(kind, kind)}: {wording.trials(numbers)}."
    return NOTE if kinds else PASSED, detail


def _leaks(run: Run) -> Finding:
    """The result is the best idea. Only some tasks have labels that an idea could hold."""
    state = run.state
    if not (state.best and state.goal.validation and not state.best.verdict.scores):
        return None
    leaks = [trial.number for trial in state.trials if trial.verdict.ground == "leak"]
    caught = f" Labels were found in {wording.trials(leaks)}, which played no part in the result." if leaks else ""
    if state.best.verdict.screened:
        return PASSED, f"The best idea's files list no labels, and none of its features gives them back.{caught}"
    return NOTE, f"Trial {state.best.number} was not searched for labels when it was kept.{caught}"


def _searched_before(run: Run) -> Finding:
    return _test_rows(
        run,
        "test_rows_searched_before",
        "No run in the workspace had one among its training or validation rows.",
        "were training or validation rows of another run in the workspace. If that run shaped this idea, the test "
        "score is too good.",
    )


def _relatives(run: Run) -> Finding:
    return _test_rows(
        run,
        "test_rows_with_fitted_relatives",
        "No test row shares its group with a fitted row.",
        "have a relative among the fitted rows, such as a member of the same doping series. Expect larger errors on "
        "rows that have none.",
    )


def _related(run: Run) -> Finding:
    return _test_rows(
        run,
        "test_rows_in_related_data",
        "No test row is in the related data.",
        "are in the related data too. If a property there follows the target, expect larger errors on "
        "materials that it lacks.",
    )


def _test_rows(run: Run, key: str, clean: str, otherwise: str) -> Finding:
    details = run.state.tests[-1].details if run.state.tests else {}
    if key not in details:
        return None
    return (
        (NOTE, f"{details[key]:,} of {details['test_rows']:,} test rows {otherwise}")
        if details[key]
        else (PASSED, clean)
    )


def _openings_here(run: Run) -> Finding:
    tested = [test.trial for test in run.state.tests]
    if tested[1:]:
        return FAILED, f"It was opened {len(tested)} times, for {wording.trials(tested)}. Publish every score."
    return PASSED, f"It was opened once, for trial {tested[0]}." if tested else "It has not been opened."


def _openings_elsewhere(run: Run) -> Finding:
    tests = run.state.tests
    if not tests:
        return None
    splits = {test.split for test in tests}
    runs = [each for each in Run.all(run.root) if each.name != run.name]
    names = [each.name for each in runs for test in each.state.tests if test.split in splits]
    total = max(len(tests) + len(names), *(test.opening for test in tests))  # a run may have been deleted since
    opened = {each.name for each in runs if each.state.tests} - set(names)
    shared = {name: rows for test in tests for name, rows in test.shared.items() if name in opened}
    if shared and total == len(tests):
        listed = ", ".join(f"{count(rows, 'row')} by {name}" for name, rows in shared.items())
        return NOTE, f"Some of its rows were opened as part of another test split: {listed}."
    if total == len(tests):
        return PASSED, "No other journal in the workspace has its fingerprint."
    who = ", ".join(dict.fromkeys(names)) or "a run that is no longer there"
    return NOTE, (
        f"The workspace's runs opened it {total} times in all; also by {who}. "
        f"This run's first was opening number {tests[0].opening}."
    )


def _trials_after_test(run: Run) -> Finding:
    state = run.state
    if not state.tests:
        return None
    if later := state.trials[state.tests[0].trials_before :]:
        kept = [trial.number for trial in later if trial.kept]
        return FAILED, (
            f"{count(len(later), 'trial')} came after the test score was known, and may have been steered by it. "
            f"Kept among them: {wording.trials(kept) if kept else 'none'}."
        )
    return PASSED, "The search had ended by then."


def _tested_best(run: Run) -> Finding:
    tested, best = [test.trial for test in run.state.tests], run.state.best
    if not (tested and best):
        return None
    if others := sorted(set(tested) - {best.number}):
        untested = "" if best.number in tested else ", which has no test score"
        return NOTE, f"The test split scored {wording.trials(others)}. The best is trial {best.number}{untested}."
    return PASSED, f"Both are trial {best.number}."
