"""The built-in researcher when gains come in parts, and when trials run side by side."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support.sales import sales_workspace
from support.workspaces import materials_workspace, scoring

from hillstep.agents.builtin import Builtin, search
from hillstep.loop import idea, iteration
from hillstep.loop.events import Recorded, Verdict
from hillstep.loop.history import History
from hillstep.loop.run import Run
from hillstep.tasks.supervised.search.recipe import Recipe
from hillstep.tasks.supervised.search.space import Kind
from hillstep.tasks.tabular import search as tabular


def submitted(run, files):
    return iteration.submit(run, files, iteration.admit(run, files), Builtin.name)


def launched(run, agent, count):
    return [submitted(run, agent.propose()) for _ in range(count)]


def record(run, number, ground, gain):
    best = run.trial()
    status, score = "keep" if ground == "better" else "discard", best.score * (1 - gain)
    verdict = Verdict(status, ground, "why", best.number, score, gain=gain, uncertainty=0.01)
    run.append(Recorded(trial=number, verdict=verdict))


def test_two_additions_within_noise_are_combined_into_a_keep(tmp_path):
    """The target is the difference of two products that are much alike, so either one alone explains little."""
    rng = np.random.default_rng(2)
    a, b = rng.normal(size=(2, 600))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + rng.normal(0, 0.2, 600), "d": b + rng.normal(0, 0.2, 600)})
    lab = sales_workspace(tmp_path)
    lab.write("run_info.yaml", lab.read("run_info.yaml").partition("model: {n_")[0])
    frame.assign(y=1.04 * a * b - frame.c * frame.d).to_csv(lab.root / "all.csv", index=False)
    lab("train", "model=ridge")
    run = Run.open(lab.root, "sales")
    for first, second in ("ab", "cd"):
        pool = run.task.search_space.pool
        product = next(each for each in pool.formulas if each.name in (f"{first} * {second}", f"{second} * {first}"))
        files = {"idea.py": tabular.code(Recipe().changed({product.name: product.code}, ()))}
        move = {"kind": "add", "added": [product.name], "sources": []}
        trial = iteration.finish(run, submitted(run, idea.Proposal(idea.with_hypothesis(files, f"Try {first}"), move)))
        assert (trial.verdict.status, trial.verdict.ground) == ("discard", "noise")
    trial = iteration.finish(run, submitted(run, Builtin(run).propose()))
    assert trial.idea.title.startswith("Combine") and trial.verdict.ground == "better" and trial.verdict.size == 6


@pytest.mark.parametrize(("make", "name"), [(materials_workspace, "gaps"), (sales_workspace, "sales")])
def test_sixteen_ideas_in_flight_differ(tmp_path, make, name):
    make(tmp_path)("train")
    run = Run.open(tmp_path, name)
    agent = Builtin(run)
    launched(run, agent, 16)
    pending = search.position(run.state).pending
    assert len(pending) == 16 and sum(each.kind is Kind.prune for each in pending) <= 1
    for one, other in combinations(pending, 2):
        assert len(one.added & other.added) <= len(one.added | other.added) / 2
    assert Builtin(Run.open(tmp_path, name)).propose() == agent.propose()


def test_knobs_in_flight_are_spread_and_an_old_run_costs_few_reads(fresh, monkeypatch):
    pytest.importorskip("optuna")
    fresh.train("knobs", scoring("A + B", "A = 1.0  # tune: 0.0..2.0\nB = 1.0  # tune: 0.0..2.0"))
    run = Run.all(fresh.root)[-1]
    numbers = launched(run, Builtin(run), 16)
    titles = [run.state.in_flight[number].title.split() for number in numbers]
    assert len({tuple(words) for words in titles}) == 16 and sum(words[1] == "A" for words in titles) == 8
    for number in numbers:
        record(run, number, "worse", -0.1)
    monkeypatch.setattr("hillstep.agents.builtin.knobs.MEMORY", 3)
    read, commits = History.read, set()
    monkeypatch.setattr(History, "read", lambda self, commit: commits.add(commit) or read(self, commit))
    assert Builtin(run).propose() and len(commits) == 4


def test_an_overtaken_idea_is_no_failure_and_is_combined_if_it_beat_its_parent(tmp_path):
    sales_workspace(tmp_path)("train")
    run = Run.open(tmp_path, "sales")
    agent = Builtin(run)
    numbers = launched(run, agent, 10)
    added = {each.trial: each.added for each in search.position(run.state).pending}
    winner, overtaken = numbers[0], next(n for n in reversed(numbers) if added[n] and not added[n] & added[numbers[0]])
    assert iteration.finish(run, winner).kept
    for number in reversed(numbers):
        if number != winner:
            record(run, number, "worse", -0.01 if number == overtaken else -1000)
    files = agent.propose()
    assert idea.Notes.parse(files["idea.md"]).title == f"Combine the best with the additions of trial {overtaken}"
    assert tabular.read(files, 0).added.keys() == added[winner] | added[overtaken]
    submitted(run, files)
    assert agent.propose()["idea.md"].startswith(b"# Add")
