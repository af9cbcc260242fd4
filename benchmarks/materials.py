"""What the descriptor benchmarks share: the data sets, and workspaces on them."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from hillstep import config
from hillstep.chemistry.compositions import Compositions
from hillstep.loop.worker import make_task
from hillstep.tasks.supervised.scoring.features import Features

SETS = {
    "gaps": ("matbench_expt_gap.csv", "composition", "gap expt"),
    "curie": ("curie.csv", "Name", "Tc"),
    "steels": ("matbench_steels.csv", "composition", "yield strength"),
}


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    names = ", ".join(file for file, _, _ in SETS.values())
    parser.add_argument("data", type=lambda text: Path(text).resolve(), help=f"a folder that holds {names}")
    return parser


@contextmanager
def workspace(data: Path, name: str) -> Iterator[Path]:
    file, composition, target = SETS[name]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        subprocess.run([sys.executable, "-m", "hillstep", "init", root], check=True, capture_output=True)
        subprocess.run(["git", "init", "--quiet", root], check=True)
        block = {"file": str(data / file), "composition_column": composition, "target_column": target}
        (root / "run_info.yaml").write_text(json.dumps({"data": block}))
        yield root


def write_idea(root: Path, expression: str) -> None:
    code = f"from hillstep.chemistry import blocks\n\n\ndef featurize(c):\n    return {expression}\n"
    (root / "descriptors/idea.py").write_text(code)


def script(root: Path, name: str, *arguments: str) -> tuple[float, dict]:
    """Runs one of the workspace's scripts as a whole process. Returns its seconds and what it printed."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, name, "--json", *arguments], cwd=root, capture_output=True, check=True)
    return time.perf_counter() - started, json.loads(done.stdout)


class Bench:
    """The descriptors task in this process, for benchmarks that bring their own columns."""

    def __init__(self, root: Path, *overrides: str) -> None:
        self.root = root
        self.task = make_task(config.compose(root, config.read_run_info(root), overrides), root)
        self.evaluator = self.task.evaluator
        self.train, self.held_out = self.evaluator.train, self.evaluator.validation

    @property
    def compositions(self) -> Compositions:
        rows = self.train + self.held_out
        return Compositions(rows.numbers, rows.amounts)

    def candidate(self, columns: dict[str, np.ndarray]):
        features = Features(
            list(columns), np.column_stack(list(columns.values()))[: len(self.train) + len(self.held_out)], {}
        )
        memory = Path(tempfile.mkdtemp(dir=self.root))
        return self.evaluator.on_features(features, self.train, self.held_out, self.evaluator.model, memory)
