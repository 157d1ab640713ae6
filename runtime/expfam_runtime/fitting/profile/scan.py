"""Find the highest peaks on a whole line of one coordinate, by a grid that is refined."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.fitting.profile.likelihood import Likelihood
from expfam_runtime.solvers.chart import REACH

#: Heights this close count as equal. A likelihood ratio could not tell them apart in 1e12 rows.
FLAT = 1e-12
# Steps of 0.36 among ordinary values, which grow in proportion to the distance from those.
_GRID = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(REACH))
_SPLIT = np.arange(1, 8) / 8
# A peak is resolved when its neighbours are this near and this little lower: a parabola then fits.
_NEAR, _GENTLE = 0.25, 0.1
# On a coarse grid, a place this far below the top may still lie beside a higher peak.
_RIVAL, _MOST_RIVALS = 1, 4


class Peak(NamedTuple):
    """A place higher than its neighbours, and the index of the rung that was needed to see it.

    `curvature` is 0 on a plateau. `slope` is then 1 or -1 if the likelihood rises to the end of
    the line in that direction, and 0 if it is level or unknown. `height` is inf if it never levels.
    """

    place: float
    height: float
    rung: int
    curvature: float
    slope: int = 0


def scan(likelihood: Likelihood, point: Array, axis: int, landmarks: Array) -> list[Peak]:
    """The highest peak along one axis through a point, then any that are nearly as high.

    The lowest precision that shows the shape is used. An unknown without bounds is also tried at
    the landmarks. An end at which the likelihood is unbounded counts only if there is no peak.
    """
    # An unbounded unknown is its own coordinate, so the grid is in the asinh of it.
    free = likelihood.coordinates.is_free()[axis]
    stretch = np.sinh if free else np.positive
    extra = np.setdiff1d(np.arcsinh(landmarks), _GRID) if free else np.zeros(0)
    for rung in range(len(likelihood.rungs)):

        def measure(places: Array, rung: int = rung) -> Array:
            points = np.tile(point, (len(places), 1))
            points[:, axis] = stretch(places)
            level, rise, doubt = likelihood(points, rung)
            with np.errstate(all="ignore"):
                heights = level + rise
                doubt = doubt + UNIT * abs(np.where(heights > -np.inf, heights, 0))
                return np.array([places, heights - doubt, heights + doubt])

        if peaks := _peaks(_resolved(measure, extra), stretch, point[axis], rung):
            return peaks
    return [Peak(point[axis], -np.inf, 0, 0.0)]


def _resolved(measure: Callable[[Array], Array], extra: Array) -> Array:
    """A table of places, with a floor and a ceiling on each height, that is fine at the peaks."""
    whole = measure(np.append(_GRID, extra))
    unbounded = [_is_unbounded(whole[:, : len(_GRID)][:, ::step]) for step in (1, -1)]
    while True:
        table = whole = whole[:, whole[0].argsort()]
        for step in compress((1, -1), unbounded):
            table = _past_the_valley(table[:, ::step])[:, ::step]
        best = table[1].max()
        if best == -np.inf:
            return table
        first, last = _top(table)
        # The peak can hide beside the top, or between a pair that happens to be level.
        gaps = [first - 1, last] + [first] * (last == first + 1)
        gaps = [i for i in gaps if 0 <= i < table.shape[1] - 1 and _is_coarse(table, i, best)]
        for i in _lesser_peaks(table):
            gaps += [j for j in (i - 1, i) if _is_coarse(table, j, table[1, i])]
        starts = table[0, gaps + _sloping(table, best)]
        if any(unbounded):
            starts = np.append(starts, _bending(whole))
        if not len(starts):
            return table
        i = whole[0].searchsorted(np.unique(starts))
        places = whole[0, i, None] + (whole[0, i + 1] - whole[0, i])[:, None] * _SPLIT
        whole = np.concatenate([whole, measure(places.ravel())], axis=1)


def _is_unbounded(table: Array) -> bool:
    """Whether the heights rise without limit towards the start of the grid.

    The grid is geometric there, so even a logarithm rises as much in each step as in the last.
    """
    _, floor, ceiling = table[:, np.isfinite(table[1:]).all(axis=0)]
    if len(floor) < 3:
        return False
    return bool(floor[0] - ceiling[1] > max(0.9 * (ceiling[1] - floor[2]), FLAT))


def _past_the_valley(table: Array) -> Array:
    """The table from where the heights first turn upwards; all of it, if they never do."""
    _, floor, ceiling = table
    turns = np.flatnonzero(floor > np.minimum.accumulate(ceiling) + FLAT)
    return table[:, ceiling[: turns[0]].argmin() :] if len(turns) else table


@np.errstate(all="ignore")
def _bending(table: Array) -> Array:
    """The starts of wide gaps where the slope changes. A low peak can hide on a long slope."""
    u, floor, ceiling = table
    width = np.diff(u)
    slope, doubt = np.diff(floor) / width, (ceiling - floor)[:-1] + (ceiling - floor)[1:]
    steps = abs(np.diff(slope, prepend=np.nan, append=np.nan))
    change = np.fmax(steps[:-1], steps[1:])
    # Slopes that differ by less than half their size do not change sign.
    hiding = (2 * change > abs(slope)) & (change * width > 1e-6 + doubt) & (width > _NEAR / 2)
    return np.asarray(u[:-1][hiding & np.isfinite(slope)])


def _top(table: Array) -> tuple[int, int]:
    """The first and the last place that may be the highest."""
    top = np.flatnonzero(table[1] >= table[1].max() - FLAT)
    return int(top[0]), int(top[-1])


def _lesser_peaks(table: Array) -> list[int]:
    """The few highest other places that are surely above both neighbours, and near the top."""
    _, floor, ceiling = table
    best, middle = floor.max(), floor[1:-1]
    above = middle > np.maximum(ceiling[:-2], ceiling[2:]) + FLAT
    found = 1 + np.flatnonzero(above & (middle > best - _RIVAL) & (middle < best - FLAT))
    return [int(i) for i in found[np.argsort(-floor[found])][:_MOST_RIVALS]]


def _peaks(table: Array, stretch: Callable[[Any], Any], here: float, rung: int) -> list[Peak]:
    """The peaks of a resolved table, the highest first; none if its precision is too low."""
    u, floor, ceiling = table
    best = floor.max()
    if best == -np.inf:
        return []
    first, last = _top(table)
    top = np.flatnonzero(floor >= best - FLAT)

    def vertex(*near: int) -> Peak:
        return _vertex(stretch(u[[*near]]), floor[[*near]] / 2 + ceiling[[*near]] / 2, rung)

    others = [vertex(i - 1, i, i + 1) for i in _lesser_peaks(table)]
    if all(0 <= i < len(u) and ceiling[i] < best for i in (first - 1, last + 1)):
        known = np.flatnonzero(np.isfinite(floor))
        ends = [Peak(stretch(u[i]), floor[i], rung, 0.0) for i in known[[0, -1]]]
        ends = [end for end in ends if end.height > best - _GENTLE]
        return [vertex(first - 1, top[len(top) // 2], last + 1), *others, *ends]
    if len(top) < 3 and first > 0 and last < len(u) - 1:
        return []
    # A plateau lies on the side away from the heights that are surely lower.
    slope = int((ceiling[:first] < best).any()) - int((ceiling[last + 1 :] < best).any())
    place = stretch(u[first if slope > 0 else last]) if slope else here
    return [Peak(place, best if len(top) > 1 else np.inf, rung, 0.0, slope), *others]


def _is_coarse(table: Array, i: int, best: float) -> bool:
    u, _, ceiling = table[:, i : i + 2]
    width = u[1] - u[0]
    steep = ceiling.min() < best - _GENTLE
    return bool(width > _NEAR or (steep and width > 16 * np.spacing(abs(u).max())))


def _sloping(table: Array, best: float) -> list[int]:
    """Wide gaps a little below the top, in which a second and higher peak could hide."""
    u, floor, ceiling = table
    higher, lower = np.maximum(floor[1:], floor[:-1]), np.minimum(ceiling[1:], ceiling[:-1])
    width = u[1:] - u[:-1]
    # Where the slope is less than this, the heights only trail off into a plateau.
    sloping = higher > lower + 0.01 * width
    return [int(i) for i in np.flatnonzero((higher > best - _RIVAL) & sloping & (width > 1))]


def _vertex(u: Array, heights: Array, rung: int) -> Peak:
    """The top of the parabola through three points, of which the middle one is the highest."""
    (a, b, c), (fa, fb, fc) = u.tolist(), heights.tolist()
    left, right = (fb - fa) / (b - a), (fc - fb) / (c - b)
    curvature = 2 * (left - right) / (c - a)
    if not 0 < curvature < np.inf:
        return Peak(b, fb, rung, min(max(1 / (c - a) / (c - a), 1e-300), 1e300))
    return Peak(min(max((a + b) / 2 + left / curvature, a), c), fb, rung, curvature)
