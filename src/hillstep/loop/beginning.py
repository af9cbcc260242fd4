"""Beginning a run, and taking one up again."""

from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop import fingerprints, guards, journal, working
from hillstep.loop.events import Amended, Started, Upgraded
from hillstep.loop.idea import Files
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.selection import Selection, make_current, task_name
from hillstep.loop.state import State
from hillstep.loop.worker import make_task
from hillstep.tasks import SPLITS, StoresSplits


def baseline(run: Run) -> Files:
    """The idea as it stands, unless an earlier run merely left it there: then the shipped one."""
    standing, shipped = run.standing(), run.editable.shipped()
    if shipped is None:
        return run.editable.first(standing)
    return standing if standing and not working.merely_left(run, standing) else shipped


def draft(selection: Selection) -> Run:
    """The run as it would begin, with its data checked. Nothing is recorded."""
    root, settings, name = selection.root, selection.setup.config, selection.new_name()
    if Run.open(root, name):
        raise UserError(f"There is already a run '{name}'. Choose another name, or go on with it: run.name={name}")
    task = make_task(settings, root)
    guards.check(settings, root)
    if isinstance(task, StoresSplits):
        for other in Run.all(root):
            if other.config["task"]["_target_"] == settings["task"]["_target_"]:
                _store_splits(other)  # those of an earlier release have not
        task.recall_splits()
    prepared = task.prepare()
    started = Started(
        setup=selection.setup,
        harness=fingerprints.harness(task),
        task_name=task_name(root, settings),
        goal=task.goal,
        inputs=fingerprints.inputs(task, settings, root),
        facts=prepared.facts,
        warnings=prepared.warnings,
    )
    return Run(root, name, State(started))


def begin(run: Run, first_idea: Files) -> Path | None:
    """Makes a drafted run real, with its first idea in the editable folder. Returns where untried edits were saved."""
    run.folder.mkdir(exist_ok=True)
    files.remove(run.folder / SPLITS)  # of a run that was killed as it began
    _store_splits(run)
    saved = working.replace(run, first_idea)
    journal.append(run.folder / JOURNAL, run.state.started)
    make_current(run)
    return saved


def _store_splits(run: Run) -> None:
    if isinstance(run.task, StoresSplits):
        run.task.store_splits(run.folder, run.state.started.inputs)


def verify(selection: Selection, accept_upgrade: bool = False) -> Run:
    """The selected run, if nothing that decides its scores has changed."""
    run = selection.existing()
    if conflict := selection.conflict():
        raise UserError(conflict)
    if accept_upgrade and run.fingerprints.upgraded:
        run.append(Upgraded(harness=fingerprints.harness(run.task)))
        adopt(run)
    run.fingerprints.verify(run.task, run.config, run.root)
    run.task.prepare()
    return run


def adopt(run: Run) -> None:
    """Makes the run the current one, and this command's settings its own."""
    if run.setup != run.state.setup:
        run.append(Amended(setup=run.setup))
    make_current(run)
