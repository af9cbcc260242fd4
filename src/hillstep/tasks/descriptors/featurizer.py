"""Runs an idea on materials, out of reach of their labels, and checks what comes back."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hillstep.sandbox import Access, Limits, confined
from hillstep.tasks import Bench
from hillstep.tasks.descriptors.rows import Rows
from hillstep.tasks.tables.features import Features, Subjects, check_finite, check_repeatable, read_features

SAMPLE = 48  # materials that are featurized a second and a third time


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
            heights = {"all": len(materials), "sample": len(sample), "again": len(sample)}
            tables = read_features(child.output("features.npz"), heights, max_features)
    rule = "Each material's features must follow from its own composition alone"
    subjects = Subjects(materials.formula, "materials", rule)
    check_finite(tables["all"], subjects)
    check_repeatable(tables, sample, subjects)
    details = {"featurize_seconds": round(usage.seconds, 2), "confinement": usage.confinement}
    return Features(tables["all"].names, tables["all"].values[material_of_row], details)
