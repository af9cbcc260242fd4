"""How results look. Standard output carries the result; notes along the way go to standard error."""

import re
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hillstep.loop import authors
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import number, one_line

TAIL_LINES, TAIL_WIDTH = 15, 200


@dataclass(frozen=True)
class Output:
    data: dict[str, Any]  # for --json
    text: str
    status: int = 0


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def shown(path: Path) -> str:
    """A path as short as it can be typed from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def block(values: Mapping[str, Any]) -> str:
    """`key: value` lines, made for grep."""
    lines = {key: number(value) if isinstance(value, float) else one_line(str(value)) for key, value in values.items()}
    return "\n".join(f"{key}: {line}" for key, line in lines.items() if values[key] is not None)


def verdict_block(run: Run, trial: Trial) -> str:
    goal, verdict, best = run.state.goal, trial.verdict, run.state.best
    values = {
        "run": run.name,
        "trial": trial.number,
        "title": trial.idea.title,
        "commit": trial.idea.commit[:12],
        "status": verdict.status,
        "reason": verdict.reason,
        goal.score: verdict.score,
        "repeats": ", ".join(map(number, verdict.scores)) if len(set(verdict.scores)) > 1 else None,
        **({goal.validation: verdict.validation} if goal.validation else {}),
        goal.size.replace(" ", "_"): verdict.size,
        f"best_{goal.score}": best and best.score,
        "best_trial": best and best.number,
    }
    values |= {key: value for key, value in verdict.details.items() if key not in values}
    if run.launching.workers > 1 or not run.config["launcher"]["_target_"].endswith(".Local"):
        values["ran_on"] = "{host}, {device}".format(**verdict.hardware) if verdict.hardware else None
    for name, reading in verdict.guards.items():
        passed = f"passed {number(reading['value'])}" if reading["passed"] else f"failed: {reading['note']}"
        values[f"guard_{name}"] = passed
    log, seconds = run.log(trial.number), "trial_seconds" if "seconds" in values else "seconds"
    text = block(values | {seconds: verdict.seconds, "log": shown(log) if _has_output(log) else None})
    return text + (log_tail(log) if verdict.status == "crash" else "")


def log_tail(log: Path) -> str:
    """The end of an idea's output, with each line marked so that none can pass for one of hillstep's."""
    if not _has_output(log):
        return ""
    lines = [line for line in re.split(r"[\r\n]+", log.read_bytes()[-20_000:].decode(errors="replace")) if line.strip()]
    return "".join(f"\nidea output> {one_line(line, TAIL_WIDTH)}" for line in lines[-TAIL_LINES:])


def _has_output(log: Path) -> bool:
    return log.is_file() and log.stat().st_size > 0


def cost(run: Run) -> dict[str, str]:
    """A line for a block, unless no one but the built-in researcher has had a turn."""
    return {"cost": authors.dollars(run.state.agents.values())} if authors.used_agents(run.state) else {}


def agents_data(run: Run) -> list[dict[str, Any]]:
    """Each agent's record as `--json` prints it."""
    records = [asdict(record) for record in authors.records(run.state)]
    return [record | spending for record in records for spending in [record.pop("spending")]]


def agents_table(run: Run) -> str:
    if not authors.used_agents(run.state):
        return ""
    header, rows = authors.table(run.state)
    rows = [[word.lower() for word in header], *([one_line(cell) for cell in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)


def table_header(run: Run) -> str:
    goal = run.state.goal
    return _row("trial", "status", goal.score, "size", "idea")


def table_row(trial: Trial) -> str:
    verdict = trial.verdict
    score = "" if verdict.score is None else f"{'~' * verdict.estimated}{verdict.score:#.5g}"
    ending = {"simpler": "simpler", "same": "no change", "leak": "a leak", "guard": "blocked by a guard"}
    ending |= {"validation": "failed on validation", "final": "no gain for the final model"}
    remark = one_line(verdict.reason, 60) if verdict.status == "crash" else ending.get(verdict.ground)
    remark = remark or (
        None if verdict.gain is None else f"{abs(verdict.gain):.1%} {'worse' if verdict.gain < 0 else 'better'}"
    )
    if verdict.ground == "noise":
        remark = f"{remark}: within noise" if remark and not remark.startswith("0.0%") else "no difference"
    if verdict.over_parent is not None:
        remark = f"{remark}, but it beat its parent"
    title = one_line(trial.idea.title, 64) + (f" ({remark})" if remark else "")
    return _row(str(trial.number), verdict.status, score, str(verdict.size or ""), title)


def _row(trial: str, status: str, score: str, size: str, title: str) -> str:
    return f"{trial:>5}  {status:<7}  {score:>10}  {size:>5}  {title}"
