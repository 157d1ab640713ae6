"""The distribution function and the quantiles of a mixture on the line."""

from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.family import Family
from expfam_runtime.numerics import Array, map_blocks, rows_per_block

_LARGEST = float(np.finfo(np.float64).max)
# Newton's step from an error of this size in the log of the level leaves its square: rounding.
_NEARLY = 1e-9
_SIGN_BIT = np.int64(np.iinfo(np.int64).min)


class Tails:
    """Components of batch shape (k, 1), and their positive weights."""

    def __init__(self, across: Family, weights: Array) -> None:
        self._across = across
        self._weights = weights[:, None]

    def cdf(self, x: Array) -> Array:
        """P(X <= x)."""
        return self._blocked(lambda part: self._average(self._across.cdf(part)), x)

    def sf(self, x: Array) -> Array:
        """P(X > x)."""
        return self._blocked(lambda part: self._average(self._across.sf(part)), x)

    def ppf(self, q: Array) -> Array:
        """The least x with P(X <= x) >= q."""
        return self._blocked(self._quantiles, q)

    def _blocked(self, function: Callable[[Array], Array], values: Array) -> Array:
        flat = values.reshape(-1)
        rows = rows_per_block(len(self._weights) / 4)
        parts = map_blocks(lambda block: function(flat[block]), len(flat), rows)
        result: Array = np.concatenate(parts).reshape(values.shape)[()]
        return result

    def _average(self, values: Array) -> Array:
        # Running sums keep one order for any shape, so tails of 1 average to exactly 1, and a
        # level is the same wherever it is asked for.
        total: Array = np.cumsum(self._weights * values, axis=0)[-1] / np.cumsum(self._weights)[-1]
        return total

    @np.errstate(all="ignore")
    def _quantiles(self, q: Array) -> Array:
        own = self._across.ppf(q)
        low, high = own.min(axis=0), own.max(axis=0)
        x: Array = np.where(q == 0, low, high)
        inner = (q > 0) & (q < 1)
        if self._across.definition.support.integer:
            # One lower, since the average of levels just below q may round to q.
            x[inner] = self._step(q[inner], low[inner] - 2, high[inner])
        else:
            inner &= low < high
            x[inner] = self._root(q[inner], low[inner], high[inner])
        return x

    def _step(self, q: Array, low: Array, high: Array) -> Array:
        """Bisect whole numbers, with cdf(low) < q <= cdf(high)."""
        while True:
            # In the logarithm while the ends are far apart, as they may be in a heavy tail.
            wide = high - low > 2**32
            middle = np.floor(np.where(wide, _middle_float(low, high), low / 2 + high / 2))
            middle = np.where(wide & (middle <= low), low + 1, middle)
            (rows,) = np.nonzero((low < middle) & (middle < high))
            if not len(rows):
                return high
            reached = self._average(self._across.cdf(middle[rows])) >= q[rows]
            high[rows[reached]] = middle[rows[reached]]
            low[rows[~reached]] = middle[rows[~reached]]

    def _root(self, q: Array, low: Array, high: Array) -> Array:
        """Newton's method, with bisection wherever a step fails to halve or leaves the bracket."""
        found, rows = np.empty(len(q)), np.arange(len(q))
        x = np.clip(low, -_LARGEST, 0) / 2 + np.clip(high, 0, _LARGEST) / 2
        x = np.where((low < x) & (x < high), x, _middle_float(low, high))
        last, by_value = np.full(len(q), np.inf), np.ones(len(q), bool)
        while len(rows):
            excess, slope = self._excess(x, q[rows])
            below = excess < 0
            low, high = np.where(below, x, low), np.where(below, high, x)
            step = excess / slope
            newton, halved = x - step, _middle_float(low, high)
            settled = (abs(excess) < _NEARLY) & (low <= newton) & (newton <= high)
            settled |= (newton == x) & np.isfinite(slope)
            found[rows] = np.where(settled, newton, high)
            trusted = (low < newton) & (newton < high) & (abs(step) <= last / 2)
            # Halving by value and by count of floats take turns: the second alone bounds the
            # number of steps, and the first is the better guess at an ordinary scale.
            middle = low / 2 + high / 2
            middle = np.where(by_value & (low < middle) & (middle < high), middle, halved)
            following = np.where(trusted, newton, middle)
            state: list[Any] = [rows, following, low, high, abs(following - x), by_value ^ ~trusted]
            going = ~settled & (low < halved) & (halved < high)
            rows, x, low, high, last, by_value = (value[going] for value in state)
        return found

    def _excess(self, x: Array, q: Array) -> tuple[Array, Array]:
        """A function with the sign of cdf(x) - q, and its slope.

        Each component gives its smaller tail, which makes cdf(x) - q a difference of two positive
        sums, both accurate in the far tails and in the gaps between components. The function is
        the log of their ratio, which is nearly straight there.
        """
        lower, upper = self._across.cdf(x), self._across.sf(x)
        past = upper < lower
        passed, ahead = self._weights * past, self._weights * ~past
        rest = np.where(q <= 0.5, passed.sum(axis=0) - q, (1 - q) - ahead.sum(axis=0))
        gain = (ahead * lower).sum(axis=0) + np.maximum(rest, 0)
        loss = (passed * upper).sum(axis=0) + np.maximum(-rest, 0)
        density = self._across.pdf(x)
        rise, fall = (ahead * density).sum(axis=0), (passed * density).sum(axis=0)
        # Deep in a gap both sums underflow, and any point there has the level.
        flat = (gain == 0) & (loss == 0)
        return np.where(flat, 0, np.log(gain / loss)), np.where(flat, 1, rise / gain + fall / loss)


def _middle_float(low: Array, high: Array) -> Array:
    """The float with as many floats between it and either end."""

    def flip(bits: np.ndarray) -> np.ndarray:  # between a float's bits and its rank, either way
        return np.where(bits < 0, _SIGN_BIT - bits, bits)

    first, second = flip(low.view(np.int64)), flip(high.view(np.int64))
    return flip((first >> 1) + (second >> 1) + (first & second & 1)).view(np.float64)
