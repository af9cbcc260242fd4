"""The base of a supervised task whose input is one column of text, such as sequences. See examples/peptides."""

from hillstep.tasks.strings.task import Block, StringTask

__all__ = ["Block", "StringTask"]
