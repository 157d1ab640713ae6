"""The safeguard for one scalar: bracket the root by the sign of the step, gallop and bisect."""

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Value
from expfam_runtime.solvers.chart import REACH, Chart, compress
from expfam_runtime.solvers.problem import Problem, Rows

# Positions are floats of size up to REACH, so they resolve about 1e-13. Relative steps below this
# are taken without asking the bracket.
_RESOLUTION = 1e-9
# Where to look, in turn, for a first point at which the step is defined.
_PROBES = np.array([0.3, -1.3, 3, -3, 10, -10, 30, -30, 100, -100, 300, -300])


class Bracket:
    """What is known of each row's root. A point with no usable step closes the bracket too."""

    def __init__(self, rows: int) -> None:
        self._low, self._high = np.full(rows, -np.inf), np.full(rows, np.inf)
        self._usable_at = np.full(rows, np.nan)  # the last position with a usable step
        self._last_step = np.full(rows, np.inf)  # its size, if it was followed
        self._stride = np.ones(rows)
        self._failures = np.zeros(rows, dtype=int)

    def forget(self, rows: Rows) -> None:
        """Reopen the brackets of rows whose last step was noise."""
        self._low[rows], self._high[rows], self._last_step[rows] = -np.inf, np.inf, np.inf

    def advance(
        self, problem: Problem, rows: Rows, chart: Chart, step: Value, usable: Mask
    ) -> tuple[Value, Mask, Mask]:
        """Return the next points, which of them follow the step, and which rows have no hope."""
        xp = problem.xp
        here, free, s = chart.position[:, 0], chart.free[:, 0], xp.midpoint(step)[:, 0]
        seen = self._usable_at[rows] = np.where(usable, here, self._usable_at[rows])
        heading = np.where(usable, s, seen - here)
        low = self._low[rows] = np.where(heading > 0, here, self._low[rows])
        high = self._high[rows] = np.where(heading < 0, here, self._high[rows])

        u = s / np.abs(chart.slope[:, 0])
        target = here + np.where(free, s, compress(u))
        size = np.abs(np.where(free, s, u))
        on_course = (low < target) & (target < high) & (size < self._last_step[rows] / 2)
        follows = usable & (on_course | (np.abs(u) < _RESOLUTION))
        self._last_step[rows] = np.where(follows, size, np.inf)

        jump, width = _jump(here, low, high, free, np.sign(heading) * self._stride[rows])
        self._stride[rows] *= np.where(follows, 1, 2)
        failures = self._failures[rows]
        self._failures[rows] += ~usable
        lost = np.isnan(seen)
        jump = np.where(lost, _PROBES[failures % _PROBES.size], jump)
        # Each failure halves the way to the edge of the usable points, and 12 leave 2e-4 of it.
        hopeless = ~follows & ((width < _RESOLUTION) | (failures >= _PROBES.size))

        relative = chart.relative(step)
        move = xp.where((size < 1)[:, None], relative, compress(xp.midpoint(relative)))
        followed = chart.moved(move, chart.free, step)
        if not follows.all():
            followed = xp.where(follows[:, None], followed, chart.at(jump[:, None]))
        return followed, follows, hopeless


def _jump(here: Array, low: Array, high: Array, free: Mask, stride: Array) -> tuple[Array, Array]:
    """Return the position after a stride, or the bracket's middle if nearer, and its width."""
    # An unbounded unknown is searched in asinh(x/unit). Squaring the distance of the nearer end
    # from 0 makes the search gallop towards tiny roots, as the stride does towards huge ones.
    unit = np.clip(np.minimum(np.abs(low), np.abs(high)) ** 2, np.exp(-REACH), 1)
    here, low, high = (np.where(free, np.arcsinh(x / unit), x) for x in (here, low, high))
    low, high = np.maximum(low, -REACH), np.minimum(high, REACH)
    middle = (low + high) / 2
    target = np.where(np.abs(stride) < np.abs(middle - here), here + stride, middle)
    return np.where(free, unit * np.sinh(target), target), high - low
