"""Evidence for the next idea, from the out-of-fold predictions that the verdict made.

It shows the exploration rows only, so that what a researcher makes of it is judged on other rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hillstep.tasks.findings import Case, Findings, Parity, Segment
from hillstep.tasks.supervised.diagnosis import segments
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.scoring.candidate import Fit, SupervisedCandidate
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.text import one_line

COMPARED_ROWS = 20_000  # which bounds what a discard costs
PLOTTED_ROWS = 3000
WORST, SUSPECTS = 5, 20
CELLS = 4  # by which a row is known


class Diagnosis:
    """A task may say more about its own rows and features, in `segments`, `blocks` and `elements`."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.schema, self.classes = evaluator, evaluator.schema, evaluator.schema.classes
        # Whatever the run's metric: a row's share of a ROC AUC, say, would tell a reader nothing.
        self.loss = METRICS["log_loss" if self.classes else "mae"]

    def segments(self, rows: Any) -> dict[str, np.ndarray]:
        """Sets of these rows that a person can name, as indices."""
        return {}

    def blocks(self, idea: SupervisedCandidate) -> list[str]:
        """The block of each of the idea's features: as it stands, the column that it was encoded from."""
        return idea.origins

    def elements(self, rows: Any, losses: np.ndarray) -> list[Segment]:
        return []

    def explain(self, idea: SupervisedCandidate, rival: SupervisedCandidate | None, kept: bool) -> Findings:
        rows, predicted, losses = self._averaged(idea, _fullest(idea.fits))
        loss = "log loss" if self.classes else "absolute error"
        found = Findings(self.schema.target, loss, len(rows), float(losses.mean()))
        if rival and (shared := _fullest(idea.fits.keys() & rival.fits.keys())):
            found = self._compared(found, idea, rival, shared)
        return self._examined(found, idea, rows, predicted, losses) if kept else found

    def _averaged(self, idea: SupervisedCandidate, fits: Sequence[Fit]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The exploration rows that these fits scored, with the mean prediction and the mean loss of each."""
        truth = idea.rows.target
        times, losses = np.zeros(len(truth)), np.zeros(len(truth))
        sums = np.zeros((len(truth), len(self.classes)) if self.classes else len(truth))
        for rows, predicted in map(idea.fits.__getitem__, fits):
            times[rows] += 1
            sums[rows] += predicted
            losses[rows] += self.loss.losses(truth[rows], predicted)
        rows = np.flatnonzero(times * idea.rows.exploration)
        return rows, (sums[rows].T / times[rows]).T, losses[rows] / times[rows]

    def _compared(
        self, found: Findings, idea: SupervisedCandidate, rival: SupervisedCandidate, fits: list[Fit]
    ) -> Findings:
        rows, _, ours = self._averaged(idea, fits)
        sample = _sample(len(rows), COMPARED_ROWS)
        train, ours, theirs = self.evaluator.train[rows[sample]], ours[sample], self._averaged(rival, fits)[2][sample]
        parts, units = self.segments(train), np.unique(train.group, return_inverse=True)[1]

        def where(lower: np.ndarray, higher: np.ndarray) -> list[Segment]:
            named = ((name, parts[name]) for name in segments.improved(parts, units, lower, higher))
            return [Segment(name, len(at), float(ours[at].mean()), float(theirs[at].mean())) for name, at in named]

        worst = np.argsort(-theirs, kind="stable")[:WORST]
        named = zip(self._known_as(train[worst], []), worst, strict=True)
        hardest = [Segment(name, 1, float(ours[row]), float(theirs[row])) for name, row in named]
        return replace(found, helped=where(ours, theirs), hurt=where(theirs, ours), hardest=hardest)

    def _examined(
        self, found: Findings, idea: SupervisedCandidate, rows: np.ndarray, predicted: np.ndarray, losses: np.ndarray
    ) -> Findings:
        from hillstep.tasks.supervised.diagnosis import importance, labels

        train = self.evaluator.train[rows]
        truth, units = train.target, np.unique(train.group, return_inverse=True)[1]
        reliance = importance.reliance(idea, self.loss, self.blocks(idea))
        points = labels.positions(idea.rows.features[rows], reliance.movements)
        suspects = labels.suspects(points, truth, predicted, losses)[:SUSPECTS]
        order = np.argsort(-losses, kind="stable")
        order = order[~np.isin(train.identity[order], train.identity[suspects])]
        worst = order[np.sort(np.unique(train.identity[order], return_index=True)[1])][:WORST]
        telling = [each.name for each in (*reliance.blocks, *reliance.features)]
        return replace(
            found,
            parity=self._parity(truth, predicted),
            weak=segments.weak(self.segments(train), units, losses, None if self.classes else predicted - truth),
            elements=self.elements(train, losses),
            worst=self._cases(train[worst], predicted[worst], telling),
            suspects=self._cases(train[suspects], predicted[suspects], telling),
            features=reliance.features,
            blocks=reliance.blocks,
            unused=reliance.unused,
            redundant=list(importance.twins(idea, reliance.movements)),
            set_aside=idea.set_aside,
        )

    def _known_as(self, rows: Any, telling: list[str]) -> list[str]:
        """A row of many columns is known by those that the model leans on."""
        shown = self.schema.shown(rows)
        names = list(dict.fromkeys([*(name for name in telling if name in shown), *shown]))[:CELLS]
        if not names[1:]:
            return [one_line(text, 80) for text in shown[names[0]]]
        return [
            ", ".join(f"{one_line(name, 30)}={one_line(shown[name][row], 20) or '?'}" for name in names)
            for row in range(len(rows))
        ]

    def _cases(self, rows: Any, predicted: np.ndarray, telling: list[str]) -> list[Case]:
        cases = []
        for row, known_as in enumerate(self._known_as(rows, telling)):
            truth, guess = rows.target[row], predicted[row]
            if self.classes:
                said = self.classes[truth], f"{self.classes[guess.argmax()]} ({guess.max():.0%})"
            else:
                said = f"{truth:.6g}", f"{guess:.4g}"
            cases.append(Case(known_as, int(rows.line[row]), *said))
        return cases

    def _parity(self, truth: np.ndarray, predicted: np.ndarray) -> Parity:
        if self.classes:
            counts = np.zeros((len(self.classes),) * 2, dtype=int)
            np.add.at(counts, (truth, predicted.argmax(axis=1)), 1)
            return Parity(classes=self.classes, counts=counts.tolist())
        # In the order of the labels, so that no one can look up a row's.
        sample = _sample(len(truth), PLOTTED_ROWS)
        sample = sample[np.argsort(truth[sample])]
        labels, guesses = ([float(f"{value:.7g}") for value in values[sample]] for values in (truth, predicted))
        return Parity(labels, guesses)


def _fullest(fits: Iterable[Fit]) -> list[Fit]:
    """Those of the whole model, or else of the largest of its smaller forests."""
    sizes = {fit: fit.trees or np.inf for fit in fits}
    return sorted(fit for fit, size in sizes.items() if size == max(sizes.values()))


def _sample(rows: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
