"""One identity for every spelling of a material."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache

from hillstep.chemistry import elements
from hillstep.chemistry.spellings import ABBREVIATIONS, INNER_ZERO, FormulaError, rewrite, unknown_symbol

__all__ = ["Formula", "FormulaError", "canonical", "parse", "spell"]

# (atomic number, amount) pairs by rising atomic number, on the scale that `canonical` gives.
Formula = tuple[tuple[int, float], ...]

MAX_ATOMS = 10_000  # in a whole-number formula
MIN_RATIO = 1e-8  # of the largest amount: pymatgen drops anything smaller without a word


def parse(text: str) -> Formula:
    """Read a formula. `Fe2O3`, `O3Fe2` and `Fe0.4O0.6` give equal results. Raises `FormulaError`."""
    plain = rewrite(text)
    try:
        written = _pymatgen_parser()(plain)
    except ValueError as error:
        raise FormulaError("the amounts cannot be read; write symbols and plain numbers, as in Fe2O3") from error
    numbers = _numbers()
    amounts: dict[int, float] = {}
    for symbol, amount in written.items():
        if symbol not in numbers:
            raise unknown_symbol(min(written.keys() - numbers.keys(), key=lambda s: (s == "T", text.find(s))), text)
        if amount:  # a series of formulas often starts from an explicit zero
            amounts[numbers[symbol]] = amounts.get(numbers[symbol], 0.0) + amount
    return canonical(amounts)


def canonical(amounts: Mapping[int, float]) -> Formula:
    """Put positive amounts, by atomic number, on the one scale.

    That is the smallest whole numbers if they sum to `MAX_ATOMS` or less. Otherwise the largest amount is 1 and the
    others have nine significant digits.
    """
    numbers = sorted(amounts)
    values = [amounts[number] for number in numbers]
    if not values:
        raise FormulaError("every amount is zero")
    largest = max(values)
    if not math.isfinite(sum(values)):
        raise FormulaError("an amount is too large to be a number")
    if min(values) / largest < MIN_RATIO * (1 - 1e-12):
        raise FormulaError(f"an amount is less than {MIN_RATIO:g} of the largest; leave that element out")
    scaled = _whole_numbers(values)
    if scaled is None:
        # Rounding twice keeps float noise from tipping a decimal that ends in 5 either way.
        rounded = [float(f"{float(f'{value / largest:.13g}'):.9g}") for value in values]
        scaled = _whole_numbers(rounded) or rounded
    return tuple(zip(numbers, scaled, strict=True))


def _whole_numbers(values: list[float]) -> list[float] | None:
    """Euclid's algorithm, with a remainder as small as float noise taken for zero."""
    total = sum(values)
    noise = total * 1e-10
    unit = values[0]
    for rest in values[1:]:
        while rest > noise:
            unit, rest = rest, abs(math.remainder(unit, rest))
    atoms = round(total / unit)
    if atoms > MAX_ATOMS:
        return None
    counts = []
    for value in values:
        exact = value / total * atoms
        count = round(exact)
        if abs(exact - count) > 1e-12 * count:
            return None
        counts.append(float(count))
    return counts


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
def _pymatgen_parser() -> Callable[[str], dict[str, float]]:
    """The parser behind `Composition(text)`, which is slower and would drop tiny amounts before we saw them."""
    from pymatgen.core import Composition

    return Composition._parse_formula
