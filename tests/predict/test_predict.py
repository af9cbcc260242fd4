import io
import json
import multiprocessing
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.workspaces import Workspace, materials, table

import hillstep
from hillstep import files, workspace
from hillstep.errors import UserError
from hillstep.predict import predictor
from hillstep.tasks.supervised.final import fitted

OUTPUTS = ["predicted", "predicted_low", "predicted_high", "unfamiliar", "cause"]
HELD_OUT = materials()[330:]


def test_a_file_keeps_its_order_repeats_and_columns_and_gets_no_score(gaps, cli, monkeypatch):
    monkeypatch.setattr(predictor, "BLOCK", 16)
    rows = [(f"{n:03}", y, formula, "=1+1", -1e-5) for n, (formula, y) in enumerate([*HELD_OUT, HELD_OUT[0]])]
    Path("new.csv").write_text(table(rows, "id,y,Composition,predicted,tiny"))
    with workspace.lock(gaps.root):  # as during a run
        printed = cli(gaps, "predict", "new.csv", "--output", "out.csv")
    assert [line.partition(":")[0] for line in printed.splitlines()] == (
        ["run", "trial", "title", "model", "rows", "unfamiliar", "skipped", "output"]
    )
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert list(out) == ["id", "y", "Composition", "predicted'", "tiny", *OUTPUTS]
    assert out[["id", "y", "Composition"]].to_numpy().tolist() == [list(row[:3]) for row in rows]
    assert set(out["predicted'"]) == {"'=1+1"} and set(out.tiny) == {-1e-5}
    assert out.predicted.iloc[0] == pytest.approx(out.predicted.iloc[-1])
    assert (out.predicted - out.y).abs().mean() < 0.15 and out.y.between(
        out.predicted_low, out.predicted_high
    ).mean() > 0.75
    assert cli(gaps, "predict", "new.csv") == Path("out.csv").read_text()


def test_parquet_keeps_its_types_and_gives_them_to_text(gaps, cli):
    given = pd.DataFrame({"when": pd.to_datetime(["2020-01-01"]), "sites": [[1, 2]], "composition": ["FeO"]})
    given.to_parquet("new.parquet")
    cli(gaps, "predict", "new.parquet", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(given)], pd.read_parquet("new.parquet"))
    assert json.loads(cli(gaps, "predict", "new.parquet", "--json"))["predictions"][0]["when"].startswith("2020-01-01")
    Path("new.csv").write_text(",id,n,n,composition,\n0,007,1.5,2,FeO,\n")
    cli(gaps, "predict", "new.csv", "-o", "out.parquet")
    out = pd.read_parquet("out.parquet")
    assert out.iloc[0, :5].to_dict() == {"column 1": 0, "id": "007", "n": 1.5, "n'": 2, "composition": "FeO"}
    assert list(out)[5:] == OUTPUTS


def test_formulas_under_any_spelling_and_the_flag(gaps):
    formula = materials()[0][0]
    rows = gaps.json("predict", "Fe2O3", "O0.6Fe0.4", "Fe2/3NaCl", "Pb", formula)["predictions"]
    assert rows[0]["predicted"] == pytest.approx(rows[1]["predicted"])
    assert [row["cause"] for row in rows[2:]] == ["no training row has Na or Cl", "far from all training rows", ""]
    assert [row["unfamiliar"] for row in rows[2:]] == [True, True, False]
    assert rows[3]["predicted_high"] - rows[3]["predicted"] > rows[4]["predicted_high"] - rows[4]["predicted"]


def test_bad_rows_are_listed_or_left_in_place(gaps, cli):
    Path("new.csv").write_text("composition,n\nFeO,1\nXx2,2\nUO2,3\nFe2O3,4\nHeO,5\nTi,6,7\n")
    message = cli(gaps, "predict", "new.csv", "-o", "out.csv", status=2)
    assert "line 3: composition: 'Xx2'" in message and "line 7" in message and not Path("out.csv").exists()
    message = cli(gaps, "predict", "UO2", "FeO", "HeO", status=2)
    assert "row 1: the idea has no features for UO2: it raised KeyError" in message and "'oxygen' is nan" in message
    before = gaps.read("runs/gaps/journal.jsonl")
    out = pd.read_csv(io.StringIO(cli(gaps, "predict", "new.csv", "data.on_bad_row=skip")))
    assert out.predicted.notna().tolist() == [True, False, False, True, False, False]
    assert out.cause[out.predicted.isna()].str.startswith("not predicted: ").all()
    Path("FeO").mkdir()
    alone = json.loads(cli(gaps, "predict", "FeO", "Fe2O3", "--json"))["predictions"]
    assert out.predicted.dropna().tolist() == pytest.approx([row["predicted"] for row in alone])
    assert "Xx is no element" in cli(gaps, "predict", "Xx", "data.on_bad_row=skip")
    assert gaps.read("runs/gaps/journal.jsonl") == before


def test_the_idea_stays_confined(gaps, cli):
    assert "train.csv" in cli(gaps, "predict", "NeO", status=2)


def test_mistakes_are_named_and_overwrite_nothing(gaps, cli, toy):
    Path("new.csv").write_text("composition\nFeO\n")
    Path("link.csv").symlink_to(gaps.root / "data/test.csv")
    for arguments, message in {
        ("new.csv", "-o", "./new.csv"): "is the input",
        ("FeO", "-o", gaps.root / "data/train.csv"): "one of the data files",
        ("FeO", "-o", "link.csv"): "one of the data files",
        ("FeO", "-o", "out.xlsx"): "must be a .csv or a .parquet",
        ("now.csv",): "Did you mean 'new.csv'",
        ("new.csv", "FeO"): "Name one file",
        ("FeO", "--trial", "9"): "no trial '9'",
        ("FeO", "model.n_estimators=3"): "settings that the run began with",
    }.items():
        assert message in cli(gaps, "predict", *arguments, status=2)
    assert "supervised tasks" in cli(toy, "predict", "new.csv", status=2)


def test_changed_data_is_refused_and_changed_code_is_not(gaps, cli, tmp_path, monkeypatch, capsys):
    lab = gaps.copy(tmp_path / "copy")
    before = hillstep.open(lab.root).predict("FeO")
    monkeypatch.setattr(files, "code_digest", lambda: "a later version")
    (scored,) = lab.root.glob("runs/gaps/artifacts/1/*/features.npz")
    with np.load(scored) as arrays:
        np.savez(scored, **{**arrays, "values": arrays["values"] + 1})  # as if a block had been corrected since
    pd.testing.assert_frame_equal(hillstep.open(lab.root).predict("FeO"), before)
    assert "differ from those that were scored" in capsys.readouterr().err
    cli(lab, "export", "-o", "away")
    lab.write("data/validation.csv", table(materials()[90:119]))
    for command in (("predict", "FeO"), ("export", "-o", "refused")):
        assert "data/validation.csv changed" in cli(lab, *command, status=2)
    assert not Path("refused").exists()


def test_a_model_is_kept_once_and_only_the_last_few_are(gaps, tmp_path, monkeypatch, capsys):
    lab = gaps.copy(tmp_path / "copy")
    lab.train("number", "def featurize(c):\n    return {'number': c.statistic('Number') % 7}\n")
    monkeypatch.setattr(fitted, "KEPT", 1)

    def fits(trial):
        capsys.readouterr()
        with hillstep.open(lab.root) as run:
            predicted = run.predict("FeO", trial).to_csv()  # where both deliver the reference, the intervals differ
        assert len(list(lab.root.glob("runs/**/*.pickle"))) == 1
        return "Fitting" in capsys.readouterr().err, predicted

    (first, before), (second, _), (third, other), (fourth, after) = map(fits, (2, 2, 1, 2))
    assert [first, second, third, fourth] == [True, False, True, True]
    assert before == after != other


def test_a_table_gets_classes_sets_and_flags(shops):
    rows = pd.read_csv(shops.root / "all.csv", parse_dates=["sold"]).set_axis(range(500, 660))
    with hillstep.open(shops.root) as run:
        out = run.predict(rows)
        pd.testing.assert_frame_equal(out[list(rows)], rows)
        assert (out.predicted == out.y).mean() > 0.8
        assert np.allclose(out["probability of 0"] + out["probability of 1"], 1)
        assert all(str(one) in many.split(" | ") for one, many in zip(out.predicted, out.predicted_set, strict=True))
        assert np.allclose(run.predict(shops.root / "all.csv")["probability of 1"], out["probability of 1"])
        odd = rows.iloc[[0] * 4].drop(columns="y").assign(shop=[rows.shop[500], "east", None, None])
        odd = odd.assign(area=[*odd.area[:2], None, 1e-3])
        flagged = run.predict(odd)
        assert flagged.cause.tolist()[1:] == [
            "no training row has shop 'east'",
            "no training row has an empty area",
            "far from all training rows",
        ]
        assert flagged["probability of 1"].iloc[0] == pytest.approx(out["probability of 1"][500])
        assert run.predict(rows.loc[501]).predicted.item() == out.predicted[501]
        with pytest.raises(UserError, match="no column 'price'"):
            run.predict(rows.drop(columns="price"))
        with pytest.raises(UserError, match="columns named price, shop"):
            run.predict(rows.drop(columns="y").to_numpy())


def test_conditions_count_and_may_be_new(tmp_path, cli):
    lab, rng = Workspace(tmp_path / "lab"), np.random.default_rng(0)
    rows = [
        (f, t, phase, t / 100 + 5 * (phase == "b"))
        for f, _ in materials(40)
        for phase in "ab"
        for t in [rng.integers(900)]
    ]
    lab.write("all.csv", table(rows, "composition,T,phase,y"))
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y, condition_columns: [T, phase]}\nmodel: ridge")
    lab("train")
    with hillstep.open(lab.root) as run:
        given = {"composition": [rows[0][0]] * 4, "T": [100, 700, 100, 100], "phase": ["a", "a", "B", "c"]}
        out = run.predict(given)
        assert out.predicted[:3].tolist() == pytest.approx([1, 7, 6], abs=0.5)
        assert out.cause.tolist() == ["", "", "", "no training row has phase 'c'"]
        features = run.features(given)
        assert features.iloc[2, -3:].to_dict() == {"T": 100, "phase=a": 0, "phase=b": 1}
        assert np.allclose(run.transformer().transform(given), features)
    assert "composition, T, phase" in cli(lab, "predict", "FeO", status=2)


def test_python_works_as_in_a_notebook(gaps, tmp_path, monkeypatch):
    """From another thread and another folder, with a stream that is no file."""
    from pymatgen.core import Composition

    monkeypatch.chdir(gaps.root / "data")
    run, results = hillstep.open(), []
    os.chdir(tmp_path)
    monkeypatch.setattr("sys.stdout", io.StringIO())
    thread = threading.Thread(target=lambda: results.append(run.predict("Fe2O3")))
    thread.start()
    thread.join()
    shutil.rmtree(tmp_path)
    for given in (["Fe2O3"], pd.Series(["Fe2O3"], ["x"], name="f"), np.array([["Fe2O3"]]), Composition("Fe2O3")):
        assert run.predict(given, trial=1).predicted.item() == pytest.approx(results[0].predicted.item())
    assert run.predict([Composition("FeO"), None], skip=True).predicted.notna().tolist() == [True, False]
    assert run.trials().loc[1, ["title", "status"]].tolist() == ["oxygen", "keep"]
    with multiprocessing.get_context("fork").Pool(1):  # its worker holds a copy of every pipe to the idea's process
        closing = threading.Thread(target=run.close)
        closing.start()
        closing.join(60)
        assert not closing.is_alive()
