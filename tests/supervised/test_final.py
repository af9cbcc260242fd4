"""The delivered model, on made-up tables."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from hillstep.tasks.supervised.data.rows import hashes
from hillstep.tasks.supervised.final import blend, gaussian_process, holdout, weights
from hillstep.tasks.supervised.scoring.features import Inputs
from hillstep.tasks.supervised.scoring.folds import forward_folds, stratified_folds
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.tasks.supervised.scoring.models import Model

TREES = {"_target_": "sklearn.ensemble.ExtraTreesRegressor", "classifier": "sklearn.ensemble.ExtraTreesClassifier"}
FITTED = 300


def compared(x, y, metric, block=TREES | {"n_estimators": 30}):
    """The final model, with its predictions and the search model's for the rows that neither was fitted on."""
    model = Model(block, y.max() + 1 if METRICS[metric].classify else 0, Path())
    folds = stratified_folds(hashes(range(FITTED)), y[:FITTED], 3, 0)
    final = blend.fit(Inputs(x[:FITTED]), y[:FITTED], folds, model, METRICS[metric])
    return final, final.predict(Inputs(x[FITTED:])), model.predict(model.fit(x[:FITTED], y[:FITTED], 0), x[FITTED:])


def points(seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(5000, 4))


def test_a_smooth_target_goes_to_the_gaussian_process():
    rng, x = points()
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + rng.normal(0, 0.02, len(x))
    final, ours, search = compared(x, y, "rmse")
    assert next(iter(final.weights)) == "Gaussian process"
    assert METRICS["rmse"].score(y[FITTED:], ours) < 0.6 * METRICS["rmse"].score(y[FITTED:], search)
    assert (pickle.loads(pickle.dumps(final)).predict(Inputs(x[FITTED:])) == ours).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_under_mae_a_value_that_many_rows_share_is_predicted_exactly(sign):
    rng, x = points()
    y = sign * (x[:, 0] + rng.normal(0, 0.3, len(x)) > 0) * (4 + np.sin(x[:, 1]) + x[:, 2] / 2)
    final, ours, search = compared(x, y, "mae")
    assert "gate" in final.description
    assert (ours[x[FITTED:, 0] < -1] == 0).mean() > 0.98
    assert (sign * ours >= 0).all()
    assert METRICS["mae"].score(y[FITTED:], ours) < 0.85 * METRICS["mae"].score(y[FITTED:], search)


def test_under_balanced_accuracy_a_rare_class_gets_its_say():
    rng, x = points()
    y = (x[:, 0] + rng.normal(0, 0.7, len(x)) > 1.5).astype(int)
    _, ours, search = compared(x, y, "balanced_accuracy")
    score = METRICS["balanced_accuracy"].score
    assert ours.sum(axis=1) == pytest.approx(1)
    assert score(y[FITTED:], ours) > score(y[FITTED:], search) + 0.05


def test_the_search_model_is_delivered_where_nothing_beats_it():
    _, x = points()
    final, ours, search = compared(x, x @ [1, 2, 3, 4], "mae", {"_target_": "sklearn.linear_model.LinearRegression"})
    assert final.description == "the search model"
    assert ours == pytest.approx(search)


def test_under_mae_a_skewed_target_is_learnt_by_its_logarithm():
    rng, x = points()
    y = np.exp(x[:, 0] + x[:, 1] / 2 + rng.normal(0, 0.05, len(x)))
    final, ours, search = compared(x, y, "mae")
    assert "logarithm" in next(iter(final.weights))
    assert METRICS["mae"].score(y[FITTED:], ours) < 0.5 * METRICS["mae"].score(y[FITTED:], search)


@pytest.mark.parametrize(("idea", "share"), [("useful", 1), ("useless", 0)])
def test_an_idea_has_a_say_only_where_it_beats_no_research(idea, share):
    rng, x = points()
    y = x[:, 0] + 2 * x[:, 3] + rng.normal(0, 0.1, len(x))
    inputs = Inputs(x[:, 3:] if idea == "useful" else rng.normal(size=(len(x), 40)), None, x[:, :2])
    model, groups = Model(TREES | {"n_estimators": 5}, 0, Path()), hashes(range(FITTED))
    own, reference = (
        blend.fit(each[:FITTED], y[:FITTED], stratified_folds(groups, y[:FITTED], 3, 0), model, METRICS["rmse"])
        for each in (inputs, inputs.without_research())
    )
    final = blend.beside_reference(own, reference, y[:FITTED], groups, METRICS["rmse"])
    expected = own.predict(inputs[FITTED:]) if share else reference.predict(inputs[FITTED:].without_research())
    assert final.share == share and (final.predict(inputs[FITTED:]) == expected).all()


def test_a_gain_on_the_rows_that_chose_the_idea_gives_it_no_say():
    rng, rows = np.random.default_rng(0), np.arange(600)
    y, shown = rng.normal(size=600), rows < 200
    reference = blend.FinalModel("", rows, np.zeros(600), {}, {}, None, None)
    own = replace(reference, out_of_fold=np.where(shown, y, rng.normal(0, 0.3, 600)))
    shares = [blend.beside_reference(own, reference, y, rows, METRICS["rmse"], each).share for each in (None, shown)]
    assert shares == [1, 0]


def test_out_of_fold_predictions_know_nothing_of_their_own_labels():
    rng, x = points()
    y = rng.normal(size=len(x))
    final, _, _ = compared(x, y, "rmse")
    assert sorted(final.scored) == list(range(FITTED))
    assert METRICS["r2"].score(y[final.scored], final.out_of_fold) < 0.05


def test_a_class_that_a_fold_lacks_and_rows_that_time_never_scores():
    _, x = points()
    y = np.append((x[:39, 0] > 0).astype(int), 2)
    model = Model(TREES | {"n_estimators": 5}, 3, Path())
    final = blend.fit(Inputs(x[:40]), y, forward_folds(np.arange(40), 3), model, METRICS["log_loss"])
    assert sorted(final.scored) == list(range(10, 40))
    assert (final.predict(Inputs(x[:50])) > 0).all()


def test_the_likelihoods_gradient_is_its_slope():
    rng, x = points()
    logs, target = rng.normal(0, 0.5, 6), rng.normal(size=(30, 2))
    slope = approx_fprime(logs, lambda each: gaussian_process.negative_log_likelihood(each, x[:30], target)[0], 1e-6)
    assert gaussian_process.negative_log_likelihood(logs, x[:30], target)[1] == pytest.approx(slope, abs=1e-3)


def test_a_blend_averages_independent_errors_and_drops_a_bad_member():
    rng = np.random.default_rng(0)
    members = {"one": rng.normal(size=2000), "other": rng.normal(size=2000), "bad": rng.normal(3, 5, 2000)}
    shares, _ = weights.chosen(members, np.zeros(2000), METRICS["rmse"])
    assert shares == pytest.approx({"one": 0.5, "other": 0.5}, abs=0.1)


def test_timid_probabilities_are_sharpened_and_wrong_labels_leave_a_doubt():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 6, 20_000)
    truth = (rng.random(20_000) < 0.05 + 0.9 * expit(odds)).astype(int)
    members = {"timid": expit(np.outer(odds / 2, [-1, 1])), "blind": expit(np.outer(rng.normal(size=20_000), [-1, 1]))}
    shares, pooling = weights.chosen(members, truth, METRICS["log_loss"])
    assert shares == {"timid": 1}
    assert (pooling.sharpness, pooling.doubt) == pytest.approx((2, 0.1), rel=0.15)


def test_intervals_match_the_standard_error_and_the_difference_is_paired():
    rng = np.random.default_rng(0)
    errors = rng.exponential(size=400)
    predicted = {"baseline": errors + 0.01 * rng.exponential(size=400), "search": errors}
    baseline, search = holdout.estimates(METRICS["mae"], np.zeros(400), np.arange(400), predicted)
    assert search.high - search.low == pytest.approx(2 * 1.96 * errors.std() / 20, rel=0.15)
    assert baseline.difference is None
    assert baseline.low < search.score  # the intervals overlap, and yet:
    assert search.difference_low < search.difference < search.difference_high < 0


def test_repeated_measurements_do_not_narrow_an_interval():
    errors = np.random.default_rng(0).exponential(size=100)
    (once,), (repeated,) = (
        holdout.estimates(METRICS["mae"], np.zeros(100 * n), np.tile(np.arange(100), n), {"search": np.tile(errors, n)})
        for n in (1, 9)
    )
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
