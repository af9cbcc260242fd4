"""`prune`: one iteration on a smaller set of the best idea's features."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from hillstep import workspace
from hillstep.agents import PRUNER
from hillstep.agents.builtin import pruning
from hillstep.cli.printing import Output, block, note
from hillstep.cli.research import Stopped, open_run, verdict_output
from hillstep.loop import idea, iteration, stopping, working
from hillstep.loop.run import Run
from hillstep.loop.selection import select


def prune(args: Namespace) -> Output:
    with workspace.lock(args.root):
        selection = select(args.root, args.overrides)
        pruning.prunable(selection.existing())  # refuses a task without features
        if trial := iteration.recover(selection.existing(), note):
            if trial.idea.author != PRUNER:
                note("Nothing has been pruned yet: run the command again.")
            return verdict_output(selection.existing(), trial)
        run, standing = open_run(selection, args)
        best = run.trial()
        if (decision := run.decision(args.after_test)).stop:
            raise Stopped(f"Run {run.name} has stopped: {decision.reason}. {_way_on(run)}")
        if working.has_untried_edits(run, standing):
            note(f"Pruning trial {best.number}, the best, and not your untried edits. They stay as they are.")
        found = pruning.propose(run, note)
        sizes: dict[str, Any] = {
            "sizes": [{"columns": e.size, "gain": e.gain.mean, "uncertainty": e.gain.error} for e in found.estimates]
        }
        if found.files is None:
            values = {"run": run.name, "status": "unchanged", "reason": f"not even a tenth can go: {found.reason}"}
            text = f"{block(values)}\nNo iteration was spent.\n{decision.word}"
            return Output(values | sizes | {"trial": None, "decision": decision.word}, text)
        notes = iteration.admit(run, found.files)
        number = iteration.submit(run, found.files, notes, PRUNER)
        note(f"Scoring trial {number}: {notes.title}.")
        trial = iteration.finish(run, number)
        if trial.kept and idea.files_digest(run.standing()) != trial.idea.files:
            note(
                f"Your edits are still in {run.editable.prefix}. `hillstep restore best` sets them aside for this one."
            )
        output = verdict_output(run, trial)
        return replace(output, data=output.data | sizes)


def _way_on(run: Run) -> str:
    """The command that makes room for one more trial."""
    state, rules = run.state, run.config["autoresearch"]
    used = {
        "max_iterations": len(state.trials),
        "patience": state.idle,
        "validation_patience": stopping.keeps_since_better_audit(state),
    }
    words = [f"autoresearch.{key}={count + 1}" for key, count in used.items() if 0 < (rules[key] or 0) <= count]
    if state.tests and state.tests[-1].trials_before == len(state.trials):
        words.append("--after-test")
    if not words:
        return "To prune it all the same, change that stop rule in run_info.yaml or on the command line."
    return f"To prune it all the same:\n  hillstep prune run.name={run.name} {' '.join(words)}"
