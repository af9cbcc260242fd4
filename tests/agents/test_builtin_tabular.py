"""The built-in researcher on tables."""

import numpy as np
import pandas as pd
import pytest
from support.sales import sales, sales_workspace

from hillstep.agents.builtin import Builtin
from hillstep.loop import idea, iteration
from hillstep.loop.run import Run
from hillstep.tasks.supervised.search.recipe import Recipe
from hillstep.tasks.tabular import Tabular
from hillstep.tasks.tabular import search as tabular
from hillstep.tasks.tabular.formulas import make_pool


def step(run):
    files = Builtin(run).propose()
    return files, iteration.finish(run, iteration.submit(run, files, iteration.admit(run, files), Builtin.name))


def test_it_finds_the_ratio_and_the_weekday_from_training_rows_alone(tmp_path):
    labs = [sales_workspace(tmp_path / name) for name in ("one", "other")]
    for lab, sign in zip(labs, (1, -1), strict=True):
        sales()[:300].to_csv(lab.root / "train.csv", index=False)
        sales()[300:].assign(y=sign * sales().y).to_csv(lab.root / "validation.csv", index=False)
        lab("train", "data.file=null", "data.train_file=train.csv")
    run, other = (Run.open(lab.root, "sales") for lab in labs)
    files, trial = step(run)
    assert files["idea.py"] == Builtin(other).propose()["idea.py"]
    assert trial.verdict.ground == "better"
    assert trial.verdict.validation < run.state.trials[0].verdict.validation / 2
    assert {"weekday of sold"} < (added := set(tabular.read(files, 2).added))
    assert added & {"price / area", "area / price"}
    assert all(idea.Notes.parse(files["idea.md"]).sections.values())


def test_it_builds_on_other_code_within_the_cap(tmp_path):
    lab = sales_workspace(tmp_path)
    own = "def featurize(rows, train):\n    return rows[['price', 'age', 'age']].to_numpy()"
    lab.train("mine", own, "data.max_features=3", "model=ridge")
    run = Run.open(lab.root, "sales")
    files, trial = step(run)
    assert files.keys() == {"idea.py", "idea.md", "trial_1.py"}
    assert (trial.verdict.ground, trial.idea.title.split()[0]) == ("better", "Swap")
    assert tabular.read(files, 2).module == "trial_1"


@pytest.mark.filterwarnings("ignore:DataFrame is highly fragmented")
@pytest.mark.parametrize("trees", [True, False])
def test_what_it_writes_reads_back_and_gives_the_screened_values_under_any_names(trees):
    frame = sales().astype({"shop": "category"}).rename(columns={"price": 'a"]; 1/0 # é\\', "area": "blocks\n'"})
    frame = frame.assign(lat=frame.age % 7, lon=np.arange(400) % 11, spike=np.arange(400.0).clip(300))
    target = frame.pop("y").to_numpy()
    pool = make_pool(frame, target, 0, trees)
    assert len({each.family for each in pool.formulas}) == 8
    written = Recipe().changed({each.name: each.code for each in pool.formulas}, ["note"])
    assert tabular.read({"idea.py": tabular.code(written)}, 1) == written
    exec(tabular.code(written), scope := {})
    features = scope["featurize"](frame.copy(), frame.copy())
    assert "note" not in features
    for formula, screened in zip(pool.formulas, pool.values, strict=True):
        known = np.isfinite(values := features[formula.name].astype(float))
        np.testing.assert_allclose(values[known], screened[known], rtol=1e-6)


def test_the_shipped_idea_is_read_as_the_raw_columns():
    assert tabular.read(idea.read(Tabular.starter), 1) == Recipe()


def test_a_table_with_nothing_to_combine_has_an_empty_pool():
    assert make_pool(pd.DataFrame({"x": np.arange(50.0)}), np.arange(50.0), 0, True).formulas == []
