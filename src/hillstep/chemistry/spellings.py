"""Rewrite a formula as people type it into one that pymatgen reads rightly, or refuse it by name.

Pymatgen reads `CuSO4.5H2O` with 4.5 oxygens and `Ti02` as titanium, so nothing reaches it unchecked.
"""

import re
import unicodedata
from decimal import Decimal
from functools import cache

from hillstep.chemistry.elements import atomic_numbers

MAX_LENGTH = 1000
MAX_NESTING = 8


class FormulaError(ValueError):
    """A formula that cannot be read, or not in one way only. Its text gives the cause and the likely fix."""


_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
_AMOUNT = r"(?:[1-9][0-9]*+(?:\.[0-9]++)?+|0\.[0-9]++)?+"
_MOLECULE = r"(?:[HD]2O2?|NH3|HCl|HF|C\d?H\d[CHNOSl\d]*)"
_SOLVENT = rf"(?:{_MOLECULE}|\({_MOLECULE}\))(?=$|[·.+-])"
_ANION = r"(O|S|Se|Te|F|Cl|Br|I)(?![a-z])"

# Most formulas need no rewriting: symbols and positive amounts, with one level of brackets at most.
_PLAIN = re.compile(rf"(?:[A-Z][a-z]?+{_AMOUNT}|\((?![IV]+\))(?:[A-Z][a-z]?+{_AMOUNT})++\){_AMOUNT})++")

# Words that happen to spell elements.
ABBREVIATIONS = frozenset(["ND", "UNK", "BCC", "FCC", "HCP", "YBCO", "BSCCO", "BFO", "PVC", "PVDF"])

_MARKS = str.maketrans(
    dict.fromkeys("⋅∙•*×・", "·")
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("⁄∕", "/")
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", "")
)
_PHASE = r"^(?:[α-ω]['′]*|alpha|beta|gamma|delta|epsilon|kappa|[achmnoprtw]|\d{1,2}[HRCT]['′]?)\s*-\s*(?=[A-Z(\[{])"
_STATE = r"\s*\((?:s|l|g|aq|cr)\)$"

# Where a dot, a slash or a space could equally be part of an amount or the start of another compound.
_SOLVATE = re.compile(rf"(?<=[A-Za-z)\]}}])(?:[1-9]\d*[./]| )[\d.]+{_SOLVENT}")
_DOUBLE_SALT = re.compile(rf"{_ANION}[\d.]*?\)?(?<![\d.])(?:[1-9]\d*)?[./][1-9]\d*(?=[A-Z]).*\1(?![a-z])")
# Fe203, CaAl204: the last amount has a zero in the middle, and all the others are small.
INNER_ZERO = re.compile(r"(?:(?!O(?![a-z]))[A-Z][a-z]?[1-9]?)*(?!O(?![a-z]))[A-Z][a-z]?[1-9]0[1-9]\d?")

_REFUSALS = (
    (r":", "the dopant after ':' has no amount in the formula; write it in, as in Y1.9Eu0.1O3"),
    (r"%", "a percentage may be by weight or by atom; write atomic amounts, as in Fe70Co30"),
    (r"\((?:I{1,3}|IV|VI{0,3})\)", "'{}' is likely an oxidation state; leave it out"),
    (r"[+-](?=$|[)\]}])|\^", "'{}' marks a charge or an isotope; leave it out"),
    (rf"(?<![\d.])[01]·\d++(?!{_SOLVENT})|\d·\d+(?:[A-Z][a-z]?)?$", "'{}' likely holds a decimal point; write '.'"),
    (r",", "elements that share a site need amounts, as in (Mg0.9Fe0.1)2SiO4"),
    (rf"\({_NUMBER}\)", "'{}' may be an amount, a site label or an uncertainty; write the amount alone"),
    (r"\d*\.\d*\.\d+", "'{}' has two dots; write a hydrate or an adduct with '·', as in CaSO4·0.5H2O"),
    (r"(?:[OI](?![a-z])|\))\.\d+", "'{}' is ambiguous; write a digit before a decimal point, or '·' between compounds"),
    (r"[^A-Za-z0-9.()\[\]{}·+-]", "{!r} has no meaning in a formula"),
)


def rewrite(text: str) -> str:
    """The same formula in symbols, round brackets and plain amounts. The symbols themselves are not yet checked."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"the formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    if _PLAIN.fullmatch(text):
        _refuse_lookalikes(text)
        return text
    text = _plain_characters(text)
    _refuse_letters(text)
    _refuse_lookalikes(text)
    text = _plain_amounts(text)
    for pattern, cause in _REFUSALS:
        if found := re.search(pattern, text):
            raise FormulaError(cause.format(found[0]))
    _check_brackets(text)
    _check_zeros(text)
    text = _join_parts(text.translate(str.maketrans("[]{}", "()()")))
    if found := re.search(r"\(\)|\([\d.]+|\.(?!\d)", text):
        raise FormulaError(f"'{found[0]}' is out of place; an amount follows its element or bracket")
    return text


def _plain_characters(text: str) -> str:
    """Undo typesetting: subscripts, markup, special dots and dashes, phase labels and spaces."""
    text = text.translate(_MARKS)
    for character in text:
        if unicodedata.decomposition(character).startswith("<super>"):
            raise FormulaError(f"the superscript '{character}' marks a charge or an isotope; leave it out")
    text = re.sub(r"(?<=[₁-₉])\.?(?=[0-9]+H₂O)", "·", text)
    if found := re.search(r"[₀-₉][0-9]|[\d₀-₉][¼-¾⅐-⅞]", text):  # these would run together into one number
        raise FormulaError(f"'{found[0]}' is ambiguous; write one plain number, or '·' between compounds")
    text = unicodedata.normalize("NFKC", text).translate(_MARKS)
    text = re.sub(r"(?<!\d)_\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"</?sub>|\$|(?<!\d)_(?=\d)|(?<=[\w)\]])@(?=[A-Z(])", "", text)
    text = re.sub(_STATE, "", re.sub(_PHASE, "", " ".join(text.split())))
    if not text:
        raise FormulaError("the formula is empty")
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = re.sub(rf"(?:(?<=\d) |(?<=[A-Za-z)\]])\.|(?<=\d) \. ?|(?<=\d)\. )(?=\d+ ?{_SOLVENT})", "·", text)
    if found := re.search(r"\d[\d.]* \.? ?\d[\d.]*|\d\. \d+", text):
        raise FormulaError(f"'{found[0]}' is two numbers in a row; join them, or put '·' between compounds")
    # The space in `NaCl 2H2O` stays, to be refused as ambiguous.
    return re.sub(rf"(?<![A-Za-z)]) | (?![a-z]|[\d.]+{_SOLVENT})", "", text)


def _refuse_letters(text: str) -> None:
    """Name the first run of letters that is no element: an amount left as a variable, or a wrong symbol."""
    text = re.sub(r"(?<=\d)e[+-]?\d", "", text)
    for word in re.findall(r"[A-Z][a-z]*|[a-zα-ωΔ]+", text):
        if word not in atomic_numbers() and word not in ("D", "T"):
            raise unknown_symbol(word, text)


def unknown_symbol(symbol: str, text: str) -> FormulaError:
    """The refusal of letters that are no element, with the likely spelling if only the capitals are wrong."""
    variable = re.fullmatch(r"([A-Z][a-z]?)?([xyzn]|d|delta|[α-ωΔ])", symbol)
    if variable and variable[1] in (None, *atomic_numbers()) and re.search("[A-Z]", text):
        return FormulaError(f"the amount {variable[2]} is not a number; write its value")
    if symbol == "T":
        if "TI" in text:
            return FormulaError("TI is likely Ti or Tl; write the one that is meant")
        return FormulaError("T is no element; for tritium write H")
    likely = _capitalised(text)
    return FormulaError(f"{symbol} is no element" + (f"; did you mean {likely}?" if likely else ""))


def _capitalised(text: str) -> str | None:
    """The text with its letters cut into element symbols, as few as can be."""

    @cache
    def cut(letters: str) -> tuple[str, ...] | None:
        if not letters:
            return ()
        heads = [head for head in (letters[:2].title(), letters[:1].title()) if head in atomic_numbers()]
        cuts = [(head, *rest) for head in heads if (rest := cut(letters[len(head) :])) is not None]
        return min(cuts, key=len, default=None)

    if len(text) > 60 or any(cut(letters) is None for letters in re.findall("[A-Za-z]+", text)):
        return None
    likely = re.sub("[A-Za-z]+", lambda letters: "".join(cut(letters[0]) or ()), text)
    return likely if likely != text else None


def _refuse_lookalikes(text: str) -> None:
    """Refuse what pymatgen would read without complaint, though likely not as it was meant."""
    if text in ABBREVIATIONS:
        raise FormulaError(f"{text} is likely an abbreviation; write the formula with its amounts")
    if ("." in text or "/" in text or " " in text) and (found := _SOLVATE.search(text) or _DOUBLE_SALT.search(text)):
        raise FormulaError(
            f"'{found[0]}' is ambiguous: the number may be one amount, or may start another compound; "
            "write '·' between compounds, as in CuSO4·5H2O, or put brackets around what follows an amount"
        )
    if "0" in text and INNER_ZERO.fullmatch(text):
        raise _zero_for_oxygen(text, text.rindex("0", 0, -1))


def _zero_for_oxygen(text: str, position: int) -> FormulaError:
    return FormulaError(f"a zero where O is likely meant; did you mean {text[:position]}O{text[position + 1 :]}?")


def _plain_amounts(text: str) -> str:
    """Write fractions and powers of ten as decimals."""

    def quotient(found: re.Match[str]) -> str:
        if not int(found[2]):
            raise FormulaError(f"the amount {found[0]} divides by zero")
        return f"{Decimal(found[1]) / Decimal(found[2]):f}"

    text = re.sub(r"\(([0-9]+/[0-9]+)\)(?!\d)", lambda found: _unbracket(text, found), text)
    text = re.sub(r"(?<![\d./])([0-9]+)/([0-9]+)(?![\d./])", quotient, text)
    text = re.sub(r"(?<![\d.])[0-9]+(?:\.[0-9]+)?e[+-]?[0-9]{1,2}(?![\d.])", lambda at: f"{Decimal(at[0]):f}", text)
    text = re.sub(r"(\.\d+),(?=[A-Z][a-z]?\d*\.\d)", r"\1", text)  # (Mg0.9,Fe0.1)
    return re.sub(r"(?<![A-Za-z)\]}]0)\.(?=[A-Z(\[])", "·", text)  # 3CaO.Al2O3


def _unbracket(text: str, found: re.Match[str]) -> str:
    """`Ni(1/3)` loses its brackets, unless the fraction would run into the number before it."""
    return found[0] if text[: found.start()][-1:].isdigit() else found[1]


def _check_brackets(text: str) -> None:
    expected: list[str] = []
    for character in text:
        if character in "([{":
            expected.append(")]}"["([{".index(character)])
            if len(expected) > MAX_NESTING:
                raise FormulaError(f"brackets are nested more than {MAX_NESTING} deep")
        elif character in ")]}" and (not expected or expected.pop() != character):
            raise FormulaError(f"the bracket '{character}' has no partner")
        elif character in "·+-" and expected:
            raise FormulaError(f"'{character}' inside brackets is a charge, a bond or a negative amount; leave it out")
    if expected:
        raise FormulaError(f"a closing '{expected[-1]}' is missing")


def _check_zeros(text: str) -> None:
    """A zero is a mistyped O unless the formula shows otherwise, as `Fe95Co05` and `La1Sr0MnO3` do."""
    if re.fullmatch(r"(?:[A-Z][a-z]?\d+){2,}", text) and sum(map(int, re.findall(r"\d+", text))) in (1, 100):
        return
    has_oxygen = re.search(r"O(?![a-z])", text)
    has_decimals = re.search(r"\.\d", text)
    for found in re.finditer(r"(?<![\d.])0(?!\.\d)(\d?)", text):
        if found[1] or not (has_oxygen or has_decimals):
            raise _zero_for_oxygen(text, found.start())


def _join_parts(text: str) -> str:
    """Turn hydrates, adducts and mixtures (`0.7A-0.3B`) into bracketed groups."""
    text = re.sub(rf"(\){_NUMBER})-(?=\(.*\){_NUMBER}$)", r"\1", text)  # (A)0.7-(B)0.3
    terms = re.split("[+-]", text)
    if len(terms) > 1:
        _check_mixture(text, terms)
    groups = []
    for term in terms:
        share, rest = _coefficient(term) if len(terms) > 1 else ("", term)
        parts = [_coefficient(part) for part in rest.split("·")]
        if len(terms) == len(parts) == 1 and parts[0][0]:
            raise FormulaError("a number comes first; write each amount after its element: Cu70Zn30, not 70Cu30Zn")
        groups.append("(" + "".join(f"({formula}){count}" for count, formula in parts) + f"){share}")
    return "".join(groups)


def _coefficient(part: str) -> tuple[str, str]:
    found = re.fullmatch(rf"({_NUMBER}?)([A-Z(].*)", part)
    if not found:
        raise FormulaError(f"'{part}' names no element" if part else "a '·' has no compound beside it")
    return found[1], found[2]


def _check_mixture(text: str, terms: list[str]) -> None:
    shared = [re.fullmatch(rf"({_NUMBER})([A-Z(].*)", term) for term in terms]
    shares = [float(found[1]) for found in shared if found]
    alloy = all(re.fullmatch(rf"{_NUMBER}?[A-Z][a-z]?", term) for term in terms)
    if alloy and not (len(shares) == len(terms) and abs(sum(shares) - 1) < 1e-6):
        raise FormulaError("an alloy's name does not give its atomic amounts; write them, as in Ti86Al10V4")
    if len(shares) < len(terms):
        cause = "a negative amount" if re.search(r"-[\d.]", text) else "a charge or a bond"
        raise FormulaError(f"{cause}, or a mixture without every share; write a mixture as 0.7BaTiO3-0.3SrTiO3")
