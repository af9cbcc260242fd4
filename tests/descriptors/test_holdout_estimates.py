"""One opening of the test split: the baseline and the best, each with the search model and the final model."""

import csv

import numpy as np
import pytest
from support.workspaces import materials_workspace

WEAK = "def featurize(c):\n    return {'oxygen': c.fraction_of('O')}\n"
STRONG = "def featurize(c):\n    return {'oxygen': c.fraction_of('O'), 'number': c.statistic('Number')}\n"


def test_both_ideas_and_both_models_are_scored_on_the_same_rows(tmp_path):
    lab = materials_workspace(tmp_path)
    lab.train("Oxygen", WEAK)
    assert lab.train("And the atomic number", STRONG)["status"] == "keep"
    hardest = lab.json("show")["findings"]["hardest"]
    assert len(hardest) == 5
    assert all(row["error"] < row["before"] and row["name"] in lab.read("data/train.csv") for row in hardest)
    assert f"predicted worst: {hardest[0]['name']} (" in lab("show").stdout
    result = lab.json("test", "--output", "out.csv")
    baseline, search, baseline_final, final, reference = result["estimates"]
    assert [each["model"] for each in result["estimates"][2:]] == ["baseline_final", "final", "reference"]
    assert reference["difference"] == pytest.approx(reference["score"] - final["score"])
    assert reference["score"] < baseline["score"] / 2  # it has the blocks, whatever the idea
    assert search["low"] < search["score"] == result["score"] < search["high"]
    assert search["difference"] == pytest.approx(search["score"] - baseline["score"])
    assert search["difference_high"] < 0
    assert final["difference"] == pytest.approx(final["score"] - baseline_final["score"])  # the idea's, not the model's
    assert 0.75 < result["details"]["interval_coverage"] <= 1
    rows = list(csv.DictReader(lab.read("out.csv").splitlines()))
    for column, estimate in (("predicted", search), ("final", final)):
        assert np.mean([abs(float(row[column]) - float(row["y"])) for row in rows]) == pytest.approx(estimate["score"])
    again = lab("test").stdout
    assert "from baseline_final" in again
    assert "not opened again" in again

    delivered = lab.json("predict", "data/test.csv")["predictions"]  # what is delivered is what was tested
    assert [row["predicted"] for row in delivered] == pytest.approx([float(row["final"]) for row in rows])
