"""The delivered model on the three composition sets of the CrabNet paper (Wang et al. 2021), with default settings.

With `--rows`, that many random rows are known and 2,000 others are predicted. Otherwise the splits are the paper's.
The time is that of `run` and the first `predict`. Results are saved as they come, and are not measured again.
"""

import argparse
import json
import os
import shutil
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import pandas as pd
from whole_runs import command, saved

CRABNET = {"mp_bulk_modulus": 11.21, "aflow_debye_temperature": 33.46, "aflow_thermal_expansion": 3.85e-6}
RELATED = "oqmd_properties.parquet"
NEW = 2000


def measure(root, args, name, related=False, earlier=False):
    table = pd.read_csv(args.data / f"{name}.csv.gz").sample(frac=1, random_state=args.seed)
    known, new = table[table.split != "test"], table[table.split == "test"]
    if args.rows:
        known, new = table[: args.rows], table[args.rows : args.rows + NEW]
    data = {"composition_column": "formula", "target_column": "target", "file": "known.csv", "test_share": 0}
    data |= {"related": [str(args.data / RELATED)]} if related else {}
    known[["formula", "target"]].to_csv(root / "known.csv", index=False)
    new[["formula"]].to_csv(root / "new.csv", index=False)
    pretrained, kept = root / "runs/.cache/related", args.results.with_suffix(".related")

    def error(*arguments):
        command(root, "predict", "new.csv", "--output", "predicted.csv", *arguments)
        return float(abs(pd.read_csv(root / "predicted.csv").predicted - new.target.to_numpy()).mean())

    with mock.patch.dict(os.environ, {"PYTHONPATH": str(args.earlier / "src")} if earlier else {}):
        command(root, "init", ".")
        (root / "run_info.yaml").write_text(json.dumps({"data": data}))
        if related and kept.exists():  # as a second run in one workspace would find it
            shutil.copytree(kept, pretrained)
        started = time.monotonic()
        trials = command(root, "run")["trials"]
        found = {"error": error(), "seconds": time.monotonic() - started, "trials": len(trials)}
        if related:
            shutil.copytree(pretrained, kept, dirs_exist_ok=True)
    return found if earlier else found | {"reference": reference(root, new)}


def reference(root, new):
    """The error of the final model with no research, which the run has fitted already."""
    from hillstep.loop.run import Run
    from hillstep.tasks.supervised.data.faults import Faults
    from hillstep.tasks.supervised.data.reader import read_table
    from hillstep.tasks.supervised.final import fitted
    from hillstep.tasks.supervised.scoring.features import Features

    (name,) = (path.parent.name for path in root.glob("runs/*/journal.jsonl"))
    evaluator = Run.open(root, name).task.evaluator
    rows = evaluator.schema.read(Faults(read_table(root / "new.csv", ["formula"])))
    known, unknown = (Features([], each.amounts[:, :0], {}) for each in (evaluator.known, rows))
    model = fitted.reference_once(evaluator, evaluator.known, known)
    return float(abs(model.predict(evaluator.inputs(unknown, rows).without_research()) - new.target.to_numpy()).mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help=f"a folder with SET.csv.gz and {RELATED}")
    parser.add_argument("--sets", nargs="+", choices=CRABNET, default=list(CRABNET))
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--earlier", type=lambda text: Path(text).resolve(), help="a checkout to compare with")
    parser.add_argument("--results", type=lambda text: Path(text).resolve(), default="crabnet.jsonl")
    args = parser.parse_args()
    ways = {"earlier": {"earlier": True}} if args.earlier else {}
    print("Set                       way           MAE  no research     ratio  seconds  trials")
    for way, options in (ways | {"default": {}, "related": {"related": True}}).items():
        ratios = []
        for name in args.sets:
            run = partial(measure, args=args, name=name)
            found = saved(args.results, f"{name} {way} {args.rows} {args.seed}", partial(run, **options))
            peer = CRABNET[name] if not args.rows else found["error"]
            if args.earlier:
                peer = saved(args.results, f"{name} earlier {args.rows} {args.seed}", None)["error"]
            ratios.append(found["error"] / peer)
            errors = f"{found['error']:>10.4g}{found.get('reference', float('nan')):>13.4g}{ratios[-1]:>10.3f}"
            print(f"{name:<26}{way:<7}{errors}{found['seconds']:>9.0f}{found['trials']:>8}", flush=True)
        print(f"{'Geometric mean':<56}{geometric_mean(ratios):>10.3f}")
