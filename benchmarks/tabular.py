r"""The built-in researcher on four public tables: test error before and after, and time, beside OpenFE.

Both sides get the same splits, and their features go through the same encoding into the same model, which is fitted on
the training and validation rows. hillstep's time runs from reading the file to its last verdict; the report is left
out. OpenFE runs on every core with its defaults, except that a small table is not cut into blocks, and its ten best
features join the columns. It needs its own environment:

    uv venv --python 3.11 /tmp/openfe
    uv pip install --python /tmp/openfe openfe==0.0.12 matplotlib "scikit-learn<1.6" \
        "pandas<2.3" "numpy<2" "pyarrow<18"
    python benchmarks/tabular.py DATA --peer /tmp/openfe/bin/python
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hillstep.agents.builtin import Builtin
from hillstep.loop import iteration
from hillstep.loop.run import Run
from hillstep.loop.verdict import paired_gain
from hillstep.tasks.tabular import encoding, rows

SETS = {
    "penguins": {"file": "penguins.csv", "target_column": "species"},
    "concrete": {"file": "concrete.csv", "target_column": "compressive_strength"},
    "california": {"file": "california_housing.csv", "target_column": "median_house_value"},
    "adult": {"file": "adult.csv.gz", "target_column": "income", "ignore_columns": ["split"]},
}
PEER = """
import os, sys
import pandas as pd
from openfe import OpenFE, transform

fitted, label, test = (pd.read_parquet(f"{name}.parquet") for name in ("fitted", "label", "test"))
task, training, cores = sys.argv[1], int(sys.argv[2]), len(os.sched_getaffinity(0))
splits = {"train_index": fitted.index[:training], "val_index": fitted.index[training:]}
blocks = 8 if training > 5000 else 1  # on an eighth of a small table every candidate scores alike, and one survives
features = OpenFE().fit(data=fitted.copy(), label=label, task=task, n_jobs=cores, n_data_blocks=blocks, **splits)
table = pd.concat(transform(fitted, test, features[:10], n_jobs=cores))
for name in table.columns[fitted.shape[1] :]:
    if table[name].dtype == "category":
        table[name] = table[name].astype(str)
table.to_parquet("features.parquet")
"""


def search(root: Path, data: dict) -> tuple[Run, float]:
    (root / "run_info.yaml").write_text(json.dumps({"defaults": [{"task": "tabular"}, "_self_"], "data": data}))
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hillstep", "train"], cwd=root, check=True, capture_output=True)
    (run,) = Run.all(root)
    agent = Builtin(run)
    while not run.decision().stop and (files := agent.propose()):
        iteration.finish(run, iteration.submit(run, files, iteration.admit(run, files), agent.name))
    return run, time.perf_counter() - started


def peer(python: Path, limit: float, evaluator, fitted, test, folder: Path) -> tuple[pd.DataFrame | None, float]:
    """OpenFE's table for the rows to fit on and then the test rows, or None if it ran out of time."""
    folder.mkdir()
    frame = rows.frame(evaluator.schema.kinds, (fitted + test).numbers, (fitted + test).texts)
    frame[: len(fitted)].to_parquet(folder / "fitted.parquet")
    frame[len(fitted) :].to_parquet(folder / "test.parquet")
    pd.DataFrame({"label": fitted.target}).to_parquet(folder / "label.parquet")
    command = [
        python,
        "-c",
        PEER,
        "classification" if evaluator.schema.classes else "regression",
        str(len(evaluator.train)),
    ]
    started = time.perf_counter()
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            return None, limit
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode or not (folder / "features.parquet").exists():
        sys.exit(f"OpenFE failed:\n{(folder / 'log').read_text()[-2000:]}")
    return pd.read_parquet(folder / "features.parquet"), time.perf_counter() - started


def tested_with(evaluator, features, fitted, test, memory: Path):
    return evaluator.on_features(features, fitted, test, evaluator.model, memory).audit()


def compare(name: str, root: Path, args: argparse.Namespace) -> None:
    run, seconds = search(root, SETS[name] | {"file": str(args.data / SETS[name]["file"])})
    evaluator, tested = run.task.evaluator, []
    fitted, test = evaluator.train + evaluator.validation, run.task.split("test")
    for trial in (run.state.trials[0], run.trial()):
        with run.bench(trial) as bench:
            tested.append(
                tested_with(evaluator, evaluator.featurize(bench, fitted, test), fitted, test, root / str(len(tested)))
            )
    (raw, ours), trials = tested, len(run.state.trials)

    def gain(one, other) -> str:
        return str(paired_gain([(one.losses, other.losses)]))

    print(f"{name}, {run.state.goal.test}\n  raw columns  {raw.score:.5g}")
    print(f"  hillstep     {ours.score:.5g}, {gain(ours, raw)} than raw; {seconds:.0f} s, {trials} trials")
    if not args.peer:
        return
    frame, peer_seconds = peer(args.peer, args.peer_seconds, evaluator, fitted, test, root / "peer")
    if frame is None:
        print(f"  OpenFE       cut at {peer_seconds:.0f} s; hillstep took {seconds / peer_seconds:.2f} of that")
        return
    table, added = encoding.plain(frame.items(), len(frame)), frame.shape[1] - len(evaluator.schema.kinds)
    features = encoding.encode(table, encoding.learn(table, np.arange(len(fitted))))
    theirs = tested_with(evaluator, features, fitted, test, root / "peer")
    print(f"  OpenFE       {theirs.score:.5g}, {gain(theirs, raw)} than raw; {peer_seconds:.0f} s, {added} features")
    print(f"  hillstep is {gain(ours, theirs)} than OpenFE, in {seconds / peer_seconds:.2f} of its time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = ", ".join(each["file"] for each in SETS.values())
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help=f"a folder that holds {names}")
    parser.add_argument("--peer", type=lambda text: Path(text).absolute(), help="a Python that has OpenFE")
    parser.add_argument("--peer-seconds", type=float, default=200, help="OpenFE's limit on each set (%(default)s)")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    for name in args.sets:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder).resolve(), args)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
