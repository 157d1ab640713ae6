"""Where a scalar density has its kinks and peaks.

The search is in float64. It only decides where nodes go: the integral itself is in mpmath.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.reference.coordinates import from_line
from expfam_generator.reference.evaluate import Number, evaluate
from expfam_generator.reference.functions import FLOAT, floats
from expfam_generator.reference.integrate.integrand import Integrand

# On the line of `from_line`. Past 30, float64 cannot tell a point from an end of order 1, so the
# wider grid, which spans its exponents, is only for a density that is still rising there.
_GRID = np.linspace(-30, 30, 481)
_WIDE_GRID = np.linspace(-690, 690, 1381)
_LADDER = 2.0 ** np.arange(-40, 40, 0.5)
_MOST_KINKS = 24
_MOST_PEAKS = 8
# In nats: a peak this far below the highest holds no mass, and a dip this deep parts two peaks.
_NEGLIGIBLE = 80
_VALLEY = 4


@dataclass(frozen=True)
class Hill:
    """An interval on which the density is smooth and has one peak.

    A point of it is origin + unit * from_line(y), and in y the peak is at `centre`.
    """

    lower: Number
    upper: Number
    centre: float
    width: float
    origin: float = 0.0
    unit: float = 1.0

    @property
    def peak(self) -> Number:
        """Where the peak is, in x."""
        return self.origin + self.unit * from_line(mp.mpf(self.centre), self.lower, self.upper)[0]


class Landscape:
    """The graph of one scalar log density."""

    def __init__(self, integrand: Integrand) -> None:
        self._integrand = integrand
        self._x = integrand.card.data[0].symbol

    def _height(self, x: Number) -> Number:
        heights = self._integrand.log_density({self._x: x})
        return np.where(np.isfinite(heights), heights, -np.inf)

    def kinks(self, lower: Number, upper: Number, bits: int) -> list[Number]:
        """The points inside an interval where the integrand is not smooth, to `bits` bits."""
        x = from_line(_GRID, float(lower), float(upper), FLOAT)[0]
        brackets = []
        for switch in self._integrand.switches(self._x):
            signs = np.sign(self._integrand.at((switch,), {self._x: x}, FLOAT)[:, 0])
            clear = np.flatnonzero(abs(signs) == 1)
            changes = np.flatnonzero(np.diff(signs[clear]))
            brackets += [(switch, x[clear[i]], x[clear[i + 1]]) for i in changes]
        brackets.sort(key=lambda bracket: -self._height(np.array(bracket[1:])).max())
        found: list[Number] = []
        for switch, left, right in brackets[:_MOST_KINKS]:
            with mp.workprec(bits):
                root = self._root(switch, mp.mpf(left), mp.mpf(right))
            if root is not None and not any(mp.almosteq(root, other) for other in found):
                found.append(root)
        return sorted(found)

    def _root(self, switch: sp.Expr, left: Number, right: Number) -> Number | None:
        def function(x: Number) -> Number:
            return evaluate(switch, {**self._integrand.values, self._x: x})

        if not function(left) * function(right) < 0:  # the change of sign was rounding
            return None
        try:
            root = mp.findroot(function, (left, right), solver="anderson", verify=False)
        except ZeroDivisionError:
            return None
        return root if left <= root <= right else None

    def hills(self, lower: Number, upper: Number, *, split: bool = True) -> list[Hill]:
        """A smooth interval, cut at the valleys between its peaks."""
        whole_line = mp.isinf(lower) and mp.isinf(upper)
        ends = float(lower), float(upper)

        def height(y: Number) -> Number:
            x, slope = from_line(y, *ends, FLOAT)
            if whole_line:  # with the slope, any wide peak would look like two
                return self._height(x)
            distinct = np.minimum(x - ends[0], ends[1] - x) > 1e-13 * abs(x)
            return np.where(distinct, self._height(x) + np.log(slope), -np.inf)

        grid, heights = _GRID, height(_GRID)
        if np.argmax(heights) in (0, len(grid) - 1):
            grid, heights = _WIDE_GRID, height(_WIDE_GRID)
        peaks = _peaks(height, grid, heights)
        valleys = _valleys(peaks, grid, heights) if split else []
        if valleys:
            cuts = [lower, *(from_line(mp.mpf(y), lower, upper)[0] for y in valleys), upper]
            return [self.hills(a, b, split=False)[0] for a, b in pairwise(cuts)]
        centre = max(peaks, key=lambda peak: peak[1])[0]
        if whole_line:
            origin = float(np.sinh(centre))
            return [Hill(lower, upper, 0.0, 1.0, origin, 2 * _width(self._height, origin))]
        # However flat the density is in y, the features change on a scale of 1.
        return [Hill(lower, upper, centre, min(_width(height, centre), 2.0))]


def _peaks(
    height: Callable[[Number], Number], grid: Number, heights: Number
) -> list[tuple[float, float]]:
    """The place and height of each local maximum that matters, from left to right."""
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    tops = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    peaks = []
    for top in tops[np.argsort(-heights[tops], kind="stable")[:_MOST_PEAKS]]:
        centre, reach = grid[top], grid[1] - grid[0]
        for _ in range(12):  # each round is 16 times closer, which exhausts float64
            around = centre + reach * np.linspace(-1, 1, 33)
            values = height(around)
            centre, reach = around[np.argmax(values)], reach / 16
            if values.max() - values.min() < 4:
                break
        peaks.append((float(centre), float(values.max())))
    highest = max((peak[1] for peak in peaks), default=0.0)
    return sorted(peak for peak in peaks if peak[1] >= highest - _NEGLIGIBLE) or [(0.0, 0.0)]


def _valleys(peaks: list[tuple[float, float]], grid: Number, heights: Number) -> list[float]:
    valleys = []
    for (left, first), (right, second) in pairwise(peaks):
        between = np.flatnonzero((grid > left) & (grid < right))
        if len(between) and heights[between].min() < min(first, second) - _VALLEY:
            valleys.append(float(grid[between[np.argmin(heights[between])]]))
    return valleys


def _width(height: Callable[[Number], Number], centre: float) -> float:
    """The distance at which the log density has fallen by 1 on its steeper side."""
    top = height(floats([centre]))
    fallen = np.minimum(height(centre - _LADDER), height(centre + _LADDER)) < top - 1
    return float(_LADDER[np.argmax(fallen)]) if fallen.any() else 1.0
