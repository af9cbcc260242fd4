"""Makes a run of any length in seconds, to measure what grows with it. The commits are real; the verdicts are not."""

import dataclasses
import json
import random
import subprocess
import time

from hillstep.loop import idea, ledger
from hillstep.loop.events import Event, Recorded, Spending, Submitted, Turn, Verdict
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.state import State

KEEP_EVERY = 50
HYPOTHESIS = (
    "A mechanism that no earlier trial has used should matter here, for reasons that take a sentence or two. " * 2
)


def lengthen(run: Run, trials: int, agent: str = "agent") -> Run:
    """Adds trials, each with its turn, to a run with a baseline, until there are this many. Returns it reopened."""
    best, rng = run.trial(), random.Random(0)
    files, prefix = run.history.read(best.idea.commit), run.editable.prefix
    code = next(name for name in files if name != idea.NOTES)
    numbers = range(run.state.next_number, run.state.next_number + trials - len(run.state.trials))
    ideas, stream, parent = {}, [], best.idea.commit
    for number in numbers:
        notes = idea.Notes(f"Idea {number}, with a title of the usual length", dict.fromkeys(idea.SECTIONS, HYPOTHESIS))
        changed = {idea.NOTES: notes.render(), code: files[code] + b"\nvariant_%d=1\n" % number}
        ideas[number] = notes.title, idea.files_digest({**files, **changed})
        stream += [
            f"commit refs/trials/{number}\nmark :{number}\n".encode(),
            f"committer hillstep <hillstep@localhost> {int(time.time())} +0000\n".encode(),
            _data(notes.title.encode()),
            f"from {parent}\n".encode(),
            *(f"M 100644 inline {prefix}{name}\n".encode() + _data(content) for name, content in changed.items()),
            f"\nget-mark :{number}\n".encode(),
        ]
        parent = parent if number % KEEP_EVERY else f":{number}"
    command = ["git", f"--git-dir={run.history.path}", "fast-import", "--quiet"]
    commits = subprocess.run(command, input=b"".join(stream), capture_output=True, check=True).stdout.decode().split()
    with (run.folder / JOURNAL).open("a") as journal:
        for number, commit in zip(numbers, commits, strict=True):
            for event in _events(run.state, number, commit, *ideas[number], agent, rng):
                run.state.apply(event)
                print(json.dumps({"event": type(event).__name__.lower(), **dataclasses.asdict(event)}), file=journal)
    best = run.trial()
    run.history.point("refs/heads/main", best.idea.commit)
    run.editable.write(run.root, run.history.read(best.idea.commit))
    reopened = Run.open(run.root, run.name)
    assert reopened
    reopened.history.mirror(run.root, run.name, best.number, best.idea.commit, None, True)
    ledger.write(reopened)
    return reopened


def _events(
    state: State, number: int, commit: str, title: str, files: str, agent: str, rng: random.Random
) -> list[Event]:
    assert state.best
    best, kept = state.best, number % KEEP_EVERY == 0
    gain = 0.001 if kept else rng.uniform(-0.01, 0.0005)
    score = best.score + abs(best.score) * gain * (-1 if state.goal.minimize else 1)
    verdict: Verdict = dataclasses.replace(
        best.verdict,
        status="keep" if kept else "discard",
        ground="better" if kept else "noise" if gain > -0.001 else "worse",
        reason=f"{abs(gain):.2%} ± 0.04% {'better' if gain > 0 else 'worse'} than trial {best.number}",
        against=best.number,
        score=score,
        gain=gain,
        uncertainty=0.0004,
        scores=[score] * bool(best.verdict.scores),
    )
    described = {"title": title, "hypothesis": HYPOTHESIS, "author": agent, "files": files, "code": files}
    return [
        Turn(
            agent=agent, outcome="idea", seconds=60.0, spending=Spending(0.1, 20_000, 2_000), number=state.last_turn + 1
        ),
        Submitted(trial=number, commit=commit, parent=best.number, rewrite=False, **described),
        Recorded(trial=number, verdict=verdict),
    ]


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
