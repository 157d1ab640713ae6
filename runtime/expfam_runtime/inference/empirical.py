"""The distribution that the rows show with no family, and bins for its histogram."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.inference.rows import Rows

# Turnbull's iteration stops when no level of the cdf moves by this, which is far below a pixel.
_SETTLED, _MOST_ROUNDS = 1e-6, 1000
# A step that a bin holds this many times changes its height by too little to see.
_FINE = 50


class Empirical(NamedTuple):
    """Masses on disjoint rising cells (low, high]. A cell with equal ends is a point."""

    low: Array
    high: Array
    masses: Array


def empirical(rows: Rows) -> Empirical:
    """The nonparametric maximum likelihood estimate: Kaplan and Meier's, or else Turnbull's."""
    start, stop = (np.broadcast_to(end, len(rows)) for end in rows.window or (-inf, inf))
    # A start on which a value was seen, as on a deductible, lies inside every window that has it.
    seen = start[rows.exact & (rows.high == start)]
    start = np.where(np.isin(start, seen), np.nextafter(start, -inf), start)
    if np.all(rows.exact | (rows.high >= stop)) and np.all(stop == stop[0]):
        return _kaplan_meier(rows, start, stop[0])
    return _turnbull(rows, start, stop)


def _kaplan_meier(rows: Rows, start: Array, stop: float) -> Empirical:
    times, which = np.unique(rows.high[rows.exact], return_inverse=True)
    events = np.bincount(which, rows.weights[rows.exact], len(times))

    def from_on(ends: Array) -> Any:
        """The weight of the rows whose end is at each time or later."""
        places = np.searchsorted(times, ends, side="right")
        return np.cumsum(np.bincount(places, rows.weights, len(times) + 1)[::-1])[::-1][1:]

    exits = np.where(rows.exact, rows.high, rows.low)
    at_risk = np.maximum(from_on(exits) - from_on(start), events)
    left = np.cumprod(np.r_[1, 1 - events / at_risk])
    last = exits.max()
    return Empirical(np.r_[times, last], np.r_[times, stop], np.r_[-np.diff(left), left[-1]])


def _turnbull(rows: Rows, start: Array, stop: Array) -> Empirical:
    low = np.where(rows.exact, np.nextafter(rows.high, -inf), rows.low)
    start = np.minimum(start, low)
    edges, places = np.unique([low, rows.high, start, stop], return_inverse=True)
    first, last, opening, closing = places.reshape(4, -1)
    # Mass lies only where a row's interval has just begun and one is about to end.
    begins, ends = (
        np.bincount(np.r_[a, b], minlength=len(edges)) > 0
        for a, b in ((first, closing), (last, opening))
    )
    masses = (begins[:-1] & ends[1:]).astype(np.float64)
    masses /= masses.sum()

    def cover(a: Any, b: Any, cdf: Array) -> Array:
        """For each cell, the sum of weight over probability among the intervals that hold it."""
        ratios = rows.weights / np.maximum(cdf[b] - cdf[a], 1e-12)
        changes = np.bincount(a, ratios, len(edges)) - np.bincount(b, ratios, len(edges))
        return np.cumsum(changes)[:-1].clip(0)

    for _ in range(_MOST_ROUNDS):
        cdf = np.r_[0, np.cumsum(masses)]
        masses = masses * cover(first, last, cdf) / cover(opening, closing, cdf).clip(1e-300)
        masses /= masses.sum()
        if abs(np.cumsum(masses) - cdf[1:]).max() < _SETTLED:
            break
    is_point = np.nextafter(edges[:-1], inf) == edges[1:]
    cells = np.where(is_point & np.isfinite(edges[:-1]), edges[1:], edges[:-1]), edges[1:], masses
    return Empirical(*(part[masses > 0] for part in cells))


def bin_edges(values: Array, low: float, high: float, count: int, whole: bool) -> Array:
    """Edges of about `count` bins from `low` to `high`.

    If the values are `whole` or were recorded in steps, every bin holds the same number of steps,
    and no edge falls on one. Otherwise the bars would alternate in height.
    """
    width, distinct = (high - low) / count, np.unique(values)
    step = _step(distinct, width) or float(whole)
    if not step:
        return np.unique(np.linspace(low, high, count + 1))
    width, origin = step * max(round(width / step), 1), distinct[0] - step / 2
    first, last = np.floor((low - origin) / width), np.ceil((high - origin) / width)
    return np.asarray(origin + width * np.arange(first, last + 1))


def _step(distinct: Array, width: float) -> float:
    """The longest step that all these values lie apart by, or 0 if a bin would hold very many."""
    gaps = np.diff(distinct)
    # Rounding, as in 0.1 + 0.2, may have split a value in two.
    gaps = gaps[gaps > width * 1e-6]
    for parts in range(1, min(int(gaps.min() * _FINE / width), 10) + 1) if len(gaps) > 1 else ():
        step = (distinct[-1] - distinct[0]) / np.rint(gaps / gaps.min() * parts).sum()
        steps = (distinct - distinct[0]) / step
        if abs(steps - np.rint(steps)).max() < 0.01:  # which covers float32
            return float(step)
    return 0.0


def bin_count(values: Array, shares: Array, span: float) -> int:
    """The larger of Rice's count and that of Freedman and Diaconis, within reason."""
    root = (shares.sum() ** 2 / (shares**2).sum()) ** (1 / 3)
    spread = float(np.ptp(np.quantile(values, [0.25, 0.75], weights=shares, method="inverted_cdf")))
    return int(np.clip(root * max(3, span / (2 * spread) if spread else 0), 10, 120))
