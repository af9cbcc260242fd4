"""Categories and classes: which cells are one label, which are two, and which are none."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from hillstep.tasks.supervised.data.cells import MISSING, PLAIN, quote

_NUMBER = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)([-+]?)(\d+)(?:[.,](\d*))?", re.ASCII)  # `1,000` need not be class 1
_SAVETXT = re.compile(r"-?\d\.\d{6,}e[-+]\d\d")  # as NumPy writes every number
_LOOKALIKES = str.maketrans("’‘´`“”–—‐−", "''''\"\"----", "\u200b\u200e\u200f\u2060\ufeff\u00ad")
_ANSWERS = {"yes", "no", "true", "false"}


def spelling(cell: str) -> str:
    """The same whichever program saved the file. `1.0` is `1`, but the zeros of `007` and `3.10` are part of a name."""
    text = unicodedata.normalize("NFC", _spaced(cell))
    if _SAVETXT.fullmatch(text):
        text = repr(float(text))
    if not (number := _NUMBER.fullmatch(text.translate(PLAIN))):
        return text
    sign, whole, fraction = number.groups("")
    size = f"{whole}.{fraction}" if fraction.strip("0") else whole
    return f"-{size}" if sign == "-" and size != "0" else size


def as_number(cell: str) -> str:
    """What is left of a label once a program has stored it as a number."""
    if not _NUMBER.fullmatch(label := spelling(cell)):
        return _spaced(cell)
    return re.sub(r"^(-?)0+(?=\d)", r"\1", label.rstrip("0") if "." in label else label)


def _spaced(cell: str) -> str:
    text = " ".join(cell.split())
    return text.lower() if text.lower() in {"true", "false"} else text


def key(label: str) -> str:
    """Without case, a closing full stop, or the differences between characters that look alike."""
    return _plain(label).casefold()


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label.translate(_LOOKALIKES)).strip().removesuffix(".")


def missing(column: Collection[str]) -> frozenset[str]:
    """The marks of a missing value. `NA` is none among codes such as `EU` and `APAC`."""
    codes = {cell for cell in column if cell not in MISSING}
    capitals = all(re.fullmatch("[A-Z]{2,5}", code) and code.lower() not in _ANSWERS for code in codes)
    return MISSING - {"NA"} if capitals and any(len(c) == 2 or c in ("APAC", "EMEA") for c in codes) else MISSING


def levels(name: str, column: Sequence[str]) -> tuple[list[str], list[str]]:
    """A column's labels, each in its commonest spelling, and lines that say what was done where there was a choice."""
    cells, sizes = Counter(column), Counter[str]()
    gaps = missing(cells)
    for cell in cells.keys() - gaps:
        sizes[spelling(cell)] += cells[cell]
    alike: dict[str, list[str]] = defaultdict(list)
    for label in sorted(sizes, key=lambda label: (-sizes[label], label)):
        alike[key(label)].append(label)
    twins = [spellings for spellings in alike.values() if len(spellings) > 1]
    apart = [spellings for spellings in twins if _case_matters(spellings)]
    merged = [spellings for spellings in twins if spellings not in apart]
    notes = [f"In '{name}', 'NA' is a category. Leave a cell empty if its value is missing."] if "NA" in sizes else []
    if merged:
        notes.append(f"In '{name}', spellings of one category are read alike: {_examples(merged)}.")
    if apart:
        notes.append(
            f"In '{name}', case may matter, so these are different categories: {_examples(apart)}. "
            "If they are one, spell them alike."
        )
    return sorted(sizes.keys() - {label for spellings in merged for label in spellings[1:]}), notes


def _case_matters(spellings: Sequence[str]) -> bool:
    """As in `Co` and `CO`, `mM` and `MM` or a SMILES string, and not in words."""
    if len({_plain(label) for label in spellings}) == 1 or key(spellings[0]) in _ANSWERS:
        return False
    if any(re.fullmatch(r"\S*[a-z]\S*", label) and re.search(r"[\d=\[]", label) for label in spellings):
        return all(
            len(re.findall("[A-Za-z]", label)) > 1 and not re.search("[a-z]{3}(?<!ccc)", label) for label in spellings
        )
    capitals = [label for label in spellings if not label.islower()]
    return len(capitals) > 1 and any(re.fullmatch("[A-Za-z]{1,2}|(?=.*[a-z][A-Z]).{3,4}", label) for label in capitals)


def _examples(twins: list[list[str]]) -> str:
    return "; ".join(" and ".join(map(quote, spellings)) for spellings in twins[:3]) + "; ..." * (len(twins) > 3)


def read(column: Sequence[str], known: Sequence[str], stored: bool = False) -> tuple[list[str | None], dict[int, str]]:
    """Each cell as the `known` label that it is, or as a new one, or None; and by row the cause where that is in doubt.

    A column that was `stored` as numbers has lost any zeros before and after them.
    """
    written = {cell: spelling(cell) for cell in set(column)}
    gaps, exact, present = missing([*known, *written]) - set(known), set(known), set(written.values())
    by_key, by_number = _grouped((key(each), each) for each in known), _grouped((as_number(k), k) for k in known)
    padded = len({len(label) for label in known if label.isdigit()}) == 1  # as postcodes are, until Excel opens them
    spelt: dict[str, str | None] = {}
    doubts = {}
    for cell, label in written.items():
        whole = by_number.get(label, []) if stored or (padded and label.isdigit()) else []
        whole = [each for each in whole if each == label or each not in present]
        if len(whole) > 1:
            doubts[cell] = f"the number {label} may be {' or '.join(map(quote, whole))}; store the column as text"
        alike = [each for each in by_key.get(key(label), []) if not _case_matters([each, label])] or whole
        spelt[cell] = None if cell in gaps else alike[0] if label not in exact and len(alike) == 1 else label
    faults = {row: doubts[cell] for row, cell in enumerate(column) if cell in doubts} if doubts else {}
    return [spelt[cell] for cell in column], faults


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for shared, label in pairs:
        groups[shared].append(label)
    return groups


def first_edition(column: Sequence[str]) -> tuple[list[str | None], dict[int, str]]:
    """For runs and exports of `data.edition` 1, which took `007` for `7`, and a rarer case of a class for a slip."""
    spelt = {cell: None if cell in MISSING else as_number(cell) for cell in set(column)}
    found = [spelt[cell] for cell in column]
    usual: dict[str, str] = {}
    causes = {
        label: f"{quote(label)} and {quote(twin)} differ only in case; spell them alike, or rename one"
        for label, _ in Counter(found).most_common()
        if label and (twin := usual.setdefault(label.casefold(), label)) != label
    }
    return found, {row: causes[label] for row, label in enumerate(found) if label in causes}
