"""Which idea was written from which. Pure functions of the run's state."""

from hillstep.loop.state import State


def ancestry(state: State) -> list[int]:
    """The best trial, its parent, and so on back to the start."""
    numbers, trial = [], state.best
    while trial:
        numbers.append(trial.number)
        trial = state.by_number.get(trial.idea.parent or 0)
    return numbers


def rows(state: State) -> dict[int, int]:
    """A row for each idea that was kept, that others were written from, or that has no parent, by trial number."""
    parents = {trial.idea.parent for trial in state.trials}
    heads = [t.number for t in state.trials if t.kept or t.number in parents or t.idea.parent not in state.by_number]
    return {number: row for row, number in enumerate(sorted(heads))}
