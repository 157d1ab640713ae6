"""The joint log densities log w_j + log p_j(x), a block of rows at a time."""

from collections.abc import Callable
from math import inf, prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.compiler.kernel import Kernel
from expfam_runtime.core.inputs import extremes
from expfam_runtime.family import Family
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

#: Turns some rows and their (k, rows) joint log densities, which it may overwrite, into results.
Finish: TypeAlias = Callable[[NDArray[Any], Array], NDArray[Any]]

# Few temporaries are alive at once, so a block can be this many ordinary ones.
_BLOCKS = 2
# Whole numbers go through a table if it is much shorter than the data, or short anyway.
_TABLE_SHARE, _SHORT_TABLE = 4, 4096
# The most joint densities held at once, or in a table: 32 MiB.
_MOST_ENTRIES = 1 << 22
# Products of odds below exp of this would be subnormal, on which some processors are slow.
_LOWEST = -600.0


class _Table(NamedTuple):
    """Log densities by column, by each of consecutive whole numbers, and by component."""

    span: Array
    values: Array

    def places(self, x: NDArray[Any]) -> NDArray[np.intp]:
        """Where points lie in the span."""
        return x.astype(np.intp, copy=False) - int(self.span[0])

    def look_up(self, x: NDArray[Any]) -> Array:
        """The log densities of rows, by component and row."""
        columns, length, count = self.values.shape
        places = self.places(x.T.reshape(columns, -1)) + length * np.arange(columns)[:, None]
        totals = self.values.reshape(-1, count).take(places, axis=0).sum(axis=0)
        return np.ascontiguousarray(totals.T)


class Joint:
    """Components of positive weight, evaluated together."""

    def __init__(self, components: Family, weights: Array) -> None:
        self.components = components
        self.log_weights = np.log(weights)[:, None]
        self.columns = components.batch_shape[1:]
        self._table: _Table | None = None

    @lazy
    def singles(self) -> list[Family]:
        """Each component by itself."""
        return [self.components[j] for j in range(len(self.log_weights))]

    @lazy
    def across(self) -> Family:
        """The components, with an axis for the rows after their own."""
        return self.components[:, None]

    def map(self, x: NDArray[Any], finish: Finish, out: NDArray[Any]) -> None:
        """Fill `out` with the results for the rows of `x`."""
        if not len(x):
            return
        count, width = len(self.log_weights), prod(x.shape[1:])
        route, rows = self._together, rows_per_block(count * width / _BLOCKS)
        if table := self._spanning(x):
            route = table.look_up
            if not self.columns and len(table.span) < len(x):
                results = np.empty((len(table.span), *out.shape[1:]), out.dtype)
                self._map(table.span, route, rows, finish, results)

                def spread(block: slice) -> None:
                    results.take(table.places(x[block]), axis=0, out=out[block], mode="clip")

                map_blocks(spread, len(x), rows_per_block(prod(out.shape[1:])))
                return
        self._map(x, route, rows, finish, out)

    def _map(
        self,
        x: NDArray[Any],
        route: Callable[[NDArray[Any]], Array],
        rows: int,
        finish: Finish,
        out: NDArray[Any],
    ) -> None:
        @np.errstate(all="ignore")
        def work(block: slice) -> None:
            joint = route(x[block])
            joint += self.log_weights
            out[block] = finish(x[block], joint)

        map_blocks(work, len(x), rows, blas=bool(self.components.event_shape) and len(x) > rows)

    def _together(self, x: NDArray[Any]) -> Array:
        values = self.across.logpdf(x)
        if not self.columns:
            return values
        joint: Array = FLOATS.total(values)
        if (undefined := np.isnan(joint)).any():  # A column of density 0 outweighs a pole.
            joint[undefined & ~np.isnan(x).any(axis=1)] = -inf
        return joint

    def _spanning(self, x: NDArray[Any]) -> _Table | None:
        """A table that holds every point, if they are whole and so close that one pays."""
        if self.components.event_shape or not self.components.definition.support.integer:
            return None

        def survey(block: slice) -> tuple[float, float]:
            part = x[block]
            whole = part.dtype.kind != "f" or not np.count_nonzero(np.floor(part) != part)
            return extremes(part) if whole else (-inf, inf)

        lows, highs = zip(*map_blocks(survey, len(x), 8 * rows_per_block(x[0].size)), strict=True)
        least, greatest, table = float(min(lows)), float(max(highs)), self._table
        if table and table.span[0] <= least and greatest <= table.span[-1]:
            return table
        cells = prod(self.components.batch_shape)
        longest = min(max(len(x) / _TABLE_SHARE, _SHORT_TABLE / cells), _MOST_ENTRIES / cells)
        if not (greatest - least < longest and max(-least, greatest) < 2**52):
            return None
        span = np.arange(least, greatest + 1)
        values = np.atleast_3d(self.across.logpdf(span[:, None] if self.columns else span))
        self._table = table = _Table(span, np.ascontiguousarray(values.T))
        return table


def _odds(joint: Any, top: Any) -> Any:
    gap = joint - top
    return np.where(gap < _LOWEST, 0.0, np.exp(np.maximum(gap, _LOWEST)))


_ODDS = Kernel(lambda joint, top: ([_odds(joint, top)], False), (0, 0), optimistic=False)


def odds_against(joint: Any, top: Any) -> Any:
    """exp(joint - top), with 0 for what is too small to multiply quickly. It can be traced."""
    plan = _ODDS.plan((joint, top)) if type(joint) is np.ndarray else None
    return _odds(joint, top) if plan is None else plan((joint, top))[0][0]


def log_total(_: object, joint: Array) -> Array:
    """The log density of the mixture."""
    top = joint.max(axis=0)
    top[np.isinf(top)] = 0
    total: Array = odds_against(joint, top).sum(axis=0)
    np.log(total, out=total)
    total += top
    return total
