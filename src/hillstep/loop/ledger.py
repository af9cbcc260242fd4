"""`results.tsv` and `ideas.tsv`: the journal as tables for people. hillstep never reads them back."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from hillstep import files
from hillstep.loop.run import Run
from hillstep.text import cell, number


def write(run: Run) -> None:
    goal, trials, names = run.state.goal, run.state.trials, run.config["logging"]
    results = [
        (t.number, t.idea.commit[:12], v.score, v.validation, v.size, v.status, t.idea.title, v.reason, v.seconds)
        for t, v in ((trial, trial.verdict) for trial in trials)
    ]
    ideas = [
        (t.number, i.commit[:12], i.parent, t.root, t.change, t.verdict.status, i.author, i.title, i.hypothesis)
        for t, i in ((trial, trial.idea) for trial in trials)
    ]
    validation, size = goal.validation or "validation", goal.size.replace(" ", "_")
    seconds = "trial_seconds" if goal.score == "seconds" else "seconds"
    tables = {
        names["results_file"]: _tsv(
            ("trial", "commit", goal.score, validation, size, "status", "title", "reason", seconds), results
        ),
        names["ideas_file"]: _tsv(
            ("trial", "commit", "parent", "root", "change", "status", "author", "title", "hypothesis"), ideas
        ),
    }
    for name, table in tables.items():
        with suppress(PermissionError):  # a spreadsheet may hold the file; the next trial writes it again
            files.write(run.folder / name, table)


def _tsv(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\n" for row in (header, *rows))


def _cell(value: str | float | None) -> str:
    if not isinstance(value, str):
        return str(value) if isinstance(value, int) else number(value)
    text = cell(value)
    return f"'{text}" if text.startswith('"') else text  # an opening quote would swallow the cells after it
