"""Labels that look wrong: the model and the most similar rows agree with each other, and not with the label.

A large error alone is no sign, since it is as likely to be the model's.
"""

import numpy as np
from scipy.stats import rankdata

EXAMINED = 200  # of the worst-predicted rows
NEIGHBOURS = 10
COLUMNS = 20  # the most useful features, which say what is similar
FAR = 6.0  # how far a number must lie off, in usual errors
UNLIKELY = 0.02  # the most probability that the model may give to a wrong class


def positions(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows as points, near if they are alike in the features that weigh most. Ranks, which no outlier can sway."""
    columns = np.argsort(-weights, kind="stable")[:COLUMNS]
    return rankdata(features[:, columns], axis=0) / len(features) * np.sqrt(weights[columns])


def suspects(points: np.ndarray, truth: np.ndarray, predicted: np.ndarray, losses: np.ndarray) -> list[int]:
    """Row indices, the clearest first. `predicted` is out of fold."""
    if len(truth) < 5 * NEIGHBOURS:
        return []
    rows = np.argsort(-losses, kind="stable")[:EXAMINED]
    near = _neighbours(points, rows)
    if predicted.ndim == 2:
        belief = predicted[np.arange(len(truth)), truth]
        learnt = np.bincount(truth, belief > 0.5) / np.maximum(np.bincount(truth), 1) > 0.5  # else all would look wrong
        alone = (truth[near] != truth[rows, None]).all(axis=1)
        return rows[(belief[rows] < UNLIKELY) & alone & learnt[truth[rows]]].tolist()
    # A wrong label spoils its neighbours' predictions too. They are cleared by agreeing with their own neighbours.
    label, guess, others = truth[rows], predicted[rows], truth[near]
    side = np.sign(label - guess)
    gap = np.minimum(losses[rows], np.sort(side[:, None] * (label[:, None] - others), axis=1)[:, 1])
    overall = np.minimum(losses, np.quantile(losses, 0.95)).mean()
    usual = np.maximum(np.median(losses[near], axis=1), max(overall, 0.01 * np.abs(truth - np.median(truth)).mean()))
    distance = gap / np.where(usual > 0, usual, np.inf)
    # Where a neighbour is missed the same way, as one superoxide is like another, the features are the likelier fault.
    echoed = (side[:, None] * (truth - predicted)[near]).max(axis=1) > losses[rows] / 3
    far = distance > np.where(echoed, 3 * FAR, FAR)
    return rows[far][np.argsort(-distance[far], kind="stable")].tolist()


def _neighbours(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows, NEIGHBOURS)"""
    lengths, near = (points**2).sum(axis=1), []
    for row in rows:
        distances = lengths - 2 * (points @ points[row])
        distances[row] = np.inf
        near.append(np.argpartition(distances, NEIGHBOURS)[:NEIGHBOURS].copy())
    return np.array(near)
