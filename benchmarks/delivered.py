"""The delivered model on new rows, after a whole built-in search with default settings, beside no search.

Each set's known rows are a random 60%, and at most 2,500 (1,000 for materials). Up to 3,000 others are predicted.
Results are saved as they come, and are not measured again.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from whole_runs import begin, command, saved

SETS = {  # name: file and target
    "insurance": ("tabular/insurance.csv.gz", "charges"),
    "credit_g": ("tabular/credit_g.csv.gz", "class"),
    "concrete": ("tabular/concrete.csv", "compressive_strength"),
    "california": ("tabular/california_housing.csv", "median_house_value"),
    "deliveries": ("tabular/deliveries.csv.gz", "time_to_delivery"),
    "churn": ("tabular/mlc_churn.csv.gz", "churn"),
    "credit_data": ("tabular/credit_data.csv.gz", "Status"),
    "hpc_data": ("tabular/hpc_data.csv.gz", "class"),
    "bulk_modulus": ("materials/mp_bulk_modulus.csv.gz", "target"),
}


def error(root, new, target):
    command(root, "predict", "new.csv", "--output", "predicted.csv")
    predicted = pd.read_csv(root / "predicted.csv")
    if "predicted_low" in predicted:
        return float((predicted.predicted - predicted[target]).abs().mean())
    return float(-np.mean([np.log(predicted[f"probability of {label}"][row]) for row, label in enumerate(new[target])]))


def measure(root, data, name, seed):
    """The errors of the starting idea's final model and of the search's, and the number of trials."""
    file, target = SETS[name]
    table, materials = pd.read_csv(data / file).sample(frac=1, random_state=seed), file.startswith("materials")
    size = min(int(0.6 * len(table)), 1000 if materials else 2500)
    known, new = table[:size], table[size:][:3000]
    columns = {"composition_column": "formula"} if materials else {}
    begin(root, "descriptors" if materials else "tabular", known, target_column=target, **columns)
    new.to_csv(root / "new.csv", index=False)
    command(root, "train")
    before = error(root, new, target)
    trials = command(root, "run")["trials"]
    return before, error(root, new, target), len(trials)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="a folder with materials/ and tabular/")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path("delivered.jsonl"))
    args, ratios = parser.parse_args(), []
    print("Set              no search  after the search  ratio  trials")
    for name in args.sets:
        run = partial(measure, data=args.data, name=name, seed=args.seed)
        before, after, trials = saved(args.results, f"{name} {args.seed}", run)
        ratios.append(after / before)
        print(f"  {name:<14}{before:>10.5g}{after:>18.5g}{ratios[-1]:>7.3f}{trials:>8}", flush=True)
    print(f"Geometric mean of the ratios: {geometric_mean(ratios):.3f}")
