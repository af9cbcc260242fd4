"""Every column that the catalog can make, and the calls that make a chosen set of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

from hillstep.chemistry.catalog import CATALOG, Block

Selection = dict[str, tuple[str, ...]]  # a block's keyword arguments


@dataclass(frozen=True)
class Origin:
    block: Block
    values: tuple[str | None, ...]  # for each option, the value that asks for the column; None if any value does


@cache
def origins() -> dict[str, Origin]:
    """By the column's name, in the catalog's order."""
    found: dict[str, Origin] = {}
    for block in CATALOG:
        everything = {option.name: option.values for option in block.options}
        askers: list[dict[str, str | None]] = [{} for _ in block.options]
        for option, asker in zip(block.options, askers, strict=True):
            for value in option.values:
                for name in block.columns(**everything | {option.name: (value,)}):
                    asker[name] = None if name in asker else value
        found |= {name: Origin(block, tuple(asker[name] for asker in askers)) for name in block.columns(**everything)}
    return found


def by_block(names: Collection[str]) -> dict[Block, list[str]]:
    """The catalog's columns among these, in its order."""
    wanted, groups = set(names), defaultdict(list)
    for name, origin in origins().items():
        if name in wanted:
            groups[origin.block].append(name)
    return dict(groups)


def selections(block: Block, names: list[str]) -> list[Selection]:
    """A few calls of the block that return these columns, and no other that its options can leave out."""
    asked = dict.fromkeys(origins()[name].values for name in names)
    boxes: list[tuple[tuple[str, ...], ...]] = [
        tuple((str(value),) for value in values) for values in asked if None not in values
    ]
    for axis in range(len(block.options)):
        boxes = _merged(boxes, axis)
    boxes = sorted(boxes, key=lambda box: box[::-1]) or [tuple(option.default for option in block.options)]
    return [{option.name: values for option, values in zip(block.options, box, strict=True)} for box in boxes]


def _merged(boxes: Iterable[tuple[tuple[str, ...], ...]], axis: int) -> list[tuple[tuple[str, ...], ...]]:
    """Joins the selections that differ in one option alone."""
    joined: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
    for box in boxes:
        joined[box[:axis] + box[axis + 1 :]] += box[axis]
    return [(*rest[:axis], tuple(sorted(values)), *rest[axis:]) for rest, values in joined.items()]
