"""One opening of the test split: the baseline, the search model and the final model."""

import csv

import numpy as np
import pytest
from support.workspaces import materials_workspace

WEAK = "def featurize(c):\n    return {'oxygen': c.fraction_of('O')}\n"
STRONG = "def featurize(c):\n    return {'oxygen': c.fraction_of('O'), 'number': c.statistic('Number')}\n"


def test_three_models_are_scored_on_the_same_rows(tmp_path):
    lab = materials_workspace(tmp_path)
    lab.train("Oxygen", WEAK)
    assert lab.train("And the atomic number", STRONG)["status"] == "keep"
    result = lab.json("test", "--output", "out.csv")
    baseline, search, final = result["estimates"]
    assert [each["model"] for each in result["estimates"]] == ["baseline", "search", "final"]
    assert search["low"] < search["score"] == result["score"] < search["high"]
    assert search["difference"] == pytest.approx(search["score"] - baseline["score"])
    assert search["difference_high"] < 0
    assert 0.75 < result["details"]["interval_coverage"] <= 1
    rows = list(csv.DictReader(lab.read("out.csv").splitlines()))
    for column, estimate in (("predicted", search), ("final", final)):
        assert np.mean([abs(float(row[column]) - float(row["y"])) for row in rows]) == pytest.approx(estimate["score"])
    again = lab("test").stdout
    assert "from the baseline" in again
    assert "not opened again" in again

    delivered = lab.json("predict", "data/test.csv")["predictions"]  # what is delivered is what was tested
    assert [row["predicted"] for row in delivered] == pytest.approx([float(row["final"]) for row in rows])
