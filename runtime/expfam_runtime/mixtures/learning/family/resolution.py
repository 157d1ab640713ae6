"""The step in which each column was recorded, as the gaps between its values show it.

In rounded data that is the rounding. In continuous data it is the spacing of neighbouring rows,
below which they show no detail. It is local, since one column may span many scales.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.parts import Part
from expfam_runtime.mixtures.learning.subsample import draw
from expfam_runtime.parallel.blocks import rows_per_block

#: More than the first sample of the search has, so that it shows no finer detail than these do.
ROWS_FOR_STEPS = 4096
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
        self.complete, self._x, self._tallies = complete, x, tallies
        self._tables: dict[int, tuple[Array, Array]] = {}
        ordered = np.sort(x.T)
        gaps = np.diff(ordered, prepend=ordered[:, :1])
        # Where nearly all values differ, the usual step needs no table.
        few, usual = np.sort(gaps)[:, [len(x) // 10, len(x) // 2]].T
        for c in np.flatnonzero(few <= _EQUAL * abs(ordered[:, [0, -1]]).max(axis=1)).tolist():
            usual[c] = _median(self._table(c)[1])
        #: A cluster whose variance is above this spans many steps.
        self.wide, self._usual = (_GAPS * usual) ** 2, usual

    def _table(self, column: int) -> tuple[Array, Array]:
        if column not in self._tables:
            values, steps = steps_of(self._x[:, column], self._tallies)
            self._tables[column] = values[:-1] + np.diff(values) / 2, steps
        return self._tables[column]

    @property
    def n_values(self) -> float:
        """The distinct values, if there is just one column."""
        return len(self._table(0)[1]) if len(self._usual) == 1 else np.inf

    def at(self, means: Array, variances: Array) -> Array:
        """The steps for clusters with these moments in each column: those at the nearest values.

        One that spans many steps gets the column's usual one, which does not vary by chance.
        """
        found, narrow = np.tile(self._usual, (len(means), 1)), ~(variances > self.wide)
        for c in np.flatnonzero(narrow.any(axis=0)).tolist():
            edges, steps = self._table(c)
            found[narrow[:, c], c] = steps[edges.searchsorted(means[narrow[:, c], c])]
        return found


def _extremes(part: Part, block: Block) -> Array:
    x = part.own(block)[0].x
    return np.stack([x.min(axis=0, initial=np.inf), x.max(axis=0, initial=-np.inf)])


def _wider(a: Array, b: Array) -> Array:
    return np.stack([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def resolution_of(part: Part, data: Data) -> Resolution:
    """The steps in which the user's data were recorded, found once for them and all samples."""

    def found() -> Resolution:
        rows, tallies, complete = draw(data, ROWS_FOR_STEPS, seed=0)
        own, present = part.own(rows)
        x, tallies = own.x, tallies if present is None else tallies[present]
        if not complete and (x == x[:1]).all(axis=0).any():  # The sample may miss a rare flag.
            ends = data.reduce(partial(_extremes, part), _wider, rows_per_block(part.row_size))
            x, tallies = np.concatenate([x, ends]), np.r_[tallies, 0, 0]
        return Resolution(x.reshape(len(x), -1), tallies, complete)

    data = data.origin
    return data.once((part, "resolution"), found)
