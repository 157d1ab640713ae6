"""Find where each density's mass is, at any location and scale.

The support is cut into rays, from each finite end or both ways from 0. Along a ray the search is
for the greatest mass per unit of log(distance), which exists even where the density has a pole.
"""

from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.compiler.control import two_sum
from expfam_runtime.univariate.line import Indices, Line

_POINTS = 17
# The grid resolves a peak once the log mass falls by less than this to either neighbour. Beside
# the core of a very heavy tail, which is like 1/|x|, it falls by log(3) or more at every scale.
_RESOLVED = 1.0
# Mass spread over all the floats would still have a log height of -7.3.
_REAL_PEAK = -10.0
# Heights that agree to this relative error may differ only by rounding.
_TIE = 1e-9


class Peak(NamedTuple):
    """A point centre + shift in the bulk of each row, and a length over which little changes."""

    centre: Array
    shift: Array
    width: Array


def find_peak(line: Line) -> Peak:
    """Narrow a grid of distances, eight times in each round, onto the highest point of a ray."""
    below, above = np.isfinite(line.lower), np.isfinite(line.upper)
    rays = np.flatnonzero(np.stack([below | ~above, above | ~below], axis=1))
    rows, downward = np.divmod(rays, 2)
    end = np.where(downward, line.upper[rows], line.lower[rows])
    anchor, direction = np.where(np.isfinite(end), end, 0), 1.0 - 2 * downward
    half = np.minimum(line.upper / 2 - line.lower / 2, 1e300)[rows]
    least, most = (1.0, half + 1) if line.discrete else (np.minimum(1e-300, half / 2), half)
    # Positive floats are in the order of their bits, in which a wide grid is nearly geometric.
    low, high = (np.full(rows.shape, bound).view(np.int64) for bound in (least, most))

    height, (offset, width) = np.full(rows.shape, -np.inf), np.zeros((2, rows.size))
    active, settled = np.arange(rows.size), np.full(len(line), -np.inf)
    while active.size:
        span = (high - low)[active, None]
        stride, steps = np.divmod(span, _POINTS - 1), np.arange(_POINTS)
        grid = low[active, None] + stride[0] * steps + stride[1] * steps // (_POINTS - 1)
        gaps = grid.view(np.float64)
        gaps = np.floor(gaps) if line.discrete else gaps
        offsets = direction[active, None] * (gaps - line.discrete)
        heights = _heights(line, rows[active, None], anchor[active, None], offsets, gaps)
        # Short of a distant peak the heights are flat to rounding, so the last of the best leads.
        top = heights.max(axis=1, keepdims=True)
        best = _POINTS - 1 - np.argmax((heights >= top - _TIE * np.abs(top))[:, ::-1], axis=1)
        each = np.arange(active.size)
        left, right = (each, np.maximum(best - 1, 0)), (each, np.minimum(best + 1, _POINTS - 1))
        low[active], high[active] = grid[left], grid[right]
        height[active], offset[active] = heights[each, best], offsets[each, best]
        bracket = gaps[right] - gaps[left]
        width[active] = np.clip(bracket / 2, np.spacing(gaps[each, best]), gaps[each, best])

        fall = height[active] - np.minimum(heights[left], heights[right])
        resolved = (fall < _RESOLVED) & (_TIE * np.abs(height[active]) < 1)
        resolved &= gaps[right] / 4 < gaps[left]  # A heavy tail is flat over many decades.
        resolved |= (span[:, 0] <= _POINTS) | (line.discrete & (bracket <= 2))
        real = active[resolved & (height[active] > _REAL_PEAK)]
        np.maximum.at(settled, rows[real], height[real])
        active = active[~resolved & (height[active] > settled[rows[active]])]

    order = np.lexsort((-height, rows))
    chosen = order[np.searchsorted(rows, np.arange(len(line)))]
    anchor, offset, width = anchor[chosen], offset[chosen], width[chosen]
    # A law that is wide on one side of 0 may have a shoulder there, too fine to see from afar.
    wide = ~(below | above | line.discrete) & (abs(offset) > 1e3) & (abs(offset) < 64 * width)
    return Peak(*two_sum(anchor, np.where(wide, 0, offset)), np.where(wide, 1, width))


def at_mode(line: Line, peak: Peak) -> Peak:
    """Move the peaks of whole numbers to their modes, where a law such as exp(-|x|) has a corner.

    Points are listed one by one about a peak, and elsewhere the law is taken to be smooth.
    """
    rows, centre = np.arange(len(line))[:, None], peak.centre + peak.shift
    # A peak is found from 0 or from an end, and lies within some widths of the mode.
    stride = np.ceil(np.maximum(16 * peak.width, 1))
    while True:
        x = centre[:, None] + stride[:, None] * np.arange(-8, 9)
        x = np.clip(x, line.lower[:, None], line.upper[:, None])
        centre = x[rows[:, 0], line.log_density(rows, x, np.zeros(1)).argmax(axis=1)]
        if (stride == 1).all():
            return Peak(centre, np.zeros(len(line)), peak.width)
        stride = np.ceil(stride / 8)


def _heights(line: Line, rows: Indices, anchor: Array, offsets: Array, gaps: Array) -> Array:
    """Return log(density * distance), certified only where it might be the greatest of its row."""
    x, error = two_sum(anchor, offsets)
    middle, radius = line.rough_log_density(rows, x)
    middle = middle + np.log(gaps)
    unknown = ~(radius < np.inf) | np.isnan(middle) | (np.abs(error) > 1e-3 * gaps)
    heights = np.where(unknown, -np.inf, middle - radius)
    top = heights.max(axis=1, keepdims=True)
    # Float64 overflows at the far points of the first grid. Only those beside the best can matter.
    beside = np.pad(heights == top, ((0, 0), (1, 1)))
    beside = beside[:, :-2] | beside[:, 2:]
    doubtful = np.where(unknown, beside, (radius > 0.1) & (middle + radius >= top))
    if doubtful.any():
        points = (np.broadcast_to(part, x.shape)[doubtful] for part in (rows, anchor, offsets))
        heights[doubtful] = np.fmax(line.log_density(*points) + np.log(gaps[doubtful]), -np.inf)
    return heights
