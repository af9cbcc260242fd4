"""What the built-in researcher concludes from the training rows and from the verdicts."""

from dataclasses import replace

import numpy as np
import pytest
from support.workspaces import materials

from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.descriptors.search import make_pool
from hillstep.tasks.supervised.search.library import PLATEAU, PROMISE, LibraryEvidence
from hillstep.tasks.supervised.search.recipe import Recipe
from hillstep.tasks.supervised.search.screening import Screening
from hillstep.tasks.supervised.search.space import Attempt, Kind, Position

USED = ["fraction_O", "magpie_mean_Number", "mean_AtomicWeight", "norm_2", "fraction_Mg", "fraction_Al"]


@pytest.fixture(scope="module")
def pool():
    return make_pool(Compositions.from_formulas(formula for formula, _ in materials()), np.arange(400), clip=True)


def columns(pool, names):
    return pool.values[:, [pool.names.index(name) for name in names]]


def evidence_of(pool, trees=True):
    """A model that has learnt two of its columns, and missed an effect of copper."""
    values, residuals = columns(pool, USED), 0.3 * columns(pool, ["fraction_Cu"])
    target = 2 * values[:, :1] + values[:, 1:2] + residuals
    return Screening(pool, USED, values, target, residuals, np.arange(len(values)), trees, None)


def after(*history):
    """Each step of the history is a kind, a ground, a gain and the columns that were added."""
    attempts = [
        Attempt(number, 1, kind, frozenset(added), ground=ground, gain=gain, uncertainty=0.01)
        for number, (kind, ground, gain, *added) in enumerate(history, start=2)
    ]
    best = [1, *(each.trial for each in attempts if each.ground in ("better", "simpler"))][-1]
    return Position(best, attempts, pruned_from={1} if history and history[-1][1] == "simpler" else set())


def moves(pool, *history, max_features=400):
    return LibraryEvidence(evidence_of(pool), max_features).moves(after(*history))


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
    assert next(moves(pool)).kind is Kind.add
    assert next(moves(pool, *[(Kind.add, "worse", -0.05)] * 2)).kind is not Kind.add
    near, clear = (after((Kind.swap, *end)) for end in [("noise", 0.01), ("worse", -0.05)])
    promise = LibraryEvidence(evidence_of(pool), 400).promise
    assert promise(near, Kind.swap) > promise(clear, Kind.swap)


def test_near_misses_are_combined_and_losses_and_leaks_are_not(pool):
    history = [
        (Kind.add, "noise", 0.015, "band_homo"),
        (Kind.swap, "leak", 0.2, "fraction_W"),
        (Kind.block, "noise", 0.01, "alloy_enthalpy"),
    ]
    move = next(moves(pool, *history))
    assert (move.kind, set(move.add)) == (Kind.combine, {"band_homo", "alloy_enthalpy"})
    assert [each.trial for each in move.sources] == [2, 4]
    assert not after(history[0], (Kind.add, "worse", -0.03, "fraction_Li")).near_misses(set(pool.names))[0]


def test_pruning_waits_for_a_plateau_and_ends_the_search(pool):
    stalled = [(Kind.add, "noise", 0.0)] * PLATEAU
    assert next(moves(pool, *stalled[1:])).kind is not Kind.prune
    assert next(moves(pool, *stalled)).kind is Kind.prune
    assert not any(list(moves(pool, *stalled, (Kind.prune, ground, 0.0))) for ground in ("simpler", "worse"))


@pytest.mark.parametrize("cap", [len(USED), len(USED) + 1, 20])
def test_no_move_exceeds_the_cap(pool, cap):
    misses = [(Kind.add, "noise", 0.01, *pool.names[start : start + 40]) for start in (100, 200)]
    proposed = list(moves(pool, *misses, max_features=cap))
    assert {move.kind for move in proposed} == set(PROMISE)
    for move in proposed:
        assert 0 < len(Recipe(dict.fromkeys(USED)).changed(dict.fromkeys(move.add), move.remove).added) <= cap


def test_a_model_without_errors_can_still_be_pruned(pool):
    perfect = replace(screening := evidence_of(pool), residuals=np.zeros_like(screening.residuals))
    assert Kind.prune in {
        move.kind for move in LibraryEvidence(perfect, 400).moves(after(*[(Kind.add, "same", 0.0)] * PLATEAU))
    }


def test_a_block_that_failed_gives_way_to_another(pool):
    def block_after(*history):
        return next(move for move in moves(pool, *history) if move.kind is Kind.block)

    first = block_after()
    assert not set(block_after((Kind.block, "noise", 0.0, *first.add)).add) & set(first.add)
