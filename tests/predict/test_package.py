import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.workspaces import materials

import hillstep
from hillstep.errors import UserError

FORMULAS, TARGET = map(list, zip(*materials()[:90], strict=True))


@pytest.fixture(scope="module")
def exports(gaps, shops, tmp_path_factory):
    """From workspaces that are gone, and to folders that have moved."""
    folder = tmp_path_factory.mktemp("exports")
    for name, lab, kind in (("gaps", gaps, "csv"), ("shops", shops, "parquet")):
        hillstep.open(lab.root).predict(lab.root / ("all.csv" if lab is shops else "data/train.csv"))  # fits it once
        hillstep.open(lab.copy(folder / "workspace").root).export(folder / "first", format=kind)
        shutil.rmtree(folder / "workspace")
        (folder / "first").rename(folder / name)
    return folder


def scored(lab):
    (path,) = lab.root.glob("runs/*/artifacts/1/*/features.npz")
    with np.load(path) as arrays:
        return pd.DataFrame(arrays["values"], columns=arrays["names"])


def same_rows(one, other):
    return np.allclose(*(each[list(other)].sort_values(list(other)) for each in (one, other)), rtol=1e-12)


def test_the_descriptor_gives_what_was_scored_without_test_rows(exports, gaps):
    table = pd.read_csv(exports / "gaps/features.csv")
    assert list(table) == ["line", "composition", "split", "y", "oxygen", "number"]
    assert list(zip(table.composition, table.y, strict=True)) == materials()[:120]
    assert table.split.tolist() == ["train"] * 90 + ["validation"] * 30 and same_rows(table, scored(gaps))
    transformer = hillstep.load(exports / "gaps").transformer().set_output(transform="pandas")
    pd.testing.assert_frame_equal(transformer.fit_transform(table[::-1]), table[["oxygen", "number"]][::-1])
    pd.testing.assert_frame_equal(hillstep.open(gaps.root).features(), table)
    with pytest.raises(UserError, match="row 1: composition: 'Xx'"):
        transformer.transform(["FeO", "Xx"])


def test_a_tables_transformer_remembers_its_training_rows(exports, shops):
    table, rows = pd.read_parquet(exports / "shops/features.parquet"), pd.read_csv(shops.root / "all.csv")
    assert 130 < len(table) < 145 and not list(exports.rglob("test*")) and same_rows(table, scored(shops))
    rows, names = rows.iloc[table.line - 2].reset_index(drop=True), list(scored(shops))
    assert table.y.tolist() == rows.y.tolist() and table["age (given)"].isna().any()
    transformer = hillstep.load(exports / "shops").transformer().set_output(transform="pandas")
    with pytest.raises(NotFittedError):
        transformer.transform(rows)
    transformer.fit(rows[table.split == "train"])
    pd.testing.assert_frame_equal(transformer.transform(rows), table[names])
    pd.testing.assert_frame_equal(hillstep.open(shops.root).features(rows), table[names])
    with_a_new_shop = transformer.transform(rows[:2].assign(shop=[rows.shop[0], "east"]))
    pd.testing.assert_frame_equal(with_a_new_shop[:1], table[names][:1])
    assert not np.allclose(clone(transformer).fit(rows[:40]).transform(rows).dearness, table.dearness)


def test_two_exports_work_side_by_side_in_searches_and_pickles(exports, shops, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "helper", own := object())
    rows, path = pd.read_csv(shops.root / "all.csv"), list(sys.path)
    one, other = (make_pipeline(hillstep.load(exports / name).transformer(), Ridge()) for name in ("gaps", "shops"))
    search = GridSearchCV(one, {"ridge__alpha": [1e-3, 1e3]}, cv=2, n_jobs=2, error_score="raise").fit(FORMULAS, TARGET)
    assert search.best_params_ == {"ridge__alpha": 1e-3} and search.best_score_ > 0.9
    expected = [other.fit(rows, rows.y).predict(rows).sum(), search.predict(FORMULAS).sum()]
    assert sys.modules["helper"] is own and sys.path == path
    code = "import pickle, sys; print([float(m.predict(x).sum()) for m, x in pickle.load(sys.stdin.buffer)])"
    pickled = pickle.dumps([(other, rows), (search, FORMULAS)])
    done = subprocess.run([sys.executable, "-c", code], input=pickled, capture_output=True, check=True, cwd=tmp_path)
    assert json.loads(done.stdout) == pytest.approx(expected)


def test_an_export_predicts_as_its_run_does(exports, gaps, shops):
    for name, lab, rows in (("gaps", gaps, ["FeO", "NaCl"]), ("shops", shops, shops.root / "all.csv")):
        with hillstep.load(exports / name) as exported, hillstep.open(lab.root) as run:
            pd.testing.assert_frame_equal(exported.predict(rows), run.predict(rows))


def test_an_export_depends_on_no_module_path_and_is_refitted_under_another_library(exports, tmp_path, capsys):
    folder = Path(shutil.copytree(exports / "gaps", tmp_path / "gaps"))
    assert b"hillstep" not in (folder / "model/final.pickle").read_bytes()
    before, about = hillstep.load(folder).predict("FeO"), json.loads((folder / "model/about.json").read_text())
    about["versions"] |= {"scikit-learn": "0.1", "hillstep": "0.0.1"}
    (folder / "model/about.json").write_text(json.dumps(about))
    (folder / "model/final.pickle").write_bytes(b"as only that version reads it")
    with hillstep.load(folder) as exported:
        for _ in range(2):
            pd.testing.assert_frame_equal(exported.predict("FeO"), before)
    assert capsys.readouterr().err.count("Fitting the model again from the export's rows, since it was made with") == 1


def test_an_export_notices_other_features(exports, tmp_path):
    folder = Path(shutil.copytree(exports / "gaps", tmp_path / "gaps"))
    (folder / "idea/helper.py").write_text("SCALE = 3\n")
    with pytest.raises(UserError, match="no longer gives the features"):
        hillstep.load(folder).predict("FeO")
    assert hillstep.load(folder).transformer().transform(["FeO"]).tolist() == [[0.5, 51]]
    with pytest.raises(UserError, match="not a whole export"):
        hillstep.load(tmp_path)


def snippets(page):
    found = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert found
    return "\n".join(found)


def test_the_snippets_in_the_readme_and_the_manual_run(exports, gaps, monkeypatch, tmp_path):
    monkeypatch.chdir(exports / "gaps")
    exec(snippets(Path("README.md")), {"X": FORMULAS, "y": TARGET})
    monkeypatch.chdir(tmp_path)
    gaps.copy(tmp_path / "my-workspace")
    exec(snippets(Path(__file__).parents[2] / "docs/predict.md"), made := {})
    assert made["pipeline"].score(FORMULAS, TARGET) > 0.9
