"""The report's Results: the figure, the keeps, the references, the test, the candidates and the task's exhibits."""

from collections.abc import Iterator

from hillstep.loop.state import State, Trial
from hillstep.report import candidates, figure, wording
from hillstep.report.evidence import Evidence
from hillstep.report.markup import plain, table, verbatim
from hillstep.text import number


def blocks(state: State, evidence: Evidence) -> Iterator[str]:
    yield from evidence.narrative.blocks("Results")
    yield f"![Each trial's score, and the lineage of ideas]({figure.PROGRESS})"
    yield _caption(state)
    if state.best:
        yield from _keeps(state)
        yield from _references(state, state.best, evidence.references)
    yield from _test(state)
    if state.keeps[1:]:
        yield from _candidates(state)
    for image, exhibit in evidence.exhibits.items():
        yield f"### {plain(exhibit.title)}"
        if exhibit.curves:
            yield f"![{plain(exhibit.title)}]({image})"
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
    return caption + "**b**, The lineage: each row is an idea, with the trials that were written from it."


def _scoreboard(state: State, last: str, rows: list[tuple[Trial, str]]) -> str:
    goal = state.goal
    audit = [goal.validation] if goal.validation else []
    header = ["Trial", "Idea", goal.score, *audit, goal.size, last]
    cells = [
        [t.number, t.idea.title, number(t.score), *(number(t.verdict.validation) for _ in audit), t.verdict.size, text]
        for t, text in rows
    ]
    return table(header, cells, right=[0, *range(2, len(header) - 1)])


def _keeps(state: State) -> Iterator[str]:
    yield "### What was kept"
    yield _scoreboard(state, "Verdict", [(trial, trial.verdict.reason) for trial in state.keeps])
    if any(trial.verdict.uncertainty for trial in state.keeps):
        yield (
            "A verdict gives the gain ± one standard error over the repeats that decided it, "
            "so it need not equal the difference between two scores in this table."
        )


def _references(state: State, best: Trial, references: dict[str, float]) -> Iterator[str]:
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
            "fitted on fewer rows. Validation is a fairer guide, though the researcher saw it at each keep and it "
            "can stop the run. Only the test split is independent of the search."
        )
    else:
        yield plain(
            f"The best idea's {goal.score} of {number(best.score)} is optimistic, since the search selected on it. "
            "Only a test split is independent of the search."
        )


def _test(state: State) -> Iterator[str]:
    yield "### Test result"
    if not state.tests:
        yield "There is no test result: this run has not opened a test split."
        return
    rows = []
    for test in state.tests:
        details = {key: value for key, value in test.details.items() if key != state.goal.test}
        more = "; ".join(f"{key} {number(v) if isinstance(v, float) else v}" for key, v in details.items())
        rows.append([test.trial, state.by_number[test.trial].idea.title, number(test.score), test.opening, more])
    yield table(["Trial", "Idea", state.goal.test, "Opening", "Details"], rows, right=[0, 2, 3])
    yield "Openings of one test split are counted across the workspace's runs."


def _candidates(state: State) -> Iterator[str]:
    yield "### Candidates"
    yield (
        "These keeps trade the validation score against size. Choosing among them by that score makes it optimistic "
        "too. `hillstep show N` prints a trial, and `hillstep restore N` brings its files back."
    )
    yield _scoreboard(state, "Offered as", candidates.choose(state))
