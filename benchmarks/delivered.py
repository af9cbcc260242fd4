"""How often a keep lowers the delivered model's error on new rows, under three designs of the verdict.

The built-in researcher runs until it stops. Each keep that is `better` is then delivered, and so is the keep before it.
Only tables that the design was developed on are used. Results are saved as they come, and are not measured again.
"""

import argparse
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean, geometric_mean

import tables
from whole_runs import command, saved

DESIGNS = {
    "scikit-learn's boosting alone": ["model=gradient_boosting"],
    "LightGBM with the metric's loss": ["model.confirm=false"],
    "and the final model confirms": [],
}


def search(root, data, name, seed, rows, overrides):
    """For each keep, the delivered error before and after it."""
    truth = tables.split(root, data, name, seed, rows)
    tables.begin(root, tables.TABLES[name][1])
    keeps = [trial for trial in command(root, "run", *overrides)["trials"] if trial["status"] == "keep"]
    steps = [(old["trial"], new["trial"]) for old, new in pairwise(keeps) if new["ground"] == "better"]
    errors = {}
    for trial in {trial for step in steps for trial in step}:
        command(root, "predict", "new.csv", "--output", "predicted.csv", "--trial", str(trial))
        errors[trial] = fmean(tables.losses(root, truth))
    return [(errors[old], errors[new]) for old, new in steps]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="the folder that holds the tables")
    parser.add_argument("--rows", type=int, default=1500, help="the most that are known")
    parser.add_argument("--seeds", type=int, nargs="+", default=[10])
    parser.add_argument("--results", type=Path, default=Path("delivered.jsonl"))
    args = parser.parse_args()
    print("Design                            keeps  lower  same  higher  a whole search's ratio")
    for design, overrides in DESIGNS.items():
        run = partial(search, data=args.data, rows=args.rows, overrides=overrides)
        searches = [
            saved(args.results, f"{design} {name} {seed} {args.rows}", partial(run, name=name, seed=seed))
            for name in list(tables.TABLES)[: tables.DEVELOPED_ON]
            for seed in args.seeds
        ]
        signs = Counter((new > old) - (new < old) for steps in searches for old, new in steps)
        whole = geometric_mean(steps[-1][1] / steps[0][0] if steps else 1 for steps in searches)
        print(f"{design:<32}{signs.total():>7}{signs[-1]:>7}{signs[0]:>6}{signs[1]:>8}{whole:>24.3f}", flush=True)
