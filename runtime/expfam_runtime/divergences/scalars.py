"""KL between any two laws on the line, on whole numbers or on the circle, by quadrature.

With r = log p - log q, it sums p r - p + q, which is never negative, so nothing cancels however
near the two are. What q holds outside the support of p completes the sum.
"""

from functools import cache
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import Circle, point_masses
from expfam_runtime.errors import ConvergenceError
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Form
from expfam_runtime.information.points import Point, is_arb
from expfam_runtime.precision import Accurate
from expfam_runtime.univariate.intervals import Quadrature
from expfam_runtime.univariate.line import Indices, ends

# The quantiles of both laws at which the range is cut, so that no peak is missed.
_CUTS = np.array([[1e-4], [0.1], [0.5], [0.9], [1 - 1e-4]])
# Double-double settles a log ratio down to this size, and a smaller one counts as 0.
_LEAST_RATIO = 1e-17
# The log of the least gap from an end other than 0 that Arb can add to it.
_CLOSEST = -2000.0
# Two distances at which a tail has taken its final form, and two log gaps from an end likewise.
_FAR, _NEAR = np.array([[1e250], [1e300]]), np.array([[-1500.0], [_CLOSEST]])
_MASS_ERROR = 1e-9
# A pair takes a few thousand nodes.
_PAIRS = 128
# The series of (exp(-r) - 1 + r) / r**2 has fourteen digits from these terms, for |r| < 0.1.
_SERIES = 1 / np.cumprod(np.arange(2.0, 11))


def _log_density(point: Point, x: Value) -> Value:
    """The log density beside any atoms, also for parameters at which its formula reads 0/0."""
    xp, law = point.xp, point.definition
    smooth = None if law.support.integer else law.smooth_log_density
    value = smooth.within(xp, {**point.source, "x": x}) if smooth else point.log_density(x)
    if not (is_arb(xp) and (unknown := xp.radius(value) == inf).any()):
        return value
    # The ladder's own limits would move x too, and so off an end of the support.
    step = 1 / xp.number(2 ** (xp.bits // 4))
    moved = {name: point.source[name] * (1 - step) + step**2 for name in law.parameters}
    nearby = (smooth or law.log_density).within(xp, {**point.source, **moved, "x": x})
    return xp.where(unknown, nearby, value)


@cache
def _logs(first: Form, second: Form, near_end: bool) -> Accurate:
    """log p, log q and log |r| at anchor + offset, or `near_end` at anchor + sign exp(offset)."""

    def function(xp: Rung, anchor: Value, sign: Value, offset: Value, *values: Value) -> Any:
        x = anchor + (sign * xp.exp(offset) if near_end else offset)
        log_p = _log_density(first.point(xp, values), x)
        log_q = _log_density(second.point(xp, values[len(first.ranks) :]), x)
        return log_p, log_q, xp.log(abs(log_p - log_q) + _LEAST_RATIO)

    ranks = [0, 0, 0, *first.ranks.values(), *second.ranks.values()]
    fixed = [False] * len(ranks)
    return Accurate(function, ranks, (0, 0, 0), tolerance=1e-13, floor=1e-11, movable=fixed)


def _log_terms(log_p: Array, log_q: Array, log_size: Array) -> Array:
    """log(p r - p + q), also where r overflows."""
    size = np.exp(log_size)
    # The bound on the size is 1e-11 of it.
    size = np.where(size < 1.0001 * _LEAST_RATIO, 0, size - _LEAST_RATIO)
    r = np.where(log_p < log_q, -size, size)
    near = log_p + 2 * np.log(size) + np.log(np.polynomial.polynomial.polyval(-r, _SERIES))
    above = log_p + log_size + np.log1p(np.expm1(-r) / r)
    below = log_q + np.log1p(-np.exp(r) * (1 - r))
    terms = np.where(size < 0.1, near, np.where(r > 0, above, below))
    return np.where((log_p == -inf) | (r < -800), log_q, terms)


@np.errstate(all="ignore")
def integrated_kl(p: Family, q: Family, shape: Shape) -> Array:
    """KL(p || q) over batches that broadcast to this shape."""
    found = np.empty(shape)
    for start in range(0, found.size, _PAIRS):
        flat = np.arange(start, min(start + _PAIRS, found.size))
        at = np.unravel_index(flat, shape or (1,))
        pair = (type(m)._of(m._batch.take(at, shape).named) if m.batch_shape else m for m in (p, q))
        found.flat[flat] = _Pairs(*pair, count=len(flat)).kl()
    return found[()]


class _Pairs:
    """Two members, or flat batches of them."""

    def __init__(self, p: Family, q: Family, *, count: int) -> None:
        self._p, self._q, self._count = p, q, count
        self._infinite = np.zeros(count, bool)
        self._whole = p.definition.support.integer
        self._ends = [self._flat(ends(m.definition.support, m.context)) for m in (p, q)]  # type: ignore[arg-type]

    def _flat(self, values: Any) -> Array:
        return np.array([np.broadcast_to(value, self._count) for value in values], float)

    def kl(self) -> Array:
        """The divergence of each pair."""
        p, q, ((low, high), (q_low, q_high)) = self._p, self._q, self._ends
        total, infinite = np.zeros(self._count), self._infinite
        if (low < q_low).any():
            infinite |= (low < q_low) & (p.logcdf(q_low - self._whole) > -inf)
        if (high > q_high).any():
            infinite |= (high > q_high) & (p.logsf(q_high) > -inf)
        if (low > q_low).any():
            total += np.where(low > q_low, q.cdf(low - self._whole), 0)
        if (high < q_high).any():
            total += np.where(high < q_high, q.sf(high), 0)
        mass = np.zeros(self._count)
        for x, log_p, log_q in self._atoms():
            terms = _log_terms(log_p, log_q, np.log(abs(log_p - log_q) + _LEAST_RATIO))
            counted = (x < low) | (x > high) | ((x == low) & (low > q_low))
            total += np.exp(terms) - np.where(counted, np.exp(log_q), 0)
            infinite |= (log_q == -inf) & (log_p > -inf)
            mass += np.exp(log_p)
        self._low, self._high = np.maximum(low, q_low), np.minimum(high, q_high)
        if (rows := np.flatnonzero(~infinite)).size:
            infinite[rows] = self._diverges(rows)
        if (rows := np.flatnonzero(~infinite)).size:
            smooth, terms = self._integrals(rows)
            missed = ~(abs(smooth + mass[rows] - 1) < _MASS_ERROR) & ~infinite[rows]
            if missed.any():
                raise ConvergenceError(
                    f"KL could not be integrated: the mass of this {type(p).__name__} came to "
                    f"{(smooth + mass[rows])[missed][0]:.10g}. It may be too narrow, or too wide, "
                    "for float64"
                )
            total[rows] += terms
        return np.where(infinite, inf, total)

    def _atoms(self) -> list[tuple[Array, Array, Array]]:
        """Each point with a mass beside the densities, and its log mass under p and under q."""
        members = self._p, self._q
        atoms = [
            self._flat(point_masses(m.definition.support, m.context)).reshape(-1, self._count)
            for m in members
        ]
        points, found = np.concatenate(atoms), []
        for k, x in enumerate(points):
            fresh = (points[:k] != x).all(axis=0)
            log_p, log_q = (
                np.where(fresh & (own == x).any(axis=0), m.logpdf(x), -inf)
                for m, own in zip(members, atoms, strict=True)
            )
            found.append((x, log_p, log_q))
        return found

    def _logs(self, rows: Indices, anchor: Array, sign: Any, offset: Array) -> tuple[Array, ...]:
        batches = [m._batch.take(rows, m.batch_shape) for m in (self._p, self._q)]
        accurate = _logs(batches[0].form, batches[1].form, sign is not None)
        arrays = [array for batch in batches for array in batch.arrays]
        return accurate(anchor, np.float64(sign or 1), offset, *arrays)

    def _at(self, rows: Indices, anchor: Array, sign: Any, offset: Array) -> Array:
        """log p and the log terms; with a `sign`, as densities of a log gap, the offset."""
        log_p, log_q, log_size = self._logs(rows, anchor, sign, offset)
        barred = (log_q == -inf) & (log_p > -inf) & ~(log_size < inf)
        self._infinite[rows[barred & self._whole]] = True
        terms = np.where(barred, -inf, _log_terms(log_p, log_q, log_size))
        return np.asarray(np.stack([log_p, terms]) + (0 if sign is None else offset))

    def _diverges(self, rows: Indices) -> Any:
        """Whether, towards an end of the range, r grows as a power and as fast as p falls."""
        found = np.zeros(len(rows), bool)
        for sign, end in (-1.0, self._low[rows]), (1.0, self._high[rows]):
            far = np.isinf(end), np.zeros(len(rows)), None, sign * _FAR, np.log(_FAR)
            near = np.isfinite(end) & (not self._whole), end, -sign, _NEAR, _NEAR
            for at, anchor, way, offset, log_step in far, near:
                if at.any():
                    log_p, _, log_size = self._logs(rows[at], anchor[at], way, offset)
                    logs = log_p + log_size + log_step
                    grows = (log_size[1] > log_size[0] + 1) & (logs[1] >= logs[0] - 1e-9)
                    found[at] |= grows & (logs[1] > -inf)
        return found

    def _cuts(self, rows: Indices) -> Array:
        """Sorted points inside the range, by cut and row."""
        low, high = self._low[rows], self._high[rows]
        cuts = np.concatenate([self._flat(m.ppf(_CUTS))[:, rows] for m in (self._p, self._q)])
        cuts = np.concatenate(
            [cuts, [np.floor(low / 2 + high / 2) if self._whole else low / 2 + high / 2]]
        )
        if isinstance(self._p.definition.support, Circle):
            cuts = np.arctan2(np.sin(cuts), np.cos(cuts))
        inside = (cuts > low - self._whole) & (cuts < high) & (abs(cuts) < 1e300)
        spare = np.where(
            low > -inf,
            np.minimum(low + abs(low) + 1, low / 2 + high / 2),
            np.minimum(high - abs(high) - 1, 0),
        )
        spare = np.floor(spare) if self._whole else spare
        spare = np.where(inside.any(axis=0), np.where(inside, cuts, inf).min(axis=0), spare)
        return np.sort(np.where(inside, cuts, spare), axis=0)

    def _integrals(self, rows: Indices) -> Array:
        """The mass of p, and the sum of the terms."""
        low, high, cuts = self._low[rows] - self._whole, self._high[rows], self._cuts(rows)
        sums, width = np.zeros((2, len(rows))), np.ptp(cuts, axis=0) / 8
        width = np.where(width > 0, width, abs(cuts[0]) + 1)
        edges = np.concatenate([[low], cuts, [high]])
        piece, owner = np.nonzero(edges[:-1] < edges[1:])
        bounds = np.array([edges[piece, owner], edges[piece + 1, owner]])
        plain, parts = np.ones(len(owner), bool), []
        for sign, end in () if self._whole else ((1, low[owner]), (-1, high[owner])):
            gaps = abs(bounds - end)[::sign]
            if (at := plain & (2 * gaps[0] < gaps[1])).any():
                parts.append((owner[at], self._beside(rows[owner[at]], end[at], sign, gaps[:, at])))
                plain &= ~at
        if (rest := owner[plain]).size:
            rule = Quadrature(
                bounds[0, plain], bounds[1, plain], (-inf, inf), self._whole, width[rest]
            )
            parts.append((rest, rule(lambda at, x, step: self._at(rows[rest[at]], x, None, step))))
        for some, logs in parts:
            sums += [np.bincount(some, np.exp(part), len(rows)) for part in logs]
        return sums

    def _beside(self, rows: Indices, end: Array, sign: int, gaps: Array) -> Any:
        """Their logs between two gaps from an end. In the log of the gap, a pole is smooth."""

        def integrand(at: Indices, anchor: Array, offset: Array) -> Array:
            y = anchor + offset
            logs, kept = np.full((2, len(y)), -inf), (end[at] == 0) | (y > _CLOSEST)
            logs[:, kept] = self._at(rows[at[kept]], end[at[kept]], sign, y[kept])
            return logs

        return Quadrature(np.log(gaps[0]), np.log(gaps[1]), (-inf, inf), False, 0.25)(integrand)
