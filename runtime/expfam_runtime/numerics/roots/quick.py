"""Newton's iteration in plain floats, with no safeguard beyond staying inside the bounds.

It settles ordinary problems in a few steps. The root is unique, so wherever it converges is right,
and whatever it does not settle is left to the safeguarded iteration.

A step is taken relative to the gap between the unknown and its bound. Growth that all the unknowns
share is taken in the reciprocal of the gap, in which the equation for a concentration is nearly
linear; the rest is taken in a way that cannot cross the bound.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from expfam_runtime.numerics.arithmetic import Array, Mask
from expfam_runtime.numerics.floats import SCALARS
from expfam_runtime.numerics.roots.problem import Problem, Step

# Convergence is quadratic, so the point after a relative step this small is right to rounding.
CONVERGED = 1e-8
# A relative step this small, and no smaller than the last, is rounding noise.
_NOISE = 1e-3
# Shared growth multiplies the gaps by 1/(1 - step), so by at most 20 at a time.
_MOST_GROWTH = 0.95
_MOST_STEPS = 40


def start(lower: float, upper: float) -> float:
    """Return a first guess, clear of 0, 1/2 and 1, where removable singularities tend to lie."""
    if upper == math.inf:
        return 0.3 if lower == -math.inf else lower + 1.3 * (1 + abs(lower))
    return -start(-upper, math.inf) if lower == -math.inf else 0.6 * lower + 0.4 * upper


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


def solve_scalars(
    step: Step, lowers: Sequence[float], uppers: Sequence[float], known: Sequence[float]
) -> list[float] | None:
    """Solve one system of scalars on Python floats; return None unless it converges."""
    try:
        if len(lowers) == 1 and lowers[0] > -math.inf and uppers[0] == math.inf:
            return _solve_above(step, lowers[0], known)
        return _solve_within(step, lowers, uppers, known)
    except (ArithmeticError, ValueError, TypeError):  # floats raise where arrays give inf or NaN
        return None


def _solve_above(step: Step, lower: float, known: Sequence[float]) -> list[float] | None:
    """The commonest case of `_solve_within`, in which its lists would cost more than the step."""
    gap = start(lower, math.inf) - lower
    for _ in range(_MOST_STEPS):
        u = step(SCALARS, lower + gap, *known)[0] / gap
        gap *= 1 / (1 - u) if u < _MOST_GROWTH else _factor(u, _MOST_GROWTH)
        if abs(u) < CONVERGED:
            return [lower + gap]
    return None


def _solve_within(
    step: Step, lowers: Sequence[float], uppers: Sequence[float], known: Sequence[float]
) -> list[float] | None:
    x = list(map(start, lowers, uppers))
    for _ in range(_MOST_STEPS):
        steps = step(SCALARS, *x, *known)
        # The reciprocal gaps to the two bounds; 0 for a bound that is absent.
        nearness = [(1 / (v - a), 1 / (b - v)) for v, a, b in zip(x, lowers, uppers, strict=True)]
        growth = [s * (a - b) * (not a * b) for s, (a, b) in zip(steps, nearness, strict=True)]
        shared = min(max(min(growth), 0.0), _MOST_GROWTH)
        converged = True
        for i, (below, above) in enumerate(nearness):
            s, near = steps[i], below + above
            converged = converged and abs(s) * (near or 1 / abs(x[i])) < CONVERGED
            x[i] += _change(s, below, above, shared) if near else s
        if converged:
            return x
    return None


def _change(s: Any, below: Any, above: Any, shared: Any) -> Any:
    """Return the change that multiplies the gap to one bound, or the odds between two."""
    away = 2 * (below > 0) - 1  # the direction in which that gap grows
    factor = _factor(away * s * (below + above), shared)
    return away * (factor - 1) / (below + above * (1 + (below > 0) * (factor - 1)))


def solve_arrays(problem: Problem, points: Array | None = None) -> tuple[Array, Mask]:
    """Iterate on a problem in floats; return the last points, and which rows converged."""
    points = starts(problem) if points is None else points
    converged = np.zeros(len(points), dtype=bool)
    active, x, last = np.arange(len(points)), points, np.inf
    for _ in range(_MOST_STEPS):
        s = problem.step(x)
        below, above = 1 / (x - problem.lower), 1 / (problem.upper - x)
        near = below + above
        growth = np.where(below * above == 0, s * (below - above), 0)
        shared = np.clip(growth.min(axis=1, keepdims=True), 0, _MOST_GROWTH)
        size = np.abs(np.where(near > 0, s * near, s / x)).max(axis=1)
        x = x + np.where(near > 0, _change(s, below, above, shared), s)
        going = (size >= CONVERGED) & ((size < last) | (size > _NOISE))
        if not going.all():
            points[active], converged[active] = x, size < CONVERGED
            kept = np.flatnonzero(going)
            active, x, size, problem = active[kept], x[kept], size[kept], problem.take(kept)
        if not active.size:
            break
        last = size
    points[active] = x
    return points, converged
