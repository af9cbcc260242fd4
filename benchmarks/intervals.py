"""How often the 90% intervals hold the truth on held-out rows, how wide they are, and what the flag is worth.

Each set gets a workspace and a baseline: Magpie for materials, the shipped idea for tables. Two fifths of the rows are
held out, and predicted through `hillstep.open`. "Constant" is the width of an interval that is the same for every row
and covers as many of the held-out rows. The error is the mean absolute error, or the share of wrong classes.

    python benchmarks/intervals.py DATA [SET ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import hillstep
from hillstep.loop.selection import current

OQMD_ROWS = 8000
MAGPIE = "from hillstep.chemistry import blocks\n\n\ndef featurize(c):\n    return blocks.magpie(c)\n"
CURIE = {"file": "materials/curie.csv", "composition_column": "Name", "target_column": "Tc"}
SETS = {
    "curie": {"data": CURIE},
    "enthalpies": {"data": {}},
    "oqmd": {
        "data": {
            "file": "materials/oqmd_formation_enthalpy.csv.gz",
            "composition_column": "formula",
            "target_column": "formation_enthalpy",
        }
    },
    "concrete": {"data": {"file": "tabular/concrete.csv", "target_column": "compressive_strength"}},
    "california": {"data": {"file": "tabular/california_housing.csv", "target_column": "median_house_value"}},
    "penguins": {"data": {"file": "tabular/penguins.csv", "target_column": "species"}},
}


def begin(root: Path, folder: Path, name: str) -> None:
    def command(*arguments: str) -> None:
        subprocess.run([sys.executable, "-m", "hillstep", *arguments], cwd=root, check=True, capture_output=True)

    data = SETS[name]["data"] | {"test_share": 0.4}
    task = "tabular" if data.get("file", "").startswith("tabular") else "descriptors"
    if "file" in data:
        data["file"] = str(folder / data["file"])
    if name == "oqmd":
        pd.read_csv(data["file"]).dropna().sample(OQMD_ROWS, random_state=0).to_csv(root / "sample.csv", index=False)
        data["file"] = "sample.csv"
    command("init", ".")
    (root / "descriptors/idea.py").write_text(MAGPIE)
    settings = SETS[name] | {"defaults": [{"task": task}, "_self_"], "data": data}
    (root / "run_info.yaml").write_text(json.dumps(settings))
    command("train")


def measure(root: Path) -> dict[str, float]:
    evaluator = current(root).task.evaluator
    held_out = evaluator.task.split("test")
    with hillstep.open(root) as run:
        result = run.predict(pd.DataFrame(evaluator.schema.shown(held_out)))
    if classes := evaluator.schema.classes:
        truth, sets = np.array(classes)[held_out.target], result.predicted_set.str.split(" | ", regex=False)
        covered = np.array([label in each for label, each in zip(truth, sets, strict=True)])
        error, width, constant = (result.predicted != truth).to_numpy(float), sets.map(len).to_numpy(), np.nan
    else:
        truth, low, high = held_out.target, result.predicted_low.to_numpy(), result.predicted_high.to_numpy()
        covered, error, width = (
            (low <= truth) & (truth <= high),
            np.abs(result.predicted.to_numpy() - truth),
            high - low,
        )
        constant = 2 * np.quantile(error, covered.mean())
    flagged, (narrow, _, wide) = result.unfamiliar.to_numpy(), np.array_split(np.argsort(width, kind="stable"), 3)
    return {
        "held out": len(truth),
        "coverage": covered.mean(),
        "narrowest third": covered[narrow].mean(),
        "widest third": covered[wide].mean(),
        "width": width.mean(),
        "constant": constant,
        "flagged": flagged.mean(),
        "their error": error[flagged].mean() if flagged.any() else np.nan,
        "others' error": error[~flagged].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help="a folder with materials/ and tabular/")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(SETS)}; all by default")
    args, results = parser.parse_args(), {}
    for name in args.sets or SETS:
        with tempfile.TemporaryDirectory() as folder:
            begin(Path(folder), args.data, name)
            results[name] = measure(Path(folder))
    table = pd.DataFrame.from_dict(results, orient="index")
    print(table.to_string(float_format=lambda value: f"{value:.3g}" if value < 100 else f"{value:,.0f}", na_rep=""))


if __name__ == "__main__":
    main()
