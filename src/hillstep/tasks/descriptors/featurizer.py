"""Runs an idea on materials, out of reach of their labels, and checks what comes back."""

import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox import Access, Limits, confined
from hillstep.tasks import Bench
from hillstep.tasks.descriptors.rows import Rows

SAMPLE = 48  # materials that are featurized a second and a third time
LARGEST = float(np.finfo(np.float32).max) / 1e6  # tree models work in single precision, and sum a column to check it


@dataclass(frozen=True)
class Features:
    names: list[str]
    values: np.ndarray  # (rows, features)
    details: dict[str, Any]


def featurize(
    bench: Bench,
    rows: Rows,
    *,
    limits: Limits,
    private: Sequence[Path],
    max_features: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> Features:
    """The idea sees each material once, in the order of its hash, so it learns neither split nor frequency."""
    _, first, material_of_row = np.unique(rows.material, return_index=True, return_inverse=True)
    materials = rows[first]
    sample = np.random.default_rng(0).permutation(len(materials))[: min(SAMPLE, len(materials) // 2)]
    with tempfile.TemporaryDirectory(prefix="hillstep-") as folder:
        inputs = Path(folder) / "compositions.npz"
        np.savez(inputs, numbers=materials.numbers, amounts=materials.amounts, sample=sample)
        arguments = {"idea": str(bench.idea), "inputs": str(inputs), "max_features": max_features}
        access = Access(read=[bench.idea, inputs], deny=private)
        entry = "hillstep.tasks.descriptors.child:main"
        with confined(entry, arguments, log=bench.log, limits=limits, access=access) as child:
            meanwhile()
            usage = child.wait()
            tables = _read(child.output("features.npz"), len(materials), len(sample), max_features)
    names, values = tables["all"]
    _check_finite(names, values, materials)
    _check_same(tables["sample"], tables["again"], materials[sample], "chance")
    _check_same((names, values[sample]), tables["sample"], materials[sample], "the order of rows or the other rows")
    details = {"featurize_seconds": round(usage.seconds, 2), "confinement": usage.confinement}
    return Features(names, values[material_of_row], details)


Table = tuple[list[str], np.ndarray]


def _read(path: Path, rows: int, sampled: int, max_features: int) -> dict[str, Table]:
    """The child's own checks give the helpful messages. These hold even if the idea has tampered with those."""
    tables = {}
    try:
        with np.load(path, allow_pickle=False) as arrays:
            for name, height in (("all", rows), ("sample", sampled), ("again", sampled)):
                names, values = [str(each) for each in arrays[f"{name}_names"]], arrays[name]
                if values.shape != (height, len(names)) or values.dtype != float or len(names) > max_features:
                    raise ValueError("its shape is wrong")
                tables[name] = names, values
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Crash(f"the idea's result is not a table of features: {error}") from error
    return tables


def _check_finite(names: list[str], values: np.ndarray, materials: Rows) -> None:
    bad = ~(np.abs(values) < LARGEST)
    if bad.any():
        column = int(bad.any(axis=0).argmax())
        row = int(bad[:, column].argmax())
        raise Crash(
            f"the feature '{names[column]}' is {values[row, column]} for {materials.formula(row)} "
            f"({bad[:, column].sum()} of {len(values)} materials). Give such cases a finite value of your choice"
        )


def _check_same(one: Table, other: Table, materials: Rows, cause: str) -> None:
    (names, values), (other_names, other_values) = one, other
    rule = "Each material's features must follow from its own composition alone"
    if sorted(names) != sorted(other_names):
        odd = min(set(names) ^ set(other_names), default=names[0])
        raise Crash(f"which features there are depends on {cause}: '{odd}' comes and goes. {rule}")
    order = np.argsort(names, kind="stable")
    values, other_values = values[:, order], other_values[:, np.argsort(other_names, kind="stable")]
    differs = ~np.isclose(values, other_values, rtol=1e-5, atol=1e-7 * np.abs(values).max(axis=0, initial=1e-5))
    if differs.any():
        row, column = np.argwhere(differs)[0]
        raise Crash(
            f"the feature '{names[order[column]]}' depends on {cause}: for {materials.formula(row)} it was "
            f"{values[row, column]:.6g} in one call and {other_values[row, column]:.6g} in another. {rule}"
        )
