"""`init`, `prepare`, `new` and `restore`: getting ready for the next idea."""

from argparse import Namespace
from pathlib import Path

from hillstep import config, workspace
from hillstep.cli.printing import Output, block, note, shown
from hillstep.errors import UserError, suggest
from hillstep.loop import beginning, iteration, working
from hillstep.loop.selection import current, named_run, select, select_anew
from hillstep.loop.worker import make_task
from hillstep.text import one_line


def init(args: Namespace) -> Output:
    root = Path(args.word or ".").expanduser().resolve()
    pick, overrides = config.take_override(args.overrides, "task")
    tasks = config.task_classes(workspace.template())
    if pick is not None and pick not in tasks:
        raise UserError(f"There is no task '{pick}'. {suggest(pick, tasks)}")
    if overrides:  # a slip is refused before it is written into the file
        config.compose(workspace.template(), {}, args.overrides)
    if pick is not None and not (task := tasks[pick]).editable:
        written, present = workspace.init_in_tree(root, config.with_overrides(task.run_info, overrides))
        advice = (
            "Look over run_info.yaml. Then `hillstep train` scores the baseline, and `hillstep run agent=NAME` goes on."
        )
    else:
        starters = {task.editable: task.starter for task in tasks.values() if task.editable}
        run_info = config.with_overrides(config.BLANK_RUN_INFO, args.overrides) if args.overrides else None
        written, present = workspace.init(root, starters, run_info)
        advice = "There, `hillstep run` runs the demo. For your own data, edit run_info.yaml first."
        advice = "Your settings are in run_info.yaml. There, `hillstep run` begins." if run_info else advice
    if args.overrides and workspace.RUN_INFO in present:
        line = f"`defaults: [{{task: {pick}}}, _self_]` and " if pick else ""
        advice = f"run_info.yaml was there, so no setting was written. Put {line}your settings in it."
    values = {
        "workspace": str(root),
        "written": ", ".join(sorted({name.partition("/")[0] for name in written})) or "nothing",
        "left as they were": ", ".join(present) or None,
    }
    return Output({"workspace": str(root), "written": written, "present": present}, f"{block(values)}\n{advice}")


def prepare(args: Namespace) -> Output:
    selection = select(args.root, args.overrides)
    prepared = make_task(selection.setup.config, args.root).prepare()
    name = selection.run.name if selection.run else selection.new_name()
    facts = block({"run": name} | {label.lower(): fact for label, fact in prepared.facts.items()})
    return Output({"run": name, **vars(prepared)}, facts + _warnings(prepared.warnings))


def new(args: Namespace) -> Output:
    with workspace.lock(args.root):
        if earlier := current(args.root):
            iteration.recover(earlier, note)
        run = beginning.draft(select_anew(args.root, args.overrides, args.word, like=args.source))
        if args.source:
            source = named_run(args.root, args.source)
            if source.task.editable != run.task.editable:
                raise UserError(f"Run {source.name} is of another task, so its idea cannot begin this one.")
            if run.editable.in_tree and source.task.contract != run.task.contract:
                raise UserError(
                    f"Run {source.name} has other editable files. Bring its best back with "
                    f"`hillstep restore best run.name={source.name}`, then start a run without --from."
                )
            first_idea = source.history.read(source.trial().idea.commit)
        else:
            first_idea = beginning.baseline(run)
        saved = beginning.begin(run, first_idea)
    data = {
        "run": run.name,
        "task": run.description,
        "overrides": " ".join(run.setup.overrides) or None,
        "idea": shown(run.working),
        "untried edits saved in": saved and shown(saved),
    }
    return Output(data, f"{block(data)}{_warnings(run.state.started.warnings)}\n`hillstep train` runs the baseline.")


def restore(args: Namespace) -> Output:
    with workspace.lock(args.root):
        run = select(args.root, args.overrides).existing()
        iteration.recover(run, note)
        trial = run.trial(args.word)
        saved = working.restore(run, trial)
    data = {
        "run": run.name,
        "trial": trial.number,
        "title": trial.idea.title,
        "idea": shown(run.working),
        "best": run.state.best and run.state.best.number,
        "untried edits saved in": saved and shown(saved),
    }
    return Output(data, f"{block(data)}\nThe next idea builds on this trial, and is judged against the best.")


def _warnings(warnings: list[str]) -> str:
    return "".join(f"\nwarning: {one_line(warning)}" for warning in warnings)
