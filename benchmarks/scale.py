"""Wall time and peak memory of every command through every interface, on small and large inputs, as Markdown tables.

Each figure is of one whole process, start-up included, with the memory of all that it starts. On large inputs, dear
commands go through the CLI alone. The parts are independent, and take about 12 minutes on 2 cores. DATA holds:

    materials/matbench_steels.csv  materials/oqmd_formation_enthalpy.csv.gz  tabular/adult.csv.gz
    text/folk_tales.parquet  text/novels/{train,validation}.parquet

The `text` and `gpt` parts need the `gpt` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

import long_run
import materials
import numpy as np
import pandas as pd
from stopwatch import CLI, HILLSTEP, Table

from hillstep.chemistry import elements
from hillstep.loop.selection import current

DESCRIPTOR = "blocks.magpie(c) | blocks.element_fractions(c)"  # 250 features
SCRAMBLED = "{name: 31.4159 * column % 1 for name, column in blocks.magpie(c).items()} | blocks.element_fractions(c)"
PREPARE, BASELINE, DISCARD = "`prepare`", "`train`, the baseline", "`train`, a clearly worse idea"
FIT, STATUS, LIBRARY = "`predict`, with the final model's fit", "`status`, the median of 5", "`predict`, to a file"


@dataclass
class Suite:
    data: Path
    folder: Path
    shrink: float
    tables: dict[str, Table] = field(default_factory=dict)

    def size(self, full: int) -> int:
        return round(full / self.shrink)

    def workspace(self, task: str, **blocks: dict) -> Path:
        root = Path(tempfile.mkdtemp(dir=self.folder))
        subprocess.run(["git", "init", "--quiet", root], check=True)
        subprocess.run([HILLSTEP, "init", root], check=True, capture_output=True)
        (root / "run_info.yaml").write_text(json.dumps({"defaults": [{"task": task}, "_self_"], **blocks}))
        return root

    def table(self, key: str, title: str, root: Path) -> Table:
        self.tables[key] = Table(title, root)
        return self.tables[key]

    def compositions(self, rows: pd.DataFrame, **blocks: dict) -> Path:
        """`rows` begin with the formula and the target."""
        data = {"file": "all.csv", "composition_column": rows.columns[0], "target_column": rows.columns[1]}
        root = self.workspace("descriptors", data=data, **blocks)
        rows.to_csv(root / "all.csv", index=False)
        materials.write_idea(root, DESCRIPTOR)
        return root

    def steels(self, **blocks: dict) -> Path:
        rows = pd.read_csv(self.data / "materials/matbench_steels.csv")
        return self.compositions(rows[["composition", "yield strength"]], **blocks)

    def oqmd(self, key: str, count: int) -> Table:
        rows = pd.read_csv(self.data / "materials/oqmd_formation_enthalpy.csv.gz").sample(count, random_state=0)
        return self.table(key, f"{count:,} compositions (OQMD)", self.compositions(rows))


def train(table: Table, label: str, script: bool = True) -> None:
    table.time(label, "train", "--json", "-m", label, script=script, changes=True)


def descriptors(table: Table, script: bool = False) -> None:
    table.time(PREPARE, "prepare", script=script, changes=True)
    table.time("`train --check`", "train", "--check", script=script)
    train(table, BASELINE, script=script)
    materials.write_idea(table.root, SCRAMBLED)
    train(table, DISCARD, script=script)
    table.time(FIT, "predict", "Fe2O3")
    table.time("`predict`, one formula", "predict", "Fe2O3", python="run.predict('Fe2O3')")


def views(table: Table, script: bool = True) -> None:
    table.time(STATUS, "status", script=script, runs=5)
    table.time("`status --json`; `run.trials()`", "status", "--json", python="run.trials()", script=script)
    table.time("`brief`", "brief")
    table.time("`show`", "show")
    table.time("`plot`", "plot", script=script)
    table.time("`report`", "report")


def results(table: Table, every_way: bool = False) -> None:
    table.time("`export`", "export", "-o", "exported", python="run.export('from-python')" * every_way)
    table.time("`test`", "test", script=every_way, changes=True)
    table.time("`report`, the first", "report")


def small(suite: Suite) -> None:
    table = suite.table("small", "312 compositions (steels)", suite.steels())
    descriptors(table, script=True)
    table.time("`run.features()`", python="run.features()")
    table.time("`run.transformer()`, one formula", python="run.transformer().transform(['Fe2O3'])")
    table.time("`export`", "export", "-o", "exported", python="run.export('from-python')")
    table.time("`hillstep.load`, one formula", python="hillstep.load('exported').predict('Fe2O3')")
    table.time("`test`", "test", changes=True)
    table.time("`prune`", "prune", "--json", "--after-test")
    limit = f"autoresearch.max_iterations={len(current(table.root).state.trials) + 1}"
    table.time("`run`, one built-in idea and the first report", "run", "--after-test", limit)


def medium(suite: Suite) -> None:
    """With the libraries of formulas, which its model predicts."""
    table = suite.oqmd("medium", suite.size(10_000))
    descriptors(table)
    results(table)
    formulas = library(suite.size(1_000_000))
    for key, count in (("library", len(formulas) // 10), ("large library", len(formulas))):
        (table.root / "library.csv").write_text("\n".join(["formula", *formulas[:count]]))
        python = "run.predict('library.csv')" if key == "library" else ""
        own = suite.table(key, f"{count:,} new formulas, with that model", table.root)
        own.time(LIBRARY, "predict", "library.csv", "-o", "predicted.csv", python=python)


def library(count: int) -> list[str]:
    """Distinct formulas of two to five elements, half of the time in whole numbers and otherwise in hundredths."""
    rng, symbols, found = np.random.default_rng(0), np.array(elements.symbols()[3:84]), {}
    while len(found) < count:
        shape = (10_000, 5)
        amounts = np.where(
            rng.random((shape[0], 1)) < 0.5, rng.integers(1, 100, shape) / 100, rng.integers(1, 10, shape)
        )
        sites = zip(rng.choice(symbols, shape).tolist(), amounts.tolist(), rng.integers(2, 6, shape[0]), strict=True)
        found |= dict.fromkeys("".join(map("{}{:g}".format, which[:size], much)) for which, much, size in sites)
    return list(found)[:count]


def large(suite: Suite) -> None:
    descriptors(suite.oqmd("large", suite.size(100_000)))


def tabular(suite: Suite) -> None:
    adult = pd.read_csv(suite.data / "tabular/adult.csv.gz", keep_default_na=False).drop(columns="split")
    for key, count in (("table", suite.size(len(adult) // 10)), ("large table", suite.size(len(adult)))):
        root, whole = suite.workspace("tabular", data={"file": "all.csv", "target_column": "income"}), key != "table"
        adult.sample(count, random_state=0).to_csv(root / "all.csv", index=False)
        table = suite.table(key, f"{count:,} table rows (adult)", root)
        table.time(PREPARE, "prepare", script=whole, changes=True)
        train(table, BASELINE, script=False)
        (root / "tabular/idea.py").write_text(
            "def featurize(rows, train):\n    return rows.drop(columns=['capital_gain', 'capital_loss'])\n"
        )
        train(table, DISCARD, script=False)
        if whole:
            adult[:1].to_csv(root / "one.csv", index=False)
            table.time(FIT, "predict", "one.csv")
            table.time(LIBRARY, "predict", "all.csv", "-o", "predicted.csv", python="run.predict('all.csv')")
            results(table)


def text(suite: Suite) -> None:
    novels = pd.read_parquet(suite.data / "text/novels/train.parquet")
    corpus = {"train_file": "train.parquet", "validation_file": str(suite.data / "text/novels/validation.parquet")}
    for key, count in (("text", suite.size(len(novels) // 10)), ("large text", suite.size(len(novels)))):
        root = suite.workspace("gpt", corpus=corpus)
        novels[:count].to_parquet(root / "train.parquet")
        megabytes = sum(len(each.encode()) for each in novels.text[:count]) / 1e6
        table = suite.table(key, f"{megabytes:.0f} MB of text (novels)", root)
        table.time(PREPARE, "prepare", script=False)
    table.time("`prepare`, again", "prepare")


def gpt(suite: Suite) -> None:
    corpus, limits = {"file": str(suite.data / "text/folk_tales.parquet")}, {"baseline_repeats": 2, "confirm": False}
    root = suite.workspace("gpt", corpus=corpus, gpt={"budget_seconds": 2, "device": "cpu"}, autoresearch=limits)
    table = suite.table("gpt", "GPT on the CPU, with a budget of 2 s (4.5 MB of folk tales)", root)
    table.time(PREPARE, "prepare", script=False)
    train(table, f"{BASELINE} on two seeds", script=False)
    table.time(STATUS, "status", runs=5)
    table.time("`sample`, 20 tokens", "sample", "--tokens", "20")
    results(table)


def command(suite: Suite) -> None:
    scorer = "cat answer.txt"
    root = suite.workspace("command", command={"editable": "answer.txt", "run": scorer, "test": scorer})
    (root / "answer.txt").write_text("score: 1\n")
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    for setting in (("user.name", "A"), ("user.email", "a@example.org")):
        subprocess.run(["git", "config", *setting], cwd=root, check=True)
    subprocess.run(["git", "commit", "--quiet", "-m", "Begin"], cwd=root, check=True)
    table = suite.table("command", "A command whose scorer takes no time", root)
    table.time("`init`", "init", str(suite.folder / "new"))
    table.time(PREPARE, "prepare")
    train(table, BASELINE)
    for label, score in ((DISCARD, 0), ("`train`, a better idea", 2)):
        (root / "answer.txt").write_text(f"score: {score}\n")
        train(table, label)
    table.time("`calibrate`", "calibrate")
    table.time("`publish`", "publish")
    results(table, every_way=True)
    table.time("`restore`", "restore", "1")
    table.time("`new`", "new", "another")


def trials(suite: Suite) -> None:
    """The run's first trial is real, and so is the one that is timed. Those between are made up."""
    root = suite.steels(autoresearch={"max_iterations": 0, "patience": 0, "validation_patience": 0})
    for step in ("train", "report"):  # the first report fits the reference forest
        subprocess.run([HILLSTEP, step], cwd=root, check=True, capture_output=True)
    for key, count in (("trials", suite.size(1000)), ("many trials", suite.size(10_000))):
        long_run.lengthen(current(root), count)
        views(table := suite.table(key, f"{count:,} trials", root), script=key != "trials")
    materials.write_idea(root, SCRAMBLED)
    train(table, DISCARD, script=False)


PARTS = {part.__name__: part for part in (trials, small, command, gpt, text, tabular, medium, large)}
TENFOLD = [
    ("medium", "large"),
    ("library", "large library"),
    ("table", "large table"),
    ("text", "large text"),
    ("trials", "many trials"),
]
AIMS = [("large", DISCARD, 30, 4), ("large library", LIBRARY, 120, None), ("many trials", STATUS, 0.3, None)]


def summary(suite: Suite) -> None:
    tables = suite.tables
    print("\n### Ten times the input\n\n| Up to | Command, through the CLI | Time | Memory |\n|---|---|--:|--:|")
    for less, more in ((tables[a], tables[b]) for a, b in TENFOLD if a in tables and b in tables):
        for label, costs in more.costs.items():
            if (before := less.costs.get(label, {}).get(CLI)) and (after := costs.get(CLI)):
                growth = f"× {after.seconds / before.seconds:.1f} | × {after.memory / max(before.memory, 1):.1f}"
                print(f"| {more.title} | {label} | {growth} |")
    print("\n### Aims\n\n| Input | Command | Aim | Slowest interface | |\n|---|---|--:|--:|---|")
    for key, label, seconds, gigabytes in AIMS:
        if key in tables and (cost := tables[key].worst(label)):
            met = cost.seconds <= seconds and cost.memory <= (gigabytes or np.inf) * 1e9 and cost.status != "keep"
            aim = f"{seconds} s" + (f", {gigabytes} GB" if gigabytes else "")
            outcome = "not at full size" if suite.shrink > 1 else "met" if met else "missed"
            print(f"| {tables[key].title} | {label} | {aim} | {cost} | {outcome} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve(), metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--shrink", type=float, default=1, metavar="N", help="divide the large inputs by this")
    args, broken = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = folder  # a command task leaves its copies there
        suite = Suite(args.data, Path(folder).resolve(), args.shrink)
        for name in args.only or PARTS:
            started = time.perf_counter()
            try:
                PARTS[name](suite)
            except KeyboardInterrupt:  # what has been measured still gets its summary
                broken = True
                break
            except Exception:  # the other parts do not depend on it
                traceback.print_exc()
                broken = True
            print(f"The part '{name}' took {time.perf_counter() - started:.0f} s.", file=sys.stderr, flush=True)
    summary(suite)
    sys.exit(broken or any(table.failed for table in suite.tables.values()))


if __name__ == "__main__":
    main()
