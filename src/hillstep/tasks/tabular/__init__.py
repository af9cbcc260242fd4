"""The tabular task: features for any table."""

from hillstep.tasks.tabular.task import Tabular

__all__ = ["Tabular"]
