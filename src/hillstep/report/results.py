"""The report's Results: the figure, the keeps, the references, the test, the candidates and the task's exhibits."""

from collections.abc import Collection, Iterator
from typing import Any

from hillstep.loop.events import Tested
from hillstep.loop.state import State, Trial
from hillstep.report import wording
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, pictures, plain, sentence, table, verbatim
from hillstep.tasks import Estimate, Goal
from hillstep.text import count

# For each of a test's estimates: whether it is of the baseline, and its model.
MODELS = {
    "baseline": (True, "search"),
    "search": (False, "search"),
    "baseline_final": (True, "final"),
    "final": (False, "final"),
}


def estimates(test: Tested) -> dict[str, Estimate]:
    """By model. A difference that is left is from the baseline under the same model."""
    found = {}
    for each in map(dict, test.estimates):
        if not each.pop("against", None) and each["model"] == "final":
            each["difference"] = None  # an older journal's is from the search model, which mixes idea and model
        found[each["model"]] = Estimate(**each)
    return found


def gain(goal: Goal, each: Estimate) -> tuple[str, str] | None:
    """What the idea gained over the baseline under the same model, and its interval. Above zero is better."""
    if each.difference is None or each.difference_low is None or each.difference_high is None:
        return None
    ends = sorted(goal.advantage(end, 0) for end in (each.difference_low, each.difference_high))
    return wording.figure(goal.advantage(each.difference, 0)), wording.span(*ends)


def against_no_research(state: State, test: Tested, evidence: Evidence) -> str:
    """What the research did for the model that is delivered, in a sentence. Empty if the test does not say."""
    each = estimates(test).get("reference")
    if not each or each.difference is None or each.difference_low is None or each.difference_high is None:
        return ""
    text = f"With no research, the final model has {evidence.number(each.score)}"
    low, high = sorted(state.goal.advantage(0, end) for end in (each.difference_low, each.difference_high))
    if not (low or high):
        return f"{text}. The idea does not improve it, so that is the model that is delivered."
    verdict = "is a gain" if low > 0 else "is a loss" if high < 0 else "is within noise"
    gained = wording.figure(state.goal.advantage(0, each.difference))
    return f"{text}. The research gained {gained} ({wording.span(low, high)}), which {verdict}."


def blocks(state: State, evidence: Evidence, figures: Collection[str]) -> Iterator[str]:
    yield from evidence.narrative.blocks("Results")
    yield "### Progress"
    yield pictures({"progress.svg": "Each trial's score, and the lineage of ideas"}, _caption(state))
    yield from _test(state, evidence)
    if state.best:
        yield from _references(state, state.best, evidence)
        yield from _keeps(state, evidence)
    if "size.svg" in figures:
        yield "### Score against size"
        yield pictures(
            {"size.svg": "Each trial's score against its size"},
            plain(f"Each trial's {state.goal.score} against its size, in {state.goal.size}.")
            + " The line joins the keeps in the order in which they were made, and a number names a keep's trial."
            + " Trials with far worse scores are left out.",
        )
    if state.keeps[1:]:
        yield from _candidates(state, evidence)
    for name, exhibit in evidence.exhibits.items():
        yield f"### {plain(exhibit.title)}"
        if name in figures:
            yield pictures(
                {name: exhibit.title}, sentence(f"{exhibit.title}, in {' against '.join(exhibit.axes[::-1])}")
            )
        for name, text in exhibit.texts.items():
            yield f"{plain(name)}:"
            yield verbatim(text)


def _caption(state: State) -> str:
    audits = ", with the validation audit of each keep" if state.goal.validation else ""
    caption = f"**a**, Each trial's score and the running best{audits}. "
    verdicts = [trial.verdict for trial in state.trials]
    if any(verdict.estimated for verdict in verdicts):
        caption += "A hollow circle lost so clearly on part of the data that its full score is only estimated. "
    if any(verdict.ground == "noise" for verdict in verdicts):
        caption += "A discard can lie on the good side of the line, by no more than noise explains. "
    if any(verdict.ground == "final" for verdict in verdicts):
        caption += "An idea that scored better was still discarded if the final model did not gain from it. "
    return caption + "**b**, The lineage: each row is an idea, with the trials that were written from it."


def _scoreboard(state: State, evidence: Evidence, last: str, rows: list[tuple[Trial, str]]) -> str:
    goal, number = state.goal, evidence.number
    audit = [goal.validation] if goal.validation else []
    header = ["Trial", "Idea", goal.score, *audit, goal.size, last]
    cells = [
        [t.number, t.idea.title, number(t.score), *(number(t.verdict.validation) for _ in audit), t.verdict.size, text]
        for t, text in rows
    ]
    return table(header, cells, right=[0, *range(2, len(header) - 1)])


def _keeps(state: State, evidence: Evidence) -> Iterator[str]:
    yield "### What was kept"
    yield _scoreboard(state, evidence, "Verdict", [(trial, trial.verdict.reason) for trial in state.keeps])
    if any(trial.verdict.uncertainty for trial in state.keeps):
        yield (
            "A verdict gives the gain ± one standard error over the repeats that decided it, "
            "so it need not equal the difference between two scores in this table."
        )


def _references(state: State, best: Trial, evidence: Evidence) -> Iterator[str]:
    references, number = evidence.references, evidence.number
    goal, baseline, ours = state.goal, state.keeps[0], best.verdict.validation
    yield "### Comparison on the validation split"
    rows = list(references.items())
    if baseline is not best and baseline.verdict.validation is not None:
        rows.append((f"The baseline, trial {baseline.number}", baseline.verdict.validation))
    if ours is not None:
        cells = [(name, number(score), wording.compared(goal, ours, score)) for name, score in rows]
        cells.append((f"The best, trial {best.number}", number(ours), ""))
        yield table(["Method", goal.validation or goal.score, "The best is"], cells, right=[1, 2])
    if references:
        yield "A reference method brings its own model, so the gap to it is not due to the idea alone."
    if goal.validation and not baseline.verdict.scores:
        yield plain(
            f"These scores share one validation split. The best idea's {goal.score} of {number(best.score)} is "
            "optimistic, since the search selected on it; it can still look worse than validation, as each fold is "
            "fitted on fewer rows. The validation rows are among those that judged the ideas. "
            "Only the test split is independent of the search."
        )
    else:
        yield plain(
            f"The best idea's {goal.score} of {number(best.score)} is optimistic, since the search selected on it. "
            "Only a test split is independent of the search."
        )


def _test(state: State, evidence: Evidence) -> Iterator[str]:
    yield "### Test result"
    if not state.tests:
        yield "There is no test result: this run has not opened a test split."
        return
    for test in state.tests:
        yield from _opening(state, test, evidence)


def _opening(state: State, test: Tested, evidence: Evidence) -> Iterator[str]:
    metric, details, found = state.goal.test, dict(test.details), estimates(test)
    rows, fitted = details.pop("test_rows", None), details.pop("fitted_rows", None)
    on = f" on {count(rows, 'test row')}" if isinstance(rows, int) else " on the test split"
    on += f", after fitting on {fitted:,}" if isinstance(fitted, int) else ""
    on += "" if found else f": {metric} {evidence.number(test.score)}"
    times = "once" if test.opening == 2 else count(test.opening - 1, "time")
    before = f" The workspace's runs had opened this split {times} before."
    yield plain(f"hillstep scored {wording.named(state.by_number[test.trial])},{on}.{before * (test.opening > 1)}")
    cells = []
    for name, (of_baseline, model) in MODELS.items():
        if each := found.get(name):
            idea = "The baseline" if of_baseline else f"Trial {test.trial}"
            scores = evidence.number(each.score), wording.span(each.low, each.high)
            cells.append([idea, model, *scores, *(gain(state.goal, each) or ("", ""))])
    if cells:
        gained = any(row[4] for row in cells)
        header = ["Idea", "Model", metric, "95% interval"] + ["What the idea gained", "95% interval"] * gained
        yield table(header, [row[: len(header)] for row in cells], right=range(2, 6))
        yield plain(
            "The search model scored every trial. The final model is the one that predicts, and a gap between the "
            "two is not the idea's doing. "
            + "A gain is over the baseline with the same model on the same rows, and above zero is better. " * gained
            + evidence.units
        )
    points = [("No research", text)] if (text := against_no_research(state, test, evidence)) else []
    if final := details.pop("final_model", None):
        points.append(("Final model", str(final)))
    if isinstance(details.get("interval_coverage"), float):
        kind, share = "sets of classes" if "set_size" in details else "intervals", details.pop("interval_coverage")
        points.append(("Coverage", f"Its 90% {kind} held the label of {share:.1%} of the test rows"))
    if note := details.pop("note", None):
        points.append(("Note", str(note)))
    if (confinement := details.pop("confinement", "landlock")) != "landlock":
        points.append(("Confinement", f"The kernel did not confine the test ({confinement})"))
    formula = {key: details.pop(key) for key in list(details) if key.startswith("formula")}
    details.pop(metric, None)
    if details:
        others = (f"{key} {evidence.number(v) if isinstance(v, float) else v}" for key, v in details.items())
        points.append(("Also measured", "; ".join(others) + ". Test scores are the search model's" * bool(cells)))
    yield bullets(f"**{label}.** {sentence(text)}" for label, text in points)
    if formula:
        yield from _formula(test, formula, evidence)


def formula_figure(test: Tested) -> str:
    return f"formula-{test.split[:8]}-{test.opening}.svg"


def _formula(test: Tested, details: dict[str, Any], evidence: Evidence) -> Iterator[str]:
    text, legend = details["formula"], details["formula_legend"]
    if "formula_accuracy" in details:
        score = f"It classifies {details['formula_accuracy']:.1%} of the test rows rightly"
    else:
        score = f"Its mean absolute error on the test rows is {evidence.number(details['formula_mae'])}"
    caption = f"A short formula, found on the training and validation rows. It is no part of the final model. {score}."
    yield pictures({formula_figure(test): text}, plain(caption + f" Here {legend}." * bool(legend)))
    yield verbatim(text, "python")


def _candidates(state: State, evidence: Evidence) -> Iterator[str]:
    yield "### Candidates"
    yield (
        "These keeps trade the validation score against size. Choosing among them by that score makes it optimistic "
        "too. `hillstep show N` prints a trial, and `hillstep restore N` brings its files back."
    )
    yield _scoreboard(state, evidence, "Offered as", trade_offs(state))


def trade_offs(state: State) -> list[tuple[Trial, str]]:
    """Two to four keeps, where the run has two, smallest first, each with the reason that it is offered."""
    if state.best is None:
        return []

    def error(trial: Trial) -> float:
        validation = trial.verdict.validation
        return -state.goal.advantage(trial.score if validation is None else validation, 0)

    def size(trial: Trial) -> int:
        return trial.verdict.size or 0

    front: list[Trial] = []  # those that no other keep beats on both counts
    for trial in sorted(state.keeps, key=lambda trial: (size(trial), error(trial), -trial.number)):
        if not front or error(trial) < error(front[-1]):
            front.append(trial)
    smallest, ablest = front[0], front[-1]

    def distance_from_ideal(trial: Trial) -> float:
        excess_size = (size(trial) - size(smallest)) / (size(ablest) - size(smallest))
        return excess_size + (error(trial) - error(ablest)) / (error(smallest) - error(ablest))

    picks = [(state.best, "the run's best"), (ablest, "best on validation"), (smallest, "smallest")]
    if between := front[1:-1]:
        picks.append((min(between, key=distance_from_ideal), "best compromise"))
    if all(trial is state.best for trial, _ in picks) and state.keeps[1:]:
        picks.append((min(state.keeps[:-1], key=error), "runner-up on validation"))
    chosen = sorted({trial.number: trial for trial, _ in picks}.values(), key=lambda trial: (size(trial), error(trial)))
    return [(trial, "; ".join(why for pick, why in picks if pick is trial)) for trial in chosen]
