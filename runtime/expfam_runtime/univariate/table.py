"""Cumulative masses of the pieces of densities, from both ends, and their inverse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.solvers.crossing import crossing
from expfam_runtime.univariate.integrals import checked_pieces
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.panels import Demand
from expfam_runtime.univariate.pieces import Located, rule

# Tails down to the smallest float. A law that still has mass beyond this zone decays at a rate r
# below 0.17, and its sums err by 3e-5 r**6: 1e-12 in a tail of 1e-100, and 3e-10 in one of 1e-250.
_DEEP = Demand(depth=750.0, zone=8192, tails=True)
# This one has a tenth of the pieces. It errs by 5e-15, and by what its total mass lacks.
_SHALLOW, _SHALLOW_ERROR = Demand(tails=True), 5e-15
_TOLERANCE = 3e-11
# Newton's error is the square of its last step, so after one this small only rounding is left.
_NEWTON_STEPS, _LAST_STEP = 6, 1e-9
_FLOAT = np.finfo(np.float64)
# A row of a table holds up to some ten thousand numbers, and a query fifty.
_ROWS, _QUERIES = 128, 8192


class Tables:
    """Answers flat queries, each from the table of its row. Those of a small batch are kept."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._kept: dict[Demand, Table] = {}

    def tail(self, rows: Indices, x: Array, upper: bool) -> Array:
        """Return P(X <= x) or, with `upper`, P(X > x)."""
        # Tables stop short of 0 and of the largest float. There a tail goes on as a power of x.
        edge = np.copysign(np.clip(abs(x), 4 * _FLOAT.tiny, _FLOAT.max / 16), x)
        at_end = (self._line.lower[rows] == 0) | (self._line.upper[rows] == 0)
        past = (x != edge) & (x != 0) & (at_end | (abs(x) > 1))
        if past.any():
            tails = self.tail(rows, np.where(past, edge, x), upper)
            rows, x, edge, known = rows[past], x[past], edge[past], tails[past]
            outward = ((abs(x) > 1) == (x > 0)) == upper
            inner = self.tail(rows, edge * (edge / x), upper)
            first, second = (np.where(outward, tail, 1 - tail) for tail in (known, inner))
            rest = first * (first / np.maximum(second, _FLOAT.tiny))
            tails[past] = np.where(outward, rest, 1 - rest)
            return tails

        def ask(table: Table, rows: Indices, at: Indices) -> tuple[Array, Array]:
            return (tail := table.tail(rows, x[at], upper)), tail

        return self._answer(rows, ask)

    def quantile(self, rows: Indices, below: Array, above: Array, exact: bool = True) -> Array:
        """Return the points with these masses on either side. Draws need not be `exact`."""

        def ask(table: Table, rows: Indices, at: Indices) -> tuple[Array, Any]:
            level = np.minimum(below[at], above[at]) if exact else inf
            return table.quantile(rows, below[at], above[at]), level

        return self._answer(rows, ask)

    def _answer(self, rows: Indices, ask: Callable[..., tuple[Array, Any]]) -> Array:
        """`ask` also returns the probabilities that must be accurate."""
        result, again = np.empty(len(rows)), np.ones(len(rows), bool)
        for demand in (_SHALLOW, _DEEP):
            for table, places, own_rows in self._tables(demand, rows, np.flatnonzero(again)):
                for start in range(0, len(places), _QUERIES):
                    at, own = places[start : start + _QUERIES], own_rows[start : start + _QUERIES]
                    result[at], level = ask(table, own, at)
                    again[at] = table.lacking[own] + _SHALLOW_ERROR > _TOLERANCE * level
        return result

    def _tables(
        self, demand: Demand, rows: Indices, places: Indices
    ) -> Iterator[tuple["Table", Indices, Indices]]:
        if places.size and len(self._line) <= _ROWS:
            if demand not in self._kept:
                self._kept[demand] = Table(self._line, demand)
            yield self._kept[demand], places, rows[places]
            return
        places = places[np.argsort(rows[places], kind="stable")]
        asked, rank = np.unique(rows[places], return_inverse=True)
        for block, line in self._line.take(asked).blocks(_ROWS):
            queries = slice(*np.searchsorted(rank, [block.start, block.stop]))
            yield Table(line, demand), places[queries], rank[queries] - block.start


@dataclass(frozen=True)
class _Segments(Located):
    """Atoms and panels, in the order of x."""

    left: Array  # the offset at which the segment begins
    mass: Array
    panel: Indices  # -1 for an atom


class Table:
    """The distribution functions of a batch of densities. Queries are flat, with a row for each."""

    @np.errstate(all="ignore")
    def __init__(self, line: Line, demand: Demand) -> None:
        (atoms, panels), (last, beyond), _ = checked_pieces(line, demand)
        self._line = line
        slopes = panels.slopes
        log_mass = panels.log_density + np.log(np.abs(slopes)) + np.log(np.abs(panels.half))
        height = log_mass.max(axis=1, initial=-inf)
        values = np.exp(log_mass - height[:, None])
        values = panels.smoothed(values) if line.discrete else values
        # From here on, the nodes of each panel run in the direction of x.
        rising = (slopes[:, :1] > 0) == (panels.half > 0)
        values, slopes = (np.where(rising, v, v[:, ::-1]) for v in (values, slopes))
        self._half = np.where(rising, panels.half, -panels.half)[:, 0]
        self._base, self._first_slope = panels.base, slopes[:, 0]
        area = values @ rule().weights
        self._share = np.ascontiguousarray((values @ rule().antiderivative).T / area)

        # What lies beyond the range of floats sits on the end of the support.
        def cut(at: Located, left: Array, mass: Array, panel: Any = -1) -> _Segments:
            return _Segments(at.row, at.part, at.anchor, left, mass, np.full(len(at), panel, int))

        listed = cut(atoms, atoms.offset, np.exp(atoms.log_density))
        wide = cut(panels, panels.base + slopes[:, 0], area * np.exp(height), range(len(panels)))
        rest = cut(last, np.where(last.part == 0, last.scale * inf, 0), beyond[0])
        segments = _Segments.joined([listed, wide, rest])
        segments = segments[segments.mass > 0]
        order = np.lexsort((segments.left, segments.part, segments.row))
        segments = self._segments = segments[order]
        self._bounds = np.searchsorted(segments.row, np.arange(len(line) + 1))

        # Each row is summed on its own, so that the others do not swamp its tails.
        cell = segments.row, np.arange(len(segments)) - self._bounds[segments.row] + 1
        masses = np.zeros((len(line), cell[1].max() + 2))
        masses[cell] = segments.mass
        self.lacking = abs(masses.sum(axis=1) - 1)
        masses /= masses.sum(axis=1, keepdims=True)
        self._mass = masses[cell]
        self._before = np.cumsum(masses, axis=1)[cell[0], cell[1] - 1]
        self._after = np.cumsum(masses[:, ::-1], axis=1)[:, ::-1][cell[0], cell[1] + 1]

    def _last_where(self, rows: Indices, holds: Callable[[Indices], Mask]) -> Indices:
        """Bisect for each row's last segment of which `holds` is true, or else its first."""
        low, high = self._bounds[rows], self._bounds[rows + 1]
        for _ in range(int(np.diff(self._bounds).max()).bit_length()):
            middle = (low + high) // 2
            good = holds(middle)
            low, high = np.where(good, middle, low), np.where(good, high, middle)
        return low

    @np.errstate(all="ignore")
    def tail(self, rows: Indices, x: Array, upper: bool) -> Array:
        """Return P(X <= x) or P(X > x), inside the support."""
        segments, discrete = self._segments, self._line.discrete

        def offset(i: Indices) -> Array:
            return np.asarray((x - segments.anchor[i]) + discrete / 2)

        found = self._last_where(rows, lambda i: segments.left[i] <= offset(i))
        along = offset(found) - segments.left[found]
        share = (along >= 0).astype(np.float64)
        inside = np.flatnonzero((segments.panel[found] >= 0) & (along >= 0))
        panel = segments.panel[found[inside]]
        growth = along[inside] / (slope := self._first_slope[panel])
        # Where the slope has shrunk by decades, 1 + growth has lost its digits.
        ratio = np.maximum((offset(found)[inside] - self._base[panel]) / slope, 0)
        y = np.where(growth > -0.5, np.log1p(growth), np.log(ratio))
        t = np.clip(y / self._half[panel] - 1, -1, 1)
        share[inside] = np.where(t < 1, np.clip(_chebyshev(t, self._share[:, panel]), 0, 1), 1)

        below = self._before[found] + self._mass[found] * share
        above = self._after[found] + self._mass[found] * (1 - share)
        smaller = np.minimum(below, above)
        return np.asarray(np.where((below > above) == upper, smaller, 1 - smaller))

    @np.errstate(all="ignore")
    def quantile(self, rows: Indices, below: Array, above: Array) -> Array:
        """Return the point with these masses below and above it. The smaller one is used."""
        segments, early = self._segments, below <= above

        def falls_short(i: Indices) -> Any:
            return np.where(early, self._before[i] < below, self._after[i] + self._mass[i] > above)

        found = self._last_where(rows, falls_short)
        mass = self._mass[found]
        share = np.where(early, below - self._before[found], mass - (above - self._after[found]))
        offset = segments.left[found]
        inside = np.flatnonzero(segments.panel[found] >= 0)
        panel = segments.panel[found[inside]]
        t = _inverted(self._share[:, panel], np.clip(share / mass, 0, 1)[inside])
        y, slope = self._half[panel] * (t + 1), self._first_slope[panel]
        near, far = offset[inside] + slope * np.expm1(y), self._base[panel] + slope * np.exp(y)
        offset[inside] = np.where(y > -1, near, far)
        if self._line.discrete:
            offset = np.ceil(offset - 0.5)
        return np.asarray(segments.anchor[found] + offset)


def _inverted(coefficients: Array, share: Array) -> Array:
    """Where each rising series reaches its share: by Newton's steps, or else within a bracket."""
    basis, derivative = _calculus(len(coefficients))
    slopes = derivative @ coefficients
    # The guess takes the density to be an exponential between its two ends.
    rate = np.log(np.divide(*(basis @ slopes)))
    t: Array = 2 * np.where(abs(rate) > 1e-6, np.log1p(share * np.expm1(rate)) / rate, share) - 1
    for _ in range(_NEWTON_STEPS):
        step = (_chebyshev(t, coefficients) - share) / _chebyshev(t, slopes)
        t = np.clip(t - step, -1, 1)
        if not (at := np.flatnonzero(~(abs(step) < _LAST_STEP))).size:
            return t
    end = np.ones(len(at))
    t[at] = crossing(lambda t, i: _chebyshev(t, coefficients[:, at[i]]) - share[at[i]], -end, end)
    return t


@cache
def _calculus(count: int) -> tuple[Any, Any]:
    """The matrices that take a series of one term less to its ends, and a series to its slope."""
    chebyshev = np.polynomial.chebyshev
    return chebyshev.chebvander([1.0, -1.0], count - 2), chebyshev.chebder(np.eye(count))


def _chebyshev(t: Array, coefficients: Array) -> Array:
    """Evaluate a different series at each point."""
    return np.asarray(np.polynomial.chebyshev.chebval(t, coefficients, tensor=False))
