"""Tables of other properties by composition: reading them, and what they have in common with the run's own rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hillstep.chemistry.formulas import parse_all
from hillstep.errors import UserError
from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
from hillstep.tasks.descriptors.source import Materials
from hillstep.tasks.supervised.data import cells, meaning
from hillstep.tasks.supervised.data.faults import Faults, refusal
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.scoring import leaks
from hillstep.tasks.supervised.scoring.columns import midranks
from hillstep.tasks.supervised.settings import OnBadRow
from hillstep.text import count, listed, one_line

FEWEST_VALUES, MOST_PROPERTIES = 50, 50
SAMPLE = 200  # cells that show whether a column holds formulas
COPY = 0.999  # the rank correlation from which a property is the target in another unit, or on another scale
ALIKE = 0.7  # and from which it may be a cheaper measurement of the target


@dataclass(frozen=True)
class RelatedTable:
    name: str  # as the user wrote it
    rows: MaterialRows  # without a target
    properties: dict[str, np.ndarray]  # with NaN in the gaps
    notes: list[str]

    def shared(self, rows: MaterialRows) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each property: the indices of those of `rows` that have a value of it, once for each, and the values."""
        order = np.argsort(self.rows.material, kind="stable")
        first, last = (np.searchsorted(self.rows.material[order], rows.material, side) for side in ("left", "right"))
        ours = np.repeat(np.arange(len(rows)), last - first)
        theirs = order[first[ours] + np.arange(len(ours)) - np.searchsorted(ours, ours)]
        for name, column in self.properties.items():
            known = ~np.isnan(column[theirs])
            yield name, ours[known], column[theirs[known]]


def read(source: Materials, name: str) -> RelatedTable:
    table = source.read_related(name)
    formulas = _formula_column(table, name, source.settings.composition_column)
    numeric = [key for key, column in table.cells.items() if key != formulas and not meaning.is_text(column, 2)]
    schema = MaterialSchema("", [], formulas, edition=2, decimal=cells.decimal_mark(table))
    faults, schema = Faults(table), meaning.with_units(table, schema, numeric)
    values = {key: faults.numbers(key, schema, gaps=True) for key in numeric if _is_property(table, key)}
    rows, (good, bad) = schema.read(faults).identified(), faults.verdict()
    if bad and source.settings.on_bad_row is OnBadRow.refuse:
        raise refusal(bad)
    properties = {key: column[good] for key, column in values.items() if _is_learnable(column[good])}
    if not 0 < len(properties) <= MOST_PROPERTIES:
        raise UserError(
            f"The related table {name} has {count(len(properties), 'column')} of {FEWEST_VALUES} or more numbers that "
            f"differ. It needs from 1 to {MOST_PROPERTIES} such properties beside its formulas."
        )
    notes = [f"Skipped {count(len(bad), 'bad row')} of {name}, such as {bad[0]}"] if bad else []
    if unused := [repr(one_line(key, 40)) for key in numeric if key not in properties]:
        notes.append(f"Not learnt from {name}, as serial numbers or as too few different numbers: {listed(unused)}.")
    return RelatedTable(name, rows, properties, notes)


def _formula_column(table: Table, name: str, wanted: str) -> str:
    """The one that is named as the run's own, or else the only one that holds formulas."""
    samples = {key: column[:: len(column) // SAMPLE + 1] for key, column in table.cells.items()}
    found = [key for key, sample in samples.items() if len(parse_all(sample).refused) < len(sample) / 2]
    for usual in (wanted, "composition", "formula"):
        if same := [key for key in found if key.casefold() == usual.casefold()]:
            return same[0]
    if len(found) != 1:
        which = f"several columns of formulas, {listed([repr(key) for key in found])}" if found else "no formulas"
        raise UserError(f"The related table {name} has {which}. Name its column of formulas 'composition'.")
    return found[0]


def _is_property(table: Table, key: str) -> bool:
    """And no serial number or code."""
    column = list(map(cells.unbracketed, cells.signed(table.cells[key])))
    serial = all(map(str.isdigit, column)) and len(set(column)) == len(column)
    return not serial and cells.numeric_share(Counter(column[:: len(column) // SAMPLE + 1]), cells.unit(column)) > 0.5


def _is_learnable(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    return len(known) >= FEWEST_VALUES and bool(np.ptp(known))


def refuse_labels(table: RelatedTable, rows: MaterialRows, schema: MaterialSchema) -> None:
    """A network that had learnt these rows' labels would give them back, and every score would be false."""
    holds = _holds_classes if schema.classes else _holds_numbers
    for what, at, values in chain(_readings(table, rows), () if schema.classes else _combinations(table, rows)):
        if size := holds(values, rows.target[at], rows.material[at]):
            raise UserError(
                f"The related table {table.name} holds this run's own labels: {what} gives '{schema.target}' for "
                f"{count(size, 'material')}, so no score would be true. Take that column, or those materials, out of "
                "it. An independent measurement or calculation of the same property may stay."
            )


def _readings(table: RelatedTable, rows: MaterialRows) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Of each property. Where a formula has several rows, as polymorphs do, a label may be any one of them."""
    for name, at, values in table.shared(rows):
        yield (what := f"its '{one_line(name, 60)}'"), at, values
        if (sizes := (groups := pd.Series(values).groupby(at)).size()).sum() > len(sizes):
            for each in (groups.min(), groups.max(), groups.median(), groups.min()[sizes == 1]):
                yield what, each.index.to_numpy(), each.to_numpy()


def _combinations(table: RelatedTable, rows: MaterialRows) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Sums, products and sums of reciprocals, as Young's modulus follows from the bulk and the shear modulus."""
    frame = pd.DataFrame({name: pd.Series(values).groupby(at).median() for name, at, values in table.shared(rows)})
    frame = frame.loc[:, frame.notna().mean() > 0.8].dropna()
    at, positive = frame.index.to_numpy(int), frame.loc[:, (frame > 0).all()]
    scales: list[tuple[Any, pd.DataFrame]] = [(np.positive, frame)]
    scales += [(np.log, positive), (np.reciprocal, positive)] if (rows.target[at] > 0).all() else []
    for scale, columns in scales:
        if 1 < columns.shape[1] <= len(at) / 10:
            values = scale(columns.to_numpy())
            terms = np.column_stack([np.ones(len(at)), values / (np.abs(values).max(axis=0) + 1e-300)])
            yield "a combination of its columns", at, terms @ np.linalg.lstsq(terms, scale(rows.target[at]))[0]


def _holds_classes(values: np.ndarray, target: np.ndarray, material: np.ndarray) -> int:
    size, pairs = len(np.unique(material)), len(np.unique(np.column_stack([values, target]), axis=0))
    recoded = size >= leaks.FEWEST / 2 and 1 < pairs == len(np.unique(values)) == len(np.unique(target)) <= size / 4
    return size * (recoded or leaks.separates(values, target, material, np.inf))


def _holds_numbers(values: np.ndarray, target: np.ndarray, material: np.ndarray) -> int:
    """All of them on any scale, or some of them as they are. A value that many share, as a gap of 0, shows nothing."""
    levels, level, sizes = np.unique(target, return_inverse=True, return_counts=True)
    if len(levels) >= leaks.FEWEST and abs(_rank_correlation(values, target)) >= COPY:
        return len(np.unique(material))
    telling = (sizes[level] <= max(len(target) / 20, 3)) & (target != 0)
    values, target, material = values[telling], target[telling], material[telling]
    if not len(target):
        return 0
    # The coarser of the two columns decides. A value that happens to be round is no less precise than the others.
    digits = leaks.last_digit(target), leaks.last_digit(values)
    step = np.max([1e-4 * np.abs(target), *(np.minimum(10 * each, np.quantile(each, 0.75)) for each in digits)], axis=0)

    def equal(shift: int) -> int:
        return len(np.unique(material[np.abs(values - target - shift * step) < step / 2]))

    chance = (equal(-1) + equal(1)) / 2  # a good measurement is as often just beside
    hits = equal(0)
    return hits if hits > 2 * chance + 4 * chance**0.5 + 3 else 0


def _rank_correlation(values: np.ndarray, target: np.ndarray) -> float:
    return float(np.corrcoef(midranks(values), midranks(target))[0, 1]) if np.ptp(values) and np.ptp(target) else 0.0


def describe(table: RelatedTable, train: MaterialRows) -> str:
    """With what a reader must know: the overlap, and any property that may be a cheaper measurement of the target."""
    materials = np.unique(train.material)
    text = (
        f"{Path(table.name).name} has {np.isin(materials, table.rows.material).sum():,} of the {len(materials):,} "
        f"training materials among {count(len(table.rows), 'row')} of {listed(list(table.properties))}."
    )
    for name, at, values in table.shared(train):
        if len(at) >= leaks.FEWEST / 2 and abs(alike := _rank_correlation(values, train.target[at])) >= ALIKE:
            size = len(np.unique(train.material[at]))
            text += f" On {size:,} of them, its {name} follows the target with a rank correlation of {alike:.2f}."
    return text
