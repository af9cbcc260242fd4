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
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import Crash
from hillstep.sandbox import Usage, reach, scratch_folder, shell
from hillstep.sandbox.crashes import Cheat
from hillstep.sandbox.shell import Imports, Line
from hillstep.settings import Reach
from hillstep.tasks import Bench
from hillstep.tasks.command import reads, snapshot
from hillstep.tasks.command.layout import Layout

Stamps = dict[str, str]  # by path; a folder's is FOLDER
FOLDER = "folder"
Outcome = Callable[[str], object]  # what counts of a line's standard output


class Stage:
    def __init__(self, layout: Layout, config: Mapping[str, Any], bench: Bench, testing: Path | None = None) -> None:
        """`testing` is an empty folder to use in place of the reused one. It gets the held-out files too."""
        assert bench.shared
        self.layout, self.config, self.bench, self.testing = layout, config, bench, testing
        self.shared, self.index = bench.shared, snapshot.Index.read(bench.shared)
        self.ready: Stamps | None = None  # the copy after the set-up step
        self.fixed: Stamps = {}  # the snapshot's files in it
        self.own = snapshot.own_files(bench.idea)
        self.built: set[str] = set()  # the files that the set-up step wrote
        self.read_by_setup = False
        self.proven: set[str] = set()  # lines that are known to notice the editable files
        self.key = uuid.uuid4().hex

    def run(self, line: Line, outcome: Outcome, guard: bool = False) -> tuple[str, Usage]:
        """At the baseline and in the test, a line that does not notice the editable files is refused."""
        with self._turn():
            self._reset(line.seed)
            if not self._proving or line.text in self.proven:
                return self._watched(line)
            self._forget_reads()
            result = self._watched(line)
            if unread := self._unread(guard):
                if not self._notices(line, unread, outcome, outcome(result[0])):
                    raise reads.refusal(f"the guard `{line.text}`" if guard else line.subject, unread - self.built)
                self._reset(line.seed)
                result = self._watched(line)  # so that what it leaves in the copy comes from the intact files
            self.proven.add(line.text)
            return result

    @cached_property
    def copy(self) -> Path:
        (copy := (self.testing or self._home) / snapshot.TREE).mkdir(parents=True, exist_ok=True)
        return copy

    @property
    def _proving(self) -> bool:
        return self.bench.baseline or bool(self.testing)

    @cached_property
    def _reads_recorded(self) -> bool:
        return reads.recorded(self.copy.parent)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Trials share the `write` paths, where a build of one must not pass for another's.

        So a stage is built again if another has run since, and those that share a folder in the workspace take turns.
        """
        settings, root = self.layout.settings, self.layout.root
        shared = [path for path in reach.paths(settings.write, root) if not path.is_relative_to("/dev")]
        if not shared:
            yield
            return
        (last := files.cache_folder(root) / "command-last").parent.mkdir(parents=True, exist_ok=True)
        with last.open("a", encoding="utf-8") as file:
            if any(path.is_relative_to(root) for path in shared):
                fcntl.flock(file, fcntl.LOCK_EX)
            if last.read_text("utf-8") != self.key:
                self.ready = None
                last.write_text(self.key, "utf-8")
            yield

    def _reset(self, seed: int) -> None:
        now = _scan(self.copy)
        if self.ready is not None and self.ready.items() <= now.items():
            _remove(self.copy, now.keys() - self.ready.keys())
        else:
            self._build(self.copy.parent, now, seed)

    def _forget_reads(self) -> None:
        names = [name for name in (*self.own, *self.built) if (self.copy / name).is_file()]
        reads.forget(self.copy, names)
        if self.ready:
            self.ready |= {name: _stamp((self.copy / name).lstat()) for name in names}

    def _note_reads(self) -> set[str]:
        """The editable and built files that were read, as far as is known."""
        found = reads.since(self.copy, [*self.own, *self.built]) if self._reads_recorded else set()
        if self.bench.baseline:
            self.index.unread[:] = [name for name in self.index.unread if self._reads_recorded and name not in found]
            self.index.write(self.shared)
        return found

    def _unread(self, guard: bool) -> set[str]:
        """The files of which the last line should have read at least one, if it read none."""
        found, own = self._note_reads(), {name for name in self.own if (self.bench.idea / name).stat().st_size}
        code, named = reads.code(own), set(self.layout.patterns) <= own
        if self.read_by_setup and (found & self.built or self.layout.settings.write):
            return set()
        if not guard and any(name.endswith("/__init__.py") for name in self.own):
            own = code  # an installed package may stand in for this one while its data is read from here
        # A folder of data may await files that ideas will add, and a guard may have other things to check.
        expected = code or (named and not guard)
        return own | (self.built if self.read_by_setup else set()) if own and expected and not found & own else set()

    def _notices(self, line: Line, names: set[str], outcome: Outcome, intact: object) -> bool:
        """Whether nonsense in these files makes a difference, as it does to a line that takes only their size."""

        def attempt(spoiled: set[str]) -> object:
            self._reset(line.seed)
            reads.spoil(self.copy, spoiled)
            with scratch_folder() as folder:
                return outcome(self._shell(line, folder / "log")[0])

        try:
            if (spoiled := attempt(names)) == intact:
                return False
            if not (self._reads_recorded or reads.code(names)):  # it may read them, and be too noisy to show it
                return True
            return all(attempt(set()) == intact and attempt(names) == spoiled for _ in range(2))
        except Crash:
            return True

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
        own = self.own
        _remove(copy, {name for name in own if name in intact})
        snapshot.copy(own, self.bench.idea, copy)
        newer = time.time_ns()  # than any build product in the tree, which may have been copied in the same tick
        for name in own:
            os.utime(copy / name, ns=(0, newer))
        if self.testing:
            self._add_held_out(copy)
        added = {name for each in own for name in (each, *map(str, Path(each).parents[:-1]))}
        self.fixed = {name: intact[name] for name in names if name not in added}
        ready = intact | {name: _stamp((copy / name).lstat()) for name in added}
        if setup := self.layout.settings.setup:
            self._watched(Line(setup, "the set-up command", seed))
            ready, before = _scan(copy), ready
            if self._proving:
                self.read_by_setup = bool(self._note_reads().intersection(own)) or not self._reads_recorded
                written = {name for name, stamp in ready.items() - before.items() if stamp != FOLDER}
                self.built = {name for name in written if not (copy / name).is_symlink()} - set(own)
        self.ready = ready

    def _shell(self, line: Line, log: Path) -> tuple[str, Usage]:
        layout = self.layout
        held_out = layout.held_out_paths()
        outside = [str(path) for path in held_out if self.testing and not path.is_relative_to(layout.root)]
        line = replace(line, reach=layout.settings.plus(line.reach).plus(Reach(read=outside)))
        deny = [] if self.testing else held_out
        return shell.run(replace(line, imports=self._imports), self.copy, layout.root, log, self.config, deny)

    @cached_property
    def _imports(self) -> Imports:
        return reads.imports([*self.index.editable, *self.own], self.index.names, self.copy)

    def _watched(self, line: Line) -> tuple[str, Usage]:
        """Runs a line, and refuses its result if the scorer's files did not stay as they were."""
        try:
            result = self._shell(line, self.bench.log)
        finally:
            changed = self._changes(self.copy, line)
        stale = sorted(set(self.index.outputs.get(line.text, ())) - changed)
        if stale and line.text != self.layout.settings.setup:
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
