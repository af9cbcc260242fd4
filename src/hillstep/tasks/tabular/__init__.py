"""The tabular task: features for any table, scored by a fixed model."""

from hillstep.tasks.tabular.task import Tabular

__all__ = ["Tabular"]
