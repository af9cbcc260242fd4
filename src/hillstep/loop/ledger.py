"""`results.tsv` and `ideas.tsv`: the journal as tables for people. hillstep never reads them back."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hillstep import files
from hillstep.launchers.transfer import stamps
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import cell, number

Row = Sequence[str | float | None]


def write(run: Run) -> None:
    """Adds rows to a table that is as this command left it, and writes any other afresh."""
    goal, names = run.state.goal, run.config["logging"]
    validation, size = goal.validation or "validation", goal.size.replace(" ", "_")
    seconds = "trial_seconds" if goal.score == "seconds" else "seconds"
    results = ("trial", "commit", goal.score, validation, size, "status", "title", "reason", seconds)
    ideas = ("trial", "commit", "parent", "root", "change", "status", "author", "title", "hypothesis")
    for name, header, row in ((names["results_file"], results, _result), (names["ideas_file"], ideas, _idea)):
        path, trials = run.folder / name, run.state.trials
        rows, stamp = run.written.pop(name, (0, None))
        with suppress(PermissionError):  # a spreadsheet may hold the file; the next trial writes it again
            if stamp and stamp == _stamp(path):
                with path.open("a", encoding="utf-8") as file:
                    file.write(_tsv(map(row, trials[rows:])))
            else:
                files.write(path, _tsv([header, *map(row, trials)]))
            run.written[name] = len(trials), _stamp(path)


def _result(trial: Trial) -> Row:
    i, v = trial.idea, trial.verdict
    return trial.number, i.commit[:12], v.score, v.validation, v.size, v.status, i.title, v.reason, v.seconds


def _idea(trial: Trial) -> Row:
    i, status = trial.idea, trial.verdict.status
    return trial.number, i.commit[:12], i.parent, trial.root, trial.change, status, i.author, i.title, i.hypothesis


def _stamp(path: Path) -> str | None:
    return stamps(path.parent, [path.name]).get(path.name)


def _tsv(rows: Iterable[Row]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\n" for row in rows)


def _cell(value: str | float | None) -> str:
    if not isinstance(value, str):
        return str(value) if isinstance(value, int) else number(value)
    text = cell(value)
    return f"'{text}" if text.startswith('"') else text  # an opening quote would swallow the cells after it
