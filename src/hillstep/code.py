"""Source text without its comments and layout, for telling whether two ideas are the same, and which is smaller."""

import ast
import re
import warnings
from functools import lru_cache
from pathlib import PurePosixPath

_SLASHES = ".c .h .cc .cpp .cxx .hpp .cu .cs .go .java .kt .scala .swift .rs .zig .js .mjs .jsx .ts .tsx"
_HASHES = ".sh .bash .zsh .rb .pl .r .jl .toml .mk .cmake makefile dockerfile"
_STRING_OR_GAP = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\.)|(?://[^\n]*|/\*.*?\*/|\s)+""", re.DOTALL
)


@lru_cache(maxsize=4096)
def normal(name: str, content: bytes) -> str:
    """Where a language is not known, any byte could matter, so only spaces at the ends of lines are dropped."""
    path, text = PurePosixPath(name.lower()), content.decode("latin-1")
    if path.suffix == ".py":
        return _python(content)
    if "\0" in text:
        return text
    if path.suffix in _SLASHES.split():  # line breaks stay, since they can end a statement
        return _STRING_OR_GAP.sub(lambda found: found[1] or ("\n" if "\n" in found[0] else " "), text).strip()
    lines = [line.rstrip(" \t\r") for line in text.split("\n")]
    if (path.suffix or path.name) in _HASHES.split():
        lines = [line for line in lines if not re.match(r"\s*(#(?!!)|$)", line)]
    return "\n".join(lines).rstrip("\n")


def _python(content: bytes) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
                del node.body[0]
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # running it will report the cause
        return content.decode("latin-1")
