"""All that a fresh researcher needs for the next idea, within a fixed size however long the run."""

from itertools import islice

from hillstep import settings
from hillstep.loop import findings, idea, working
from hillstep.loop.run import Run
from hillstep.loop.state import State, Trial
from hillstep.text import count, number, one_line

MAX_BYTES = 6000
NEAR_MISS_FOLDER = "trials"  # in a driven agent's working directory
DIRECTIONS = 8  # researchers who begin together are sent down a list of this many, so that their ideas differ
PLATEAU = 6  # trials without a keep after which small variations are unlikely to pay


def brief(run: Run, driven: bool = False, writing: int = 0) -> str:
    """An agent that is `driven` by hillstep runs no commands, and takes no part in stopping. Others are `writing`."""
    decision, best = run.decision(), run.state.best
    ending = "" if driven else f"\n{one_line(decision.reason, 300)}.\n{decision.word}"
    elsewhere = not driven and working.holds_another(run)
    first = f"The files hold another idea now, so first: `hillstep restore best run.name={run.name}`. " * elsewhere
    ending = f"\n\n## Next\n{first}{_advice(run)}{ending}"
    notes = idea.Notes.parse(run.history.read(best.idea.commit)[idea.NOTES] if best else b"")
    source = f"the code is in {NEAR_MISS_FOLDER}/N/" if driven else "`hillstep show N` gives the code"
    room = MAX_BYTES - len(ending.encode()) - 1
    for entries in (12, 9, 6, 4, 3, 2, 1):
        text = _write(run, notes, source, entries, writing).encode()
        if len(text) <= room:
            break
    return text[:room].decode(errors="ignore") + ending


def near_misses(state: State) -> list[Trial]:
    """The trials that are worth combining with the best, the most promising last."""
    return [*state.near_misses, *state.overtaken]


def _write(run: Run, notes: idea.Notes, source: str, entries: int, writing: int) -> str:
    state, goal = run.state, run.state.goal
    facts = [f"- {label}: {one_line(fact, 220)}" for label, fact in state.started.facts.items()]
    direction = "Lower" if goal.minimize else "Higher"
    rule = (
        f"{direction} {goal.score} wins. An idea is kept if it beats the best beyond noise, "
        f"or is no worse with a tenth fewer {goal.size}."
    )
    sections = {
        f"# Run {run.name}": [one_line(run.description, 500), rule, *facts, *_guards(run)],
        f"## {'What to edit' if run.editable.in_tree else run.editable.code}": [run.task.contract],
    }
    if best := state.best:
        audit = f", {goal.validation} {number(best.verdict.validation)}" if goal.validation else ""
        sections[f"## Best: trial {best.number}, {best.idea.title}"] = [
            f"{goal.score} {number(best.score)}{audit}, {best.verdict.size} {goal.size}.",
            one_line(notes.sections.get(idea.HYPOTHESIS, ""), 60 * entries),
        ]
        sections["## Parts of the score"] = _parts(state, best, 100 * entries) if goal.parts else []
        sections |= findings.for_brief(run, entries)
    lost = list(islice((trial for trial in reversed(state.trials) if not trial.kept), 4 * entries))[::-1]
    near, overtaken = state.near_misses[-entries:], state.overtaken[-entries:]
    recent = [trial for trial in lost[-entries:] if trial not in near + overtaken]
    older = [trial for trial in lost[:-entries] if trial not in near + overtaken]
    sections |= {
        "## Under way now, so try something else": _under_way(state, entries, writing),
        _heading("Kept", len(state.keeps), entries): [_entry(trial) for trial in state.keeps[-entries:]],
        f"## Beat their own parents, but are not in the best: worth combining ({source})": [
            _entry(trial, hypothesis=True) for trial in overtaken
        ],
        f"## Near misses, worth combining ({source})": [_entry(trial, hypothesis=True) for trial in near],
        _heading("Not kept", len(state.trials) - len(state.keeps), entries): [
            _entry(trial, hypothesis=True) for trial in recent
        ],
        "## Also tried": ["; ".join(one_line(trial.idea.title, 50) for trial in older)] if older else [],
    }
    return "\n\n".join("\n".join([heading, *lines]) for heading, lines in sections.items() if lines)


def _guards(run: Run) -> list[str]:
    readings, lines = run.state.best.verdict.guards if run.state.best else {}, []
    for name, guard in settings.guards(run.config).items():
        value = readings.get(name, {}).get("value")
        rule = f"{guard.metric} must not {'rise' if guard.minimize else 'fall'}" if guard.metric else "it must pass"
        rule += "" if guard.limit is None else f" past {number(guard.limit)}"
        rule += "" if value is None else f" (now {number(value)})"
        lines.append(one_line(f"- Guard {name} ({guard.mode}): {f'`{guard.run}`, ' if guard.run else ''}{rule}", 220))
    return lines


def _parts(state: State, best: Trial, room: int) -> list[str]:
    """The best's, and how the last trial's differed."""
    parts = {name: value for name, value in best.verdict.details.items() if isinstance(value, float)}
    last = state.trials[-1]
    moved = {name: v for name, v in last.verdict.details.items() if isinstance(v, float) and v != parts.get(name)}
    return [
        one_line(f"- {label}: " + ", ".join(f"{name} {number(value)}" for name, value in values.items()), room)
        for label, values in (("The best", parts), (f"Where trial {last.number} differed", moved))
        if values
    ]


def _under_way(state: State, entries: int, writing: int) -> list[str]:
    latest = list(islice(reversed(state.in_flight.values()), 5 * entries))
    lines = [f"- {each.trial}. {one_line(each.title, 70)}" for each in latest[:entries]]
    if rest := [one_line(each.title, 50) for each in latest[entries:]]:
        unlisted = len(state.in_flight) - len(latest)
        lines.append(f"- Also: {'; '.join(rest)}" + (f"; and {unlisted:,} more" if unlisted else ""))
    if writing:
        lines.append(
            f"- Other researchers are writing {count(writing, 'idea')} from a brief like this one. Rank the "
            f"directions that you see, and take number {writing % DIRECTIONS + 1}."
        )
    return lines


def _heading(name: str, trials: int, entries: int) -> str:
    return f"## {name}" + (f" (the latest of {trials})" if trials > entries else "")


def _entry(trial: Trial, hypothesis: bool = False) -> str:
    line = f"- {trial.number}. {one_line(trial.idea.title, 70)}: {one_line(trial.verdict.reason, 160)}."
    said_already = trial.idea.hypothesis == trial.idea.title
    return line + (f" It argued: {one_line(trial.idea.hypothesis, 110)}" if hypothesis and not said_already else "")


def _advice(run: Run) -> str:
    if run.state.best is None:
        return "There is no baseline yet: run `hillstep train` on the idea as it stands."
    if (idle := run.state.idle) >= PLATEAU:
        return (
            f"{count(idle, 'trial')} have brought no keep. Leave small variations: bring in a mechanism that no "
            "trial has used, combine near misses, or simplify."
        )
    return "Build on the best, and test one hypothesis at a time."
