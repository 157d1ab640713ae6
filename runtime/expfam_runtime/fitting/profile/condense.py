"""Few weighted numbers in place of many: a tally if they repeat, and otherwise their quantiles."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.degree import degree
from expfam_runtime.fitting.arrays import InMemory, Source
from expfam_runtime.fitting.observations import Fittable, Observations
from expfam_runtime.parallel.blocks import reduce_blocks

# Up to this many numbers are searched as they are.
_FEW = 1024
# Groups of equal weight. Their estimate is within the span of one pass's nodes from the whole's.
_GROUPS = 256
# A tally stays within one block.
_MOST_VALUES = 32768
# Two points this many deviations from 0 give the variance to 12 digits.
_FARTHEST = 2e3


class _Table(NamedTuple):
    """Rising numbers with weights: with the rows' likelihood if `exact`, or else one a group."""

    values: Array
    weights: Array
    exact: bool


def condensed(
    family: type[Fittable], source: Source, given: Mapping[str, Array]
) -> tuple[Source, Source]:
    """Rows with the same likelihood as one column's, and few with nearly the same, if possible."""
    if len(source.shape) > 1:
        return source, source
    table = source.reduce(partial(_tabulate, family, given), _merged)
    if not np.isfinite(table.weights).all():
        return source, source
    rows = InMemory(table.values, table.weights) if table.exact else source
    if table.exact and len(table.values) <= _FEW:
        return rows, rows
    return rows, InMemory(*_grouped(table)[:2])


def _tabulate(
    family: type[Fittable], given: Mapping[str, Array], x: Array, weights: Array | None, first: int
) -> _Table:
    data = Observations(family.definition, x, weights, given, first)
    is_quadratic = max(degree(family.definition.t, "x"), degree(family.definition.k, "x")) <= 2

    def work(block: slice) -> _Table:
        x, weights = data.block(block)
        pair = _two_points(x, weights) if is_quadratic and len(x) > 2 else None
        if pair is not None and data.support.holds(pair.values, data.context):
            return pair
        table = _tallied(x, weights, True)
        # A tally of numbers that hardly repeat would save no work.
        return _grouped(table) if len(table.values) > max(_FEW, 0.75 * len(x)) else table

    return reduce_blocks(work, len(data), data.block_rows, _merged)


@np.errstate(all="ignore")
def _two_points(x: Array, weights: Array | None) -> _Table | None:
    """Two numbers that give any quadratic the same sum, unless rounding them would cost digits."""
    mean = np.average(x, weights=weights)
    spread = np.sqrt(np.average(np.square(x - mean), weights=weights))
    total = len(x) if weights is None else weights.sum()
    if not (1e-100 < spread < 1e100 and 1e-100 < total < 1e100 and abs(mean) < _FARTHEST * spread):
        return None
    return _Table(np.array([mean - spread, mean + spread]), np.full(2, total / 2), True)


@np.errstate(over="ignore")
def _tallied(x: Array, weights: Any, exact: bool) -> _Table:
    if weights is None:
        values, totals = np.unique(x, return_counts=True)
    else:
        # Sorted, each value's weights are summed pairwise; `bincount` would add them one by one.
        order = x.argsort()
        values, starts = np.unique(x[order], return_index=True)
        totals = np.add.reduceat(weights[order], starts)
    return _Table(values, totals.astype(np.float64), exact)


def _merged(a: _Table, b: _Table) -> _Table:
    x, weights = np.append(a.values, b.values), np.append(a.weights, b.weights)
    table = _tallied(x, weights, a.exact and b.exact)
    return _grouped(table) if len(table.values) > _MOST_VALUES else table


@np.errstate(all="ignore")
def _grouped(table: _Table) -> _Table:
    """The median and the weight of each group of neighbours.

    One outlier can decide a likelihood, so the groups shrink to single numbers at both ends, and
    none spans a power of two.
    """
    values, weights, _ = table
    below = np.cumsum(weights / weights.max())
    ranks = np.unique(np.geomspace(1, len(values), 4 * len(values).bit_length()).astype(np.intp))
    even = np.searchsorted(below, np.linspace(0, below[-1], _GROUPS, endpoint=False))
    powers = np.flatnonzero(np.diff(np.frexp(values)[1])) + 1
    starts = np.unique(np.concatenate([even, powers, ranks - 1, len(values) - ranks]))
    starts = starts[starts < len(values)]
    ends = np.append(starts[1:], len(values)) - 1
    middles = np.searchsorted(below, (below[ends] + np.append(0, below[ends[:-1]])) / 2)
    return _Table(values[middles.clip(starts, ends)], np.add.reduceat(weights, starts), False)
