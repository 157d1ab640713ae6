"""KL between all pairs of two batches as one matrix product, with a bound on its error.

For any member r, the law of cosines gives

    KL(p || q) = KL(p || r) + KL(r || q) - <eta(p) - eta(r), theta(q) - theta(r)>,

a row that depends on p times a column that depends on q. With r among the members, and locations
measured from r's, the terms are as large as the members' spread, whatever their common offset.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, Array, Rung, Value, trapping
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.arithmetic.dense import product_roundings
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.coordinates import flattened, multiplicities
from expfam_runtime.divergences.kl import kl_within
from expfam_runtime.divergences.pairs import relative_to
from expfam_runtime.divergences.tiles import Side
from expfam_runtime.information.points import Point, difference
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision.ladder import TOLERANCE

# This many evenly spaced members stand for a batch, in choosing r and in trying the bound.
_SAMPLE = 32
# Up to this many terms, a second product that bounds them one by one costs next to nothing.
_FEW_TERMS = 8
# A member's factors cost about as much in double-double as recomputing this many entries.
_ENTRIES_PER_MEMBER = 4
# Terms below the smallest normal number, 2e-308, round by more than the bound allows for.
_UNDERFLOW = 1e-300


@dataclass(frozen=True)
class Factors:
    """`left @ right.T` is KL, and is accurate where it exceeds `left_error @ right_error.T`."""

    left: Array
    right: Array
    left_error: Array
    right_error: Array

    def fill(self, rows: slice, columns: slice, out: Array) -> Mask:
        """Write a tile, and return which of its entries the bound does not cover."""
        with np.errstate(all="ignore"):
            np.matmul(self.left[rows], self.right[columns].T, out=out)
            # An overflow in the product also overflows the bound, which is scaled up.
            covered: Mask = out > self.left_error[rows] @ self.right_error[columns].T
        return np.logical_not(covered, out=covered)


def _spaced(count: int) -> slice:
    return slice(0, count, -(-count // _SAMPLE))


def _reference(side: Side) -> Mapping[str, Any] | None:
    """The most central of a sample of the members, by rank, among those with a finite theta."""
    definition, sample = side.definition, side.at(_spaced(side.count))
    count = len(range(side.count)[_spaced(side.count)])
    point = Point(FLOATS, definition, sample)
    with np.errstate(all="ignore"):
        theta = flattened(FLOATS, point.theta, point.ranks)
    distance = np.where(np.isfinite(theta).all(-1), 0.0, np.inf) + np.zeros(count)
    for name in side.varying:
        ranks = sample[name].reshape(count, -1).argsort(0).argsort(0)
        distance += abs(ranks - count / 2).mean(1)
    best = int(distance.argmin())
    return (
        side.at(range(side.count)[_spaced(side.count)][best]) if distance[best] < np.inf else None
    )


def _row(p: Point, r: Point) -> tuple[Value, Value]:
    return kl_within(p, r), flattened(p.xp, difference(r.eta, p.eta), p.ranks)


def _column(q: Point, r: Point) -> tuple[Value, Value]:
    step = flattened(q.xp, difference(q.theta, r.theta), q.ranks)
    return kl_within(r, q), step * multiplicities(r.theta, r.ranks) if 2 in r.ranks else step


def _terms(
    xp: Rung,
    side: Side,
    reference: Mapping[str, Any],
    terms: Callable[[Point, Point], tuple[Value, Value]],
) -> tuple[Array, Array]:
    """The midpoints and the radii of each member's KL with r, followed by its coordinates."""

    def lifted(source: Mapping[str, Any]) -> Point:
        return Point(xp, side.definition, {name: xp.number(v) for name, v in source.items()})

    def work(span: slice) -> Array:
        with trapping():
            origin = lifted(reference)
            point = relative_to(lifted(side.at(span)), origin)
            constant, coordinates = terms(point, relative_to(origin, origin))
            table = np.empty((2, span.stop - span.start, 1 + coordinates.shape[-1]))
            for part, read in zip(table, (xp.midpoint, xp.radius), strict=True):
                part[:, 0], part[:, 1:] = read(constant), read(coordinates)
        return table

    rows = 2 * rows_per_block(side.entry_size)
    middle, radius = np.concatenate(map_blocks(work, side.count, rows, blas=True), axis=1)
    # A member with an unknown or infinite term gets NaN throughout, which no bound covers.
    middle[~(np.isfinite(middle) & np.isfinite(radius)).all(1)] = np.nan
    return middle, radius


def _norms(table: Array, scale: Array) -> Array:
    scaled = table * scale
    # The added constant covers the squares that underflow.
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", scaled, scaled) + _UNDERFLOW))


def _factors(xp: Rung, ps: Side, qs: Side, reference: Mapping[str, Any]) -> Factors:
    a, a_radius = _terms(xp, ps, reference, _row)
    b, b_radius = _terms(xp, qs, reference, _column)
    count, ones_a, ones_b = a.shape[1] + 1, np.ones(len(a)), np.ones(len(b))
    # Two more roundings take the factors themselves to float64.
    rounding = UNIT * (product_roundings(count) + 2)
    with np.errstate(all="ignore"):
        size_a, size_b = abs(a), abs(b) + b_radius
        error_a, error_b = a_radius + rounding * size_a, b_radius
        own_a, own_b = error_a[:, 0] + _UNDERFLOW, error_b[:, 0] + rounding * size_b[:, 0]
        lefts, rights = [error_a[:, 1:], size_a[:, 1:]], [size_b[:, 1:], error_b[:, 1:]]
        if xp is BALLS and count > _FEW_TERMS:
            # Cauchy-Schwarz, once each coordinate has the same size on both sides.
            peak_a, peak_b = (np.fmax.reduce(s[:, 1:], 0) + _UNDERFLOW for s in (size_a, size_b))
            scale = np.sqrt(peak_b) / np.sqrt(peak_a)
            lefts = [_norms(table, scale) for table in lefts]
            rights = [_norms(table, 1 / scale) for table in rights]
        return Factors(
            np.column_stack([ones_a, a]),
            np.column_stack([b[:, 0], ones_b, b[:, 1:]]),
            np.column_stack([own_a, ones_a, *lefts]) / TOLERANCE,
            np.column_stack([ones_b, own_b, *rights]),
        )


def factorised(ps: Side, qs: Side) -> Factors | None:
    """The factors of KL(p_i || q_j); None if the sample holds only limit members."""
    reference = _reference(qs) or _reference(ps)
    if reference is None:
        return None
    factors = _factors(BALLS, ps, qs, reference)
    rows, columns = _spaced(ps.count), slice(0, qs.count, -(-qs.count // _SAMPLE**2))
    trial = np.empty((len(factors.left[rows]), len(factors.right[columns])))
    missed = factors.fill(rows, columns, trial) & ~np.isnan(trial)
    if missed.mean() * ps.count * qs.count > _ENTRIES_PER_MEMBER * (ps.count + qs.count):
        return _factors(DOUBLED, ps, qs, reference)
    return factors
