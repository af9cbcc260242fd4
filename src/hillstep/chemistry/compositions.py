"""Many compositions as two arrays, which also read as a sequence of pymatgen `Composition`s."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from hillstep.chemistry import elements, weighted
from hillstep.chemistry.elements import Property
from hillstep.errors import UserError, suggest

if TYPE_CHECKING:
    from pymatgen.core import Composition

    from hillstep.chemistry.formulas import Formula


class Compositions(Sequence["Composition"]):
    """One row for each material and one site for each of its elements, by rising atomic number.

    `numbers`, `amounts` and `fractions` are read-only (rows, sites) arrays, padded on the right with zeros.
    `columns` has, by name, whatever else is known of each row.
    """

    def __init__(self, numbers: np.ndarray, amounts: np.ndarray, columns: Mapping[str, np.ndarray] = {}) -> None:
        numbers, amounts = np.asarray(numbers, dtype=np.intp), np.asarray(amounts, dtype=float)
        if numbers.ndim != 2 or numbers.shape != amounts.shape or not numbers.shape[1]:
            raise ValueError(f"Expected two (rows, sites) arrays, not {numbers.shape} and {amounts.shape}.")
        present = (numbers > 0) & (amounts > 0)
        if not present.any(axis=1).all():
            raise ValueError(f"Row {present.any(axis=1).argmin()} has no element.")
        width = present.sum(axis=1).max(initial=1)
        order = np.argsort(np.where(present, numbers, elements.HEAVIEST + 1), axis=1)[:, :width]
        # Column-major, because every statistic runs across a few sites and along many rows.
        self.numbers = np.asfortranarray(np.take_along_axis(np.where(present, numbers, 0), order, axis=1))
        self.amounts = np.asfortranarray(np.take_along_axis(np.where(present, amounts, 0.0), order, axis=1))
        self.columns = dict(columns)
        self.fractions = weighted.normalised(self.amounts)
        for array in (self.numbers, self.amounts, self.fractions):
            array.flags.writeable = False

    @classmethod
    def from_formulas(cls, formulas: Iterable[str | Formula]) -> Compositions:
        from hillstep.chemistry.formulas import parse_all

        given = list(formulas)
        read = iter(parse_all([formula for formula in given if isinstance(formula, str)]).formulas())
        parsed = [next(read) if isinstance(formula, str) else formula for formula in given]
        sizes = np.array([len(formula) for formula in parsed], dtype=int)
        present = np.arange(sizes.max(initial=1)) < sizes[:, None]
        sites = np.zeros((*present.shape, 2))
        sites[present] = np.fromiter(chain.from_iterable(chain.from_iterable(parsed)), float).reshape(-1, 2)
        return cls(sites[..., 0], sites[..., 1])

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> Composition: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Compositions: ...
    def __getitem__(self, index: Any) -> Composition | Compositions:
        if not isinstance(index, int | np.integer):
            return Compositions(
                self.numbers[index], self.amounts[index], {k: v[index] for k, v in self.columns.items()}
            )
        from pymatgen.core import Composition

        return Composition({elements.symbols()[number]: amount for number, amount in self.formula(int(index))})

    def __iter__(self) -> Iterator[Composition]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Compositions of {len(self):,} rows>"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Compositions, (self.numbers, self.amounts, self.columns)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass `isinstance(..., tuple)`: matminer's `featurize_many` refuses any other immutable sequence.

        A real subclass of tuple would have to make every `Composition` in advance.
        """
        return tuple

    def formula(self, row: int) -> Formula:
        sites = zip(self.numbers[row].tolist(), self.amounts[row].tolist(), strict=True)
        return tuple(site for site in sites if site[0])

    @property
    def present(self) -> np.ndarray:
        """(rows, sites): false for padding."""
        return self.numbers > 0

    def column(self, name: str) -> np.ndarray:
        """A condition, a prediction from related data such as "predicted band gap", or its "representation"."""
        if name not in self.columns:
            hint = (
                suggest(name, self.columns) if self.columns else "Only data.condition_columns and data.related add any."
            )
            raise UserError(f"The rows have no column '{name}'. {hint}")
        return self.columns[name]

    def lookup(self, prop: Property) -> np.ndarray:
        """(rows, sites): a property of each site's element, by name or from a mapping of symbols. Padding is 0."""
        values = elements.table(prop)[self.numbers]
        if not isinstance(prop, str) and not np.isfinite(values).all():
            lacking = ", ".join(elements.symbols()[number] for number in np.unique(self.numbers[~np.isfinite(values)]))
            raise UserError(f"Your property has no value for {lacking}. Add them, or a 'default' entry.")
        return values

    def among(self, symbols: str | Iterable[str]) -> np.ndarray:
        """(rows, sites): whether each site holds one of these elements, such as "Fe Co Ni"."""
        return elements.membership(symbols)[self.numbers]

    def fraction_of(self, symbols: str | Iterable[str]) -> np.ndarray:
        """The share of each row's atoms that are these elements."""
        return weighted.total(self.fractions * self.among(symbols))

    def statistic(
        self, prop: Property | np.ndarray, stat: str = "mean", where: np.ndarray | None = None, empty: float = 0.0
    ) -> np.ndarray:
        """A statistic, weighted by amount, of a property or of a (rows, sites) array.

        `where` is a (rows, sites) mask of the sites that count. A row with no such site gets `empty`.
        """
        values = prop if isinstance(prop, np.ndarray) else self.lookup(prop)
        weights = self.fractions if where is None else weighted.normalised(self.fractions * where)
        values = np.where(weights > 0, values, 0.0)
        with np.errstate(invalid="ignore"):  # rows without a site, which are replaced
            return np.where(weights.any(axis=1), weighted.statistic(stat, values, weights), empty)
