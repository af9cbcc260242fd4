"""Rows as a caller hands them over: a file, formulas, a DataFrame or anything that makes one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hillstep.deliver.forms import Form
from hillstep.errors import UserError
from hillstep.tasks.tables.reader import Table, from_columns, read_table

_SUFFIX = re.compile(r"\.([a-z]{2,}|CSV|TSV|TXT|XLSX?)$")  # `Fe0.7Co0.3` and `CaO.MgO` have none


def is_file(given: object, form: Form) -> bool:
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    # A folder of calculations is often named after its formula. Unlike Path's, these two never raise.
    there = os.path.exists(given) and not os.path.isdir(given)  # noqa: PTH110, PTH112
    return there or not form.formulas or bool(_SUFFIX.search(given))


def from_file(path: Any, form: Form) -> Table:
    return read_table(Path(path).expanduser(), form.columns, others="all")


def from_words(words: list[str], form: Form) -> Table:
    """The command line's."""
    if not any(is_file(word, form) for word in words):
        _need_no_more(form)
        (name,) = form.columns
        return Table(Path(), list(range(1, len(words) + 1)), {name: [word.strip() for word in words]}, {}, {name: name})
    if len(words) > 1:
        raise UserError(f"Name one file{', or else formulas' if form.formulas else ''}, not {' and '.join(words[:5])}.")
    return from_file(words[0], form)


def as_frame(given: Any, form: Form) -> Any:
    """A DataFrame as it is. Values without a name pass only for a lone input, since an order cannot be checked."""
    import pandas as pd

    if isinstance(given, str) or isinstance(getattr(type(given), "formula", None), property):  # one Composition
        given = [given]
    elif isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values())):
        given = [given]  # one row
    if isinstance(given, pd.Series) and set(form.columns) <= set(given.index):
        given = given.to_frame().T  # one row of a DataFrame
    elif isinstance(given, pd.Series):
        given = given.to_frame(0)
    elif not isinstance(given, pd.DataFrame | Mapping):
        given = given if hasattr(given, "ndim") else list(given)
        if len(given) and hasattr(given[0], "formula"):  # pandas would take a Composition for a row
            given = [getattr(each, "formula", each) for each in given]
    frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given)
    if not len(frame):
        raise UserError("There are no rows. Pass at least one.")
    if list(frame.columns) == list(range(frame.shape[1])) and not set(form.columns) <= set(map(str, frame.columns)):
        _need_no_more(form)
        return frame.set_axis(form.columns, axis=1) if frame.shape[1] == 1 else frame
    return frame


def from_frame(frame: Any, form: Form) -> Table:
    return from_columns([(str(name), column) for name, column in frame.items()], form.columns)


def _need_no_more(form: Form) -> None:
    if len(form.columns) > 1:
        raise UserError(f"A row has several inputs. Give a table with columns named {', '.join(form.columns)}.")
