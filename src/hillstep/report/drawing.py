"""The run as figures: scores above and lineage below, on one axis of trials; score against size; a task's curves."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from hillstep.loop.state import State, Trial
from hillstep.report import lineage
from hillstep.report.markup import COLOURS
from hillstep.tasks import Exhibit
from hillstep.text import count, one_line

WIDTH = 7.2  # inches: two columns of a journal
NAMED_ROWS = 24  # a longer lineage is drawn without titles
CROWD = 1500  # more marks than this are stored as one picture, even in a vector format
LOGARITHMIC = 10  # a climb by this factor gets a logarithmic axis
PAPER, INK, GREY, RULE, FAINT, BLUE, ORANGE, RED, GREEN, PURPLE = COLOURS.values()
# Shapes differ as well as colours, for print in grey.
MARKS: dict[str, dict[str, Any]] = {
    "kept": {"marker": "o", "color": BLUE, "ms": 5.5, "mec": PAPER, "mew": 0.6, "zorder": 5},
    "discarded": {"marker": "o", "color": GREY, "ms": 4, "mew": 0},
    "discarded, score estimated": {"marker": "o", "color": GREY, "ms": 3.6, "mfc": "none", "mew": 0.7},
    "vetoed as a leak": {"marker": "s", "color": PURPLE, "ms": 4.5, "mew": 0, "zorder": 4},
    "crashed": {"marker": "x", "color": RED, "ms": 4, "mew": 1},
}


def progress(figure: Figure, state: State, name: str, target: str = "") -> None:
    rows = lineage.rows(state)
    height = 0.35 + 0.17 * max(len(rows), 2) if len(rows) <= NAMED_ROWS else 2.2
    figure.set_size_inches(WIDTH, 4.1 + height)
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, height])
    last = max(state.by_number, default=1)
    margin = max(0.4, last * 0.02)
    below.set(xlim=(1 - margin, last + margin), xlabel="Trial", yticks=[])
    below.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    above.set_ylabel(_score_label(state, target))
    tally = f"{count(len(state.trials), 'trial')}, {len(state.keeps):,} kept"
    outcome = f"; best {state.best.score:.4g} at trial {state.best.number}" if state.best else ""
    above.set_title(f"a   {one_line(name, 40)}: {tally}{outcome}", pad=14)
    below.set_title("b   Lineage")
    _scores(above, state)
    _lineage(below, state, rows)
    if state.trials:
        keys = {label: handle for handle, label in zip(*above.get_legend_handles_labels(), strict=True)}
        legend = figure.legend(keys.values(), keys, loc="outside lower center", ncols=5, columnspacing=1.4)
        for key in legend.get_lines():  # the marks of a long run are too small to tell apart
            key.set(markersize=max(key.get_markersize(), 3.6), markeredgewidth=key.get_markeredgewidth() and 0.7)


def sizes(figure: Figure, state: State, target: str) -> None:
    figure.set_size_inches(WIDTH / 2, 3.1)
    axes = figure.subplots()
    low, high = _score_axis(axes, state)
    shown = [t for t in state.trials if t.verdict.score is not None and t.verdict.size and low <= t.score <= high]
    for kind in MARKS:
        _dots(axes, [(t.verdict.size or 0, t.score) for t in shown if _kind(t) == kind], kind, len(state.trials))
    keeps = [trial for trial in shown if trial.kept]
    path = [trial.verdict.size or 0 for trial in keeps]
    axes.plot(path, [trial.score for trial in keeps], color=BLUE, linewidth=1, label="keeps")
    if state.goal.validation:
        audits = [math.nan if t.verdict.validation is None else t.verdict.validation for t in keeps]
        axes.plot(path, audits, "D", color=ORANGE, mfc="none", mew=0.9, ms=4, label="their validation audits")
    for trial in {t.number: t for t in (*keeps[:1], *keeps[-1:], *(keeps if len(keeps) <= 4 else []))}.values():
        place = trial.verdict.size or 0, trial.score
        axes.annotate(str(trial.number), place, xytext=(4, 4), textcoords="offset points", size=7, zorder=7)
    axes.set(xlabel=one_line(state.goal.size, 40), ylabel=_score_label(state, target))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2)


def _score_label(state: State, target: str) -> str:
    label = f"{one_line(state.goal.score, 30)} ({'lower' if state.goal.minimize else 'higher'} is better)"
    return f"{label}\n{one_line(target, 40)}" if target else label


def _score_axis(axes: Axes, state: State) -> tuple[float, float]:
    low, high, logarithmic = score_range(state)
    if logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    return axes.set_ylim(low, high)


def curves(figure: Figure, exhibit: Exhibit) -> None:
    figure.set_size_inches(WIDTH, 3)
    axes = figure.subplots()
    axes.set_prop_cycle(color=[ORANGE, BLUE, GREEN, PURPLE], linestyle=["--", "-", "-.", ":"])
    lines = [axes.plot(x, y, linewidth=1.2)[0] for x, y in exhibit.curves.values()]
    axes.set(xlabel=one_line(exhibit.axes[0], 80), ylabel=one_line(exhibit.axes[1], 50))
    axes.grid(axis="y")
    axes.legend(lines, [one_line(name, 60) for name in exhibit.curves], loc="upper right")


def score_range(state: State) -> tuple[float, float, bool]:
    """The axis's ends, and whether it is logarithmic. It covers the climb, and the trials that would not flatten it."""

    def marks(keeps: Sequence[Trial]) -> list[float]:
        return [value for t in keeps for value in (t.score, t.verdict.validation) if value is not None]

    def span(values: Sequence[float]) -> float:
        return max(values) - min(values)

    keeps = state.keeps
    if len(keeps) > 3 and span(marks(keeps)) > 10 * span(marks(keeps[1:])):  # a baseline that hardly worked
        keeps = keeps[1:]
    climb = marks(keeps) + [test.score for test in state.tests]
    scores = [trial.verdict.score for trial in state.trials if trial.verdict.score is not None]
    a_share = not state.goal.minimize and max(climb) <= 1  # such as an accuracy
    if 0 < LOGARITHMIC * min(climb) <= max(climb) and not a_share:
        shown = climb + [score for score in scores if min(climb) / 2 <= score <= max(climb) * 2]
        margin = (max(shown) / min(shown)) ** 0.07
        return min(shown) / margin, max(shown) * margin, True
    best = keeps[-1].score
    usual = 3 * median([abs(score - best) for score in scores if score != best] or [0])
    reach = max(0.4 * span(climb), min(usual, 0.1 * abs(best) or usual))
    shown = climb + [score for score in scores if min(climb) - reach <= score <= max(climb) + reach]
    margin = 0.07 * span(shown) or 0.05 * abs(best) or 1.0
    return min(shown) - margin, max(shown) + margin, False


def _kind(trial: Trial) -> str:
    verdict = trial.verdict
    if verdict.status != "discard":
        return "kept" if trial.kept else "crashed"
    if verdict.ground == "leak":
        return "vetoed as a leak"
    return "discarded, score estimated" if verdict.estimated else "discarded"


def _dots(axes: Axes, points: Sequence[tuple[float, float]], kind: str, crowd: int, **more: Any) -> None:
    """Marks shrink as the run grows, those of keeps least."""
    if points:
        mark, crowded = MARKS[kind] | more, len(points) > CROWD
        shrink = max(0.8 if kind == "kept" else 0.3, min(1, (80 / crowd) ** 0.25))
        mark |= {"ms": mark["ms"] * shrink, "mew": mark["mew"] * shrink}
        axes.plot(*zip(*points, strict=True), linestyle="", clip_on=False, in_layout=False, rasterized=crowded, **mark)


def _scores(axes: Axes, state: State) -> None:
    crowd, edge = len(state.trials), axes.get_xaxis_transform()  # x in trials, y as a share of the height
    if state.keeps:
        low, high = _score_axis(axes, state)
        axes.grid(axis="y")
        _climb(axes, state)
        for kind in MARKS:
            points = [(t.number, t.score) for t in state.trials if t.verdict.score is not None and _kind(t) == kind]
            _dots(axes, [(x, y) for x, y in points if low <= y <= high], kind, crowd, label=kind)
            pinned = {"transform": edge, "label": "leak, off the scale" if "leak" in kind else "off the scale"}
            _dots(axes, [(x, 0.98) for x, y in points if y > high], kind, crowd, marker="^", **pinned)
            _dots(axes, [(x, 0.02) for x, y in points if y < low], kind, crowd, marker="v", **pinned)
    else:
        words = "No trial has a score" if state.trials else "No trial has finished"
        axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", color=GREY, size=10)
        axes.set_yticks([])
    crashes = [(trial.number, 1.03) for trial in state.trials if _kind(trial) == "crashed"]
    _dots(axes, crashes, "crashed", crowd, transform=edge, label="crashed")


def _climb(axes: Axes, state: State) -> None:
    keeps = state.keeps
    since = list(accumulate((trial.number for trial in keeps), max))  # trials side by side finish in any order
    scores = [trial.score for trial in keeps]
    corners = [*since, max(state.by_number)], [*scores, scores[-1]]
    axes.step(*corners, where="post", color=BLUE, linewidth=1.3, zorder=3, label="running best")
    audits = sorted((t.number, t.verdict.validation) for t in keeps if t.verdict.validation is not None)
    if state.goal.validation and audits:
        style: dict[str, Any] = {"color": ORANGE, "mfc": "none", "mew": 0.9, "lw": 0.9, "zorder": 4}
        style["ms"] = 5 if len(state.trials) <= 100 else 3.5
        axes.plot(*zip(*audits, strict=True), "D:", label="validation audit", **style)
    if tests := [(test.trial, test.score) for test in state.tests]:
        label = "test, search model" if state.tests[-1].estimates else "test"
        axes.plot(*zip(*tests, strict=True), "*", color=GREEN, ms=10, mec=PAPER, mew=0.4, zorder=6, label=label)


def _lineage(axes: Axes, state: State, rows: dict[int, int]) -> None:
    """A trial sits on its parent's row, unless it drops from there to begin a row of its own."""
    axes.set_ylim(max(len(rows), 2) - 0.4 + len(rows) * 0.02, -1 - len(rows) * 0.02)
    ends: dict[int, int] = {}
    drops = []
    for trial in state.trials:
        if (parent := trial.idea.parent or 0) in rows:
            ends[parent] = max(ends.get(parent, 0), trial.number)
            if trial.number in rows:
                drops.append([(trial.number, rows[parent]), (trial.number, rows[trial.number])])
    ancestry = [
        [(parent, rows[parent]), (child, rows[parent]), (child, rows[child])]
        for child, parent in pairwise(lineage.ancestry(state))
    ]
    spans = [[(parent, rows[parent]), (end, rows[parent])] for parent, end in ends.items()]
    axes.add_collection(LineCollection(spans + drops, colors=RULE, linewidths=0.8, zorder=1), autolim=False)
    axes.add_collection(LineCollection(ancestry, colors=BLUE, linewidths=1.1, zorder=1.5), autolim=False)
    for kind in MARKS:
        trials = [trial for trial in state.trials if _kind(trial) == kind]
        points = [(t.number, rows[t.number if t.number in rows else t.idea.parent or 0]) for t in trials]
        _dots(axes, points, kind, len(state.trials))
    if len(rows) <= NAMED_ROWS:
        _name_rows(axes, state, rows)
    else:
        numbered = list(rows)[:: math.ceil(len(rows) / 10)]
        axes.set_yticks([rows[number] for number in numbered], map(str, numbered))
        axes.set_ylabel("Written from trial")


def _name_rows(axes: Axes, state: State, rows: dict[int, int]) -> None:
    """Each title goes on the side of its row's head that has more room."""
    axes.spines["left"].set_visible(False)
    middle = sum(axes.get_xlim()) / 2
    for number, row in rows.items():
        trial, left = state.by_number[number], number > middle
        axes.annotate(
            f"{number}  {one_line(trial.idea.title, 52)}",
            (number, row),
            xytext=(-6, -2.5) if left else (4, 4),
            textcoords="offset points",
            ha="right" if left else "left",
            size=6.5,
            weight="bold" if trial is state.best else "normal",
            color=INK if trial.kept else GREY,
            bbox={"color": PAPER, "alpha": 0.8, "pad": 0, "linewidth": 0},
            zorder=1.8,
            in_layout=False,
        )
