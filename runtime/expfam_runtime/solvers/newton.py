"""Newton's iteration in plain floats, with no safeguard beyond staying inside the bounds.

It settles ordinary problems in a few steps. The root is unique, so wherever it converges is right,
and whatever it does not settle is left to the safeguarded iteration.

A step is taken relative to the gap between the unknown and its bound. Growth that all the unknowns
share is taken in the reciprocal of the gap, in which the equation for a concentration is nearly
linear; the rest is taken in a way that cannot cross the bound.
"""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.solvers.problem import Problem

# Convergence is quadratic, so the point after a relative step this small is right to rounding.
CONVERGED = 1e-8
# A relative step this small, and no smaller than the last, is rounding noise.
_NOISE = 1e-3
# Shared growth multiplies the gaps by 1/(1 - step), so by at most 20 at a time.
MOST_GROWTH = 0.95
MOST_STEPS = 40
#: What converged in floats counts as reached by a step of this relative size, so it is verified
#: if the step in `xp` agrees with the floats to well within their tolerance times 100.
ARRIVAL = 100 * CONVERGED


def start(lower: Any, upper: Any) -> Any:
    """Return a first guess, clear of 0, 1/2 and 1, where removable singularities tend to lie."""
    no_lower, no_upper = (isinstance(b, float) and math.isinf(b) for b in (lower, upper))
    if no_upper:
        return 0.3 if no_lower else lower + 1.3 * (1 + abs(lower))
    return -start(-upper, math.inf) if no_lower else 0.6 * lower + 0.4 * upper


def starts(problem: Problem) -> Array:
    """Return the first guess for every row and column."""
    lower, upper = problem.xp.midpoint(problem.lower), problem.xp.midpoint(problem.upper)
    if (lower == lower[:1]).all() and (upper == upper[:1]).all():
        lower, upper = lower[:1], upper[:1]
    return np.broadcast_to(np.frompyfunc(start, 2, 1)(lower, upper), problem.shape).astype(float)


def _factor(u: Any, shared: Any) -> Any:
    """Return what a relative step multiplies a gap by; it is 1 + u to first order."""
    u = u - shared
    size = abs(u)
    return (size + u + 2) / ((size - u + 2) * (1 - shared))


def change(s: Any, below: Any, above: Any, shared: Any) -> Any:
    """Return the change that multiplies the gap to one bound, or the odds between two."""
    unbounded = below + above == 0  # Such a step is not used, but must not divide by zero.
    away = 2 * (below > 0) - 1  # the direction in which that gap grows
    factor = _factor(away * s * (below + above), shared)
    return away * (factor - 1) / (below + above * (1 + (below > 0) * (factor - 1)) + unbounded)


def advance(x: Any, s: Any, lower: Any, upper: Any, last: Any) -> tuple[Any, Any, Any]:
    """Take the step `s` from `x`. Also return its relative size, and whether to take another."""
    below, above = 1 / (x - lower), 1 / (upper - x)
    near = below + above
    growth = np.where(below * above == 0, s * (below - above), 0)
    shared = np.clip(growth.min(axis=-1, keepdims=True), 0, MOST_GROWTH)
    size = np.abs(np.where(near > 0, s * near, s / x)).max(axis=-1)
    x = x + np.where(near > 0, change(s, below, above, shared), s)
    return x, size, (size >= CONVERGED) & ((size < last) | (size > _NOISE))


def solve_arrays(problem: Problem, points: Array | None = None) -> tuple[Array, Mask]:
    """Iterate on a problem in floats; return the last points, and which rows converged."""
    points = starts(problem) if points is None else points
    converged = np.zeros(len(points), dtype=bool)
    active, x, last = np.arange(len(points)), points, np.inf
    for _ in range(MOST_STEPS):
        x, size, going = advance(x, problem.step(x), problem.lower, problem.upper, last)
        if not going.all():
            points[active], converged[active] = x, size < CONVERGED
            kept = np.flatnonzero(going)
            active, x, size, problem = active[kept], x[kept], size[kept], problem.take(kept)
        if not active.size:
            break
        last = size
    points[active] = x
    return points, converged
