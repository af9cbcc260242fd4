"""Short formulas: found from data, honest about their score, and typeset."""

import ast

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from support.workspaces import Workspace, materials, table

from hillstep.agents.builtin import Builtin
from hillstep.loop import iteration
from hillstep.loop.run import Run
from hillstep.report import typesetting
from hillstep.tasks.descriptors import recipes
from hillstep.tasks.supervised.search import formula
from hillstep.tasks.supervised.search.expressions import FUNCTIONS, Quantity

RNG = np.random.default_rng(0)
VALUES = dict(zip("abcde", RNG.uniform(1, 3, (5, 600)), strict=True))
UNITS = {"a": "m", "b": "m", "c": "s", "d": "", "e": "kg"}


def found(target, classes=()):
    known, new = (
        [Quantity(name, "", UNITS[name], column[rows], name) for name, column in VALUES.items()]
        for rows in (slice(300), slice(300, None))
    )
    return formula.tested(known, target[:300], new, target[300:], classes)


def operations(text):
    return sum(isinstance(node, ast.BinOp | ast.Call) for node in ast.walk(ast.parse(text)))


@pytest.mark.parametrize("law", ["2e-9 * (a + b) / c", "3 * a / b - log(d) + 100", "e * (a / c) ** 2"])
def test_a_law_is_found_and_scored_as_it_is_written(law):
    exact = eval(law, FUNCTIONS | VALUES)
    target = exact + RNG.normal(0, 0.02 * exact.std(), 600)
    details = found(target)
    error = np.abs(eval(details["formula"], FUNCTIONS | VALUES) - target)[300:].mean()
    assert details["formula_mae"] == pytest.approx(error) and error < 0.04 * exact.std()
    assert operations(details["formula"]) <= formula.OPERATIONS


@pytest.mark.parametrize("side", ["<", ">"])
def test_two_classes_get_an_inequality(side):
    details = found(eval(f"a / (a + b) * d {side} 1", {}, VALUES).astype(int), ["no", "yes"])
    assert details["formula_accuracy"] > 0.97 and "the class is yes where it holds" in details["formula_legend"]


def test_noise_gets_no_long_formula():
    assert operations(found(RNG.normal(size=600)).get("formula", "")) <= 5


def test_unlike_units_are_never_added_inside_a_term():
    quantities = [Quantity(name, "", UNITS[name], VALUES[name][:300]) for name in "ace"]
    terms = formula.search(quantities, ((VALUES["a"] + VALUES["c"]) ** 4)[:300], False).terms
    assert terms and not any(each in term.spelt("ace") for term in terms for each in ("a + c", "c + a"))


def test_typesetting_keeps_the_meaning():
    text = "-2.5e-07 * (rA - (x1 + b)) / sqrt(nX) - log(b) ** 2 > 1.0"
    assert typesetting.tex(ast.parse(text, mode="eval").body) == (
        r"\dfrac{-2.5\times 10^{-7}\;\left(r_{A} - \left(x_{1} + b\right)\right)}{\sqrt{n_{X}}}"
        r" - {\left(\ln\left(b\right)\right)}^{2} > 1"
    )
    with rc_context({"text.parse_math": False}):
        typesetting.draw(figure := Figure(), text)
    assert 72 * figure.get_figheight() > 3 * typesetting.POINTS  # a fraction, and not its source on one line


def test_the_researcher_invents_a_formula_over_conditions_and_the_report_shows_one(tmp_path):
    lab, rng = Workspace(tmp_path), np.random.default_rng(1)
    rows = [(name, *rng.uniform(1, 3, 5).round(3)) for name, _ in materials()]
    lab.write(
        "all.csv",
        table([(*r, r[1] * r[2] / r[3] / r[4] + rng.normal(0, 0.03)) for r in rows], "composition,p,q,r (Å),$s`,u,y"),
    )
    data = '{file: all.csv, target_column: y, condition_columns: [p, q, "r (Å)", "$s`", u]}'
    lab.write("run_info.yaml", f"task: {{name: t}}\ndata: {data}\nmodel: {{n_estimators: 20}}")
    lab("train")
    run = Run.open(tmp_path, "t")
    while not run.trial().idea.title.startswith("Invent"):
        assert len(run.state.trials) < 8
        files = Builtin(run).propose()
        iteration.finish(run, iteration.submit(run, files, iteration.admit(run, files), Builtin.name))
    assert run.trial().score < run.state.keeps[-2].score / 2
    assert recipes.code(recipes.read(files, 9)) == files["idea.py"] and b'compositions.column("p")' in files["idea.py"]
    assert lab.json("test")["details"]["formula_mae"] < 0.04
    lab("report")
    report = next(tmp_path.glob("runs/*/**/report.md"))
    assert "A short formula" in report.read_text() and list(report.parent.glob("figures/formula-*.svg"))
