"""Evaluate a member's log density by the quickest route that is accurate.

One member's points go through a table (whole numbers in a narrow range) or a float64 kernel that
bounds its own rounding. Points that the bound does not cover, and batches of members, go through
the ladder of precisions.
"""

from collections.abc import Callable
from math import floor, inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.definition import Law
from expfam_runtime.domains import Context, Integers, Interval
from expfam_runtime.errors import InputError
from expfam_runtime.inputs import extremes
from expfam_runtime.kernel import Doubts, Prepared, prepare
from expfam_runtime.numerics import (
    Arithmetic,
    Array,
    Value,
    evaluate,
    map_blocks,
    rows_per_block,
)
from expfam_runtime.numerics.arithmetic import Shape
from expfam_runtime.parallel.blocks import rows_per_light_block

_BLOCK = rows_per_block()
# A table pays if it is much shorter than the data, or so short that its length hardly matters.
_SHORT_TABLE = 512
_LONGEST_TABLE = 1 << 16
# So many doubtful points take less time one by one than as a batch.
_HANDFUL = 3


class _Table(NamedTuple):
    """The log density at consecutive whole numbers."""

    start: int
    values: Array

    def look_up(self, x: NDArray[Any], out: Array | None = None) -> tuple[Array, Doubts]:
        """The results for points within the table's span, all of which are done."""
        whole = x.astype(np.intp, copy=False)
        values = self.values.take(whole - self.start if self.start else whole, out=out, mode="clip")
        if x.dtype.kind == "f" and np.count_nonzero(broken := whole != x):
            values[broken] = -inf
        return values, None


class LogDensity:
    """The log density of one member, or of a batch, as a function of x."""

    def __init__(self, definition: Law, context: Context, batch_shape: Shape) -> None:
        self._definition = definition
        self._support = definition.support
        self._context = context
        self._batch_shape = batch_shape
        self._event_shape = self._support.shape(context["d"]) if self._support.rank else ()
        self._table: _Table | None = None
        self._kernels: dict[bool, Prepared | None] = {}

    def __call__(self, x: NDArray[Any]) -> Array:
        """The log density at each point, broadcast against the batch."""
        event = self._event_shape
        shape = x.shape[: x.ndim - len(event)]
        if event and x.shape[len(shape) :] != event:
            raise InputError(
                f"x must end in the shape {event} of one point; its shape is {x.shape}"
            )
        if self._batch_shape or x.size == 0:
            self._require_broadcast(shape)
            return self._by_ladder(x)
        if len(shape) == 1:
            return self._of_rows(x)
        if not event and x.ndim > 1 and x.flags.f_contiguous:
            return self._of_rows(x.T.reshape(-1)).reshape(shape[::-1]).T
        result: Array = self._of_rows(x.reshape(-1, *event)).reshape(shape)[()]
        return result

    def _require_broadcast(self, shape: Shape) -> None:
        try:
            np.broadcast_shapes(shape, self._batch_shape)
        except ValueError:
            raise InputError(
                f"x holds points in the shape {shape}, which does not broadcast with the "
                f"member's batch shape {self._batch_shape}"
            ) from None

    def _by_ladder(self, x: NDArray[Any]) -> Array:
        formula, support = self._definition.log_density, self._support
        names, dimension = formula.names[1:], self._context["d"]
        if (
            formula.of_single_numbers
            and x.size <= _BLOCK
            and support.holds(points := x.astype(np.float64, copy=False), self._context)
        ):
            return formula.blocks({**self._context, "x": points[()]})[0]

        def masked(xp: Arithmetic, x: Value, *parameters: Value) -> Value:
            point = xp.midpoint(x)
            context = {
                "d": dimension,
                **dict(zip(names, map(xp.midpoint, parameters), strict=True)),
            }
            value = formula.function(xp, x, *parameters)
            with np.errstate(all="ignore"):
                if support.holds(point, context, closure=True):
                    return value
                missing = np.isnan(point).any(axis=tuple(range(-support.rank, 0)))
                inside = support.contains(point, context, closure=True)
            return xp.where(inside, value, xp.number(np.where(missing, np.nan, -inf)))

        arguments = [x, *(self._context[name] for name in names)]
        return evaluate(masked, arguments, formula.ranks, (0,))[0]

    def _of_rows(self, x: NDArray[Any]) -> Array:
        """One member at a list of points."""
        if isinstance(self._support, Integers) and (table := self._spanning(x)):
            return self._in_blocks(x, table.look_up) if x.size > _BLOCK else table.look_up(x)[0]
        return self._by_kernel(x)

    def _by_kernel(self, x: NDArray[Any]) -> Array:
        many = x.size > _BLOCK
        kernel = self._kernel(sharp=many)
        if kernel is None:
            return self._again(x)
        if many:
            return self._in_blocks(x, kernel)
        values, doubts = kernel(x)
        if doubts is not None:
            values[doubts] = self._again(x[doubts])
        return values

    def _kernel(self, sharp: bool) -> Prepared | None:
        if sharp not in self._kernels:
            self._kernels[sharp] = prepare(self._definition, self._context, sharp)
        return self._kernels[sharp]

    def _in_blocks(self, x: NDArray[Any], quick: Callable[..., tuple[Array, Doubts]]) -> Array:
        values, rows = np.empty(len(x)), rows_per_light_block(len(x), prod(self._event_shape))

        def work(block: slice) -> Doubts:
            doubts = quick(x[block], values[block])[1]
            if doubts is None:
                return None
            doubts += block.start
            if len(doubts) * 64 < rows:  # A few are gathered, to share the ladder's overhead.
                return doubts
            values[doubts] = self._again(x[doubts])
            return None

        found = map_blocks(work, len(x), rows, blas=bool(self._event_shape))
        if gathered := [doubts for doubts in found if doubts is not None]:
            doubts = np.concatenate(gathered)
            values[doubts] = self._again(x[doubts])
        return values

    def _again(self, x: NDArray[Any]) -> Array:
        """Doubtful points. By themselves they have a tighter bound, which may be enough."""
        kernel = self._kernel(sharp=True)
        if kernel is None or x.size > _BLOCK:
            return self._carefully(x)
        values, doubts = kernel(x)
        if doubts is not None:
            values[doubts] = self._carefully(x[doubts])
        return values

    def _carefully(self, x: NDArray[Any]) -> Array:
        """By the ladder, but once only for an end of the support, where a limit may be slow."""
        if len(x) <= _HANDFUL and self._definition.log_density.of_single_numbers:
            return np.array([self._by_ladder(point) for point in x])
        if isinstance(self._support, Interval) and 1 < len(x) <= _BLOCK:
            for end in self._support.bounds(self._context):
                there = x == end
                if np.count_nonzero(there) > 1:
                    values = np.full(len(x), self._by_ladder(np.asarray(end)))
                    values[~there] = self._carefully(x[~there])
                    return values
        return self._by_ladder(x)

    def _spanning(self, x: NDArray[Any]) -> _Table | None:
        """A table that spans the points, unless it would be too long."""
        if len(x) <= _BLOCK:
            least, greatest = extremes(x)
        else:
            spans = np.array(map_blocks(lambda block: extremes(x[block]), len(x), 8 * _BLOCK))
            least, greatest = spans.min().item(), spans.max().item()
        table = self._table
        if table and table.start <= least and greatest < table.start + len(table.values):
            return table
        longest = min(max(len(x) // 4, _SHORT_TABLE), _LONGEST_TABLE)
        if not (greatest - least < longest and least > -(2**52) and greatest < 2**52):
            return None
        # A little to spare, within the support, saves a new table for each new sample.
        assert isinstance(self._support, Integers)
        spare, (lower, upper) = (greatest - least) // 2 + 1, self._support.bounds(self._context)
        start = floor(min(least, max(least - spare, lower)))
        stop = floor(max(greatest, min(greatest + spare, upper))) + 1
        table = _Table(start, self._by_kernel(np.arange(start, stop, dtype=np.float64)))
        self._table = table
        return table
