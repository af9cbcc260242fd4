"""A workspace: the folder with `run_info.yaml`. Finding one, making one, and locking it."""

import fcntl
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError

RUN_INFO = "run_info.yaml"
_SHIPPED = (
    RUN_INFO,
    "program.md",
    "AGENTS.md",
    "CLAUDE.md",
    "prepare.py",
    "train.py",
    "run_status.py",
    "test_eval.py",
    "plot_run_results.py",
    "conf/*/*.yaml",
    "skills/*/SKILL.md",
)
_SKILL_FOLDERS = (".claude/skills", ".agents/skills")  # where coding agents look, besides skills/
_opened: set[str] = set()  # the folders that `locate` has put on the path


def template() -> Path:
    """The shipped top-level files: inside the package for a wheel, the checkout for an editable install."""
    package = Path(__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def shipped_files() -> list[str]:
    return sorted(path.relative_to(template()).as_posix() for name in _SHIPPED for path in template().glob(name))


def find(start: Path) -> Path:
    for folder in (start, *start.parents):
        if (folder / RUN_INFO).is_file():
            return folder
    raise UserError(f"There is no {RUN_INFO} in {start} or above it. Make a workspace with `hillstep init DIR`.")


def init(root: Path, starters: Mapping[str, Path], run_info: str | None = None) -> tuple[list[str], list[str]]:
    """Writes the shipped files and each task's starting idea. Returns what it wrote, and what was there already."""
    sources = {name: template() / name for name in shipped_files()}
    sources |= {
        f"{folder}/{path.name}": path for folder, starter in starters.items() for path in starter.glob("idea.*")
    }
    skills = [Path(name).parent for name in sources if name.startswith("skills/")]
    links = {f"{folder}/{skill.name}": "../.." / skill for folder in _SKILL_FOLDERS for skill in skills}
    contents = {name: path.read_bytes() for name, path in sources.items()}
    return _add(root, contents | ({RUN_INFO: run_info.encode()} if run_info else {}), links)


def init_in_tree(root: Path, run_info: str) -> tuple[list[str], list[str]]:
    """The least that makes someone's own repository a workspace."""
    return _add(root, {RUN_INFO: run_info.encode(), "program.md": (template() / "program.md").read_bytes()}, {})


def _add(root: Path, sources: Mapping[str, bytes], links: Mapping[str, Path]) -> tuple[list[str], list[str]]:
    if root.exists() and not root.is_dir():
        raise UserError(f"{root} is a file. Name a folder for the workspace.")
    written, present = [], []
    for name in [*sources, *links]:
        path = root / name
        if path.exists() or path.is_symlink():
            present.append(name)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in links:
            path.symlink_to(links[name])
        else:
            files.write(path, sources[name])
        written.append(name)
    return written, present


@contextmanager
def lock(root: Path) -> Iterator[None]:
    """One writing command at a time, since runs share the idea files. The kernel frees the lock of a killed one."""
    runs = root / "runs"
    runs.mkdir(exist_ok=True)
    with (runs / ".lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                "Another hillstep command is running in this workspace. Wait for it to end; `hillstep status` "
                "shows how it is going. For two runs at once, make a second workspace with `hillstep init DIR`."
            ) from None
        if not (runs / ".gitignore").exists():
            files.write(runs / ".gitignore", "*\n")
        yield


def locate(target: object, root: Path) -> Any:
    """The object that a `_target_` names, from an installed package or from a module in the workspace."""
    if own_module(target, root):  # of the workspaces and exports that this process has opened, this one comes first
        place = min((sys.path.index(each) for each in _opened if each in sys.path), default=len(sys.path))
        if str(root) not in sys.path[: place + 1]:
            sys.path.insert(place, str(root))
            _opened.add(str(root))
    try:
        return pkgutil.resolve_name(str(target))
    except Exception as error:  # importing a user's module can raise anything
        raise UserError(
            f"Cannot load _target_ '{target}': {type(error).__name__}: {error}. "
            "It must name a function or class in an installed package, or in a .py file in the workspace."
        ) from error


def own_module(target: object, root: Path) -> list[Path]:
    """The files of the workspace's own module or package that a `_target_` starts with, if it is one."""
    top = str(target).partition(".")[0]
    if top == "hillstep" or not top.isidentifier():
        return []
    return sorted([*root.glob(f"{top}.py"), *root.glob(f"{top}/**/*.py")])
