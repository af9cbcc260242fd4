"""Two finished runs, which the tests only read. Each has a helper file of the same name."""

import os

import pytest
from support.sales import sales, sales_workspace
from support.workspaces import materials, materials_workspace, table

from hillstep.cli import main

DESCRIPTOR = """
def featurize(compositions):
    import helper

    if compositions.among("U").any():
        raise KeyError("U")
    oxygen = compositions.fraction_of("O")
    oxygen[compositions.among("He").any(axis=1)] = float("nan")
    if compositions.among("Ne").any():
        open(helper.DATA).read()
    return {"oxygen": oxygen, "number": helper.SCALE * compositions.statistic("Number")}
"""
TRANSFORM = """
import helper
import pandas as pd

def featurize(rows, train):
    made = {"ratio": rows.price / rows.area, "dearness": helper.dearness(rows, train), "code": rows.shop.cat.codes}
    first = {"over the first": rows.price - train.price.iloc[0]}
    return pd.concat([rows[["age", "sold", "note"]].assign(**made, **first), pd.get_dummies(rows.shop)], axis=1)
"""


@pytest.fixture(scope="session")
def gaps(tmp_path_factory):
    """Descriptors, and a number to predict."""
    lab, rows = materials_workspace(tmp_path_factory.mktemp("gaps")), materials()
    lab.write("data/train.csv", table(rows[:90]))
    lab.write("data/validation.csv", table(rows[90:120]))
    lab.write("descriptors/helper.py", f"SCALE = 2\nDATA = {str(lab.root / 'data/train.csv')!r}\n")
    assert lab.train("oxygen", DESCRIPTOR)["status"] == "keep"
    return lab


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    """A table, and a class to predict."""
    lab, frame = sales_workspace(tmp_path_factory.mktemp("shops")), sales(160)
    frame.assign(y=(frame.y > 3.5).astype(int)).to_csv(lab.root / "all.csv", index=False)
    lab.write("tabular/helper.py", "def dearness(rows, train):\n    return rows.price / train.price.mean()\n")
    assert lab.train("ratios", TRANSFORM)["status"] == "keep"
    return lab


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """The command line in this process, from an empty folder. It gives all that was printed."""
    monkeypatch.chdir(tmp_path)

    def run(lab, *arguments, status=0):
        capsys.readouterr()
        ending, printed = main([os.fspath(each) for each in arguments], lab.root), capsys.readouterr()
        assert ending == status, printed
        return printed.err if status else printed.out

    return run
