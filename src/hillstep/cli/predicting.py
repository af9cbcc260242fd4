"""`predict`. It takes no lock, so it works while a run goes on."""

import csv
from argparse import Namespace
from pathlib import Path

from hillstep import files
from hillstep.cli.printing import Output, block
from hillstep.errors import UserError
from hillstep.loop.selection import select
from hillstep.tasks.descriptors import Descriptors


def predict(args: Namespace) -> Output:
    from hillstep.tasks.descriptors.reading import read_rows
    from hillstep.tasks.tables.faults import Faults, refusal
    from hillstep.tasks.tables.features import Features
    from hillstep.tasks.tables.reader import read_table

    run = select(args.root, args.overrides).existing()
    task, trial = run.task, run.trial(args.trial)
    if not (isinstance(task, Descriptors) and args.output) or args.output.resolve() == Path(args.word).resolve():
        raise UserError("Name a run of the descriptors task, a file, and another file as --output.")
    study, column = task.study, task.data.composition_column
    faults = Faults(read_table(Path(args.word), [column, *study.schema.categories], others="all"))
    rows, fitted = read_rows(faults, column, study.schema, labelled=False), study.train + study.validation
    if bad := faults.verdict()[1]:
        raise refusal(bad)
    with run.bench(trial) as bench:
        both = study.featurize(bench, fitted, rows)
        known, new = (Features(both.names, v, {}) for v in (both.values[: len(fitted)], both.values[len(fitted) :]))
        predicted = study.final(bench, fitted, study.inputs(known, fitted)).predict(study.inputs(new, rows))
    columns: dict[str, list] = dict(faults.table.cells)
    if classes := study.schema.classes:
        columns["predicted"] = [classes[index] for index in predicted.argmax(axis=1)]
        columns |= {f"probability of {name}": predicted[:, i].tolist() for i, name in enumerate(classes)}
    else:
        columns["predicted"] = predicted.tolist()
    with files.staged(args.output) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    data = {"run": run.name, "trial": trial.number, "rows": len(rows), "output": str(args.output)}
    return Output(data, block(data))
