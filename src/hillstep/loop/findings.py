"""What a trial's measurements say beyond its score, for the brief, for `show` and for the report."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import Any, cast

from hillstep import files, sandbox
from hillstep.errors import Crash, UserError
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.tasks import Candidate, Explains
from hillstep.tasks.findings import Case, Findings, Importance, Segment
from hillstep.text import count, one_line

SHOWN = 15  # entries in a line of `show`
LABELS = 3  # rows in each of the brief's two lines that print labels


def read(run: Run, trial: Trial) -> tuple[Findings | None, str]:
    """The findings, or why they are missing. A task that explains nothing has neither."""
    try:
        data = json.loads(run.findings(trial.number).read_bytes())
        if "failure" in data:
            return None, data["failure"]
        found = Findings.from_data(data)
        return (replace(found, blocks=list(map(_spelt_out, found.blocks))) if found.blocks else found), ""
    except FileNotFoundError:
        return None, ""
    except (OSError, ValueError, TypeError) as error:
        return None, f"{run.findings(trial.number).name} cannot be read: {one_line(str(error), 200)}"


def restored(run: Run, trial: Trial) -> tuple[Findings | None, str]:
    """As `read`, but findings that were lost or damaged are first worked out again. That may take some fits."""
    path, verdict = run.findings(trial.number), trial.verdict
    if verdict.status != "crash" and verdict.ground != "same" and not files.intact(path, files.read_json):
        with suppress(UserError, Crash, OSError):  # `read` says that they are not there
            if isinstance(run.task, Explains) and not run.fingerprints.changed_inputs(run.task, run.config, run.root):
                _explain_again(run, trial)
    return read(run, trial)


def _explain_again(run: Run, trial: Trial) -> None:
    from hillstep.loop import judge, verdict, worker

    seeds = judge.seeds(run.config["autoresearch"]["seed"], 0)[: len(verdict.SCREEN) if trial.kept else 1]
    with ExitStack() as stack:
        scratch = stack.enter_context(sandbox.scratch_folder())

        def measured(each: Trial) -> Candidate:
            bench = replace(stack.enter_context(run.bench(each)), log=scratch / "log")
            candidate = run.task.load(bench if each.kept else replace(bench, artifacts=scratch))
            for seed in seeds:
                candidate.measure(seed)
            return candidate

        rival = run.state.by_number.get(trial.verdict.against or 0)
        idea, theirs = measured(trial), measured(rival) if rival else None
        worker.explain(run.findings(trial.number), cast(Explains, run.task), idea, theirs, trial.kept)


def _spelt_out(block: Importance) -> Importance:
    """An idea's own features are gathered by their first word and stored as "pauling…", which looks cut off."""
    return replace(block, name=re.sub(r"^([^_\s]+)…$", r"the idea's \1 features", block.name))


def for_brief(run: Run, entries: int) -> dict[str, list[str]]:
    """Lines by heading. The brief lowers `entries` from 12 until it fits."""
    most, sections = 1 + entries // 3, {}
    if run.state.best and (found := restored(run, run.state.best)[0]):
        sections[f"## Evidence on the best ({_basis(found)})"] = _examination(found, most, min(most, LABELS))
    recent = []
    for trial in run.state.trials[-entries:]:
        if (found := read(run, trial)[0]) and (lines := changes(found, min(most, 2))):
            recent.append(f"- {trial.number}, against {trial.verdict.against}. {' '.join(lines)}")
    return sections | {"## Where recent ideas changed the error": recent[-min(most, 4) :]}


def for_show(run: Run, trial: Trial) -> tuple[dict[str, Any] | None, str]:
    """As data, and as text."""
    found, failure = restored(run, trial)
    if found is None:
        return None, failure and f"There are no findings: {one_line(failure)}"
    lines = [f"Findings ({_basis(found)}):"]
    if against := trial.verdict.against:
        effects = changes(found, SHOWN) or ["No part of the data changed beyond noise."]
        lines += [f"- Against trial {against}. {effect}" for effect in effects]
        if found.hardest:
            lines.append(f"- {_line(f'The rows that trial {against} predicted worst', _moved(found.hardest), SHOWN)}")
    lines += _examination(found, SHOWN, SHOWN, lines=not run.task.demo)
    return {key: value for key, value in asdict(found).items() if key != "parity"}, "\n".join(lines)


def figure(value: float, digits: int = 3) -> str:
    """A few digits, without an exponent for the size of a price."""
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _basis(found: Findings) -> str:
    return f"out of fold on {count(found.rows, 'training row')}; mean {found.loss} {figure(found.error)}"


def changes(found: Findings, most: int) -> list[str]:
    sides = {"Helped": found.helped, "Hurt": found.hurt}
    return [_line(side, _moved(segments[:most]), most) for side, segments in sides.items() if segments]


def _moved(segments: Sequence[Segment]) -> list[str]:
    return [f"{each.name} ({figure(each.before or 0)} → {figure(each.error)})" for each in segments]


def _examination(found: Findings, most: int, labels: int, lines: bool = False) -> list[str]:
    """Without `lines`, nothing points a researcher to the data file."""

    def weak(each: Segment) -> str:
        bias = f", predicted too {'high' if each.bias > 0 else 'low'}" if each.bias else ""
        return f"{each.name} ({figure(each.error)} on {count(each.rows, 'row')}{bias})"

    def case(each: Case) -> str:
        return (
            f"{each.row}{f' (line {each.line})' * lines}: label {one_line(each.label, 40)}, predicted {each.predicted}"
        )

    def rise(each: Importance) -> str:
        return f"{one_line(each.name, 60)} +{each.rise:.{0 if each.rise >= 0.1 else 1}%}"

    twins = [f"{one_line(twin.name, 60)} ≈ {one_line(twin.of, 60)}" for twin in found.redundant]
    worst = found.weak[:most]
    if (heaviest := max(found.weak, key=lambda each: each.rows * each.error, default=None)) and heaviest not in worst:
        worst[-1] = heaviest  # many rows that err a little more can matter more than a few that err most
    listed = {
        "Predicted worst": (list(map(weak, worst)), most),
        "Worst rows" + ", besides the labels to check" * bool(found.suspects): (
            list(map(case, found.worst[:labels])),
            labels,
        ),
        "Labels to check (wrong, or unusual in a way that the features miss)": (
            list(map(case, found.suspects)),
            labels,
        ),
        "Error added by shuffling a feature": (list(map(rise, found.features[: most + 1])), most + 1),
        "By shuffling a block": (list(map(rise, found.blocks[:most])), most),
        "Unused, even all together": (found.unused, most),
        "Redundant": (twins, (most + 1) // 2),
        "Constant or a copy": (found.set_aside, (most + 1) // 2),
    }
    return [f"- {_line(label, items, room)}" for label, (items, room) in listed.items() if items]


def _line(label: str, items: Sequence[str], most: int) -> str:
    more = f"; and {len(items) - most:,} more" if items[most:] else ""
    return f"{label}: {'; '.join(one_line(item, 200) for item in items[:most])}{more}."
