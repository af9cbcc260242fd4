"""No command writes over what a run rests on."""

import pytest
from support.workspaces import materials, materials_workspace, table

import hillstep
from hillstep.cli import main
from hillstep.errors import UserError

IDEA = "def featurize(c):\n    return {'number': c.statistic('Number')}\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """An earlier run on files with their default names, the current one on a table, and a third not yet begun."""
    lab = materials_workspace(tmp_path_factory.mktemp("outputs"))
    (lab.root / "data/test.csv").unlink()
    for name, data in {"first": "dataset_dir: data", "second": "file: all.csv", "third": "file: next.csv"}.items():
        lab.write(f"{'next' if name == 'third' else 'all'}.csv", table(materials(100)))
        settings = f"task: {{name: {name}}}\ndata: {{{data}, target_column: y}}\nmodel: {{n_estimators: 5}}\n"
        lab.write("run_info.yaml", settings)
        if name != "third":
            lab.train(name, IDEA)
    for suffix in ("csv", "png"):
        (lab.root / f"link.{suffix}").symlink_to("data/train.csv")
        (lab.root / f"hard.{suffix}").hardlink_to(lab.root / "all.csv")
        (lab.root / f"settings.{suffix}").symlink_to("run_info.yaml")
    (lab.root / "folder").symlink_to("data")
    return lab


TAKEN = ["data/train.csv", "data/test.csv", "all.csv", "next.csv", "link.csv", "hard.csv", "folder/validation.csv"]
TAKEN += ["settings.csv", "descriptors/labels.csv", "runs/second/test-predictions-1-0.csv", "runs/.cache/a.csv"]


@pytest.mark.parametrize("command", [["test"], ["predict", "FeO"], ["export"], ["plot"]])
def test_every_command_refuses_the_same_paths(lab, command, capsys):
    before = lab.snapshot()
    for name in [*TAKEN, "link.png", "hard.png", "settings.png"]:
        assert main([*command, "run.name=second", "-o", str(lab.root / name)], lab.root) == 2
        assert "Name another path" in capsys.readouterr().err, name
    assert lab.snapshot() == before


def test_the_python_api_refuses_them_too(lab):
    with hillstep.open(lab.root, "second") as run, pytest.raises(UserError, match="data files"):
        run.export(lab.root / "data/test.csv")


def test_an_earlier_output_is_replaced_even_beside_the_data(lab):
    lab.write("data/out.csv", "old")
    lab("predict", "FeO", "run.name=second", "-o", "data/out.csv")
    assert lab.read("data/out.csv").startswith("composition,predicted")
