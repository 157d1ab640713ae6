"""Newton's iteration inside a compiled loop. What it leaves unknown is solved on arrays."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.balls.arithmetic import BALLS
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Rung, Value
from expfam_runtime.compiler.control import repeat
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.solvers import newton
from expfam_runtime.solvers.iteration import noise
from expfam_runtime.solvers.problem import Known, Step, Unknown

Lengths = tuple[int | None, ...]

# Each system is a loop of its own, which takes some 20 ms to compile.
_MOST_SYSTEMS = 8


def _scalars(value: Any) -> Any:
    """A vector or a matrix as nested tuples, since a loop's arguments are scalars."""
    return tuple(_scalars(value[i]) for i in range(len(value))) if np.ndim(value) else value


def _array(scalars: Any) -> Any:
    return np.stack([_array(part) for part in scalars]) if type(scalars) is tuple else scalars


def _unknowns(x: Value, lengths: Lengths) -> list[Value]:
    spans = pairwise(accumulate((n or 1 for n in lengths), initial=0))
    return [x[a] if n is None else x[a:b] for n, (a, b) in zip(lengths, spans, strict=True)]


def _step(xp: Rung, step: Step, lengths: Lengths, x: Value, known: Sequence[Value]) -> Value:
    steps = zip(step(xp, *_unknowns(x, lengths), *known), lengths, strict=True)
    vectors = [xp.broadcast(s, (n or 1,)) for s, n in steps]
    return xp.stack([vector[i] for vector in vectors for i in range(vector.shape[0])], -1)


@cache
def _turn(step: Step, lengths: Lengths) -> Callable[..., Any]:
    def turn(state: Any, lower: Any, upper: Any, known: Any) -> Any:
        x, last = _array(state[:-1]), state[-1]
        s = _step(FLOATS, step, lengths, x, [_array(value) for value in known])
        x, size, going = newton.advance(x, s, _array(lower), _array(upper), last)
        return (*_scalars(x), size), going

    return turn


def _one_by_one(
    xp: Rung, step: Step, unknowns: Sequence[Unknown], known: Sequence[Known], depth: int
) -> tuple[Value, ...]:
    """Solve the separate systems along the first of `depth` axes that lie before their own."""

    def picked(value: Value, rank: int, i: int) -> Known:
        has_axis = len(getattr(value, "shape", ())) - rank == depth
        return Known(value[min(i, value.shape[0] - 1)] if has_axis else value, rank)

    count = max(v.shape[0] for v, rank in known if len(getattr(v, "shape", ())) - rank == depth)
    if count * depth > _MOST_SYSTEMS:
        raise UntraceableError("too many systems for one loop")
    roots = [solve(xp, step, unknowns, [picked(*k, i) for k in known]) for i in range(count)]
    return tuple(xp.stack(parts, 0) for parts in zip(*roots, strict=True))


def solve(
    xp: Rung, step: Step, unknowns: Sequence[Unknown], known: Sequence[Known]
) -> tuple[Value, ...]:
    """Iterate in plain floats, and then verify the root by a step or two in `xp`."""
    if depth := max(len(getattr(value, "shape", ())) - rank for value, rank in known):
        return _one_by_one(xp, step, unknowns, known, depth)
    lengths = tuple(unknown.length for unknown in unknowns)
    bounds = [
        (
            -math.inf if low is None else FLOATS.number(low),
            math.inf if high is None else FLOATS.number(high),
        )
        for low, high, length in unknowns
        for _ in range(length or 1)
    ]
    lower, upper = zip(*bounds, strict=True)
    values = [value if type(value) is int else xp.number(value) for value, _ in known]
    floats = [v if type(v) is int else _scalars(FLOATS.number(v)) for v in values]
    start = (*map(newton.start, lower, upper), math.inf)
    *points, size = repeat(_turn(step, lengths), start, (lower, upper, floats), newton.MOST_STEPS)
    point, converged = np.stack(points), size < newton.CONVERGED
    if xp is FLOATS:
        return tuple(_unknowns(np.where(converged, point, np.nan), lengths))

    x, shrunk = xp.number(point), np.zeros(())
    if xp is not BALLS:
        first = _step(xp, step, lengths, x, values)
        # The next step is of the order of this one's square, unless rounding is all that is left.
        x, shrunk = xp.exact(x + first), newton.ARRIVAL * abs(xp.midpoint(first))
    s = _step(xp, step, lengths, x, values)
    move, radius = abs(xp.midpoint(s)), xp.radius(s)
    gap = np.minimum(point - _array(lower), _array(upper) - point)
    allowed = noise(xp.unit, point, radius) + shrunk
    near = allowed < newton.ARRIVAL * np.where(gap < math.inf, gap, abs(point))
    verified = converged & ((move <= allowed) & near).all(-1)
    # A NaN would stay certain however it was widened, and so pass for "there is no root".
    root = xp.where(verified, x + s, 0)
    return tuple(_unknowns(xp.widen(root, np.where(verified, move, math.inf)), lengths))
