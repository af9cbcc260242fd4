"""Time and memory of `hillstep predict` on libraries of distinct formulas, and on one formula.

The run is the demo's, with Magpie's features. Each figure is of a whole process, once the model has been fitted. The
model's own share is timed apart, in this process, on the first rows of the library.

    python benchmarks/screening.py [--rows 100000 1000000]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from intervals import begin

import hillstep
from hillstep.chemistry import blocks, elements
from hillstep.chemistry.compositions import Compositions
from hillstep.deliver.scored import Scored
from hillstep.loop.selection import current
from hillstep.tasks.tables.features import Features

MODEL_ROWS = 20_000


def library(count: int) -> list[str]:
    """Two to five elements, half of the time in whole numbers and otherwise in hundredths."""
    rng, symbols, found = np.random.default_rng(0), np.array(elements.symbols()[3:84]), {}
    while len(found) < count:
        shape = (10_000, 5)
        amounts = np.where(
            rng.random((shape[0], 1)) < 0.5, rng.integers(1, 100, shape) / 100, rng.integers(1, 10, shape)
        )
        sites = zip(rng.choice(symbols, shape).tolist(), amounts.tolist(), rng.integers(2, 6, shape[0]), strict=True)
        found |= dict.fromkeys("".join(map("{}{:g}".format, which[:size], much)) for which, much, size in sites)
    return list(found)[:count]


def timed(root: Path, *arguments: str) -> str:
    """The memory is the peak of the sum over the command and the idea's process."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    command = [sys.executable, "-m", "hillstep", "predict", *arguments]
    with psutil.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command} failed")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{time.perf_counter() - started:.1f} s, {cpu:.1f} s of CPU, {peak / 1e9:.2f} GB"


def model_alone(root: Path, formulas: list[str]) -> str:
    run, compositions = current(root), Compositions.from_formulas(formulas)
    scored, columns = Scored(run, run.trial(), print), blocks.magpie(compositions)
    rows = type(scored.study.train)(
        *np.zeros((3, len(formulas))),
        compositions.numbers,
        compositions.amounts,
        None,
        np.empty((len(formulas), 0)),
        None,
    )
    inputs = scored.study.inputs(Features(list(columns), np.column_stack(list(columns.values())), {}), rows)
    final, started, cpu = scored.model().final, time.perf_counter(), time.process_time()
    final.predict(inputs)
    seconds, cpu = (1e6 / len(formulas) * each for each in (time.perf_counter() - started, time.process_time() - cpu))
    return f"{seconds:.0f} s, {cpu:.0f} s of CPU ({final.description})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    sizes = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        root, formulas = Path(folder), library(max(sizes))
        begin(root, root, "enthalpies")
        print("first formula, with the fit:", timed(root, "Fe2O3"))
        print("one formula:", timed(root, "Fe2O3"))
        with hillstep.open(root) as run:
            run.predict("Fe2O3")
            started = time.perf_counter()
            run.predict("NaCl")
            print(f"second call from Python: {time.perf_counter() - started:.3f} s")
        print("the model alone, scaled to a million:", model_alone(root, formulas[:MODEL_ROWS]))
        for size in sizes:
            (root / "library.csv").write_text("\n".join(["composition", *formulas[:size]]))
            print(f"{size:,} formulas:", timed(root, "library.csv", "--output", "out.csv"), flush=True)


if __name__ == "__main__":
    main()
