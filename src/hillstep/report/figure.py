"""The report's figures as image files. matplotlib loads only here, and pyplot never does."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop import outputs
from hillstep.loop.run import Run
from hillstep.report import origin
from hillstep.report.evidence import Evidence, target
from hillstep.report.markup import COLOURS
from hillstep.report.results import formula_figure

PROGRESS = "progress.png"
FORMATS = ("png", "pdf", "svg")
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), COLOURS["ink"]),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), COLOURS["grey"]),
    "grid.color": COLOURS["faint"],
    "axes.axisbelow": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "hillstep",
    "text.parse_math": False,  # a title with dollar signs is text
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 300,
}
_drawn: dict[str, tuple[object, str]] = {}  # by name: what a figure was drawn from, and the figure


def save(run: Run, output: Path | None = None) -> Path:
    """Writes the progress figure, in the format that the file's suffix names."""
    path = outputs.checked(run, output) if output else run.folder / PROGRESS
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS or path.is_dir():
        raise UserError(f"--output must name a .png, .pdf or .svg file, which {path} is not.")
    from hillstep.report import drawing

    state = origin.retitled(run, origin.find(run)).state
    files.write(path, _image(kind, drawing.progress, state, run.name, target(run)))
    return path


def for_report(run: Run, evidence: Evidence) -> dict[str, str]:
    """As SVG, by file name. A process that refreshes the report draws again only what has changed."""
    from hillstep.report import charts, drawing, typesetting

    state, best, test = run.state, evidence.best, evidence.test
    plans: dict[str, tuple[Any, ...]] = {"progress.svg": (drawing.progress, state, run.name, evidence.target)}
    if state.best and len({trial.verdict.size for trial in state.trials if trial.verdict.score is not None}) > 1:
        plans["size.svg"] = (drawing.sizes, state, evidence.target)
    if best and best.parity:
        plans["parity.svg"] = (charts.parity, best.parity, best.target, "Training rows, out of fold")
    if test:
        plans["parity-test.svg"] = (charts.parity, test.parity, test.target, f"Test rows, {test.model} model")
    if best and best.elements and best.error:
        plans["elements.svg"] = (charts.periodic_table, best)
    for kind, importances in {"feature": best.features, "block": best.blocks}.items() if best else ():
        if importances:
            plans[f"{kind}s.svg"] = (charts.importances, importances, f"By {kind}")
    plans |= {name: (drawing.curves, exhibit) for name, exhibit in evidence.exhibits.items() if exhibit.curves}
    for tested in state.tests:
        if formula := tested.details.get("formula"):
            plans[formula_figure(tested)] = (typesetting.draw, formula)
    for name, plan in plans.items():
        if state in plan or name not in _drawn or _drawn[name][0] != plan:  # a state changes in place
            _drawn[name] = plan, _image("svg", *plan).decode()
    return {name: _drawn[name][1] for name in plans}


def themed(svg: str) -> str:
    """For a page: without its prologue and fonts, in the page's colours. Only tags are touched, never their text."""
    variables = {colour: f"var(--{name})" for name, colour in COLOURS.items()}

    def tag(found: re.Match[str]) -> str:
        text = re.sub(r"font-family: [^;\"]*;? ?", "", found[0])
        return re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: variables.get(colour[0], colour[0]), text)

    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # every figure has the same ones
    return re.sub(r"<[^>]*style=[^>]*>", tag, svg)


def _image(kind: str, draw: Callable[..., None], *arguments: Any) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
    with style.context(["default", _STYLE]), warnings.catch_warnings():  # whatever the user's matplotlibrc says
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        draw(figure, *arguments)
        figure.savefig(image, format=kind, metadata=metadata, dpi=200 if kind == "svg" else None)
    return image.getvalue()
