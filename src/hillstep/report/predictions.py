"""The predictions that an opening of the test split left behind, as something to plot."""

import csv
from collections import Counter
from dataclasses import dataclass

from hillstep.loop import holdout
from hillstep.loop.run import Run
from hillstep.tasks.findings import Parity

PLOTTED_ROWS = 3000


@dataclass(frozen=True)
class TestPredictions:
    trial: int
    model: str  # "final" or "search"
    target: str
    rows: int
    parity: Parity


def read(run: Run) -> TestPredictions | None:
    """Of the latest opening, if its file has a column of labels before `predicted`."""
    if not run.state.tests or not (path := holdout.predictions(run, run.state.tests[-1])).is_file():
        return None
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    search = max((place for place, name in enumerate(header) if name == "predicted"), default=0)
    if not (search and rows):
        return None
    shown = header.index("final", search) if "final" in header[search:] else search
    pairs = [(row[search - 1], row[shown]) for row in rows]
    prefix = "probability of "
    if listed := [name.removeprefix(prefix) for name in header[search:] if name.startswith(prefix)]:
        # A class that a spreadsheet could run as a formula is written with a leading apostrophe.
        counts = Counter(tuple(c if c in listed else c.removeprefix("'") for c in pair) for pair in pairs)
        parity = Parity(classes=listed, counts=[[counts[label, guess] for guess in listed] for label in listed])
    else:
        sample = pairs[:: 1 + (len(pairs) - 1) // PLOTTED_ROWS]
        parity = Parity([float(label) for label, _ in sample], [float(guess) for _, guess in sample])
    model = "search" if shown == search else "final"
    return TestPredictions(run.state.tests[-1].trial, model, header[search - 1], len(rows), parity)
