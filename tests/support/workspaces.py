"""Workspaces driven as a user drives them: through the command line, in real processes."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hillstep.loop.idea import SECTIONS, Notes

GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
TOY_RUN_INFO = "defaults: [{task: toy}, _self_]\nautoresearch: {baseline_repeats: 1, noise: 0}\n"
MATERIALS_RUN_INFO = """
task: {name: gaps}
data: {dataset_dir: data, train_file: train.csv, validation_file: validation.csv, test_file: test.csv, target_column: y}
model: {n_estimators: 20}
"""


@dataclass
class Workspace:
    root: Path
    folder: str = "descriptors"

    def command(self, *arguments):
        return [sys.executable, "-P", "-m", "hillstep", *map(str, arguments)]

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(self.command(*arguments), cwd=self.root, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr.replace("idea output> Traceback", "")
        return done

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.command(*arguments), cwd=self.root, text=True, start_new_session=True, **pipes)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refused(self, *arguments):
        """The message of a refusal, which must have changed no file."""
        before = self.snapshot()
        message = self(*arguments, status=2).stderr
        assert self.snapshot() == before
        return message

    def snapshot(self):
        paths = (path for path in self.root.rglob("*") if path.is_file())
        hidden = ("runs/.cache", "runs/.lock", "runs/.gitignore", "__pycache__")
        return {path: path.read_bytes() for path in paths if not any(part in str(path) for part in hidden)}

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def idea(self, title, code):
        self.write(f"{self.folder}/idea.md", notes(title))
        self.write(f"{self.folder}/idea.py", code)

    def train(self, title, code, *arguments):
        self.idea(title, code)
        return self.json("train", *arguments)

    def trials(self, *arguments):
        return self.json("status", *arguments)["trials"]

    def git(self, *arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.root, env=os.environ | GIT_ENV, capture_output=True, text=True, check=True
        ).stdout

    def copy(self, destination):
        shutil.copytree(self.root, destination, symlinks=True)
        return Workspace(destination, self.folder)


def notes(title):
    return Notes(title, {name: f"{name} of {title}." for name in SECTIONS}).render().decode()


def scoring(score, before=""):
    """A toy idea. `score` is a Python expression."""
    return f"import json, os\n{textwrap.dedent(before)}\nopen('score.json', 'w').write(json.dumps({score}))\n"


def gated(workspace, score):
    """A toy idea that says when it has started, then waits for the file gates/open."""
    gate = workspace.root / "gates" / "open"
    wait = f"import time\nprint('started', os.getpid())\nwhile not os.path.exists({str(gate)!r}):\n    time.sleep(0.02)"
    return scoring(score, wait)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def toy_workspace(root):
    workspace = Workspace(root, "idea")
    workspace.write("run_info.yaml", TOY_RUN_INFO)
    workspace.write("conf/task/toy.yaml", "# @package _global_\ntask: {_target_: toy.Toy}\n")
    workspace.write("data.txt", "data")
    workspace.write("starter/idea.md", notes("shipped"))
    workspace.write("starter/idea.py", scoring(10))
    (root / "gates").mkdir()
    shutil.copy(Path(__file__).with_name("toy.py"), root)
    shutil.copytree(root / "starter", root / "idea")
    return workspace


def materials(count=400, seed=0):
    """Made-up ternaries whose target follows from their oxygen and their mean atomic number."""
    rng = np.random.default_rng(seed)
    metals = {"Li": 3, "Mg": 12, "Al": 13, "Ti": 22, "Fe": 26, "Cu": 29, "Sr": 38, "Ba": 56, "W": 74, "Pb": 82}
    rows = {}
    while len(rows) < count:
        (a, b), (i, j, k) = sorted(rng.choice(list(metals), 2, replace=False)), rng.integers(1, 8, 3)
        if np.gcd.reduce([i, j, k]) == 1:
            mean = (i * metals[a] + j * metals[b] + 8 * k) / (i + j + k)
            rows[f"{a}{i}{b}{j}O{k}"] = round(5 * k / (i + j + k) + mean / 20 + rng.normal(0, 0.1), 4)
    return list(rows.items())


def table(rows, header="composition,y"):
    return "".join(f"{line}\n" for line in (header, *(",".join(map(str, row)) for row in rows)))


def materials_workspace(root):
    workspace, rows = Workspace(root), materials()
    workspace.write("run_info.yaml", MATERIALS_RUN_INFO)
    for name, part in (("train", rows[:260]), ("validation", rows[260:330]), ("test", rows[330:])):
        workspace.write(f"data/{name}.csv", table(part))
    return workspace
