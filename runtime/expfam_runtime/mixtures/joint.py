"""The joint log densities log w_j + log p_j(x), a block of rows at a time."""

from collections.abc import Callable
from functools import cache, partial
from math import inf, prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.compiler.kernel import LONGEST_UNROLLED, Kernel
from expfam_runtime.core.counts import span, through_table
from expfam_runtime.family import Family
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

#: Turns some rows and their (k, rows) joint log densities, which it may overwrite, into results.
Finish: TypeAlias = Callable[[NDArray[Any], Array], NDArray[Any]]

#: Log densities beyond this size are rounded by 1e-11 or more, which their differences inherit.
LARGE = 2.0**16
# Few temporaries are alive at once, so a block can be this many ordinary ones.
_BLOCKS = 2
# The most joint densities in a table: 32 MiB.
_MOST_ENTRIES = 1 << 22
# Products of odds below exp of this would be subnormal, on which some processors are slow.
_LOWEST = -600.0
# A loop that is unrolled over more components takes over a tenth of a second to compile.
_MOST_UNROLLED = 64


class Joint:
    """Components of positive weight, evaluated together."""

    def __init__(self, components: Family, weights: Array) -> None:
        self.components = components
        self.log_weights = np.log(weights)[:, None]
        self.columns = components.batch_shape[1:]

    @lazy
    def singles(self) -> list[Family]:
        """Each component by itself."""
        return [self.components[j] for j in range(len(self.log_weights))]

    @lazy
    def across(self) -> Family:
        """The components, with an axis for the rows after their own."""
        return self.components[:, None]

    def map(self, x: NDArray[Any], finish: Finish) -> NDArray[Any]:
        """The results for the rows of `x`, along axis 0."""
        members, route = self.components, self._together
        rows = rows_per_block(len(self.log_weights) * prod(x.shape[1:]) / _BLOCKS)
        if members.event_shape and members.event_shape[-1] > LONGEST_UNROLLED:
            # A large matrix is factorised once, and compiled, only for a member by itself.
            route, rows = self._in_turn, rows * len(self.log_weights)
        elif members.definition.support.integer and not members.event_shape:
            if not self.columns:
                return through_table(partial(self._map, route, rows, finish), x)
            values = span(x)
            if values is not None and len(values) < min(
                len(x), _MOST_ENTRIES / prod(members.batch_shape)
            ):
                table = np.ascontiguousarray(self.across.logpdf(values[:, None]).T)
                route = partial(_looked_up, table, int(values[0]))
        return self._map(route, rows, finish, x)

    def _map(
        self, route: Callable[[NDArray[Any]], Array], rows: int, finish: Finish, x: NDArray[Any]
    ) -> NDArray[Any]:
        @np.errstate(all="ignore")
        def results(block: slice) -> NDArray[Any]:
            joint = route(x[block])
            joint += self.log_weights
            return finish(x[block], joint)

        first = results(slice(rows))
        if len(x) <= rows:
            return first
        out = np.empty((len(x), *first.shape[1:]), first.dtype)

        def work(block: slice) -> None:
            out[block] = results(block) if block.start else first

        map_blocks(work, len(x), rows, blas=bool(self.components.event_shape))
        return out

    def _in_turn(self, x: NDArray[Any]) -> Array:
        return np.array([single.logpdf(x) for single in self.singles])

    def _together(self, x: NDArray[Any]) -> Array:
        values = self.across.logpdf(x)
        if not self.columns:
            return values
        joint: Array = FLOATS.total(values)
        if (undefined := np.isnan(joint)).any():  # A column of density 0 outweighs a pole.
            joint[undefined & ~np.isnan(x).any(axis=1)] = -inf
        return joint


def _looked_up(table: Array, start: int, x: NDArray[Any]) -> Array:
    """The log densities of rows of counts, from those by column, by count and by component."""
    columns, length, count = table.shape
    places = x.T.astype(np.intp) + (length * np.arange(columns) - start)[:, None]
    return np.ascontiguousarray(table.reshape(-1, count).take(places, axis=0).sum(axis=0).T)


def _odds(joint: Any, top: Any) -> Any:
    gap = joint - top
    return np.where(gap < _LOWEST, 0.0, np.exp(np.maximum(gap, _LOWEST)))


_ODDS = Kernel(lambda joint, top: ([_odds(joint, top)], False), (0, 0), optimistic=False)


def odds_against(joint: Any, top: Any) -> Any:
    """exp(joint - top), with 0 for what is too small to multiply quickly. It can be traced."""
    plan = _ODDS.plan((joint, top)) if type(joint) is np.ndarray else None
    return _odds(joint, top) if plan is None else plan((joint, top))[0][0]


@cache
def _across_components(function: Callable[[Any, Any], Any], count: int) -> Kernel:
    def traced(*logs: Any) -> tuple[list[Any], Any]:
        top = (joint := np.stack(logs)).max()
        return [function(joint, top)], ~(abs(top) < LARGE)

    return Kernel(traced, (0,) * count, optimistic=False)


def for_each_row(function: Callable[[Any, Any], Any], joint: Array) -> Array | None:
    """`function(a row's k logs, their greatest)` in one loop; None if any of those is extreme."""
    if len(joint) > _MOST_UNROLLED:
        return None
    plan = _across_components(function, len(joint)).plan(logs := list(joint))
    results, extreme = (None, True) if plan is None else plan(logs)
    return results[0] if results and extreme is None else None


def _log_total(joint: Any, top: Any) -> Any:
    return top + np.log(_odds(joint, top).sum(axis=0))


def log_total(_: object, joint: Array) -> Array:
    """The log density of the mixture."""
    if (found := for_each_row(_log_total, joint)) is not None:
        return found
    top = joint.max(axis=0)
    top[np.isinf(top)] = 0
    return np.asarray(top + np.log(odds_against(joint, top).sum(axis=0)))
