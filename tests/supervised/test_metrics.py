from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as reference

from hillstep.tasks.supervised.scoring.metrics import all_scores, for_run, positive_class


def test_regression_scores_equal_scikit_learns():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 200))
    assert all_scores(truth, predicted, "cv") == pytest.approx(
        {
            "cv_mae": reference.mean_absolute_error(truth, predicted),
            "cv_rmse": reference.root_mean_squared_error(truth, predicted),
            "cv_r2": reference.r2_score(truth, predicted),
        }
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    truth = np.minimum(rng.geometric(0.6, 300) - 1, classes - 1)
    votes = rng.integers(1, 4, (300, classes)) + np.eye(classes)[truth]  # with many ties, as a forest's have
    shares = votes / votes.sum(axis=1, keepdims=True)
    assert all_scores(truth, shares, "cv") == pytest.approx(
        {
            "cv_log_loss": reference.log_loss(truth, shares),
            "cv_roc_auc": reference.roc_auc_score(truth, shares if classes > 2 else shares[:, 1], multi_class="ovr"),
            "cv_accuracy": reference.accuracy_score(truth, shares.argmax(axis=1)),
            "cv_balanced_accuracy": reference.balanced_accuracy_score(truth, shares.argmax(axis=1)),
        }
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_f1_and_average_precision_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    truth = np.minimum(rng.geometric(0.7, 300) - 1, classes - 1)
    votes = rng.integers(1, 4, (300, classes)) + np.eye(classes)[truth]
    shares, names = votes / votes.sum(axis=1, keepdims=True), list("abcd")[:classes]
    expected = {
        "f1": reference.f1_score(truth, shares.argmax(axis=1), average="binary" if classes == 2 else "macro"),
        "average_precision": reference.average_precision_score(truth, shares if classes > 2 else shares[:, 1]),
    }
    assert {name: for_run(name, names, truth, Path()).score(truth, shares) for name in expected} == pytest.approx(
        expected
    )


def test_the_positive_class_says_yes_or_else_is_the_rarer():
    mostly_second = np.array([0, 1, 1])
    assert [positive_class(names, mostly_second) for names in (["no", "Yes"], ["0", "1"], ["bad", "good"])] == [1, 1, 0]


def test_the_jackknife_gives_a_mean_its_own_standard_error():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 5000))
    metric = for_run("sklearn.metrics.mean_absolute_error", [], truth, Path())
    losses, errors = metric.evidence(truth, predicted, np.arange(5000)), np.abs(truth - predicted)
    assert losses.mean() == pytest.approx(errors.mean())
    assert losses.std() / len(losses) ** 0.5 == pytest.approx(errors.std() / 5000**0.5, rel=0.25)
