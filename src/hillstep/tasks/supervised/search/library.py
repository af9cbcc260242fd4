"""A search over a library of columns that come in blocks, for ideas whose rows each stand alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, takewhile
from math import ceil

import numpy as np

from hillstep.tasks import Bench
from hillstep.tasks.supervised.scoring import idea_model
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.search.ranking import standardised
from hillstep.tasks.supervised.search.screening import Pool, Screening
from hillstep.tasks.supervised.search.space import Attempt, Evidence, Kind, Move, Position, SearchSpace, residuals_of
from hillstep.text import count, listed

MAX_ROWS = 3000
SHOWN = 4  # columns that a sentence names
# Numbers of columns, in units of the square root of the rows. Moves are large, since a verdict cannot see small gains.
FEW = 2.0  # a smaller idea is filled up to this in one move
ENOUGH = 3.5  # from here on, more columns slow every trial for little gain, so swapping comes before adding
ADDED = (0.8, 1.3, 0.3)  # the sizes that a kind of move takes in turn
# Shares of the best's columns.
SWAPPED = (0.4, 0.2, 0.1)
PRUNED = 0.4
PLATEAU = 4  # discards, after which only pruning is left
SETBACK = 0.6  # what a discard leaves of the promise of its kind of move
DOUBT = 0.75  # and of the score of each column that it added
RETRIES = 4
PROMISE = {Kind.add: 1.0, Kind.combine: 0.9, Kind.swap: 0.75, Kind.block: 0.6}  # at first


class LibrarySpace(SearchSpace):
    """A task supplies `pool`, and reads and writes recipes."""

    @cached_property
    def pool(self) -> Pool:
        raise NotImplementedError

    @cached_property
    def sample(self) -> np.ndarray:
        """The exploration rows to make the pool on."""
        return np.sort(np.random.default_rng(self.seed % 2**32).permutation(len(self.shown))[:MAX_ROWS])

    def examine(self, bench: Bench, best: SupervisedCandidate, seeds: Sequence[int]) -> Evidence:
        return self.evidence(bench, best, seeds)

    def evidence(self, bench: Bench, best: SupervisedCandidate, seeds: Sequence[int]) -> "LibraryEvidence":
        evaluator, pool, trees = self.evaluator, self.pool, best.model.is_trees
        own, rows = evaluator.features(bench), np.flatnonzero(best.rows.exploration)[pool.rows]
        _, target, residuals = (each[pool.rows] for each in residuals_of(best, seeds))
        additions = evaluator.schema.additions(self.shown[pool.rows])
        importances = _shares(named, own.names, additions.shape[1]) if trees and (named := best.importances()) else None
        values = standardised(np.hstack([own.values[rows], additions]), trees)
        screening = Screening(
            pool,
            own.origins,
            values,
            target,
            residuals,
            best.rows.groups[rows],
            trees,
            importances,
            idea_model.needed(bench.idea, own),
        )
        return LibraryEvidence(screening, evaluator.task.max_features)

    def subject(self, column: str) -> str:
        return str(self.pool.blocks[self.pool.names.index(column)]).lower()


def _shares(named: Mapping[str, float], names: list[str], additions: int) -> np.ndarray:
    """Of the importance. What hillstep adds to every idea divides what the idea's own columns leave."""
    total = sum(named.values()) or 1.0
    own = [named.get(name, 0.0) / total / names.count(name) for name in names]
    return np.array(own + [max(1 - sum(own), 0.0) / max(additions, 1)] * additions)


@dataclass(frozen=True)
class LibraryEvidence:
    screening: Screening
    max_features: int

    @property
    def columns(self) -> list[str]:
        return self.screening.names

    @property
    def unit(self) -> float:
        return float(np.sqrt(len(self.screening.values)))

    def moves(self, position: Position) -> Iterator[Move]:
        """A kind that has nothing new to offer gives way to the next."""
        tried = position.tried()
        stalled = sum(kind in PROMISE for kind in tried) >= PLATEAU
        # Pruning waits, because keeps that gain nothing bring the run to an end.
        kinds = [Kind.prune] * (Kind.prune not in tried) if stalled else list(PROMISE)
        for retry in range(RETRIES):
            for kind in sorted(kinds, key=lambda kind: -self.promise(position, kind)):
                move = self._move(kind, position, len(position.failed(kind)) + len(position.flying(kind)) + retry)
                if move.add or move.remove:
                    yield move

    def promise(self, position: Position, kind: Kind) -> float:
        """A prior, cut back by each failure of the kind. A gain restores its own kind, and the others halfway.

        A move in flight counts as a failure, which spreads the trials that run together over the kinds.
        """
        share = 1.0
        for attempt in position.attempts:
            if attempt.ground == "better":
                share = 1.0 if attempt.kind is kind else share**0.5
            elif attempt.kind is kind and not attempt.overtaken:
                share *= SETBACK**0.5 if attempt.near_miss else SETBACK
        share *= SETBACK ** len(position.flying(kind))
        room = min(1.0, min(ENOUGH * self.unit, self.max_features) / (len(self.columns) + ADDED[0] * self.unit))
        return share * PROMISE.get(kind, 0) * (room**2 if kind is Kind.add else 1)

    def _move(self, kind: Kind, position: Position, turn: int) -> Move:
        screening, pool, size, cap = self.screening, self.screening.pool, len(self.columns), self.max_features
        if kind is Kind.prune:
            return Move(kind, remove=screening.dispensable[: ceil(size * PRUNED)] if size > 1 and not turn else ())
        priors, taken = self._priors(position), {name for each in position.flying(*Kind) for name in each.added}
        misses: Sequence[Attempt] = ()
        if kind is Kind.swap:
            add = screening.screen(ceil(size * SWAPPED[turn % len(SWAPPED)]), priors, taken)
            return Move(kind, add, screening.dispensable[: len(add)])
        if kind is Kind.add:
            wanted = max(ADDED[turn % len(ADDED)] * self.unit, 0 if turn else FEW * self.unit - size)
            add = screening.screen(ceil(wanted), priors, taken)
        elif kind is Kind.block:
            add = self._block(position, screening.scores * priors)
        else:
            misses, names = position.near_misses(set(compress(pool.names, screening.unused)))
            columns = np.flatnonzero(np.isin(pool.names, list(names)))
            add = [pool.names[column] for column in columns[np.argsort(-screening.scores[columns], kind="stable")]]
        # Where the cap is in the way, the strongest of the new columns displace the weakest, up to half of the table.
        add = add[: max(cap - size, ceil(cap / 2))]
        return Move(kind, add, screening.dispensable[:excess] if (excess := size + len(add) - cap) > 0 else (), misses)

    def _priors(self, position: Position) -> np.ndarray:
        """For each of the pool's columns: less for each discard that it was part of since the last gain."""
        recent = takewhile(lambda each: each.ground != "better", reversed(position.attempts))
        tried = Counter(
            name for each in recent if not (each.ground == "simpler" or each.overtaken) for name in each.added
        )
        return np.array([DOUBT ** tried[name] for name in self.screening.pool.names])

    def _block(self, position: Position, scores: np.ndarray) -> list[str]:
        """All that a block returns by default, since columns that are weak alone can be strong together."""
        pool = self.screening.pool
        tried = [name for each in (*position.failed(Kind.block), *position.flying(Kind.block)) for name in each.added]
        untried = np.setdiff1d(pool.blocks, pool.blocks[np.isin(pool.names, tried)])
        offers = [np.flatnonzero((pool.blocks == title) & pool.usual & self.screening.unused) for title in untried]
        offers = [offer[np.argsort(-scores[offer], kind="stable")] for offer in offers if len(offer)]
        best: Iterable[int] = max(
            offers, key=lambda o: np.sum(scores[o[:8]] ** 2) / (len(self.columns) + len(o)), default=[]
        )
        return [pool.names[column] for column in best]

    def reasons(self, move: Move, best: int) -> list[str]:
        """The physical ones are those of the blocks."""
        screening, pool, paragraphs = self.screening, self.screening.pool, []
        if move.add:
            columns = np.array([pool.names.index(name) for name in move.add])
            found, blocks = screening.correlations[columns], pool.blocks[columns]
            for title in sorted(set(blocks), key=lambda title: (-(found[blocks == title] ** 2).sum(), title))[:3]:
                paragraphs.append(f"{title} ({count((blocks == title).sum(), 'new column')}): {pool.reasons[title]}")
            strongest = [f"{found[at]:.2f} for `{move.add[at]}`" for at in np.argsort(-found, kind="stable")[:SHOWN]]
            unseen = "sets a row apart from its nearest neighbours in" if screening.trees else "is not linear in"
            paragraphs.append(
                f"The out-of-fold errors of trial {best} point to these columns. Of each, take the part that {unseen} "
                f"the present columns. On {len(screening.values):,} exploration rows, its correlation with the errors "
                f"(without sign, and with the largest errors clipped) is {listed(strongest)}. They were picked from "
                f"{count(int(screening.unused.sum()), 'unused column')}, which flatters these figures."
            )
        if move.remove:
            if screening.trees:
                reason = "Weak columns and near copies dilute the choice at each split of a tree."
                basis = "rank lowest by importance and by what no other column shares"
            else:
                reason = "A column that the others can stand in for only adds variance to a fit."
                basis = "are the first to go in a backward elimination under a ridge fit"
            share = screening.importance(move.remove)
            held = "" if share is None else f", and hold {share:.1%} of the model's impurity importance"
            paragraphs.append(
                f"{reason} The columns to drop, {len(move.remove)} of {len(self.columns)}, {basis}{held}."
            )
        return paragraphs
