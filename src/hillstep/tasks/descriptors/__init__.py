"""The descriptors task: features of a chemical composition."""

from hillstep.tasks.descriptors.task import Descriptors

__all__ = ["Descriptors"]
