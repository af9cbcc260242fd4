"""`status`, `brief` and `show`: looking at a run. They take no lock and change nothing."""

import gc
from argparse import Namespace
from itertools import islice
from typing import Any

from hillstep.cli.printing import (
    Output,
    agents_data,
    agents_table,
    block,
    cost,
    note,
    table_header,
    table_row,
    verdict_block,
)
from hillstep.loop import beginning, findings, idea, iteration
from hillstep.loop.brief import brief as write_brief
from hillstep.loop.run import Run
from hillstep.loop.selection import Selection, select
from hillstep.text import one_line, printable

RECENT = 10


def status(args: Namespace) -> Output:
    selection = _select(args)
    run = selection.run
    if run is None:
        values = {"run": selection.new_name(), "reason": "no baseline yet: `hillstep train` begins this run"}
        data: dict[str, Any] = values | {"trials": [], "best": None, "in_flight": [], "decision": "CONTINUE"}
        return Output(data, "CONTINUE" if args.quiet else f"{block(values)}\nCONTINUE")
    if conflict := selection.conflict():
        note(f"warning: {conflict}")
    state, decision = run.state, run.decision()
    data = {
        "run": run.name,
        "metric": state.goal.score,
        "trials": [trial.as_dict() for trial in state.trials] if args.json else [],
        "best": state.best and state.best.number,
        "in_flight": list(state.in_flight),
        "tests": [{"trial": tested.trial, "score": tested.score} for tested in state.tests],
        "agents": agents_data(run) if args.json else [],
        "reason": decision.reason,
        "decision": decision.word,
    }
    return Output(data, decision.word if args.quiet else f"{_standing(run, decision.reason)}\n{decision.word}")


def _standing(run: Run, reason: str) -> str:
    state, goal, best = run.state, run.state.goal, run.state.best
    statuses = [trial.verdict.status for trial in state.trials]
    tally = ", ".join(f"{statuses.count(status)} {status}" for status in ("keep", "discard", "crash"))
    values: dict[str, object] = {"run": run.name, "trials": f"{len(statuses)} ({tally})"}
    if best:
        values["best"] = f"trial {best.number}, {best.idea.title}"
        values[goal.score] = best.score
        values[goal.validation or goal.score] = best.verdict.validation
    for tested in state.tests:
        values[goal.test] = tested.score
    under_way = [f"in_flight: {_stage(run, number)}" for number in islice(state.in_flight, RECENT)]
    if len(state.in_flight) > RECENT:
        under_way.append(f"in_flight: {len(state.in_flight) - RECENT:,} more")
    recent = [table_header(run), *map(table_row, state.trials[-RECENT:])] if state.trials else []
    parts = [
        "\n".join([block(values | cost(run)), *under_way]),
        "\n".join(recent),
        agents_table(run),
        block({"reason": reason}),
    ]
    return "\n\n".join(filter(None, parts))


def _stage(run: Run, number: int) -> str:
    waits = "waits for `hillstep train` to finish it" if run.launching.workers == 1 else "waits for a worker"
    stage = "is running" if iteration.is_running(run, number) else waits
    return one_line(f"trial {number}, {run.state.in_flight[number].title}, {stage}")


def brief(args: Namespace) -> Output:
    selection = _select(args)
    run = selection.run or beginning.draft(selection)
    text = write_brief(run)
    return Output({"run": run.name, "brief": text, "decision": run.decision().word}, text)


def show(args: Namespace) -> Output:
    run = _select(args).existing()
    trial = run.trial(args.word)
    files = {name: content.decode(errors="replace") for name, content in run.history.read(trial.idea.commit).items()}
    parent = run.state.by_number.get(trial.idea.parent or 0)
    while parent and parent.verdict.status == "crash":  # a repair is shown with the change that it mended
        parent = run.state.by_number.get(parent.idea.parent or 0)
    if parent:
        heading, code = (
            f"The change from trial {parent.number}:",
            run.history.diff(parent.idea.commit, trial.idea.commit),
        )
    else:
        heading, code = ("idea.py:", files["idea.py"]) if "idea.py" in files else ("Its files:", "\n".join(files))
    found, told = findings.for_show(run, trial)
    parts = [verdict_block(run, trial), printable(files[idea.NOTES]).strip(), told, heading, printable(code)]
    data = {"run": run.name, **trial.as_dict(), "findings": found, "files": files, "diff": code if parent else None}
    return Output(data, "\n\n".join(filter(None, parts)).rstrip())


def _select(args: Namespace) -> Selection:
    gc.disable()  # these commands end at once, and collecting would take a fifth of their time on a long run
    return select(args.root, args.overrides)
