"""Learning from tables of other properties, and refusing those that hold the run's own labels."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.workspaces import Workspace, materials, table

import hillstep
from hillstep import config
from hillstep.chemistry.blocks.elemental import FAMILIES
from hillstep.errors import UserError
from hillstep.loop.worker import make_task

METALS = [symbol for family in ("3d", "4d", "5d") for symbol in FAMILIES[family].split()]
RUN_INFO = "task: {name: t}\ndata: {file: own.csv, target_column: y, related: [big.csv]}\nmodel: {n_estimators: 20}"
USES_THEM = """
def featurize(c):
    return {"square": c.column("predicted cheap") ** 2, "first": c.column("representation")[:, 0]}
"""


def world(count, seed):
    """Each pair of metals has an effect that no periodic trend tells, so only many rows can teach it."""
    traits, rng = np.random.default_rng(0).normal(size=(len(METALS), 2)), np.random.default_rng(seed)
    a, b = np.sort([rng.choice(len(METALS), 2, replace=False) for _ in range(count)]).T
    i, j = rng.integers(1, 10, (2, count))
    formulas = [f"{METALS[a]}{i}{METALS[b]}{j}" for a, i, b, j in zip(a, i, b, j, strict=True)]
    share = i / (i + j)
    value = share * traits[a, 0] + (1 - share) * traits[b, 0] + 4 * share * (1 - share) * traits[a, 1] * traits[b, 1]
    return pd.DataFrame({"composition": formulas, "y": value + rng.normal(0, 0.1, count)})


together = pytest.mark.xdist_group("related")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Workspace(tmp_path_factory.mktemp("related"))
    lab.write("run_info.yaml", RUN_INFO)
    world(200, 1).to_csv(lab.root / "own.csv", index=False)
    big = world(2500, 2).rename(columns={"composition": "Formula", "y": "cheap"})
    big.assign(id=range(2500), cheap=(3 * big.cheap + 7).mask(big.index % 5 == 0), source="DFT").to_csv(
        lab.root / "big.csv", index=False
    )
    assert "Learning the 2,500 rows" in lab("prepare").stderr
    assert lab.train("related", USES_THEM)["status"] == "keep"
    return lab


@together
def test_it_is_learnt_once_and_halves_the_error(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    assert "Learning" not in lab("new", "data.validation_share=0.2").stderr
    alone = Workspace(tmp_path / "alone")
    alone.write("run_info.yaml", RUN_INFO.replace(", related: [big.csv]", ""))
    shutil.copy(lab.root / "own.csv", alone.root)
    new, errors = world(500, 3), []
    for each in (lab, alone):
        each("train")
        with hillstep.open(each.root) as run:
            errors.append(np.abs(run.predict(new.composition.tolist()).predicted - new.y).mean())
    assert errors[0] < errors[1] / 2


@together
def test_the_report_discloses_a_cheaper_measurement_and_the_overlap(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    details = lab.json("test")["details"]
    assert 0 < details["test_rows_in_related_data"] < details["test_rows"]
    lab("report")
    report = next(lab.root.glob("runs/*/**/report.md")).read_text()
    assert "2,500 rows of cheap." in report and "its cheap follows the target with a rank correlation of 0.9" in report
    assert "test rows are in the related data too" in report


@together
def test_an_export_needs_no_related_table(lab, tmp_path):
    lab, formulas = lab.copy(tmp_path / "lab"), ["Fe3Zr11", "UO2"]
    lab("export", "-o", tmp_path / "out")
    with hillstep.open(lab.root) as run:
        expected = run.predict(formulas).predicted
    shutil.rmtree(lab.root)
    exported = hillstep.load(tmp_path / "out")
    np.testing.assert_allclose(exported.predict(formulas).predicted, expected)
    features = exported.transformer().set_output(transform="pandas").fit_transform(formulas)
    np.testing.assert_allclose(features["square"], features["predicted cheap"] ** 2)


@together
def test_the_table_is_guarded_like_the_data(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    assert "data files" in lab.refused("predict", "FeCo", "--output", "big.csv")
    lab.write("big.csv", lab.read("big.csv").replace("DFT", "dft"))
    assert "big.csv changed" in lab.refused("predict", "FeCo")


def read(root, own, big):
    """As far as the checks on the data go, without training."""
    (root / "run_info.yaml").write_text(RUN_INFO)
    own.to_csv(root / "own.csv", index=False)
    big.to_csv(root / "big.csv", index=False)
    reader = make_task(config.compose(root, config.read_run_info(root), []), root).reader
    first, schema, _ = reader.first("all", None)
    return reader.rows(first, schema)[0], reader.related[0]


OWN = pd.DataFrame(materials(), columns=["composition", "y"])
NOISE = np.random.default_rng(0).normal(0, 0.1, len(OWN))


@pytest.mark.parametrize(
    ("target", "other"),
    [
        (OWN.y, OWN.y),
        (OWN.y, 1000 * OWN.y),
        (OWN.y, -np.log(OWN.y).round(3)),
        (OWN.y, OWN.y.where(OWN.index % 30 == 0, OWN.y + NOISE)),
        (OWN.y > 3.4, (OWN.y > 3.4) * 1),
        (OWN.y > 3.4, (OWN.y - 3.4).clip(0)),
    ],
    ids=["as they are", "in another unit", "as a logarithm", "a few among others", "classes", "what defines them"],
)
def test_the_runs_own_labels_are_refused(tmp_path, target, other):
    respelt = [f"({formula})2" for formula in OWN.composition]
    with pytest.raises(UserError, match="holds this run's own labels: its 'z' gives 'y'"):
        read(tmp_path, OWN.assign(y=target), pd.DataFrame({"formula": respelt, "z": other})[::-1])


@pytest.mark.parametrize(
    ("target", "other"),
    [
        (OWN.y, OWN.y + NOISE),
        (OWN.y.round(1), (OWN.y + NOISE).round(1)),
        (OWN.y.round(2).where(OWN.index % 9 < 5, OWN.y.round(1)), (OWN.y + NOISE).round(1)),
        ((OWN.y - 3.4).clip(0), (OWN.y + NOISE - 3.4).clip(0)),
        (OWN.y > 3.4, OWN.y + 3 * NOISE),
    ],
    ids=["precise", "as coarse as the labels", "coarser than some", "with many zeros", "for classes"],
)
def test_an_independent_measurement_is_allowed(tmp_path, target, other):
    rows, related = read(tmp_path, OWN.assign(y=target), OWN.assign(y=other))
    assert len(rows) == len(related.properties["y"]) == len(OWN)


def test_a_property_is_not_passed_over_for_how_its_negatives_are_written(tmp_path):
    values = (NOISE - 2).round(3)
    _, related = read(tmp_path, OWN, OWN.assign(y=[f"{-value}-" for value in values]))
    np.testing.assert_array_equal(related.properties["y"], values)
    with pytest.raises(UserError, match="bad rows"):  # brackets may as well mark an estimate
        read(tmp_path, OWN, OWN.assign(y=[f"({-value})" for value in values]))


def test_labels_among_polymorphs_are_refused(tmp_path):
    higher = OWN.assign(y=OWN.y + 10 * np.abs(NOISE))
    with pytest.raises(UserError, match="own labels"):
        read(tmp_path, OWN.assign(y=96.485 * OWN.y), pd.concat([OWN, higher]))


@pytest.mark.parametrize("law", ["y - 2 * G", "G / y", "9 * y * G / (3 * y + G)"])
def test_labels_that_follow_from_several_properties_are_refused(tmp_path, law):
    big = OWN.assign(G=3 + 5 * NOISE, other=NOISE[::-1])
    with pytest.raises(UserError, match="a combination of its columns gives 'y'"):
        read(tmp_path, OWN.assign(y=big.eval(law)), big)


@pytest.mark.parametrize(
    ("big", "message"),
    [
        (OWN.assign(composition="steel"), "has no formulas"),
        (OWN.rename(columns={"composition": "a"}).assign(b="NaCl"), "several columns of formulas"),
        (OWN.assign(y=range(len(OWN))), "has 0 columns"),
        (OWN.assign(y=NOISE, composition=OWN.composition.mask(OWN.index == 7, "Xx2O")), "big.csv, line 9"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(tmp_path, big, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, OWN, big)


def test_a_missing_table_is_named(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", RUN_INFO)
    lab.write("own.csv", table(materials()))
    assert "Cannot read data.related" in lab.refused("prepare")
    assert "not one of matminer's sets" in lab.refused("prepare", "data.related=[oqmd]")
