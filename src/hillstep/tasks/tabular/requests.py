"""Features that need labels. An idea only asks for them, and hillstep computes them outside the idea's process.

A row never gets anything from its own label. Means and neighbours come from the rows to fit on, and for those rows
themselves from the other folds. The past ends at least `data.horizon` before the row.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from hillstep.errors import Crash, suggest
from hillstep.tasks.supervised.data.groups import units
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.supervised.scoring.folds import mix
from hillstep.tasks.tabular.rows import TableRows
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS

FOLDS = 10
PRIOR = 10  # rows' worth of the overall mean, towards which a small group's mean is drawn
DAY = 86_400e6  # microseconds
STATISTICS = ("mean", "std", "min", "max")


@dataclass(frozen=True, slots=True)
class Requested:
    """What stands in each cell of such a feature until hillstep fills it in."""

    request: str  # JSON
    key: float  # equal for the rows of one group

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError(
            "hillstep fills in this column after featurize has returned, so it has no values yet. "
            "Return it as it is; make_model can calculate with it"
        )

    __float__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __lt__ = __gt__ = __le__ = __ge__ = __pow__ = __neg__ = _refuse


@dataclass(frozen=True)
class Labels:
    """Rows with what is known of their targets. The first `fitted` are the ones to fit on."""

    rows: TableRows  # a target that is not known is NaN
    fitted: int
    kinds: dict[str, str]
    classes: list[str]
    time_column: str | None
    horizon: float | None  # in days, or in the time column's own unit

    def complete(self, features: Features) -> tuple[Features, dict[int, str]]:
        """With the requests filled in, and by row the cause for each whose past has a gap that no fitted row's has."""
        requests, parts, gaps = dict(features.requests), [], dict[int, str]()
        for name, origin, column in zip(features.names, features.origins, features.values.T, strict=True):
            if origin not in requests:
                parts.append((name, origin, column))
                continue
            try:
                values = self.answer(request := json.loads(requests[origin]), column)
                gaps |= dict(self._gaps(request)) if "before" in request else {}
            except (ValueError, TypeError, LookupError) as error:
                raise Crash(f"the feature '{name}' cannot be made: {error}") from None
            endings = [""] if values.shape[1] == 1 else [f" = {label}" for label in self.classes]
            parts += [(name + ending, origin, each) for ending, each in zip(endings, values.T, strict=True)]
        names, origins, columns = zip(*parts, strict=True)
        return replace(features, names=list(names), origins=list(origins), values=np.array(columns).T), gaps

    def answer(self, request: dict[str, Any], keys: np.ndarray) -> np.ndarray:
        """(rows, outputs): one output, or one for each of three or more classes."""
        group = np.unique(keys, return_inverse=True)[1]
        if "before" in request:
            return self._past(group, **request)
        outputs, values = self._outputs(), np.empty((len(keys), self._outputs().shape[1]))
        points = self._points(request["near"]) if "near" in request else None
        prior = outputs[: self.fitted].mean(axis=0)
        for known, asked in self._folds():
            if not len(known):
                values[asked] = prior
            elif points is None:
                sums = (np.bincount(group[known], each, group.max() + 1) for each in outputs[known].T)
                sizes = np.bincount(group[known], minlength=group.max() + 1)[group[asked], None]
                values[asked] = (np.column_stack([*sums])[group[asked]] + PRIOR * prior) / (sizes + PRIOR)
            else:
                values[asked] = _nearby(points[known], outputs[known], points[asked], int(request["count"]))
        return values

    def _outputs(self) -> np.ndarray:
        target = self.rows.target.astype(float)[:, None]
        if not self.classes:
            return target
        indicators = np.where(np.isnan(target), np.nan, target == np.arange(len(self.classes)))
        return indicators[:, 1:] if len(self.classes) == 2 else indicators

    def _folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows whose labels are used, and rows that get something from them. Related rows stay together."""
        own, fitted = self.rows[: self.fitted], np.arange(self.fitted)
        time = self._time()[: self.fitted] if self.time_column in self.kinds else None
        fold = mix(own.group, 0) % FOLDS if time is None else units(own.group, time, FOLDS)
        yield from ((fitted[fold != each], fitted[fold == each]) for each in np.unique(fold))
        if len(self.rows) > self.fitted:
            yield fitted, np.arange(self.fitted, len(self.rows))

    def _numbers(self, name: str) -> np.ndarray:
        numeric = [each for each, kind in self.kinds.items() if kind not in TEXT_KINDS]
        if name not in numeric:
            raise ValueError(f"'{name}' is not an input column of numbers. {suggest(name, numeric)}")
        return np.asarray(self.rows.numbers[:, numeric.index(name)])

    def _points(self, names: list[str]) -> np.ndarray:
        """In standard deviations, with the mean in each gap."""
        points = np.ma.masked_invalid(np.column_stack([self._numbers(name) for name in names]))
        return np.asarray(((points - points[: self.fitted].mean(axis=0)) / points[: self.fitted].std(axis=0)).filled(0))

    def _time(self) -> np.ndarray:
        if self.time_column not in self.kinds:
            raise ValueError("the past needs data.time_column, which must not be among data.ignore_columns")
        return self._numbers(str(self.time_column))

    @property
    def _step(self) -> float:
        return DAY if self.kinds[str(self.time_column)] in DATE_KINDS else 1.0

    def _history(self, column: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The values, and a mask of the rows that have one and do not repeat a fitted row."""
        values, identity = self._outputs() if column is None else self._numbers(column)[:, None], self.rows.identity
        fresh = (np.arange(len(values)) < self.fitted) | ~np.isin(identity, identity[: self.fitted])
        return values, fresh & ~np.isnan(values[:, 0] + self._time())

    def _past(self, group: np.ndarray, before: float, window: float, statistic: str, column: str | None) -> np.ndarray:
        """Over the `window` that ends `before` the row. If it holds no row, over the latest moment up to its end."""
        time, (values, usable) = self._time(), self._history(column)
        if column is None and self.horizon is None:
            raise ValueError("the target's past needs data.horizon, which says how far ahead the model must predict")
        if not before >= (least := (column is None and self.horizon) or 0) or not window >= 0:
            raise ValueError(f"`before` must be at least {least:g}{' (data.horizon)' if least else ''}, and `window` 0")
        if statistic not in STATISTICS:
            raise ValueError(f"there is no statistic '{statistic}'. {suggest(statistic, STATISTICS)}")
        own = values[: self.fitted][usable[: self.fitted]]
        usual = own.mean(axis=0) if len(own) else np.zeros(values.shape[1])
        result = np.full(values.shape, 0.0 if statistic == "std" else usual)
        # A fitted row's features must not change with the rows that come with it.
        fitted = np.arange(len(values)) < self.fitted
        for asked, known in ((fitted, usable & fitted), (~fitted & ~np.isnan(time), usable)):
            moments, span = np.unique(time[known]), group * (known.sum() + 1)
            places = span[known] + np.searchsorted(moments, time[known])
            order, end = np.argsort(places, kind="stable"), time[asked] - before * self._step
            places = places[order]
            if column is None:  # even where the horizon is lost in the rounding of a large time
                end = np.minimum(end, np.nextafter(time[asked], -np.inf))
            first, low, high = (
                np.searchsorted(places, span[asked] + np.searchsorted(moments, moment, "right"))
                for moment in (-np.inf, end - window * self._step, end)
            )
            if (some := high > first).any():
                low = np.where(low < high, low, np.searchsorted(places, places[high - 1]))[some]
                found = _over(values[known][order] - usual, low, high[some], statistic)
                result[np.flatnonzero(asked)[some]] = found + (0 if statistic == "std" else usual)
        return result

    def _gaps(self, request: dict[str, Any]) -> Iterator[tuple[int, str]]:
        """Rows to predict, which have no target, whose past was not given."""
        time, (_, usable) = self._time(), self._history(request["column"])
        moments, new = np.unique(time[usable]), np.isnan(self.rows.target.astype(float))
        longest = np.diff(np.unique(time[: self.fitted][usable[: self.fitted]])).max(initial=0)
        for back in (request["before"], request["before"] + request["window"]) if longest else ():
            wanted = time - back * self._step
            latest = np.append(np.inf, moments)[np.searchsorted(moments, wanted, "right")]
            what = "the target" if request["column"] is None else f"'{request['column']}'"
            cause = f"it needs {what} as it was {back:g}{' days' * (self._step > 1)} earlier. Add the rows of that time"
            yield from ((row, cause) for row in np.flatnonzero(new & ~(wanted - latest < longest)).tolist())


def _nearby(points: np.ndarray, outputs: np.ndarray, asked: np.ndarray, count: int) -> np.ndarray:
    """The nearer of the neighbours count for more."""
    from scipy.spatial import KDTree

    if not 1 <= count <= 200:
        raise ValueError("`count` must be from 1 to 200")
    ranks = np.arange(1, min(count, len(points)) + 1)
    return np.asarray(np.average(outputs[KDTree(points).query(asked, ranks)[1]], axis=1, weights=ranks**-0.5))


def _over(values: np.ndarray, low: np.ndarray, high: np.ndarray, statistic: str) -> np.ndarray:
    """Of each slice of the rows. None is empty."""
    if statistic in ("min", "max"):
        ends, index = np.unique(np.column_stack([low, high]), axis=0, return_inverse=True)
        reduce = np.minimum if statistic == "min" else np.maximum
        return np.asarray(reduce.reduceat(np.vstack([values, values[:1]]), ends.ravel())[::2][index.ravel()])

    def mean(of: np.ndarray) -> np.ndarray:
        sums = np.vstack([np.zeros_like(of[:1]), of.cumsum(axis=0)])
        return np.asarray((sums[high] - sums[low]) / (high - low)[:, None])

    if statistic == "mean":
        return mean(values)
    return np.asarray(np.sqrt((mean(values**2) - mean(values) ** 2).clip(0)) * (high - low > 1)[:, None])
