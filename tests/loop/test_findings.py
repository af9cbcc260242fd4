"""Findings from the worker to the researcher, through the command line."""

import json
import subprocess
import sys

from report import made_up
from support.workspaces import scoring

from hillstep.loop import findings
from hillstep.loop.run import Run

EXPLAINING = """
    def explain(self, idea, rival, kept):
        from hillstep.tasks.findings import Findings, Segment

        if kept and rival:
            raise ZeroDivisionError("no luck")
        return Findings("y", "absolute error", 9, 1.0, hurt=[Segment("oxides", 9, 3.0, 2.0)] * bool(rival))
"""


def test_findings_reach_the_researcher_and_their_failure_changes_no_verdict(fresh):
    source = fresh.read("toy.py")
    (fresh.root / "toy.py").write_text(source.replace("    def references(", f"{EXPLAINING}\n    def references("))
    fresh("train")
    assert fresh.train("Worse", scoring(11))["status"] == "discard"
    assert fresh.train("Better", scoring(9))["status"] == "keep"
    assert "- 2, against 1. Hurt: oxides (2 → 3)." in fresh("brief").stdout
    assert fresh.json("show", 2)["findings"]["hurt"][0]["name"] == "oxides"
    assert "There are no findings: ZeroDivisionError: no luck" in fresh("show", 3).stdout
    assert "oxides" not in fresh.read("runs/toy/journal.jsonl")
    whole = fresh.read("runs/toy/findings/2.json")
    fresh.write("runs/toy/findings/2.json", whole[:30])
    (fresh.root / "runs/toy/findings/1.json").unlink()
    assert fresh.json("show", 2)["findings"]["hurt"][0]["name"] == "oxides"
    assert fresh.read("runs/toy/findings/2.json") == whole
    assert fresh.json("show", 1)["findings"]["rows"] == 9


def test_the_brief_has_few_labels_and_stays_small_and_light(toy):
    run = Run.open(toy.root, "toy")
    cases = [made_up.Case(f"row {n}\n\x1b[2J", 1000 + n, "7.25", "1") for n in range(20)]
    made_up.explain(run, 1, "漢" * 500, worst=cases, suspects=cases)
    script = "import sys; from hillstep import cli; cli.main(['brief']); assert 'numpy' not in sys.modules"
    brief = subprocess.run([sys.executable, "-c", script], cwd=toy.root, capture_output=True, check=True).stdout
    assert len(brief) <= 6000 and brief.endswith(b"CONTINUE\n") and b"\x1b" not in brief
    assert 2 <= brief.count(b"7.25") <= 6 and b"1000" not in brief
    data, text = findings.for_show(run, run.trial())
    assert "(line 1000)" in text and "parity" not in json.dumps(data)


def test_the_brief_keeps_the_segment_with_most_error_and_says_what_it_leaves_out(toy):
    run = Run.open(toy.root, "toy")
    weak = [made_up.Segment(*each) for each in [("nitrides", 27, 0.3), ("fluorides", 49, 0.2), ("oxides", 290, 0.17)]]
    made_up.explain(run, 1, weak=weak, blocks=[made_up.Importance("pauling…", 0.3, 0.05, 3)])
    text = "\n".join(line for lines in findings.for_brief(run, 3).values() for line in lines)
    assert "Predicted worst: nitrides (0.3 on 27 rows); oxides (0.17 on 290 rows)." in text
    assert "Worst rows, besides the labels to check:" in text and "the idea's pauling features +30%" in text
    made_up.explain(run, 1, suspects=[])
    assert "- Worst rows: " in findings.for_show(run, run.trial())[1]
