"""Runs for the report's tests: real journals and histories, with verdicts that are simply stated."""

import dataclasses
import json
import random

from hillstep import files
from hillstep.errors import Crash, UserError
from hillstep.loop import events, fingerprints
from hillstep.loop.idea import Notes
from hillstep.loop.run import Run
from hillstep.loop.state import State
from hillstep.settings import Autoresearch, Logging
from hillstep.tasks import Exhibit, Goal
from hillstep.tasks.findings import Case, Findings, Importance, Parity, Segment, Twin

GOAL = Goal("cv_mae", True, "test_mae", "val_mae", "features")


class Toy:
    seconds = 0.0
    editable, demo = "toy", False
    description = "Predict a number."

    def __init__(self, config, root):
        self.config, self.root = config, root

    def inputs(self):
        if not (self.root / "data.csv").exists():
            raise UserError("Cannot read data.csv.")
        return {"data.csv": files.file_digest(self.root / "data.csv")}

    def references(self):
        return {self.config["toy"].get("text", "Mean predictor"): 2.0}

    def exhibits(self, benches):
        if fault := self.config["toy"].get("fault"):
            raise {"crash": Crash, "user": UserError}[fault]("the weights are gone")
        text = self.config["toy"].get("text")
        samples = {name: text or (bench.idea / "idea.py").read_text() for name, bench in benches.items()}
        if text:
            return [Exhibit(text, {text: ([0, 1], [2, 1])}, (text, text), {text: text})]
        curves = {name: ([0, 1, 2], [3, 2, 1 - place / 2]) for place, name in enumerate(benches)}
        return [Exhibit("Training loss", curves, ("step", "loss")), Exhibit("Samples", texts=samples)]


def draft(root, name="toy", goal=GOAL, facts=None, warnings=(), rules=None, **toy):
    if not (root / "data.csv").exists():
        files.write(root / "data.csv", "x,y\n1,2\n")
    config = {
        "task": {"_target_": "report.made_up.Toy", "name": name, "description": None},
        "autoresearch": dataclasses.asdict(Autoresearch(**rules or {})),
        "logging": dataclasses.asdict(Logging()),
        "toy": toy,
    }
    started = events.Started(
        setup=events.Setup(config, {}, [], ""),
        harness=events.Harness(files.code_digest(), {"python": "3.11"}),
        task_name=name,
        goal=goal,
        inputs=fingerprints.inputs(Toy(config, root), config, root),
        facts=facts or {"Model": "A ruler."},
        warnings=list(warnings),
    )
    return Run(root, name, State(started))


def begin(root, *arguments, **settings):
    run = draft(root, *arguments, **settings)
    run.folder.mkdir(parents=True)
    run.append(run.state.started)
    return run


def submit(run, title=None, hypothesis=None, parent=None, commit=None, code=""):
    number, best = run.state.next_number, run.state.best
    title, hypothesis = title or f"Idea {number}", hypothesis or f"Hypothesis number {number}."
    notes = Notes(title, {"Scientific Insight": hypothesis}).render()
    idea = {"idea.md": notes, "idea.py": f"answer = {number}\n".encode()}
    submitted = events.Submitted(
        trial=number,
        commit=commit or run.history.commit(number, idea, "An idea", None),
        title=title,
        hypothesis=hypothesis[:12],
        author="researcher",
        parent=parent or (best and best.number),
        rewrite=False,
        files="",
        code=code,
    )
    run.append(submitted)
    return number


def record(run, number, ground, score=None, **verdict):
    status = "keep" if ground in ("baseline", "better", "simpler") else "crash" if ground == "crash" else "discard"
    usual = {"reason": f"it was {ground}"}
    if status != "crash":
        usual |= {"size": 20, "details": {"confinement": "landlock"}, "validation": score if status == "keep" else None}
        usual["screened"] = status == "keep"
    run.append(events.Recorded(trial=number, verdict=events.Verdict(status, ground, score=score, **usual | verdict)))


def trial(run, ground, score=None, title=None, hypothesis=None, parent=None, commit=None, code="", **verdict):
    record(run, submit(run, title, hypothesis, parent, commit, code), ground, score, **verdict)


def open_test(run, number, score=0.75, opening=1, predictions=None, **more):
    before = len(run.state.trials)
    run.append(events.Tested(trial=number, score=score, split="ab" * 32, opening=opening, trials_before=before, **more))
    if predictions:
        files.write(run.folder / f"test-predictions-{number}-abababab.csv", predictions)


def explain(run, number, text="Fe", **changed):
    """Leaves findings of every kind, with `text` wherever the data has a say."""
    rows, case, rise = Segment(text, 30, 2.0, 2.5, -0.4), Case(text, 7, text, text), Importance(text, 0.3, 0.05, 2)
    found = Findings(
        text,
        "absolute error",
        300,
        0.8,
        helped=[rows],
        hurt=[rows],
        parity=Parity([0.0, 1.0, 2.0], [0.2, 0.9, 1.7]),
        weak=[rows],
        elements=[Segment("H", 30, 2.0), Segment("He", 0, 0.0), Segment("Li", 9, 0.5)],
        worst=[case],
        suspects=[case],
        features=[rise],
        blocks=[rise],
        unused=[text],
        redundant=[Twin(text, text, 0.99)],
        set_aside=[text],
    )
    files.write(run.findings(number), json.dumps(dataclasses.asdict(dataclasses.replace(found, **changed))))


def climb(run, trials, seed=0, commits=50):
    """A search with every kind of trial in it. Those past the first `commits` share a commit, to save time."""
    chance = random.Random(seed)
    trial(run, "baseline", 1.0, validation=1.03)
    for number in range(2, trials + 1):
        best, luck = run.state.best, chance.random()
        extra = {"commit": best.idea.commit if number > commits else None}
        if luck < 1.6 / number**0.7:
            score = best.score - (best.score - 0.55) * chance.uniform(0.04, 0.2)
            size = best.verdict.size + chance.randint(-8, 30)
            trial(run, "better", score, validation=score * chance.uniform(1.0, 1.06), size=size, **extra)
            continue
        extra["size"] = None if luck > 0.92 else best.verdict.size + number * 7 % 23 - 8
        extra["parent"] = chance.choice(run.state.trials).number if chance.random() < 2 / trials else None
        if luck > 0.92:
            trial(run, "crash", **extra)
        elif luck > 0.91:
            trial(run, "leak", best.score / 50, **extra)
        elif luck > 0.65:
            trial(run, "worse", best.score * (1.03 + chance.lognormvariate(-2.5, 1.5)), estimated=True, **extra)
        else:
            trial(run, "noise", best.score * chance.gauss(1.008, 0.008), **extra)
    return run
