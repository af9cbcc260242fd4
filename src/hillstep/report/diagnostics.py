"""The report's account of where the best idea errs, and of what its model leans on."""

from collections.abc import Collection, Iterator, Sequence

from hillstep.loop.findings import figure
from hillstep.loop.state import State
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, pictures, plain, table
from hillstep.tasks.findings import Case, Findings, Parity
from hillstep.text import count, one_line

SUSPECTS = 10
NAMES = 12


def errors(state: State, evidence: Evidence, figures: Collection[str]) -> Iterator[str]:
    yield from _parity(state, evidence, figures)
    if not (found := evidence.best):
        return
    if "elements.svg" in figures:
        yield "### By element"
        yield pictures(
            {"elements.svg": "The error of each element, on a periodic table"},
            f"The mean {plain(found.loss)} of the training rows that hold each element, out of fold. An element in "
            "fewer than 5 rows has no value. With few rows a colour can be chance: the next section has the families "
            "that are worse beyond noise.",
        )
    yield "### Where it is predicted worst"
    if found.weak:
        yield plain(
            f"These training rows are predicted worse beyond noise than all rows, whose mean {found.loss} in "
            f"{found.target} is {figure(found.error)}."
        )
        rows = [
            (each.name, f"{each.rows:,}", figure(each.error), f"{each.error / found.error:.1f}×", _bias(each.bias))
            for each in found.weak
        ]
        header = ["Rows", "Count", f"Mean {found.loss}", "Against all rows"] + ["Predicted"] * any(r[4] for r in rows)
        yield table(header, [row[: len(header)] for row in rows], right=[1, 2, 3])
    else:
        yield "No part of the training data is predicted worse than the rest beyond noise."
    if found.suspects:
        yield "The next table leaves out the labels to check, which follow it and may be missed by more."
    yield _cases("Worst other rows" if found.suspects else "Worst single rows", found.worst, found, evidence.demo)
    if found.suspects:
        yield "### Labels to check"
        yield (
            "The model and the most similar training rows agree with each other, and not with these labels. Check "
            "them against their source: some may be right, and show what the features miss. hillstep changes none."
            + (f" These are the clearest {SUSPECTS}; `hillstep show best` has more." * bool(found.suspects[SUSPECTS:]))
        )
        yield _cases("Row", found.suspects[:SUSPECTS], found, evidence.demo)


def _parity(state: State, evidence: Evidence, figures: Collection[str]) -> Iterator[str]:
    found, test, sides = evidence.best, evidence.test, []
    if state.best and found and found.parity:
        sides.append(
            f"trial {state.best.number} on {_plotted(found.parity, found.rows, 'training row')}, each predicted by "
            "models that were fitted without it, and averaged over the repeats"
        )
    if test:
        sides.append(
            f"trial {test.trial} with the {test.model} model on {_plotted(test.parity, test.rows, 'test row')}"
        )
    lines = {
        "parity.svg": "Out-of-fold predictions against labels",
        "parity-test.svg": "Test predictions against labels",
    }
    if sides:
        shown = {name: line for name, line in lines.items() if name in figures}
        yield pictures(shown, f"Predictions against labels: {'; and '.join(sides)}.")


def _plotted(parity: Parity, rows: int, noun: str) -> str:
    return f"{len(parity.labels):,} of the " * (0 < len(parity.labels) < rows) + count(rows, noun)


def _bias(bias: float | None) -> str:
    return f"too {'high' if bias > 0 else 'low'}, by {figure(abs(bias))}" if bias else ""


def _cases(heading: str, cases: Sequence[Case], found: Findings, demo: bool) -> str:
    line, classes = [] if demo else ["Line"], found.parity and found.parity.classes
    rows = [(each.row, *(each.line for _ in line), each.label, each.predicted) for each in cases]
    return table([heading, *line, found.target, "Predicted"], rows, right=range(1, 1 + len(line) if classes else 4))


def features(evidence: Evidence, figures: Collection[str]) -> Iterator[str]:
    if not (found := evidence.best):
        return
    lines = {"features.svg": "The importance of single features", "blocks.svg": "The importance of blocks of features"}
    if shown := {name: line for name, line in lines.items() if name in figures}:
        yield pictures(
            shown,
            f"How much the mean {plain(found.loss)} on unseen training rows rises when one feature is shuffled"
            f"{', or a whole block (with its number of features)' * bool(found.blocks)}, ± one standard error. Only "
            "rises beyond noise are drawn. Features that say the same cover for each other, so each looks smaller.",
        )
    else:
        yield "No feature matters beyond noise."
    twins = [f"{twin.name} ≈ {twin.of}" for twin in found.redundant]
    points = [
        ("Unused", found.unused, "shuffling all of them together adds at most 1% to the error"),
        ("Redundant", twins, "each correlates with a more useful one at 0.98 or more"),
        ("Set aside", found.set_aside, "constants and copies, which the model never saw"),
    ]
    yield bullets(
        f"**{label}.** {count(len(names), 'feature')}; {why}: {_listed(names)}" for label, names, why in points if names
    )


def _listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - NAMES:,} more" if names[NAMES:] else ""
    return plain(f"{', '.join(one_line(name, 120) for name in names[:NAMES])}{more}.")
