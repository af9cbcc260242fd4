"""`train` and `run`: the commands that try ideas."""

import sys
import tempfile
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from hillstep import workspace
from hillstep.cli import results
from hillstep.cli.printing import Output, agents_data, block, cost, log_tail, note, shown, table_header, verdict_block
from hillstep.errors import Crash, UserError
from hillstep.loop import beginning, holdout, idea, iteration, working
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.loop.selection import Selection, select
from hillstep.loop.state import Trial
from hillstep.tasks import Bench
from hillstep.text import count, number, one_line

LONG_SECONDS = 45  # a trial that may outlast the patience of an agent's shell


class Stopped(UserError):
    decision = "STOP"


def train(args: Namespace) -> Output:
    if args.check:
        return _check(select(args.root, args.overrides))
    with workspace.lock(args.root):
        selection = select(args.root, args.overrides)
        if selection.run and (trial := iteration.recover(selection.run, note)):
            if selection.run.state.best and working.has_untried_edits(selection.run, selection.run.standing()):
                note("Your later edits have not been tried yet: run the command again.")
            return verdict_output(selection.run, trial)
        run, standing = open_run(selection, args)
        if (decision := run.decision(args.after_test)).stop:
            ways = "" if run.state.tests else "End it with `hillstep test`, or change the stop rule to go on. "
            raise Stopped(f"Run {run.name} has stopped: {decision.reason}. {ways}`hillstep new` starts another run.")
        files = idea.with_hypothesis(standing, args.message) if args.message is not None else standing
        notes = iteration.admit(run, files, args.again)
        if selection.run is None:
            _begin(run, files)
        elif files != standing and not run.state.trials:  # an idea.md that no trial holds may be the user's own
            working.replace(run, files)
        elif files != standing:
            run.editable.write(run.root, files)
        trial_number = iteration.submit(run, files, notes)
        if (seconds := iteration.expected_seconds(run)) > LONG_SECONDS:
            note(
                f"Trial {trial_number} should take about {seconds:.0f} s, and longer if it is good. It goes on if this "
                "command is killed: run the command again to wait for the verdict. Ctrl-C cancels it."
            )
        return verdict_output(run, iteration.finish(run, trial_number))


def run(args: Namespace) -> Output:
    from hillstep.agents.driver import Driver
    from hillstep.agents.team import make_team
    from hillstep.cli.live import watch
    from hillstep.report.refresh import refreshing

    progress = sys.stderr if args.json else sys.stdout
    with workspace.lock(args.root):
        selection = select(args.root, args.overrides)
        if selection.run:  # the driver takes several trials on itself, so that free workers need not wait for them
            iteration.recover(selection.run, note, in_flight=len(selection.run.state.in_flight) <= 1)
        run, standing = open_run(selection, args)
        team = make_team(run)
        if selection.run is None:
            idea.checked_notes(standing, run.editable.prefix)
            _begin(run, standing)
        beginning.adopt(run)
        if run.state.best:
            working.put_back_best(run, run.state.best)  # another run may have used the folder since
        so_far = f" Resuming after {count(len(run.state.trials), 'trial')}." if run.state.trials else ""
        so_far += f" {count(len(run.state.in_flight), 'trial')} in flight." if run.state.in_flight else ""
        heading = block({"run": run.name, "live_report": shown(run.folder / "report.html")})
        print(f"{heading}\n{one_line(run.description)}{so_far}\n\n{table_header(run)}", file=progress, flush=True)
        driver = Driver(run, team, args.after_test)
        with refreshing(run), closing(driver.drive()) as steps:
            watch(run, steps, progress, name_authors=len(team.agents) > 1)
        print(file=progress)
        return _conclude(run, args, driver.troubles)


def open_run(selection: Selection, args: Namespace) -> tuple[Run, Files]:
    """The run, drafted if it is new, and the idea that is waiting for it."""
    run = beginning.verify(selection, args.accept_upgrade) if selection.run else beginning.draft(selection)
    iteration.check_launcher(run)
    return run, run.standing() if selection.run else beginning.baseline(run)


def _begin(run: Run, first_idea: Files) -> None:
    standing = run.standing()
    replaced = standing and idea.code_digest(standing) != idea.code_digest(first_idea)
    beginning.begin(run, first_idea)
    note(f"Starting run {run.name}" + (", from the shipped idea: the last run keeps its own." if replaced else "."))
    for warning in run.state.started.warnings:
        note(f"warning: {one_line(warning)}")


def verdict_output(run: Run, trial: Trial) -> Output:
    decision = run.decision()
    lines = [verdict_block(run, trial)]
    if run.state.best and not trial.kept:
        lines.append(
            f"The best is still trial {run.state.best.number}; `hillstep restore {trial.number}` has this one."
        )
    data = {"run": run.name, **trial.as_dict(), "decision": decision.word, "decision_reason": decision.reason}
    return Output(data, "\n".join([*lines, block({"progress": decision.reason}), decision.word]))


def _check(selection: Selection) -> Output:
    run = selection.run or beginning.draft(selection)
    files = run.standing() if selection.run else beginning.baseline(run)
    with tempfile.TemporaryDirectory(prefix="hillstep-") as folder:
        code, artifacts, log, shared = (Path(folder).resolve() / n for n in ("idea", "artifacts", "idea.log", "shared"))
        bench = Bench(code, artifacts, log, run.shared if run.state.best else shared, baseline=not run.state.best)
        artifacts.mkdir()
        idea.export(code, files)
        try:
            data = {"run": run.name, "check": "passed", **run.task.check(bench)}
        except Crash as crash:
            raise UserError(f"The check failed: {one_line(str(crash))}{log_tail(bench.log)}") from crash
        return Output(data, block(data) + log_tail(bench.log))


def _conclude(run: Run, args: Namespace, troubles: list[str]) -> Output:
    """`troubles` say why no agent could go on. Such a run is not over, so its test split stays closed."""
    state, decision = run.state, run.decision()
    values: dict[str, object] = {"run": run.name}
    if state.best is None:
        note(verdict_block(run, state.trials[-1]))
        values["ended"] = f"the baseline crashed. Mend {run.editable.code}, then run the command again"
    else:
        values["ended"] = decision.reason if decision.stop else "the agent has no idea left"
        if troubles:
            values["ended"] = f"no agent could go on: {'; '.join(troubles)}"
            values["next"] = "mend that, then `hillstep run` goes on from here"
        values["best"] = f"trial {state.best.number}, {state.best.idea.title}"
        values[state.goal.score] = f"{number(state.best.score)} (the baseline had {number(state.keeps[0].score)})"
        if state.goal.validation:
            values[state.goal.validation] = state.best.verdict.validation
        values[state.goal.test] = None if troubles else _test(run, args)
        tested = [each for test in state.tests[-1:] if test.trial == state.best.number for each in test.estimates]
        labels = {"final": "final_model", "reference": "no_research"}
        values |= {f"{labels[e['model']]}_{state.goal.test}": e["score"] for e in tested if e["model"] in labels}
        values |= cost(run)
        if decision.stop and not state.tests:
            values["to_go_on"] = f"`hillstep new --from {run.name}` begins another run from this best"
        values["idea"] = shown(run.working / (idea.NOTES if run.editable.in_tree else "idea.py"))
    paths = results.write_report(run)
    decision = run.decision() if not decision.stop else decision
    data = {
        "run": run.name,
        "trials": [trial.as_dict() for trial in state.trials],
        "best": state.best and state.best.number,
        "test": state.tests[-1].score if state.tests else None,
        **{name: str(path) for name, path in paths.items()},
        "ended": values["ended"],
        "agents": agents_data(run),
        "decision": decision.word,
    }
    text = block(values | {name: shown(path) for name, path in paths.items()})
    return Output(data, f"{text}\n{decision.word}", status=0 if state.best and not troubles else 1)


def _test(run: Run, args: Namespace) -> float | str:
    wanted = run.task.demo if args.test is None else args.test
    if not (wanted or any(tested.trial == run.trial().number for tested in run.state.tests)):
        return "not opened. When the research is over, `hillstep test` opens the test split, once"
    note("Scoring the test split.")
    try:
        return holdout.open_test(run, reopen=args.reopen).tested.score
    except UserError as error:  # the night's work still gets its report
        return f"not scored. {error}"
