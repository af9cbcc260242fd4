"""Element data, read from where pymatgen and matminer are installed, without the cost of importing either.

A table is an array indexed by atomic number. Entry 0 belongs to padding and is 0.
"""

import gzip
import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.errors import UserError, suggest

HEAVIEST = 118

# A Magpie or pymatgen property by name, or a value for each element symbol.
Property = str | Mapping[str, float]

# Magpie tables with a list on each line.
_NOT_SCALAR = {"IonizationEnergies", "OxidationStates"}
# Numbers in pymatgen's records that are bookkeeping, or are there for a handful of elements only.
_NOT_PROPERTIES = {"Atomic no", "Atomic mass no", "Max oxidation state", "Min oxidation state"}


def _folder(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named '{package}'")
    return Path(spec.origin).parent


def matminer_file(name: str) -> Path:
    return _folder("matminer") / "utils" / "data_files" / name


@cache
def records() -> dict[str, dict[str, Any]]:
    """Pymatgen's record of each element, by symbol and in order of atomic number."""
    data = json.loads(gzip.decompress((_folder("pymatgen.core") / "periodic_table.json.gz").read_bytes()))
    symbols = sorted(data.keys() - {"_unit", "D", "T"}, key=lambda symbol: data[symbol]["Atomic no"])
    return {symbol: data[symbol] for symbol in symbols}


@cache
def symbols() -> tuple[str, ...]:
    """The symbol of each atomic number."""
    return ("", *records())


@cache
def atomic_numbers() -> dict[str, int]:
    return {symbol: number for number, symbol in enumerate(records(), start=1)}


def atomic_number(symbol: str) -> int:
    if symbol not in atomic_numbers():
        raise UserError(f"'{symbol}' is no element. {suggest(str(symbol), atomic_numbers())}")
    return atomic_numbers()[symbol]


def membership(members: str | Iterable[str]) -> np.ndarray:
    """A table that is true for the given symbols, which may come as one string: "Fe Co Ni"."""
    chosen = members.split() if isinstance(members, str) else members
    return np.isin(np.arange(HEAVIEST + 1), [atomic_number(symbol) for symbol in chosen])


@cache
def _magpie_names() -> tuple[str, ...]:
    return tuple(sorted({path.stem for path in matminer_file("magpie_elementdata").glob("*.table")} - _NOT_SCALAR))


@cache
def _pymatgen_keys() -> dict[str, str]:
    """The keys of pymatgen's numeric properties, by their names as attributes of `Element`."""
    keys = {key for record in records().values() for key, value in record.items() if isinstance(value, int | float)}
    return {key if key == "X" else key.lower().replace(" ", "_"): key for key in sorted(keys - _NOT_PROPERTIES)}


def property_names() -> tuple[str, ...]:
    """Magpie's properties (`MeltingT`), then pymatgen's (`youngs_modulus`)."""
    return (*_magpie_names(), *_pymatgen_keys())


def _number(entry: Any) -> float:
    try:
        return float(entry)
    except (TypeError, ValueError):
        return np.nan


@cache
def tabulated(name: str) -> np.ndarray:
    """A named property as its source has it, with NaN where an element lacks it."""
    entries: list[Any]
    if name in _magpie_names():
        entries = matminer_file(f"magpie_elementdata/{name}.table").read_text("utf-8").splitlines()[:HEAVIEST]
    elif name in _pymatgen_keys():
        entries = [record.get(_pymatgen_keys()[name]) for record in records().values()]
    else:
        raise UserError(f"'{name}' is no element property. {suggest(name, property_names())}")
    values = np.array([0.0, *map(_number, entries), *[np.nan] * (HEAVIEST - len(entries))])
    values.flags.writeable = False
    return values


def filled(values: np.ndarray) -> np.ndarray:
    """A table in which an element without a value takes the mean of those that have one, as in matminer."""
    known = np.isfinite(values)
    result = np.where(known, values, values[1:][known[1:]].mean())
    result.flags.writeable = False
    return result


@cache
def _named_table(name: str) -> np.ndarray:
    return filled(tabulated(name))


@cache
def outer_electrons() -> np.ndarray:
    """Electrons outside the closed shells: 3 for Ga and the f block, 8 for Fe, 12 for Zn."""
    column = tabulated("Column").copy()
    column[2] = 2  # helium
    column[113:] = range(13, 19)  # Magpie's table ends at copernicium
    return np.where(column > 12, column - 10, column)


@cache
def traits() -> np.ndarray:
    """(elements, traits) for a network: Magpie's properties, standardised, and marks for the group and the period."""
    known = slice(1, atomic_number("Pu") + 1)
    numbers = np.array([table(name) for name in _magpie_names() if np.isfinite(tabulated(name)[known]).mean() > 0.85]).T
    numbers = ((numbers - numbers[known].mean(axis=0)) / (numbers[known].std(axis=0) + 1e-12)).clip(-3, 3)
    marks = [table(name)[:, None] == np.arange(1, last + 1) for name, last in (("Column", 18), ("Row", 7))]
    return np.hstack([numbers / np.sqrt(2 * numbers.shape[1]), np.hstack(marks) / 2]).astype(np.float32)


def table(prop: Property) -> np.ndarray:
    """A property's table. A named one has no gaps; a mapping's gaps are NaN unless it has a "default" entry."""
    if isinstance(prop, str):
        return _named_table(prop)
    values = np.full(HEAVIEST + 1, prop.get("default", np.nan), dtype=float)
    values[0] = 0.0
    for symbol in prop.keys() - {"default"}:
        values[atomic_number(symbol)] = prop[symbol]
    return values
