"""The `idea.md` of a move: its physical reasons from the catalog, and the numbers that led to it."""

from hillstep.agents.builtin.attempts import Kind, combination_reason, combination_title
from hillstep.agents.builtin.descriptors.columns import by_block, origins
from hillstep.agents.builtin.descriptors.moves import Move, Position
from hillstep.agents.builtin.descriptors.recipe import Recipe
from hillstep.agents.builtin.prose import as_code, knowledge, laid_out, listed, pruning_title
from hillstep.loop.idea import Notes
from hillstep.text import count

SHOWN = 4  # columns that a sentence names


def write(move: Move, position: Position, recipe: Recipe, description: str, score: str) -> Notes:
    """`recipe` is the idea after the move, and `score` the name of the run's score."""
    sections = (
        knowledge(description, score, position.best, position.size, [each.trial for each in position.failed(*Kind)]),
        _insight(move, position),
        _strategy(move, position, recipe),
        dependencies(recipe),
    )
    return laid_out(_title(move, position), sections)


def _title(move: Move, position: Position) -> str:
    verb, lead = move.kind.value, next(iter(move.add), "")
    added = f"{lead} and {len(move.add) - 1} more" if len(move.add) > 1 else lead
    match move.kind:
        case Kind.screen:
            return f"{verb} {added}"
        case Kind.block:
            return f"{verb} {_subject(lead)} with {count(len(move.add), 'more column')}"
        case Kind.swap:
            return f"{verb} {count(len(move.remove), 'weak column')} for {added}"
        case Kind.combine:
            return combination_title(move.sources)
        case Kind.prune:
            return pruning_title(position.best, position.size - len(move.remove))


def _subject(column: str) -> str:
    return origins()[column].block.title.lower().replace("magpie", "Magpie")


def _insight(move: Move, position: Position) -> list[str]:
    paragraphs, evidence = [], position.evidence
    if move.sources:
        paragraphs.append(combination_reason(move.sources))
    if move.add:
        groups = sorted(by_block(move.add).items(), key=lambda group: -sum(move.add[name] ** 2 for name in group[1]))
        paragraphs += [
            f"{block.title} ({count(len(names), 'new column')}): {block.reason}" for block, names in groups[:3]
        ]
        strongest = sorted(move.add.items(), key=lambda item: -item[1])[:SHOWN]
        unseen = "sets a material apart from its nearest neighbours in" if evidence.trees else "is not linear in"
        paragraphs.append(
            f"The out-of-fold errors of trial {position.best.number} point to these columns. Of each, take the part "
            f"that {unseen} the present columns. On {len(evidence.values):,} training rows, its correlation with the "
            f"errors (without sign, and with the largest errors clipped) is "
            f"{listed([f'{r:.2f} for `{name}`' for name, r in strongest])}. They were picked from "
            f"{count(int(evidence.unused.sum()), 'unused column')}, which flatters these figures."
        )
    if move.remove:
        share = evidence.importance(move.remove)
        if not evidence.trees:
            reason = "A column that the others can stand in for only adds variance to a fit."
            basis = "are the first to go in a backward elimination under a ridge fit"
        else:
            reason = "Weak columns and near copies dilute the choice at each split of a tree."
            basis = "rank lowest by importance and by what no other column shares"
        held = "" if share is None else f", and hold {share:.1%} of the model's impurity importance"
        paragraphs.append(f"{reason} The columns to drop, {len(move.remove)} of {position.size}, {basis}{held}.")
    return paragraphs


def _strategy(move: Move, position: Position, recipe: Recipe) -> list[str]:
    size = position.size + len(move.add) - len(move.remove)
    paragraphs = [f"Start from trial {position.best.number}."]
    if move.add:
        paragraphs[0] += f" Add {as_code(move.add)}."
    if move.remove:
        paragraphs[0] += f" Drop {as_code(move.remove)}."
    parts = [f"- `blocks.{block.name}`: {len(names)}" for block, names in by_block(recipe.columns).items()]
    if recipe.module:
        parts.insert(0, f"- `{recipe.module}.py`, an earlier idea's code: {size - len(recipe.columns)}")
    return [*paragraphs, f"That makes {count(size, 'column')}:", "\n".join(parts)]


def dependencies(recipe: Recipe) -> list[str]:
    sources = [f"- {block.title}: {block.source}" for block in by_block(recipe.columns)]
    paragraphs = ["`hillstep.chemistry`, on pymatgen's and matminer's element data. Sources:", "\n".join(sources)]
    inherited = [f"NumPy, and whatever `{recipe.module}.py` imports."] if recipe.module else []
    return inherited + (paragraphs if sources else [])
