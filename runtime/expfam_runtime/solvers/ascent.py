"""The safeguard for several scalars: search along the step for a rise in the objective."""

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Value
from expfam_runtime.solvers.chart import TRUSTED, Chart, compress, expand
from expfam_runtime.solvers.problem import Problem, Rows

_MOST_HALVINGS = 16
_MOST_DOUBLINGS = 8
# How often a row may meet a point with no usable step, or take a step that neither shrinks nor
# raises the objective visibly, before this precision is given up. With no root, steps of the second
# kind go on for ever; with one far away, a higher precision sees the rise and leaps there.
_MOST_FAILURES = 3
# The grids of `best_start`, in the logarithm of a gap. The first spans 1e±260.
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
            x, length, stuck, rose = _search(problem, path, length, searched, ~converging, limit)
            self._failures[rows] += searched & ~converging & ~rose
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

    def curved(self, length: Array, stretch: float = 1, level: bool = False) -> Value:
        """Move each unknown in its own chart; with `level`, an unbounded one moves in a line."""
        fraction = self._fraction(length)
        u = self.u * fraction
        move = self.chart.xp.where(np.abs(u) <= TRUSTED, self._relative * fraction, compress(u))
        # An unbounded unknown has to be able to reach 0, to cross it and to leave it.
        linear = self.chart.free & (level | (u < -0.5) | (u > TRUSTED) | (self.chart.slope == 0))
        return self.chart.moved(move * stretch, linear, self._step * (fraction * stretch))

    def straight(self, length: Array) -> Value:
        """Move along the line itself, which keeps to narrow valleys, stopping short of a bound."""
        fraction = self._fraction(length)
        inward = np.where(self.chart.free, 0, -self.u * fraction).max(axis=1, keepdims=True)
        # One move closes at most 1 - 1e-8 of a gap, so that the rest of it keeps eight digits.
        fraction = fraction / (1 + np.maximum(inward, 0) * (1 + 1e-8))
        return self.chart.xp.exact(self.chart.x + self._step * fraction)


class _Best:
    """The highest point so far of each row. Heights are compared in the problem's own precision."""

    def __init__(self, problem: Problem, x: Value) -> None:
        self._problem, self.x, self._height = problem, x, problem.objective(x)
        self.rose = np.zeros(problem.shape[0], dtype=bool)  # for certain

    def offer(self, x: Value, rows: Mask, doubtful: Mask) -> Mask:
        """Take the points that are higher or, in `doubtful` rows, may be; tell which those are."""
        xp, height = self._problem.xp, self._problem.objective(x)
        rise = height - self._height
        gain, error = xp.midpoint(rise), xp.radius(rise)
        known = rows & np.isfinite(gain + error) & Chart(self._problem, x).inside
        higher = known & (gain > error)
        taken: Mask = higher | (known & doubtful & (gain >= -error))
        self.x = xp.where(taken[:, None], x, self.x)
        self._height = xp.where(taken, height, self._height)
        self.rose |= higher
        return taken


def _search(
    problem: Problem, path: _Path, length: Array, searched: Mask, slow: Mask, limit: Array
) -> tuple[Value, Array, Mask, Mask]:
    """Return the best points, the lengths of the moves, the rows with none, and those that rose."""
    first, best, pending = length, _Best(problem, path.chart.x), searched
    # An unbounded unknown may be a scale, which moves best in its logarithm, or be a logarithm.
    levels = (False, True) if path.chart.free.any() else (False,)
    for _ in range(_MOST_HALVINGS):
        found = np.zeros_like(pending)
        for level in levels:
            found |= best.offer(path.curved(length, 1, level), pending, ~found)
        pending = pending & ~(found | best.offer(path.straight(length), pending, ~found))
        if not pending.any():
            break
        length = np.where(pending, length / 2, length)

    # Far from the root a step gains a factor of about e, so try leaping several at once.
    for level in levels:
        leaping = searched & slow & (length == first) & (path.size <= TRUSTED)
        for stretch in 2.0 ** np.arange(1, _MOST_DOUBLINGS + 1):
            leaping &= first * stretch <= limit
            if not leaping.any():
                break
            leaping = best.offer(path.curved(first, stretch, level), leaping, ~leaping)
            length = np.where(leaping, first * stretch, length)
    x = problem.xp.where((searched & ~pending)[:, None], best.x, path.curved(first))
    return x, length, pending, best.rose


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


def best_start(problem: Problem, start: Array) -> Array:
    """Improve a start, and return the best of several tries.

    Unbounded unknowns wait until the others have set the scale. They wait at 0, which suits every
    scale, or at a known value: a narrow member's location is close to its mean.
    """
    xp, count = problem.xp, problem.shape[0]
    free, origins = Chart(problem, xp.number(start)).free, [np.zeros(count)]
    if free.any() and not free.all():
        for value, varies in zip(problem.known, problem.varies, strict=True):
            if type(value) is not int and len(value.shape) == varies:
                origins.append(np.broadcast_to(xp.midpoint(value), count))
    copies = np.tile(np.arange(count), len(origins))
    tries, waiting = problem.take(copies), np.concatenate(origins)[:, None]
    x = np.where(free[copies], waiting, start[copies])
    x = np.where((merit_of(tries, xp.number(x)) > -np.inf)[:, None], x, start[copies])
    x = _rescaled(tries, x, start[copies], free[copies])
    merits = merit_of(tries, xp.number(x)).reshape(-1, count)
    merits[0] += 1  # Merits are logarithms, and the grids miss by about this much.
    best: Array = x[merits.argmax(axis=0) * count + np.arange(count)]
    return best


def _rescaled(problem: Problem, x: Array, start: Array, free: Mask) -> Array:
    """Rescale each unknown in turn about its start, on grids from coarse to fine."""
    xp, (count, columns) = problem.xp, problem.shape
    copies = np.repeat(np.arange(count), _GRID.size)
    grid, offsets = problem.take(copies), np.tile(_GRID, count)[:, None]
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
