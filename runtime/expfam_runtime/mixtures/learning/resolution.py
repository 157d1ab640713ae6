"""The step in which each column was recorded, as the gaps between its values show it.

In rounded data that is the rounding. In continuous data it is the spacing of neighbouring rows,
below which they show no detail. It is local, since one column may span many scales.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from expfam_runtime.arithmetic import Array

# The median of this many gaps ignores two odd ones, such as those either side of a far cluster.
_GAPS = 5
# Values that agree to twelve digits differ by the rounding of some earlier arithmetic.
_EQUAL = 1e-12
# A value far from all others needs no finer step than this part of its distance from them.
_ISOLATED = 1e-3


def _distinct(column: Array, tallies: Array) -> tuple[Array, Array]:
    """The values in order, and the rows at each. A value and its float32 copy count as one."""
    values, places = np.unique(column, return_inverse=True)
    low, high = values[:-1], values[1:]
    apart = high - low > _EQUAL * abs(high)
    apart &= (low.astype(np.float32) != high) & (high.astype(np.float32) != low)
    first = np.flatnonzero(np.r_[True, apart])
    return values[first], np.add.reduceat(np.bincount(places, tallies), first)


def _median(gaps: Array) -> Array:
    return np.sort(gaps)[..., (gaps.shape[-1] - 1) // 2]


def steps_of(column: Array, tallies: Array) -> tuple[Array, Array]:
    """The distinct values of a column, and the step at each; 0 if there is only one."""
    values, rows = _distinct(column, tallies)
    if len(values) == 1:
        return values, np.zeros(1)
    gaps = np.diff(values)
    medians = _median(sliding_window_view(gaps, min(_GAPS, len(gaps))))
    steps = medians[np.clip(np.arange(len(values)) - _GAPS // 2, 0, len(medians) - 1)]
    # Two values that both recur were told apart, so the step is no more than their gap.
    proven = np.r_[np.inf, np.where((rows[:-1] >= 2) & (rows[1:] >= 2), gaps, np.inf), np.inf]
    steps = np.minimum(steps, np.minimum(proven[:-1], proven[1:]))
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    return values, np.maximum(steps, _ISOLATED * nearest)


def spacing_of(column: Array) -> float:
    """The usual gap between these values; infinite if they are too few to outvote their ends."""
    gaps = np.diff(_distinct(column, np.ones(len(column)))[0])
    return float(_median(gaps)) if len(gaps) > _GAPS // 2 else np.inf


class Resolution:
    """The steps in every column of some flat rows, each of which stands for `tallies` rows."""

    def __init__(self, x: Array, tallies: Array, complete: bool) -> None:
        #: Whether these are all the rows. If not, a rare cluster may be finer than they show.
        self.complete = complete
        tables = (steps_of(column, tallies) for column in x.T)
        self._tables = [(values[:-1] + np.diff(values) / 2, steps) for values, steps in tables]
        #: The distinct values, if there is just one column.
        self.n_values = len(self._tables[0][1]) if x.shape[1] == 1 else np.inf
        self._usual = np.array([_median(steps) for _, steps in self._tables])

    def at(self, means: Array, variances: Array) -> Array:
        """The steps for clusters with these moments in each column: those at the nearest values.

        One that spans many steps gets the column's usual one, which does not vary by chance.
        """
        pairs = zip(self._tables, means.T, strict=True)
        local = np.array([steps[edges.searchsorted(own)] for (edges, steps), own in pairs]).T
        return np.where(variances > (_GAPS * self._usual) ** 2, self._usual, local)
