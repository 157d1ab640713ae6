"""The Fisher-Rao distance along a single scalar parameter: the integral of sqrt(information).

The variable of integration u is the logarithm of the parameter's gap to its bound, the logit
between two bounds, or the inverse hyperbolic sine with none, so that any scale is a few units long.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.domains import Circle, Interval
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source, picked
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision import evaluate

_NODES = 12
# Legendre coefficients of an analytic function fall geometrically, and Gauss's rule is exact to
# twice their degree. So a tail of this relative size leaves an error near its square.
_TAIL = 1e-7
_WIDEST_PANEL = 4.0
_MOST_BISECTIONS, _MOST_PANELS = 40, 4096
# Towards a limit member the integrand falls like exp(-|u|/2). The integral stops this far out, and
# counts only if the integrand has by then become negligible.
_REACH, _NEGLIGIBLE = 80.0, 1e-10


def has_one_parameter(like: Family) -> bool:
    """Whether the family is a line, along one scalar parameter."""
    domain, *others = like.definition.parameters.values()
    return not others and isinstance(domain, Interval) and not isinstance(domain, Circle)


class _Chart:
    """The map from u to the parameter. Its formulas take the finite bounds as `ends`."""

    def __init__(self, domain: Interval) -> None:
        self.finite = (domain.lower != -math.inf, domain.upper != math.inf)

    def position(self, xp: Rung, x: Value, *ends: Value) -> Value:
        if not ends:
            return xp.log(abs(x) + xp.sqrt(1 + x * x)) * np.where(xp.midpoint(x) < 0, -1.0, 1.0)
        gap = xp.log(abs(x - ends[0]))
        return gap - xp.log(ends[1] - x) if len(ends) == 2 else gap

    def parameter(self, xp: Rung, u: Value, *ends: Value) -> tuple[Value, Value]:
        """The parameter, and the size of its derivative."""
        if not ends:
            return xp.sinh(u), xp.cosh(u)
        odds = xp.exp(u)
        if len(ends) == 1:
            return ends[0] + odds if self.finite[0] else ends[0] - odds, odds
        gap = (ends[1] - ends[0]) * odds / (1 + odds)
        return ends[0] + gap, gap / (1 + odds)


def arc_lengths(like: Family, first: Source, second: Source) -> Array:
    """The distances between rows of distinct members; NaN where the integral does not converge."""
    count = len(next(iter(first.values())))
    return np.concatenate(
        map_blocks(
            lambda block: _lengths(like, picked(first, block), picked(second, block)),
            count,
            rows_per_block(_NODES),
        )
    )


def _lengths(like: Family, first: Source, second: Source) -> Array:
    d = like.definition
    ((name, domain),) = d.parameters.items()
    assert isinstance(domain, Interval)
    chart, fixed = _Chart(domain), {key: first[key] for key in d.fixed}
    bounds = domain.bounds({"d": like.dimension, **fixed})
    ends = [b for b, finite in zip(bounds, chart.finite, strict=True) if finite]
    start, width, cut = _span(chart, first[name], second[name], ends)

    def speed(xp: Rung, u: Value, *others: Value) -> Value:
        x, slope = chart.parameter(xp, u, *others[: len(ends)])
        known = dict(zip(fixed, others[len(ends) :], strict=True))
        return xp.sqrt(d.fisher.within(xp, {name: x, **known})[..., 0, 0]) * slope

    def integrand(rows: Any, t: Array) -> Array:
        others = [b[rows, None] if np.ndim(b) else b for b in (*ends, *fixed.values())]
        ranks = [0] * (1 + len(ends)) + [kind.rank for kind in d.fixed.values()]
        u = start[rows, None] + t * width[rows, None]
        return evaluate(speed, [u, *others], ranks, [0], tolerance=1e-10)[0]

    lengths = width * _mean(integrand, np.ceil(width / _WIDEST_PANEL).clip(1).astype(int))
    if len(rows := np.flatnonzero(cut.any(axis=1))):
        left_out = np.where(cut[rows], integrand(rows, np.array([0.0, 1.0])), 0).sum(axis=1)
        lengths[rows[~(left_out < _NEGLIGIBLE * lengths[rows])]] = np.nan
    return lengths


def _span(chart: _Chart, a: Array, b: Array, ends: list[Any]) -> tuple[Array, Array, Any]:
    """Where u starts, how far it runs, and which of its two ends stand in for infinite ones."""

    def both(xp: Rung, a: Value, b: Value, *ends: Value) -> tuple[Value, Value]:
        return chart.position(xp, a, *ends), chart.position(xp, b, *ends)

    def gap(xp: Rung, a: Value, b: Value, *ends: Value) -> Value:
        return abs(chart.position(xp, a, *ends) - chart.position(xp, b, *ends))

    ranks = [0] * (2 + len(ends))
    low, high = np.sort(evaluate(both, [a, b, *ends], ranks, [0, 0], floor=1e-14), axis=0)
    cut = np.isinf(np.stack([low, high], axis=1))
    start = np.where(cut[:, 0], np.minimum(high, 0) - _REACH, low)
    stop = np.where(cut[:, 1], np.maximum(low, 0) + _REACH, high)
    # Between near members the width must keep its own digits.
    (width,) = evaluate(gap, [a, b, *ends], ranks, [0])
    return start, np.where(cut.any(axis=1), stop - start, width), cut


@cache
def _rule() -> tuple[Array, Array]:
    """Gauss's nodes on [0, 1], and the map from values to the mean and two last coefficients."""
    nodes, weights = legendre.leggauss(_NODES)
    degrees = np.array([0, _NODES - 2, _NODES - 1])
    polynomials = legendre.legvander(nodes, _NODES - 1)[:, degrees]
    return (nodes + 1) / 2, polynomials * weights[:, None] * (degrees + 0.5)


def _mean(integrand: Callable[[Any, Array], Array], panels: Any) -> Array:
    """The integral over [0, 1] of a positive function for each row, from that many panels."""
    nodes, transform = _rule()
    count, rows = len(panels), np.repeat(np.arange(len(panels)), panels)
    size = 1 / panels[rows]
    left = (np.arange(len(rows)) - (np.cumsum(panels) - panels)[rows]) * size
    total = np.zeros(count)
    for _ in range(_MOST_BISECTIONS):
        values = integrand(rows, left[:, None] + size[:, None] * nodes)
        area, *tail = (values @ transform).T * size
        whole = (total + np.bincount(rows, area, count))[rows]
        # A panel that adds next to nothing need not be resolved.
        rough = abs(tail[0]) + abs(tail[1]) > _TAIL * area + _TAIL**2 * whole
        total += np.bincount(rows[~rough], area[~rough], count)
        total[np.bincount(rows[rough], minlength=count) > _MOST_PANELS] = np.nan
        rough &= ~np.isnan(total[rows])
        rows, size = np.repeat(rows[rough], 2), np.repeat(size[rough] / 2, 2)
        left = np.repeat(left[rough], 2) + size * (np.arange(len(rows)) % 2)
        if not len(rows):
            break
    total[rows] = np.nan
    return total
