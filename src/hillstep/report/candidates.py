"""A few keeps that trade the validation score against size. A pure function of the run's state."""

from hillstep.loop.state import State, Trial


def choose(state: State) -> list[tuple[Trial, str]]:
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
