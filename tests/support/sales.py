"""A made-up table of every kind of column, whose target follows from a ratio and a day of the week."""

import numpy as np
import pandas as pd
from support.workspaces import Workspace

from hillstep import config
from hillstep.loop.worker import make_task
from hillstep.tasks.tabular import rows

RUN_INFO = """
defaults: [{task: tabular}, {model: extra_trees}, _self_]
task: {name: sales}
data: {file: all.csv, target_column: y}
model: {n_estimators: 10, max_features: 1.0, n_jobs: 1}
"""


def sales(count=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": rng.lognormal(5, 1, count).round(2),
            "shop": rng.choice(["north", "south", "west", None], count),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, count), "D"),
            "note": [f"{word} lot {n}" for n, word in enumerate(rng.choice(["good", "worn"], count))],
            "age": np.where(rng.random(count) < 0.2, np.nan, rng.integers(1, 60, count)),
        }
    )
    frame["area"] = (frame.price * rng.uniform(0.5, 1.5, count)).round(2)
    frame["y"] = (3 * frame.price / frame.area + 2 * (frame.sold.dt.dayofweek > 4) + rng.normal(0, 0.1, count)).round(4)
    return frame


def sales_workspace(root):
    workspace = Workspace(root, "tabular")
    workspace.write("run_info.yaml", RUN_INFO)
    sales().to_csv(root / "all.csv", index=False)
    return workspace


def as_frame(task, part):
    """As an idea gets these rows."""
    return rows.frame(task.schema.kinds, part.numbers, part.texts)


def task_of(lab, *overrides, **tables):
    """The prepared task, after writing each table to NAME.csv."""
    for name, frame in tables.items():
        frame.to_csv(lab.root / f"{name}.csv", index=False)
    task = make_task(config.compose(lab.root, config.read_run_info(lab.root), overrides), lab.root)
    task.prepare()
    return task
