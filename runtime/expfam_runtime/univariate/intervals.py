"""The logarithm of a density's integral, or sum, over each of many intervals.

Every interval gets relative accuracy, however little of the mass it holds. It is cut into cells,
which are split until a polynomial resolves them. An end at infinity or on the edge of the support
is approached by a ray of cells that double, or halve, until nothing is left. Several members can
share the cells, so that the differences between their results are smooth.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.univariate.line import Indices
from expfam_runtime.univariate.pieces import rule

#: A function of flat (intervals, anchors, offsets), with a row of results for each member.
Integrand: TypeAlias = Callable[[Indices, Array, Array], Array]

# With this many nodes, a power law or the tail of exp(-x) is resolved on cells that double.
_ORDER = 17
# Among this many intervals most are narrow, and are first tried with fewer nodes.
_MANY, _LOW_ORDER = 1024, 5
# From this many whole numbers, the nodes of a cell stay well apart when they are rounded.
_SPARSE = 128
# The last coefficients of a resolved cell, beside its interval's mass. The rule errs by far less.
_TOLERANCE = 1e-11
_LOG_NEGLIGIBLE = -36.0
_FIRST_CELLS = 8
_LARGEST = np.finfo(np.float64).max
# At this gap from an end, relative to it, a power law has set in and double-double has 15 digits.
_CLOSEST = 1e-16
# Limits on the work that a jump, or noise, can cause: in rounds, and in cells for each interval.
_ROUNDS, _CROWD = 80, 1024


class _Nodes(NamedTuple):
    """Cells, as columns of (interval, anchor, direction, start, stop), and their rule."""

    cells: Array
    points: tuple[Indices, Array, Array]  # the first node of every cell, then the second, ...
    log_width: Array
    #: Takes values at the nodes to their mean and two measures of its error; one, or one a cell.
    matrix: Array


class Quadrature:
    """A rule for the intervals (low, high], which are not empty and lie within `ends`.

    For whole numbers the lower of the `ends` is one less than the least value. `width` is a guess
    at the length over which the density changes, which only affects the time.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, low: Array, high: Array, ends: tuple[Any, Any], discrete: bool, width: Any
    ) -> None:
        self._count, self._discrete = len(low), discrete
        down, up = (low == -inf, high == inf) if discrete else (low <= ends[0], high >= ends[1])
        width = np.maximum(np.ceil(width), _ORDER - 1) if discrete else width
        width = np.broadcast_to(np.clip(width, 1e-307, 1e305), low.shape)
        at = np.flatnonzero(~(down | up))
        cells, rays = [_columns(at, low[at] + discrete, 1, 0, high[at] - low[at])], []
        pivot = np.where(down, high, low)
        if (both := down & up).any():
            middle = np.where(low > -inf, low + width, np.where(high < inf, high - width, 0))
            pivot[both] = np.where(high - low < inf, low / 2 + high / 2, middle)[both]
        # A ray is (interval, anchor, direction, scale, growth, cells laid, most cells).
        for sign, side, end in ((-1, down, low), (1, up, high)):
            if (at := np.flatnonzero(side & np.isinf(end))).size:
                most = np.floor(1022 - np.log2(width[at])).clip(2, 2040)
                anchor = pivot[at] + (discrete and sign > 0)
                rays.append(_columns(at, anchor, sign, width[at], 1, 0, most))
            if (at := np.flatnonzero(side & np.isfinite(end))).size:
                half = abs(end[at] - pivot[at]) / 2
                most = np.floor(np.log2(half) - np.log2(_CLOSEST * abs(end[at]) + 1e-305))
                cells.append(_columns(at, pivot[at], sign, 0, half))
                rays.append(_columns(at, end[at], -sign, half, -1, 0, np.maximum(most, 2)))
        self._rays = np.concatenate([np.empty((7, 0)), *rays], axis=1)
        first = np.concatenate(cells, axis=1)
        if first.shape[1] > _MANY and not discrete:
            self._first = _nodes(first, False, _LOW_ORDER), np.empty(0, np.intp)
        else:
            self._first = self._laid(first, self._rays)

    def _laid(self, cells: Array, rays: Array) -> tuple[_Nodes, Indices]:
        """These cells, then the next ones of each ray, and where each ray's last one lies."""
        if not rays.shape[1]:
            return _nodes(cells, self._discrete, _ORDER), np.empty(0, np.intp)
        left, wanted = rays[6] - rays[5], np.maximum(3 * rays[5], _FIRST_CELLS)
        counts = np.where(left < wanted + 2, left, wanted).astype(np.intp)
        stops = np.cumsum(counts)
        owner, anchor, sign, scale, growth, laid, _ = np.repeat(rays, counts, axis=1)
        steps = laid + np.arange(stops[-1]) - np.repeat(stops - counts, counts)
        near = np.ldexp(scale, (growth * steps).astype(np.intc))
        start = np.where(growth > 0, near - scale, near / 2)
        stop = np.where(growth > 0, 2 * near - scale, near)
        rays[5] += counts
        joined = np.concatenate([cells, [owner, anchor, sign, start, stop]], axis=1)
        return _nodes(joined, self._discrete, _ORDER), cells.shape[1] + stops - 1

    @np.errstate(all="ignore")
    def __call__(self, log_density: Integrand) -> Any:
        """Return the log masses, by member and interval."""
        (nodes, last), rays = self._first, self._rays.copy()
        total: Any = None
        for turn in range(_ROUNDS):
            owner, order = nodes.cells[0].astype(np.intp), nodes.matrix.shape[-2]
            values = log_density(*nodes.points)
            values = values.reshape(len(values), order, -1)
            if np.isnan(top := values.max(axis=1)).any():
                top = np.fmax(values, -inf, out=values).max(axis=1)
            values -= np.maximum(top, -_LARGEST)[:, None]
            sums = _applied(nodes.matrix, np.exp(values, out=values))
            height = top + nodes.log_width
            logs = height + np.log(abs(sums[:, 0]))
            whole = self._added(total, logs, owner)
            # The log density is rounded in proportion to its size.
            error = (abs(sums[:, 1]) + abs(sums[:, 2])) / (_TOLERANCE * (1 + abs(top) / 100))
            split = (height + np.log(error) > whole[:, owner]).any(axis=0)
            if turn == _ROUNDS - 1 or len(owner) > _CROWD * self._count:
                split[:] = False
            more = split.any()
            total = self._added(total, logs[:, ~split], owner[~split]) if more else whole
            if last.size:
                # What is left of a ray, if its cells go on shrinking as the last two did.
                fall = logs[:, last - 1] - logs[:, last]
                rest = np.where(fall > 0, logs[:, last] - np.log(np.expm1(fall)), logs[:, last])
                spent = rays[5] >= rays[6]
                if (at := last[spent]).size:
                    total = self._added(total, rest[:, spent], owner[at])
                going = (fall <= 0) | (rest > whole[:, owner[last]] + _LOG_NEGLIGIBLE)
                rays = rays[:, going.any(axis=0) & ~spent]
            if not (more or rays.shape[1]):
                break
            again = nodes.cells[:, split]
            again = _split(again, self._discrete) if order == _ORDER else again
            nodes, last = self._laid(again, rays)
        return total

    def _added(self, total: Any, logs: Array, owner: Indices) -> Array:
        """The log totals of the intervals, with some more cells."""
        sums = np.full((len(logs), self._count), -inf) if total is None else total.copy()
        if (owner[1:] <= owner[:-1]).any():
            order = np.argsort(owner, kind="stable")
            owner = owner[order]
            firsts = np.concatenate([[True], owner[1:] != owner[:-1]]).nonzero()[0]
            owner, logs = owner[firsts], np.logaddexp.reduceat(logs[:, order], firsts, axis=1)
        sums[:, owner] = logs if total is None else np.logaddexp(total[:, owner], logs)
        return sums


def _columns(first: Indices, *others: Any) -> Array:
    table = np.empty((1 + len(others), len(first)))
    for row, values in zip(table, (first, *others), strict=True):
        row[:] = values
    return table


def _applied(matrix: Array, values: Array) -> Array:
    """The three sums over the middle axis, which is that of the nodes."""
    if matrix.ndim == 2:
        return matrix.T @ values
    return (values.transpose(2, 0, 1) @ matrix).transpose(1, 2, 0)


def _split(cells: Array, discrete: bool) -> Array:
    parts = _SPARSE // (_ORDER - 1) if discrete else 4
    edges = cells[3, :, None] + (cells[4] - cells[3])[:, None] * (np.arange(parts + 1) / parts)
    edges = np.floor(edges) if discrete else edges
    cut = np.repeat(cells, parts, axis=1)
    cut[3], cut[4] = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    return cut


def _nodes(cells: Array, discrete: bool, order: int) -> _Nodes:
    owner, anchor, sign, start, stop = cells
    lobatto, width = rule(order), stop - start
    steps = (width - discrete)[:, None] * ((1 + lobatto.nodes) / 2)
    matrix = np.column_stack([lobatto.weights / 2, lobatto.series[:, -2:]])
    if order == _LOW_ORDER:  # Its cubic term would reject cells that it integrates to rounding.
        matrix[:, 1] = 0
    if discrete:
        steps, matrix = _on_whole_numbers(np.rint(steps), width, matrix[:, 0])
    offsets = (sign[:, None] * (start[:, None] + steps)).T.ravel()
    points = np.tile(owner.astype(np.intp), order), np.tile(anchor, order), offsets
    return _Nodes(cells, points, np.log(width), matrix)


def _on_whole_numbers(steps: Array, count: Array, weights: Array) -> tuple[Array, Array]:
    """The nodes and the matrix of cells that hold `count` whole numbers each.

    A short cell lists them. A long one is interpolated by the polynomials that are orthonormal on
    it, of which the first gives the mean. One in between counts as all error, and so is split.
    """
    matrix, k = np.zeros((len(count), _ORDER, 3)), np.arange(_ORDER)
    short, long = count <= _ORDER, count > _SPARSE
    steps[short] = np.minimum(k, count[short, None] - 1)
    matrix[short, :, 0] = (k < count[short, None]) / count[short, None]
    matrix[~(short | long), :, :2] = weights[:, None]
    if long.any():
        n = count[long, None]
        t = 2 * (steps[long] / (n - 1)) - 1
        links = np.sqrt(k**2 * (1 - (k / n) ** 2) / abs(4 * k**2 - 1)) / (1 - 1 / n)
        basis = [0 * t, 1 + 0 * t]
        for j in range(1, _ORDER):
            basis.append((t * basis[-1] - links[:, j - 1, None] * basis[-2]) / links[:, j, None])
        matrix[long] = np.linalg.inv(np.stack(basis[1:], axis=1))[..., [0, -2, -1]]
    return steps, matrix
