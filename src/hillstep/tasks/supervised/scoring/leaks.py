"""Evidence that an idea holds labels: its files list them, or it carries a table that gives them back as a feature.

A law that explains the target is short, and a copy of the labels is not. So however well a feature follows the target,
it is a leak only if the idea holds enough values to have looked it up.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.scoring.columns import midranks
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.text import one_line

FEWEST = 20  # different labels, or groups of rows, that make evidence
FEWEST_IN_A_CLASS = 50  # values in the idea. Honest features often separate a small class
CORRELATION = 0.99
AUC = 0.995
CHARACTERS = 4  # for each value, in a long unbroken string such as base64
_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[\w.+/=-]+")


def find(idea: Path, features: Features, rows: Rows, classify: bool, standard: Callable[[], Features]) -> str:
    """What gives the idea away, or nothing. `features` are its own for `rows`.

    If the `standard` features follow the target as closely, the target is merely easy.
    """
    paths = sorted(path for path in idea.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    if not classify and (listed := _listed(paths, rows.target)):
        return listed
    named = set(_WORD.findall(" ".join(features.names).replace("_", " "))) | set(features.names)
    held = sum(1 if len(word) < 32 else len(word) // CHARACTERS for word in set(_values(paths)) - named)
    for name, size in _reproducing(features, rows, classify, held):
        if any(easy >= size for _, easy in _reproducing(standard(), rows, classify, np.inf)):
            break
        return (
            f"the feature '{one_line(name, 60)}' gives back the labels of {size:,} rows, "
            "and the idea carries a table large enough to hold them"
        )
    return ""


def _listed(paths: list[Path], target: np.ndarray) -> str:
    """Any table of numbers has some labels by chance. It then has as many of the numbers next to them."""
    labels = np.unique(np.abs(target))
    steps = last_digit(labels)
    numbers = {path: np.unique(np.abs(_numbers(path))) for path in paths}
    known = np.unique(np.concatenate([[-np.inf, np.inf], *numbers.values()]))

    def found(values: np.ndarray, among: np.ndarray = known) -> int:
        low, high = np.searchsorted(among, [values * (1 - 2e-7), values * (1 + 2e-7)])
        return int((high > low).sum())

    if (hits := found(labels)) < min(FEWEST, max(len(labels) / 2, FEWEST / 2)):
        return ""
    chance = np.mean([found(labels + step * steps) for step in (-3, -2, -1, 1, 2, 3)]) + 1
    if hits < 2 * chance + 6 * chance**0.5:
        return ""
    return f"{max(paths, key=lambda path: found(labels, numbers[path])).name} lists {hits:,} of the labels"


def last_digit(values: np.ndarray) -> np.ndarray:
    """The unit of each value's last digit, of six at most."""
    written = [np.format_float_scientific(value, precision=5, trim="-").partition("e") for value in np.abs(values)]
    return np.asarray(10.0 ** np.array([int(power) - len(digits[2:]) for digits, _, power in written]))


def _numbers(path: Path) -> np.ndarray:
    if path.suffix == ".npy":
        with suppress(ValueError, EOFError, TypeError):
            return np.load(path).astype(float).ravel()
    text = path.read_text("utf-8", "replace")
    with_commas = re.findall(r"(?<![\w.,])\d+,\d+(?![\d.,])", text)
    return np.array(_NUMBER.findall(text) + [number.replace(",", ".") for number in with_commas], float)


def _values(paths: list[Path]) -> Iterator[str]:
    """The words and numbers in the idea's literals and data files. Prose is left out."""
    for path in paths:
        if path.suffix == ".npy":
            yield "0" * path.stat().st_size + path.name
        elif path.suffix == ".py":
            with suppress(SyntaxError, ValueError):
                nodes = list(ast.walk(ast.parse(path.read_bytes())))
                prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
                for node in nodes:
                    if isinstance(node, ast.Constant) and id(node) not in prose:
                        yield from _WORD.findall(node.value.hex() if isinstance(node.value, bytes) else str(node.value))
        elif path.suffix != ".md":
            yield from _WORD.findall(path.read_text("utf-8", "replace"))


def _reproducing(features: Features, rows: Rows, classify: bool, held: float) -> Iterator[tuple[str, int]]:
    """Features that follow the labels on rows that `held` values could cover, with the number of those rows.

    A table of some rows gives all the others one value, so each feature is also tried without its commonest.
    """
    if held < (FEWEST_IN_A_CLASS if classify else FEWEST):
        return
    for name, column in zip(features.names, features.values.T, strict=True):
        values, sizes = np.unique(column, return_counts=True)
        for chosen in (np.full(len(column), True), column != values[sizes.argmax()]):
            follows = separates if classify else _tracks
            if follows(column[chosen], rows.target[chosen], rows.identity[chosen], held) and (
                len(np.unique(rows.group[chosen])) >= min(FEWEST, len(np.unique(rows.group)))
            ):
                yield name, int(chosen.sum())
                break


def _tracks(column: np.ndarray, target: np.ndarray, identity: np.ndarray, held: float) -> bool:
    if not FEWEST <= len(np.unique(identity)) <= held or not (np.ptp(column) and np.ptp(target)):
        return False
    by_rank, by_value = (
        abs(np.corrcoef(pair)[0, 1]) for pair in ([midranks(column), midranks(target)], [column, target])
    )
    return bool(by_rank >= CORRELATION or (by_value >= CORRELATION and by_rank >= 0.8))


def separates(column: np.ndarray, target: np.ndarray, identity: np.ndarray, held: float) -> bool:
    """Whether the column tells one class from the others, on enough rows, and on no more than `held`."""
    for label in np.unique(target):
        inside = target == label
        if FEWEST <= min(len(np.unique(identity[side])) for side in (inside, ~inside)) <= held:
            ranks = midranks(column)
            if abs(ranks[inside].mean() - ranks[~inside].mean()) / len(ranks) >= AUC - 0.5:
                return True
    return False
