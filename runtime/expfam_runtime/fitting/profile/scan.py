"""Find the highest place on a whole line of one coordinate, by a grid that is refined."""

from typing import NamedTuple

import numpy as np

from expfam_runtime.fitting.profile.likelihood import Likelihood
from expfam_runtime.numerics import Array
from expfam_runtime.numerics.bounded import UNIT
from expfam_runtime.numerics.roots.chart import REACH

#: Heights this close count as equal. A likelihood ratio could not tell them apart in 1e12 rows.
FLAT = 1e-12
# Steps of 0.36 among ordinary values, which grow in proportion to the distance from those.
_GRID = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(REACH))
_SPLIT = np.arange(1, 8) / 8
# A peak is resolved when its neighbours are this near and this little lower: a parabola then fits.
_NEAR, _GENTLE = 0.25, 0.1


class Summit(NamedTuple):
    """The highest place found, and the index of the rung that was needed to see it.

    `curvature` is that of a peak. It is 0 if there is none; `slope` is then 1 or -1 if the
    likelihood rises to the end of the line in that direction, and 0 if it is level or unknown.
    """

    place: float
    rung: int
    curvature: float
    slope: int = 0


def scan(likelihood: Likelihood, point: Array, axis: int) -> Summit:
    """Look along one axis through a point, in the lowest precision that shows the shape."""
    for rung in range(len(likelihood.rungs)):
        summit = _scan(likelihood, point, axis, rung)
        if summit is not None:
            return summit
    return Summit(point[axis], 0, 0.0)


def _scan(likelihood: Likelihood, point: Array, axis: int, rung: int) -> Summit | None:
    # An unbounded unknown is its own coordinate, so the grid is in the asinh of it.
    stretch = np.sinh if likelihood.coordinates.is_free()[axis] else np.positive
    table, places = np.empty((3, 0)), _GRID
    while len(places):
        points = np.tile(point, (len(places), 1))
        points[:, axis] = stretch(places)
        level, rise, doubt = likelihood(points, rung)
        with np.errstate(all="ignore"):
            heights = level + rise
            doubt = doubt + UNIT * abs(np.where(heights > -np.inf, heights, 0))
            table = np.concatenate([table, [places, heights - doubt, heights + doubt]], axis=1)
        table = table[:, table[0].argsort()]
        u, floor, ceiling = table
        best = floor.max()
        if best == -np.inf:
            return None
        top = np.flatnonzero(floor >= best - FLAT)
        first, last = int(top[0]), int(top[-1])
        # The peak can hide beside the top, or between a pair that happens to be level.
        gaps = [first - 1, last] + [first] * (last == first + 1)
        gaps = [i for i in gaps if 0 <= i < len(u) - 1 and _is_coarse(table, i, best)]
        gaps = sorted({*gaps, *_rivals(table, best)})
        places = np.ravel([u[i] + (u[i + 1] - u[i]) * _SPLIT for i in gaps])

    if all(0 <= i < len(u) and ceiling[i] < best for i in (first - 1, last + 1)):
        near = [first - 1, top[len(top) // 2], last + 1]
        return _vertex(stretch(u[near]), floor[near] / 2 + ceiling[near] / 2, rung)
    if len(top) < 3 and first > 0 and last < len(u) - 1:
        return None
    # A plateau lies on the side away from the heights that are surely lower.
    slope = int((ceiling[:first] < best).any()) - int((ceiling[last + 1 :] < best).any())
    place = stretch(u[first if slope > 0 else last]) if slope else point[axis]
    return Summit(place, rung, 0.0, slope)


def _is_coarse(table: Array, i: int, best: float) -> bool:
    u, _, ceiling = table[:, i : i + 2]
    width = u[1] - u[0]
    steep = ceiling.min() < best - _GENTLE
    return bool(width > _NEAR or (steep and width > 16 * np.spacing(abs(u).max())))


def _rivals(table: Array, best: float) -> list[int]:
    """Wide gaps a little below the top, in which a second and higher peak could hide."""
    u, floor, ceiling = table
    higher, lower = np.maximum(floor[1:], floor[:-1]), np.minimum(ceiling[1:], ceiling[:-1])
    width = u[1:] - u[:-1]
    # Where the slope is less than this, the heights only trail off into a plateau.
    sloping = higher > lower + 0.01 * width
    return [int(i) for i in np.flatnonzero((higher > best - 1) & sloping & (width > 1))]


def _vertex(u: Array, heights: Array, rung: int) -> Summit:
    """The top of the parabola through three points, of which the middle one is the highest."""
    (a, b, c), (fa, fb, fc) = u.tolist(), heights.tolist()
    left, right = (fb - fa) / (b - a), (fc - fb) / (c - b)
    curvature = 2 * (left - right) / (c - a)
    if not 0 < curvature < np.inf:
        return Summit(b, rung, min(max(1 / (c - a) / (c - a), 1e-300), 1e300))
    return Summit(min(max((a + b) / 2 + left / curvature, a), c), rung, curvature)
