"""Tunes the knobs that an idea declares, with Optuna. It works on any task."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hillstep.agents import MEMORY
from hillstep.agents.builtin.knobs import declarations
from hillstep.agents.builtin.knobs.declarations import Knob, Value, source
from hillstep.errors import UserError
from hillstep.loop import beginning, idea
from hillstep.loop.events import Submitted
from hillstep.loop.idea import Files, Notes
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import count, one_line

if TYPE_CHECKING:
    from hillstep.agents.builtin.knobs.sampling import Draw

_SCORED_ON_MERIT = ("worse", "noise", "same")  # any other discard, such as a guard's, counts as a crash does
_TURNED = "Knobs turned in this trial:"


class KnobSearch:
    def __init__(self, run: Run) -> None:
        self.run, self.setting = run, lru_cache(4 * MEMORY)(self._setting)
        best = run.state.best
        if not declarations.read(run.history.read(best.idea.commit) if best else beginning.baseline(run)):
            then = "Then `hillstep new` starts a run from it. " if best else ""
            raise UserError(
                f"On this task the built-in researcher tunes knobs, and the idea of run {run.name} declares none. "
                f"Mark constants at the top level of its Python files, as in {declarations.EXAMPLES}. {then}"
                "Or name a coding agent, as in agent=claude, or follow program.md yourself with `hillstep train`."
            )
        if find_spec("optuna") is None:
            raise UserError("Tuning knobs needs Optuna: `pip install optuna`.")

    def ideas(self) -> Iterator[Files]:
        from hillstep.agents.builtin.knobs.sampling import Observation, proposals

        run, best = self.run, self.run.trial()
        frame, present = self.setting(best.idea.commit)
        if not present:  # another researcher's idea has become the best
            return
        files = run.history.read(best.idea.commit)
        knobs = declarations.read(files)
        state, recent = run.state, run.state.trials[-MEMORY:]
        trials = recent if any(trial is best for trial in recent) else [best, *recent]
        ideas: list[tuple[Submitted, float | None]] = [(trial.idea, self._loss(trial)) for trial in trials]
        ideas += [(each, None) for each in state.in_flight.values()]
        seen = [
            Observation(values, loss)
            for each, loss in ideas
            for its_frame, values in [self.setting(each.commit)]
            if its_frame == frame and values.keys() == present.keys()
        ]
        seed = f"{run.config['autoresearch']['seed']} {len(state.trials) + len(state.in_flight)}"
        for proposal in proposals(knobs, seen, seed):
            notes = _notes(Notes.parse(files[idea.NOTES]), best, knobs, proposal)
            yield declarations.with_values(files, knobs, proposal.changes) | {idea.NOTES: notes.render()}

    def _setting(self, commit: str) -> tuple[str, dict[str, Value]]:
        """A fingerprint of an idea's code apart from its knobs, and their values. Scores compare where it is equal."""
        files, knobs = self.run.history.read(commit), []
        with suppress(UserError):
            knobs = declarations.read(files)
        values = {knob.name: knob.value for knob in knobs}
        return idea.code_digest(declarations.with_values(files, knobs, dict.fromkeys(values))), values

    def _loss(self, trial: Trial) -> float:
        usable = trial.kept or trial.verdict.ground in _SCORED_ON_MERIT
        return -self.run.state.goal.advantage(trial.score, 0) if usable else math.inf


def _notes(before: Notes, best: Trial, knobs: list[Knob], proposal: "Draw") -> Notes:
    turned = [knob for knob in knobs if knob.name in proposal.changes]
    title = ", ".join(f"{knob.name} {source(proposal.changes[knob.name])}" for knob in turned)
    changes = "; ".join(f"{k.name} from {source(k.value)} to {source(proposal.changes[k.name])}" for k in turned)
    if proposal.evidence > 1:
        how = f"Optuna's TPE sampler chose this, given {count(proposal.evidence, 'trial')} of this code"
    else:
        how = "This is a draw from what the idea declares, with no evidence behind it"
    strategy = before.sections.get("Implementation Strategy", "").partition(_TURNED)[0].strip()
    sections = {
        idea.HYPOTHESIS: f"Trial {best.number} may score better with {changes}. {how}. No mechanism is claimed.",
        "Implementation Strategy": f"{strategy}\n\n{_TURNED} {changes}. The rest is trial {best.number}'s.".strip(),
    }
    return Notes(one_line(f"Tune {title}", 120), before.sections | sections)
