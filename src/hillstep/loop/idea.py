"""An idea as files: reading and writing them, what `idea.md` says, and what the code is, layout and comments aside."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.code import normal
from hillstep.errors import UserError
from hillstep.text import one_line

Files = Mapping[str, bytes]  # by path within the editable folder

NOTES = "idea.md"
SECTIONS = ("Problem Knowledge", "Scientific Insight", "Implementation Strategy", "Dependencies")
HYPOTHESIS = SECTIONS[1]
MAX_FILES, MAX_BYTES = 100, 1_000_000
MAX_TREE_FILES, MAX_TREE_BYTES = 1000, 5_000_000  # for an idea among the user's own files
_SUFFIXES = {".py", ".json", ".csv", ".tsv", ".yaml", ".npy"}  # any other file, such as notes.txt, is the user's own


class Proposal(dict[str, bytes]):
    """An idea's files, and the move that a search made to get them. The journal keeps that for the search to read."""

    def __init__(self, files: Files, move: dict[str, Any]) -> None:
        super().__init__(files)
        self.move = move


class Executable(bytes):
    """The content of a file that has the executable bit. It differs from the same content without."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Executable) and bytes(self) == bytes(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = bytes.__hash__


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
    names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if not path.is_dir()]
    names = [name for name in names if (name == NOTES or Path(name).suffix in _SUFFIXES) and "/." not in f"/{name}"]
    return _read(folder, names, f"{folder.name}/", MAX_FILES, MAX_BYTES)


def read_among(root: Path, names: Iterable[str]) -> dict[str, bytes]:
    """`idea.md` and these of the user's own files."""
    notes = [NOTES] if (root / NOTES).is_symlink() or (root / NOTES).exists() else []
    idea = _read(root, [*notes, *names], "The editable set", MAX_TREE_FILES, MAX_TREE_BYTES)
    return {name: Executable(text) if (root / name).stat().st_mode & 0o100 else text for name, text in idea.items()}


def _read(folder: Path, names: list[str], subject: str, max_files: int, max_bytes: int) -> dict[str, bytes]:
    for name in names:
        if (path := folder / name).is_symlink() or not path.is_file() or not name.isprintable():
            raise UserError(f"{path!r} must be a plain file with a plain name: an idea is committed as it is.")
    size = sum((folder / name).stat().st_size for name in names)
    if size > max_bytes or len(names) > max_files:
        raise UserError(
            f"{subject} holds {len(names)} files and {size:,} bytes, but an idea may have at most "
            f"{max_files} files and {max_bytes:,} bytes. Move what is not part of the idea elsewhere."
        )
    return {name: (folder / name).read_bytes() for name in names}


def write(folder: Path, idea: Files, standing: Files) -> None:
    """Turns the idea that stands in the folder into this one, a whole file at a time."""
    for name in standing.keys() - idea.keys():
        (folder / name).unlink()
        with suppress(OSError):  # as git does, with the folders that this leaves empty
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
    for name, content in idea.items():
        if standing.get(name) != content:
            with files.staged(folder / name) as draft:
                files.write(draft, content)
                draft.chmod(_mode(folder / name if name in standing else draft, content))


def export(folder: Path, idea: Files) -> None:
    """Into a scratch folder, which need not outlast a crash."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in idea.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(_mode(path, content))


def _mode(model: Path, content: bytes) -> int:
    mode = model.stat().st_mode & 0o666
    return mode | (mode & 0o444) >> 2 if isinstance(content, Executable) else mode


def checked_notes(idea: Files, prefix: str) -> Notes:
    """`prefix` is the idea's own folder, with its slash, if it has one."""
    if prefix and "idea.py" not in idea:
        raise UserError(f"{prefix}idea.py is missing. `hillstep init .` brings back the shipped idea.")
    notes = Notes.parse(idea.get(NOTES, b""))
    lacking = [] if notes.title else ["a `# title`"]
    lacking += [f"`## {name}`" for name in SECTIONS if name not in notes.sections]
    if notes.sections.get(HYPOTHESIS) == "":
        lacking.append(f"a hypothesis under `## {HYPOTHESIS}`")
    if lacking:
        raise UserError(f'{prefix}{NOTES} lacks {", ".join(lacking)}. Write it there, or pass -m "your hypothesis".')
    return notes


def with_hypothesis(idea: Files, hypothesis: str) -> dict[str, bytes]:
    """The idea under a person's one-line hypothesis. What described the earlier idea's code is dropped."""
    hypothesis = one_line(hypothesis)
    sections = Notes.parse(idea.get(NOTES, b"")).sections
    sections |= {
        HYPOTHESIS: hypothesis,
        "Implementation Strategy": "See `idea.py`." if "idea.py" in idea else "See the code.",
    }
    return {**idea, NOTES: Notes(one_line(hypothesis, 120), sections).render()}


def same_claim(one: Notes, other: Notes) -> bool:
    """Whether they have the same title and hypothesis, layout and case aside."""
    words = [f"{each.title} {each.sections.get(HYPOTHESIS)}".casefold().split() for each in (one, other)]
    return words[0] == words[1]


def files_digest(idea: Files) -> str:
    return files.digest({_key(name, each): hashlib.sha256(each).hexdigest() for name, each in idea.items()})[:20]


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
    return {_key(name, content): normal(name, content) for name, content in idea.items() if name != NOTES}


def _key(name: str, content: bytes) -> str:
    return f"{name}/x" if isinstance(content, Executable) else name
