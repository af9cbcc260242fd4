"""The tree as it stood at the baseline, without the idea's files and the held-out ones. A run keeps one."""

import filecmp
import json
import os
import shutil
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks.command.layout import Layout

MAX_FILES, MAX_BYTES = 100_000, 2 << 30
TREE, INDEX = "tree", "index.json"
IDEA = "idea"  # the baseline's editable files


@dataclass(frozen=True)
class Index:
    key: str  # no other snapshot has it
    names: list[str]
    outputs: dict[str, list[str]]  # for each line of shell, those that it changed at the baseline
    editable: list[str] = field(default_factory=list)  # the baseline's own files
    unread: list[str] = field(default_factory=list)  # those of them that no command read

    @classmethod
    def read(cls, shared: Path) -> "Index":
        if not (shared / INDEX).is_file():
            raise UserError(
                f"{shared} is missing: it held the tree of the baseline. Restore it, or run `hillstep new`."
            )
        return cls(**json.loads((shared / INDEX).read_bytes()))

    def write(self, shared: Path) -> None:
        files.write(shared / INDEX, json.dumps(vars(self)))


def take(layout: Layout, shared: Path, idea: Path) -> None:
    names = layout.fixed_files()
    sizes = {name: (layout.root / name).lstat().st_size for name in names}
    if len(names) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
        raise UserError(
            f"The tree has {len(names):,} files and {sum(sizes.values()):,} bytes, and the scorer's copy may have "
            f"{MAX_FILES:,} and {MAX_BYTES:,}. The largest is {max(sizes, key=sizes.__getitem__)}. List data in "
            "command.read, which links it, and what the scorer does not need in command.exclude."
        )
    files.remove(shared)
    (shared / TREE).mkdir(parents=True)
    copy(names, layout.root, shared / TREE)
    for link in (shared / TREE / name for name in names if os.path.islink(f"{layout.root}/{name}")):  # noqa: PTH114
        if (target := link.readlink()).is_relative_to(layout.root):  # it would lead out of a copy, to the live files
            link.unlink()
            link.symlink_to(os.path.relpath(shared / TREE / target.relative_to(layout.root), link.parent))
    own = own_files(idea)
    copy(own, idea, shared / IDEA)
    Index(uuid.uuid4().hex, names, {}, own, own).write(shared)


def own_files(idea: Path) -> list[str]:
    names = (path.relative_to(idea).as_posix() for path in idea.rglob("*") if path.is_file())
    return sorted(name for name in names if name != "idea.md")


def refuse_changed(scripts: Iterable[str], root: Path, shared: Path) -> None:
    """An edit of the scorer could not reach the copy, and whoever made it should not be left to think that it had."""
    for name in scripts:
        if (was := shared / TREE / name).is_file() and not filecmp.cmp(was, root / name, shallow=False):
            raise UserError(
                f"{name} changed after the baseline, so new scores would not compare with the old. "
                f"Put back the original, which is {was}, or start another run with `hillstep new`."
            )


def copy(names: Iterable[str], source: Path, target: Path) -> None:
    """Links stay links. Copies get the present time, so that no build cache takes them for what it last saw."""
    names = list(names)
    for folder in {name.rpartition("/")[0] for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copy(f"{source}/{name}", f"{target}/{name}", follow_symlinks=False)


def copy_for_reading(shared: Path, folder: Path) -> None:
    """For an agent, which is not confined, so it gets no link that leads out of the copy."""
    tree, names = shared / TREE, Index.read(shared).names
    links = {name for name in names if os.path.islink(f"{tree}/{name}")}  # noqa: PTH114 (pathlib is slow)
    inside = {name for name in links if (tree / name).exists() and (tree / name).resolve().is_relative_to(tree)}
    copy([name for name in names if name not in links - inside], tree, folder)
