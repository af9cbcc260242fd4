"""Guards: further metrics and commands that must not regress. They can turn a keep into a discard, and no more."""

import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hillstep import sandbox, settings
from hillstep.errors import Crash, UserError, suggest
from hillstep.loop.events import Verdict
from hillstep.sandbox import printed, reach, shell
from hillstep.sandbox.shell import Line
from hillstep.settings import Guard
from hillstep.tasks import Bench, Candidate, Measurement, Task
from hillstep.text import number, one_line

SOFT_TOLERANCE = 0.1

Readings = Mapping[str, Mapping[str, Any]]  # one verdict's `guards`
Details = Mapping[str, Any]
Shell = Callable[[Line], str]


@dataclass(frozen=True)
class Reading:
    value: float | None
    passed: bool
    note: str = ""


class Recorder:
    """A candidate that remembers the details of each measurement. A verdict has only their mean."""

    def __init__(self, candidate: Candidate) -> None:
        self.candidate, self.size, self.fingerprint = candidate, candidate.size, candidate.fingerprint
        self.details: list[Details] = []

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        return self.candidate.glimpses(seed)

    def audit(self) -> Measurement | None:
        return self.candidate.audit()

    def measure(self, seed: int) -> Measurement:
        measurement = self.candidate.measure(seed)
        self.details.append(measurement.details)
        return measurement


def apply(
    verdict: Verdict,
    guards: Mapping[str, Guard],
    keeps: Sequence[Readings],
    run: Shell,
    seed: int,
    repeats: Sequence[Details] = (),
) -> Verdict:
    """`keeps` are the readings of the run's keeps. Raises `Crash` if the baseline fails a hard guard."""
    details = [verdict.details, *repeats]
    readings, blocks = {}, []
    could_be_kept = verdict.status == "keep" or (verdict.gain or 0) > 0  # a near miss is offered for building on
    for name, guard in guards.items():
        if guard.run and guard.mode != "observe" and not could_be_kept:
            continue
        earlier = [each[name] for each in keeps if name in each]
        reading = _take(guard, details, earlier, run, seed)
        blocking = guard.mode == "hard" or (guard.mode == "soft" and bool(earlier) and earlier[-1]["passed"])
        if guard.mode == "soft" and guard.run and blocking and not reading.passed and reading.value is None:
            reading = _take(guard, details, earlier, run, seed + 1)  # one failure may be chance
        blocking |= guard.mode == "soft" and bool(earlier) and _far_worse(guard, reading, earlier)
        if not reading.passed and blocking:
            blocks.append(f"the guard '{name}': {reading.note}")
        if not (keeps or guard.run or reading.value is not None):  # a misspelt metric would never be noticed
            raise Crash(f"the guard '{name}' has nothing to read: {reading.note}")
        readings[name] = vars(reading)
    verdict = replace(verdict, guards=readings)
    if blocks and not keeps:
        raise Crash(f"the baseline fails {blocks[0]}")
    if blocks and could_be_kept:
        ground = verdict.ground if verdict.ground == "leak" else "guard"
        return replace(verdict, status="discard", ground=ground, reason=f"blocked by {blocks[0]}; {verdict.reason}")
    return verdict


def _take(
    guard: Guard, details: Sequence[Details], earlier: Sequence[Mapping[str, Any]], run: Shell, seed: int
) -> Reading:
    try:
        output = run(Line(guard.run, "its command", seed, guard)) if guard.run else ""
        if not guard.metric:
            return Reading(None, True)
        if guard.run:
            value = printed.score(output, guard.metric, "its command")[0]
        else:  # a limit holds for every repeat
            values = [_detail(guard.metric, each) for each in details]
            value = next((each for each in reversed(values) if _past_limit(guard, each)), values[0])
    except Crash as crash:
        return Reading(None, False, one_line(str(crash), 400))
    note = _past_limit(guard, value) or _past_tolerance(guard, value, earlier)
    return Reading(value, not note, note)


def _detail(metric: str, details: Details) -> float:
    numbers = {key: v for key, v in details.items() if type(v) in (int, float) and math.isfinite(v)}
    if metric not in numbers:
        raise Crash(f"the trial has no number '{metric}'. {suggest(metric, numbers) if numbers else ''}")
    return float(numbers[metric])


def _past_limit(guard: Guard, value: float) -> str:
    if guard.limit is not None and (value > guard.limit if guard.minimize else value < guard.limit):
        return f"{guard.metric} is {number(value)}, past the limit of {number(guard.limit)}"
    return ""


def _past_tolerance(guard: Guard, value: float, earlier: Sequence[Mapping[str, Any]]) -> str:
    """Against the best value of any keep, so that small losses cannot add up."""
    values, tolerance = [each["value"] for each in earlier if each["value"] is not None], guard.tolerance
    if not values or (tolerance is None and guard.limit is not None):
        return ""
    record = min(values) if guard.minimize else max(values)
    allowed = (SOFT_TOLERANCE if guard.mode == "soft" else 0) if tolerance is None else tolerance
    if (value - record if guard.minimize else record - value) > (allowed + 1e-9) * abs(record):
        return f"{guard.metric} went from {number(record)} to {number(value)}"
    return ""


def _far_worse(guard: Guard, reading: Reading, earlier: Sequence[Mapping[str, Any]]) -> bool:
    """What still blocks under a soft guard that the best fails too."""
    return reading.value is not None and bool(_past_tolerance(guard, reading.value, earlier))


# For a task whose idea is a folder, a guard's command gets that folder and the workspace's files that it names.


def check(config: Mapping[str, Any], root: Path) -> None:
    for name, guard in settings.guards(config).items():
        reach.check(guard, root, f"guards.{name}")
        try:
            reach.steps(guard.run or "")
        except ValueError as error:
            raise UserError(f"guards.{name}.run is no complete line of shell: {error}.") from error


def inputs(task: Task, config: Mapping[str, Any], root: Path) -> dict[str, str]:
    return reach.fingerprints(
        [name for each in settings.guards(config).values() for name in reads(each, task, root)], root
    )


def reads(guard: Guard, task: Task, root: Path) -> list[str]:
    """The files and folders that a guard's command gets besides the idea."""
    return [*(_named(guard.run or "", task.editable, root) if task.editable else []), *guard.read]


def beside_idea(task: Task, bench: Bench, config: Mapping[str, Any], root: Path) -> Shell:
    def run(line: Line) -> str:
        with sandbox.scratch_folder() as copy:
            shutil.copytree(bench.idea, copy / task.editable)
            for name in _named(line.text, task.editable, root):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                if (root / name).is_dir():
                    shutil.copytree(root / name, copy / name, dirs_exist_ok=True)
                else:
                    shutil.copy(root / name, copy / name)
            return shell.run(line, copy, root, bench.log, config)[0]

    return run


def _named(line: str, folder: str, root: Path) -> list[str]:
    words = {os.path.normpath(word) for words in reach.steps(line) for word in words}
    inside = [word for word in words if word.split("/")[0] not in ("", ".", "..", "runs", folder)]
    installed = reach.linked(settings.Reach(), root)
    found = [word for word in inside if os.path.exists(root / word)]  # noqa: PTH110 (a word may be too long)
    return sorted(word for word in found if not any((root / word).is_relative_to(path) for path in installed))
