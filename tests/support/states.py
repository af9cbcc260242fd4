"""Journals written directly, for tests of what is computed from them."""

from hillstep.loop.events import Harness, Recorded, Setup, Started, Submitted, Verdict
from hillstep.loop.state import State
from hillstep.tasks import Goal


def started():
    goal = Goal("cv_mae", True, "test_mae", "val_mae", "features")
    return Started(
        setup=Setup({}, {}, [], ""), harness=Harness("", {}), task_name="t", goal=goal, inputs={}, facts={}, warnings=[]
    )


def trial_events(number, status, title="idea", validation=None, commit=""):
    """Each trial scores one less than the one before."""
    described = {"title": title, "hypothesis": title, "author": "researcher", "files": "", "code": str(number)}
    score = None if status == "crash" else 100.0 - number
    ground = {"keep": "better", "discard": "noise", "crash": "crash"}[status]
    return [
        Submitted(time=0, trial=number, commit=commit, parent=1 if number > 1 else None, rewrite=False, **described),
        Recorded(trial=number, verdict=Verdict(status, ground, title, score=score, validation=validation, gain=0.01)),
    ]


def state_of(trials):
    """From words such as "keep:0.3 discard crash", where the number is a validation score."""
    state = State(started())
    for number, word in enumerate(trials.split(), start=1):
        status, _, validation = word.partition(":")
        for event in trial_events(number, status, validation=float(validation) if validation else None):
            state.apply(event)
    return state
