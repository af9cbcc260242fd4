"""What the built-in researcher can make up for materials, beyond the blocks' columns: formulas, and models."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hillstep.chemistry import blocks
from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.descriptors.quantities import quantities
from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.search import formula, learners
from hillstep.tasks.supervised.search.library import LibraryEvidence
from hillstep.tasks.supervised.search.recipe import literal
from hillstep.tasks.supervised.search.space import Kind, Move, Position, clipped
from hillstep.text import one_line

EFFORT = 0.1  # of that for the formula in the report
FEWEST_ROWS, FEWEST_HOLDERS = 60, 3  # exploration rows, for an element to get a term
ELEMENT_TERMS = '''{head}
import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures

{shares}


class ElementTerms:
    """A term for each element and each pair of elements. The learner corrects their sum."""

    def __init__(self, learner):
        self.learner, self.terms = learner, Ridge(alpha=0.02)

    def fit(self, X, y):
        summed = cross_val_predict(self.terms, pairs(X), y, cv=KFold(10, shuffle=True, random_state=0))
        self.terms.fit(pairs(X), y)
        self.learner.fit(np.column_stack([X.drop(columns=SHARES), summed]), y - summed)
        return self

    def predict(self, X):
        summed = self.terms.predict(pairs(X))
        return summed + self.learner.predict(np.column_stack([X.drop(columns=SHARES), summed]))


def pairs(X):
    return PolynomialFeatures(2, include_bias=False).fit_transform(sparse.csr_array(X[SHARES].to_numpy()))


def make_model(learner):
    return ElementTerms(learner)
'''


@dataclass(frozen=True)
class MaterialEvidence:
    library: LibraryEvidence
    best: SupervisedCandidate
    schema: MaterialSchema
    rows: MaterialRows  # those of the library's sample
    features: dict[str, np.ndarray]  # the best's, on all the exploration rows
    shown: MaterialRows
    seed: int

    @property
    def columns(self) -> list[str]:
        return self.library.columns

    def moves(self, position: Position) -> Iterator[Move]:
        """Formulas and a model each get one try in a run, once the blocks have stopped gaining at every step."""
        tried = {each.kind for each in (*position.attempts, *position.pending)}
        room = self.library.max_features - len(self.columns)
        if Kind.invent not in tried and position.failed(*Kind) and 0 < len(self.formulas) <= room:
            yield Move(Kind.invent, list(self.formulas), code=self.formulas)
        yield from self.library.moves(position)
        if Kind.learn not in tried and self.change:
            change = self.change[0]
            if len(add := [name for name in change.columns if name not in self.columns]) <= room:
                yield Move(Kind.learn, add, model=(change.title, change.code))

    @cached_property
    def formulas(self) -> dict[str, str]:
        """By name, the code of the terms of one short formula for the best's errors, and of one for the target."""
        screening, rows, found = self.library.screening, slice(formula.ROWS), {}
        named = [replace(each, values=each.values[rows]) for each in quantities(self.schema, self.rows)]
        classes = len(self.schema.classes)
        aims = [(clipped(screening.residuals)[rows, -1], False), (screening.target[rows, -1], bool(classes))]
        for target, classify in aims if classes <= 2 else ():
            terms = formula.search(named, target, classify, EFFORT).terms if np.ptp(target) else ()
            for term in (term for term in terms if term.operations):
                code = term.spelt([each.code for each in named], "np.")
                name = term.spelt([each.symbol or f"[{each.name}]" for each in named])[:200]
                found[name] = f"np.nan_to_num({code}, posinf=0, neginf=0)"
        return {name: code for name, code in found.items() if name not in self.columns}

    @cached_property
    def change(self) -> tuple[learners.Change, float] | None:
        own = [] if self.schema.classes or len(self.shown) < FEWEST_ROWS else [self._element_terms()]
        return learners.promising(self.best, self.features, self.seed, own)

    def _element_terms(self) -> learners.Change:
        shares = blocks.element_fractions(Compositions(self.shown.numbers, self.shown.amounts))
        shares = {name: column for name, column in shares.items() if np.count_nonzero(column) >= FEWEST_HOLDERS}
        code = ELEMENT_TERMS.format(head=learners.HEAD, shares="\n".join(literal("SHARES = ", shares)))
        reason = (
            "In a regular solution each element adds its own share of the property, and each pair an interaction. "
            "Trees can only approach such a sum in steps."
        )
        return learners.Change("a term for each element and each pair", reason, code, shares)

    def reasons(self, move: Move, best: int) -> list[str]:
        if move.model and self.change:
            return [learners.reason(*self.change)]
        if move.kind is Kind.invent:
            return [
                "A ratio or a product of quantities can decide a property where none of them does alone, and trees can "
                f"only approach it in steps. On {min(len(self.rows), formula.ROWS):,} exploration rows, these are the "
                f"terms of the best short formulas for the errors of trial {best} and for the target itself:",
                "\n".join(f"- `{one_line(name, 200)}`" for name in move.add),
            ]
        return self.library.reasons(move, best)
