import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.states import started, trial_events

from hillstep.errors import UserError
from hillstep.loop import journal
from hillstep.loop.events import Restored

trials = st.lists(st.tuples(st.sampled_from(["keep", "discard", "crash"]), st.text(max_size=20)), max_size=4)


def written(path, events):
    for event in events:
        journal.append(path, event)
    return path


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(trials, st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_events_and_takes_more(tmp_path_factory, trials, share):
    events = [started(), *(event for n, trial in enumerate(trials, start=1) for event in trial_events(n, *trial))]
    path = written(tmp_path_factory.mktemp("journal") / "journal.jsonl", events)
    assert list(journal.read(path)) == events
    content = path.read_bytes()
    cut = round(share * len(content))
    path.write_bytes(content[:cut])
    whole = events[: content[: cut + 1].count(b"\n")]
    assert list(journal.read(path)) == whole
    more = Restored(trial=1)
    assert list(journal.read(written(path, [more]))) == [*whole, more]


def test_kinds_and_fields_from_a_later_version_are_passed_over(tmp_path):
    path = written(tmp_path / "journal.jsonl", [first := started()])
    path.write_text(path.read_text().replace('"facts"', '"novelty": 1, "facts"') + '{"event": "eclipsed"}\n')
    assert list(journal.read(path)) == [first]


def test_a_newer_format_is_refused(tmp_path):
    path = written(tmp_path / "journal.jsonl", [started()])
    path.write_text(path.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(UserError, match="newer hillstep"):
        list(journal.read(path))


def test_damage_in_the_middle_is_named_and_not_skipped(tmp_path):
    path = written(tmp_path / "journal.jsonl", [started(), *trial_events(1, "keep")])
    path.write_text(path.read_text().replace('{"event": "submitted"', '{"eve'))
    with pytest.raises(UserError, match="Line 2 "):
        list(journal.read(path))
