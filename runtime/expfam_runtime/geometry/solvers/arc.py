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

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.core.domains import Circle, Interval, resolve
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source, context_of, picked
from expfam_runtime.information.batches import Batch, at_points, form_of
from expfam_runtime.information.pairs import vanishing
from expfam_runtime.information.points import Point
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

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


def _ends(point: Point) -> tuple[Value | None, Value | None]:
    """The parameter's lower and upper bounds; None for an infinite one."""
    (domain,) = point.definition.parameters.values()
    assert isinstance(domain, Interval)
    context = context_of(
        point.definition, {k: point.xp.midpoint(v) for k, v in point.values.items()}
    )
    lower, upper = (
        point.xp.number(resolve(end, context)) if callable(end) or math.isfinite(end) else None
        for end in (domain.lower, domain.upper)
    )
    return lower, upper


def _position(point: Point) -> Value:
    """u, from the parameter."""
    xp, x = point.xp, point.source[next(iter(point.definition.parameters))]
    lower, upper = _ends(point)
    if lower is None and upper is None:
        return xp.log(abs(x) + xp.sqrt(1 + x * x)) * np.where(xp.midpoint(x) < 0, -1.0, 1.0)
    below = 0 if lower is None else xp.log(x - lower)
    return below if upper is None else below - xp.log(upper - x)


@vanishing
def _width(p: Point, q: Point) -> Value:
    return abs(_position(p) - _position(q))


def _speed(family: Point, u: Value) -> Value:
    """The root of the information about u."""
    xp, d, (lower, upper) = family.xp, family.definition, _ends(family)
    if lower is None and upper is None:
        x, slope = xp.sinh(u), xp.cosh(u)
    elif lower is None or upper is None:
        slope = xp.exp(-u if lower is None else u)
        x = upper - slope if lower is None else lower + slope
    else:
        odds = xp.exp(u)
        gap = (upper - lower) * odds / (1 + odds)
        x, slope = lower + gap, gap / (1 + odds)
    information = d.fisher.within(xp, dict.fromkeys(d.parameters, x) | {**family.values})
    return xp.sqrt(information[..., 0, 0]) * slope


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
    start, width, cut = _span(Batch.of(d, first), Batch.of(d, second))

    def integrand(rows: Any, t: Array) -> Array:
        family = Batch(form_of(d, (), only_fixed=True), [first[k][rows, None] for k in d.fixed])
        u = start[rows, None] + t * width[rows, None]
        return at_points(_speed, family, extras=[(u, 0)], tolerance=1e-10)[0]

    lengths = width * _mean(integrand, np.ceil(width / _WIDEST_PANEL).clip(1).astype(int))
    if len(rows := np.flatnonzero(cut.any(axis=1))):
        left_out = np.where(cut[rows], integrand(rows, np.array([0.0, 1.0])), 0).sum(axis=1)
        lengths[rows[~(left_out < _NEGLIGIBLE * lengths[rows])]] = np.nan
    return lengths


def _span(p: Batch, q: Batch) -> tuple[Array, Array, Any]:
    """Where u starts, how far it runs, and which of its two ends stand in for infinite ones."""
    low, high = np.sort([at_points(_position, end, floor=1e-14)[0] for end in (p, q)], axis=0)
    cut = np.isinf(np.stack([low, high], axis=1))
    start = np.where(cut[:, 0], np.minimum(high, 0) - _REACH, low)
    stop = np.where(cut[:, 1], np.maximum(low, 0) + _REACH, high)
    # Between near members the width must keep its own digits.
    (width,) = at_points(_width, p, q)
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
