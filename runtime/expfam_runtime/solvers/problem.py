"""A batch of systems of equations, laid out with one row for each and one column per scalar."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic.balls.arithmetic import trapping
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Rung, Shape, Value

Rows: TypeAlias = NDArray[np.intp]
Step: TypeAlias = Callable[..., Sequence[Value]]
Objective: TypeAlias = Callable[..., Value]


class Unknown(NamedTuple):
    """A scalar to find, or a vector of `length` of them, strictly between optional bounds."""

    lower: Value | None
    upper: Value | None
    length: int | None = None


class Known(NamedTuple):
    """A given value with `rank` event axes. A Python int reaches the step unchanged."""

    value: Value
    rank: int


def _side_by_side(xp: DerivedOperations, parts: Sequence[Value]) -> Value:
    if len(parts) == 1:
        return parts[0]
    return xp.join(lambda *arrays: np.concatenate(arrays, -1), *parts)


@dataclass(frozen=True)
class Problem:
    """The systems, in one arithmetic. Points and bounds have the shape (rows, columns)."""

    xp: DerivedOperations
    step_function: Step
    objective_function: Objective | None
    batch: Shape
    blocks: tuple[int | slice, ...]  # the columns of each unknown
    known: tuple[Value, ...]
    varies: tuple[bool, ...]  # whether each known value has an axis of rows
    lower: Value  # infinite where there is no bound
    upper: Value

    @classmethod
    def flatten(
        cls,
        arithmetic: Rung,
        step: Step,
        unknowns: Sequence[Unknown],
        known: Sequence[Known],
        objective: Objective | None,
    ) -> Self:
        """Broadcast the batch axes of the known values and the bounds, and make them one axis."""
        xp = cast(DerivedOperations, arithmetic)
        values = [value if type(value) is int else xp.number(value) for value, _ in known]
        ranks = [rank for _, rank in known]
        shapes = [getattr(value, "shape", ()) for value in values]
        batches = [shape[: len(shape) - rank] for shape, rank in zip(shapes, ranks, strict=True)]
        lowers = [xp.number(-math.inf if u.lower is None else u.lower) for u in unknowns]
        uppers = [xp.number(math.inf if u.upper is None else u.upper) for u in unknowns]
        batch = np.broadcast_shapes(*batches, *(bound.shape for bound in lowers + uppers))
        rows = math.prod(batch)

        def by_row(value: Value, event: Shape) -> Value:
            whole = xp.broadcast(value, batch + event)
            return xp.rearrange(whole, lambda array: array.reshape(rows, *event))

        def by_column(bounds: Sequence[Value]) -> Value:
            parts = [
                xp.broadcast(by_row(xp.exact(bound), ())[:, None], (rows, width))
                for bound, width in zip(bounds, widths, strict=True)
            ]
            return _side_by_side(xp, parts)

        widths = [1 if u.length is None else u.length for u in unknowns]
        spans = pairwise(accumulate(widths, initial=0))
        return cls(
            xp,
            step,
            objective,
            batch,
            tuple(
                start if u.length is None else slice(start, stop)
                for u, (start, stop) in zip(unknowns, spans, strict=True)
            ),
            tuple(
                by_row(value, shape[len(own) :]) if own else value
                for value, shape, own in zip(values, shapes, batches, strict=True)
            ),
            tuple(bool(own) for own in batches),
            by_column(lowers),
            by_column(uppers),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        rows, columns = self.lower.shape
        return rows, columns

    def take(self, rows: Rows) -> Self:
        """Return the systems of the given rows."""
        pairs = zip(self.known, self.varies, strict=True)
        known = tuple(value[rows] if varies else value for value, varies in pairs)
        return replace(self, known=known, lower=self.lower[rows], upper=self.upper[rows])

    def rounded(self, arithmetic: Rung) -> Self:
        """Return the same systems in another arithmetic."""
        xp = cast(DerivedOperations, arithmetic)
        if xp is self.xp:
            return self
        known = tuple(value if type(value) is int else xp.number(value) for value in self.known)
        lower, upper = (xp.exact(xp.number(bound)) for bound in (self.lower, self.upper))
        return replace(self, xp=xp, known=known, lower=lower, upper=upper)

    def step(self, x: Value) -> Value:
        """Return the step at the points `x`."""
        unknowns = [x[:, block] for block in self.blocks]
        with self._context():
            steps = self.step_function(self.xp, *unknowns, *self.known)
        parts = [self.xp.broadcast(s, u.shape) for s, u in zip(steps, unknowns, strict=True)]
        return _side_by_side(self.xp, [s[:, None] if len(s.shape) == 1 else s for s in parts])

    def objective(self, x: Value) -> Value:
        """Return the objective at the points `x`, one value for each row."""
        assert self.objective_function is not None
        unknowns = [x[:, block] for block in self.blocks]
        with self._context():
            return self.objective_function(self.xp, *unknowns, *self.known)

    def _context(self) -> np.errstate:
        return np.errstate(all="ignore") if self.xp is FLOATS else trapping()

    def scatter(self, whole: Value, rows: Rows, part: Value) -> Value:
        """Return `whole` with the given rows, which must ascend, replaced by those of `part`."""
        count = whole.shape[0]
        if rows.size in (0, count):
            return part if rows.size else whole
        source = np.full(count, -1)
        source[rows] = np.arange(rows.size)
        return self.xp.where((source >= 0)[:, None], part[source], whole)

    def unflatten(self, x: Value) -> tuple[Value, ...]:
        """Split points into the unknowns, with their batch axes."""
        return tuple(
            self.xp.rearrange(x[:, block], lambda a: a.reshape(self.batch + a.shape[1:])[()])
            for block in self.blocks
        )
