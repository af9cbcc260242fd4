"""The end-of-run report: every fact of a run as Markdown and as one HTML page, with its figures."""

import hashlib
import itertools
import re
from pathlib import Path

from hillstep import files
from hillstep.loop.run import Run
from hillstep.report import document, evidence, figure, page


def write(run: Run) -> dict[str, Path]:
    """Builds the report in the run's folder. A version that someone edited is set aside, and named in the result."""
    found = evidence.gather(run)
    images = {figure.PROGRESS: figure.progress(run)}
    images |= {name: figure.curves(exhibit) for name, exhibit in found.exhibits.items() if exhibit.curves}
    for name, image in images.items():
        files.write(run.folder / name, image)
    pages = {"report": run.folder / "report.md", "html": run.folder / "report.html"}
    edited = {f"edited_{key}": _set_aside(path) for key, path in pages.items() if _edited(path)}
    markdown = document.compose(run, found)
    files.write(pages["report"], _stamped(markdown.encode()))
    files.write(pages["html"], _stamped(page.render(markdown, document.title(run), images).encode()))
    return {"figure": run.folder / figure.PROGRESS, **pages, **edited}


def _stamped(content: bytes) -> bytes:
    """With a last line by which any later edit shows."""
    stamp = hashlib.sha256(content).hexdigest()[:16]
    return content + f"\n<!-- Built by `hillstep report` ({stamp}). Your own words go in narrative.md. -->\n".encode()


def _edited(path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes()
    return content != _stamped(re.sub(rb"\n<!--.*\n\Z", b"", content))


def _set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-edited-{copy}") for copy in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))
