"""Rows to predict that the training table did not prepare the idea, or the reader, for."""

import re

import pandas as pd
import pytest
from support.sales import sales, sales_workspace

import hillstep
from hillstep.errors import UserError

LOOKUP = """
def featurize(rows, train):
    rent = rows.shop.map(lambda shop: {"north": 1, "south": 2, "west": 3}[shop], na_action="ignore")
    return {"rent": rent.astype(float), "ratio": rows.price / rows.area, "off": rows.discount}
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = sales_workspace(tmp_path_factory.mktemp("rents"))
    sales(120).assign(discount=[f"{n % 40}%" for n in range(120)]).to_csv(lab.root / "all.csv", index=False)
    assert lab.train("rents", LOOKUP)["status"] == "keep"
    return lab


def test_the_rows_on_which_an_idea_raises_are_named_and_the_rest_predicted(lab, cli, tmp_path):
    rows = pd.read_csv(lab.root / "all.csv")[:9]
    odd = rows.copy()
    odd.loc[3, "shop"], odd.loc[7, ["price", "area"]] = "east", [1e25, 1e-99]
    odd.to_csv(tmp_path / "new.csv", index=False)
    message = cli(lab, "predict", "new.csv", status=2)
    assert "2 bad rows" in message
    assert re.search(r"line 5: the idea has no features .*: it raised KeyError: 'east' \(idea.py, line 3\)", message)
    assert re.search(r"line 9: the idea has no features .*: its feature 'ratio' is 1", message)
    with hillstep.open(lab.root) as run:
        out, expected = run.predict(odd, skip=True), run.predict(rows)
        assert out.predicted.dropna().to_dict() == pytest.approx(expected.predicted.drop([3, 7]).to_dict())
        assert "KeyError" in run.predict(odd[3:4], skip=True).cause.item()


def test_a_share_is_refused_for_a_percentage_by_every_way_to_predict(lab, cli, tmp_path):
    rows = pd.read_csv(lab.root / "all.csv")
    share = rows[:1].assign(discount=0.3)
    share.to_csv(tmp_path / "new.csv", index=False)
    cause = "discount: '0.3' has no unit, and the training table's values have the unit '%'"
    assert cause in cli(lab, "predict", "new.csv", status=2)
    with hillstep.open(lab.root) as run:
        run.export(tmp_path / "result")
        exported = hillstep.load(tmp_path / "result")
        for call in (run.predict, run.features, exported.predict, exported.transformer().fit(rows).transform):
            with pytest.raises(UserError, match=cause):
                call(share)
