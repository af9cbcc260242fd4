"""Makes the archives beside this file: a small workspace for each task, with a run and an export.

Run it with the Python of the release whose work is to be kept readable: `python tests/released/make.py 0.1`.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import gpt
from support.sales import sales
from support.workspaces import materials

KEPT = ("run_info.yaml", "conf", "data", "runs", "export", "expected", "idea.md", "src", "score.sh")


def hillstep(root, *arguments):
    command = [sys.executable, "-m", "hillstep", *arguments, "--json"]
    return json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout)


def supervised(root, table, settings):
    table[:70].to_csv(root / "data/all.csv", index=False)
    table[70:].drop(columns="y").to_csv(root / "data/new.csv", index=False)
    (root / "run_info.yaml").write_text(settings)
    hillstep(root, "run", "autoresearch.max_iterations=3")
    hillstep(root, "predict", "data/new.csv", "--output", "expected/predictions.csv")
    subprocess.run(["cp", "-r", root, copy := root.with_name("tested")], check=True)
    hillstep(copy, "test", "--output", root / "expected/test.csv")


def descriptors(root):
    table = pd.DataFrame(materials(80), columns=["composition", "y"]).assign(T=[300, 400] * 40)
    data = "{file: data/all.csv, target_column: y, condition_columns: [T]}"
    supervised(root, table, f"defaults: [{{model: ridge}}, _self_]\ndata: {data}\n")


def tabular(root):
    table = sales(80).assign(y=lambda frame: (frame.y > 3.5).map({True: "dear", False: "cheap"}))
    data = "{file: data/all.csv, target_column: y}"
    supervised(root, table, f"defaults: [{{task: tabular}}, _self_]\ndata: {data}\nmodel: {{max_iter: 10}}\n")


def language_model(root):
    for seed, (name, count) in enumerate([("train", 120), ("validation", 10), ("test", 10)]):
        (root / f"data/{name}.jsonl").write_text(
            "".join(json.dumps({"text": t}) + "\n" for t in gpt.documents(count, seed))
        )
    files = ", ".join(f"{name}_file: data/{name}.jsonl" for name in ("train", "validation", "test"))
    (root / "gpt/idea.py").write_text(gpt.IDEA)
    (root / "run_info.yaml").write_text(
        f"defaults: [{{task: gpt}}, _self_]\ncorpus: {{{files}, vocab_size: 300}}\n"
        "gpt: {budget_seconds: 20, context: 128, device: cpu}\nautoresearch: {baseline_repeats: 1, noise: 0.01}\n"
    )
    hillstep(root, "train")


def command(root):
    (root / "src").mkdir()
    (root / "src/solve.sh").write_text("echo 10\n")
    (root / "score.sh").write_text('echo "cost: $(sh src/solve.sh)"\n')
    settings = "{editable: src, run: sh score.sh, test: sh score.sh, metric: cost, minimize: true}"
    (root / "run_info.yaml").write_text(f"defaults: [{{task: command}}, _self_]\ncommand: {settings}\n")
    hillstep(root, "train")
    (root / "src/solve.sh").write_text("echo 8\n")
    hillstep(root, "train", "-m", "Less is better")


def anonymous(member):
    litter = "__pycache__" in member.name or member.name.endswith((".sample", "report.html", ".png", ".svg"))
    cached = ".cache/" in member.name and ".cache/descriptors" not in member.name
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if litter or cached else member


if __name__ == "__main__":
    for task, make in {
        "descriptors": descriptors,
        "tabular": tabular,
        "gpt": language_model,
        "command": command,
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder, "study")
            hillstep(folder, "init", root)
            for name in ("data", "expected"):
                (root / name).mkdir()
            make(root)
            hillstep(root, "export", "-o", "export")
            (root / "expected/status.json").write_text(json.dumps(hillstep(root, "status")))
            with tarfile.open(Path(__file__).with_name(f"{sys.argv[1]}-{task}.tar.xz"), "w:xz") as archive:
                for name in (*KEPT, task):
                    if (root / name).exists():
                        archive.add(root / name, name, filter=anonymous)
