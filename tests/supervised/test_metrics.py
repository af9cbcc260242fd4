import numpy as np
import pytest
from sklearn import metrics as reference

from hillstep.tasks.supervised.scoring.metrics import all_scores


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
            "cv_balanced_accuracy": reference.balanced_accuracy_score(truth, shares.argmax(axis=1)),
        }
    )
