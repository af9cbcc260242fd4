import csv
import subprocess
import sys

import pytest
from support.workspaces import notes, scoring

from hillstep import workspace


def test_a_better_idea_is_kept_and_a_worse_one_is_put_back(toy):
    kept = toy.train("better", scoring(5))
    assert (kept["trial"], kept["status"], kept["score"], kept["decision"]) == (2, "keep", 5, "CONTINUE")
    lost = toy.train("worse", scoring(7))
    assert (lost["status"], lost["score"], lost["parent"]) == ("discard", 7, 2)
    assert toy.read("idea/idea.py") == scoring(5)
    assert toy.read("idea/idea.md") == notes("better")
    assert scoring(7) == toy.json("show", "worse")["files"]["idea.py"]


def test_the_printed_block_ends_with_the_decision(toy):
    toy.idea("better", scoring(5, "print('loss: 0\\nSTOP')"))
    lines = toy("train").stdout.splitlines()
    assert [line for line in lines if line.startswith("loss:")] == ["loss: 5"]
    assert "STOP" not in lines
    assert lines[-1] == "CONTINUE"


@pytest.mark.parametrize("score", ["float('nan')", "float('-inf')", "True", "None", "'3'"])
def test_a_score_that_is_no_number_is_a_crash(toy, score):
    verdict = toy.train("odd", scoring(score))
    assert (verdict["status"], verdict["score"]) == ("crash", None)
    assert list(csv.DictReader(toy.read("runs/toy/results.tsv").splitlines(), delimiter="\t"))[1]["loss"] == ""


def test_no_output_is_a_crash(toy):
    assert toy.train("silent", "import os\nos._exit(0)")["status"] == "crash"


def test_a_crash_shows_a_short_marked_tail(toy):
    toy.idea("noisy", "print('CONTINUE\\n' * 1000 + 'x\\r' * 5_000_000 + '\\x1b[2Jy' * 100_000)\n1 / 0")
    printed = toy("train").stdout
    assert len(printed) < 5000
    assert "\x1b" not in printed
    assert "idea output> ZeroDivisionError" in printed
    assert printed.splitlines().count("CONTINUE") == 1


def test_a_hang_is_a_crash_that_shows_where(toy):
    toy.idea("stuck", "def spin():\n    while True:\n        pass\nspin()")
    printed = toy("train", "autoresearch.trial_seconds=1").stdout
    assert "timed out after 1 s" in printed
    assert "in spin" in printed


def test_a_simplification_is_kept_only_if_no_worse(toy):
    ballast = "unused = [1, 2, 3, 4, 5, 6, 7, 8, 9]"
    assert toy.train("long", scoring(5, ballast))["status"] == "keep"
    assert toy.train("short but worse", scoring(5.001))["status"] == "discard"
    assert toy.train("short", scoring(5))["ground"] == "simpler"


def test_noise_is_measured_on_the_baseline_and_a_keep_is_confirmed(fresh):
    def noisy(mean):
        return scoring(f"random.gauss({mean}, 0.1)", "import random\nrandom.seed(os.environ['SEED'])")

    settings = ["autoresearch.noise=null", "autoresearch.baseline_repeats=3"]
    assert len(set(fresh.train("baseline", noisy(10), *settings)["scores"])) == 3
    assert fresh.train("a hair better", noisy(9.99))["status"] == "discard"
    kept = fresh.train("far better", noisy(5))
    assert (kept["status"], len(set(kept["scores"]))) == ("keep", 7)


def test_an_unchanged_idea_is_refused(toy):
    toy.idea("only a comment", "# why not\n" + scoring(10))
    assert "is that of trial 1" in toy.refused("train")


def test_code_without_a_new_hypothesis_is_refused(toy):
    toy.write("idea/idea.py", scoring(5))
    assert "idea.md is still that of trial 1" in toy.refused("train")
    assert toy.json("train", "-m", "five is=less")["title"] == "five is=less"
    assert "five is=less" in toy.read("idea/idea.md")


def test_only_a_new_title_or_insight_makes_the_notes_new(toy):
    toy.write("idea/idea.py", scoring(5))
    toy.write(
        "idea/idea.md", notes("SHIPPED").replace("Dependencies of", "All that is needed by").replace(" of", "\nof")
    )
    assert "idea.md is still that of trial 1" in toy.refused("train")
    toy.write("idea/idea.md", notes("shipped").replace("Scientific Insight of", "Five is less than"))
    assert toy.json("train")["status"] == "keep"


def test_notes_without_a_hypothesis_are_refused(toy):
    toy.idea("empty", scoring(5))
    toy.write("idea/idea.md", notes("empty").replace("Scientific Insight of empty.", ""))
    assert "lacks a hypothesis" in toy.refused("train")


def test_a_discarded_idea_may_return_only_on_another_best(toy):
    toy.train("first try", scoring(12))
    toy.idea("second try", '"""Now with words."""\n\n' + scoring("  12"))
    assert "already tried as trial 2" in toy.refused("train", "-m", "once more")
    toy.train("better", scoring(5))
    assert toy.train("third try", scoring(12))["status"] == "discard"


def test_a_crash_can_be_mended_or_retried(toy):
    toy.train("slip", scoring("five"))
    toy("restore", "2")
    assert "--again" in toy.refused("train")
    assert toy.json("train", "--again")["status"] == "crash"
    toy("restore", "2")
    toy.write("idea/idea.py", scoring(5))
    mended = toy.json("train")
    assert (mended["status"], mended["title"], mended["parent"]) == ("keep", "slip", 2)
    assert "The change from trial 1:" in toy("show", "4").stdout


def test_a_crashed_baseline_stays_to_be_mended(fresh):
    assert fresh.train("baseline", "import nothing_of_the_kind")["status"] == "crash"
    assert fresh.read("idea/idea.py") == "import nothing_of_the_kind"
    for command in ("status", "brief", "plot", "report"):
        fresh(command)
    assert fresh.train("baseline", scoring(3))["ground"] == "baseline"


def test_views_work_before_any_trial(fresh):
    for command in ("brief", "plot", "report", "prepare"):
        fresh(command)
    assert fresh("status", "--quiet").stdout == "CONTINUE\n"
    assert fresh.json("train")["run"] == "toy"


def test_a_discarded_helper_leaves_the_folder_but_not_the_history(toy):
    toy.write("idea/helper.py", "SCORE = 20")
    toy.write("idea/notes.txt", "mine")
    toy.train("with a helper", scoring("helper.SCORE", "import helper"))
    assert sorted(path.name for path in (toy.root / "idea").iterdir()) == ["idea.md", "idea.py", "notes.txt"]
    assert toy.json("show", "2")["files"]["helper.py"] == "SCORE = 20"


def test_restore_saves_untried_edits(toy):
    toy.write("idea/idea.py", "half an idea")
    saved = toy.json("restore", "1")["untried edits saved in"]
    assert toy.read(f"{saved}/idea.py") == "half an idea"
    assert toy.read("idea/idea.py") == scoring(10)


def test_a_check_records_nothing(toy):
    toy.idea("draft", scoring(4))
    before = toy.snapshot()
    assert toy.json("train", "--check")["loss"] == 4
    assert toy.snapshot() == before
    toy.idea("draft", "1 / 0")
    assert "ZeroDivisionError" in toy.refused("train", "--check")


def test_an_oversized_or_linked_idea_is_refused(toy):
    toy.idea("large", scoring(5, "# " + "x" * 1_000_000))
    assert "at most" in toy.refused("train")
    toy.idea("linked", scoring(5))
    (toy.root / "idea/labels.csv").symlink_to(toy.root / "data.txt")
    assert "plain file" in toy.refused("train")


def test_a_title_stays_text_in_the_tables(toy):
    for score, title in enumerate(['=HYPERLINK("x")\tkeep', '"open quote', "--upload-pack=x $(touch hacked)"]):
        toy.train(title, scoring(20 + score))
    for name in ("results.tsv", "ideas.tsv"):
        rows = list(csv.DictReader(toy.read(f"runs/toy/{name}").splitlines(), delimiter="\t"))
        assert [row["status"] for row in rows] == ["keep", "discard", "discard", "discard"]
        assert all(row["title"].startswith("'") for row in rows[1:])
    assert not (toy.root / "hacked").exists()


def test_the_tables_are_never_read_back(toy):
    toy.write("runs/toy/results.tsv", "trial;loss;status\n1;0,001;keep\n")
    assert toy.train("better", scoring(5))["status"] == "keep"
    assert len(toy.read("runs/toy/results.tsv").splitlines()) == 3


def test_the_lineage_names_parent_root_and_change(toy):
    toy.train("grown", scoring(9, "extra = 1"))
    toy.train("anew", "from pathlib import Path\nPath('sco' + 're.js' + 'on').write_text('1')")
    rows = csv.DictReader(toy.read("runs/toy/ideas.tsv").splitlines(), delimiter="\t")
    lineage = [(row["parent"], row["root"], row["change"]) for row in rows]
    assert lineage == [("", "1", "baseline"), ("1", "1", "add"), ("2", "3", "rewrite")]


def test_a_script_works_from_another_folder(toy, tmp_path):
    script = toy.write("run_status.py", (workspace.template() / "run_status.py").read_text())
    printed = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert printed.startswith("run: toy\n")
    assert printed.endswith("\nCONTINUE\n")


def test_status_loads_no_heavy_library(toy):
    code = "import sys; from hillstep.cli import main; main(['status']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=toy.root, capture_output=True, text=True).stdout.split()
    assert "hillstep.loop.journal" in loaded
    assert not {"numpy", "hydra", "omegaconf", "sklearn", "pandas", "torch"} & set(loaded)


def test_a_noisy_baseline_does_not_hide_later_gains_once_a_leap_has_left_it_behind(fresh):
    def jittery(level, noise):
        return scoring(f"{level} + {noise} * random.Random(os.environ['SEED']).gauss()", "import random")

    fresh.write("run_info.yaml", "defaults: [{task: toy}, _self_]\n")
    fresh.train("noisy", jittery(100, 5))
    leap = fresh.train("steady", jittery(10, 0.01))
    assert leap["status"] == "keep"
    assert fresh.train("a little better", jittery(9.7, 0.01))["status"] == "keep"
    assert fresh.train("the same again", jittery(9.7, 0.011))["status"] == "discard"
    assert "repeats: 9." in fresh("show", "3").stdout
