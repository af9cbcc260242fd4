"""An idea as files: reading and writing them, what `idea.md` says, and what the code is, layout and comments aside."""

import ast
import hashlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.text import one_line

Files = Mapping[str, bytes]  # by path within the editable folder

NOTES = "idea.md"
SECTIONS = ("Problem Knowledge", "Scientific Insight", "Implementation Strategy", "Dependencies")
HYPOTHESIS = SECTIONS[1]
MAX_BYTES = 1_000_000
MAX_FILES = 100
_SUFFIXES = {".py", ".json", ".csv", ".tsv", ".yaml", ".npy"}  # any other file, such as notes.txt, is the user's own


@dataclass(frozen=True)
class Notes:
    """The content of `idea.md`."""

    title: str
    sections: dict[str, str]

    @classmethod
    def parse(cls, content: bytes) -> "Notes":
        text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        heading = rf"^(?:#+[ \t]*|\*\*)(?:\d\.[ \t]*)?({'|'.join(SECTIONS)})[ \t:*#]*$"
        head, *parts = re.split(heading, text, flags=re.MULTILINE | re.IGNORECASE)
        title = re.search(r"^#+[ \t]*(\S.*)$", head, flags=re.MULTILINE)
        sections = {name.title(): body.strip() for name, body in zip(parts[::2], parts[1::2], strict=True)}
        return cls(one_line(title[1], 120) if title else "", sections)

    def render(self) -> bytes:
        body = "".join(f"\n## {name}\n\n{self.sections.get(name, '')}\n" for name in SECTIONS)
        return f"# {self.title}\n{body}".encode(errors="replace")


def read(folder: Path) -> dict[str, bytes]:
    """The idea as it stands: `idea.md`, the code and small data tables beside it."""
    paths = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if (name == NOTES or path.suffix in _SUFFIXES) and "/." not in f"/{name}" and not path.is_dir():
            if path.is_symlink() or not path.is_file() or not name.isprintable():
                raise UserError(f"{path!r} must be a plain file with a plain name: an idea is committed as it is.")
            paths.append(path)
    size = sum(path.stat().st_size for path in paths)
    if size > MAX_BYTES or len(paths) > MAX_FILES:
        raise UserError(
            f"{folder.name}/ holds {len(paths)} files and {size:,} bytes, but an idea may have at most "
            f"{MAX_FILES} files and {MAX_BYTES:,} bytes. Move what is not part of the idea elsewhere."
        )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write(folder: Path, idea: Files) -> None:
    """Makes the folder hold this idea and no other."""
    standing = read(folder)
    for name, content in idea.items():
        if standing.get(name) != content:
            files.write(folder / name, content)
    for name in standing.keys() - idea.keys():
        (folder / name).unlink()


def checked_notes(idea: Files, folder: str) -> Notes:
    if "idea.py" not in idea:
        raise UserError(f"{folder}/idea.py is missing. `hillstep init .` brings back the shipped idea.")
    notes = Notes.parse(idea.get(NOTES, b""))
    lacking = [] if notes.title else ["a `# title`"]
    lacking += [f"`## {name}`" for name in SECTIONS if name not in notes.sections]
    if notes.sections.get(HYPOTHESIS) == "":
        lacking.append(f"a hypothesis under `## {HYPOTHESIS}`")
    if lacking:
        raise UserError(f'{folder}/{NOTES} lacks {", ".join(lacking)}. Write it there, or pass -m "your hypothesis".')
    return notes


def with_hypothesis(idea: Files, hypothesis: str) -> dict[str, bytes]:
    """The idea under a person's one-line hypothesis. What described the earlier idea's code is dropped."""
    hypothesis = one_line(hypothesis)
    sections = Notes.parse(idea.get(NOTES, b"")).sections
    sections |= {HYPOTHESIS: hypothesis, "Implementation Strategy": "See `idea.py`."}
    return {**idea, NOTES: Notes(one_line(hypothesis, 120), sections).render()}


def same_notes(one: Files, other: Files) -> bool:
    return one.get(NOTES, b"").split() == other.get(NOTES, b"").split()


def files_digest(idea: Files) -> str:
    return files.digest({name: hashlib.sha256(content).hexdigest() for name, content in idea.items()})[:20]


def code_digest(idea: Files) -> str:
    return files.digest(_code(idea))[:20]


def code_size(idea: Files) -> int:
    """Names, numbers and operators in the code: a count that neither short names nor long lines can shrink."""
    return sum(len(re.findall(r"\w+|\S", text)) for text in _code(idea).values())


def is_rewrite(idea: Files, parent: Files) -> bool:
    """Whether most of the parent's code is gone, and most of this code is new."""
    new, old = (set(re.findall(r"\w{3,}", " ".join(_code(each).values()))) for each in (idea, parent))
    return len(new & old) < min(len(new), len(old)) / 2


def _code(idea: Files) -> dict[str, str]:
    return {name: _normal(name, content) for name, content in idea.items() if name != NOTES}


def _normal(name: str, content: bytes) -> str:
    if not name.endswith(".py"):
        return content.decode("latin-1")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # running it will report the cause
        return content.decode("latin-1")
