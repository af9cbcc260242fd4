"""How an open page learns that its run is live, and that there is a newer page.

A page on file:// cannot fetch a file, but it can load a style sheet, which can run nothing. So each fact is a time in
a sheet beside the page. A page that is sent elsewhere finds neither sheet, and stays as it is.
"""

import time
from pathlib import Path

from hillstep import files

FOLDER = ".live"
BEAT = 2.0  # seconds
STALE = 20.0  # seconds without a beat, after which the run has been killed


def beat(folder: Path) -> None:
    _write(folder, "pulse", time.time())


def end(folder: Path) -> None:
    files.remove(folder / FOLDER / "pulse.css")


def alive(folder: Path) -> bool:
    try:
        return time.time() - (folder / FOLDER / "pulse.css").stat().st_mtime < STALE
    except OSError:
        return False


def announce(folder: Path, built: float) -> None:
    """Only a run that has been live can have a page that is listening."""
    if (folder / FOLDER).is_dir():
        _write(folder, "built", built)


def _write(folder: Path, name: str, moment: float) -> None:
    with files.staged(folder / FOLDER / f"{name}.css", sync=False) as draft:  # not worth waiting for the disk
        draft.write_text(f":root {{ --{name}: {moment:.3f}; }}\n")
