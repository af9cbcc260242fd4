"""One identity for every spelling of a material."""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import numpy as np

from hillstep.chemistry import elements
from hillstep.chemistry.spellings import ABBREVIATIONS, INNER_ZERO, FormulaError, rewrite, unknown_symbol

__all__ = ["Formula", "FormulaError", "Parsed", "as_formulas", "parse", "parse_all", "spell"]

# (atomic number, amount) pairs by rising atomic number, on the scale that `_canonical` gives.
Formula = tuple[tuple[int, float], ...]

MAX_ATOMS = 10_000  # in a whole-number formula
MIN_RATIO = 1e-8  # of the largest amount: pymatgen drops anything smaller without a word
BLOCK = 20_000  # formulas that are worked on at once

_Sites = tuple[np.ndarray, np.ndarray, np.ndarray]  # for each symbol as written: its row, atomic number and amount
_NOT_AMOUNTS = str.maketrans(dict.fromkeys(string.ascii_letters, " "))


@dataclass(frozen=True)
class Parsed:
    """A row for each text, laid out as in `Compositions`. A row that was refused is all padding."""

    numbers: np.ndarray
    amounts: np.ndarray
    refused: dict[int, str]  # row -> cause

    def formulas(self) -> list[Formula]:
        """Raises `FormulaError` if any was refused."""
        if self.refused:
            raise FormulaError(self.refused[min(self.refused)])
        return as_formulas(self.numbers, self.amounts)


def as_formulas(numbers: np.ndarray, amounts: np.ndarray) -> list[Formula]:
    rows = zip(numbers.tolist(), amounts.tolist(), np.count_nonzero(numbers, axis=1).tolist(), strict=True)
    return [tuple(zip(which[:size], how_many, strict=False)) for which, how_many, size in rows]


def parse(text: str) -> Formula:
    """Read a formula. `Fe2O3`, `O3Fe2` and `Fe0.4O0.6` give equal results. Raises `FormulaError`."""
    return parse_all([text]).formulas()[0]


def parse_all(texts: Sequence[str]) -> Parsed:
    """Read many formulas, far quicker than one by one."""
    blocks = {start: _parse_block(texts[start : start + BLOCK]) for start in range(0, len(texts), BLOCK)}
    shape = len(texts), max((block.numbers.shape[1] for block in blocks.values()), default=1)
    whole = Parsed(np.zeros(shape, np.uint8), np.zeros(shape), {})
    for start, block in blocks.items():
        place = np.s_[start : start + BLOCK, : block.numbers.shape[1]]
        whole.numbers[place], whole.amounts[place] = block.numbers, block.amounts
        whole.refused.update((start + row, cause) for row, cause in block.refused.items())
    return whole


def _parse_block(texts: Sequence[str]) -> Parsed:
    flat, bracketed, refused = [""] * len(texts), [], {}
    for row, text in enumerate(texts):
        try:
            if "(" in (plain := rewrite(text)):
                bracketed += [(row, *site) for site in _expanded(plain, text)]
            else:
                flat[row] = plain
        except FormulaError as error:
            refused[row] = str(error)
    rows, numbers, amounts = _flat_sites(flat)
    for row in np.unique(rows[numbers == 0]).tolist():
        try:
            _expanded(flat[row], texts[row])
        except FormulaError as error:
            refused[row] = str(error)
    more = np.array(bracketed, float).reshape(-1, 3).T
    sites = np.r_[rows, more[0].astype(int)], np.r_[numbers, more[1].astype(int)], np.r_[amounts, more[2]]
    return _canonical(sites, len(texts), refused)


def _flat_sites(formulas: list[str]) -> _Sites:
    """Of formulas that hold nothing but symbols and amounts. An unknown symbol gets the number 0."""
    text = "\n".join(formulas) + "\n\n"
    codes = np.frombuffer(text.encode("ascii"), np.uint8)
    starts = np.flatnonzero((codes >= ord("A")) & (codes <= ord("Z")))
    long = codes[starts + 1] >= ord("a")
    after = codes[starts + 1 + long]
    amounts = np.ones(len(starts))
    amounts[(after >= ord("0")) & (after <= ord("9"))] = list(map(float, text.translate(_NOT_AMOUNTS).split()))
    rows = np.searchsorted(np.flatnonzero(codes == ord("\n")), starts)
    return rows, _by_letters()[codes[starts], codes[starts + 1] * long], amounts


def _expanded(plain: str, text: str) -> list[tuple[int, float]]:
    try:
        written = _pymatgen_parser()(plain)
    except ValueError as error:
        raise FormulaError("the amounts cannot be read; write symbols and plain numbers, as in Fe2O3") from error
    if unknown := written.keys() - _numbers().keys():
        raise unknown_symbol(min(unknown, key=lambda symbol: (symbol == "T", text.find(symbol))), text)
    return [(_numbers()[symbol], amount) for symbol, amount in written.items()]


def _canonical(sites: _Sites, height: int, refused: dict[int, str]) -> Parsed:
    """Puts the amounts on the one scale.

    That is the smallest whole numbers if they sum to `MAX_ATOMS` or less. Otherwise the largest amount is 1 and the
    others have nine significant digits.
    """
    numbers, amounts = _tabulated(sites, height)
    with np.errstate(all="ignore"):  # in rows that are refused
        largest = amounts.max(axis=1, keepdims=True)
        causes = {
            "every amount is zero": largest[:, 0] == 0,
            "an amount is too large to be a number": ~np.isfinite(amounts.sum(axis=1)),
            f"an amount is less than {MIN_RATIO:g} of the largest; leave that element out": (
                (numbers > 0) & (amounts / largest < MIN_RATIO * (1 - 1e-12))
            ).any(axis=1),
        }
    for cause, rows in causes.items():
        refused = dict.fromkeys(np.flatnonzero(rows).tolist(), cause) | refused
    numbers[list(refused)] = amounts[list(refused)] = 0
    good = np.flatnonzero(numbers[:, 0])
    rest = good[~_make_whole(amounts, good)]
    if len(rest):
        amounts[rest] = _nine_digits(amounts[rest] / largest[rest])
        _make_whole(amounts, rest)
    return Parsed(numbers, amounts, refused)


def _tabulated(sites: _Sites, height: int) -> tuple[np.ndarray, np.ndarray]:
    """One site for each element of a row. A series of formulas often starts from an explicit zero, which is none."""
    rows, numbers, amounts = (each[sites[2] != 0] for each in sites)
    keys, site = np.unique(rows * 256 + numbers, return_inverse=True)
    row = keys // 256
    column = np.arange(len(keys)) - np.searchsorted(row, row)
    table = np.zeros((2, height, column.max(initial=0) + 1))
    table[:, row, column] = keys % 256, np.bincount(site, amounts, len(keys))
    return table[0].astype(np.uint8), table[1]


def _make_whole(amounts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Turns those of the rows into whole numbers that can be, and says which.

    It is Euclid's algorithm, with a remainder as small as float noise taken for zero.
    """
    values = amounts[rows]
    total, unit = values.sum(axis=1), values[:, 0].copy()
    noise = total * 1e-10
    for rest in values.T[1:].copy():
        going = np.flatnonzero(rest > noise)
        while len(going):
            over = np.fmod(unit[going], rest[going])
            unit[going], rest[going] = rest[going], np.minimum(over, rest[going] - over)
            going = going[rest[going] > noise[going]]
    atoms = np.rint(total / unit)
    exact = values / total[:, None] * atoms[:, None]
    counts = np.rint(exact)
    whole = (atoms <= MAX_ATOMS) & (np.abs(exact - counts) <= 1e-12 * counts).all(axis=1)
    amounts[rows[whole]] = counts[whole]
    return np.asarray(whole)


def _nine_digits(ratios: np.ndarray) -> np.ndarray:
    scale = (10 ** (8 - np.floor(np.log10(np.where(ratios > 0, ratios, 1))).astype(np.int64))).astype(float)
    digits = ratios * scale
    rounded = np.rint(digits) / scale
    # Rounding twice keeps float noise from tipping a decimal that ends in 5 either way.
    close = np.abs(digits % 1 - 0.5) < 1e-3
    rounded[close] = [float(f"{float(f'{ratio:.13g}'):.9g}") for ratio in ratios[close].tolist()]
    return np.asarray(rounded)


def spell(formula: Formula) -> str:
    """A readable formula that parses back to the same one, with the most electronegative element last."""
    electronegativity = elements.table("Electronegativity")
    text = "".join(
        elements.symbols()[number] + ("" if amount == 1 else f"{Decimal(f'{amount:.9g}'):f}")
        for number, amount in sorted(formula, key=lambda site: electronegativity[site[0]])
    )
    if INNER_ZERO.fullmatch(text):
        return text + ".0"
    return text + "1" if text in ABBREVIATIONS else text


@cache
def _numbers() -> dict[str, int]:
    return elements.atomic_numbers() | {"D": 1}


@cache
def _by_letters() -> np.ndarray:
    """Atomic numbers by the codes of a symbol's two letters, with 0 for a second that is not there."""
    table = np.zeros((128, 128), int)
    for symbol, number in _numbers().items():
        table[ord(symbol[0]), ord(symbol[1:] or "\0")] = number
    return table


@cache
def _pymatgen_parser() -> Callable[[str], dict[str, float]]:
    """The parser behind `Composition(text)`, which is slower and would drop tiny amounts before we saw them."""
    from pymatgen.core import Composition

    return Composition._parse_formula
