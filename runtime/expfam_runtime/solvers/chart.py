"""Coordinates in which an unknown can cross many orders of magnitude and never leave its bounds."""

from typing import Any

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Value
from expfam_runtime.solvers.problem import Problem

# Gaps range over exp(-REACH) to exp(REACH), about 1e±300, so that floats can steer.
REACH = 690.0
# A relative step up to this size is trusted as it is, in the logarithm of the gap.
TRUSTED = 2.0


def compress(u: Array) -> Array:
    """Turn relative steps into moves in the chart: unchanged if trusted, else logarithmic."""
    size = np.abs(u)
    return np.where(size <= TRUSTED, u, np.sign(u) * (TRUSTED + np.log1p(size - TRUSTED)))


def expand(move: Array) -> Array:
    """Invert `compress`, for positive moves."""
    return np.where(move <= TRUSTED, move, TRUSTED + np.expm1(move - TRUSTED))


def placed(position: Array, lower: Any, upper: Any) -> Any:
    """Return the floats with these values of `Chart.position`, strictly between the bounds."""
    if type(upper) is float and upper == np.inf and type(lower) is not np.ndarray:
        if lower == -np.inf:
            return position
        return np.clip(lower + np.exp(position), np.nextafter(lower, upper), np.nextafter(upper, 0))
    rising, falling, width = np.exp(position), np.exp(-position), upper - lower
    between = np.where(position < 0, lower + width / (1 + falling), upper - width / (1 + rising))
    below = np.where(upper == np.inf, position, upper - falling)
    x = np.where(lower == -np.inf, below, np.where(upper == np.inf, lower + rising, between))
    return np.minimum(np.maximum(x, np.nextafter(lower, upper)), np.nextafter(upper, lower))


def position_of(x: Array, lower: float, upper: float) -> Array:
    """Invert `placed`, for constant bounds."""
    if upper == np.inf:
        return x if lower == -np.inf else np.log(x - lower)
    return np.log((1 if lower == -np.inf else x - lower) / (upper - x))


class Chart:
    """The chart about the points `x`: the log of the gap to one bound, or log odds between two.

    The gap of an unbounded unknown is measured from 0. Positive moves lead away from the nearer
    bound. Points keep the full precision of the arithmetic, and only the steering is in floats.
    """

    def __init__(self, problem: Problem, x: Value) -> None:
        xp = self.xp = problem.xp
        self.x = x
        below = np.where(
            xp.midpoint(problem.lower) == -np.inf, np.inf, xp.midpoint(x - problem.lower)
        )
        above = np.where(
            xp.midpoint(problem.upper) == np.inf, np.inf, xp.midpoint(problem.upper - x)
        )
        self.inside: Mask = np.all((below > 0) & (above > 0) & np.isfinite(xp.midpoint(x)), axis=1)
        self.free: Mask = np.isinf(below) & np.isinf(above)
        self._anchor = xp.where(
            self.free, 0, xp.where(below <= above, problem.lower, problem.upper)
        )
        self._gap = x - self._anchor
        # The gap's share of the interval. Rounded to a float, it would bend a long straight move.
        self._share: Value = 0.0
        if (between := np.isfinite(below + above)).any():
            width = xp.where(between, problem.upper, 1) - xp.where(between, problem.lower, 0)
            self._share = xp.where(between, abs(self._gap) / width, 0)
        # dx/dy, for a move y in the chart.
        self.slope: Array = xp.midpoint(self._gap * (1 - self._share))
        # A coordinate that rises with x: that of the chart, or x itself where it is unbounded.
        odds = np.log(np.where(np.isinf(below), 1, below)) - np.log(
            np.where(np.isinf(above), 1, above)
        )
        self.position: Array = np.where(self.free, xp.midpoint(x), odds)

    def relative(self, step: Value) -> Value:
        """Return the move in the chart that equals `step` to first order."""
        return step / self.xp.where(self.slope == 0, 1, self._gap * (1 - self._share))

    def moved(self, move: Value, linear: Mask, change: Value) -> Value:
        """Return the points after a move in the chart or, where `linear`, by `change`."""
        xp = self.xp
        move = xp.where(linear, 0, move)
        growth = xp.expm1(move)
        scaled = self._gap / (1 + self._share * growth)
        # Each form is free of cancellation on its own side.
        curved = xp.where(
            xp.midpoint(move) < -0.5,
            self._anchor + scaled * xp.exp(move),
            self.x + scaled * (1 - self._share) * growth,
        )
        return xp.exact(xp.where(linear, self.x + change, curved))

    def at(self, position: Array) -> Value:
        """Return the points with the given values of `position`."""
        move = (position - self.position) * np.sign(self.slope)
        bounded = self.moved(move, self.free, 0)
        return self.xp.where(self.free, position, bounded)
