"""The `idea.md` of a move: why such features can help, and the numbers that led to these."""

from collections.abc import Sequence

from hillstep.agents.builtin.attempts import combination_reason, combination_title
from hillstep.agents.builtin.prose import as_code, knowledge, laid_out, listed, pruning_title
from hillstep.agents.builtin.tabular.evidence import Evidence
from hillstep.agents.builtin.tabular.moves import Move
from hillstep.agents.builtin.tabular.recipe import Recipe
from hillstep.loop.idea import Notes
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import count, one_line

LIBRARIES = {"np": "NumPy", "blocks": "`hillstep.tasks.tabular.blocks`"}


def write(move: Move, evidence: Evidence, recipe: Recipe, run: Run, best: Trial, since: Sequence[Trial]) -> Notes:
    """`recipe` is the idea after the move."""
    before = len(evidence.columns)
    after = before + len(move.add) - len(move.remove)
    strategy = f"Start from trial {best.number}."
    strategy += f" Add {as_code([each.name for each in move.add])}." if move.add else ""
    strategy += f" Drop {as_code(move.remove)}." if move.remove else ""
    sections = (
        knowledge(run.description, run.state.goal.score, best, before, since),
        _additions(move, evidence) + _removals(move, evidence),
        [f"{strategy} That makes {count(after, 'column')}."],
        dependencies(recipe),
    )
    return laid_out(_title(move, best, after), sections)


def dependencies(recipe: Recipe) -> list[str]:
    needs = ["pandas", *(LIBRARIES[name] for name in recipe.modules if name in LIBRARIES)]
    needs += [f"whatever `{recipe.module}.py`, an earlier idea's code, imports"] if recipe.module else []
    return [f"{listed(needs)}."]


def _title(move: Move, best: Trial, size: int) -> str:
    if not move.add:
        return pruning_title(best, size)
    if move.sources:
        return combination_title(move.sources)
    added = one_line(move.add[0].name, 60) + (f" and {len(move.add) - 1} more" if move.add[1:] else "")
    return f"Swap {count(len(move.remove), 'weak column')} for {added}" if move.remove else f"Add {added}"


def _additions(move: Move, evidence: Evidence) -> list[str]:
    if not move.add:
        return []
    reasons = " ".join(dict.fromkeys(each.family.value for each in move.add))
    if move.sources:
        return [combination_reason(move.sources), reasons]
    indices = [evidence.pool.formulas.index(each) for each in move.add]
    lines = [
        f"- {as_code([each.name])}: explains {max(evidence.misses[index], 0):.1%}, worth {evidence.promise[index]:+.1%}"
        for each, index in zip(move.add, indices, strict=True)
    ]
    return [
        reasons,
        f"On {len(evidence.scored):,} training rows, each new column explains this share of the variance of the best's "
        "out-of-fold errors. Its worth is the rise in loss when it is shuffled, in a trial fit with "
        f"{count(len(evidence.shortlist), 'shortlisted column')}. They were picked from "
        f"{len(evidence.pool.formulas):,}, which flatters these figures.",
        "\n".join(lines),
    ]


def _removals(move: Move, evidence: Evidence) -> list[str]:
    if not move.remove:
        return []
    return [
        "A column that says little gives the model noise to fit. In a trial fit on training rows, shuffling any one "
        f"of those to drop changes the loss by {max(evidence.worth[name] for name in move.remove):+.2%} at worst."
    ]
