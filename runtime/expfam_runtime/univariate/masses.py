"""The probabilities of fixed intervals, under one member after another, as a likelihood needs."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Law
from expfam_runtime.core.domains import Circle, Context, Interval, point_masses
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.lazy import lazy
from expfam_runtime.precision import Accurate
from expfam_runtime.precision.exponentials import Deferred, Deferring
from expfam_runtime.precision.schedule import SINGLE, arithmetic
from expfam_runtime.univariate.intervals import Quadrature
from expfam_runtime.univariate.line import Indices, ends

# An absolute error in a log density is the relative error of the mass.
LOG_FLOOR = 2e-12
# Below this a probability is near underflow, and its logarithm is found by integration.
_LEAST = 1e-280
# So is a difference of two tails that is less than this share of them, and has lost digits.
_NARROW = 1e-3
#: An interval that runs to an end takes some hundreds of nodes, so this many take megabytes.
INTERVALS = 2048


def support_ends(law: Law, context: Context) -> tuple[Any, Any]:
    """The interval (low, high] that holds a scalar support. Angles go on round the circle."""
    support = law.support
    assert isinstance(support, Interval)
    if isinstance(support, Circle):
        return -inf, inf
    lower, upper = ends(support, context)
    return lower - support.integer, upper


@lru_cache(maxsize=256)
def at_offsets(formula: BaseFormula) -> Accurate:
    """A scalar formula of (anchor, offset, parameters), whose x is their unrounded sum."""

    def shifted(xp: Rung, anchor: Value, offset: Value, *parameters: Value) -> Value:
        return formula.function(xp, anchor + offset, *parameters)

    return Accurate(shifted, (0, *formula.ranks), formula.returns, floor=LOG_FLOOR)


@lru_cache(maxsize=256)
def _tail(formula: BaseFormula) -> Accurate:
    return Accurate(formula.function, formula.ranks, (0,), floor=1e-12 * _LEAST)


@lru_cache(maxsize=256)
def _log_tail(formula: BaseFormula) -> Accurate | None:
    """The logarithm of a closed tail, if that is an exponential, and so has one at any depth."""

    def deferred(xp: Rung, *values: Value) -> Value:
        return formula.function(Deferring(xp), *map(Deferred, values))

    def log(xp: Rung, *values: Value) -> Value:
        tail = deferred(xp, *values)
        return xp.log(tail.factor) + tail.exponent

    with arithmetic(SINGLE) as xp:
        if deferred(xp, *[xp.number(0.5)] * len(formula.names)).exponent is None:
            return None
    return Accurate(log, formula.ranks, (0,), floor=LOG_FLOOR)


def _picked(value: Any, rows: Any) -> Any:
    return value[..., rows] if np.shape(value)[-1:] > (1,) else value


class Masses:
    """log P(low < X <= high) for flat intervals, which may reach beyond the support.

    A parameter is a number, a column with a row for each member, or a row with an entry for each
    interval. `known` has those that the support depends on, and any of the last kind.
    """

    def __init__(self, law: Law, low: Array, high: Array, known: Context) -> None:
        self._law, self._count = law, len(low)
        lower, upper = self._ends = support_ends(law, known)
        if law.support.integer:
            low, high = np.floor(low), np.floor(high)
        self._atoms = [(x, (low < x) & (x <= high)) for x in point_masses(law.support, known)]
        smooth = law.smooth_log_density
        self._density = smooth if smooth and self._atoms else law.log_density
        low, high = self._low, self._high = np.maximum(low, lower), np.minimum(high, upper)
        self._empty = low >= high
        down, up = (low == lower) & ~self._empty, (high == upper) & ~self._empty
        if self._atoms:  # The density alone does not have mass 1.
            down &= ~up
        self._left, self._right = (down & ~up).nonzero()[0], (up & ~down).nonzero()[0]
        self._inner = (~(down | up | self._empty)).nonzero()[0]
        self._shared = not any(np.ndim(value) for value in known.values())

    @lazy
    def _width(self) -> float:
        points = np.concatenate([self._low, self._high])
        points = points[np.isfinite(points)]
        return float(np.ptp(points) / 2 or abs(points[0]) or 1) if points.size else 1.0

    @lazy
    def _gaps(self) -> tuple[Quadrature, Indices, Indices]:
        """A rule between neighbouring ends, and the number of each interval's two ends."""
        rows = np.concatenate([self._left, self._right, self._inner])
        edges, places = np.unique([self._low[rows], self._high[rows]], return_inverse=True)
        first, last = np.zeros((2, self._count), np.intp)
        first[rows], last[rows] = places.reshape(2, -1)
        discrete = self._law.support.integer
        return Quadrature(edges[:-1], edges[1:], self._ends, discrete, self._width), first, last

    @np.errstate(all="ignore")
    def __call__(self, values: Mapping[str, Any], members: int) -> Array:
        """The log probabilities, by member and interval."""
        left, right, inner = self._left, self._right, self._inner
        masses = np.ones((members, self._count))
        # Intervals are mostly of one kind, and a slice is quicker to fill than a list of places.
        lefts, rights = (at if len(at) < self._count else slice(None) for at in (left, right))
        if self._law.tails is not None:
            tail = partial(self._closed_tail, values)
        elif self._shared and len(left) + len(right) + len(inner):
            tail = self._summed_tail(values)
        else:
            tail = None
            masses[:, np.concatenate([left, right, inner])] = 0
        if tail is not None and left.size:
            masses[:, lefts] = tail(False, True, lefts)
        if tail is not None and right.size:
            masses[:, rights] = tail(True, False, rights)
        if tail is not None and inner.size:
            above, below = tail(True, False, inner), tail(False, True, inner)
            beyond = np.where(above < below, tail(True, True, inner), tail(False, False, inner))
            least = np.minimum(above, below)
            masses[:, inner] = np.where(least - beyond > _NARROW * least, least - beyond, 0)
        lost = (masses.min(axis=0) < _LEAST).nonzero()[0]
        logs = np.log(masses, out=masses)
        for upper, formula in enumerate(self._law.tails or ()) if lost.size else ():
            rows = np.intersect1d(lost, right if upper else left, assume_unique=True)
            if rows.size and (log_tail := _log_tail(formula)):
                own = [_picked(values[name], rows) for name in formula.names[1:]]
                logs[:, rows] = log_tail((self._high, self._low)[upper][rows], *own)[0]
                lost = np.setdiff1d(lost, rows, assume_unique=True)
        for start in range(0, len(lost), INTERVALS):
            rows = lost[start : start + INTERVALS]
            logs[:, rows] = self._rule(rows)(self._integrand(values, rows))
        logs[:, self._empty] = -inf
        for x, held in self._atoms:
            formula = self._law.log_density
            (mass,) = at_offsets(formula)(x, 0.0, *[values[name] for name in formula.names[1:]])
            logs = np.where(held, np.logaddexp(logs, mass), logs)
        return logs

    def _rule(self, rows: Indices) -> Quadrature:
        """A rule for some of the intervals, each on its own."""
        lower, upper = (_picked(end, rows) for end in self._ends)
        discrete = self._law.support.integer
        return Quadrature(self._low[rows], self._high[rows], (lower, upper), discrete, self._width)

    def _integrand(
        self, values: Mapping[str, Any], rows: Indices | None = None
    ) -> Callable[..., Array]:
        """The log density at the nodes of `_rule(rows)`, with a row for each member."""
        formula = self._density
        accurate, parameters = at_offsets(formula), [values[name] for name in formula.names[1:]]

        def function(owner: Indices, anchor: Array, offset: Array) -> Array:
            own = parameters
            if rows is not None and not self._shared:
                own = [_picked(value, rows[owner]) for value in parameters]
            return accurate(anchor, offset, *own)[0].reshape(-1, len(owner))

        return function

    def _closed_tail(self, values: Mapping[str, Any], upper: bool, high: bool, rows: Any) -> Any:
        """One of the two tails, at one of the two ends of some intervals."""
        assert self._law.tails is not None
        formula, x = self._law.tails[upper], (self._high if high else self._low)[rows]
        return _tail(formula)(x, *[_picked(values[name], rows) for name in formula.names[1:]])[0]

    def _summed_tail(self, values: Mapping[str, Any]) -> Any:
        """The same, but for whatever mass lies beyond all the intervals."""
        quadrature, first, last = self._gaps
        gaps = np.exp(quadrature(self._integrand(values)))
        sums = np.zeros((2, len(gaps), gaps.shape[1] + 1))
        np.cumsum(gaps, axis=1, out=sums[0, :, 1:])
        np.cumsum(gaps[:, ::-1], axis=1, out=sums[1, :, -2::-1])
        return lambda upper, high, rows: sums[int(upper)][:, (last if high else first)[rows]]
