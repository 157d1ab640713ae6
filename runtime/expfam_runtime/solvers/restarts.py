"""The last resort for several scalars: plain iterations from many scattered starts.

Where a family is not steep, its means of t are no convex set, and the straight way from a start to
the root can lead out of the family. From some other start it does not.
"""

import numpy as np

from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.solvers import newton
from expfam_runtime.solvers.ascent import merit_of
from expfam_runtime.solvers.problem import Problem

# So many starts cost little more than one, since NumPy's calls outweigh their work.
_STARTS = 512


def restart(problem: Problem) -> tuple[Array, Mask]:
    """Return the best point at which an iteration came to rest, and which rows have one."""
    count = problem.shape[0]
    copies = problem.take(np.repeat(np.arange(count), _STARTS))
    plain = copies.rounded(FLOATS)
    points, converged = newton.solve_arrays(plain, _scattered(plain, count))
    # Rounding can also stop an iteration, far out on a plateau. The merit there is uncertain.
    merits = np.full(len(points), -np.inf)
    if (rested := np.flatnonzero(converged)).size:
        merits[rested] = merit_of(copies.take(rested), problem.xp.number(points[rested]))
    best = np.arange(count) * _STARTS + merits.reshape(count, -1).argmax(axis=1)
    return points[best], merits[best] > -np.inf


def _scattered(copies: Problem, count: int) -> Array:
    """Starts whose unknowns share a scale, as a location and a spread do: mostly near 1."""
    rng, shape = np.random.default_rng(0), (_STARTS, copies.shape[1])
    decades = 6 * rng.uniform(-1, 1, (_STARTS, 1)) ** 3 + rng.uniform(-1.5, 1, shape)
    size, signs = (np.tile(part, (count, 1)) for part in (10**decades, rng.choice([-1, 1], shape)))
    lower, upper = copies.lower, copies.upper
    points: Array = np.select(
        [np.isfinite(upper - lower), np.isfinite(lower), np.isfinite(upper)],
        [(lower + upper * size) / (1 + size), lower + size, upper - size],
        signs * size,
    )
    return points
