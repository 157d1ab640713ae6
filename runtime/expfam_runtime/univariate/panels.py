"""Cover the mass of a batch of densities with polynomial panels, working outward from the peak.

On each side of the peak, a curve runs from it with distances that grow exponentially, and another
runs on into a finite end with gaps that shrink exponentially. Along them any power law is a plain
exponential. Each curve is extended until nothing is left, and its panels are halved until they are
resolved. On the integers, a zone next to the peak and to each end is listed point by point; beyond
it the mass is either negligible or varies slowly enough for an integral to give the sum.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.peak import Peak
from expfam_runtime.univariate.pieces import ORDER, Atoms, Located, Panels, Pieces, rule

_FLOAT = np.finfo(np.float64)
# The last Chebyshev coefficients of a resolved panel. The log density's own errors are below this,
# and the quadrature, of twice the degree, errs by about its square.
_RESOLVED = 1e-11
# How far the log mass may vary across a panel whose every part needs relative accuracy.
_VARIATION = 9.0
# A node may be rounded to a float if that moves y by less than this.
_NODE_SLACK = 1e-14
# At this gap, relative to an end, a power law has set in and floats have long since run out.
_CLOSEST = 1e-36
_FIRST_LENGTH = 1.5
# Limits on the work that a jump, or noise, can cause.
_SHORTEST = 2.0**-40
_MOST_AT_ONCE = 2048


@dataclass(frozen=True)
class Demand:
    """What is wanted: E[factor**k] for k up to `power`, or with `tails` every partial sum."""

    # Terms below exp(-depth) times the largest are dropped; exp(-42) is 6e-19.
    depth: float = 42.0
    # A law that decays at a rate r has exp(-zone*r) of its mass beyond the zone, and the sum of
    # that errs by 3e-5 r**6: together at most 5e-15.
    zone: int = 96
    tails: bool = False
    power: int = 0
    #: The factor at (rows, anchors, offsets, log densities).
    factor: Callable[[Indices, Array, Array, Array], Array] | None = None

    def terms(
        self, at: Located, offset: Array, log_p: Array, log_step: Array
    ) -> tuple[Array, Array]:
        """Return the log magnitude and sign of p*step*factor**k, along a new first axis of k."""
        log_mass = log_p + log_step
        if self.factor is None:
            return log_mass[None], np.ones((1, *log_mass.shape))
        factor = self.factor(at.row[:, None], at.anchor[:, None], offset, log_p)
        factor = np.where(log_p > -inf, factor, 0)
        size, sign = np.log(np.abs(factor)), np.sign(factor)
        powers = range(self.power + 1)
        sizes = np.stack([log_mass + k * size if k else log_mass for k in powers])
        return sizes, np.stack([sign**k for k in powers])

    def on_panels(self, panels: Panels) -> tuple[Array, Array]:
        """Return the terms per unit of y, at the nodes."""
        slopes = panels.slopes
        offset = panels.base[:, None] + slopes
        return self.terms(panels, offset, panels.log_density, np.log(np.abs(slopes)))


def cut_up(line: Line, peak: Peak, demand: Demand, thorough: bool = False) -> Pieces:
    """Cut each density into pieces. A `thorough` walk crosses empty stretches to other peaks."""
    return _Walk(line, peak, demand, thorough).run()


class _Walk:
    """The work on one batch. Its two sides of each peak are numbered 2*row and 2*row + 1."""

    def __init__(self, line: Line, peak: Peak, demand: Demand, thorough: bool) -> None:
        self._line, self._demand, self._thorough = line, demand, thorough
        self._largest = np.full((demand.power + 1, len(line)), -inf)
        self._row, self._sign = np.repeat(np.arange(len(line)), 2), np.tile([-1, 1], len(line))
        self._centre, self._shift, self._width = (np.repeat(part, 2) for part in peak)
        self._end = np.stack([line.lower, line.upper], axis=1).reshape(-1)
        self._room = self._sign * ((self._end - self._centre) - self._shift)

    def run(self) -> Pieces:
        sides = np.flatnonzero(self._room > 0)
        if not self._line.discrete:
            none = self._located(sides[:0], False)
            atoms = Atoms(none.row, none.part, none.anchor, np.empty(0), np.empty(0))
            return Pieces(atoms, self._refine(self._curves(sides, 0)))
        zone, every = self._demand.zone, np.arange(self._row.size)
        # A stretch of less than two zones would give panels too short to differentiate.
        wide = self._room > 4 * zone
        first = np.where(self._sign > 0, 0, 1)  # the peak itself goes with the upper side
        near, alive = self._list(every, False, first, np.where(wide, zone, self._room + 1))
        sides = np.flatnonzero(wide & alive)
        ending = sides[np.isfinite(self._end[sides])]
        far, _ = self._list(ending, True, np.zeros_like(ending), np.full(ending.size, zone))
        return Pieces(Atoms.joined(near + far), self._refine(self._curves(sides, zone - 0.5)))

    def _located(self, sides: Indices, at_end: bool) -> Located:
        anchor = (self._end if at_end else self._centre)[sides]
        return Located(self._row[sides], self._sign[sides] * at_end, anchor)

    def _excess(self, rows: Indices, sizes: Array) -> Array:
        """Take note of the largest terms, and return the sizes relative to them."""
        for largest, size in zip(self._largest, sizes, strict=True):
            np.fmax.at(largest, rows, size.max(axis=1))
        return np.where(sizes > -inf, sizes - self._largest[:, rows, None], -inf)

    def _goes_on(self, excess: Array) -> Mask:
        """Whether the last term of a run still counts, or the terms are rising."""
        last = excess[..., -1]
        alive = (last > -self._demand.depth) | (last > excess[..., -2])
        return np.asarray(alive.any(axis=0) | self._thorough)

    def _list(
        self, sides: Indices, at_end: bool, first: Indices, stop: Array
    ) -> tuple[list[Atoms], Mask]:
        """List the points from `first` to before `stop` steps away, while they count.

        Also return which sides still had mass where they stopped.
        """
        found, alive = [], np.ones(sides.size, dtype=bool)
        done, length = 0, 24
        while (active := np.flatnonzero(alive & (first + done < stop))).size:
            side, steps = sides[active], first[active, None] + done + np.arange(length)
            at = self._located(side, at_end)
            listed = steps < stop[active, None]
            steps = np.minimum(steps, stop[active, None] - 1)
            offset = self._sign[side, None] * steps
            offset = -offset if at_end else offset + self._shift[side, None]
            points = at[np.nonzero(listed)[0]]
            values = self._line.log_density(
                points.row, points.anchor, offset[listed], as_mass=self._demand.tails
            )
            found.append(Atoms(points.row, points.part, points.anchor, offset[listed], values))
            log_p = values[np.cumsum(listed).reshape(listed.shape) - 1]
            # A term this far out stands for about as many more of its size.
            sizes, _ = self._demand.terms(at, offset, log_p, np.log1p(steps))
            alive[active] = at_end | self._goes_on(self._excess(at.row, sizes))
            done, length = done + length, done + length
        return found, alive

    def _curves(self, sides: Indices, zone: float) -> Panels:
        """Return the first panel of each curve, where `zone` is the distance already listed."""
        half = self._room[sides] / 2
        width = np.minimum(np.maximum(self._width[sides], zone), half)
        reach = np.minimum(half, _FLOAT.max / 4) - zone + width
        base = self._shift[sides] + self._sign[sides] * (zone - width)
        limit = np.where(
            reach < 1e100 * width, np.log(reach / width), np.log(reach) - np.log(width)
        )
        outward = self._first(sides, False, base, width, limit, half == inf)

        sides, half = sides[half < inf], half[half < inf]
        closest = 0 if self._thorough else _CLOSEST * np.abs(self._end[sides])
        gap = np.full(sides.size, zone) if zone else np.maximum(closest, _FLOAT.tiny)
        limit = np.log(gap / half) if zone else np.minimum(np.log(gap) - np.log(half), -1)
        inward = self._first(sides, True, 0 * half, -half, limit, np.full(sides.size, not zone))
        return Panels.joined([outward, inward])

    def _first(
        self, sides: Indices, at_end: bool, base: Array, scale: Array, limit: Array, endless: Mask
    ) -> Panels:
        at, start = self._located(sides, at_end), np.zeros(sides.size)
        curve = base, scale * self._sign[sides], start, start, limit
        blank = np.empty((sides.size, ORDER))
        return self._next(Panels(at.row, at.part, at.anchor, *curve, start == 0, endless, blank))

    def _next(self, panels: Panels) -> Panels:
        """Return the panels that follow, each as long as all before it, and leaving no sliver."""
        reached = np.abs(panels.stop)
        length = np.maximum(reached, _FIRST_LENGTH)
        if self._thorough:
            length = np.clip(reached / 16, _FIRST_LENGTH / 4, None)
        last = reached + 1.5 * length > np.abs(panels.limit)
        stop = np.where(last, panels.limit, np.copysign(reached + length, panels.limit))
        return replace(panels, start=panels.stop, stop=stop)

    def _refine(self, panels: Panels) -> Panels:
        kept = [panels[:0]]
        while len(panels):
            slopes = panels.slopes
            log_p = self._line.log_density(
                panels.row[:, None],
                panels.anchor[:, None],
                panels.base[:, None] + slopes,
                _NODE_SLACK * np.abs(slopes),
                self._demand.tails,
            )
            panels = replace(panels, log_density=log_p)
            sizes, signs = self._demand.on_panels(panels)
            excess = self._excess(panels.row, sizes)
            counts = (_ceiling(excess) > -self._demand.depth).any(axis=0)
            crowded = np.bincount(panels.row)[panels.row] > _MOST_AT_ONCE
            split = counts & ~self._resolved(panels, excess, signs) & ~crowded
            split &= np.abs(panels.half[:, 0]) > _SHORTEST
            extend = panels.outermost & (panels.stop != panels.limit) & self._goes_on(excess)
            beyond = self._next(panels[extend])
            panels = replace(panels, outermost=panels.outermost & ~extend)
            kept.append(panels[counts & ~split])
            whole = panels[split]
            middle = whole.start + whole.half[:, 0]
            inner = replace(whole, stop=middle, outermost=np.zeros(len(whole), dtype=bool))
            panels = Panels.joined([inner, replace(whole, start=middle), beyond])
        return Panels.joined(kept)

    def _resolved(self, panels: Panels, excess: Array, signs: Array) -> Mask:
        highest = excess.max(axis=-1, keepdims=True)
        # Errors count beside the largest term of all or, for tails, the largest of the panel.
        values = signs * np.exp(excess - highest if self._demand.tails else excess)
        error = np.abs(values @ rule().series[:, -3:]).max(axis=(0, 2))
        noise = (
            1 + np.abs(np.where(excess[0] == highest[0], panels.log_density, 0)).max(axis=1) / 10
        )
        resolved = error < _RESOLVED * noise
        if self._demand.tails:
            return np.asarray(resolved & (highest[0, :, 0] - excess[0].min(axis=1) < _VARIATION))
        # A peak between the nodes would leave all their values small.
        return np.asarray(resolved & (_ceiling(excess) <= highest[..., 0] + _VARIATION).all(axis=0))


def _ceiling(sizes: Array) -> Array:
    """Return how high the log terms of each panel may rise, allowing for a peak between nodes."""
    best = sizes.argmax(axis=-1)[..., None]
    around = np.take_along_axis(sizes, np.clip(best + np.arange(-1, 2), 0, ORDER - 1), axis=-1)
    top = around[..., 1]
    inside = (best[..., 0] > 0) & (best[..., 0] < ORDER - 1)
    return np.where(inside, 2 * top - around.min(axis=-1), top)
