"""The report's figures as image files. matplotlib loads only here, and pyplot never does."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop.run import Run
from hillstep.tasks import Exhibit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PROGRESS = "progress.png"
FORMATS = ("png", "pdf", "svg")
_STYLE = {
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


def save(run: Run, output: Path | None = None) -> Path:
    """Writes the progress figure, in the format that the file's suffix names."""
    path = output or run.folder / PROGRESS
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS or path.is_dir():
        raise UserError(f"--output must name a .png, .pdf or .svg file, which {path} is not.")
    files.write(path, progress(run, kind))
    return path


def progress(run: Run, kind: str = "png") -> bytes:
    from hillstep.report import drawing

    return _image(lambda figure: drawing.progress(figure, run.state, run.name), kind)


def curves(exhibit: Exhibit) -> bytes:
    from hillstep.report import drawing

    return _image(lambda figure: drawing.curves(figure, exhibit), "png")


def _image(draw: Callable[[Figure], None], kind: str) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():  # whatever the user's matplotlibrc says
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        draw(figure)
        figure.savefig(image, format=kind)
    return image.getvalue()
