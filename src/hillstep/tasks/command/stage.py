"""The copy in which commands run. It is reused, and before each command made to hold the trial and nothing else.

It stands outside the workspace, because tools look upwards for their settings and would find the user's.
A file is known to be untouched by its inode and its time of change, which no program can set back.
"""

import fcntl
import json
import os
import platform
import shutil
import stat
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import Crash
from hillstep.sandbox import Usage, shell
from hillstep.sandbox.crashes import Cheat
from hillstep.sandbox.shell import Line
from hillstep.settings import Reach
from hillstep.tasks import Bench
from hillstep.tasks.command import snapshot
from hillstep.tasks.command.layout import Layout

Stamps = dict[str, str]  # by path; a folder's is FOLDER
FOLDER = "folder"


class Stage:
    def __init__(self, layout: Layout, config: Mapping[str, Any], bench: Bench, testing: Path | None = None) -> None:
        """`testing` is an empty folder to use in place of the reused one. It gets the held-out files too."""
        assert bench.shared
        self.layout, self.config, self.bench, self.testing = layout, config, bench, testing
        self.shared, self.index = bench.shared, snapshot.Index.read(bench.shared)
        self.ready: Stamps | None = None  # the copy after the set-up step
        self.fixed: Stamps = {}  # the snapshot's files in it

    def run(self, line: Line) -> tuple[str, Usage]:
        home = self.testing or self._home
        copy = home / snapshot.TREE
        copy.mkdir(parents=True, exist_ok=True)
        now = _scan(copy)
        if self.ready is not None and self.ready.items() <= now.items():
            _remove(copy, now.keys() - self.ready.keys())
        else:
            self._build(home, now, line.seed)
        return self._watched(line, copy)

    def _build(self, home: Path, now: Stamps, seed: int) -> None:
        copy, record, names = home / snapshot.TREE, home / "stamps.json", self.index.names
        self.ready, known = None, {}
        with suppress(FileNotFoundError, KeyError):
            known = json.loads(record.read_bytes())[self.index.key]
        intact = dict(known.items() & now.items())
        _remove(copy, now.keys() - intact.keys())
        if not known or len(intact) < len(known):
            snapshot.copy((name for name in names if name not in intact), self.shared / snapshot.TREE, copy)
            intact = _scan(copy)
            files.write(record, json.dumps({self.index.key: intact}))
        own = [name for name, stamp in _scan(self.bench.idea).items() if stamp != FOLDER and name != "idea.md"]
        _remove(copy, {name for name in own if name in intact})
        snapshot.copy(own, self.bench.idea, copy)
        if self.testing:
            self._add_held_out(copy)
        added = {name for each in own for name in (each, *map(str, Path(each).parents[:-1]))}
        self.fixed = {name: intact[name] for name in names if name not in added}
        ready = intact | {name: _stamp((copy / name).lstat()) for name in added}
        if setup := self.layout.settings.setup:
            self._watched(Line(setup, "the set-up command", seed), copy)
            ready = _scan(copy)
        self.ready = ready

    def _watched(self, line: Line, copy: Path) -> tuple[str, Usage]:
        """Runs a line, and refuses its result if the scorer's files did not stay as they were."""
        layout = self.layout
        held_out = layout.held_out_paths()
        outside = [str(path) for path in held_out if self.testing and not path.is_relative_to(layout.root)]
        line = replace(line, reach=layout.settings.plus(line.reach).plus(Reach(read=outside)))
        try:
            result = shell.run(line, copy, layout.root, self.bench.log, self.config, [] if self.testing else held_out)
        finally:
            changed = self._changes(copy, line)
        stale = sorted(set(self.index.outputs.get(line.text, ())) - changed)
        if stale and line.text != layout.settings.setup:
            raise Crash(
                f"{line.subject} did not write {stale[0]}, as it did for the baseline, so it may have read an old one. "
                "(An output of the scorer's belongs in command.exclude.)"
            )
        return result

    def _changes(self, copy: Path, line: Line) -> set[str]:
        """Which of the snapshot's files have changed. The baseline shows which may."""
        changed, outputs = {name for name, _ in self.fixed.items() - _scan(copy).items()}, self.index.outputs
        if self.bench.baseline and not changed <= set(outputs.get(line.text, ())):
            outputs[line.text] = sorted(changed.union(outputs.get(line.text, ())))
            self.index.write(self.shared)
        # The test command did not run at the baseline, so its outputs are unknown.
        if not self.testing and (others := sorted(changed.difference(*outputs.values()))):
            raise Cheat(
                f"{others[0]} was changed while {line.subject} ran. It is not editable, and the baseline left it "
                "alone. (An output of the scorer's belongs in command.exclude.)"
            )
        return changed

    def _add_held_out(self, copy: Path) -> None:
        root = self.layout.root
        for path in self.layout.held_out_paths():
            if path.is_relative_to(root) and not any(path.is_relative_to(root / name) for name in self.layout.linked):
                target = copy / path.relative_to(root)
                target.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy)(path, target)

    @cached_property
    def _home(self) -> Path:
        """One of the workspace's temporary folders on this machine, which no other stage has while this one lasts."""
        pointers = files.cache_folder(self.layout.root) / "command-copies"
        pointers.mkdir(parents=True, exist_ok=True)
        prefix = f"hillstep-{files.digest(self.layout.root)[:10]}-"  # a copied workspace gets its own
        for number in count():
            file = (pointer := pointers / f"{platform.node()}-{number}").open("a+", encoding="utf-8")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                file.close()
        weakref.finalize(self, file.close)
        home = Path(pointer.read_text("utf-8"))
        if not (home.name.startswith(prefix) and _private(home)):
            home = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
            pointer.write_text(str(home), "utf-8")
        return home


def _private(folder: Path) -> bool:
    with suppress(OSError):
        info = folder.lstat()
        return info.st_mode == stat.S_IFDIR | 0o700 and info.st_uid == os.getuid()
    return False


def _stamp(info: os.stat_result) -> str:
    return FOLDER if stat.S_ISDIR(info.st_mode) else f"{info.st_ino} {info.st_ctime_ns} {info.st_size}"


def _scan(top: Path) -> Stamps:
    """Also unlocks folders that a command made read-only, as Go does with its cache, so that they can be emptied."""
    stamps, pending = {}, [""]
    while pending:
        prefix = pending.pop()
        folder = top / prefix
        if folder.stat().st_mode & 0o700 != 0o700:
            folder.chmod(0o755)
        with os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                stamps[name] = _stamp(entry.stat(follow_symlinks=False))
                if stamps[name] is FOLDER:
                    pending.append(f"{name}/")
    return stamps


def _remove(copy: Path, names: set[str]) -> None:
    for name in sorted(names, reverse=True):
        files.remove(copy / name)
