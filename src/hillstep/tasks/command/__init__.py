"""Any files that a command can score. docs/command.md is the manual."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, ClassVar

from hillstep import files
from hillstep.errors import UserError
from hillstep.sandbox import printed, reach, scratch_folder
from hillstep.sandbox.shell import Line
from hillstep.settings import Reach, guards
from hillstep.tasks import Bench, Exhibit, Goal, Measurement, Prepared, Traits
from hillstep.tasks.command import linked, outputs, snapshot
from hillstep.tasks.command.layout import Layout
from hillstep.tasks.command.settings import CommandSettings
from hillstep.tasks.command.stage import Stage
from hillstep.tasks.travel import Pack
from hillstep.text import count

_SPEED = re.compile(
    r"(^|[\W_])(seconds|secs?|[mun]?s|(run)?time|duration|latency|throughput|speed(up)?|[fqr]ps)($|[\W_])", re.I
)

RUN_INFO = """\
# What to improve, and how it is scored. Every key is explained in hillstep's docs/command.md.
# What must not regress goes in a further block, as in `guards: {tests: {run: make check}}`: see docs/guards.md.
defaults:
- task: command
- _self_

command:
  editable: []                   # files, folders and globs that an idea may change
  run:                           # prints `score: NUMBER`, or JSON
  metric: score
  minimize:                      # true if lower is better; false for `score` unless you say so
"""


class Command:
    blocks: ClassVar[Mapping[str, type]] = {"command": CommandSettings}
    editable: ClassVar[str] = ""
    run_info: ClassVar[str] = RUN_INFO
    name, demo, seconds = "command", False, 0.0

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        self.config, self.root = config, root
        self.settings = CommandSettings(**config["command"])
        self.unpacked = False

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.settings, self.root)

    @property
    def description(self) -> str:
        return f"{'Lower' if self.settings.minimize else 'Raise'} the {self.settings.metric} that a command prints."

    @property
    def contract(self) -> str:
        settings = self.settings
        protected = f", but not {', '.join(settings.protect)}" if settings.protect else ""
        return (
            f"An idea may change, add or delete {', '.join(settings.editable)}{protected}. "
            "Edits to any other file have no effect: the rest of the tree stays as it stood at the baseline."
        )

    @property
    def goal(self) -> Goal:
        metric, audited = self.settings.metric, self.settings.validation
        validation = f"validation_{metric}" if audited else None
        return Goal(metric, bool(self.settings.minimize), f"test_{metric}", validation, parts=True)

    @property
    def traits(self) -> Traits:
        settings = self.settings
        timed = bool(_SPEED.search(settings.metric)) if settings.timed is None else settings.timed
        return Traits((), any(entry.startswith("/dev/nvidia") for entry in settings.write), timed, reads=settings.read)

    @property
    def lines(self) -> dict[str, str]:
        """Each line of shell that judges an idea, by its key in the config."""
        lines = {f"command.{key}": getattr(self.settings, key) for key in ("run", "validation", "test")}
        lines |= {f"guards.{name}.run": guard.run for name, guard in guards(self.config).items()}
        return {key: line for key, line in lines.items() if line}

    def inputs(self) -> dict[str, str]:
        """The tree itself needs no fingerprint, since the run has its own copy."""
        return reach.fingerprints(self.settings.read, self.root, without=self._changing(self.settings))

    def _changing(self, reached: Reach) -> list[Path]:
        return [*self.layout.held_out_paths(), *reach.paths(reached.write, self.root)]

    def prepare(self) -> Prepared:
        settings = self.settings
        settings.require()
        reach.check(settings, self.root, "command")
        warnings = self.layout.check(self.lines)
        facts = {"Editable": ", ".join(settings.editable), "Set-up": settings.setup, "Scorer": settings.run}
        return Prepared({label: fact for label, fact in facts.items() if fact}, warnings)

    def idea_files(self, folder: Path) -> list[str]:
        return self.layout.idea_files(folder)

    def surround(self, shared: Path, folder: Path) -> None:
        snapshot.copy_for_reading(shared, folder)

    def load(self, bench: Bench) -> "CommandCandidate":
        if not self.unpacked:
            self._snapshot(bench)
        return CommandCandidate(self, Stage(self.layout, self.config, bench))

    def pack(self, bench: Bench | None) -> Pack:
        """The tree travels in the run's shared folder. What is installed in the workspace is built for this machine."""
        words = [
            word for line in (self.settings.setup or "", *self.lines.values()) for word in re.split(r"[\s=;]", line)
        ]
        for folder in reach.linked(Reach(), self.root):
            if folder.name == "node_modules" or any(f"/{folder.name}/" in f"/{word}" for word in words):
                raise UserError(
                    f"The scorer may rely on {folder.name}/, which is not sent to nodes that do not see the workspace. "
                    "Install those packages on the nodes and do without that folder, or use another launcher."
                )
        if bench:
            self._snapshot(bench)
        read = reach.paths(self.settings.read, self.root)
        return Pack(read, self.layout.held_out_paths(), env=reach.passed_on(self.settings))

    def unpack(self, notes: dict[str, Any]) -> None:
        self.unpacked = True

    def _snapshot(self, bench: Bench) -> None:
        assert bench.shared
        reached = reduce(Reach.plus, guards(self.config).values(), self.settings.plus(Reach()))
        read = reach.paths(reached.read, self.root), self._changing(reached), self.root, bench.shared
        if bench.baseline:
            self.layout.check_tests(self.lines)
            snapshot.take(self.layout, bench.shared, bench.idea)
            linked.record(*read)
        else:
            scripts = [name for key, line in self.lines.items() for name in self.layout.scorer(key, line)]
            snapshot.refuse_changed(scripts, self.root, bench.shared)
            linked.refuse_changed(*read)

    def export(self, artifacts: Path, folder: Path) -> None:
        outputs.export(artifacts, folder)

    def check(self, bench: Bench) -> dict[str, Any]:
        """There is no cheaper test than the scorer. Its score is withheld, so that checks are no unrecorded trials."""
        details = self.load(bench).measure(0).details
        return {"scorer": f"printed {self.settings.metric} and {count(len(details) - 1, 'part')}"}

    def references(self) -> dict[str, float]:
        return {}

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        return []

    def test_fingerprint(self) -> str | None:
        if not self.settings.test or self.layout.held_out_missing():
            return None
        held_out = [member for path in self.layout.held_out_paths() for member in reach.members(path)]
        return files.digest(sorted(map(files.file_digest, held_out)) or self.settings.test)

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        """In a copy of its own and with a log of its own, so that no later trial finds a trace of it."""
        bench = replace(bench, log=bench.log.with_stem(f"test-{bench.log.stem}"))
        with scratch_folder() as folder:
            stage = Stage(self.layout, self.config, bench, testing=folder)
            result = CommandCandidate(self, stage).score(
                self.settings.test, "the test command", self.config["autoresearch"]["seed"]
            )
        if output:
            with output.open("w", newline="", encoding="utf-8") as file:
                parts = [(name, value) for name, value in result.details.items() if isinstance(value, float)]
                csv.writer(file).writerows([("name", "value"), (self.settings.metric, result.score), *parts])
        return result


class CommandCandidate:
    size: int | None = None
    fingerprint: str | None = None

    def __init__(self, task: Command, stage: Stage) -> None:
        self.task, self.stage = task, stage
        self.settings, self.seed = task.settings, task.config["autoresearch"]["seed"]

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        return iter(())

    def unread(self) -> dict[str, bytes]:
        return {name: (self.stage.shared / snapshot.IDEA / name).read_bytes() for name in self.stage.index.unread}

    def measure(self, seed: int) -> Measurement:
        measurement, stage = self.score(self.settings.run, "the scorer", seed), self.stage
        outputs.collect(stage.layout, stage.copy, stage.bench.artifacts, self.task.goal, measurement.score, seed)
        return measurement

    def audit(self) -> Measurement | None:
        outputs.settle(self.stage.bench.artifacts)
        line = self.settings.validation
        return self.score(line, "the validation command", self.seed) if line else None

    def shell(self, line: Line) -> str:
        metric = next(guard.metric for guard in guards(self.task.config).values() if guard.run == line.text)
        return self.stage.run(line, lambda output: metric and printed.score(output, metric, line.subject)[0], True)[0]

    def score(self, line: str | None, subject: str, seed: int) -> Measurement:
        assert line
        numbers = partial(printed.score, metric=self.settings.metric, subject=subject)
        output, usage = self.stage.run(Line(line, subject, seed), lambda output: numbers(output)[0])
        score, parts = numbers(output)
        # The portable guard sees only hillstep's own Python, so without Landlock nothing confines a command.
        confinement = "landlock" if usage.confinement == "landlock" else "none"
        return Measurement(score, details=parts | {"confinement": confinement})
