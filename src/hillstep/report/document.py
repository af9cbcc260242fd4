"""The report as Markdown. Each section yields its blocks, and all text from outside goes through `markup`."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from hillstep import config
from hillstep.errors import UserError
from hillstep.loop import authors, idea, verdict
from hillstep.loop.run import Run
from hillstep.loop.state import State, Trial
from hillstep.report import checks, guards, lineage, results, wording
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, plain, quote, sentence, table
from hillstep.text import count, number, one_line

LONG_RUN = 40  # trials, past which those that were not kept get one line each
BRIEF_HYPOTHESIS = 240  # characters in such a line


def title(run: Run) -> str:
    return one_line(f"Report on run {run.name}")


def compose(run: Run, evidence: Evidence) -> str:
    sections = {
        "Summary": _summary(run.state, evidence),
        "Introduction": _introduction(run, evidence),
        "Data and model": _data(run.state),
        "Protocol": _protocol(run, evidence),
        "Results": results.blocks(run.state, evidence),
        "Guards": guards.blocks(run),
        "Calibration": guards.calibrations(run.state),
        "Agents": _agents(run.state),
        "Conclusion": _conclusion(run.state, evidence),
        "Integrity checks": _integrity(evidence),
        "Every trial": _trials(run.state, evidence),
        "Provenance": _provenance(run),
    }
    blocks = [f"# {plain(title(run))}"]
    for heading, section in sections.items():
        if content := list(filter(None, section)):
            blocks += [f"## {heading}", *content]
    return "\n\n".join(blocks) + "\n"


def _summary(state: State, evidence: Evidence) -> Iterator[str]:
    goal, best = state.goal, state.best
    points = []
    if best:
        baseline, validation = state.keeps[0], best.verdict.validation
        lead = "The best idea is" if best is not baseline else "No idea has beaten the baseline,"
        yield f"**{plain(f'{lead} {wording.named(best)}.')}**"
        score = f"{goal.score} {number(best.score)} with {best.verdict.size} {goal.size}"
        if best is not baseline:
            score += f", {wording.compared(goal, best.score, baseline.score)} than the baseline's "
            score += f"{number(baseline.score)} with {baseline.verdict.size}"
        points.append(("Score", f"{score}. The search selected on this score, so it is optimistic"))
        if goal.validation and validation is not None:
            against = [f"{wording.compared(goal, validation, s)} than “{n}”" for n, s in evidence.references.items()]
            points.append(("Validation", ", ".join([f"{goal.validation} {number(validation)}", *against])))
    else:
        yield f"**There is no result: {'every trial crashed' if state.trials else 'no trial has finished'}.**"
        if state.trials:
            points.append(("Last crash", state.trials[-1].verdict.reason))
    tests = "; ".join(f"{goal.test} {number(test.score)} for trial {test.trial}" for test in state.tests)
    points += [("Test", tests or "None: the run has not opened a test split"), ("Search", _tally(state, evidence))]
    if flagged := [f"“{check.claim}” ({check.outcome})" for check in evidence.checks if check.outcome != checks.PASSED]:
        points.append(("Integrity", f"These checks did not pass: {', '.join(flagged)}"))
    else:
        points.append(("Integrity", f"All {len(evidence.checks)} checks passed"))
    if state.started.warnings:
        points.append(("Data", f"See {count(len(state.started.warnings), 'warning')} below"))
    points += [("Not in this report", gap) for gap in evidence.gaps]
    yield bullets(f"**{label}.** {sentence(text)}" for label, text in points)


def _tally(state: State, evidence: Evidence) -> str:
    statuses = Counter(trial.verdict.status for trial in state.trials)
    words = {"keep": "kept", "discard": "discarded", "crash": "crashed"}
    tally = ", ".join(f"{statuses[status]:,} {word}" for status, word in words.items())
    waiting = f" Still without a verdict: {wording.trials(list(state.in_flight))}." if state.in_flight else ""
    return f"{count(len(state.trials), 'trial')}: {tally}.{waiting} {evidence.ending}"


def _introduction(run: Run, evidence: Evidence) -> Iterator[str]:
    goal = run.state.goal
    try:
        yield plain(run.description)
    except UserError:  # the task no longer loads, which the first integrity check reports
        yield plain(f"The task is {run.state.started.task_name}.")
    yield plain(
        f"A researcher proposed ideas, each with a hypothesis, in search of a {'lower' if goal.minimize else 'higher'} "
        f"{goal.score}. hillstep committed each idea, scored it, and kept or discarded it by a fixed rule."
    )
    yield from evidence.narrative.blocks("Introduction")


def _data(state: State) -> Iterator[str]:
    yield bullets(f"**{plain(label)}.** {plain(fact)}" for label, fact in state.started.facts.items())
    if state.started.warnings:
        yield "Warnings from checking the data:"
        yield bullets(map(plain, state.started.warnings))


def _protocol(run: Run, evidence: Evidence) -> Iterator[str]:
    state = run.state
    yield plain(_rule(run))
    points = [("Stopping", evidence.ending)]
    if trials := state.trials:
        writers = Counter(trial.idea.author for trial in trials)
        minutes = sum(trial.verdict.seconds for trial in trials) / 60
        period = f"From {_date(trials[0].idea.time)} to {_date(trials[-1].finished)} UTC"
        points += [
            ("Ideas by", ", ".join(f"{name} ({count(made, 'trial')})" for name, made in writers.most_common())),
            ("Time", f"{period}, with {minutes:,.1f} minutes of evaluation"),
        ]
    yield bullets(f"**{label}.** {sentence(text)}" for label, text in points)


def _rule(run: Run) -> str:
    state, settings = run.state, run.config["autoresearch"]
    rule = (
        f"An idea is kept if its {state.goal.score} beats the best's by more than noise explains, or if it has at "
        f"least {1 - verdict.SIMPLER:.0%} fewer {state.goal.size} and trails the best score ever seen by no more than "
        f"one standard error and {verdict.TOLERANCE:.1%}."
    )
    paired = not state.keeps[0].verdict.scores if state.keeps else bool(state.goal.validation)
    if paired:
        method = "The two are compared loss by loss on the same folds, and a gain must hold again on fresh seeds"
    else:
        given = settings["noise"] is not None
        method = f"Noise is {'the value set in the config' if given else 'measured by repeating the baseline'}"
        method += ", and a gain that noise could touch must hold again on a fresh seed" if settings["confirm"] else ""
    veto = "; validation audits each keep, and vetoes a large gain of which it shows next to nothing"
    return f"{rule} {method}{veto if state.goal.validation and paired else ''}."


def _agents(state: State) -> Iterator[str]:
    if authors.used_agents(state):
        header, rows = authors.table(state)
        yield table(header, rows, right=range(1, len(header)))
        yield (
            "A turn is one request for an idea. One that failed, or met an outage of the agent's service, made no "
            "trial. An idea is caught when it leaks labels, reaches for them or tampers with its scoring. Tokens and "
            "cost are as each tool reported them. Agents met different bests, so their keeps do not rank them."
        )


def _conclusion(state: State, evidence: Evidence) -> Iterator[str]:
    if best := state.best:
        yield plain(f"The run's result is {wording.named(best)}, at commit {best.idea.commit[:12]}. Its hypothesis:")
        yield quote(_hypothesis(best, evidence))
        if earlier := lineage.ancestry(state)[1:]:
            yield f"It builds on {wording.trials(earlier)}. A keep shows that a change helped, and not why."
        yield f"`hillstep show {best.number}` prints the idea, with its verdict and its change."
    yield from evidence.narrative.blocks("Conclusion")


def _integrity(evidence: Evidence) -> Iterator[str]:
    yield table(["Check", "Outcome", "Finding"], [(c.claim, c.outcome, c.detail) for c in evidence.checks])
    yield "These cover what went through hillstep. They cannot show that no one opened the test data by other means."


def _trials(state: State, evidence: Evidence) -> Iterator[str]:
    trials = sorted(state.trials, key=lambda trial: trial.number)
    if not trials:
        return
    long = len(trials) > LONG_RUN
    yield "Each hypothesis is quoted from the trial's own commit, which was made before the trial was scored."
    for trial in trials:
        if trial.kept or not long:
            yield from _trial(state, trial, evidence)
    if long and (others := [trial for trial in trials if not trial.kept]):
        yield "### Trials that were not kept"
        yield "Long texts are cut short here. `hillstep show N` prints a trial in full."
        rows = [
            (
                trial.number,
                trial.idea.parent,
                trial.idea.title,
                one_line(_hypothesis(trial, evidence), BRIEF_HYPOTHESIS),
                wording.score(trial),
                one_line(f"crash: {trial.verdict.reason}", 120)
                if trial.verdict.score is None
                else trial.verdict.ground,
            )
            for trial in others
        ]
        yield table(["Trial", "From", "Idea", "Hypothesis", state.goal.score, "Verdict"], rows, right=[0, 1, 4])


def _trial(state: State, trial: Trial, evidence: Evidence) -> Iterator[str]:
    goal, result = state.goal, trial.verdict
    yield f"### {plain(f'Trial {trial.number}: {trial.idea.title}')}"
    facts = [
        result.score is not None and f"{goal.score} {wording.score(trial)}",
        goal.validation and result.validation is not None and f"{goal.validation} {number(result.validation)}",
        result.size is not None and f"{result.size} {goal.size}",
        trial.idea.parent and f"from trial {trial.idea.parent} ({trial.change})",
        f"commit {trial.idea.commit[:12]}",
    ]
    yield f"**{plain(result.status.title())}:** {sentence(result.reason)}"
    yield plain(" · ".join(str(fact) for fact in facts if fact))
    yield quote(_hypothesis(trial, evidence))


def _hypothesis(trial: Trial, evidence: Evidence) -> str:
    if notes := evidence.notes.get(trial.number):
        return notes.sections.get(idea.HYPOTHESIS, "")
    return f"(The commit cannot be read. From the journal:) {trial.idea.hypothesis}"


def _provenance(run: Run) -> Iterator[str]:
    state = run.state
    harnesses = {"Versions": state.started.harness}
    if state.upgrades:
        harnesses = {"Versions at the start": state.started.harness, "After the last upgrade": state.harness}
    for label, harness in harnesses.items():
        versions = ", ".join(f"{name} {version}" for name, version in harness.versions.items())
        yield plain(f"{label}: {versions}; hillstep's code {harness.code[:12]}.")
    fingerprints = [*state.started.inputs.items(), *dict.fromkeys(("The test split", t.split) for t in state.tests)]
    if fingerprints:
        yield table(["Input", "Fingerprint"], fingerprints)
    yield "The settings that were fixed for the run:"
    # A report gets published, and what is set in a child's environment may be a key.
    settings = {key: value for key, value in config.frozen(run.config).items() if "env" not in key.split(".")}
    yield table(["Setting", "Value"], [item for item in settings.items() if item[1] not in (None, "", [])])


def _date(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
