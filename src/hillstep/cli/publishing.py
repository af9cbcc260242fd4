"""`publish` and `export`: taking the result away. They take no lock, so they work while a run goes on."""

from argparse import Namespace
from typing import Any

from hillstep import files
from hillstep.cli.printing import Output, block, note, shown
from hillstep.loop.selection import select
from hillstep.predict import delivers
from hillstep.publish import branch, messages, remote
from hillstep.publish import export as exporting
from hillstep.text import one_line


def publish(args: Namespace) -> Output:
    selection = select(args.root, args.overrides)
    run = selection.existing()
    made = branch.build(run, args.branch)
    data: dict[str, Any] = {"run": run.name, "branch": None, "trials": [trial.number for trial in made.changes]}
    data |= {"pushed": False, "pull_request": None, "notes": made.notes}
    if made.tip is None:
        return Output(data, "\n".join([block({"run": run.name}), *made.notes, "There is nothing to publish."]))
    if args.push:
        remote.check(made, args.remote)
    branch.point(run, made)
    description = run.folder / "published.md"
    files.write(description, messages.description(run, made.start, made.changes, made.notes))
    objection = remote.objection(run, made, selection.setup.config["autoresearch"]["publish_threshold"])
    notes = made.notes + (remote.push(run, made, args.remote) if args.push else [])
    url, outcome = None, f"none: {objection}" if objection else "none yet: --push pushes the branch and opens one"
    if args.push and not objection:
        url, outcome = remote.pull_request(run, made, args.remote, description)
    gain = remote.gain(run, made)
    data |= {"branch": made.name, "repository": str(made.repository.top), "base": made.base, "commit": made.tip}
    data |= {"gain": gain, "description": str(description), "notes": notes}
    data |= {"pushed": args.push, "pull_request": url, "outcome": outcome}
    values = {
        "run": run.name,
        "branch": made.name,
        "repository": shown(made.repository.top) if made.repository.top != args.root else None,
        "base": made.base and made.base[:12],
        "commits": ", ".join(f"trial {number}" for number in data["trials"]),
        "gain": f"{gain:.2%} of the baseline's {run.state.goal.score}",
        "description": shown(description),
        "pushed": f"to {args.remote}" if args.push else "no",
        "pull_request": f"{url} ({outcome})" if url else outcome,
    }
    return Output(data, "\n".join([block(values), *map(one_line, notes)]))


def export(args: Namespace) -> Output:
    run = select(args.root, args.overrides).existing()
    if args.json and not (args.word or args.folder):
        return Output(exporting.log(run), "")
    trial = run.trial(args.word)
    folder = exporting.write(run, trial, args.folder and args.folder.expanduser().absolute(), args.format, note)
    values = {"run": run.name, "trial": trial.number, "title": trial.idea.title}
    paths = {"idea": shown(folder / "idea"), "log": shown(folder / exporting.LOG)}
    if delivers(run, trial):
        paths |= {"features": shown(folder / f"features.{args.format}"), "usage": shown(folder / "README.md")}
    data = exporting.log(run) | {"exported": trial.number, "folder": str(folder)} if args.json else {}
    return Output(data, block(values | paths))
