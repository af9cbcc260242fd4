"""The search over a task's columns. Its only memory is the journal, which has each idea's move."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from hillstep.agents import MEMORY
from hillstep.loop import judge
from hillstep.loop.events import Submitted
from hillstep.loop.idea import NOTES, SECTIONS, Files, Notes, Proposal
from hillstep.loop.run import Run
from hillstep.loop.state import State, Trial
from hillstep.tasks.supervised.scoring.idea_model import MODEL_FILE
from hillstep.tasks.supervised.search.recipe import WIDTH, Recipe
from hillstep.tasks.supervised.search.space import Attempt, Evidence, Kind, Move, Position, SearchSpace
from hillstep.tasks.supervised.task import SupervisedTask
from hillstep.text import as_code, count, listed, number, one_line


class ColumnSearch:
    def __init__(self, run: Run, task: SupervisedTask) -> None:
        self.run, self.task = run, task
        self.evidence = lru_cache(maxsize=1)(self._evidence)  # a recorded trial never changes

    def ideas(self) -> Iterator[Proposal]:
        """Written from the best, the most promising first."""
        run, best, space = self.run, self.run.trial(), self.task.search_space
        evidence, now = self.evidence(best.number), position(run.state)
        present = space.read(run.history.read(best.idea.commit), best.number)
        since = [run.state.by_number[each.trial] for each in now.failed(*Kind)]
        for move in evidence.moves(now):
            if move.model and MODEL_FILE in present.helpers:  # the name is taken
                continue
            new = present.changed({name: move.code.get(name) or space.code(name) for name in move.add}, move.remove)
            size = len(evidence.columns) + len(move.add) - len(move.remove)
            steps = [f"{verb} {as_code(names)}." for verb, names in (("Add", move.add), ("Drop", move.remove)) if names]
            if move.model:
                new = replace(new, helpers={**new.helpers, MODEL_FILE: move.model[1].encode()})
                steps += [f"Define the model in `{MODEL_FILE}`."]
            files = written(
                space,
                new,
                _title(space, move, best, size),
                knowledge(run, len(evidence.columns), since),
                _combination(move.sources) + evidence.reasons(move, best.number),
                [f"Start from trial {best.number}. {' '.join(steps)} That makes {count(size, 'column')}."],
            )
            sources = [each.trial for each in move.sources]
            yield Proposal(files, {"kind": move.kind.name, "added": list(move.add), "sources": sources})

    def _evidence(self, trial: int) -> Evidence:
        seeds = judge.seeds(self.run.config["autoresearch"]["seed"], trial)[:2]
        with self.run.bench(self.run.state.by_number[trial]) as bench, closing(self.task.load(bench)) as best:
            return self.task.search_space.examine(bench, best.exploring(), seeds)


def position(state: State) -> Position:
    def flying(idea: Submitted) -> Attempt:
        move = idea.move
        return Attempt(idea.trial, idea.parent or 0, Kind[move["kind"]], frozenset(move["added"]), move["sources"])

    def judged(trial: Trial) -> Attempt:
        verdict, theirs = trial.verdict, state.by_number[trial.idea.parent or 0].verdict.score
        return replace(
            flying(trial.idea),
            ground=verdict.ground,
            gain=verdict.gain or 0.0,
            uncertainty=verdict.uncertainty or 0.0,
            overtaken=not trial.kept and verdict.against not in (None, trial.idea.parent),
            beat_parent=verdict.score is not None
            and theirs is not None
            and state.goal.advantage(verdict.score, theirs) > 0,
        )

    prunings = takewhile(lambda keep: keep.idea.move and keep.verdict.ground == "simpler", reversed(state.keeps))
    return Position(
        state.keeps[-1].number,
        [judged(trial) for trial in state.trials[-MEMORY:] if trial.idea.move],
        [flying(idea) for idea in state.in_flight.values() if idea.move],
        {keep.verdict.against or 0 for keep in prunings},
    )


def written(space: SearchSpace, recipe: Recipe, title: str, *sections: list[str]) -> Files:
    """An idea's files, from the paragraphs of the first three sections of its notes."""
    texts = ("\n\n".join(map(_filled, paragraphs)) for paragraphs in (*sections, space.dependencies(recipe)))
    notes = Notes(title, dict(zip(SECTIONS, texts, strict=True)))
    return {**recipe.helpers, "idea.py": space.write(recipe), NOTES: notes.render()}


def knowledge(run: Run, size: int, since: Sequence[Trial] = ()) -> list[str]:
    """`since` holds the changes to the best that this search has tried."""
    best, problem = run.trial(), one_line(run.description)
    score = f"{run.state.goal.score} {number(best.score)}"
    text = f"The best so far is trial {best.number}: {score} with {count(size, 'column')}."
    if not since:
        return [problem, text]
    text += f" This search has tried {count(len(since), 'change')} to it without a keep. The latest:"
    latest = (f"- Trial {t.number}, {t.idea.title}: {one_line(t.verdict.reason, 200)}." for t in since[-3:])
    return [problem, text, "\n".join(latest)]


def pruning_title(best: Trial, size: int) -> str:
    return f"Prune trial {best.number} to {count(size, 'column')}"


def _title(space: SearchSpace, move: Move, best: Trial, size: int) -> str:
    if move.kind is Kind.prune:
        return pruning_title(best, size)
    if move.model:
        return f"{move.kind.value} {move.model[0]}"
    added = one_line(move.add[0], 60) + (f" and {len(move.add) - 1} more" if move.add[1:] else "")
    if move.kind is Kind.invent:
        added = count(len(move.add), "formula")
    elif move.kind is Kind.block:
        added = f"{space.subject(move.add[0])} with {count(len(move.add), 'more column')}"
    elif move.kind is Kind.swap:
        added = f"{count(len(move.remove), 'weak column')} for {added}"
    elif move.sources:
        added = "the near misses of trials " if move.sources[1:] else "the best with the additions of trial "
        added += listed([str(each.trial) for each in move.sources])
    return f"{move.kind.value} {added}"


def _combination(sources: Sequence[Attempt]) -> list[str]:
    results = [
        f"trial {each.trial} beat its own parent, but not a best that came meanwhile"
        if each.overtaken
        else f"trial {each.trial} gained {each.gain:.1%} ± {each.uncertainty:.1%}"
        for each in sources
    ]
    return [f"Gains that were not kept alone may add up to one that is: {listed(results)}."] if results else []


def _filled(paragraph: str) -> str:
    lines = (
        textwrap.fill(line, WIDTH, subsequent_indent="  " * line.startswith("- "), break_on_hyphens=False)
        for line in paragraph.splitlines()
    )
    return "\n".join(lines)
