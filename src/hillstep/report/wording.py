"""How the report words trials and scores. Plain text: whoever puts it into Markdown escapes it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

from hillstep.loop.findings import figure
from hillstep.loop.state import State, Trial
from hillstep.tasks import Goal

LISTED = 12


def trials(numbers: Sequence[int]) -> str:
    """As in "trials 3, 8 and 9"."""
    words = [str(each) for each in numbers[:LISTED]]
    if len(numbers) > LISTED:
        words.append(f"{len(numbers) - LISTED:,} more")
    return f"trials {', '.join(words[:-1])} and {words[-1]}" if words[1:] else f"trial {words[0]}"


def named(trial: Trial) -> str:
    return f"trial {trial.number}, “{trial.idea.title}”"


def digits(state: State) -> int:
    """How many significant digits a score gets: four, or as many as tell each keep from the next."""
    steps = [(a.score, b.score) for a, b in pairwise(state.keeps) if a.score != b.score]
    return next((n for n in range(4, 9) if all(figure(a, n) != figure(b, n) for a, b in steps)), 9)


def compared(goal: Goal, ours: float, theirs: float) -> str:
    """As in "12.3% better", of their score."""
    advantage = goal.advantage(ours, theirs)
    if not advantage:
        return "no better"
    amount = figure(abs(advantage))
    if theirs:
        share = abs(advantage / theirs)
        amount = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return f"{amount} {'better' if advantage > 0 else 'worse'}"


def span(low: float, high: float) -> str:
    return f"{figure(low)} to {figure(high)}"


def date(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
