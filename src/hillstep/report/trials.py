"""Every trial with its hypothesis and its diff: as Markdown, and as a list for the page whose entries open."""

from collections.abc import Iterator
from html import escape

from hillstep.loop import findings
from hillstep.loop.state import State, Trial
from hillstep.report import changes
from hillstep.report.evidence import Evidence
from hillstep.report.markup import bullets, paragraphs, plain, quote, sentence, table, verbatim
from hillstep.text import one_line, printable

LONG_RUN = 40  # trials, past which those that were not kept have only their line of the table in Markdown
BRIEF_HYPOTHESIS = 240  # characters in such a line
PAGEFUL = 100  # a longer list is folded into parts
_ORIGIN = "Each hypothesis is quoted from the trial's own commit, which was made before the trial was scored."


def hypothesis(trial: Trial, evidence: Evidence) -> str:
    if change := evidence.changes.get(trial.number):
        return change.hypothesis
    return trial.idea.hypothesis  # the journal has its start


def blocks(state: State, evidence: Evidence) -> Iterator[str]:
    trials = sorted(state.trials, key=lambda trial: trial.number)
    if not trials:
        return
    long = len(trials) > LONG_RUN
    yield _table(state, trials, evidence, long)
    yield f"{_ORIGIN} {_limits(state, evidence, '`hillstep show N`')} Only report.html has the diffs of discards."
    for trial in trials:
        if trial.kept or not long:
            yield f"### {plain(f'Trial {trial.number}: {trial.idea.title}')}"
            yield f"**{plain(trial.verdict.status.title())}:** {sentence(trial.verdict.reason)}"
            yield plain(_facts(state, trial, evidence))
            yield quote(hypothesis(trial, evidence))
            yield bullets(map(plain, _effects(trial, evidence)))
            if trial.kept and (diff := _diff(trial, evidence)):
                yield f"<details><summary>Diff</summary>\n\n{verbatim(diff, 'diff')}\n\n</details>"


def _table(state: State, trials: list[Trial], evidence: Evidence, long: bool) -> str:
    def row(trial: Trial) -> list[object]:
        result, idea = trial.verdict, trial.idea
        verdict = f"{result.status}: {one_line(result.reason, 120) if result.score is None else result.ground}"
        why = [one_line(hypothesis(trial, evidence), BRIEF_HYPOTHESIS)] if long else []
        return [trial.number, idea.parent, idea.title, evidence.score(trial), result.size, verdict, *why]

    header = ["Trial", "From", "Idea", state.goal.score, state.goal.size, "Verdict", *["Hypothesis"] * long]
    return table(header, map(row, trials), right=[0, 1, 3, 4])


def html(state: State, evidence: Evidence) -> str:
    trials = sorted(state.trials, key=lambda trial: trial.number)
    entries = [_entry(state, trial, evidence) for trial in trials]
    if len(trials) > PAGEFUL:
        size = PAGEFUL if len(trials) <= 20 * PAGEFUL else 5 * PAGEFUL
        entries = [_part(trials[at : at + size], entries[at : at + size]) for at in range(0, len(trials), size)]
    head = f"<span>Trial</span><span>Verdict</span><span>Idea</span><span>{escape(state.goal.score)}</span>"
    return (
        f"<p>{_ORIGIN} {_limits(state, evidence, '<code>hillstep show N</code>')} Open a trial to read it.</p>\n"
        f'<div class="trials"><div class="columns">{head}</div>\n{"".join(entries)}</div>\n'
    )


def _part(trials: list[Trial], entries: list[str]) -> str:
    first, last, kept = trials[0].number, trials[-1].number, sum(trial.kept for trial in trials)
    summary = f"<summary>Trials {first:,} to {last:,} <small>{kept:,} kept</small></summary>"
    return f'<details class="part" id="from-{first}">{summary}\n{"".join(entries)}</details>\n'


def _entry(state: State, trial: Trial, evidence: Evidence) -> str:
    status = escape(trial.verdict.status)
    word = "leak" if trial.verdict.ground == "leak" else trial.verdict.status  # whose score would mislead
    cells = [str(trial.number), word, one_line(trial.idea.title), evidence.score(trial)]
    body = [f"<p>{_text(trial.verdict.reason)}</p>"]
    if trial.number in evidence.changes:
        body.append(f"<p><small>{_text(_facts(state, trial, evidence))}</small></p>")
    body.append(
        f"<blockquote>{''.join(f'<p>{escape(p)}</p>' for p in paragraphs(hypothesis(trial, evidence)))}</blockquote>"
    )
    body += [f"<p>{_text(effect)}</p>" for effect in _effects(trial, evidence)]
    if diff := _diff(trial, evidence):
        body.append(f'<pre class="diff">{"".join(map(_line, printable(diff).splitlines()))}</pre>')
    elif diff is None and trial.number in evidence.changes:
        body.append("<p><small>Its diff is left out.</small></p>")
    summary = "".join(f"<span>{escape(cell)}</span>" for cell in cells)
    return (
        f'<details class="{status}" id="trial-{trial.number}"><summary>{summary}</summary>{"".join(body)}</details>\n'
    )


def _text(text: str) -> str:
    return escape(one_line(text))


def _line(line: str) -> str:
    tag = "b" if line.startswith(("+++ ", "--- ", "@@ ")) else {"+": "ins", "-": "del"}.get(line[:1], "span")
    return f"<{tag}>{escape(line, quote=False)}\n</{tag}>"


def _limits(state: State, evidence: Evidence, command: str) -> str:
    text = f"A diff is from the trial's parent, and is cut at {changes.DIFF_LINES} lines."
    if (diffs := sum(change.diff is not None for change in evidence.changes.values())) < len(state.trials):
        text += (
            f" There are diffs for {diffs:,} of the {len(state.trials):,} trials: a report takes at most "
            f"{changes.TRIALS} and {changes.ALL_CHARACTERS / 1e6:g} MB of them, the keeps first and then the latest. "
            "Other hypotheses are the opening words that the journal has."
        )
    return f"{text} {command} prints a trial in full."


def _diff(trial: Trial, evidence: Evidence) -> str | None:
    change = evidence.changes.get(trial.number)
    return change.diff if change else None


def _effects(trial: Trial, evidence: Evidence) -> list[str]:
    found = evidence.findings.get(trial.number)
    return findings.changes(found, 4) if found else []


def _facts(state: State, trial: Trial, evidence: Evidence) -> str:
    goal, result, audit = state.goal, trial.verdict, evidence.number(trial.verdict.validation)
    facts = [
        result.score is not None and f"{goal.score} {evidence.score(trial)}",
        goal.validation and audit and f"{goal.validation} {audit}",
        result.size is not None and f"{result.size} {goal.size}",
        trial.idea.parent and f"from trial {trial.idea.parent} ({trial.change})",
        result.against and result.against != trial.idea.parent and f"judged against trial {result.against}",
        f"commit {trial.idea.commit[:12]}",
    ]
    return " · ".join(str(fact) for fact in facts if fact)
