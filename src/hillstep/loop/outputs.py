"""The one guard on every file or folder that a user names for hillstep to write."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hillstep import config, workspace
from hillstep.errors import UserError
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.worker import make_task
from hillstep.tasks import traits

_PLACES = ("file", "editable", "protect", "held_out", "read")  # settings that end so may name folders and globs too
_DATA = "one of the data files"


def checked(run: Run, output: Path, given: str | None = None) -> Path:
    """The path to write to, unless that would replace or change something that any run of the workspace rests on.

    A file that is only named, such as a test file that is not there yet, counts too. `given` is the command's input.
    """
    output = _expanded(output)
    real = output.resolve()
    taken = _taken(run) | ({_expanded(given): "the input"} if given else {})
    for path, what in taken.items():
        if _same(path, real):
            raise UserError(f"{output} is {what}, which is never overwritten. Name another path.")
        if path.is_dir() and not run.root.is_relative_to(path) and any(_same(path, each) for each in real.parents):
            raise UserError(f"{output} is inside {path}, {what}, which hillstep never adds to. Name another path.")
    if _is_record(real, (run.root / "runs").resolve()):
        raise UserError(f"{output} is one of hillstep's own records, which is never overwritten. Name another path.")
    return output


def _taken(run: Run) -> dict[Path, str]:
    root, runs = run.root, [run]
    for journal in root.glob(f"runs/*/{JOURNAL}"):
        with suppress(UserError):  # another run's damage must not stop this one
            runs += filter(None, [Run.open(root, journal.parent.name)])
    taken = dict.fromkeys((root / name for name in workspace.shipped_files()), "one of the workspace's own files")
    configs = [each.config for each in runs]
    with suppress(UserError, FileNotFoundError):  # a run_info.yaml that is being rewritten still names its files
        configs.append(run_info := config.read_run_info(root))
        configs.append(config.compose(root, run_info, ()))
    for settings in configs:
        taken |= dict.fromkeys(_named(settings, root), _DATA)
        with suppress(UserError, KeyError, TypeError):  # its task may be gone, and a file as written is no whole config
            task = make_task(settings, root)
            taken |= dict.fromkeys(traits(task).data_files, _DATA)
            taken |= {root / task.editable: "the idea's folder"} if task.editable else {}
    inputs = (root / _expanded(name) for each in runs for name in each.state.started.inputs)
    return {path: _DATA for path in inputs if os.path.isfile(path)} | taken  # noqa: PTH113 (never raises)


def _named(settings: Mapping[str, Any], root: Path) -> Iterator[Path]:
    """The places that settings name, and the files that appear in any other, such as a scorer's command."""
    for key, value in config.flatten(settings):
        values = value if isinstance(value, list) else [value]
        for text in (each for each in values if each and isinstance(each, str)):
            if key.endswith(_PLACES):
                yield root / _expanded(text)
                yield from (root / name for name in glob.glob(str(_expanded(text)), root_dir=root, recursive=True))  # noqa: PTH207
            else:
                words = (root / _expanded(word.strip("'\"").rpartition("=")[2]) for word in (text, *text.split()))
                yield from filter(os.path.isfile, words)


def _is_record(path: Path, runs: Path) -> bool:
    """A user may keep files of their own directly in a run's folder, and add new ones below it."""
    if not path.is_relative_to(runs):
        return False
    parts = path.relative_to(runs).parts
    return any(part.startswith((".", "test-predictions-")) for part in parts) or (len(parts) > 2 and path.is_file())


def _expanded(name: str | Path) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on a name like "~notes.txt")


def _same(one: Path, real: Path) -> bool:
    try:
        return one.samefile(real)
    except OSError:
        return Path(os.path.realpath(one)) == real
