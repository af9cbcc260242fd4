"""Which of a workspace's files are the idea's, which are the scorer's, and which are held out."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import dropwhile
from pathlib import Path

from hillstep import git
from hillstep.errors import UserError
from hillstep.sandbox import reach
from hillstep.tasks.command.settings import CommandSettings
from hillstep.workspace import RUN_INFO

_OURS = ("runs", RUN_INFO, "program.md", "idea.md")
_NEVER_EDITABLE = (*_OURS, "conf/task", "conf/agent", "conf/launcher", "**/.gitignore", "**/.gitmodules")
_LITTER = re.compile(r"\.git|__pycache__|node_modules|\.venv|\.\w+_cache|\.DS_Store|\.draft-.*|\..*\.sw[a-p]")
_RUNNERS = re.compile(r"python[\d.]*|pypy\d*|pytest|(ba|z|da)?sh|node|deno|bun|ruby|perl|php|lua|julia|Rscript")
_WRAPPERS = re.compile(r"(.*/)?(time|timeout|env|exec|nice|taskset)|-.*|[\d.,-]+[smh]?|\w+=.*")
_RECIPES = {"make": ("GNUmakefile", "makefile", "Makefile"), "npm": ("package.json",), "just": ("justfile",)}
_TEST_RUNNERS = re.compile(r"\b(pytest|unittest|jest|vitest|(go|npm|make) test)\b")
_TESTS = re.compile(r"(^|/)(test_[^/]*\.py|conftest\.py)$|_test\.(py|go)$|\.(test|spec)\.[jt]sx?$")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches each path that a pattern names, and all below it."""
    pieces = [re.split(r"(\*\*/?|[*?])", "**" if pattern == "." else pattern) for pattern in patterns]
    options = ["".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in each) for each in pieces]
    return re.compile(f"(?:{'|'.join(options) or '(?!)'})(?:/|$)", re.DOTALL)


class Layout:
    def __init__(self, settings: CommandSettings, root: Path) -> None:
        self.settings, self.root = settings, root
        self.patterns = self._inside(settings.editable)
        held_out = self._inside(settings.held_out)
        self.linked = [path.relative_to(root).as_posix() for path in reach.linked(settings, root)]
        self._editable = matcher(self.patterns)
        self.outputs = self._inside(settings.outputs)
        apart = [*held_out, *self.linked, *self.outputs]
        self._protected = matcher([*_NEVER_EDITABLE, *self._inside(settings.protect), *apart])
        self._left_out = matcher([*_OURS, *self._inside(settings.exclude), *apart])

    def editable(self, name: str) -> bool:
        return bool(self._editable.match(name)) and not self._protected.match(name)

    def idea_files(self, folder: Path) -> list[str]:
        """In the workspace or a copy of it. What the workspace's git ignores is the user's own, unless it is named."""
        names = {name for pattern in self.patterns for name in _below(folder, pattern) if self.editable(name)}
        names = {name for name in names if (self.root / name).resolve() == self.root / name}  # never through a link
        for name in names if folder != self.root else ():
            if (self.root / name).is_dir() or any((self.root / above).is_file() for above in Path(name).parents):
                raise UserError(f"{name} turns a file into a folder, or a folder into a file. Use another name.")
        return sorted(names - self._ignored(names - set(self.patterns)))

    def fixed_files(self) -> list[str]:
        """The rest of the tree: all that git tracks or would, links included."""
        own = set(self.idea_files(self.root))
        listed = list(_listed(self.root))
        # Installing a package may write its _version.py, which git then ignores, and which it needs to be imported.
        versions = [f"{name[:-11]}_version.py" for name in listed if name.endswith("/__init__.py")]
        listed += [name for name in versions if (self.root / name).is_file()]
        names = [name for name in dict.fromkeys(listed) if name not in own and not self._left_out.match(name)]
        return [name for name in names if not any(map(_LITTER.fullmatch, name.split("/")))]

    def written(self, copy: Path, pattern: str) -> list[str]:
        """The plain files in a copy that one of `outputs` names. A link could lead to what the command may not read."""
        names = filter(matcher([pattern]).match, _below(copy, pattern))
        return [name for name in names if (copy / name).resolve() == copy / name]

    def held_out_paths(self) -> list[Path]:
        return sorted({path for entry in self.settings.held_out for path in self._expand(entry)})

    def held_out_missing(self) -> list[str]:
        return [entry for entry in self.settings.held_out if not self._expand(entry)]

    def check(self, lines: Mapping[str, str]) -> list[str]:
        """Refuses settings under which an idea could edit what judges it. Returns warnings."""
        for entry in self.settings.editable:
            if not (inside := self._inside([entry])):
                raise UserError(f"command.editable names '{entry}', which is outside the workspace.")
            if self._protected.match(inside[0]) and inside[0] != "idea.md":
                raise UserError(
                    f"command.editable names '{entry}', which is hillstep's own, or under command.protect, "
                    ".held_out, .outputs, .read or .write. An idea cannot edit those: take it off the list."
                )
            if (self.root / inside[0]).resolve() != self.root / inside[0]:
                raise UserError(f"command.editable names '{entry}', which is or lies behind a link. Name its target.")
        for entry in self.settings.outputs:
            if not (inside := self._inside([entry])) or inside == ["."] or matcher(self.linked).match(inside[0]):
                raise UserError(
                    f"command.outputs names '{entry}'. Name files that the scorer writes below its working directory, "
                    "and not under command.read or .write."
                )
        for key, line in lines.items():
            if scorer := next(filter(self.editable, self.scorer(key, line)), None):
                raise UserError(
                    f"command.editable covers {scorer}, which {key} runs, so an idea could write its own score. "
                    f"Narrow command.editable, or add {scorer} and the files that it relies on to command.protect. "
                    "If that is the code to improve, score it from a separate script."
                )
        return self._warnings()

    def check_tests(self, lines: Mapping[str, str]) -> None:
        """A test runner finds its files by itself. Tests that `editable` asks for by name are the user's choice."""
        runs_tests = next((key for key, line in lines.items() if _TEST_RUNNERS.search(line)), None)
        asked_for = matcher(pattern for pattern in self.patterns if "test" in pattern.lower())
        found = (name for name in self.idea_files(self.root) if _TESTS.search(name) and not asked_for.match(name))
        if runs_tests and (test := next(found, None)):
            raise UserError(
                f"command.editable covers {test}, and {runs_tests} runs tests, so an idea could pass by deleting them. "
                'Narrow command.editable, or list the tests in command.protect, as in ["**/tests", "**/conftest.py"].'
            )

    def _warnings(self) -> list[str]:
        empty = [entry for entry in self.settings.editable if not self._expand(entry)]
        return [
            *(f"command.editable names '{entry}', which matches nothing yet." for entry in empty),
            *(f"command.held_out names '{entry}', which matches nothing yet." for entry in self.held_out_missing()),
        ]

    def scorer(self, key: str, line: str) -> list[str]:
        """The workspace's files that have the last word in a line, as far as its words tell."""
        try:
            steps = reach.steps(line)
        except ValueError as error:
            raise UserError(f"{key} is no complete line of shell: {error}.") from error
        folder = self.root
        found: list[str] = []
        for words in steps:
            words = list(dropwhile(_WRAPPERS.fullmatch, words)) or words
            if words[0] == "cd" and words[1:]:
                folder /= words[1]
            names = [words[0]] if "/" in words[0] else list(_RECIPES.get(words[0], ()))
            if runner := next((i + 1 for i, word in enumerate(words) if _RUNNERS.fullmatch(Path(word).name)), None):
                for word in [w for w in words[runner:] if not w.startswith("-") and not _RUNNERS.fullmatch(w)][:1]:
                    names += [word, f"{word.replace('.', '/')}.py"]
            found = self._inside(str(folder / name) for name in names if os.path.exists(folder / name)) or found  # noqa: PTH110
        return [name for entry in found for name in _below(self.root, entry)]

    def _inside(self, entries: Iterable[str]) -> list[str]:
        """Those of these paths that lie in the workspace, relative to it."""
        paths = reach.paths(entries, self.root)
        return [path.relative_to(self.root).as_posix() for path in paths if path.is_relative_to(self.root)]

    def _expand(self, entry: str) -> list[Path]:
        path = reach.paths([entry], self.root)[0]
        if not re.search(r"[*?]", entry):
            return [path] if path.exists() else []
        base = self.root if path.is_relative_to(self.root) else Path("/")
        pattern = path.relative_to(base).as_posix()
        return [base / name for name in filter(matcher([pattern]).match, _below(base, pattern))]

    def _ignored(self, names: set[str]) -> set[str]:
        """A file that git tracks is not ignored. It is asked separately, since with its index it refuses submodules."""
        ignored = set(_git(self.root, "check-ignore", "--no-index", "--stdin", names=names)) if names else set()
        return ignored and ignored - set(_git(self.root, "ls-files"))


def _below(folder: Path, pattern: str) -> Iterator[str]:
    """The plain files under the part of a pattern that has no wildcard."""
    stem = re.sub(r"[^/]*[*?].*", "", pattern)
    depth = pattern.count("/") if re.search(r"[*?]", pattern) and "**" not in pattern else None
    pending, matches = [os.path.normpath(stem)], matcher([pattern]).match
    while pending:
        path = folder / (name := pending.pop())
        if name == "runs" or _LITTER.fullmatch(path.name if name != "." else "") or path.is_symlink():
            continue
        if path.is_file():
            yield name
        elif path.is_dir() and (depth is None or name == "." or name.count("/") < depth or matches(name)):
            pending += [os.path.normpath(f"{name}/{entry.name}") for entry in path.iterdir()]


def _listed(root: Path) -> Iterator[str]:
    for name in dict.fromkeys(_git(root, "ls-files", "--cached", "--others", "--exclude-standard")):
        if (path := root / name).is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists():  # a submodule, or another repository
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _listed(path))


def _git(root: Path, *arguments: str, names: Iterable[str] = ()) -> list[str]:
    """Asks the workspace's repository. Without one, an empty one stands in, so that .gitignore still counts."""
    ask = partial(git.run, "-C", root, "-c", "core.fsmonitor=false", may_say_no=True)
    stdin = b"".join(os.fsencode(f"./{name}") + b"\0" for name in names)  # a leading colon would be read as magic
    answer = None
    with suppress(git.GitError):
        if (root / ".git").exists() or not ask("check-ignore", root):
            answer = ask(*arguments, "-z", stdin=stdin)
    if answer is None:
        with tempfile.TemporaryDirectory(prefix="hillstep-") as empty:
            ask("init", "--quiet", "--bare", "--template=", empty)
            try:
                answer = ask(f"--git-dir={empty}", "--work-tree=.", *arguments, "-z", stdin=stdin)
            except git.GitError as error:
                raise UserError(f"The files in {root} cannot be listed: {error}") from error
    return [os.fsdecode(name).removeprefix("./") for name in answer.split(b"\0") if name]
