"""The three splits of a set of materials, with no material on two sides."""

from dataclasses import dataclass

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.descriptors.rows import Rows, Schema, infer_schema, read_rows, refusal
from hillstep.tasks.descriptors.settings import SHARES, CrossValidation, GroupBy, OnBadRow
from hillstep.tasks.descriptors.source import Source
from hillstep.tasks.tables.folds import deal
from hillstep.text import count

MIN_GROUPS_PER_FOLD = 4


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    train: Rows
    validation: Rows
    test: Rows | None  # only where hillstep made the split: the user's own test file is not read until the test
    warnings: list[str]


def read_dataset(source: Source, cv: CrossValidation, classify: bool | None) -> Dataset:
    settings = source.settings
    tables = [source.read(part) for part in (("train", "validation") if source.own_splits else ("all",))]
    schema = infer_schema(*tables[0], settings, classify)
    parts, warnings = _checked(source, cv, schema, [table for table, _ in tables])
    if source.own_splits:
        (train, validation), test = parts, None
        train, overlap = without(train, validation, "validation")
        warnings += overlap
    else:
        rows = parts[0]
        hand = deal(rows.group, rows.target, SHARES, seed=0)
        tests, audits = round(settings.test_share * SHARES), round(settings.validation_share * SHARES)
        train, validation = rows[hand >= tests + audits], rows[(hand >= tests) & (hand < tests + audits)]
        test = rows[hand < tests]
    groups, needed = len(np.unique(train.group)), MIN_GROUPS_PER_FOLD * cv.folds
    if groups < needed or len(np.unique(validation.group)) < 2:
        unit = cv.group_by.value.replace("_", " ")
        raise UserError(
            f"There is too little data: {count(groups, unit)} for training and {count(len(validation), 'row')} for "
            f"validation, where {cv.folds} folds need {needed} and validation needs 2. {' '.join(warnings)}".strip()
        )
    if len(np.unique(train.target)) < 2:
        raise UserError(f"'{schema.target}' has the same value in every training row, so there is nothing to predict.")
    return Dataset(schema, train, validation, test, warnings)


def read_test(source: Source, cv: CrossValidation, schema: Schema) -> tuple[Rows, list[str]]:
    """The user's own test file."""
    (rows,), warnings = _checked(source, cv, schema, [source.read("test")[0]])
    return rows, warnings


def without(rows: Rows, held_out: Rows, name: str) -> tuple[Rows, list[str]]:
    """Leaves out the rows whose material is also held out, under any spelling, and says which."""
    shared = np.isin(rows.material, held_out.material)
    if not shared.any():
        return rows, []
    if shared.all():
        raise UserError(f"Every material to fit on is in the {name} split too. The splits must hold different ones.")
    examples = ", ".join(f"{rows.formula(row)} (line {rows.line[row]})" for row in np.flatnonzero(shared)[:5])
    overlap = f"{count(int(shared.sum()), 'row')} left out of the fit, because the {name} split has the same material"
    return rows[~shared], [f"Overlap: {overlap}: {examples}{', ...' if shared.sum() > 5 else '.'}"]


def _checked(source: Source, cv: CrossValidation, schema: Schema, tables: list) -> tuple[list[Rows], list[str]]:
    settings = source.settings
    parts = [read_rows(table, schema, settings, cv.group_by is GroupBy.chemical_system) for table in tables]
    bad = [line for _, lines in parts for line in lines]
    if bad and (settings.on_bad_row is OnBadRow.refuse or not all(len(rows) for rows, _ in parts)):
        raise refusal(bad)
    for table, (rows, _) in zip(tables, parts, strict=True):
        if not len(rows):
            raise UserError(f"{table.path} has no rows below its header.")
    return [rows for rows, _ in parts], [f"Skipped {count(len(bad), 'bad row')}, such as {bad[0]}"] if bad else []
