"""What the built-in researcher concludes from the training rows and from the verdicts."""

from dataclasses import replace

import numpy as np
import pytest
from support.workspaces import materials

from hillstep.agents.builtin.descriptors import notes
from hillstep.agents.builtin.descriptors.evidence import Evidence
from hillstep.agents.builtin.descriptors.moves import PLATEAU, Attempt, Kind, Position, moves, promise
from hillstep.agents.builtin.descriptors.pool import make_pool
from hillstep.agents.builtin.descriptors.recipe import Recipe
from hillstep.chemistry.compositions import Compositions
from hillstep.loop.events import Submitted, Verdict
from hillstep.loop.state import Trial

USED = ["fraction_O", "magpie_mean_Number", "mean_AtomicWeight", "norm_2", "fraction_Mg", "fraction_Al"]


@pytest.fixture(scope="module")
def pool():
    return make_pool(Compositions.from_formulas(formula for formula, _ in materials()), seed=0, clip=True)


def columns(pool, names):
    return pool.values[:, [pool.names.index(name) for name in names]]


def evidence_of(pool, trees=True):
    """A model that has learnt two of its columns, and missed an effect of copper."""
    values, residuals = columns(pool, USED), 0.3 * columns(pool, ["fraction_Cu"])
    target = 2 * values[:, :1] + values[:, 1:2] + residuals
    return Evidence(pool, USED, values, target, residuals, np.arange(len(values)), trees, None)


def trial(number, ground, gain=0.0):
    described = dict.fromkeys(["commit", "title", "hypothesis", "author", "files", "code"], "x")
    status = "keep" if ground in ("baseline", "better", "simpler") else "discard"
    verdict = Verdict(status, ground, "why", score=1.0, gain=gain, uncertainty=0.01)
    return Trial(number, Submitted(trial=number, parent=1, rewrite=False, **described), verdict, 0, "add", 1)


def position_after(pool, *history, max_features=400):
    """Each step of the history is a kind, a ground, a gain and the columns that were added."""
    attempts = [
        Attempt(trial(number, ground, gain), kind, frozenset(added))
        for number, (kind, ground, gain, *added) in enumerate(history, start=2)
    ]
    best = [trial(1, "baseline"), *(each.trial for each in attempts if each.trial.kept)][-1]
    return Position(best, evidence_of(pool), attempts, max_features)


@pytest.mark.parametrize("trees", [True, False])
def test_screening_finds_what_the_model_missed_and_no_copy(pool, trees):
    found = list(evidence_of(pool, trees).screen(20, np.ones(len(pool.names))))
    assert found[0] == "fraction_Cu"
    overlap = np.corrcoef(columns(pool, USED + found).T) - np.eye(len(USED + found))
    assert np.abs(overlap[len(USED) :]).max() < 0.999
    assert "family_coinage" not in found  # copper is the only one here


@pytest.mark.parametrize("trees", [True, False])
def test_pruning_spares_what_matters_and_only_one_of_two_twins(pool, trees):
    last = evidence_of(pool, trees).dispensable[-2:]
    assert "fraction_O" in last and set(last) & {"magpie_mean_Number", "mean_AtomicWeight"}


def test_a_kind_that_keeps_failing_gives_way(pool):
    assert next(moves(position_after(pool))).kind is Kind.screen
    assert next(moves(position_after(pool, *[(Kind.screen, "worse", -0.05)] * 2))).kind is not Kind.screen
    near, clear = (position_after(pool, (Kind.swap, *end)) for end in [("noise", 0.01), ("worse", -0.05)])
    assert promise(near, Kind.swap) > promise(clear, Kind.swap)


def test_near_misses_are_combined_and_losses_and_leaks_are_not(pool):
    history = [
        (Kind.screen, "noise", 0.015, "band_homo"),
        (Kind.swap, "leak", 0.2, "fraction_W"),
        (Kind.block, "noise", 0.01, "alloy_enthalpy"),
        (Kind.screen, "worse", -0.03, "fraction_Li"),
    ]
    position = position_after(pool, *history)
    move = next(moves(position))
    assert (move.kind, set(move.add)) == (Kind.combine, {"band_homo", "alloy_enthalpy"})
    written = notes.write(move, position, Recipe(frozenset(USED)).changed(move.add, ()), "Predict y.", "cv_mae")
    assert "trial 2 gained 1.5% ± 1.0%" in " ".join(written.sections["Scientific Insight"].split())


def test_pruning_waits_for_a_plateau_and_never_follows_a_pruning(pool):
    stalled = [(Kind.screen, "noise", 0.0)] * PLATEAU
    assert next(moves(position_after(pool, *stalled[1:]))).kind is not Kind.prune
    assert next(moves(position_after(pool, *stalled))).kind is Kind.prune
    assert next(moves(position_after(pool, *stalled, (Kind.prune, "simpler", 0.0)))).kind is not Kind.prune


@pytest.mark.parametrize("cap", [len(USED), len(USED) + 1, 20])
def test_no_move_exceeds_the_cap(pool, cap):
    misses = [(Kind.screen, "noise", 0.01, *pool.names[start : start + 40]) for start in (100, 200)]
    proposed = list(moves(position_after(pool, *misses, max_features=cap)))
    assert {move.kind for move in proposed} == set(Kind)
    for move in proposed:
        assert 0 < len(Recipe(frozenset(USED)).changed(move.add, move.remove).columns) <= cap


def test_a_model_without_errors_can_still_be_pruned(pool):
    position = position_after(pool)
    perfect = replace(position.evidence, residuals=np.zeros_like(position.evidence.residuals))
    assert Kind.prune in {move.kind for move in moves(replace(position, evidence=perfect))}


def test_a_block_that_failed_gives_way_to_another(pool):
    def block_after(*history):
        return next(move for move in moves(position_after(pool, *history)) if move.kind is Kind.block)

    first = block_after()
    assert not block_after((Kind.block, "noise", 0.0, *first.add)).add.keys() & first.add.keys()
