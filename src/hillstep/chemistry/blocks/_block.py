"""What every block shares."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from typing import Concatenate, ParamSpec

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.chemistry.elements import Property
from hillstep.errors import UserError, suggest

Columns = dict[str, np.ndarray]
# Names of tabulated properties, or a mapping from names of your choice to properties.
Properties = Collection[str] | Mapping[str, Property]
Options = ParamSpec("Options")

_SITES_AT_ONCE = 50_000


def block(
    function: Callable[Concatenate[Compositions, Options], Columns],
) -> Callable[Concatenate[Compositions, Options], Columns]:
    """Run a block on batches of rows with the same number of elements.

    So a block never meets padding, one long formula does not slow the others, and memory stays bounded.
    """

    @wraps(function)
    def batched(compositions: Compositions, /, *args: Options.args, **options: Options.kwargs) -> Columns:
        if not isinstance(compositions, Compositions):
            raise UserError(
                f"blocks.{function.__name__} takes Compositions, not {type(compositions).__name__}. "
                "Pass on what featurize was given, or use Compositions.from_formulas."
            )
        if not len(compositions):
            return function(compositions, *args, **options)
        sizes = compositions.present.sum(axis=1)
        columns: Columns = {}
        for size in np.flatnonzero(np.bincount(sizes)):
            rows = np.flatnonzero(sizes == size)
            for batch in np.array_split(rows, 1 + len(rows) * size // _SITES_AT_ONCE):
                for name, values in function(compositions[batch], *args, **options).items():
                    if name not in columns:
                        columns[name] = np.empty(len(compositions))
                    columns[name][batch] = values
        return columns

    return batched


def listed(names: Iterable[str]) -> list[str]:
    """The names in an option, which may also come as one string."""
    return names.split() if isinstance(names, str) else list(names)


def chosen(names: Iterable[str], valid: Collection[str], kind: str) -> list[str]:
    for name in listed(names):
        if name not in valid:
            raise UserError(f"'{name}' is no {kind}. {suggest(name, valid)}")
    return listed(names)


def named(properties: Properties) -> Mapping[str, Property]:
    if not isinstance(properties, Mapping):
        return {name: name for name in listed(properties)}
    if not all(isinstance(prop, str | Mapping) for prop in properties.values()):
        raise UserError("Give your own property a name, as in properties={'spin': {'Fe': 2.2, 'default': 0}}.")
    return properties
