"""Magpie descriptors from formula strings: hillstep against matminer, on one core each.

    python benchmarks/magpie.py DATA_FOLDER    # holds matbench_expt_gap.csv

Both sides parse every formula. Imports and element tables are loaded beforehand.
"""

import argparse
import csv
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matminer.featurizers.composition import ElementProperty
from pymatgen.core import Composition

from hillstep.chemistry import blocks
from hillstep.chemistry.compositions import Compositions

REPEATS = 3


def fastest(featurize: Callable[[list[str]], np.ndarray], formulas: list[str]) -> tuple[float, np.ndarray]:
    featurize(formulas[:1])
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        values = featurize(formulas)
        seconds.append(time.process_time() - start)
    return min(seconds), values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    with (parser.parse_args().data / "matbench_expt_gap.csv").open(encoding="utf-8") as file:
        formulas = [row["composition"] for row in csv.DictReader(file)]

    preset = ElementProperty.from_preset("magpie", impute_nan=True)
    theirs, expected = fastest(lambda texts: np.array([preset.featurize(Composition(t)) for t in texts]), formulas)
    ours, values = fastest(
        lambda texts: np.column_stack(list(blocks.magpie(Compositions.from_formulas(texts)).values())), formulas
    )
    np.testing.assert_allclose(values, expected, rtol=1e-7, atol=1e-9)
    print(f"formulas: {len(formulas)}")
    print(f"largest difference: {np.abs(values - expected).max():.1e}")
    print(f"times faster than matminer: {theirs / ours:.0f} (CPU time, best of {REPEATS})")


if __name__ == "__main__":
    main()
