"""`predict`. It takes no lock, so it works while a run goes on."""

from __future__ import annotations

import io
from argparse import Namespace
from contextlib import closing
from typing import TYPE_CHECKING, Any

from hillstep import config
from hillstep.cli.printing import Output, block, note, shown
from hillstep.errors import UserError, suggest
from hillstep.loop import outputs
from hillstep.loop.selection import Selection, select
from hillstep.predict import chosen
from hillstep.tasks.supervised.settings import OnBadRow
from hillstep.text import count, number, one_line

if TYPE_CHECKING:
    from hillstep.predict.sheets import Sheet


def predict(args: Namespace) -> Output:
    on_bad_row, overrides = config.take_override(args.overrides, "data.on_bad_row")  # here it decides no score
    selection = select(args.root, overrides)
    run = selection.existing()
    trial = chosen(run, args.trial)
    _refuse_frozen(selection, overrides)
    skip = _skips(on_bad_row or selection.setup.config["data"]["on_bad_row"])

    from hillstep.predict import given, sheets
    from hillstep.predict.scored import Scored
    from hillstep.tasks.supervised.data.faults import SKIP

    if output := args.output and outputs.checked(run, args.output, args.word):
        sheets.check_suffix(output)
    with closing(Scored(run, trial, note)) as scored:
        table = given.from_words(args.words, scored.evaluator.schema)
        columns = scored.predictor.predict(table, scored.model, skip, SKIP if table.path.name else "Correct them.")
        model, target = scored.model().final.description, scored.evaluator.schema.target
    sheet, skipped = sheets.beside(table, columns), columns["unfamiliar"].count(None)
    if skipped:
        row = columns["unfamiliar"].index(None)
        note(one_line(f"Skipped {count(skipped, 'bad row')}, such as {table.place(row)}, {columns['cause'][row]}"))
    data: dict[str, Any] = {"run": run.name, "trial": trial.number, "title": trial.idea.title, "model": model}
    data |= {"rows": len(table.lines), "unfamiliar": columns["unfamiliar"].count(True), "skipped": skipped}
    if output:
        sheets.write(sheet, output)
        return Output(data | {"output": str(output.absolute())}, block(data | {"output": shown(output.absolute())}))
    if args.json:
        return Output(data | {"predictions": list(sheets.records(sheet))}, "")
    promise = "90% intervals" if "predicted_low" in columns else "sets that hold the true class nine times in ten"
    note(one_line(f"run: {run.name}, trial {trial.number}: {target}, with {promise}"))
    if not table.path.name:
        return Output(data, _aligned(sheet))
    sheets.write_csv(sheet, text := io.StringIO())
    return Output(data, text.getvalue().removesuffix("\n"))


def _skips(choice: str) -> bool:
    if choice not in OnBadRow.__members__:
        raise UserError(f"data.on_bad_row cannot be '{choice}'. {suggest(choice, OnBadRow.__members__)}")
    return OnBadRow[choice] is OnBadRow.skip


def _refuse_frozen(selection: Selection, overrides: list[str]) -> None:
    """An edit of run_info.yaml is no obstacle, as the run has its own settings. A typed one must not go unheeded."""
    typed = tuple(config.override_key(override) + end for override in overrides for end in " .")
    if changes := [change for change in selection.frozen_changes() if change.startswith(typed)]:
        raise UserError(f"Predictions use the settings that the run began with, so leave out: {', '.join(changes)}.")


def _aligned(sheet: Sheet) -> str:
    named = dict(sheet)
    ends = zip(named.get("predicted_low", ()), named.get("predicted_high", ()), strict=True)
    narrowest = min((high - low for low, high in ends if low is not None), default=0.0)

    def text(value: Any) -> str:
        return number(value, narrowest) if value is None or isinstance(value, float) else one_line(str(value))

    columns = [[one_line(name), *map(text, column)] for name, column in sheet]
    padded = ([each.ljust(max(map(len, column))) for each in column] for column in columns)
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
