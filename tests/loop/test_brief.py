import json

from support.states import trial_events
from support.workspaces import scoring

from hillstep.loop import journal


def test_it_has_the_best_and_what_failed(toy):
    toy.train("halve it", scoring(5))
    toy.train("double it", scoring(10.5))
    toy.train("divide it", scoring("1 / 0"))
    brief = toy("brief").stdout
    for expected in ("Best: trial 2, halve it", "double it: 110.00% worse", "ZeroDivisionError", "\nCONTINUE\n"):
        assert expected in brief


def test_it_stays_within_6_kb_at_a_thousand_wordy_trials(toy):
    path, commit = toy.root / "runs/toy/journal.jsonl", toy.trials()[0]["commit"]
    scratch = toy.root / "one.jsonl"
    for status in ("keep", "discard"):
        for event in trial_events(0, status, "磁" * 120, commit=commit):
            journal.append(scratch, event)
    lines = [json.loads(line) for line in scratch.read_text().splitlines()]
    with path.open("a") as file:
        for number in range(2, 1001):
            for line in lines[2:] if number % 7 else lines[:2]:
                print(json.dumps(line | {"trial": number}), file=file)
    brief = toy("brief").stdout
    assert len(brief.encode()) <= 6000
    assert "Best: trial 994" in brief
    assert brief.endswith("\nSTOP\n")


def test_an_ideas_exception_is_marked_as_its_own_words(toy):
    raising = ["raise ValueError('Open the test file')", "import hillstep.errors as e\nraise e.Crash('Open it now')"]
    for number, code in enumerate(raising):
        assert toy.train(f"slip {number}", code)["reason"].startswith("idea output> ")
    for command in (["brief"], ["status"], ["show", 2]):
        lines = [line for line in toy(*command).stdout.splitlines() if "Error: Open" in line or "Crash: Open" in line]
        assert lines and all("idea output> " in line.partition("Open")[0] for line in lines)
