"""One run: its folder, its journal and its history."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hillstep import workspace
from hillstep.errors import UserError, suggest
from hillstep.launchers import Launcher
from hillstep.loop import idea, journal, stopping
from hillstep.loop.editable import Editable
from hillstep.loop.events import Event, Started
from hillstep.loop.fingerprints import Fingerprints
from hillstep.loop.history import History
from hillstep.loop.state import State, Trial
from hillstep.loop.worker import make_task, needs
from hillstep.settings import Autoresearch, LauncherSettings
from hillstep.tasks import Bench, Task

JOURNAL = "journal.jsonl"


class Run:
    def __init__(self, root: Path, name: str, state: State) -> None:
        self.root, self.name, self.state = root, name, state
        self.folder = root / "runs" / name
        self.setup = state.setup  # with this command's overrides, which only a writing command records
        self.launcher_checked = False
        self.written: dict[str, tuple[int, object]] = {}  # for each table of the ledger, its rows and its stamp

    @classmethod
    def open(cls, root: Path, name: str) -> "Run | None":
        path = root / "runs" / name / JOURNAL
        events = journal.read(path) if path.is_file() else iter(())
        started = next(events, None)
        if started is None:
            return None
        damaged = UserError(f"Lines of {path} are missing or out of order. Restore the file from a backup.")
        if not isinstance(started, Started):
            raise damaged
        state = State(started)
        try:
            for event in events:
                state.apply(event)
        except KeyError:
            raise damaged from None
        return cls(root, name, state)

    @classmethod
    def all(cls, root: Path) -> list["Run"]:
        """The workspace's runs, oldest first."""
        runs = (cls.open(root, path.parent.name) for path in root.glob(f"runs/*/{JOURNAL}"))
        return sorted(filter(None, runs), key=lambda run: run.state.started.time)

    def append(self, event: Event) -> None:
        """Only while the workspace's lock is held."""
        journal.append(self.folder / JOURNAL, event)
        self.state.apply(event)

    @property
    def config(self) -> dict[str, Any]:
        return self.setup.config

    @cached_property
    def task(self) -> Task:
        return make_task(self.config, self.root)

    @property
    def description(self) -> str:
        return self.config["task"]["description"] or self.task.description

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.state.harness.code, self.state.started.inputs, self.state.harness.versions)

    @cached_property
    def history(self) -> History:
        return History(self.folder / "history.git", self.task.editable)

    @cached_property
    def others(self) -> list["Run"]:
        """The workspace's other runs, which cannot change while this command holds the lock."""
        names = (path.parent.name for path in self.root.glob(f"runs/*/{JOURNAL}"))
        return list(filter(None, (Run.open(self.root, name) for name in names if name != self.name)))

    @property
    def launching(self) -> LauncherSettings:
        return LauncherSettings(**self.config["launcher"])

    @cached_property
    def launcher(self) -> Launcher:
        return self.make_launcher(self.config["launcher"])

    def make_launcher(self, block: dict[str, Any]) -> Launcher:
        launcher: Launcher = workspace.locate(block["_target_"], self.root)(LauncherSettings(**block), needs(self.task))
        return launcher

    @property
    def working(self) -> Path:
        """The folder that the researcher edits."""
        return self.root / self.task.editable

    @property
    def editable(self) -> Editable:
        return Editable(self.task)

    @property
    def shared(self) -> Path:
        """What the task keeps for the whole run. Hidden, so that the user's tools pass over a copy of their tree."""
        return self.folder / ".shared"

    def standing(self) -> dict[str, bytes]:
        """The idea that is in the workspace now."""
        return self.editable.read(self.root)

    def job(self, trial: int) -> Path:
        return self.folder / "jobs" / str(trial)

    def log(self, trial: int) -> Path:
        return self.folder / "logs" / f"{trial}.log"

    def findings(self, trial: int) -> Path:
        return self.folder / "findings" / f"{trial}.json"

    def artifacts(self, trial: int) -> Path:
        return self.folder / "artifacts" / str(trial)

    def export(self, trial: int, commit: str, folder: Path) -> Bench:
        idea.export(folder, self.history.read(commit))
        self.artifacts(trial).mkdir(parents=True, exist_ok=True)
        return Bench(folder, self.artifacts(trial), self.log(trial), self.shared)

    @contextmanager
    def bench(self, trial: Trial) -> Iterator[Bench]:
        """A recorded trial, exported for as long as the block lasts."""
        with tempfile.TemporaryDirectory(prefix="hillstep-") as folder:
            yield self.export(trial.number, trial.idea.commit, Path(folder).resolve())

    def decision(self, after_test: bool = False) -> stopping.Decision:
        rules = Autoresearch(**self.config["autoresearch"])

        def own_rule(trials: list[dict[str, Any]]) -> object:
            arguments = dict(rules.stop_rule or {})
            rule = workspace.locate(arguments.pop("_target_", None), self.root)
            try:
                return rule(trials, **arguments)
            except Exception as error:
                raise UserError(f"autoresearch.stop_rule raised {type(error).__name__}: {error}. Fix it.") from error

        return stopping.decide(self.state, rules, time.time(), own_rule if rules.stop_rule else None, after_test)

    def trial(self, name: str | None = None) -> Trial:
        """A trial by its number, title or commit; the best when none is named."""
        trials = self.state.trials
        if name is None or name == "best":
            if self.state.best is None:
                raise UserError(f"Run {self.name} has no scored idea yet. `hillstep train` runs the baseline.")
            return self.state.best
        matches = (
            [trial for trial in trials if str(trial.number) == name]
            or [trial for trial in trials if trial.idea.title.casefold() == name.casefold()]
            or [trial for trial in trials if len(name) >= 4 and trial.idea.commit.startswith(name.lower())]
        )
        if len(matches) > 1:
            raise UserError(f"'{name}' names trials {', '.join(str(t.number) for t in matches)}. Give the number.")
        if not matches:
            hint = "" if name.isdigit() or not trials else f" {suggest(name, (t.idea.title for t in trials))}"
            raise UserError(f"Run {self.name} has no trial '{name}' among its {len(trials)}.{hint}")
        return matches[0]
