"""A short formula for whether ABX3 is a perovskite, from radii and charges, on the split of Bartel et al. 2019."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd
from whole_runs import command

INPUTS = ["nA", "nB", "nX", "rA (Ang)", "rB (Ang)", "rX (Ang)"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder that holds perovskite_stability.csv")
parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the workspace here")
args = parser.parse_args()
table = pd.read_csv(args.data / "perovskite_stability.csv")
held_out = table.is_train != 1
with tempfile.TemporaryDirectory() as folder:
    (root := args.keep or Path(folder)).mkdir(exist_ok=True)
    command(root, "init", ".")
    for name, rows in (("train", table[~held_out]), ("test", table[held_out])):
        rows[["ABX3", "exp_label", *INPUTS]].to_csv(root / f"{name}.csv", index=False)
    data = {"train_file": "train.csv", "composition_column": "ABX3", "target_column": "exp_label"}
    (root / "run_info.yaml").write_text(json.dumps({"data": data | {"condition_columns": INPUTS}}))
    command(root, "run")
    details = command(root, "test", "--output", "tested.csv")["details"]
    tested = pd.read_csv(root / "tested.csv")
holds = table.rename(columns=lambda name: name.partition(" ")[0]).eval(details["formula"])
print(f"{details['formula']}\n{'':<14}test rows  all rows")
for name, right in (
    ("That formula", holds == (table.exp_label > 0)),
    ("Bartel's tau", table.tau_pred == table.exp_label),
):
    print(f"{name:<14}{right[held_out].mean():>9.1%}{right.mean():>10.1%}")
print(f"{'Final model':<14}{(tested.final == tested.exp_label).mean():>9.1%}")
