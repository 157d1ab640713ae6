"""Find where a member's mass lies, whatever its location, scale and tails.

Each axis is the image of the whole line under a map that reaches far in a few steps. A coarse grid
on that line is narrowed, again and again, to the cells that hold the mass.
"""

from collections.abc import Sequence
from itertools import accumulate, product

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.reference.evaluate import Number, Values, evaluate
from expfam_generator.typeset.plot.charts import Chart, Interval

# The first grid reaches e^24, about 10^10, and each narrowing gains at least a factor of 1.5.
_REACH, _NARROWINGS = 24, 24
# Cells lighter than e^-8 of the heaviest hold less than a picture can show.
_NEGLIGIBLE = 8


def spaced(start: Number, end: Number, count: int) -> list[Number]:
    """Evenly spaced values, with both ends."""
    return [start + (end - start) * mp.mpf(index) / (count - 1) for index in range(count)]


def _warp(u: Number, lower: Number, upper: Number) -> tuple[Number, Number]:
    """A point of the interval, and the logarithm of the map's slope there."""
    if mp.isfinite(lower) and mp.isfinite(upper):
        share = 1 / (1 + mp.exp(-u))
        return lower + (upper - lower) * share, mp.log((upper - lower) * share * (1 - share))
    if mp.isfinite(lower):
        return lower + mp.exp(u), u
    if mp.isfinite(upper):
        return upper - mp.exp(-u), -u
    return mp.sinh(u), mp.log(mp.cosh(u))


class Density:
    """One member's density on a chart. `box` holds its mass, and is empty if none was found."""

    def __init__(self, log_density: sp.Expr, chart: Chart, member: Values) -> None:
        self.chart, self.member = chart, member
        self.bounds = chart.bounds(member)
        self._log_density = log_density
        self.box = self._locate()

    def logs(self, points: Sequence[Sequence[Number]]) -> list[Number]:
        """The log density at points of the picture; minus infinity where it is not finite."""
        columns = [np.array(column, dtype=object) for column in zip(*points, strict=True)]
        values = {**self.member, **self.chart.observation(columns, self.member)}
        logs = np.broadcast_to(evaluate(self._log_density, values), len(points))
        return [value if mp.isfinite(value) else mp.ninf for value in logs]

    def grid(
        self, box: Sequence[Interval], count: int
    ) -> list[tuple[list[Number], Number, Number]]:
        """For each node of a grid, row by row: its point, its log density and its log mass."""
        extra = int(self.chart.integer)  # the integer n stands for the interval [n, n + 1)
        axes = [
            [_warp(u, lower, upper + extra) for u in spaced(*span, count)]
            for span, (lower, upper) in zip(box, self.bounds, strict=True)
        ]
        points, slopes = [], []
        for node in product(*axes):
            point, slope = [x for x, _ in node], sum(slope for _, slope in node)
            if self.chart.triangle:
                room = 1 - point[0] / self.bounds[0][1]
                point[1], slope = point[1] * room, slope + mp.log(room)
            points.append([mp.floor(point[0])] if extra else point)
            slopes.append(slope)
        logs = self.logs(points)
        return [(p, log, log + slope) for p, log, slope in zip(points, logs, slopes, strict=True)]

    def _locate(self) -> list[Interval]:
        box = [(mp.mpf(-_REACH), mp.mpf(_REACH))] * len(self.bounds)
        count = 33 if len(box) == 1 else 11
        for _ in range(_NARROWINGS):
            masses = [mass for _, _, mass in self.grid(box, count)]
            least = max(masses) - _NEGLIGIBLE
            nodes = product(range(count), repeat=len(box))
            heavy = [node for node, mass in zip(nodes, masses, strict=True) if mass > least]
            if not heavy:
                return []
            spans = [
                (max(min(i) - 1, 0), min(max(i) + 1, count - 1)) for i in zip(*heavy, strict=True)
            ]
            axes = [spaced(*span, count) for span in box]
            box = [(axis[i], axis[j]) for axis, (i, j) in zip(axes, spans, strict=True)]
            if all(3 * (j - i) > 2 * count for i, j in spans):
                break
        return box


def quantiles(
    values: Sequence[Number], log_masses: Sequence[Number], *shares: float
) -> list[Number]:
    """The values, in the order given, at which the running mass reaches each share."""
    heaviest = max(log_masses)
    running = list(accumulate(mp.exp(mass - heaviest) for mass in log_masses))
    return [
        next(x for x, mass in zip(values, running, strict=True) if mass >= share * running[-1])
        for share in shares
    ]


def snapped(window: Interval, bounds: Sequence[Interval]) -> Interval:
    """The window, stretched to an end of the support that lies close by."""
    start, end = window
    lower, upper = min(bound[0] for bound in bounds), max(bound[1] for bound in bounds)
    near = (end - start) * 3 / 5
    return lower if start - lower <= near else start, upper if upper - end <= near else end
