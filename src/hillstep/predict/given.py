"""Rows as a caller hands them over: a file, typed words, a DataFrame or anything that makes one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.supervised.data.reader import Table, from_columns, read_table
from hillstep.tasks.supervised.data.rows import Schema

_SUFFIX = re.compile(r"\.([a-z]{2,}|CSV|TSV|TXT|XLSX?)$")  # `Fe0.7Co0.3` and `CaO.MgO` have none


def is_file(given: object, schema: Schema) -> bool:
    if not isinstance(given, str):
        return isinstance(given, os.PathLike)
    # A folder of calculations is often named after the row that it is for. Unlike Path's, these two never raise.
    there = os.path.exists(given) and not os.path.isdir(given)  # noqa: PTH110, PTH112
    return there or not schema.example or bool(_SUFFIX.search(given))


def from_file(path: Any, schema: Schema) -> Table:
    return read_table(Path(path).expanduser(), schema.columns, others="all")


def from_words(words: list[str], schema: Schema) -> Table:
    """The command line's."""
    if not any(is_file(word, schema) for word in words):
        _need_no_more(schema)
        (name,) = schema.columns
        return Table(Path(), list(range(1, len(words) + 1)), {name: [word.strip() for word in words]}, {}, {name: name})
    if len(words) > 1:
        typed = f", or else rows such as {schema.example[0]}" if schema.example else ""
        raise UserError(f"Name one file{typed}, not {' and '.join(words[:5])}.")
    return from_file(words[0], schema)


def as_frame(given: Any, schema: Schema) -> Any:
    """A DataFrame as it is. Values without a name pass only for a lone input, since an order cannot be checked."""
    import pandas as pd

    if isinstance(given, str) or schema.cell(given) is not given:  # one cell
        given = [given]
    elif isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values())):
        given = [given]  # one row
    if isinstance(given, pd.Series) and set(schema.columns) <= set(given.index):
        given = given.to_frame().T  # one row of a DataFrame
    elif isinstance(given, pd.Series):
        given = given.to_frame(0)
    elif not isinstance(given, pd.DataFrame | Mapping | np.ndarray):
        given = list(map(schema.cell, given))  # or pandas may take a cell for a row
    frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given)
    if not len(frame):
        raise UserError("There are no rows. Pass at least one.")
    if list(frame.columns) == list(range(frame.shape[1])) and not set(schema.columns) <= set(map(str, frame.columns)):
        _need_no_more(schema)
        return frame.set_axis(schema.columns, axis=1) if frame.shape[1] == 1 else frame
    return frame


def from_frame(frame: Any, schema: Schema) -> Table:
    wanted = schema.columns + [name for name in schema.optional if name in frame]
    return from_columns([(str(name), column) for name, column in frame.items()], wanted, schema.cell)


def _need_no_more(schema: Schema) -> None:
    if len(schema.columns) > 1:
        raise UserError(f"A row has several inputs. Give a table with columns named {', '.join(schema.columns)}.")
