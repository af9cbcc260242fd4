"""What can be made again is made again, whatever became of its file."""

from support.workspaces import materials, materials_workspace, table

import hillstep

ONE_FILE = "task: {name: gaps}\ndata: {file: all.csv, target_column: y}\nmodel: {n_estimators: 10}\n"
NUMBER = "def featurize(c):\n    return {'number': c.statistic('Number')}\n"
BOTH = "def featurize(c):\n    return {'number': c.statistic('Number'), 'oxygen': c.fraction_of('O')}\n"
DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2].rstrip()),
    "missing": lambda path: path.unlink(),
}


def damage_derived(lab, how):
    """The summary mostly stays whole, as it does when only the larger files were lost."""
    patterns = ("runs/.cache/**/*", "runs/gaps/artifacts/**/*", "runs/gaps/test-predictions-*")
    paths = [path for each in patterns for path in lab.root.glob(each) if path.is_file()]
    assert "train.npz" in {path.name for path in paths}
    for path in paths:
        if path.name != "summary.json" or how == "empty":
            DAMAGE[how](path)


def outcome(lab, damage):
    damage("empty")
    second = lab.train("both", BOTH)
    damage("missing")
    score = lab.json("test", "-o", "tested.csv")["score"]
    damage("cut short")
    lab("test", "-o", "again.csv")
    assert lab.read("again.csv") == lab.read("tested.csv")
    damage("empty")
    with hillstep.open(lab.root) as run:
        return second["status"], second["score"], score, run.predict("FeO").predicted.tolist()


def test_a_run_ends_the_same_after_damage_to_every_derived_file(tmp_path):
    lab = materials_workspace(tmp_path / "lab")
    lab.write("run_info.yaml", ONE_FILE)
    lab.write("all.csv", table(materials(120)))
    lab.train("number", NUMBER)
    whole = lab.copy(tmp_path / "whole")
    assert outcome(lab, lambda how: damage_derived(lab, how)) == outcome(whole, lambda how: None)
