"""Which segments of the rows stand out: by their error, or by how an idea changed it.

Rows of one unit (a material, a group) count as one piece of evidence, and the bar rises with the number of segments.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from hillstep.tasks.findings import Segment
from hillstep.text import number, one_line

Segments = Mapping[str, np.ndarray]  # name -> row indices

FALSE_ALARMS = 0.02  # the chance of naming any segment when none differs
LEAST_UNITS = 8
WEAK = 1.25  # the least error of a weak segment, in mean errors
CHANGED = 0.05  # the least change that is worth a word, as a share of the segment's error
NAMED = 6
LEVELS = 12  # a column with no more values than this has a segment for each
CUTS = (0.1, 0.35, 0.65, 0.9)


def weak(segments: Segments, units: np.ndarray, losses: np.ndarray, residuals: np.ndarray | None) -> list[Segment]:
    """The worst first. `residuals` are predictions less labels, where those are numbers."""
    mean = losses.mean()
    excess = losses - mean
    variance = _squares(excess, units) / len(losses)

    def clearness(rows: np.ndarray) -> float:
        # Few rows can agree by chance, so their spread is taken to be at least that of all rows.
        spread = max(_squares(excess[rows] - excess[rows].mean(), units[rows]), variance * len(rows))
        return excess[rows].sum() / spread**0.5 if spread else 0.0

    def bias(rows: np.ndarray) -> float | None:
        if residuals is None or abs(_evenness(residuals[rows], units[rows])) < 3:
            return None
        return float(residuals[rows].mean())

    sizes = {name: losses[rows].mean() for name, rows in segments.items() if len(rows)}
    ranked = sorted((name for name, size in sizes.items() if size > WEAK * mean), key=lambda name: -sizes[name])
    found = _standing_out(ranked, segments, units, clearness)
    return [Segment(name, len(rows), float(sizes[name]), bias=bias(rows)) for name, rows in found]


def improved(segments: Segments, units: np.ndarray, losses: np.ndarray, others: np.ndarray) -> list[str]:
    """The segments in which `losses` are lower than `others`, the largest share first."""
    gains = others - losses
    shares = {name: gains[rows].sum() / (others[rows].sum() or 1.0) for name, rows in segments.items()}
    ranked = sorted((name for name, share in shares.items() if share > CHANGED), key=lambda name: -shares[name])
    found = _standing_out(ranked, segments, units, lambda rows: _evenness(gains[rows], units[rows]))
    return [name for name, _ in found]


def _standing_out(
    ranked: list[str], segments: Segments, units: np.ndarray, clearness: Callable[[np.ndarray], float]
) -> Iterator[tuple[str, np.ndarray]]:
    """A segment that merely overlaps those before it is passed over."""
    bar = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(len(segments), 1))
    named, covered = 0, np.zeros(len(units), dtype=bool)
    for name in ranked:
        rows = segments[name]
        if named == NAMED or clearness(rows) < bar or len(np.unique(units[rows])) < LEAST_UNITS:
            continue
        if len(rest := rows[~covered[rows]]) and clearness(rest) > 2:
            named, covered[rows] = named + 1, True
            yield name, rows


def _squares(values: np.ndarray, units: np.ndarray) -> float:
    return float((np.bincount(units, values) ** 2).sum())


def _evenness(values: np.ndarray, units: np.ndarray) -> float:
    """The sum, in standard deviations of a sum with random signs. No single large value can make it exceed 1."""
    return float(values.sum() / (_squares(values, units) ** 0.5 or 1.0))


def by_number(name: str, values: np.ndarray, show: Callable[[float], str] | None = None) -> dict[str, np.ndarray]:
    """A column's few values, or its two tails and three ranges between; and its gaps."""
    name, gaps = one_line(name, 40), np.isnan(values)
    known = np.sort(values[~gaps])
    show = show or partial(number, spread=np.ptp(known) if len(known) else 0.0)
    masks = {f"{name} is missing": gaps}
    if len(levels := np.unique(known)) <= LEVELS:
        masks |= {f"{name} = {show(level)}": values == level for level in levels}
    else:
        cuts = np.unique(known[[int(share * len(known)) for share in CUTS]])
        masks[f"{name} ≤ {show(cuts[0])}"] = values <= cuts[0]
        for low, high in pairwise(cuts):
            masks[f"{show(low)} < {name} ≤ {show(high)}"] = (low < values) & (values <= high)
        masks[f"{name} > {show(cuts[-1])}"] = values > cuts[-1]
    return indices(masks)


def indices(masks: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Without those that hold no row, or all."""
    return {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any() and not mask.all()}
