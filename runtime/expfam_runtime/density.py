"""Evaluate a member's log density by the quickest route that is accurate.

One member's points go through a table (whole numbers in a narrow range) or a float64 kernel that
bounds its own rounding. Points that the bound does not cover, and batches of members, go through
the ladder of precisions.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.definition import Law
from expfam_runtime.domains import Context, Integers, Interval
from expfam_runtime.inputs import extremes, peak
from expfam_runtime.numerics import (
    FLOATS,
    Arithmetic,
    Array,
    Value,
    enclose,
    evaluate,
    map_blocks,
    rows_per_block,
)
from expfam_runtime.numerics.arithmetic import Shape
from expfam_runtime.numerics.ladder import TOLERANCE

# A term of a kernel is a handful of operations, each within about one unit in the last place.
_TERM_ERROR = 8 * FLOATS.unit
# Coefficients are found to this accuracy, so that their errors are of the order of the terms'.
_COEFFICIENT_TOLERANCE = 1e-12
# With coefficients within 1e+-140, an underflow (of 1e-308 at most) stays far below 1e-150.
_LARGEST_COEFFICIENT = 1e140
_SMALLEST_RESULT = 1e-150
# A table pays if it is much shorter than the data, or so short that its length hardly matters.
_SHORT_TABLE = 512
_LONGEST_TABLE = 1 << 16


class _Prepared(NamedTuple):
    """A kernel's coefficients. Results are accurate above `floor + slope * size` in magnitude."""

    constant: float
    coefficients: list[Any]
    floor: float
    slope: float


class _Table(NamedTuple):
    """The log density at consecutive whole numbers."""

    start: int
    values: Array

    def look_up(self, x: NDArray[Any], out: Array | None) -> tuple[Array, bool]:
        """The results for points within the table's span, all of which are done."""
        whole = x.astype(np.intp, copy=False)
        values = self.values.take(whole - self.start if self.start else whole, out=out, mode="clip")
        if x.dtype.kind == "f" and np.count_nonzero(broken := whole != x):
            values[broken] = -inf
        return values, True


class LogDensity:
    """The log density of one member, or of a batch, as a function of x."""

    def __init__(self, definition: Law, context: Context, batch_shape: Shape) -> None:
        self._definition = definition
        self._support = definition.support
        self._context = dict(context)
        self._batch_shape = batch_shape
        self._event_shape = self._support.shape(context["d"]) if self._support.rank else ()
        self._table: _Table | None = None

    def __call__(self, x: NDArray[Any]) -> Array:
        """The log density at each point, broadcast against the batch."""
        event = self._event_shape
        shape = x.shape[: x.ndim - len(event)]
        if event and x.shape[len(shape) :] != event:
            raise ValueError(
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
            raise ValueError(
                f"x holds points in the shape {shape}, which does not broadcast with the "
                f"member's batch shape {self._batch_shape}"
            ) from None

    def _by_ladder(self, x: NDArray[Any]) -> Array:
        formula, support = self._definition.log_density, self._support
        names, dimension = formula.names[1:], self._context["d"]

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
        """One member at a list of points. NaN marks a result as still to do."""
        rows = rows_per_block(prod(self._event_shape))
        quick: Callable[[NDArray[Any], Array | None], tuple[Array, bool]]
        if isinstance(self._support, Integers) and (table := self._spanning(x, rows)):
            quick = table.look_up
        elif self._prepared is not None:
            quick = self._by_kernel
        else:
            return self._carefully(x)
        if len(x) <= rows:
            values, done = quick(x, None)
            return values if done else self._complete(x, values)
        values = np.empty(len(x))

        def work(block: slice) -> NDArray[np.intp] | None:
            if quick(x[block], values[block])[1]:
                return None
            doubtful = np.flatnonzero(np.isnan(values[block]))
            if len(doubtful) * 64 < rows:  # A few are gathered, to share the ladder's overhead.
                return np.add(doubtful, block.start, out=doubtful)
            self._complete(x[block], values[block])
            return None

        found = map_blocks(work, len(x), rows, blas=bool(self._event_shape))
        if gathered := [indices for indices in found if indices is not None]:
            indices = np.concatenate(gathered)
            values[indices] = self._carefully(x[indices])
        return values

    def _complete(self, x: NDArray[Any], values: Array) -> Array:
        doubtful = np.isnan(values)
        values[doubtful] = self._carefully(x[doubtful])
        return values

    def _carefully(self, x: NDArray[Any]) -> Array:
        """By the ladder, but once only for an end of the support, where a limit may be slow."""
        if isinstance(self._support, Interval) and 1 < len(x) <= rows_per_block():
            for end in self._support.bounds(self._context):
                there = x == end
                if np.count_nonzero(there) > 1:
                    values = np.full(len(x), self._by_ladder(np.asarray(end)))
                    values[~there] = self._carefully(x[~there])
                    return values
        return self._by_ladder(x)

    @cached_property
    def _prepared(self) -> _Prepared | None:
        """None if there is no kernel, or the member is too extreme for it."""
        if self._definition.kernel is None:
            return None
        formula = self._definition.kernel.coefficients
        (constant, error), *others = enclose(
            formula.function,
            [self._context[name] for name in formula.names],
            formula.ranks,
            formula.returns,
            tolerance=_COEFFICIENT_TOLERANCE,
        )
        unit, coefficients = _TERM_ERROR, []
        for value, radius in others:
            size = peak(value) if np.ndim(value) else abs(float(value))
            if size != 0:
                if not 1 / _LARGEST_COEFFICIENT < size < _LARGEST_COEFFICIENT:
                    return None
                unit = max(
                    unit, _TERM_ERROR + float(np.max(radius) if np.ndim(radius) else radius) / size
                )
            coefficients.append(value if np.ndim(value) else float(value))
        if not abs(constant) < inf:
            return None
        floor = (float(error) + unit * abs(float(constant))) / TOLERANCE + _SMALLEST_RESULT
        return _Prepared(float(constant), coefficients, floor, unit / TOLERANCE)

    @np.errstate(all="ignore")
    def _by_kernel(self, x: NDArray[Any], out: Array | None) -> tuple[Array, bool]:
        """The results, and whether all are done."""
        assert self._prepared is not None and self._definition.kernel is not None
        constant, coefficients, floor, slope = self._prepared
        x = x.astype(np.float64, copy=False)
        terms, size = self._definition.kernel.terms(FLOATS, x, *coefficients)
        values = np.add(terms, constant, out=out)
        least, greatest = extremes(values)
        threshold = floor + slope * size
        supported = self._support.holds(x, self._context, True)
        if supported and least > -inf and greatest < inf:
            if greatest <= -threshold or least >= threshold:
                return values, True
            magnitudes = abs(values)
            if magnitudes.item(magnitudes.argmin()) >= threshold:
                return values, True
        sound = (abs(values) >= threshold) & np.isfinite(values)
        if not supported:
            sound &= self._support.contains(x, self._context, True)
        values[~sound] = np.nan
        return values, False

    def _spanning(self, x: NDArray[Any], rows: int) -> _Table | None:
        """A table that spans the points, unless it would be too long."""
        if len(x) <= rows:
            least, greatest = extremes(x)
        else:
            spans = np.array(map_blocks(lambda block: extremes(x[block]), len(x), 8 * rows))
            least, greatest = spans.min(), spans.max()
        table = self._table
        if table and table.start <= least and greatest < table.start + len(table.values):
            return table
        longest = min(max(len(x) // 4, _SHORT_TABLE), _LONGEST_TABLE)
        if not (greatest - least < longest and least > -(2**52) and greatest < 2**52):
            return None
        # A little to spare saves a new table for each new sample.
        spare = int(greatest - least) // 2 + 1
        start = max(int(least) - spare, 0) if least >= 0 else int(least) - spare
        table = _Table(start, self._by_ladder(np.arange(start, int(greatest) + spare + 1.0)))
        self._table = table
        return table
