"""`test`, `plot`, `report` and `sample`: what comes out of a run."""

from argparse import Namespace
from pathlib import Path

from hillstep import workspace
from hillstep.cli.printing import Output, block, note, shown
from hillstep.errors import UserError
from hillstep.loop import beginning, holdout, iteration, ledger
from hillstep.loop.run import Run
from hillstep.loop.selection import select
from hillstep.tasks import Compares, Estimate, Samples
from hillstep.text import printable


def test(args: Namespace) -> Output:
    with workspace.lock(args.root):
        selection = select(args.root, args.overrides)
        iteration.recover(selection.existing(), note)
        run = beginning.verify(selection, args.accept_upgrade)
        if not run.state.tests and isinstance(run.task, Compares):
            note("Fitting the final models for the test. That takes much longer than a trial.")
        result = holdout.open_test(run, args.word, args.reopen, args.output)
    trial, tested = result.trial, result.tested
    about = {"run": run.name, "trial": trial.number, "title": trial.idea.title}
    more = {"opening": tested.opening, "predictions": args.output and str(args.output)}
    data = about | {"commit": trial.idea.commit, "metric": run.state.goal.test, "score": tested.score}
    estimates = {each["model"]: _estimate(Estimate(**each)) for each in tested.estimates}
    text = block(about | {run.state.goal.test: tested.score} | estimates | tested.details | more)
    stored = "\nThis is the stored result: the test split was not opened again." if result.stored else ""
    data |= more | {"stored": result.stored, "estimates": tested.estimates}
    return Output(data | {"details": tested.details}, text + stored)


def _estimate(found: Estimate) -> str:
    text = f"{found.score:.4g} (95%: {found.low:.4g} to {found.high:.4g})"
    if found.difference is None:
        return text
    interval = f"{found.difference_low:+.3g} to {found.difference_high:+.3g}"
    return f"{text}; {found.difference:+.3g} from {found.against} ({interval})"


def plot(args: Namespace) -> Output:
    from hillstep.report import figure

    run = _any_run(args)
    return _paths(run, {"figure": figure.save(run, args.output)})


def report(args: Namespace) -> Output:
    run = _any_run(args)
    return _paths(run, write_report(run))


def write_report(run: Run) -> dict[str, Path]:
    from hillstep import report

    ledger.write(run)
    return report.write(run)


def sample(args: Namespace) -> Output:
    run = select(args.root, args.overrides).existing()
    if not isinstance(run.task, Samples):
        raise UserError(f"The task of run {run.name} has no model that writes text. Pick a GPT run with run.name=NAME.")
    if args.tokens < 1 or not args.temperature >= 0:
        raise UserError("--tokens must be 1 or more, and --temperature 0 or more.")
    trial = run.trial(args.trial)
    note(f"run: {run.name}, trial {trial.number}")
    with run.bench(trial) as bench:
        text = run.task.sample(bench, args.word or "", args.tokens, args.temperature, args.seed)
    return Output({"run": run.name, "trial": trial.number, "text": text}, printable(text))


def _any_run(args: Namespace) -> Run:
    selection = select(args.root, args.overrides)
    return selection.run or beginning.draft(selection)


def _paths(run: Run, paths: dict[str, Path]) -> Output:
    data = {"run": run.name} | {name: str(path) for name, path in paths.items()}
    return Output(data, block(data | {name: shown(path) for name, path in paths.items()}))
