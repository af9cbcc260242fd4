"""The parts of calibration.py that go through the command line. Each result is saved, and is not measured again."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pandas as pd

import hillstep

SHUFFLED = {  # name: task, file, target, further settings
    "band gaps": ("descriptors", "materials/matbench_expt_gap.csv", "gap expt", {}),
    "Curie": ("descriptors", "materials/curie.csv", "Tc", {"composition_column": "Name"}),
    "California": ("tabular", "tabular/california_housing.csv", "median_house_value", {}),
    "churn": ("tabular", "tabular/mlc_churn.csv.gz", "churn", {}),
}
PAPERS = {  # name: file, then the columns of the formula, the condition, the target and the paper
    "estm": ("materials/estm.csv.gz", "Formula", "temperature(K)", "ZT", "reference"),
    "mpea": (
        "materials/mpea.csv.gz",
        "FORMULA",
        r"PROPERTY: Test temperature ($^\circ$C)",
        "PROPERTY: YS (MPa)",
        "IDENTIFIER: Reference ID",
    ),
}
MAGPIE = "from hillstep.chemistry import blocks\n\n\ndef featurize(c):\n    return blocks.magpie(c)\n"


def saved(results, key, measure):
    known = dict(map(json.loads, results.read_text().splitlines())) if results.exists() else {}
    if key not in known:
        with tempfile.TemporaryDirectory() as folder:
            known[key] = measure(Path(folder))
        with results.open("a") as file:
            print(json.dumps([key, known[key]]), file=file)
    return known[key]


def command(root, *arguments):
    done = subprocess.run([sys.executable, "-m", "hillstep", *arguments, "--json"], cwd=root, capture_output=True)
    if done.returncode:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    return json.loads(done.stdout)


def begin(root, task, table, **data):
    command(root, "init", ".")
    table.to_csv(root / "data.csv", index=False)
    settings = {"defaults": [{"task": task}, "_self_"], "data": {"file": "data.csv", **data}}
    (root / "run_info.yaml").write_text(json.dumps(settings))


def shuffled(data, results, runs):
    """The built-in researcher, until it stops, on real inputs with a shuffled target. `runs` is by number of rows."""
    print("Shuffled targets      rows  runs  trials  runs with a keep")
    for rows, repeats in runs.items():
        for name, (task, file, target, settings) in SHUFFLED.items():

            def search(root, seed, task=task, file=file, target=target, settings=settings, rows=rows):
                table = pd.read_csv(data / file).sample(rows, random_state=seed)
                table[target] = np.random.default_rng(seed).permutation(table[target])
                begin(root, task, table, target_column=target, **settings)
                command(root, "run", f"autoresearch.seed={seed}")
                return [trial["ground"] for trial in command(root, "status")["trials"][1:]]

            found = [
                saved(results, f"shuffled {name} {rows} {seed}", lambda root, seed=seed: search(root, seed))
                for seed in range(repeats)
            ]
            kept = sum(bool({"better", "simpler"} & set(grounds)) for grounds in found)
            print(f"  {name:<18}{rows:>6}{repeats:>6}{sum(map(len, found)):>8}{kept:>18}", flush=True)


def papers(data, results, draws):
    """Half of the papers are known, without the column that names them. The rest are predicted by the final model."""
    print("New papers   reported MAE  on new papers  mean ratio   coverage there")
    for name, (file, *columns) in PAPERS.items():
        table = pd.read_csv(data / file)[columns].dropna().set_axis(["composition", "T", "y", "paper"], axis=1)

        def draw(root, seed, table=table):
            names = np.random.default_rng(seed).permutation(table.paper.unique())
            known = table.paper.isin(names[: len(names) // 2])
            begin(root, "descriptors", table[known].drop(columns="paper"), target_column="y", condition_columns=["T"])
            (root / "descriptors/idea.py").write_text(MAGPIE)
            command(root, "train")
            reported = next(each["score"] for each in command(root, "test")["estimates"] if each["model"] == "final")
            with hillstep.open(root) as run:
                new = run.predict(table.loc[~known, ["composition", "T"]])
            truth = table.y[~known].to_numpy()
            covered = (new.predicted_low.to_numpy() <= truth) & (truth <= new.predicted_high.to_numpy())
            return reported, float(np.abs(new.predicted.to_numpy() - truth).mean()), float(covered.mean())

        found = [saved(results, f"{name} {seed}", lambda root, seed=seed: draw(root, seed)) for seed in range(draws)]
        (reported, new, covered), ratios = np.mean(found, axis=0), [ours / true for ours, true, _ in found]
        ratio = f"{fmean(ratios):.2f} ± {stdev(ratios) / draws**0.5:.2f}"
        least = min(each for *_, each in found)
        print(f"  {name:<8}{reported:>14.3g}{new:>15.3g}{ratio:>14}{covered:>10.1%} (least {least:.0%})", flush=True)
