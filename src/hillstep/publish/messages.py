"""What is said of the kept changes: commit messages, and a pull request's title and description."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise

from hillstep import files
from hillstep.loop import idea
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.report import lineage, wording
from hillstep.report.markup import plain, table, verbatim
from hillstep.text import count, number, one_line

WIDTH = 72
HYPOTHESIS_LIMIT = 2000
DESCRIPTION_LIMIT = 60_000  # GitHub refuses a body of more than 65,536 characters
# In a commit message, "fixes #12" closes an issue and "[skip ci]" turns the checks off. A space undoes both.
_ORDERS = re.compile(r"(?:#|\bGH-|/issues/|/pull/)(?=\d)|\[(?=(?:skip|no|ci|actions) )|\bskip-checks(?=:)", re.I)


def mark(run: Run) -> str:
    """The last line of each commit. It tells this run from another of the same name."""
    return f"Hillstep-Run: {run.name} {files.digest(run.state.started.time)[:8]}"


def for_baseline(run: Run) -> str:
    baseline = run.state.keeps[0]
    about = (
        f"The run began from these files, which no commit held. They scored {run.state.goal.score} "
        f"{number(baseline.score)}, and the changes that follow are measured from there."
    )
    return _message(run, f"Add the baseline of run {run.name}", about)


def for_change(run: Run, before: Trial, trial: Trial) -> str:
    """`before` is the keep that the commit goes on top of."""
    return _message(run, trial.idea.title, _hypothesis(run, trial), _effect(run, before, trial))


def title(run: Run, start: Trial) -> str:
    goal, best = run.state.goal, run.trial()
    change = f"{number(start.score)} → {number(best.score)} ({wording.compared(goal, best.score, start.score)})"
    return _defused(one_line(f"{run.name}: {goal.score} {change} at trial {best.number}", 250))


def description(run: Run, start: Trial, changes: Sequence[Trial], notes: Sequence[str]) -> str:
    """Markdown. A researcher's words stand in code blocks, the one place where GitHub acts on no @name or #number."""
    state, goal, best = run.state, run.state.goal, run.trial()
    rows = [[goal.score, number(start.score), number(best.score)]]
    if goal.validation:
        rows.append([goal.validation, number(start.verdict.validation), number(best.verdict.validation)])
    tested = [test.score for test in state.tests if test.trial == best.number]
    held_out = f"On the test split it scores {number(tested[-1])}." if tested else "It has no score on a test split."
    summary = (
        f"{count(len(changes), 'change')} that hillstep kept, out of {count(len(state.trials) - 1, 'idea')} tried in "
        f"run {run.name}. {'Lower' if goal.minimize else 'Higher'} scores are better."
    )
    blocks = [
        plain(summary),
        table(
            ["", f"Before: trial {start.number}", f"After: trial {best.number}"],
            [*rows, [goal.size, start.verdict.size, best.verdict.size]],
            right=[1, 2],
        ),
        plain(f"The best's {goal.score} is optimistic, since the search selected on it. {held_out}"),
        *([verbatim(_wrapped(*notes))] if notes else []),
    ]
    for before, trial in pairwise([start, *changes]):
        words = _wrapped(trial.idea.title, _hypothesis(run, trial), _effect(run, before, trial))
        block = f"### Trial {trial.number}\n\n{verbatim(words)}"
        if sum(map(len, blocks)) + len(block) > DESCRIPTION_LIMIT:
            blocks.append(f"From trial {trial.number} on, see the commit messages.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _hypothesis(run: Run, trial: Trial) -> str:
    (notes,) = run.history.read_each([trial.idea.commit], idea.NOTES)
    return f"Hypothesis: {one_line(idea.Notes.parse(notes).sections[idea.HYPOTHESIS], HYPOTHESIS_LIMIT)}"


def _effect(run: Run, before: Trial, trial: Trial) -> str:
    goal = run.state.goal
    audit = f"; {goal.validation} {number(trial.verdict.validation)}" if goal.validation else ""
    change = f"{goal.score} {number(before.score)} → {number(trial.score)}{audit}"
    effect = f"Measured as trial {trial.number}: {change}. Verdict: {trial.verdict.reason}."
    if before.number not in lineage.ancestry(run.state):  # the user has merged a keep that was overtaken since
        effect += f" It does not descend from trial {before.number}, so it may undo that change."
    return effect


def _message(run: Run, subject: str, *paragraphs: str) -> str:
    return f"{_defused(one_line(subject))}\n\n{_wrapped(*map(_defused, paragraphs))}\n\n{mark(run)}\n"


def _wrapped(*paragraphs: str) -> str:
    wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(wrapper.fill(one_line(paragraph, 2 * HYPOTHESIS_LIMIT)) for paragraph in paragraphs)


def _defused(text: str) -> str:
    return _ORDERS.sub(r"\g<0> ", text)
