"""`hillstep prune`: the smallest set of the best idea's columns that is no worse, written as an idea."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from hillstep.agents.builtin.attempts import spent
from hillstep.agents.builtin.prose import as_code, knowledge, laid_out, pruning_title
from hillstep.agents.builtin.pruning import forms, sizes
from hillstep.agents.builtin.pruning.sizes import Curve, Estimate, Subject
from hillstep.loop import judge
from hillstep.loop import verdict as rules
from hillstep.loop.idea import NOTES, Files, Notes
from hillstep.loop.run import Run
from hillstep.text import count


@dataclass(frozen=True)
class Pruning:
    estimates: Sequence[Estimate]
    files: Files | None = None
    reason: str = ""  # why there are no files


def propose(run: Run, say: Callable[[str], None]) -> Pruning:
    """It follows from the exploration rows and the best alone, but passes over a set that has lost to the best."""
    form, best, record = forms.of(run), run.trial(), run.state.record_holder
    # Verdicts use the seeds of trial 0 and of their own trial.
    seeds = judge.seeds(run.config["autoresearch"]["seed"], -best.number)[: rules.NO_WORSE_REPEATS]
    with ExitStack() as stack:
        bench = stack.enter_context(run.bench(best))
        subject = form.subject(bench, stack.enter_context(closing(form.task.load(bench))).exploring())
        ladder = sizes.ladder(len(set(subject.useful(subject.columns)) - {sizes.GIVEN}))
        if len(ladder) == 1:
            return Pruning([], reason=f"trial {best.number} has no second column that is not constant or a copy")
        holder = None
        if record and record is not best:
            holder = stack.enter_context(closing(form.task.load(stack.enter_context(run.bench(record))))).exploring()
        curve = sizes.estimate(subject, holder, ladder, seeds, say)
        if not (passing := curve.no_worse()):
            nearest = curve.estimates[0]
            reason = f"with {count(nearest.size, 'column')} it is {nearest.gain} than trial {(record or best).number}"
            return Pruning(curve.estimates, reason=f"{reason}, and smaller sets lose too")
        left = sizes.survivors(subject, ladder[: ladder.index(passing[0]) + 1], seeds[0])
        return _choose(run, form, subject, curve, [left[size] for size in passing])


def _choose(run: Run, form: forms.Form, subject: Subject, curve: Curve, sets: list[list[str]]) -> Pruning:
    """The first of these that a verdict is all but sure to keep, or else the likeliest."""
    best = run.trial()
    files, size = run.history.read(best.idea.commit), len(subject.useful(subject.columns))
    reason = "the sets that are no worse save less than a tenth of the features, which a verdict does not keep"
    offers = []
    for columns in sets:
        code, dependencies = form.only(files, best.number, columns)
        if spent(run.state, code):
            reason = f"the smaller sets that look no worse have been tried against trial {best.number}"
        elif rules.simpler(len(subject.useful(columns)), size):
            gain = sizes.rehearse(subject, columns, curve)
            notes = _notes(run, len(subject.columns), columns, curve.estimates, dependencies)
            pruning = Pruning(curve.estimates, {**code, NOTES: notes.render()})
            if curve.is_safe(gain):
                return pruning
            offers += [(gain.mean, pruning)] if rules.no_worse(gain) else []
            reason = f"no smaller set would pass a verdict. That of {count(len(columns), 'column')} is {gain}"
    return max(offers, key=lambda offer: offer[0])[1] if offers else Pruning(curve.estimates, reason=reason)


def _notes(run: Run, before: int, columns: list[str], estimates: Sequence[Estimate], dependencies: list[str]) -> Notes:
    best, goal = run.trial(), run.state.goal
    record = run.state.record_holder or best
    insight = [
        f"Of the {count(before, 'column')} of trial {best.number}, {len(columns)} should be enough. The others are "
        "weak, or repeat what these say, and give the model noise to fit.",
        "Inside each fold of the exploration rows, the model was fitted, its weakest columns were dropped, and so on "
        f"down, so no scored row helped to choose. Against trial {record.number}, which has the best {goal.score} so "
        "far, that gave:",
        "\n".join(f"- {count(each.size, 'column')}: {each.gain}" for each in estimates),
    ]
    strategy = (
        f"Start from trial {best.number}; `hillstep show {best.number}` has the reasons for its columns. Keep those "
        f"that the same elimination leaves on all the exploration rows. The strongest come first: {as_code(columns)}."
    )
    sections = knowledge(run.description, goal.score, best, before, ()), insight, [strategy], dependencies
    return laid_out(pruning_title(best, len(columns)), sections)
