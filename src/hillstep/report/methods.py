"""The report's Methods: a paragraph that a paper could take as it stands, and how the search went."""

from collections import Counter
from collections.abc import Iterator

from hillstep.loop import verdict
from hillstep.loop.events import Harness
from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.report import wording
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, plain, sentence
from hillstep.text import count, one_line

FINGERPRINTS = 6  # the rest are left to the table under Provenance


def blocks(run: Run, evidence: Evidence) -> Iterator[str]:
    state = run.state
    sentences = [*_search(state, evidence), _rule(run), *_test(state), *_hardware(state), *_software(state)]
    yield " ".join(map(plain, sentences))
    points = [("Stopping", evidence.ending)]
    if trials := state.trials:
        writers = Counter(trial.idea.author for trial in trials)
        minutes = sum(trial.verdict.seconds for trial in trials) / 60
        period = f"From {wording.date(min(t.idea.time for t in trials))} to {wording.date(trials[-1].finished)} UTC"
        points += [
            ("Ideas by", ", ".join(f"{name} ({count(made, 'trial')})" for name, made in writers.most_common())),
            ("Time", f"{period}, with {minutes:,.1f} minutes of evaluation"),
        ]
    yield bullets(f"**{label}.** {sentence(text)}" for label, text in points)


def versions(harness: Harness) -> str:
    return ", ".join(f"{name} {version}" for name, version in harness.versions.items())


def _search(state: State, evidence: Evidence) -> Iterator[str]:
    """Tasks word their own facts. Those under the usual labels are taken in."""
    tried, facts = f"{count(len(state.trials), 'idea')} and kept {len(state.keeps):,}", state.started.facts
    yield f"A search with hillstep scored {tried}, the baseline included."
    if origin := evidence.origin:
        yield f"The baseline is {origin.name}, where its title is “{origin.title}”. {origin.search}"
    leads = {"Data": "Data:", "Splits": "The splits hold", "Model": "The model is", "Score": "Ideas are scored by"}
    leads |= {"Related data": "Related data:"}
    for label, lead in leads.items():
        if label in facts:
            # Only a fact that opens with a figure or a call is known to read on from a lead.
            fact = one_line(facts[label]).removesuffix(".")
            reads_on = fact[:1].isdigit() or "(" in fact.partition(" ")[0]
            yield f"{lead if reads_on else f'{label}:'} {fact}."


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
        method = f"Noise is {'the value set in the config' if given else 'measured by repeating each idea'}"
        if state.best and state.best.verdict.against and state.best.verdict.unbiased:
            method += ". A gain must hold on fresh seeds, and a keep's score comes from further runs after that"
    veto = "; validation audits each keep, and vetoes a large gain of which it shows next to nothing"
    return f"{rule} {method}{veto if state.goal.validation and paired else ''}."


def _test(state: State) -> Iterator[str]:
    if not state.tests:
        yield "No test split has been opened."
        return
    times = "once," if len(state.tests) == 1 else f"{len(state.tests)} times, first"
    yield f"The run opened the test split {times} after {count(state.tests[0].trials_before, 'trial')}."
    if final := state.tests[-1].details.get("final_model"):
        yield f"The final model was chosen without it: {str(final).removesuffix('.')}."
    if state.tests[-1].estimates:
        yield "Intervals on test scores are 95%, from a bootstrap that is paired for the differences."


def _hardware(state: State) -> Iterator[str]:
    """Without the hosts' names, since a report is sent out."""
    devices = Counter(device for trial in state.trials if (device := trial.verdict.hardware.get("device")))
    if devices:
        named = [f"{device} ({count(trials, 'trial')})" for device, trials in devices.most_common()]
        yield f"Trials ran on {'; '.join(named)}."


def _software(state: State) -> Iterator[str]:
    upgraded = f", after {count(len(state.upgrades), 'upgrade')} during the run" if state.upgrades else ""
    yield f"The software was {versions(state.harness)} (hillstep's code {state.harness.code[:12]}{upgraded})."
    inputs = [f"{name} {fingerprint[:12]}" for name, fingerprint in state.started.inputs.items()]
    tested = [f"the test split {split[:12]}" for split in dict.fromkeys(test.split for test in state.tests)]
    more = [f"{len(inputs) - FINGERPRINTS:,} more under Provenance"] if inputs[FINGERPRINTS:] else []
    if named := inputs[:FINGERPRINTS] + tested + more:
        yield f"Fingerprints of the data: {'; '.join(named)}."
