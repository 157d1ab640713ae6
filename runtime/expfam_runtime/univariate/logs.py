"""The logarithms of the tails, and the hazard, also where a tail is far below the least float."""

from collections.abc import Callable
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.precision import Accurate
from expfam_runtime.univariate.intervals import Quadrature
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.masses import INTERVALS, LOG_FLOOR
from expfam_runtime.univariate.tails import Tails

# Every route to a tail has ten digits above this. Below it, the tail is integrated from x.
_FAR = 1e-200
# A first cell across which the log density changes by more than this is shortened.
_STEEP = 8.0


@np.errstate(all="ignore")
def log_tail(tails: Tails, x: Array, upper: bool, rows: Indices | None = None) -> Array:
    """log P(X <= x) or, with `upper`, log P(X > x), with the arguments of `Tails.probability`."""
    tail = tails.probability(x, upper, rows)
    shape, line = tail.shape, tails.line
    tail, rows, x = _flat(tail, tails.rows if rows is None else rows, x)
    logs = np.log(tail)
    if (near := (tail > 0.99) & (tail <= 1)).any():
        logs[near] = np.log1p(-tails.probability(x[near], not upper, rows[near])) + 0.0
    if (far := np.flatnonzero((tail < _FAR) & (tail >= 0))).size:
        points = np.floor(x[far]) + upper if line.discrete else x[far]
        far, rows, points = _within(tails, far, rows[far], points)
        log_p = line.log_density(rows, points, np.zeros(1))
        at = log_p > -inf
        logs[far[at]] = log_p[at] + _log_ratio(line, rows[at], points[at], upper)
    result: Array = logs.reshape(shape)[()]
    return result


@np.errstate(all="ignore")
def hazard(tails: Tails, x: Array, log_density: Array, rows: Indices | None = None) -> Array:
    """p(x) / P(X >= x), given log p(x). It is NaN where nothing is left."""
    line = tails.line
    before = np.nextafter(x, -inf) if tails.has_atoms else x
    tail = tails.probability(np.ceil(x) - 1 if line.discrete else before, True, rows)
    shape = tail.shape
    tail, rows, x, log_p = _flat(tail, tails.rows if rows is None else rows, x, log_density)
    rates = np.exp(log_p - np.log(tail))
    if (far := np.flatnonzero((tail < _FAR) & (tail >= 0))).size:
        far, rows, points = _within(tails, far, rows[far], x[far])
        whole = (points == np.floor(points)) | (not line.discrete)
        rates[far] = 0
        rates[far[whole]] = np.exp(-_log_ratio(line, rows[whole], points[whole], True))
    result: Array = (np.minimum(rates, 1) if line.discrete else rates).reshape(shape)[()]
    return result


def _flat(*arrays: Any) -> list[Any]:
    return [array.reshape(-1) for array in np.broadcast_arrays(*arrays)]


def _within(tails: Tails, places: Indices, rows: Indices, x: Array) -> tuple[Any, Any, Any]:
    """Those of some points that lie inside the support, as points of the line."""
    x = x if tails.centre is None else x - tails.centre[rows]
    lower, upper = tails.line.lower[rows], tails.line.upper[rows]
    inside = (x > lower) & (x < upper)
    if tails.line.discrete:
        inside = (x >= lower) & (x <= upper) & np.isfinite(x)
    return places[inside], rows[inside], x[inside]


@lru_cache(maxsize=64)
def _change(function: Callable[..., Value], count: int) -> Accurate:
    def change(xp: Rung, anchor: Value, offset: Value, x: Value, *parameters: Value) -> Value:
        return function(xp, anchor + offset, *parameters) - function(xp, x, *parameters)

    return Accurate(change, [0] * (count + 3), (0,), floor=5 * LOG_FLOOR)


def _log_ratio(line: Line, rows: Indices, x: Array, upper: bool) -> Array:
    """The log of the mass from x to an end, x included, over the density at x."""
    blocks = [slice(start, start + INTERVALS) for start in range(0, len(x), INTERVALS)]
    return np.concatenate([[], *(_block(line, rows[at], x[at], upper) for at in blocks)])


def _block(line: Line, rows: Indices, x: Array, upper: bool) -> Array:
    accurate, sign = _change(line.function, len(line.parameters)), 1 if upper else -1

    def change(owner: Indices, anchor: Array, offset: Array) -> Array:
        return accurate(anchor, offset, x[owner], *line.parameters_of(rows[owner]))[0][None]

    ends = line.lower[rows] - line.discrete, line.upper[rows]
    room = abs(ends[upper] - x)
    width = np.minimum(np.where(x == 0, 1, abs(x)), room / 2)
    at = np.flatnonzero(width > line.discrete)
    while at.size:
        step = np.ceil(width[at]) if line.discrete else width[at]
        fall = np.fmin(abs(change(at, x[at], sign * step)[0]), 1e100)
        at, fall = at[fall > _STEEP], fall[fall > _STEEP]
        # The root is for a fall that grows faster than the step, which would be cut too short.
        width[at] /= np.maximum(np.sqrt(fall), np.minimum(fall / 2, 1e3))
        at = at[width[at] > max(line.discrete, 1e-305)]
    # An anchor keeps x - 1 apart from x beyond 2**53, so whole numbers are counted from x.
    origin = x * line.discrete

    def counted(owner: Indices, anchor: Array, offset: Array) -> Array:
        return change(owner, x[owner], anchor + offset)

    ends = ends[0] - origin, ends[1] - origin
    low, high = (x - origin - line.discrete, ends[1]) if upper else (ends[0], x - origin)
    quadrature = Quadrature(low, high, ends, line.discrete, width)
    return np.asarray(quadrature(counted if line.discrete else change)[0])
