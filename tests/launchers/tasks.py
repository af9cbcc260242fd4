"""A tiny workspace for each task that has data of its own."""

import pytest
from support import gpt
from support.workspaces import Workspace, materials, table

MODEL = "from sklearn.ensemble import ExtraTreesRegressor\n\nclass Trees(ExtraTreesRegressor):\n    pass\n"


def descriptors(root):
    """One file, which hillstep splits, and a model and a guard of the user's own."""
    workspace = Workspace(root)
    workspace.write("all.csv", table(materials(200)))
    workspace.write("own.py", MODEL)
    workspace.write("check.sh", "test -f descriptors/idea.py\n")
    workspace.write(
        "run_info.yaml",
        """
        data: {file: all.csv, target_column: y}
        model: {_target_: own.Trees, n_estimators: 10}
        guards: {there: {run: sh check.sh}}
        """,
    )
    workspace.idea("iron", "featurize = lambda c: {'Fe': c.fraction_of('Fe')}")
    return workspace


def tabular(root):
    workspace = Workspace(root, "tabular")
    workspace.write("all.csv", table([(i**0.5, i % 7, i**0.5 + i % 7 + i % 3) for i in range(120)], "a,b,y"))
    workspace.write("run_info.yaml", "{task: tabular, model: ridge, data: {file: all.csv, target_column: y}}")
    workspace.idea("as it is", "featurize = lambda rows, train: rows")
    return workspace


def language(root):
    pytest.importorskip("torch")
    workspace = Workspace(root, "gpt")
    workspace.write(
        "run_info.yaml",
        """
        defaults: [{task: gpt}, _self_]
        corpus: {train_file: train.jsonl, validation_file: validation.jsonl, test_file: test.jsonl, vocab_size: 300}
        gpt: {budget_seconds: 60, context: 128, device: cpu}
        autoresearch: {baseline_repeats: 1, noise: 0}
        """,
    )
    gpt.write_corpus(root)
    workspace.idea("tiny", gpt.IDEA)
    return workspace
