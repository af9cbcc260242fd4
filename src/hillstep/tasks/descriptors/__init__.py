"""The descriptors task: features of a chemical composition, scored by a fixed model."""

from hillstep.tasks.descriptors.task import Descriptors

__all__ = ["Descriptors"]
