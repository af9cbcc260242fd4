"""How often the findings are right, and what they cost. They are of the exploration rows only.

    python benchmarks/diagnostics.py DATA [SET ...]

Each set gets its standard features and its task's default model, scored on three seeds as for a keep.

- flagged: labels that look wrong in the data as it is. In the made-up sets every one is a false alarm.
- planted: 1% of the labels, and at least 5, are spoilt: a number by a slipped decimal point or by taking another
  row's, a class by taking another. Found counts those among the exploration rows, and false counts new flags elsewhere.
- no change: the same features in another order, against the original. Any helped or hurt segment is a false alarm.
- cost: the time to explain, as a share of the time for one seed's fits (a discard) or for three (a keep has more).
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hillstep import config
from hillstep.loop.worker import make_task
from hillstep.tasks import Bench
from hillstep.tasks.supervised import diagnosis

SETS = {
    "numbers": ("tabular", "numbers.csv", {"target_column": "y"}),
    "classes": ("tabular", "classes.csv", {"target_column": "y"}),
    "concrete": ("tabular", "tabular/concrete.csv", {"target_column": "compressive_strength"}),
    "penguins": ("tabular", "tabular/penguins.csv", {"target_column": "species"}),
    "california": ("tabular", "tabular/california_housing.csv", {"target_column": "median_house_value"}),
    "enthalpy": ("descriptors", None, {}),
    "curie": ("descriptors", "materials/curie.csv", {"composition_column": "Name", "target_column": "Tc"}),
    "oqmd": (
        "descriptors",
        "materials/oqmd_formation_enthalpy.csv.gz",
        {"composition_column": "formula", "target_column": "formation_enthalpy", "on_bad_row": "skip"},
    ),
}
NULL_TRIALS = 20
LARGE = 20_000  # rows, past which only the cost is measured


def made_up(root: Path) -> None:
    """Labels that are all right: numbers whose noise grows with one column, and classes that overlap."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((3000, 8)), columns=list("abcdefgh"))
    signal = 10 * np.sin(np.pi * frame.a * frame.b) + 20 * (frame.c - 0.5) ** 2 + 10 * frame.d
    frame.assign(y=signal + rng.normal(0, 0.3 + 2 * frame.e)).to_csv(root / "numbers.csv", index=False)
    high = signal + rng.logistic(0, 1, len(frame)) > signal.median()
    frame.assign(y=np.where(high, "high", "low")).to_csv(root / "classes.csv", index=False)


def scored(task, root: Path, seeds: int, shuffle: int | None = None):
    """A candidate on the standard features, and the seconds that its fits took."""
    evaluator, folder = task.evaluator, Path(tempfile.mkdtemp(dir=root))
    bench = Bench(folder, folder, folder / "log")
    features = evaluator.features(bench, lambda: evaluator.standard_features(evaluator.train + evaluator.validation))
    idea = evaluator.on_features(
        features, evaluator.train, evaluator.validation, evaluator.model, evaluator.memory(bench)
    )
    if shuffle is not None:  # the model then draws other columns, which is all that a useless idea does to it
        order = np.random.default_rng(shuffle).permutation(len(idea.names))
        idea.rows = replace(idea.rows, features=idea.rows.features[:, order])
    start = time.process_time()
    for seed in range(seeds):
        idea.measure(seed)
    return idea, time.process_time() - start


def explained(task, *arguments):
    start = time.process_time()
    return task.explain(*arguments), time.process_time() - start


def spoilt(target: np.ndarray, classes: int, fault: str) -> tuple[np.ndarray, np.ndarray]:
    rng, wrong = np.random.default_rng(1), target.copy()
    rows = rng.choice(np.flatnonzero((target != 0) | bool(classes)), max(5, len(target) // 100), replace=False)
    if classes:
        wrong[rows] = (target[rows] + rng.integers(1, classes, len(rows))) % classes
    else:
        wrong[rows] = target[rows] * 10 if fault == "decimal" else rng.choice(target, len(rows))
    return wrong, rows


def measure(name: str, data: Path, root: Path) -> dict[str, object]:
    kind, file, columns = SETS[name]
    source = {"file": str(data / file if "/" in file else root / file)} if file else {}
    (root / "run_info.yaml").write_text(json.dumps({"defaults": [{"task": kind}, "_self_"], "data": source | columns}))
    task = make_task(config.compose(root, config.read_run_info(root), []), root)
    evaluator, train = task.evaluator, task.evaluator.train
    seeds = 1 if len(train) > LARGE else 3
    best, fitting = scored(task, root, seeds)
    clean, keep = explained(task, best, None, True)
    discard = explained(task, best, best, False)[1]
    result = {"rows": int(evaluator.exploration.sum()), "features": best.size, "flagged": len(clean.suspects)}
    result |= {"discard": f"{discard * seeds / fitting:.1%}", "keep": f"{keep * seeds / 3 / fitting:.0%}"}
    if len(train) > LARGE:
        return result
    nulls = [task.explain(scored(task, root, 1 + n % 2, n)[0], best, False) for n in range(NULL_TRIALS)]
    result["no change"] = f"{sum(bool(each.helped or each.hurt) for each in nulls)} of {NULL_TRIALS}"
    for fault in ["class"] if evaluator.schema.classes else ["decimal", "swap"]:
        wrong, rows = spoilt(train.target, len(evaluator.schema.classes), fault)
        evaluator.train = replace(train, target=wrong)
        flagged = {case.line for case in task.explain(scored(task, root, 3)[0], None, True).suspects}
        planted = set(train.line[rows][evaluator.exploration[rows]].tolist())
        false = flagged - planted - {case.line for case in clean.suspects}
        result[fault] = f"found {len(flagged & planted)} of {len(planted)}, {len(false)} false"
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    arguments = parser.parse_args()
    diagnosis.SUSPECTS = 10_000  # count them all
    with tempfile.TemporaryDirectory() as folder:
        made_up(Path(folder))
        for name in arguments.sets:
            print(name, measure(name, arguments.data.resolve(), Path(folder)), flush=True)


if __name__ == "__main__":
    main()
