"""A plug-in gets everything that a shipped supervised task has."""

import shutil
import subprocess
import sys
from pathlib import Path

from support.workspaces import Workspace

EXAMPLE = Path(__file__).parents[2] / "examples/peptides"
LOAD = """
import hillstep, sys
exported = hillstep.load(sys.argv[1])
print(exported.predict(["klak lakklaklak"]).predicted.item(), exported.transformer().transform(["KLAK"]).shape[1])
"""


def test_a_whole_run_with_pruning_a_test_predictions_and_an_export(tmp_path):
    lab = Workspace(Path(shutil.copytree(EXAMPLE, tmp_path / "lab")), "peptides")
    trials = lab.json("run", "--no-test", "model.n_estimators=10", "autoresearch.max_iterations=2")["trials"]
    assert trials[1]["ground"] == "better" and trials[1]["score"] < 0.6 * trials[0]["score"]
    assert "hydrophobic moment of a helix" in lab.read("peptides/idea.py")
    pruned = lab.json("prune", "autoresearch.max_iterations=3")
    assert pruned["status"] == "keep" and pruned["size"] < trials[1]["size"] / 2
    tested = lab.json("test")
    assert tested["score"] < 0.3 and tested["details"]["test_rows_with_fitted_relatives"] == 0
    lab("report")
    assert all(part in lab.read("runs/peptides/report.md") for part in ("Amphipathicity", "shares of characters"))
    (predicted,) = lab.json("predict", "KLAKLAKKLAKLAK")["predictions"]
    assert "B is not one of the 20" in lab("predict", "KLAB", status=2).stderr
    lab("export", "-o", tmp_path / "result")
    shutil.rmtree(lab.root)
    done = subprocess.run([sys.executable, "-c", LOAD, tmp_path / "result"], capture_output=True, text=True)
    assert done.stdout.split() == [repr(predicted["predicted"]), str(pruned["size"])], done.stderr
