"""The safeguard for several scalars: search along the step for a rise in the objective."""

import numpy as np

from expfam_runtime.numerics.arithmetic import Array, Mask, Value
from expfam_runtime.numerics.roots.chart import TRUSTED, Chart, compress, expand
from expfam_runtime.numerics.roots.problem import Problem, Rows

_MOST_HALVINGS = 16
_MOST_DOUBLINGS = 6
# Points with no usable step that a row may meet before this precision is given up.
_MOST_FAILURES = 6
# The grids of `survey`, in the logarithm of a gap. The first spans 1e±260.
_SPACINGS = (40.0, 4.0, 0.4)
_GRID = np.arange(-15, 16)


class Ascent:
    """A line search for each row, with a retreat from points that have no usable step."""

    def __init__(self, start: Value) -> None:
        rows = start.shape[0]
        self._usable = start  # the last points with a usable step
        self._started = np.zeros(rows, dtype=bool)
        self._last_size = np.full(rows, np.inf)
        self._limit = np.full(rows, np.inf)  # on the length of a move in the chart
        self._last_move = np.zeros(start.shape)
        self._failures = np.zeros(rows, dtype=int)

    def forget(self, rows: Rows) -> None:
        """Lift the limits on rows whose last step was noise."""
        self._last_size[rows] = self._limit[rows] = np.inf

    def advance(
        self, problem: Problem, rows: Rows, chart: Chart, step: Value, usable: Mask
    ) -> tuple[Value, Mask, Mask]:
        """Return the next points, which of them follow the step, and which rows have no hope."""
        xp = problem.xp
        base = xp.where(usable[:, None], chart.x, self._usable[rows])
        self._usable = problem.scatter(self._usable, rows, base)
        self._started[rows] |= usable
        self._failures[rows] += ~usable

        path = _Path(chart, xp.where(usable[:, None], step, 0))
        converging = path.size < self._last_size[rows] / 2
        self._last_size[rows] = np.where(usable, path.size, np.inf)
        # Turning back, or overrunning the usable points, halves the limit; going on doubles it.
        last = self._last_move[rows]
        overshot = ~usable | (~converging & (np.sum(path.u * last, axis=1) < 0))
        if problem.objective_function is not None:
            overshot = ~usable
        limit = np.where(overshot, np.abs(last).max(axis=1) / 2, 2 * self._limit[rows])
        self._limit[rows] = limit
        length = np.minimum(compress(path.size), limit)

        stuck = np.zeros_like(usable)
        # Small steps that shrink are Newton's, and their gain would be lost in rounding.
        searched = usable & ~(converging & (path.size < 1e-3))
        if problem.objective_function is not None and searched.any():
            x, length, stuck = _search(problem, path, length, searched, ~converging, limit)
        else:
            x = path.curved(length)
        move = np.nan_to_num(path.u / path.size[:, None]) * length[:, None]
        self._last_move[rows] = np.where(usable[:, None], move, last / 2)
        hopeless = stuck | ~self._started[rows] | (self._failures[rows] > _MOST_FAILURES)
        return xp.where(usable[:, None], x, base), usable & (length == path.size), hopeless


class _Path:
    """Two curves that set out along the step, measured by the longest move in the chart."""

    def __init__(self, chart: Chart, step: Value) -> None:
        self.chart, self._step = chart, step
        self._relative = chart.relative(step)
        self.u: Array = chart.xp.midpoint(self._relative)
        self.size: Array = np.abs(self.u).max(axis=1)

    def _fraction(self, length: Array) -> Array:
        return np.where(length < compress(self.size), expand(length) / self.size, 1)[:, None]

    def curved(self, length: Array, stretch: float = 1) -> Value:
        """Move each unknown in its own chart, so that none holds back the others."""
        fraction = self._fraction(length)
        u = self.u * fraction
        move = self.chart.xp.where(np.abs(u) <= TRUSTED, self._relative * fraction, compress(u))
        # An unbounded unknown has to be able to reach 0, to cross it and to leave it.
        linear = self.chart.free & ((u < -0.5) | (u > TRUSTED) | (self.chart.slope == 0))
        return self.chart.moved(move * stretch, linear, self._step * (fraction * stretch))

    def straight(self, length: Array) -> Value:
        """Move along the line itself, which keeps to narrow valleys, stopping short of a bound."""
        fraction = self._fraction(length)
        inward = np.where(self.chart.free, 0, -self.u * fraction).max(axis=1, keepdims=True)
        # One move closes at most 1 - 1e-8 of a gap, so that the rest of it keeps eight digits.
        fraction = fraction / (1 + np.maximum(inward, 0) * (1 + 1e-8))
        return self.chart.xp.exact(self.chart.x + self._step * fraction)


def _gain(problem: Problem, x: Value, before: Value) -> tuple[Array, Array]:
    """Return the rise in the objective, -inf where it is unknown, and its error bound."""
    xp = problem.xp
    rise = problem.objective(x) - before
    gain, error = xp.midpoint(rise), xp.radius(rise)
    known = np.isfinite(gain + error) & Chart(problem, x).inside
    return np.where(known, gain, -np.inf), np.where(known, error, 0)


def _search(
    problem: Problem, path: _Path, length: Array, searched: Mask, slow: Mask, limit: Array
) -> tuple[Value, Array, Mask]:
    """Return the best points found, the lengths of their moves, and the rows that found none."""
    xp = problem.xp
    before = problem.objective(path.chart.x)
    first, best, pending = length, path.curved(length), searched
    gain = np.zeros_like(length)
    for _ in range(_MOST_HALVINGS):
        found = np.zeros_like(pending)
        for curve in (path.curved, path.straight):
            x = curve(length)
            rise, error = _gain(problem, x, before)
            better = pending & np.where(found, rise - error > gain, rise + error >= 0)
            best, gain = xp.where(better[:, None], x, best), np.where(better, rise, gain)
            found |= better
        pending = pending & ~found
        if not pending.any():
            break
        length = np.where(pending, length / 2, length)

    # Far from the root a step gains a factor of about e, so try leaping several at once.
    leaping = searched & slow & (length == first) & (path.size <= TRUSTED)
    for stretch in 2.0 ** np.arange(1, _MOST_DOUBLINGS + 1):
        leaping &= first * stretch <= limit
        if not leaping.any():
            break
        x = path.curved(first, stretch)
        rise, error = _gain(problem, x, before)
        leaping &= rise - error > gain
        best, gain = xp.where(leaping[:, None], x, best), np.where(leaping, rise, gain)
        length = np.where(leaping, first * stretch, length)
    return best, length, pending


def merit_of(problem: Problem, x: Value) -> Array:
    """Return a certain lower bound on the objective or, with none, on minus the step's size."""
    xp, chart = problem.xp, Chart(problem, x)
    if problem.objective_function is None:
        step = problem.step(x)
        u = (np.abs(xp.midpoint(step)) + xp.radius(step)) / np.abs(chart.slope)
        merit = -np.log1p(u).sum(axis=1)
    else:
        value = problem.objective(x)
        merit = xp.midpoint(value) - xp.radius(value)
    return np.where(np.isfinite(merit) & chart.inside, merit, -np.inf)


def survey(problem: Problem, start: Array) -> Array:
    """Improve a start by rescaling each unknown in turn, on grids from coarse to fine."""
    xp, (count, columns) = problem.xp, problem.shape
    copies = np.repeat(np.arange(count), _GRID.size)
    grid, offsets = problem.take(copies), np.tile(_GRID, count)[:, None]
    free = Chart(problem, xp.number(start)).free
    # Unbounded unknowns wait next to 0, which suits every scale, until the others have set it.
    x = np.where(free, 0.0, start)
    x = np.where((merit_of(problem, xp.number(x)) > -np.inf)[:, None], x, start)
    order = sorted(problem.blocks, key=lambda block: free[:, block].all())
    # An unknown's effect can be lost in a later one's rounding, so all but the last go twice.
    for block in order + order[:-1]:
        chosen = np.zeros(columns, dtype=bool)
        chosen[block] = True
        best, merit = x, merit_of(problem, xp.number(x))
        for sign in (1, -1) if free[:, block].all() else (1,):
            centre = np.where(chosen, sign * start, x)
            for spacing in _SPACINGS:
                chart = Chart(grid, xp.number(centre[copies]))
                points = chart.moved(offsets * spacing * chosen, ~chosen, 0)
                merits = merit_of(grid, points).reshape(count, -1)
                centre = xp.midpoint(points)[np.arange(count) * _GRID.size + merits.argmax(axis=1)]
            better = merits.max(axis=1) > merit
            best, merit = (
                np.where(better[:, None], centre, best),
                np.fmax(merit, merits.max(axis=1)),
            )
        x = best
    return x
