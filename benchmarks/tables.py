"""The delivered model on tables, beside the same model with no research, and beside AutoGluon at twice the time.

A random 60% of a table is known (the earliest, if it follows time), and the rest is the test file. hillstep's time is
that of `run` and the first `predict`, with default settings. Results are saved as they come, and not measured again.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
from whole_runs import command, saved

TABLES = {  # name: file, target, and the time column if there is one
    "insurance": ("insurance.csv.gz", "charges", None),
    "credit_g": ("credit_g.csv.gz", "class", None),
    "concrete": ("concrete.csv", "compressive_strength", None),
    "california": ("california_housing.csv", "median_house_value", None),
    "deliveries": ("deliveries.csv.gz", "time_to_delivery", None),
    "churn": ("mlc_churn.csv.gz", "churn", None),
    "credit_data": ("credit_data.csv.gz", "Status", None),
    "hpc_data": ("hpc_data.csv.gz", "class", None),
    "ames": ("ames.csv.gz", "Sale_Price", None),
    "chem_proc_yield": ("chem_proc_yield.csv.gz", "yield", None),
    "crossed_barrel": ("crossed_barrel.csv.gz", "toughness", None),
    "hotel_rates": ("hotel_rates.csv.gz", "avg_price_per_room", "arrival_date"),
    "adult": ("adult.csv.gz", "income", None),
}
DEVELOPED_ON = 8  # the first of them
SMALL, SPLITS = 2000, 3  # a table with fewer rows is split this many times
AUTOGLUON = """
import sys
import pandas as pd
from autogluon.tabular import TabularPredictor

target, seconds = sys.argv[1], float(sys.argv[2])
known, new = pd.read_csv("known.csv"), pd.read_csv("new.csv")
classes = not pd.api.types.is_numeric_dtype(known[target])
options = {"eval_metric": "log_loss"} if classes else {"eval_metric": "mae", "problem_type": "regression"}
predictor = TabularPredictor(target, path="autogluon", verbosity=0, **options).fit(
    known,
    presets="best_quality",
    time_limit=seconds,
    dynamic_stacking=False,
    num_stack_levels=0,
    excluded_model_types=["NN_TORCH", "FASTAI"],
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
)
found = predictor.predict_proba(new).add_prefix("probability of ") if classes else predictor.predict(new)
found = found if classes else found.to_frame("predicted")
found.to_csv("predicted.csv", index=False)
"""


def split(root, data, name, seed, most):
    """Rows with the same inputs stay on one side. Returns the test rows' labels."""
    file, target, time_column = TABLES[name]
    table = pd.read_csv(data / file).drop(columns="split", errors="ignore")
    keys = table.groupby(time_column or [column for column in table if column != target], dropna=False).ngroup()
    keys = keys if time_column else pd.Series(np.random.default_rng(seed).permutation(keys.max() + 1)[keys])
    cut = keys.sort_values().iloc[min(int(0.6 * len(table)), most)]
    table[keys < cut].to_csv(root / "known.csv", index=False)
    table[keys >= cut].to_csv(root / "new.csv", index=False)
    return table[target][keys >= cut]


def begin(root, target, **data):
    command(root, "init", ".")
    data = {"train_file": "known.csv", "test_file": "new.csv", "target_column": target, **data}
    (root / "run_info.yaml").write_text(json.dumps({"defaults": [{"task": "tabular"}, "_self_"], "data": data}))


def losses(root, truth):
    predicted = pd.read_csv(root / "predicted.csv")
    if pd.api.types.is_numeric_dtype(truth):
        return np.abs(predicted.predicted.to_numpy() - truth.to_numpy())
    return -np.log([max(predicted[f"probability of {label}"][row], 1e-15) for row, label in enumerate(truth)])


def ours(root, data, name, seed, most):
    truth, (_, target, time_column) = split(root, data, name, seed, most), TABLES[name]
    begin(root, target, time_column=time_column)
    started = time.monotonic()
    trials = command(root, "run")["trials"]
    command(root, "predict", "new.csv", "--output", "predicted.csv")
    seconds, found = time.monotonic() - started, losses(root, truth)
    (reference,) = (each for each in command(root, "test")["estimates"] if each["model"] == "reference")
    low, high = reference["difference_low"], reference["difference_high"]
    return {
        "seconds": seconds,
        "trials": [trial["ground"] for trial in trials[1:]],
        "losses": [float(f"{loss:.6g}") for loss in found],
        "reference": reference["score"],
        "error": (high - low) / 3.92,  # of the difference from it
    }


def autogluon(root, data, name, seed, most, python, seconds):
    truth, started = split(root, data, name, seed, most), time.monotonic()
    subprocess.run([python, "-c", AUTOGLUON, TABLES[name][1], str(seconds)], cwd=root, check=True, capture_output=True)
    return {"seconds": time.monotonic() - started, "losses": [float(f"{loss:.6g}") for loss in losses(root, truth)]}


def ratio(own, others, errors):
    """Of the mean errors over the splits, with its standard error. The splits share rows, so that is not reduced."""
    return fmean(own) / fmean(others), fmean(errors) / fmean(others)


def compare(args):
    print("Table              error  over no research   over AutoGluon  seconds  AutoGluon's  trials  keeps")
    columns = [], []
    for name in args.tables:
        seeds = range(
            args.seed, args.seed + (args.splits if len(pd.read_csv(args.data / TABLES[name][0])) < SMALL else 1)
        )
        runs, peers = [], []
        for seed in seeds:
            where, key = (
                {"data": args.data, "name": name, "seed": seed, "most": args.rows},
                f"{name} {seed} {args.rows}",
            )
            runs.append(saved(args.results, key, partial(ours, **where)))
            if args.peer:
                peer = partial(autogluon, **where, python=args.peer, seconds=2 * runs[-1]["seconds"])
                peers.append(saved(args.results, f"AutoGluon {key}", peer))
        own = [fmean(run["losses"]) for run in runs]
        found = [ratio(own, [run["reference"] for run in runs], [run["error"] for run in runs])]
        if peers:
            pairs = [np.subtract(run["losses"], peer["losses"]) for run, peer in zip(runs, peers, strict=True)]
            errors = [each.std() / len(each) ** 0.5 for each in pairs]
            found.append(ratio(own, [fmean(peer["losses"]) for peer in peers], errors))
        for column, (value, _) in zip(columns, found, strict=False):
            column.append(value)
        ratios = "".join(f"{value:>10.3f} ± {error:.3f}" for value, error in found)
        times = [fmean(each["seconds"] for each in side) if side else np.nan for side in (runs, peers)]
        trials = [ground for run in runs for ground in run["trials"]]
        counts = f"{len(trials) / len(runs):>8.1f}{trials.count('better') / len(runs):>7.1f}"
        print(f"{name:<16}{fmean(own):>8.4g}{ratios:<36}{times[0]:>8.0f}{times[1]:>13.0f}{counts}", flush=True)
    print("Geometric mean" + " " * 2 + "".join(f"{geometric_mean(column):>18.3f}" for column in columns if column))


def lags(root, data, horizon):
    """Chicago's ridership: the final model's test error after a whole search, and that with no research."""
    pd.read_csv(data / "chicago.csv.gz").to_csv(root / "all.csv", index=False)
    begin(root, "ridership", file="all.csv", train_file=None, test_file=None, time_column="date", horizon=horizon)
    command(root, "run")
    return {each["model"]: each["score"] for each in command(root, "test")["estimates"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the folder that holds the tables")
    parser.add_argument("--peer", help="a Python that has autogluon.tabular[lightgbm,catboost,xgboost]")
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="the most that are known")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--splits", type=int, default=SPLITS)
    parser.add_argument("--lags", action="store_true", help="also Chicago, with and without a horizon of 14 days")
    parser.add_argument("--results", type=Path, default=Path("tables.jsonl"))
    args = parser.parse_args()
    compare(args)
    for horizon in (None, 14) if args.lags else ():
        found = saved(args.results, f"chicago {horizon}", partial(lags, data=args.data, horizon=horizon))
        print(f"Chicago, horizon {horizon}: MAE {found['final']:.4g}; with no research {found['reference']:.4g}")
