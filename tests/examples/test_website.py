import json
import sys
from pathlib import Path

AGENT = f"agent.command={json.dumps([sys.executable, str(Path(__file__).with_name('website_agent.py'))])}"


def test_an_agent_earns_every_point_within_the_whitelist(example):
    site = example("website")
    fixed = {name: site.read(name) for name in ("site/terms.html", "score.py")}
    baseline, ready = site.json("run", AGENT, "autoresearch.max_iterations=2")["trials"]
    assert (baseline["score"], ready["score"], ready["status"]) == (0, 100, "keep")
    assert ready["details"]["discovery.llms_txt"] == 20
    assert [trial["guards"]["examiner"]["value"] for trial in (baseline, ready)] == [0, 1]
    assert {name: site.read(name) for name in fixed} == fixed
    assert (site.root / "site/llms.txt").exists() and not (site.root / "site/tracker.js").exists()


def test_another_examiner_can_object_but_not_block(example):
    site = example("website")
    site.write("sour.sh", "if [ -e site/llms.txt ]; then echo grade: 0; else echo grade: 1; fi\n")
    site("train", "guards.examiner.run=sh sour.sh")
    site.write("site/llms.txt", "# Tools\n\n> To borrow.\n\n- [Home](/)\n- [Gone](/gone.html)\n")
    trial = site.json("train", "-m", "List the pages")
    assert (trial["status"], trial["score"], trial["guards"]["examiner"]["passed"]) == ("keep", 5, False)
