"""How materials get their features."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hillstep.chemistry.elements import HEAVIEST
from hillstep.tasks import Bench
from hillstep.tasks.descriptors import Descriptors
from hillstep.tasks.descriptors.featurizer import featurize
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.tables.candidate import Folding, TableCandidate
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.final import Inputs
from hillstep.tasks.tables.models import Model
from hillstep.tasks.tables.study import Study

LARGE = 10_000  # rows


class MaterialStudy(Study[Rows]):
    standard = "Magpie + element fractions"
    task: Descriptors
    schema: Schema

    def __init__(self, task: Descriptors) -> None:
        super().__init__(task, Schema(**task.summary["schema"]), Rows)

    def featurize(self, bench: Bench, train: Rows, held_out: Rows, fitting: bool = True) -> Features:
        return featurize(
            bench,
            train + held_out,
            limits=self.limits,
            private=self.task.source.private(),
            max_features=self.task.data.max_features,
            meanwhile=lambda: fitting and self.model,  # importing scikit-learn takes longer than most ideas
        )

    def standard_features(self, rows: Rows) -> Features:
        from hillstep.chemistry import blocks
        from hillstep.chemistry.compositions import Compositions

        compositions = Compositions(rows.numbers, rows.amounts)
        columns = blocks.magpie(compositions) | blocks.element_fractions(compositions)
        return Features(list(columns), np.column_stack(list(columns.values())), {})

    def shown(self, rows: Rows) -> dict[str, list[str]]:
        return {self.task.data.composition_column: [formula.decode() for formula in rows.written]}

    def inputs(self, features: Features, rows: Rows) -> Inputs:
        """The final model also gets the element fractions: within one alloy family, little else is needed.

        Unless the table is large, a verdict cannot show the small gain that each block brings, and together they add
        up. So it also gets what every block returns by default.
        """
        from hillstep.chemistry import blocks
        from hillstep.chemistry.compositions import Compositions

        fractions = np.zeros((len(rows.numbers), HEAVIEST + 1), np.float32)
        np.put_along_axis(fractions, rows.numbers, rows.amounts / rows.amounts.sum(axis=1, keepdims=True), axis=1)
        own, plain = (np.hstack([values, rows.conditions]) for values in (features.values, fractions))
        if len(self.train) + len(self.validation) >= LARGE:
            return Inputs(own, plain)
        compositions = Compositions(rows.numbers, rows.amounts)
        made = (getattr(blocks, name)(compositions) for name in blocks.__all__ if name != "element_fractions")
        return Inputs(own, plain, np.array([column for columns in made for column in columns.values()]).T)

    def on_features(
        self,
        features: Features,
        train: Rows,
        held_out: Rows,
        model: Model,
        memory: Path,
        folding: Folding | None = None,
    ) -> TableCandidate:
        """The conditions join any features."""
        values = np.hstack([features.values, np.vstack([train.conditions, held_out.conditions])])
        features = replace(features, names=features.names + self.schema.condition_names, values=values)
        return super().on_features(features, train, held_out, model, memory, folding)
