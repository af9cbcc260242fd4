import os
import shutil
import subprocess
import sys

import pytest
from report import made_up
from report.made_up import begin, open_test, trial

from hillstep import report
from hillstep.loop import events
from hillstep.report import candidates, checks
from hillstep.tasks import Goal


def built(run):
    return report.write(run)["report"].read_text()


def section(markdown, heading):
    return markdown.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def flagged(run):
    return {c.claim: c for c in [checks.data(run), *checks.others(run)] if c.outcome != checks.PASSED}


@pytest.fixture
def run(tmp_path):
    run = begin(tmp_path, warnings=["One target looks like a placeholder."], rules={"max_iterations": 4})
    trial(run, "baseline", 1.0, validation=1.1)
    trial(run, "better", 0.8, title="Charge balance", validation=0.9, size=40)
    trial(run, "crash", reason="ZeroDivisionError in line 3")
    trial(run, "worse", 0.95, estimated=True)
    return run


def test_the_report_states_the_facts(run):
    open_test(run, 2)
    markdown = built(run)
    summary = section(markdown, "Summary")
    for fact in (
        "The best idea is trial 2, “Charge balance”",
        "cv_mae 0.8 with 40 features, 20.0% better than the baseline's 1 with 20",
        "optimistic",
        "val_mae 0.9, 55.0% better than “Mean predictor”",
        "test_mae 0.75 for trial 2",
        "4 trials: 2 kept, 1 discarded, 1 crashed",
        "reaches autoresearch.max_iterations",
        "checks passed",
    ):
        assert fact in summary
    assert "One target looks like a placeholder." in section(markdown, "Data and model")
    assert "| The baseline, trial 1 | 1.1 | 18.2% better |" in section(markdown, "Results")
    assert "ZeroDivisionError" in markdown and "≈ 0.95" in markdown
    assert run.state.started.inputs["data.csv"] in section(markdown, "Provenance")
    assert "arrative" not in markdown.rpartition("<!--")[0]


def test_hypotheses_come_from_each_commit_and_not_from_the_journal(run):
    trials = section(built(run), "Every trial").split("### ")[1:]
    assert [text.strip().rpartition("> ")[2] for text in trials] == [f"Hypothesis number {n}." for n in (1, 2, 3, 4)]


def test_exhibits_show_the_baseline_beside_the_best(run):
    paths = report.write(run)
    assert "baseline:\n\n```text\nanswer = 1\n```\n\nbest:\n\n```text\nanswer = 2\n```" in paths["report"].read_text()
    assert (run.folder / "exhibit-1.png").read_bytes().startswith(b"\x89PNG")
    assert paths["html"].read_text().count('src="data:image/png;base64,') == 2


def test_a_draft_has_a_report(tmp_path):
    paths = report.write(made_up.draft(tmp_path))
    assert {key: path.name for key, path in paths.items() if path.is_file()} == {
        "figure": "progress.png",
        "report": "report.md",
        "html": "report.html",
    }
    assert "no trial has finished" in paths["report"].read_text()


def test_a_run_without_a_score_or_without_a_gain_says_so(tmp_path):
    run = begin(tmp_path)
    trial(run, "crash", reason="it raised KeyError")
    assert "every trial crashed" in built(run)
    trial(run, "baseline", 0.0)
    trial(run, "noise", 0.0)
    made_up.submit(run)
    markdown = built(run)
    assert "No idea has beaten the baseline, trial 2" in markdown
    assert "Still without a verdict: trial 4" in markdown
    assert "There is no test result" in markdown


def test_a_scalar_score_that_rises(tmp_path):
    run = begin(tmp_path, goal=Goal("accuracy", False, "test_accuracy"), env={"API_KEY": "sesame"})
    trial(run, "baseline", 0.5, scores=[0.49, 0.51])
    trial(run, "better", 0.6, scores=[0.6, 0.6])
    markdown = built(run)
    assert "20.0% better than the baseline's" in markdown and "70.0% worse" in markdown
    assert "repeating the baseline" in markdown and "validation audit" not in markdown
    assert "sesame" not in markdown


def test_a_long_run_gives_each_discard_one_line(tmp_path):
    run = made_up.climb(begin(tmp_path), 45)
    trials = section(built(run), "Every trial")
    assert trials.count("### Trial ") == len(run.state.keeps) < 45
    assert all(f"Hypothesis number {number}." in trials for number in range(1, 46))


@pytest.mark.parametrize("damage", [lambda path: path.write_text("x,y\n"), os.remove])
def test_changed_data_is_reported_and_not_compared_with(run, damage):
    damage(run.root / "data.csv")
    markdown = built(run)
    assert "| The data is unchanged | FAILED |" in markdown
    assert "The data is unchanged" in section(markdown, "Summary")
    assert "Mean predictor" not in markdown


@pytest.mark.parametrize("fault", ["crash", "user"])
def test_a_failing_exhibit_is_reported(tmp_path, fault):
    run = begin(tmp_path, fault=fault)
    trial(run, "baseline", 1.0)
    assert "exhibits could not be had: the weights are gone" in section(built(run), "Summary")


def test_a_task_that_no_longer_loads_is_reported(run):
    run.config["task"]["_target_"] = "report.made_up.Gone"
    del run.task  # as in a fresh process
    assert "Cannot load" in section(built(run), "Integrity checks")


def test_lost_commits_are_reported(run):
    trial(run, "noise", 0.8, commit="1" * 40)
    markdown = built(run)
    assert "history.git has no commit for trial 5" in markdown
    assert markdown.count("From the journal") == 1
    shutil.rmtree(run.history.path)
    assert "| Every trial's commit resolves | FAILED |" in built(run)


def test_upgrades_weak_confinement_and_leaks_are_disclosed(run):
    assert not flagged(run)
    run.append(events.Upgraded(harness=events.Harness("0" * 64, {})))
    trial(run, "noise", 0.8, details={"confinement": "portable"})
    trial(run, "leak", 0.01, details={})
    found = {claim: check.detail for claim, check in flagged(run).items()}
    assert "000000000000" in found.pop("hillstep's code is unchanged")
    assert "after 4 trials" in found.pop("One version of hillstep scored every trial")
    assert "vetoed trial 6" in found.pop("No idea was vetoed as a leak")
    confinement = found.pop("Ideas were confined by the kernel")
    assert "3 of 5" in confinement and "mistakes: trial 5" in confinement and "on record: trial 6" in confinement
    assert not found


def test_misuse_of_the_test_split_is_disclosed(run):
    open_test(run, 2)
    assert not flagged(run)
    trial(run, "better", 0.7)
    assert "trial 5, which has no test score" in flagged(run)["The tested trial is the best"].detail
    assert "Kept among them: trial 5" in flagged(run)["No trial was made after an opening"].detail
    open_test(run, 5, opening=2)
    assert "2 times, for trials 2 and 5" in flagged(run)["This run opened the test split at most once"].detail
    assert "No other run opened this test split" not in flagged(run)


def test_openings_by_other_runs_count_even_when_those_are_deleted(run):
    other = begin(run.root, "earlier")
    trial(other, "baseline", 1.0)
    open_test(other, 1)
    open_test(run, 2, opening=2)
    assert "2 times in all; also by earlier" in flagged(run)["No other run opened this test split"].detail
    shutil.rmtree(other.folder)
    assert "2 times in all" in flagged(run)["No other run opened this test split"].detail


@pytest.mark.parametrize(
    ("keeps", "chosen"),
    [
        ([(20, 1.0)], [1]),
        ([(40, 1.0), (30, 0.9), (20, 0.8)], [3, 2]),  # the best wins on both counts, so the runner-up joins it
        ([(10, 1.0), (90, 0.98), (20, 0.7), (60, 0.65), (100, 0.6), (200, 0.62)], [1, 3, 5, 6]),
    ],
)
def test_candidates_trade_validation_against_size(tmp_path, keeps, chosen):
    run = begin(tmp_path)
    for place, (size, validation) in enumerate(keeps):
        trial(run, "better", 1 - place / 10, size=size, validation=validation)
    assert [each.number for each, _ in candidates.choose(run.state)] == chosen


def test_the_narrative_is_merged_marked_and_never_lost(run):
    narrative = run.folder / "narrative.md"
    words = "Preamble.\n## Introduction\nWhy.\n# results:\nWhat.\n## Caveats\nFew rows.\n## Conclusions\nSo.\n"
    narrative.write_text(words, "utf-8-sig", newline="\r\n")
    built(run)
    markdown = built(run)
    expected = {
        "Introduction": "Preamble.\n>\n> Why.",
        "Results": "What.\n>\n> Caveats\n>\n> Few rows.",
        "Conclusion": "So.",
    }
    for heading, text in expected.items():
        assert f"written by the agent, and not checked by hillstep.*\n>\n> {text}" in section(markdown, heading)
    assert narrative.read_text("utf-8-sig") == words
    os.utime(narrative, (0, 0))
    assert "written before the last 4 trials" in built(run)


def test_an_edited_report_is_set_aside(run):
    paths = report.write(run)
    assert report.write(run) == paths
    kept = []
    for edit in (lambda text: text + "Mine.\n", lambda text: text.replace("Summary", "Abstract")):
        edited = edit(paths["report"].read_text())
        paths["report"].write_text(edited)
        kept.append((report.write(run)["edited_report"], edited))
    assert all(path.read_text() == edited for path, edited in kept)
    assert "Abstract" not in paths["report"].read_text()


def test_matplotlib_loads_only_to_draw_and_pyplot_never(run):
    script = """
import sys, pathlib, hillstep.report
from hillstep.loop.run import Run
assert "matplotlib" not in sys.modules
hillstep.report.figure.save(Run.open(pathlib.Path.cwd(), "toy"), None)
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=run.root, check=True)
