"""Nodes on a support that do not depend on theta, and the values of t and k there.

The support is cut at its landmarks. An interval is the image of the whole line in u, under a map
that makes a power-law tail or a pole at an end fall doubly exponentially. The trapezoid rule on the
multiples of a step in u then nearly doubles its digits with each halving of the step.

Whole numbers are listed near each end. Further in, the terms fade out of the list and into an
integral, under a window so smooth that the sum and the integral agree to 69 digits.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from expfam_runtime.arithmetic import BALLS, FLOATS, Array, Rung, Value, arbitrary
from expfam_runtime.core.domains import point_masses
from expfam_runtime.core.finite import all_points
from expfam_runtime.integration.measure import Layout, Measure, joined, within

T = TypeVar("T")

#: The step in u of the first look at an interval.
SCAN_STEP = 0.125
# That look reaches a distance of at least 1e±16 from each end, and 1e±299 if floats can.
_LEAST_REACH, _SCAN_REACH = 24, 40
# Where mass remains, Arb goes on to exp(±4e10). Beside an end other than 0 a node at exp(-y) needs
# 1.5 y more bits, so a hasty search stops at y = 700, and a patient one at 38,000.
_LAST_REACH, _ANCHORED_REACH = 112, {False: 40, True: 56}
# The extra bits beside such an end, and elsewhere, where only t and k themselves can cancel.
_MOST_BITS = 1 << 16, 1 << 11
# What an ordinary formula may lose, and not be computed again in a higher precision.
_ROUNDINGS = 1024
# The window is erfc((distance - 48) / 4) / 2. It is within 1e-64 of 0 and of 1 at its two ends,
# and it changes a smooth sum by exp(-(4 pi)**2) = 1e-69.
_FADE, _FADE_WIDTH = 48, 4
# The terms listed before the window: enough for ordinary counts, or all that can be afforded.
_LISTED = {True: 416, False: 1 << 14}
# A peak that spans fewer whole numbers than this is summed term by term, wherever it lies.
_FEW_TERMS = 1024
# Tables are kept in whole blocks of nodes, so that nearby members share them.
_BLOCK, _RESULTS_KEPT = 64, 512


class Piece(NamedTuple):
    """A part of the support between two of its landmarks, which are given by their indices."""

    below: int
    above: int
    lower: float
    upper: float
    #: For whole numbers: +1 or -1 if the terms fade out in that direction, and 0 if they do not.
    fading: int = 0
    listed: bool = False
    atom: float | None = None  # if it is set, the one listed point


class Run(NamedTuple):
    """The nodes u = j * step of a piece for first <= j <= last. With step 0, the points x = j."""

    piece: Piece
    step: float
    first: int
    last: int

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.last - self.first + 1


class Table(NamedTuple):
    """The coordinates of t by rows and the log weights, which include k; then both in floats."""

    t: Value
    log_weight: Value
    rough_t: Array
    rough_weight: Array
    fade: Array  # the part of the log weight that is the window's
    size: Array  # log(1 + the largest |t|)

    def take(self, nodes: Any) -> "Table":
        """Some of the nodes."""
        return Table(*(part[nodes] for part in self))


def _depth(xp: Rung, u: Value) -> Value:
    """The logarithm of a distance. It is nearly u up to 1e6, and so rounds little there."""
    return u + xp.sinh(u / 4) / 16


def _place(xp: Rung, piece: Piece, lower: Value, upper: Value, u: Array) -> tuple[Value, Value]:
    """The points x of an interval, and the logarithm of dx/du."""
    y, rate = _depth(xp, xp.number(u)), xp.log1p(xp.cosh(u / 4) / 64)
    if piece.lower == -math.inf and piece.upper == math.inf:
        return xp.sinh(y), rate + abs(y) + xp.softplus(-2 * abs(y)) - xp.log(2)
    if piece.upper == math.inf:
        return lower + xp.exp(y), rate + y
    if piece.lower == -math.inf:
        return upper - xp.exp(-y), rate - y
    odds = xp.exp(-abs(y))
    gap = (upper - lower) * odds / (1 + odds)
    slope = rate + xp.log(upper - lower) - abs(y) - 2 * xp.log1p(odds)
    return xp.where(u < 0, lower + gap, upper - gap), slope


def _log_window(xp: Rung, excess: Value) -> Value:
    return xp.log_erfc(excess / _FADE_WIDTH) - xp.log(2)


class Lattice:
    """The nodes of a measure at one value of its fixed parameters."""

    def __init__(self, measure: Measure, fixed: Mapping[str, Value], d: int | None) -> None:
        self.measure, self._fixed = measure, fixed
        self._kept: dict[Any, Any] = {}
        self._listed = _LISTED[measure.smooth]
        self._points = None
        self._context = {"d": d, **{name: FLOATS.number(value) for name, value in fixed.items()}}
        if measure.support.rank:
            self._points = all_points(measure.support, self._context)
            pieces = [Piece(0, 0, 0, len(self._points) - 1, listed=True)]
        else:
            pieces = self._pieces()
        #: A first look at the whole support.
        self.scan = [self._first_look(piece) for piece in pieces]

    def _first_look(self, piece: Piece) -> Run:
        """A whole list, or an interval as far as plain floats serve."""
        if piece.listed:
            return Run(piece, 0, int(piece.lower), int(piece.upper))
        reach = [_SCAN_REACH, _SCAN_REACH]
        if self.measure.support.integer:  # Within 1/e of a finite end, the window is shut.
            width = piece.upper - piece.lower
            near = min(1 + math.ceil(math.log(width)), _SCAN_REACH) if width < math.inf else 1
            reach = [near if abs(end) < math.inf else _SCAN_REACH for end in piece[2:4]]
        run = Run(piece, SCAN_STEP, -int(reach[0] / SCAN_STEP), int(reach[1] / SCAN_STEP))
        places = np.arange(run.first, run.last + 1)
        with within(BALLS):
            values = self._values(BALLS, run, places * SCAN_STEP)[0]
        far = places[self._lost(BALLS, run, values) & (abs(places * SCAN_STEP) > _LEAST_REACH)]
        first, last = far[far < 0].max(initial=run.first), far[far > 0].min(initial=run.last)
        return run._replace(first=int(first), last=int(last))

    def room(self, run: Run, patient: bool) -> list[int | None]:
        """How many nodes a scan may add below and above; None for an end that is no scan's."""
        scan = next(scan for scan in self.scan if scan.piece == run.piece)
        found: list[int | None] = []
        for own, least, end in (
            (-run.first, -scan.first, run.piece.lower),
            (run.last, scan.last, run.piece.upper),
        ):
            shut = self.measure.support.integer and abs(end) < math.inf
            limit = _ANCHORED_REACH[patient] if 0 < abs(end) < math.inf else _LAST_REACH
            is_open = run.step == SCAN_STEP and own >= least and not shut
            found.append(int(limit / SCAN_STEP) - own if is_open else None)
        return found

    def _landmarks(self, xp: Rung) -> Sequence[Value]:
        assert self.measure.landmarks is not None
        fixed = {name: xp.number(value) for name, value in self._fixed.items()}
        return [xp.number(mark) for mark in self.measure.landmarks.within(xp, fixed)]

    def _pieces(self) -> list[Piece]:
        with within(FLOATS):
            marks = [float(mark) for mark in self._landmarks(FLOATS)]
        if not marks[0] <= marks[1]:
            return []
        inside = {mark: i for i, mark in enumerate(marks) if marks[0] < mark < marks[1]}
        if not self.measure.support.integer:
            order = [0, *(inside[mark] for mark in sorted(inside)), 1]
            atoms = sorted(set(map(float, point_masses(self.measure.support, self._context))))
            return [Piece(a, b, marks[a], marks[b]) for a, b in pairwise(order)] + [
                Piece(0, 0, 0, 0, listed=True, atom=x) for x in atoms if marks[0] <= x <= marks[1]
            ]
        cuts = {*map(math.floor, inside), *([0] if marks[:2] == [-math.inf, math.inf] else [])}
        ends = [np.ceil(marks[0]) - 1, *sorted(cuts), np.floor(marks[1])]
        return [piece for a, b in pairwise(ends) if a < b for piece in self._of_sum(a + 1, b)]

    def _of_sum(self, first: float, last: float) -> list[Piece]:
        head = self._listed + 2 * _FADE
        if last - first <= 3 * head:
            return [Piece(0, 0, first, last, listed=True)]
        pieces = [Piece(0, 0, first + self._listed, last - self._listed)]
        pieces += [Piece(0, 0, first, first + head, 1, True)] if first > -math.inf else []
        return pieces + ([Piece(0, 0, last - head, last, -1, True)] if last < math.inf else [])

    def as_terms(self, run: Run) -> Run | None:
        """The whole numbers that a run of an integral stands for, if they are few."""
        piece = run.piece
        if not (self.measure.support.integer and run.step):
            return None
        u = np.array([run.first, run.last]) * run.step
        first, last = _place(FLOATS, piece, piece.lower, piece.upper, u)[0]
        if not (last - first <= _FEW_TERMS and max(-first, last) < 2**52):
            return None
        return Run(piece, 0, math.floor(first), math.ceil(last))

    def remembered(self, key: Any, compute: Callable[[], T]) -> T:
        """A result that depends on the lattice and the key alone, kept for the next caller."""
        try:
            return cast(T, self._kept[key])
        except KeyError:
            if len(self._kept) >= _RESULTS_KEPT:
                self._kept.clear()
        result = self._kept[key] = compute()
        return result

    def table(self, run: Run, xp: Rung = BALLS) -> Table:
        """The values at the nodes of a run, as accurate as the arithmetic can hold them."""
        if xp is FLOATS:
            found = self.table(run)
            return Table(found.rough_t, found.rough_weight, *found[2:])
        return self.remembered((run, xp.bits, "part"), lambda: self._part(run, xp))

    def _part(self, run: Run, xp: Rung) -> Table:
        first, last = run.first - run.first % _BLOCK, run.last - run.last % _BLOCK + _BLOCK - 1
        if run.step >= SCAN_STEP and max(-first, last) * run.step > _LEAST_REACH:
            first, last = run.first, run.last  # Spare nodes would be dear so far out.
        elif not run.step:
            first, last = int(max(first, run.piece.lower)), int(min(last, run.piece.upper))
        whole = Run(run.piece, run.step, first, last)
        table = self.remembered((whole, xp.bits), lambda: self._tabulate(whole, xp))
        if (first, last) == (run.first, run.last):
            return table
        return table.take(slice(run.first - first, run.last - first + 1))

    def rule(self, runs: Sequence[Run], xp: Rung = BALLS) -> Table:
        """The table of several runs, one after another."""
        tables = [self.table(run, xp) for run in runs]
        if len(tables) == 1:
            return tables[0]
        t, log_weight, *rough = zip(*tables, strict=True)
        return Table(joined(xp, t), joined(xp, log_weight), *map(np.concatenate, rough))

    def _lost(self, xp: Rung, run: Run, values: Value) -> Any:
        """The nodes whose values have overflowed, or have lost their digits."""
        nodes = np.arange(run.first, run.last + 1)[:, None] * float(run.step or 1)
        with np.errstate(all="ignore"):
            scale, radius = 1 + abs(xp.midpoint(values)), xp.radius(values)
            if run.step:  # The map alone loses as many roundings as a node is deep.
                scale *= 1 + abs(_depth(FLOATS, nodes))
            elif not self.measure.smooth:  # And a wave as many as its argument is long.
                scale *= 1 + np.minimum(abs(nodes), self._listed)
            allowed = _ROUNDINGS * 2.0 ** -min(xp.bits, 1000) * scale
            return ~((radius <= allowed) & (radius < math.inf)).all(axis=1)

    def _tabulate(self, run: Run, xp: Rung) -> Table:
        nodes = np.arange(run.first, run.last + 1) * float(run.step or 1)
        with within(xp):
            values, fade = self._values(xp, run, nodes)
        lost = self._lost(xp, run, values)
        with np.errstate(all="ignore"):
            end = np.where(nodes < 0, run.piece.lower, run.piece.upper)
            most = np.where((end != 0) & np.isfinite(end), *_MOST_BITS)
            extra = np.minimum(1.5 * abs(_depth(FLOATS, nodes)) + 64, most) if run.step else 64
            tiers = 2 ** np.ceil(np.log2(extra)) * lost
            for bits in np.unique(tiers[lost]):
                chosen = tiers == bits
                mended = self._mended(xp, run, nodes[chosen], int(bits), end[chosen])
                source = np.maximum(np.cumsum(chosen) - 1, 0)
                values = xp.where(chosen[:, None], xp.number(mended)[source], values)
            middle = np.array(xp.midpoint(values))
            if lost.any():
                unknown = np.isfinite(middle) & ~(xp.radius(values) < 1 + abs(middle))
                middle[unknown & lost[:, None]] = np.nan
            size = np.log1p(np.fmin(abs(middle[:, :-1]).max(axis=1), 1e300))
        t = np.ascontiguousarray(middle[:, :-1])
        return Table(values[:, :-1], values[:, -1], t, middle[:, -1].copy(), fade, size)

    def _mended(self, xp: Rung, run: Run, nodes: Array, bits: int, ends: Array) -> Value:
        """The values with more bits. A double zero at an end, as of 1 + cos(x), doubles them."""
        for extra in (bits, 2 * bits) if np.isfinite(ends).any() else (bits,):
            with arbitrary(xp.bits + extra) as finer:
                values = self._values(finer, run, nodes)[0]
                allowed = 2.0 ** -min(xp.bits, 1000) * (1 + abs(finer.midpoint(values)))
                if np.all(finer.radius(values) <= allowed):
                    break
        return values

    def _values(self, xp: Rung, run: Run, nodes: Any) -> tuple[Value, Array]:
        """A row for each node: the coordinates of t, and the log weight. Also the window's part."""
        measure, piece = self.measure, run.piece
        x, log_weight = xp.number(nodes), xp.number(0)
        if self._points is not None:
            x = xp.number(self._points[nodes.astype(int)])
        elif piece.atom is not None:
            x = xp.number(nodes + piece.atom)
        elif run.step:
            lower, upper = xp.number(piece.lower), xp.number(piece.upper)
            if not measure.support.integer:
                marks = self._landmarks(xp)
                lower, upper = marks[piece.below], marks[piece.above]
            x, slope = _place(xp, piece, lower, upper, nodes)
            log_weight = slope + xp.log(run.step)
        fade = self._fade(xp, piece, x)
        known = {"x": x, **{name: xp.number(value) for name, value in self._fixed.items()}}
        t = [xp.number(block) for block in measure.t.within(xp, known)]
        log_weight = xp.broadcast(log_weight + fade + measure.k.within(xp, known), nodes.shape)
        flat = Layout(t, measure.ranks).flat(xp, t, nodes.shape)
        return joined(xp, [flat, log_weight[:, None]], -1), xp.midpoint(fade) + 0 * nodes

    def _fade(self, xp: Rung, piece: Piece, x: Value) -> Value:
        """The logarithm of the share of each term that belongs to this piece."""
        if piece.listed:
            sides = [(piece.fading, piece.upper if piece.fading > 0 else piece.lower)]
        else:
            sides = [(-1, piece.lower), (1, piece.upper)] * self.measure.support.integer
        fade = xp.number(0)
        for side, end in sides:
            if side and abs(end) < math.inf:
                distance = (end - x) * side
                if (near := xp.midpoint(distance) < 2 * _FADE).any():
                    excess = _FADE - xp.where(near, distance, 0)
                    fade = fade + xp.where(near, _log_window(xp, excess), 0)
        return fade


@lru_cache(maxsize=16)
def _shared(measure: Measure, fixed: tuple[tuple[Any, ...], ...], d: int | None) -> Lattice:
    values = (np.frombuffer(data).reshape(shape)[()] for data, shape in fixed)
    return Lattice(measure, dict(zip(measure.fixed, values, strict=True)), d)


def lattices(
    xp: Rung, measure: Measure, fixed: Sequence[Value], d: int | None, count: int
) -> list[tuple[Lattice, Any]]:
    """The lattices of `count` rows, each with the indices of the rows that share it.

    Each fixed parameter has a first axis, of that length or of length 1.
    """
    middles = [xp.midpoint(value) for value in fixed]
    with within(xp):
        errors = [value - middle for value, middle in zip(fixed, middles, strict=True)]
    exact = not any(np.any(xp.radius(e)) or np.any(xp.midpoint(e)) for e in errors)
    groups = [np.arange(count)]
    if any(len(middle) > 1 for middle in middles):
        columns = [np.broadcast_to(m.reshape(len(m), -1), (count, m[0].size)) for m in middles]
        keys = np.unique(np.hstack(columns), axis=0, return_inverse=True)[1] if exact else groups[0]
        order = np.argsort(keys.ravel(), kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys.ravel()[order])) + 1)
    found = []
    for rows in groups:
        own = [value[min(rows[0], value.shape[0] - 1)] for value in (middles if exact else fixed)]
        if exact:
            lattice = _shared(measure, tuple((a.tobytes(), a.shape) for a in own), d)
        else:
            lattice = Lattice(measure, dict(zip(measure.fixed, own, strict=True)), d)
        found.append((lattice, rows))
    return found
