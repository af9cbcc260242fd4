"""The best idea's findings as figures: predictions against labels, importances, and error by element."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hillstep.loop import findings
from hillstep.report.drawing import BLUE, CROWD, FAINT, GREY, INK, RED, WIDTH
from hillstep.tasks.findings import Findings, Importance, Parity
from hillstep.text import one_line

CLASSES = 12  # the commonest are drawn, and the rest as one
BARS = 12
LEAST_ROWS = 5  # for an element to get a colour
_PERIODS = (2, 10, 18, 36, 54, 86, 118)  # the last atomic number of each
_DEEPEST = 0.7  # the most opaque that a cell gets, so that its text can be read on light and dark paper


def parity(figure: Figure, pairs: Parity, target: str, title: str) -> None:
    figure.set_size_inches(WIDTH / 2, WIDTH / 2)
    axes, target = figure.subplots(), one_line(target, 40)
    axes.set(title=title, xlabel=f"{target}, as labelled", ylabel="Predicted", box_aspect=1)
    if pairs.classes:
        _confusion(axes, pairs)
        return
    values = [*pairs.labels, *pairs.predicted]
    margin = 0.04 * (max(values) - min(values)) or 1.0
    ends = min(values) - margin, max(values) + margin
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    shrink = min(1.0, (150 / len(pairs.labels)) ** 0.2)
    marks = {"ms": 4.5 * shrink, "mew": 0, "alpha": 0.7 * shrink, "rasterized": len(pairs.labels) > CROWD}
    axes.plot(pairs.labels, pairs.predicted, "o", color=BLUE, **marks)  # type: ignore[arg-type]
    axes.set(xlim=ends, ylim=ends)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=True)  # matplotlib takes one only where it saves four digits, as for timestamps


def _confusion(axes: Axes, pairs: Parity) -> None:
    """Labels run across and predictions up, as in the plot of numbers. A shade is a share of the label's rows."""
    counts, names = np.array(pairs.counts), [one_line(name, 14) for name in pairs.classes]
    if len(names) > CLASSES:
        common = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: CLASSES - 1])
        merge = np.zeros((len(names), CLASSES), dtype=int)
        merge[common, range(CLASSES - 1)] = 1
        merge[:, -1] = ~merge.any(axis=1)
        counts, names = merge.T @ counts @ merge, [*(names[each] for each in common), "all others"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    places = list(np.ndindex(counts.shape))
    colours = [to_rgba(BLUE if x == y else RED, _DEEPEST * shares[x, y] ** 0.7) for x, y in places]
    _cells(axes, places, [colour if colour[3] else to_rgba(FAINT, 0.5) for colour in colours])
    for x, y in places:
        if counts[x, y]:
            axes.text(x, y, f"{counts[x, y]:,}", ha="center", va="center", size=9 if len(names) <= 5 else 5.5)
    slanted = sum(map(len, names)) > 32
    axes.set_xticks(range(len(names)), names, rotation=45 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(-0.5, len(names) - 0.5), frame_on=False)
    axes.tick_params(length=0)


def importances(figure: Figure, ranked: Sequence[Importance], title: str) -> None:
    """Each name stands above its bar, so that a long one takes no width from it."""
    ranked = ranked[:BARS]
    figure.set_size_inches(WIDTH / 2, 0.75 + 0.29 * len(ranked))
    axes, places = figure.subplots(), range(len(ranked))
    whiskers = {"ecolor": INK, "elinewidth": 0.7}
    axes.barh(places, [each.rise for each in ranked], 0.3, xerr=[e.uncertainty for e in ranked], error_kw=whiskers)
    for place, (each, bar) in enumerate(zip(ranked, axes.patches, strict=True)):
        bar.set_color(BLUE)
        name = one_line(each.name, 44) + (f" ({each.features})" if each.features > 1 else "")
        axes.text(0, place - 0.3, name, size=7.5, in_layout=False)
    axes.set(title=title, xlabel="Error added by shuffling", yticks=[], ylim=(len(ranked) - 0.55, -0.85))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["left"].set_visible(False)


def periodic_table(figure: Figure, found: Findings) -> None:
    figure.set_size_inches(WIDTH, 4.05)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0.4, 18.6), ylim=(9.95, 0.4))
    axes.set_axis_off()
    places, colours = [], []
    for number, element in enumerate(found.elements, start=1):
        (x, y), coloured = place(number), element.rows >= LEAST_ROWS
        places.append((x, y))
        colours.append(_shade(element.error / found.error) if coloured else to_rgba(FAINT, 0.45))
        symbol = {"size": 8.5, "color": INK if element.rows else GREY, "weight": "bold" if coloured else "normal"}
        axes.text(x, y + (-0.02 if coloured else 0.12), element.name, symbol, ha="center")
        if coloured:
            axes.text(x, y + 0.3, _short(element.error), size=6, ha="center")
    _cells(axes, places, colours)
    ratios = {"½ or less": 0.5, "⅔": 2 / 3, "1": 1.0, "1½": 1.5, "2 or more": 2.0}
    keys = [(4.9 + 1.3 * step, 2.0) for step in range(len(ratios))]
    _cells(axes, keys, [_shade(ratio) for ratio in ratios.values()], (0.62, 0.17))
    for (x, y), text in zip(keys, ratios, strict=True):
        axes.text(x, y + 0.55, text, ha="center", size=7)
    key = f"Mean {found.loss} in {one_line(found.target, 40)}"
    key += f"\nColour: as a multiple of the {findings.figure(found.error)} of all rows"
    axes.text(7.5, 1.6, key, ha="center", linespacing=1.5)


def place(number: int) -> tuple[float, float]:
    """An element's column and row. The f block, from La to Lu and from Ac to Lr, stands below."""
    period = next(period for period, last in enumerate(_PERIODS, start=1) if number <= last)
    nth = number - (0, *_PERIODS)[period - 1]
    if period >= 6 and 3 <= nth <= 17:
        return nth, period + 2.35
    return nth if nth <= min(period, 2) else 18 - (_PERIODS[period - 1] - number), period


def _short(value: float) -> str:
    """Two digits, for a small cell."""
    size, unit = next((each for each in ((1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return f"{float(f'{value / size:.2g}'):g}{unit}"


def _shade(ratio: float) -> tuple[float, float, float, float]:
    """A see-through colour, which suits any paper."""
    depth = abs(np.log2(np.clip(ratio, 0.5, 2)))
    return to_rgba(RED if ratio > 1 else BLUE, _DEEPEST * depth) if depth > 0.15 else to_rgba(GREY, 0.18)


def _cells(
    axes: Axes,
    centres: Sequence[tuple[float, ...]],
    colours: Sequence[tuple[float, float, float, float]],
    half: tuple[float, float] = (0.47, 0.47),
) -> None:
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half
    axes.add_collection(PolyCollection([corners + centre for centre in centres], facecolors=colours), autolim=False)
