"""Whole `train.py` processes on about 3,300 band gaps and about 250 features, side by side with a stand-in for automat.

The stand-in is a fresh process that computes Magpie and element fractions with matminer, cross-validates a 400-tree
random forest in 3 folds and fits it once more on all rows. That is automat's discard; its keep does it twice.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from statistics import median

import materials
import psutil

from hillstep.sandbox.linux import adopt_orphans

STAND_IN = """
import json, sys
import numpy as np
from matminer.featurizers.composition import ElementFraction, ElementProperty
from pymatgen.core import Composition
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_score

formulas, target = json.load(sys.stdin)
featurizers = ElementProperty.from_preset("magpie"), ElementFraction()
features = np.array([[x for f in featurizers for x in f.featurize(Composition(text))] for text in formulas])
forest = RandomForestRegressor(400, max_features=1.0, n_jobs=-1, random_state=0)
folds = KFold(3, shuffle=True, random_state=0)
print(-cross_val_score(forest, features, target, cv=folds, scoring="neg_mean_absolute_error").mean())
forest.fit(features, target)
"""

BASE = "blocks.magpie(c) | blocks.element_fractions(c)"
BETTER = f"{BASE} | blocks.charge_balance(c)"
WORSE = f"{BASE} | blocks.valence_orbitals(c)"  # than BETTER
MIXED = [  # each is added to the best so far
    *(f"blocks.{name}(c)" for name in ("valence_orbitals", "magnetic_sublattices", "alloy_mixing", "stoichiometry")),
    *(f"blocks.{name}(c)" for name in ("periodic_families", "pair_contrasts", "band_edges", "charge_balance")),
    "blocks.ion_sites(c)",
    *(
        f"blocks.statistics(c, [{name!r}])"
        for name in (
            "FirstIonizationEnergy",
            "ElectronAffinity",
            "Polarizability",
            "HeatVaporization",
            "BoilingT",
            "Density",
        )
    ),
    *(f"blocks.pair_contrasts(c, [{name!r}])" for name in ("Row", "Column", "NValence", "MeltingT", "Polarizability")),
]


def stand_in(root):
    rows = materials.Bench(root).train
    order = json.dumps([[text.decode() for text in rows.written], rows.target.tolist()])
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", STAND_IN], input=order, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, float(done.stdout), len(rows)


def train(root, expression, *arguments, expect=None):
    materials.write_idea(root, expression)
    seconds, verdict = materials.script(root, "train.py", "-m", f"Use {expression}", *arguments)
    if verdict["status"] == "crash" or expect not in (None, verdict["status"]):
        sys.exit(f"Expected a {expect or 'score'}, but got: {verdict}")
    return seconds, verdict


def keep_and_discard(root, model, seed):
    name = f"task.name={model}-{seed}"
    _, baseline = train(root, f"{BASE} | {{}}", name, f"model={model}", f"autoresearch.seed={seed}", expect="keep")
    return train(root, BETTER, expect="keep")[0], train(root, WORSE, expect="discard")[0], baseline["score"]


def mixed_run(root, model):
    best, total, keeps = BASE, 0.0, 0
    train(root, f"{{}} | {BASE}", f"task.name={model}-mixed", f"model={model}", expect="keep")
    for block in MIXED:
        seconds, verdict = train(root, f"{best} | {block}")
        total += seconds
        if verdict["status"] == "keep":
            best, keeps = f"{best} | {block}", keeps + 1
    return total, keeps


def peak_memory_mb(root):
    """Of a keep, summed over all of its processes. Watching takes time, so this is a run of its own."""
    train(root, f"{BASE} | dict()", "task.name=memory", expect="keep")
    materials.write_idea(root, BETTER)
    adopt_orphans()  # the worker detaches itself
    peak = 0
    with subprocess.Popen([sys.executable, "train.py", "-m", "More"], cwd=root, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in psutil.Process().children(recursive=True)))
            time.sleep(0.01)
    return peak / 2**20


def main():
    parser = materials.parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["extra_trees", "random_forest"])
    parser.add_argument("--mixed", nargs="*", default=["extra_trees"], help="the models that also get a mixed run")
    args = parser.parse_args()
    with materials.workspace(args.data, "gaps") as root:
        peer, peer_error, rows = stand_in(root)
        print(f"stand-in: {rows} rows, CV MAE {peer_error:.3f}, {peer:.1f} s for a discard", flush=True)
        for model in args.models:
            seeds = range(5 if model == "extra_trees" else 1)
            keep, discard, error = map(median, zip(*(keep_and_discard(root, model, s) for s in seeds), strict=True))
            print(f"{model}: CV MAE {error:.3f} on the stand-in's features")
            print(f"  clear discard {peer / discard:5.1f} times faster ({discard:.2f} s)")
            print(f"  keep          {2 * peer / keep:5.1f} times faster ({keep:.2f} s)", flush=True)
            if model not in args.mixed:
                continue
            total, keeps = mixed_run(root, model)
            ratio = peer * (len(MIXED) + keeps) / total
            print(
                f"  mixed run     {ratio:5.1f} times faster ({len(MIXED)} ideas, {keeps} kept, {total:.0f} s)",
                flush=True,
            )
        print(f"run_status.py: {median(materials.script(root, 'run_status.py')[0] for _ in range(9)):.2f} s")
        print(f"peak memory of a keep with the defaults: {peak_memory_mb(root):.0f} MB")


if __name__ == "__main__":
    main()
