"""The safeguarded iteration, in an arithmetic that carries error bounds.

A small step alone proves nothing: on a tail such as exp(-x) it is small beside x, with no root in
sight. So an estimate counts only after a short move along the step has at least halved the step.
Halving at every move leaves an error below the last step, which is therefore added to the radius.
"""

from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Value
from expfam_runtime.solvers.ascent import Ascent
from expfam_runtime.solvers.bracket import Bracket
from expfam_runtime.solvers.chart import Chart
from expfam_runtime.solvers.problem import Problem

# Within this relative distance the equations are taken to be linear; wider radii mean nothing.
LINEAR = 1e-3
# Without leaps, each step gains a factor of about e, and 1e100 is 230 of those away.
_MOST_STEPS = 300
# A point that is within noise of the root by luck is pushed off by this many times the noise, to
# see the step bring it back.
_PUSH = 16
_MOST_PUSHES = 3
#: A step of 2**-SIDESTEP_BITS off a removable singularity is below the smallest float. A second
#: derivative there cancels up to POWERS_LOST powers of it.
SIDESTEP_BITS, POWERS_LOST = 1100, 3
# Beside such a singularity a step can triple the digits, so the last that floats see is this short.
_LAST_STEP = 2.0 ** -(SIDESTEP_BITS // 4)


class Outcome(NamedTuple):
    """The roots with their radii, which rows have one, and the last usable point of each row."""

    roots: Value
    solved: Mask
    reached: Value


def noise(unit: float, x: Value, radius: Value) -> Value:
    """Return the size of step that rounding alone can cause, at a point within 2 ulps of a root."""
    return 2 * radius + 4 * unit * abs(x)


def iterate(problem: Problem, x: Value, arrival: Array) -> Outcome:
    """Iterate from `x`, which was reached by following steps of relative size `arrival` (or 0)."""
    xp, (count, columns) = problem.xp, problem.shape
    roots, reached = xp.widen(x, np.inf), x
    narrowest = np.full(count, np.inf)
    pushes = np.zeros(count, dtype=int)
    guard = Bracket(count) if columns == 1 else Ascent(x)
    rows = np.arange(count)
    for _ in range(_MOST_STEPS):
        chart, step = Chart(problem, x), problem.step(x)
        size, radius = np.abs(xp.midpoint(step)), xp.radius(step)
        floor = noise(xp.unit, xp.midpoint(x), radius)
        # An unbounded unknown whose root is 0 has only its noise for a scale.
        scale = np.abs(chart.slope)
        scale = np.where(chart.free, np.maximum(scale, np.minimum(floor / LINEAR**2, 1)), scale)
        if _can_sidestep(problem):  # Steps that land on a singular 0 never get down to noise.
            landing = np.abs(xp.midpoint(x + step)) <= LINEAR * scale
            scale = np.where(chart.free & landing, np.maximum(scale, 1), scale)
        scale = np.maximum(scale, np.finfo(np.float64).tiny)
        length, doubt = (size / scale).max(axis=1), (radius / scale).max(axis=1)
        finite = np.isfinite(size).all(axis=1)
        usable = chart.inside & finite & (doubt < np.maximum(length / 2, LINEAR))

        width = length + doubt
        verified = usable & (width < np.minimum(arrival / 2, LINEAR)) & (arrival < 100 * LINEAR)
        better = np.flatnonzero(verified & (width < narrowest[rows]))
        if better.size:
            # Each unknown's error can come from the steps of all the others.
            error = step if columns == 1 else size + length[:, None] ** 2 * scale
            roots = problem.scatter(roots, rows[better], xp.widen(x + step, error)[better])
            narrowest[rows[better]] = width[better]
        still = usable & np.all(size <= floor, axis=1)
        done = still & np.isfinite(narrowest[rows])
        kept = np.flatnonzero(usable)
        reached = problem.scatter(reached, rows[kept], x[kept])
        if done.all():
            break

        ahead, follows, hopeless = guard.advance(problem, rows, chart, step, usable)
        arrival = np.where(follows, length, 0)
        if still.any():
            push = _PUSH * (floor / scale).max(axis=1, keepdims=True) * scale
            ahead = xp.where(still[:, None], xp.exact(x + push), ahead)
            arrival[still] = 0
            pushes[rows] += still
            guard.forget(rows[still])
            hopeless = np.where(still, pushes[rows] > _MOST_PUSHES, hopeless)
        going = np.flatnonzero(~done & ~hopeless)
        if not going.size:
            break
        x = ahead
        if going.size < rows.size:
            rows, x, arrival, problem = rows[going], x[going], arrival[going], problem.take(going)
    return Outcome(roots, np.isfinite(narrowest), reached)


def _can_sidestep(problem: Problem) -> bool:
    return problem.xp.bits > POWERS_LOST * SIDESTEP_BITS


def sidestepped(problem: Problem, roots: Value) -> Value:
    """Replace each root that encloses a removable singularity by an exact point just beside it.

    At any precision a formula such as expm1(x)/x is unknown over a ball about 0.
    """
    xp = problem.xp
    if not _can_sidestep(problem):
        return roots
    size, radius = np.abs(xp.midpoint(roots)), xp.radius(roots)
    narrow = (radius < _LAST_STEP * (1 + size)).all(axis=1)
    if not narrow.any():
        return roots
    singular = narrow & (xp.radius(problem.step(roots)) == np.inf).any(axis=1)
    # Each unknown moves at a rate of its own, so that equal ones part.
    shift = xp.number(np.sqrt(2 + np.arange(size.shape[1]))) / xp.number(2**SIDESTEP_BITS)
    beside = xp.where(size <= radius, shift, roots * (1 + shift))
    return xp.where(singular[:, None], xp.exact(beside), roots)
