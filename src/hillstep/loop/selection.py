"""Which run a command acts on, and under which config."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from hillstep import config, files
from hillstep.config import Config, override_key
from hillstep.errors import UserError, suggest
from hillstep.loop.events import Setup
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.worker import make_task


@dataclass(frozen=True)
class Selection:
    root: Path
    setup: Setup  # what the file and the command line ask for now
    run: Run | None  # None where that starts a new run
    name: str | None = None  # as the user gave it

    def frozen_changes(self) -> list[str]:
        if self.run is None:
            return []
        old, new = config.frozen(self.run.state.setup.config), config.frozen(self.setup.config)
        upgraded = self.run.state.harness.code != files.code_digest()  # a later hillstep may bring new settings
        keys = old.keys() & new.keys() if upgraded else old.keys() | new.keys()
        return [f"{key} ({old.get(key)} → {new.get(key)})" for key in sorted(keys) if old.get(key) != new.get(key)]

    def conflict(self) -> str | None:
        """Why the run cannot go on under this setup, if it cannot."""
        if not (self.run and (changes := self.frozen_changes())):
            return None
        return (
            f"Run {self.run.name} began with other settings: {', '.join(changes)}. Its scores would not compare. "
            f"Change them back, or start another run:\n  {shlex.join(['hillstep', 'new', *self.setup.overrides])}"
        )

    def existing(self) -> Run:
        """The run, for a command that has nothing to do without one."""
        if self.run is None:
            raise UserError(f"Run {self.new_name()} has not begun. `hillstep train` or `hillstep run` begins it.")
        return self.run

    def new_name(self) -> str:
        taken = {path.parent.name.casefold(): path.parent.name for path in self.root.glob(f"runs/*/{JOURNAL}")}
        if self.name:
            if (twin := taken.get(self.name.casefold(), self.name)) != self.name:
                raise UserError(f"There is no run '{self.name}'. Did you mean '{twin}'?")
            return checked_name(self.name)
        stem = re.sub(r"[^\w-]+", "_", task_name(self.root, self.setup.config)).strip("_-")[:60] or "run"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name.casefold() not in taken)


def select(root: Path, overrides: Sequence[str]) -> Selection:
    """The current run, unless `run.name` picks another or the task has changed."""
    named, overrides = config.take_override(overrides, "run.name")
    run = Run.open(root, checked_name(named)) if named else current(root)
    sources = config.sources_digest(root)
    if run and not overrides and run.setup.sources == sources:
        return Selection(root, run.setup, run, named)
    run_info = config.read_run_info(root)

    def file_has_moved_on(run: Run) -> bool:
        then = run.setup.run_info
        return (
            then != run_info and len({_identity(root, config.compose(root, each, ())) for each in (then, run_info)}) > 1
        )

    def continued(run: Run, moved_on: bool) -> Selection:
        basis = run.setup.run_info if moved_on else run_info
        setup = _compose(root, basis, _carried(run.setup, basis, overrides))
        begun = run.state.started.setup.config
        return Selection(root, replace(setup, config=config.as_begun(setup.config, begun)), run, named)

    if run:
        moved_on = file_has_moved_on(run)
        if named:
            return _settled(continued(run, moved_on))
        if not (moved_on and run.setup.sources != sources) and not _picks_another_task(run, overrides):
            selection = continued(run, moved_on)
            if _identity(root, selection.setup.config) == _identity(root, run.config):
                return _settled(selection)
    setup = _compose(root, run_info, overrides)
    if name := named or setup.config["run"]["name"]:
        run = Run.open(root, checked_name(name))
    else:
        wanted = _identity(root, setup.config)[:2]
        run = next((run for run in reversed(Run.all(root)) if _identity(root, run.config)[:2] == wanted), None)
    return _settled(continued(run, False)) if run else Selection(root, setup, None, name)


def select_anew(root: Path, overrides: Sequence[str], name: str | None, like: str | None = None) -> Selection:
    """A further run: of the run that it is `like`, or of the problem in run_info.yaml, or else of the current run.

    So a problem that only the command line names carries over. Limits and agents, which were for one run, do not.
    """
    named, overrides = config.take_override(overrides, "run.name")
    name = name or named
    model = named_run(root, like) if like else current(root)
    if model and not like:
        from_file = config.compose(root, config.read_run_info(root), ())
        names_a_problem = from_file["task"]["name"] or not make_task(from_file, root).demo
        if names_a_problem and _identity(root, from_file)[:2] != _identity(root, model.config)[:2]:
            model = None
    if model and not _picks_another_task(model, overrides):
        setup = select(root, [*overrides, f"run.name={model.name}"]).setup
        if like or _identity(root, setup.config) == _identity(root, model.config):
            kept = [o for o in setup.overrides if o in overrides or config.frozen({override_key(o): None})]
            return Selection(root, _compose(root, setup.run_info, kept), None, name)
    return Selection(root, _compose(root, config.read_run_info(root), overrides), None, name)


def current(root: Path) -> Run | None:
    pointer = root / "runs" / ".current"
    return Run.open(root, pointer.read_text("utf-8").strip()) if pointer.is_file() else None


def make_current(run: Run) -> None:
    pointer = run.root / "runs" / ".current"
    if not (pointer.is_file() and pointer.read_text("utf-8").strip() == run.name):
        files.write(pointer, f"{run.name}\n")


def named_run(root: Path, name: str) -> Run:
    if run := Run.open(root, checked_name(name)):
        return run
    names = [run.name for run in Run.all(root)]
    raise UserError(f"There is no run '{name}'. {suggest(name, names) if names else 'No run has begun here.'}")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", name) or name.endswith(".lock") or len(name) > 80:
        raise UserError(f"'{name}' cannot name a run, which is a folder and a branch. Use letters, digits, - and _.")
    return name


def task_name(root: Path, settings: Config) -> str:
    return settings["task"]["name"] or make_task(settings, root).name


def _settled(selection: Selection) -> Selection:
    """Lets the run see this command's changeable settings, such as a higher limit."""
    if selection.run and not selection.frozen_changes():
        selection.run.setup = selection.setup
    return selection


def _compose(root: Path, run_info: Config, overrides: Sequence[str]) -> Setup:
    return Setup(config.compose(root, run_info, overrides), run_info, list(overrides), config.sources_digest(root))


def _identity(root: Path, settings: Config) -> tuple[str, str, str | None]:
    return settings["task"]["_target_"], task_name(root, settings), settings["run"]["name"]


def _picks_another_task(run: Run, overrides: Sequence[str]) -> bool:
    pick, _ = config.take_override(overrides, "task")
    return pick is not None and config.task_class(run.root, pick) is not type(run.task)


def _carried(setup: Setup, run_info: Config, overrides: Sequence[str]) -> list[str]:
    """A run's overrides last until the same key is set again, on the command line or in the file."""
    then, now = dict(config.flatten(setup.run_info)), dict(config.flatten(run_info))
    replaced = {key for key in now if then.get(key) != now[key]} | set(map(override_key, overrides))
    groups = tuple(f"{override_key(o)}." for o in overrides if o not in setup.overrides and override_key(o) != "task")
    kept = [o for o in setup.overrides if override_key(o) not in replaced and not override_key(o).startswith(groups)]
    return [*kept, *overrides]
