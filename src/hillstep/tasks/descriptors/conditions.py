"""The columns beside the formula, such as temperature: what they hold, and any that the user forgot to name."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from hillstep.errors import UserError, as_typed
from hillstep.tasks.descriptors.rows import MaterialSchema
from hillstep.tasks.descriptors.settings import MaterialSettings
from hillstep.tasks.descriptors.source import Materials
from hillstep.tasks.supervised.data import cells, giveaways, labels, meaning
from hillstep.tasks.supervised.data.faults import Faults, labelled
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.scoring.columns import midranks
from hillstep.text import count

MAX_CATEGORIES = 50
REPEATED = 0.2  # the share of rows that must differ in the target from a row with the same inputs
EXPLAINED = 0.25  # the share of those differences that a column must explain
EVIDENCE = 25  # that share times the number of repeats: about the square of a z-score
USUAL = 0.5  # the share of rows that a condition's 20 commonest values hold. Experimenters pick round values
_CONDITION = re.compile(r"(?i:temp|pressure|frequency|wavelength)|^[TP](?![A-Za-z])")


def learn(table: Table, schema: MaterialSchema, settings: MaterialSettings) -> tuple[MaterialSchema, list[str]]:
    """The schema with its conditions, and lines that say what was done where there was a choice."""
    if settings.edition > 1 and settings.condition_columns:
        table = labelled(table, schema)[0]
    categories, notes = {}, []
    for name in settings.condition_columns:
        categories[name], said = _categories(table, name, settings)
        notes += said
    numeric = [name for name, known in categories.items() if not known]
    schema = replace(meaning.with_units(table, schema, numeric), categories=categories)
    gaps, empty, faults = {}, [], Faults(table)
    for name in categories if settings.edition > 1 else ():
        values, missing = schema.condition(faults, name, closed=True, gaps=True)
        if missing.all():
            raise UserError(f"The condition '{name}' is empty in every row. Take it out of data.condition_columns.")
        if missing.any():
            gaps[name] = float(np.nanmedian(values)) if name in numeric and np.isfinite(values).any() else 0.0
            empty.append(f"'{name}' in {count(int(missing.sum()), 'row')}")
    notes += [f"The model gets empty conditions as missing values: {', '.join(empty)}."] if empty else []
    schema = replace(schema, gaps=gaps)
    if settings.edition > 1 and categories:
        giveaways.check(
            table,
            schema,
            lambda faults: {name: _plain(faults, name, schema) for name in categories},
            settings.trusted_columns,
            None,
            lambda names: f"Take {as_typed(names)} out of data.condition_columns.",
        )
    return schema, notes


def _plain(faults: Faults, name: str, schema: MaterialSchema) -> np.ndarray:
    known = schema.categories[name]
    return faults.indices(name, schema, known, gaps=True) if known else faults.numbers(name, schema, gaps=True)


def _categories(table: Table, name: str, settings: MaterialSettings) -> tuple[list[str], list[str]]:
    """None for a condition of numbers."""
    column, kind, codes = table.cells[name], settings.column_types.get(name), []
    if not kind and not meaning.is_text(column, settings.edition):
        codes = meaning.holds_codes(table, name, settings)
        kind = "category" if codes else "number"
    if kind == "number":
        return [], []
    known, notes = labels.levels(name, column)
    if settings.edition == 1:
        known, notes = sorted(set(map(labels.as_number, column)) - {""}), []
    if len(known) > MAX_CATEGORIES:
        raise UserError(
            f"The condition '{name}' is neither numbers nor one of at most {MAX_CATEGORIES} categories. "
            f"To have the cells listed that are no numbers, {meaning.retype(name, 'number')}."
        )
    return known, codes + notes


def check_repeats(source: Materials, part: str, table: Table, schema: MaterialSchema) -> None:
    """Tells repeated measurements of a material from measurements under a condition that the user has not named."""
    settings, kept = source.settings, labelled(table, schema)[0]
    inputs = [settings.composition_column, *schema.categories]
    faults = Faults(kept)
    target, rows = faults.target(schema), faults.good()
    numbers: dict[tuple[str, ...], int] = {}
    same = np.array([numbers.setdefault(key, len(numbers)) for key in zip(*map(kept.cells.get, inputs), strict=True)])
    ranks, everyone = midranks(target[rows]), len(rows)
    differing = np.abs(_deviations(ranks, same[rows])) > 1e-6
    repeated = np.isin(same[rows], same[rows][differing])
    if not source.files or repeated.sum() < max(REPEATED * everyone, 1):
        return
    within = (_deviations(ranks, same[rows]) ** 2).sum() / (everyone * ranks.var())
    rows, others = rows[repeated], source.unused(part, [*inputs, schema.target])
    places = np.searchsorted(table.lines, np.array(kept.lines)[rows])
    found = []
    for name, whole in others.items():
        column = [whole[place] for place in places]
        usual = sum(size for _, size in Counter(column).most_common(20)) >= max(USUAL * len(column), 60)
        likely = bool(_CONDITION.search(name))
        # Any other column of numbers may be a second property of the same samples, unless the table is all repeats.
        if usual or likely or repeated.mean() > 0.8:
            share, repeats = _explained(column, target[rows], same[rows])
            if share >= EXPLAINED and share * repeats >= EVIDENCE and share * within >= 0.01:
                found.append((likely, usual, share, name))
    if found:
        _, _, share, name = max(found)
        example = kept.cells[settings.composition_column][rows[np.bincount(same[rows])[same[rows]].argmax()]]
        conditions = as_typed([*settings.condition_columns, name])
        ignored = as_typed([*settings.ignore_columns, *(each[3] for each in sorted(found, reverse=True))])
        raise UserError(
            f"{len(rows):,} of {everyone:,} rows repeat a formula, such as {example}, with another '{schema.target}', "
            f"and the column '{name}' explains {share:.0%} of those differences. No descriptor can. If it is a "
            f"condition of the measurement, set data.condition_columns to {conditions}. If the rows are repeated "
            f"measurements, set data.ignore_columns to {ignored}."
        )


def _explained(column: list[str], target: np.ndarray, same: np.ndarray) -> tuple[float, int]:
    """The share of the target's order within sets of repeats that a column explains beyond chance, and the repeats."""
    values, causes = cells.amounts(column, cells.unit(column), None)
    filled = np.array([not cells.is_gap(cell) for cell in column])
    numeric = len(causes) - (~filled).sum() < 0.2 * filled.sum()
    filled &= ~np.isnan(values) | (not numeric)
    codes = np.unique(np.array(column, object)[filled], return_inverse=True)[1]
    if filled.mean() < 0.8 or (codes.max() + 1 == len(codes) and not (numeric and (values[filled] % 1).any())):
        return 0, 0  # a property that was not always measured, or a serial number
    same, values = np.unique(same[filled], return_inverse=True)[1], values[filled]
    order, free = _order(target[filled], same), np.bincount(same) - 1
    shares, total = [0.0], max((order**2).sum(), 1e-9)
    if (levels := codes.max() + 1) <= min(MAX_CATEGORIES, free.sum() / 3):
        indicators = np.column_stack([_deviations(codes == level, same) for level in range(levels)])
        fitted = indicators @ np.linalg.lstsq(indicators, order, rcond=None)[0]
        chance = (levels - 1) / free.sum()
        shares.append(((fitted**2).sum() / total - chance) / (1 - chance))
    if numeric:
        own = _order(values, same)
        shares.append((own @ order) ** 2 / (max((own**2).sum(), 1e-9) * total))
        # A property may rise with the condition in one material and fall in another.
        correlations = np.bincount(same, own * order) / np.maximum(free, 1)
        shares.append((free * correlations**2 - (free > 0)).sum() / free.sum())
    return max(shares), int(free.sum())


def _order(values: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Ranks within each set of repeats, with mean 0 and, unless they are all tied, sample variance 1."""
    deviations = _deviations(midranks(same * (len(values) + 1.0) + midranks(values)), same)
    variances = np.bincount(same, deviations**2) / np.maximum(np.bincount(same) - 1, 1)
    return np.asarray(deviations / np.sqrt(np.maximum(variances, 1e-9))[same])


def _deviations(values: np.ndarray, same: np.ndarray) -> np.ndarray:
    return np.asarray(values - (np.bincount(same, values) / np.maximum(np.bincount(same), 1))[same])
