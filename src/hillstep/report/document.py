"""The report as Markdown. Each section yields its blocks, and all text from outside goes through `markup`."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from hillstep import config
from hillstep.loop import authors
from hillstep.loop.events import Tested
from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.report import checks, diagnostics, guards, lineage, methods, results, trials, wording
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, plain, quote, sentence, table
from hillstep.text import count, one_line

TRIALS = "Every trial"


def title(run: Run) -> str:
    return one_line(f"Report on run {run.name}")


def sections(run: Run, evidence: Evidence, figures: Collection[str]) -> dict[str, str]:
    """By heading. The page sets out the trials in a way of its own, so they are left to `compose`."""
    blocks = {
        "Summary": _summary(run.state, evidence),
        "Introduction": _introduction(run.state, evidence),
        "Results": results.blocks(run.state, evidence, figures),
        "Errors": diagnostics.errors(run.state, evidence, figures),
        "Features": diagnostics.features(evidence, figures),
        "Guards": guards.blocks(run),
        "Calibration": guards.calibrations(run.state),
        "Agents": _agents(run.state),
        "Conclusion": _conclusion(run.state, evidence),
        "Methods": methods.blocks(run, evidence),
        "Data and model": _data(run.state),
        "Integrity checks": _integrity(evidence),
        "Provenance": _provenance(run),
    }
    return {heading: text for heading, section in blocks.items() if (text := "\n\n".join(filter(None, section)))}


def compose(run: Run, evidence: Evidence, texts: Mapping[str, str]) -> str:
    texts = {**texts, TRIALS: "\n\n".join(filter(None, trials.blocks(run.state, evidence)))}
    parts = [f"## {heading}\n\n{text}" for heading, text in texts.items() if text]
    return "\n\n".join([f"# {plain(title(run))}", *parts]) + "\n"


def _summary(state: State, evidence: Evidence) -> Iterator[str]:
    goal, best, number = state.goal, state.best, evidence.number
    points = []
    if best:
        baseline, validation = state.keeps[0], best.verdict.validation
        lead = "The best idea is" if best is not baseline else "No idea has beaten the baseline,"
        yield f"**{plain(f'{lead} {wording.named(best)}.')}** {plain(evidence.units)}".rstrip()
        if origin := evidence.origin:
            points.append(("Baseline", f"It is {origin.name}. {origin.search}"))
        score = f"{goal.score} {number(best.score)} with {best.verdict.size} {goal.size}"
        if best is not baseline:
            score += f", {wording.compared(goal, best.score, baseline.score)} than the baseline's "
            score += f"{number(baseline.score)} with {baseline.verdict.size}"
        points.append(("Score", f"{score}. The search selected on this score, so it is optimistic"))
        if goal.validation and validation is not None:
            rivals = {"the baseline": None if best is baseline else baseline.verdict.validation}
            if references := evidence.references:  # the table has the weaker ones
                strongest = max(references, key=lambda name: goal.advantage(references[name], 0))
                rivals[f"the strongest reference, “{strongest}”"] = references[strongest]
            against = [f"{wording.compared(goal, validation, s)} than {n}" for n, s in rivals.items() if s is not None]
            text = ", ".join(filter(None, [f"{goal.validation} {number(validation)}", " and ".join(against)]))
            points.append(("Validation", text))
    else:
        yield f"**There is no result: {'every trial crashed' if state.trials else 'no trial has finished'}.**"
        if state.trials:
            points.append(("Last crash", state.trials[-1].verdict.reason))
    tests = " ".join(_tested(state, test, evidence) for test in state.tests)
    points += [("Test", tests or "None: the run has not opened a test split"), ("Search", _tally(state, evidence))]
    if flagged := [f"“{check.claim}” ({check.outcome})" for check in evidence.checks if check.outcome != checks.PASSED]:
        points.append(("Integrity", f"These checks did not pass: {', '.join(flagged)}"))
    else:
        points.append(("Integrity", f"All {len(evidence.checks)} checks passed"))
    if state.started.warnings:
        points.append(("Data", f"See {count(len(state.started.warnings), 'warning')} below"))
    points += [("Not in this report", gap) for gap in evidence.gaps]
    yield bullets(f"**{label}.** {sentence(text)}" for label, text in points)


def _tested(state: State, test: Tested, evidence: Evidence) -> str:
    def result(model: str, score: float) -> str:
        text = evidence.number(score)
        if each := estimates.get(model):
            text += f" (95% interval {wording.span(each.low, each.high)})"
            if gain := results.gain(state.goal, each):
                text += f", a gain over the baseline of {gain[0]} ({gain[1]})"
        return text

    estimates = results.estimates(test)
    text = f"Trial {test.trial} has {state.goal.test} {result('search', test.score)}"
    if final := estimates.get("final"):
        text = f"With the search model, {text[0].lower()}{text[1:]}. With the final model it has "
        text += result("final", final.score)
    return f"{text}. {results.against_no_research(state, test, evidence)}".rstrip()


def _tally(state: State, evidence: Evidence) -> str:
    statuses = Counter(trial.verdict.status for trial in state.trials)
    words = {"keep": "kept", "discard": "discarded", "crash": "crashed"}
    tally = ", ".join(f"{statuses[status]:,} {word}" for status, word in words.items())
    waiting = f" Still without a verdict: {wording.trials(list(state.in_flight))}." if state.in_flight else ""
    return f"{count(len(state.trials), 'trial')}: {tally}.{waiting} {evidence.ending}"


def _introduction(state: State, evidence: Evidence) -> Iterator[str]:
    goal = state.goal
    yield plain(evidence.description)
    yield from evidence.narrative.blocks("Introduction") or [
        plain(
            f"A researcher proposed ideas, each with a hypothesis, in search of a "
            f"{'lower' if goal.minimize else 'higher'} {goal.score}. hillstep committed each idea, scored it, and "
            "kept or discarded it by a fixed rule."
        )
    ]


def _data(state: State) -> Iterator[str]:
    yield bullets(f"**{plain(label)}.** {plain(fact)}" for label, fact in state.started.facts.items())
    if state.started.warnings:
        yield "Warnings from checking the data:"
        yield bullets(map(plain, state.started.warnings))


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
    yield from (narrative := evidence.narrative.blocks("Conclusion"))
    if best := state.best:
        yield "### The best idea" if narrative else ""
        yield plain(f"The run's result is {wording.named(best)}, at commit {best.idea.commit[:12]}. Its hypothesis:")
        yield quote(trials.hypothesis(best, evidence))
        if earlier := lineage.ancestry(state)[1:]:
            yield f"It builds on {wording.trials(earlier)}. A keep shows that a change helped, and not why."
        yield f"`hillstep show {best.number}` prints the idea, with its verdict and its change."


def _integrity(evidence: Evidence) -> Iterator[str]:
    yield table(["Check", "Outcome", "Finding"], [(c.claim, c.outcome, c.detail) for c in evidence.checks])
    yield "These cover what went through hillstep. They cannot show that no one opened the test data by other means."


def _provenance(run: Run) -> Iterator[str]:
    state = run.state
    harnesses = {"Versions": state.started.harness}
    if state.upgrades:
        harnesses = {"Versions at the start": state.started.harness, "After the last upgrade": state.harness}
    for label, harness in harnesses.items():
        yield plain(f"{label}: {methods.versions(harness)}; hillstep's code {harness.code[:12]}.")
    fingerprints = [*state.started.inputs.items(), *dict.fromkeys(("The test split", t.split) for t in state.tests)]
    if fingerprints:
        yield table(["Input", "Fingerprint"], fingerprints)
    yield "The settings that were fixed for the run:"
    # A report gets published, and what is set in a child's environment may be a key.
    settings = {key: value for key, value in config.frozen(run.config).items() if "env" not in key.split(".")}
    yield table(["Setting", "Value"], [item for item in settings.items() if item[1] not in (None, "", [])])
