import pytest
from matplotlib.figure import Figure
from report.made_up import begin, climb, trial

from hillstep.errors import UserError
from hillstep.report import charts, drawing, figure
from hillstep.tasks import Goal
from hillstep.tasks.findings import Parity


def panels(run):
    canvas = Figure()
    drawing.progress(canvas, run.state, run.name)
    return canvas.axes


def test_every_trial_is_drawn_once_in_each_panel(tmp_path):
    run = climb(begin(tmp_path), 120)
    for axes in panels(run):
        dots = [line for line in axes.lines if line.get_linestyle() == "None"]
        assert sorted(x for line in dots for x in line.get_xdata()) == list(range(1, 121))


def test_kinds_are_told_apart_and_outliers_go_to_the_edge(tmp_path):
    run = begin(tmp_path)
    trial(run, "baseline", 1.0, validation=1.02)
    trial(run, "worse", 1e9)
    trial(run, "better", 0.9, validation=0.93)
    trial(run, "noise", 0.91)
    trial(run, "worse", 0.97, estimated=True)
    trial(run, "leak", 0.001)
    trial(run, "crash")
    scores = panels(run)[0]
    lines = {line.get_label(): line for line in scores.lines}
    assert {label: list(line.get_xdata()) for label, line in lines.items()} == {
        "running best": [1, 3, 7],
        "validation audit": [1, 3],
        "kept": [1, 3],
        "discarded": [4],
        "discarded, score estimated": [5],
        "off the scale": [2],
        "leak, off the scale": [6],
        "crashed": [7],
    }
    assert list(lines["running best"].get_ydata()) == [1.0, 0.9, 0.9]
    assert list(lines["validation audit"].get_ydata()) == [1.02, 0.93]
    low, high = scores.get_ylim()
    assert 0.85 < low < 0.9 and 1.02 < high < 1.1


def test_a_hopeless_baseline_does_not_flatten_the_climb(tmp_path):
    run = begin(tmp_path)
    for score in (500.0, 1.0, 0.9, 0.8):
        trial(run, "better", score)
    assert drawing.score_range(run.state)[1] < 1.1


@pytest.mark.parametrize(
    ("minimize", "first", "last", "scale"),
    [(True, 1.16, 0.076, "log"), (True, 1.0, 0.5, "linear"), (True, 1.0, 0.0, "linear"), (False, 0.05, 0.9, "linear")],
)
def test_a_tenfold_climb_gets_a_logarithmic_axis(tmp_path, minimize, first, last, scale):
    run = begin(tmp_path, goal=Goal("score", minimize, "test"))
    trial(run, "baseline", first)
    trial(run, "better", last)
    trial(run, "leak", -1.0)
    scores = panels(run)[0]
    low, high = scores.get_ylim()
    assert scores.get_yscale() == scale and low < min(first, last) and max(first, last) < high


def test_the_lineage_follows_a_restored_trial(tmp_path):
    run = begin(tmp_path)
    trial(run, "baseline", 1.0)
    trial(run, "better", 0.9)
    trial(run, "better", 0.8, parent=1)
    ancestry = panels(run)[1].collections[1]
    assert [segment.tolist() for segment in ancestry.get_segments()] == [[[1, 0], [3, 0], [3, 2]]]


def test_the_suffix_picks_the_format(tmp_path):
    run = begin(tmp_path)
    trial(run, "baseline", 1.0, title=r"Costs $\frac{$ <b>")
    assert figure.save(run, None).read_bytes().startswith(b"\x89PNG")
    assert figure.save(run, tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    assert "<b>" not in figure.save(run, tmp_path / "a.svg").read_text()
    with pytest.raises(UserError, match=r"\.png, \.pdf or \.svg"):
        figure.save(run, tmp_path / "a.csv")
    assert not (tmp_path / "a.csv").exists()


def test_elements_stand_where_pymatgen_has_them():
    from pymatgen.core import Element

    places = {number: charts.place(number) for number in range(1, 119)}
    assert len(set(places.values())) == 118
    for number, (column, row) in places.items():
        element = Element.from_Z(number)
        if element.is_lanthanoid or element.is_actinoid:
            assert row > 7 and column == 3 + number - (57 if element.is_lanthanoid else 89)
        else:
            assert (column, row) == (element.group, element.row)


def test_many_classes_are_merged_without_losing_a_row():
    counts = [[(1 + label) * (label == guess) + (guess == 0) for guess in range(20)] for label in range(20)]
    canvas = Figure()
    charts.parity(canvas, Parity(classes=list(map(str, range(20))), counts=counts), "y", "")
    axes = canvas.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == [*map(str, range(9, 20)), "all others"]
    assert sum(int(text.get_text()) for text in axes.texts) == sum(map(sum, counts))
