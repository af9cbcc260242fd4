import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from report import made_up
from report.made_up import begin, open_test, trial

from hillstep import report
from hillstep.loop import events
from hillstep.report import changes, checks, figure, origin, predictions, results
from hillstep.tasks import Goal
from hillstep.tasks.findings import Parity


def built(run, page="report", **options):
    """Without the cost of drawing."""
    with mock.patch.object(figure, "_image", lambda *_: b'<svg width="1pt"/>'), mock.patch.object(figure, "_drawn", {}):
        return report.write(run, **options)[page].read_text()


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
        "val_mae 0.9, 18.2% better than the baseline and 55.0% better than the strongest reference, “Mean predictor”",
        "Trial 2 has test_mae 0.75.",
        "4 trials: 2 kept, 1 discarded, 1 crashed",
        "reaches autoresearch.max_iterations",
        "checks passed",
    ):
        assert fact in summary
    assert "One target looks like a placeholder." in section(markdown, "Data and model")
    assert "| The baseline, trial 1 | 1.1 | 18.2% better |" in section(markdown, "Results")
    assert "ZeroDivisionError" in markdown and "≈ 0.95" in markdown
    assert run.state.started.inputs["data.csv"] in section(markdown, "Provenance")
    assert "by the agent" not in markdown
    assert "| 4 | 2 | Idea 4 | ≈ 0.95 | 20 | discard: worse |" in section(markdown, "Every trial")


def test_hypotheses_come_from_each_commit_and_not_from_the_journal(run):
    trials = section(built(run), "Every trial").split("### ")[1:]
    assert [text.partition("\n> ")[2].partition("\n")[0] for text in trials] == [
        f"Hypothesis number {n}." for n in (1, 2, 3, 4)
    ]


def test_each_diff_is_from_the_parent_and_leaves_out_the_notes(run):
    trial(run, "noise", 0.8, parent=1)
    diffs = {number: change.diff.splitlines()[3:] for number, change in changes.read(run).items()}
    assert diffs[5] == ["-answer = 1", "+answer = 5"] and diffs[4] == ["-answer = 2", "+answer = 4"]
    assert diffs[1][-2:] == ["@@ -0,0 +1 @@", "+answer = 1"]
    markdown = built(run)
    assert "-answer = 1\n+answer = 2\n```\n\n</details>" in markdown and "+answer = 4" not in markdown
    assert "<del>-answer = 2\n</del><ins>+answer = 4\n</ins>" in built(run, "html")


def test_diffs_are_limited_with_the_keeps_first_and_cost_a_fixed_number_of_processes(tmp_path, monkeypatch):
    run = made_up.climb(begin(tmp_path), 60, commits=12)
    monkeypatch.setattr(changes, "TRIALS", 30)
    with mock.patch("subprocess.run", wraps=subprocess.run) as spawned:
        page = built(run, "html")
    assert sum("diff-tree" in call.args[0] for call in spawned.call_args_list) == 1 and spawned.call_count < 10
    assert {trial.number for trial in run.state.keeps} | {60} < set(changes.read(run))
    assert "diffs for 30 of the 60 trials" in page and page.count("<summary>") == 60
    monkeypatch.setattr(changes, "ALL_CHARACTERS", 200)
    assert 0 < sum(len(change.diff or "") for change in changes.read(run).values()) <= 200
    monkeypatch.setattr(changes, "DIFF_LINES", 2)
    assert "cut short" in built(run)


def estimate(model, score, difference=None, **more):
    each = {"model": model, "score": score, "low": score - 0.1, "high": score + 0.1, **more}
    if difference is None:
        return each
    return each | {"difference": difference, "difference_low": difference - 0.05, "difference_high": difference + 0.05}


@pytest.mark.parametrize(
    ("minimize", "gains"),
    [
        (True, ("0.2 | 0.15 to 0.25", "-0.01 | -0.06 to 0.04")),
        (False, ("-0.2 | -0.25 to -0.15", "0.01 | -0.04 to 0.06")),
    ],
)
def test_the_idea_is_credited_only_with_its_gain_under_the_same_model(tmp_path, minimize, gains):
    run = begin(tmp_path, goal=Goal("cv", minimize, "test"))
    trial(run, "baseline", 1.0)
    trial(run, "better", 0.9)
    estimates = [
        estimate("baseline", 1.0),
        estimate("search", 0.8, -0.2, against="baseline"),
        estimate("baseline_final", 0.6),
        estimate("final", 0.61, 0.01, against="baseline_final"),
    ]
    open_test(run, 2, 0.8, estimates=estimates)
    markdown = built(run)
    assert (
        "| The baseline | search | 1 | 0.9 to 1.1 |  |  |\n"
        f"| Trial 2 | search | 0.8 | 0.7 to 0.9 | {gains[0]} |\n"
        "| The baseline | final | 0.6 | 0.5 to 0.7 |  |  |\n"
        f"| Trial 2 | final | 0.61 | 0.51 to 0.71 | {gains[1]} |\n"
    ) in markdown
    assert all(f"baseline of {gain.replace('| ', '(')})" in section(markdown, "Summary") for gain in gains)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((0.1, 0.3), "gained 0.2 (0.1 to 0.3), which is a gain"),
        ((-0.1, 0.3), "which is within noise"),
        ((-0.3, -0.1), "which is a loss"),
        ((0, 0), "The idea does not improve it"),
    ],
)
def test_the_summary_holds_the_result_against_no_research(run, ends, words):
    reference = estimate("reference", 0.9, sum(ends) / 2, against="final")
    reference["difference_low"], reference["difference_high"] = ends
    open_test(run, 2, estimates=[estimate("search", 0.75), estimate("final", 0.7), reference])
    summary = section(built(run), "Summary")
    assert "With no research, the final model has 0.9" in summary and words in summary


def test_the_test_result_gives_each_model_with_its_interval(run):
    """In an older journal, whose final model is held against the baseline's search model."""
    estimates = [estimate("baseline", 1.0), estimate("search", 0.75, -0.25), estimate("final", 0.7, -0.3)]
    details = {"final_model": "a blend of two", "interval_coverage": 0.915, "test_rows": 2, "fitted_rows": 1200}
    table = "line,predicted,y,predicted,final\n2,a,1,1.5,1.25\n3,b,2,2.5,2.25\n"
    open_test(run, 2, predictions=table, estimates=estimates, details=details)
    markdown = built(run)
    summary, page = section(markdown, "Summary"), built(run, "html")
    assert "test_mae 0.75 (95% interval 0.65 to 0.85), a gain over the baseline of 0.25 (0.2 to 0.3)." in summary
    assert "With the final model it has 0.7 (95% interval 0.6 to 0.8)." in summary
    assert "| Trial 2 | final | 0.7 | 0.6 to 0.8 |  |  |" in markdown
    assert "test_mae, final model</dt><dd><b>0.7<" in page and "val_mae, search model</dt><dd><b>0.9<" in page
    assert "91.5% of the test rows" in markdown and "on 2 test rows, after fitting on 1,200" in markdown
    for fact in ("a blend of two", "python 3.11", run.state.started.inputs["data.csv"][:12], "test split abababababab"):
        assert fact in section(markdown, "Methods").strip().partition("\n")[0]
    assert predictions.read(run).parity == Parity([1.0, 2.0], [1.25, 2.25])


def test_test_predictions_of_classes_are_counted_and_other_files_are_passed_over(run):
    open_test(run, 2, predictions="y,predicted,probability of =a,probability of b\n'=a,b,0,1\nb,b,0,1\nb,b,0,1\n")
    assert predictions.read(run).parity == Parity(classes=["=a", "b"], counts=[[0, 1], [0, 2]])
    open_test(run, 2, predictions="name,value\nspeed,3\n")
    assert predictions.read(run) is None
    open_test(run, 2, predictions="y,predicted\n1,edited\n")
    assert "The test predictions could not be had" in built(run)


def test_findings_are_shown_and_their_absence_is_borne(run):
    assert "## Errors" not in built(run)
    made_up.explain(run, 2)
    markdown = built(run)
    assert "| Fe | 30 | 2 | 2.5× | too low, by 0.4 |" in section(markdown, "Errors")
    assert "Helped: Fe (2.5 → 2)." in section(markdown, "Every trial")
    assert all(f"figures/{name}.svg" in markdown for name in ("size", "parity", "elements", "features", "blocks"))
    assert "in the units of the target, Fe." in section(markdown, "Summary")
    assert "leaves out the labels to check" in markdown and "| Worst other rows | Line | Fe |" in markdown
    with mock.patch.object(made_up.Toy, "demo", True):
        assert "| Worst other rows | Fe | Predicted |\n|---|--:|--:|\n| Fe | Fe | Fe |" in built(run)
    run.findings(2).write_text("{")
    assert "2.json cannot be read" in section(built(run), "Summary")


def test_scores_have_four_digits_or_what_tells_the_keeps_apart(tmp_path):
    run = begin(tmp_path)
    trial(run, "baseline", 0.2345678)
    trial(run, "better", 0.1234432)
    assert "cv_mae 0.1234 with" in built(run) and "0.12344" not in built(run, "html")
    trial(run, "better", 0.1234123)
    assert "| 2 | Idea 2 | 0.12344 |" in built(run) and "cv_mae 0.12341 with" in built(run)


def test_what_plays_no_part_in_a_command_run_is_left_out(tmp_path):
    with mock.patch("hillstep.loop.fingerprints.inputs", return_value={}):
        run = begin(tmp_path)
        trial(run, "baseline", 1.0)
        open_test(run, 1, details={"wrong": 0.0, "confinement": "landlock"})
        markdown = built(run)
        assert "**Also measured.** wrong 0." in markdown and "python 3.11" in markdown
        assert "The data is unchanged" not in markdown
        open_test(run, 1, details={"confinement": "none"})
        assert "The kernel did not confine the test" in built(run)


def searched(root, name, *codes, **settings):
    run = begin(root, name, **settings)
    for place, code in enumerate(codes):
        trial(run, "better" if place else "baseline", 1 - place / 10, title=f"Step to {code}", code=code)
    return run


def test_a_baseline_from_an_earlier_run_is_named_for_it(tmp_path):
    trial(searched(tmp_path, "first", "code-a", "code-b"), "worse", 2.0)
    (searched(tmp_path, "damaged", "code-a", "code-b").folder / "journal.jsonl").write_text("nonsense\n")
    run = searched(tmp_path, "second", "code-b", "code-c")
    markdown = built(run)
    search = "That search of 3 trials took cv_mae from 1 to 0.9 on the same data and settings"
    assert f"It is trial 2 of run first. {search}" in section(markdown, "Summary")
    assert f"where its title is “Step to code-b”. {search}" in section(markdown, "Methods")
    assert "| 1 | Baseline: trial 2 of run first |" in markdown and markdown.count("Step to code-b") == 1
    assert "Baseline: trial 2 of run first" in figure.save(run, tmp_path / "plot.svg").read_text()
    assert run.state.keeps[0].idea.title == "Step to code-b"
    assert "with other data or settings" in origin.find(searched(tmp_path, "third", "code-c", rules={"seed": 1})).search


def test_a_shared_baseline_or_a_later_run_is_no_origin(tmp_path):
    run = searched(tmp_path, "first", "code-a", "code-b")
    searched(tmp_path, "later", "code-z", "code-a")
    assert origin.find(run) is None
    assert origin.find(searched(tmp_path, "again", "code-z")) is None


def test_a_quick_report_asks_the_task_for_nothing_slow_and_spares_an_edited_page(run):
    with mock.patch.multiple(made_up.Toy, references=None, exhibits=None):
        assert "added when the run ends" in built(run, quick=True)
    built(run)
    with mock.patch.multiple(made_up.Toy, references=None, exhibits=None):
        assert "| Mean predictor | 2 |" in built(run, quick=True)
        (run.folder / "report.md").write_text("Mine.")
        assert built(run, quick=True) == "Mine."


def test_trials_that_finish_out_of_order_and_with_gaps(run):
    first, lost, second = (made_up.submit(run) for _ in range(3))
    run.append(events.Cancelled(trial=lost))
    made_up.record(run, second, "better", 0.7, against=2, hardware={"host": "node7", "device": "2 × Xeon"})
    made_up.record(run, first, "better", 0.6, against=second)
    markdown = report.write(run)["report"].read_text()
    assert "The best idea is trial 5" in markdown and "It builds on trials 2 and 1." in markdown
    assert "from trial 2 (prune) · judged against trial 7" in markdown
    assert "Trials ran on 2 × Xeon (1 trial)." in section(markdown, "Methods") and "node7" not in markdown


def test_exhibits_show_the_baseline_beside_the_best(run):
    paths = report.write(run)
    assert "baseline:\n\n```text\nanswer = 1\n```\n\nbest:\n\n```text\nanswer = 2\n```" in paths["report"].read_text()
    assert "](figures/exhibit-1.svg)" in paths["report"].read_text()
    assert ">step</text>" in (run.folder / "figures/exhibit-1.svg").read_text()
    assert ">step</text>" in paths["html"].read_text()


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
    assert "repeating each idea" in markdown and "validation audit" not in markdown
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
    assert "diffs for 4 of the 5 trials" in markdown and "Hypothesis number 4." in markdown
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
    assert "Labels were found in trial 6" in built(run)
    confinement = found.pop("Ideas were confined by the kernel")
    assert "3 of 5" in confinement and "mistakes: trial 5" in confinement and "on record: trial 6" in confinement
    assert not found
    trial(run, "better", 0.7, screened=False)
    assert "Trial 7 was not searched" in flagged(run)["The result holds no labels"].detail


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
    assert [each.number for each, _ in results.trade_offs(run.state)] == chosen


def test_the_narrative_is_merged_marked_and_never_lost(run):
    narrative = run.folder / "narrative.md"
    words = "Preamble.\n## Introduction\nWhy.\n# results:\nWhat.\n## Caveats\nFew rows.\n## Conclusions\nSo.\n"
    narrative.write_text(words, "utf-8-sig", newline="\r\n")
    built(run)
    markdown = built(run)
    expected = {
        "Introduction": "Preamble.\n\nWhy.",
        "Results": "What.\n\nCaveats\n\nFew rows.\n\n### Progress",
        "Conclusion": "So.\n\n### The best idea",
    }
    for heading, text in expected.items():
        assert f"\n*Written by the agent, and not checked by hillstep.*\n\n{text}" in section(markdown, heading)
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
