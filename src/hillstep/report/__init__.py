"""The report: every fact of a run as Markdown and as one HTML page, with its figures."""

import hashlib
import itertools
import time
from pathlib import Path

from hillstep import files
from hillstep.loop.run import Run
from hillstep.report import document, evidence, figure, markup, origin, page, pulse


def write(run: Run, quick: bool = False) -> dict[str, Path]:
    """Builds the report in the run's folder. A version that someone edited is set aside, and named in the result.

    A `quick` one fits and samples nothing. No one reads its result, so it leaves an edited version where it is.
    """
    built, live = time.time(), pulse.alive(run.folder)
    found = evidence.gather(run, quick)
    shown = origin.retitled(run, found.origin)
    figures = figure.for_report(shown, found)
    for name, drawn in figures.items():
        files.write(run.folder / markup.FIGURES / name, drawn)
    if not quick:
        figure.save(run)
    sections = document.sections(shown, found, figures)
    contents = {
        "report": ("report.md", document.compose(shown, found, sections)),
        "html": ("report.html", page.render(shown, found, sections, figures, built, live)),
    }
    paths = {"figure": run.folder / figure.PROGRESS}
    for key, (name, content) in contents.items():
        path = paths[key] = run.folder / name
        if _edited(path):
            if quick:
                continue
            paths[f"edited_{key}"] = _set_aside(path)
        files.write(path, _stamped(content.encode(errors="replace")))
        if key == "html":
            pulse.announce(run.folder, built)
    return paths


def _stamped(content: bytes) -> bytes:
    """With a last line by which any later edit shows."""
    stamp = hashlib.sha256(content).hexdigest()[:16]
    return content + f"\n<!-- Built by `hillstep report` ({stamp}). Your own words go in narrative.md. -->\n".encode()


def _edited(path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes()
    return bool(content) and content != _stamped(content.rpartition(b"\n<!--")[0])


def _set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-edited-{copy}") for copy in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))
