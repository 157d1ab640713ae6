"""Roots of equations, differentiated implicitly.

The iteration carries no derivative. Two more of Newton's steps from its result do: each doubles the
number of derivatives that are exact, so the first three are.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.solvers import Known, Unknown, newton

# Twice what the plain iteration is allowed, since no other solver follows this one.
_MOST_STEPS = 2 * newton.MOST_STEPS
# A relative step below this that has stopped shrinking is rounding noise.
_NOISE = 1e-2


def with_derivatives(xp: Any, root: Value, step: Callable[[Value], Value]) -> Value:
    """Give a root that has no derivatives those of the equation that `step` solves."""
    for _ in range(2):
        change = step(root)
        root = root + (change - xp.detach(change))
    return root


def iterate(
    xp: Any,
    start: Value,
    evaluate: Callable[[Value], tuple[Value, Value]],
    advance: Callable[[Value, Value], tuple[Value, Value]],
) -> Value:
    """Follow Newton's steps along the last axis, and shorten those that lower an objective.

    `evaluate(x)` gives the step and the objective. `advance(x, step)` gives the next point, and the
    relative size of the move. The result is NaN where the iteration does not converge.
    """
    ops, converged = xp.ops, math.sqrt(xp.eps)

    def turn(state: tuple[Value, ...]) -> tuple[tuple[Value, ...], Value]:
        x, step, height, share, last, going = state
        trial = advance(x, step * share[..., None])[0]
        new_step, new_height = evaluate(trial)
        size = advance(trial, new_step)[1]
        # Close to the root, the objective's gain is lost in its rounding.
        better = (new_height >= height) | (size < ops.clip(last, None, _NOISE))
        taken = going & better & ops.isfinite(size)
        done = taken & ((last < converged) | ((size >= last) & (last < _NOISE)))
        going = going & ~done & (share > xp.eps)
        return (
            ops.where(taken[..., None], trial, x),
            ops.where(taken[..., None], new_step, step),
            ops.where(taken, new_height, height),
            ops.where(taken, ops.clip(4 * share, None, 1), share / 4),
            ops.where(taken, size, last),
            going,
        ), going

    step, height = evaluate(start)
    size = advance(start, step)[1]
    state = (start, step, height, ops.ones_like(size), size, ops.isfinite(size))
    x, *_, last, _ = xp.repeat(turn, state, _MOST_STEPS)
    return ops.where((last < _NOISE)[..., None], x, math.nan)


def solve(
    xp: Any,
    step: Callable[..., Sequence[Value]],
    unknowns: Sequence[Unknown],
    known: Sequence[Known],
    objective: Callable[..., Value] | None = None,
) -> tuple[Value, ...]:
    """Return the root that `solvers.solve` describes, or NaN."""
    ops = xp.ops
    values = [value if type(value) is int else xp.number(value) for value, _ in known]
    held = [value if type(value) is int else xp.detach(value) for value in values]
    shapes = [getattr(value, "shape", ()) for value in values]
    batch = xp.broadcast_shapes(
        *(shape[: len(shape) - rank] for shape, (_, rank) in zip(shapes, known, strict=True)),
        *(getattr(bound, "shape", ()) for unknown in unknowns for bound in unknown[:2]),
    )
    spans = list(pairwise(accumulate((u.length or 1 for u in unknowns), initial=0)))

    def packed(parts: Sequence[Value]) -> Value:
        pairs = zip(map(xp.number, parts), unknowns, strict=True)
        vectors = [(part if u.length else part[..., None], u.length or 1) for part, u in pairs]
        return xp.joined([xp.broadcast(vector, (*batch, n)) for vector, n in vectors])

    def unpacked(x: Value) -> tuple[Value, ...]:
        pairs = zip(unknowns, spans, strict=True)
        return tuple(x[..., a:b] if u.length else x[..., a] for u, (a, b) in pairs)

    def spread(scalars: Sequence[Value]) -> Value:
        pairs = zip(map(xp.midpoint, scalars), unknowns, strict=True)
        return packed([scalar[..., None] if u.length else scalar for scalar, u in pairs])

    lowers = [-math.inf if u.lower is None else u.lower for u in unknowns]
    uppers = [math.inf if u.upper is None else u.upper for u in unknowns]
    lower, upper = spread(lowers), spread(uppers)

    def evaluate(x: Value) -> tuple[Value, Value]:
        height = 0 if objective is None else objective(xp, *unpacked(x), *held)
        return packed(step(xp, *unpacked(x), *held)), xp.broadcast(height, batch)

    def advance(x: Value, s: Value) -> tuple[Value, Value]:
        below, above = 1 / (x - lower), 1 / (upper - x)
        near = below + above
        growth = ops.where(below * above == 0, s * (below - above), 0)
        shared = ops.clip(ops.amin(growth, -1, keepdims=True), 0, newton.MOST_GROWTH)
        # An unbounded unknown may have its root at 0, where no step is relatively small.
        size = abs(ops.where(near > 0, s * near, s / (abs(x) + 1)))
        return x + ops.where(near > 0, newton.change(s, below, above, shared), s), ops.amax(
            size, -1
        )

    root = iterate(xp, spread(list(map(newton.start, lowers, uppers))), evaluate, advance)
    return unpacked(with_derivatives(xp, root, lambda x: packed(step(xp, *unpacked(x), *values))))
