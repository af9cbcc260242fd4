"""The Matbench record: a whole search inside each official training fold, then one prediction of its test fold.

The workspace never holds a test label. Settings are the defaults, but for the benchmark's own metric and for
`data.test_share=0`, since the test fold is the test split.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error

# The target, the metric, and the leaderboard of January 2024: its best entry and its random forest.
TASKS = {
    "expt_gap": ("gap expt", "mae", 0.2865, 0.4461),
    "steels": ("yield strength", "mae", 79.95, 103.51),
    "expt_is_metal": ("is_metal", "balanced_accuracy", 0.9598, 0.9167),
    "glass": ("gfa", "balanced_accuracy", 0.9603, 0.8587),
}
SCORES = {"mae": mean_absolute_error, "balanced_accuracy": balanced_accuracy_score}


def hillstep(root: Path, *arguments: str) -> dict:
    command = [sys.executable, "-m", "hillstep", *arguments, "--json"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def fold(table: pd.DataFrame, target: str, metric: str, number: int, root: Path) -> dict:
    held_out, started = table["test_fold"] == number, time.perf_counter()
    root.mkdir(parents=True)
    hillstep(root, "init")
    table.loc[~held_out, ["composition", target]].to_csv(root / "train.csv", index=False)
    data = {"file": "train.csv", "target_column": target, "test_share": 0}
    (root / "run_info.yaml").write_text(json.dumps({"data": data, "autoresearch": {"metric": metric}}))
    run = hillstep(root, "run")
    table.loc[held_out, ["composition"]].to_csv(root / "formulas.csv", index=False)
    hillstep(root, "predict", "formulas.csv", "--output", "predicted.csv")
    seconds, predicted = time.perf_counter() - started, pd.read_csv(root / "predicted.csv")
    assert predicted["composition"].tolist() == table.loc[held_out, "composition"].tolist()
    return {
        "score": SCORES[metric](table.loc[held_out, target], predicted["predicted"]),
        "minutes": seconds / 60,
        "trials": len(run["trials"]),
        "features": next(trial["size"] for trial in run["trials"] if trial["trial"] == run["best"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with matbench_TASK.csv: composition, the target, test_fold")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each fold's workspace here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.tasks:
            target, metric, best, forest = TASKS[name]
            table, folds = pd.read_csv(args.data / f"matbench_{name}.csv"), []
            for number in range(5):
                folds.append(fold(table, target, metric, number, (args.keep or Path(scratch)) / f"{name}-{number}"))
                print(name, number, ", ".join(f"{key} {value:.4g}" for key, value in folds[-1].items()), flush=True)
            found = pd.DataFrame(folds)
            print(
                f"{name}: {metric} {found.score.mean():.4f} ± {found.score.std(ddof=0):.4f} over folds "
                f"(best entry {best}, random forest {forest}); the longest took {found.minutes.max():.1f} min\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
