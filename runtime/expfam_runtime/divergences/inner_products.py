"""KL between all pairs of two batches as one matrix product, with a bound on its error.

For any member r, the law of cosines gives

    KL(p || q) = KL(p || r) + KL(r || q) - <eta(p) - eta(r), theta(q) - theta(r)>,

a row that depends on p times a column that depends on q. With r among the members, and locations
measured from r's, the terms are as large as the members' spread, whatever their common offset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, Array, Rung, Value, trapping
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.arithmetic.dense import product_roundings
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.compiler.control import fma
from expfam_runtime.compiler.kernel import Kernel
from expfam_runtime.coordinates import flattened, multiplicities
from expfam_runtime.core.domains import Simplex
from expfam_runtime.information.batches import Batch, Form
from expfam_runtime.information.kl import SHARED_MASS, kl_within
from expfam_runtime.information.normaliser import is_limit
from expfam_runtime.information.points import Point, difference
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision.ladder import TOLERANCE

# This many evenly spaced members stand for a batch, in choosing r and in trying the bound.
_SAMPLE = 32
# Up to this many terms, one loop gives the product and bounds them one by one, faster than BLAS.
_FEW_TERMS = 8
# A member's factors cost about as much in double-double as recomputing this many entries.
_ENTRIES_PER_MEMBER = 4
# Terms below the smallest normal number, 2e-308, round by more than the bound allows for.
_UNDERFLOW = 1e-300
# Filling the empty entries of simplices with SHARED_MASS changes a finite KL by far less than this.
_FILLING = 1e-30


def _sum_of_products(
    left: Any, left_error: Any, value: Any, error: Any, *columns: Any
) -> tuple[list[Any], Any]:
    """One entry of both products. The right factors come without their rows of ones."""
    value, error, count = value + left[1], fma(error, left_error[1], left_error[0]), len(left) - 2
    for k, column in enumerate(columns[:count], 2):
        value = fma(left[k], column, value)
    for k, column in enumerate(columns[count:], 2):
        error = fma(left_error[k], column, error)
    return [value], ~(value > error)


@cache
def _fused(columns: int) -> Kernel:
    return Kernel(_sum_of_products, [1, 1] + [0] * columns, optimistic=False)


@dataclass(frozen=True)
class Factors:
    """`left @ right` is KL, and is accurate where it exceeds `left_error @ right_error`."""

    left: Array
    right: Array
    left_error: Array
    right_error: Array
    #: The entries of simplices that each p has, and that each q lacks.
    supports: tuple[Any, Any] | None

    def fill(self, rows: slice, columns: slice, out: Array) -> Mask:
        """Write a tile, and return which of its entries the bound does not cover."""
        doubtful = self._product(rows, columns, out)
        if self.supports is not None:
            infinite = self.supports[0][rows] @ self.supports[1][columns].T > 0
            np.copyto(out, np.inf, where=infinite)
            doubtful &= ~infinite
        return doubtful

    def _product(self, rows: slice, columns: slice, out: Array) -> Mask:
        """An overflow in the product also overflows the bound, which is scaled up."""
        left, left_error = self.left[rows], self.left_error[rows]
        right, right_error = self.right[:, columns], self.right_error[:, columns]
        if len(right) <= _FEW_TERMS and out.flags.c_contiguous:
            across = [right[0], right_error[1], *right[2:], *right_error[2:]]
            arguments = [left[:, None], left_error[:, None], *across]
            if plan := _fused(len(across)).plan(arguments):
                plan.fill(arguments, [out], marks := np.empty(plan.marks, np.uint8))
                return marks[: out.size].view(bool).reshape(out.shape)
        with np.errstate(all="ignore"):
            return ~(np.matmul(left, right, out=out) > left_error @ right_error)


def _spaced(count: int) -> slice:
    return slice(0, count, -(-count // _SAMPLE))


def _is_limit(side: Batch) -> Any:
    point = side.form.point(FLOATS, side.arrays)
    with np.errstate(all="ignore"):
        return np.broadcast_to(is_limit(point), side.shape)


def _reference(side: Batch) -> Batch | None:
    """The most central of a sample of the members, by rank, among those with a finite theta."""
    sample = side.take(_spaced(*side.shape), side.shape)
    distance = np.where(_is_limit(sample), np.inf, 0.0)
    for array, rank in zip(sample.arrays, side.form.ranks.values(), strict=True):
        if array.ndim > rank:
            places = array.reshape(len(array), -1).argsort(0).argsort(0)
            distance += abs(places - len(array) / 2).mean(1)
    return sample.take(distance.argmin(), sample.shape) if distance.min() < np.inf else None


def _filled(side: Batch) -> tuple[Batch, Any]:
    """Limit members with a trace of mass in the empty entries of their simplices, and where.

    Such a member rules those outcomes out. Its KL from another is infinite if that has any of
    them, and is otherwise the limit as the trace vanishes.
    """
    named, empty = side.named, [np.zeros((*side.shape, 0), bool)]
    for name, domain in side.form.definition.parameters.items():
        if isinstance(domain, Simplex):
            zero = np.broadcast_to(named[name] == 0, side.shape + named[name].shape[-1:])
            if zero.any():
                zero = zero & _is_limit(side)[:, None]
                named[name] = np.where(zero, SHARED_MASS, named[name])
            empty.append(zero)
    return Batch(side.form, list(named.values())), np.hstack(empty)


def _row(p: Point, r: Point) -> tuple[Value, Value]:
    return kl_within(p, r), flattened(p.xp, difference(r.eta, p.eta), p.ranks)


def _column(q: Point, r: Point) -> tuple[Value, Value]:
    step = flattened(q.xp, difference(q.theta, r.theta), q.ranks)
    return kl_within(r, q), step * multiplicities(r.theta, r.ranks) if 2 in r.ranks else step


def _enclosed(
    xp: Rung, terms: Callable[..., Any], form: Form, centre: Form, *arrays: Any
) -> tuple[list[Any], bool]:
    values = [xp.number(array) for array in arrays]
    origin = centre.point(xp, values[len(form.ranks) :])
    found = terms(form.point(xp, values).relative_to(origin), origin.relative_to(origin))
    return [read(part) for read in (xp.midpoint, xp.radius) for part in found], False


@cache
def _kernel(bits: int, terms: Callable[..., Any], form: Form, centre: Form) -> Kernel:
    ranks = [*form.ranks.values(), *centre.ranks.values()]
    xp = BALLS if bits == BALLS.bits else DOUBLED
    return Kernel(partial(_enclosed, xp, terms, form, centre), ranks, optimistic=False)


def _terms(
    xp: Rung, side: Batch, reference: Batch, terms: Callable[..., Any]
) -> tuple[Array, Array]:
    """The midpoints and the radii of each member's KL with r, followed by its coordinates."""
    kernel, shape = _kernel(xp.bits, terms, side.form, reference.form), side.shape

    def work(span: slice) -> Array:
        arrays = [*side.take(span, shape).arrays, *reference.arrays]
        plan = kernel.plan(arrays) if side.entry_size <= _FEW_TERMS else None
        with trapping():
            found = (plan(arrays) if plan else kernel.function(*arrays))[0]
        table = np.empty((2, span.stop - span.start, 1 + found[1].shape[-1]))
        for part, constant, coordinates in zip(table, found[::2], found[1::2], strict=True):
            part[:, 0], part[:, 1:] = constant, coordinates
        return table

    size = side.entry_size
    tables = map_blocks(work, shape[0], 2 * rows_per_block(size), blas=size > _FEW_TERMS)
    middle, radius = np.concatenate(tables, axis=1)
    # A member with an unknown or infinite term gets NaN throughout, which no bound covers.
    if not (finite := np.isfinite(middle) & np.isfinite(radius)).all():
        middle[~finite.all(1)] = np.nan
    return middle, radius


def _norms(table: Array, scale: Array) -> Array:
    scaled = table * scale
    # The added constant covers the squares that underflow.
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", scaled, scaled) + _UNDERFLOW))


def _factors(xp: Rung, ps: Batch, qs: Batch, reference: Batch, supports: Any) -> Factors:
    floor = _UNDERFLOW if supports is None else _FILLING
    a, a_radius = _terms(xp, ps, reference, _row)
    b, b_radius = _terms(xp, qs, reference, _column)
    count, ones_a, ones_b = a.shape[1] + 1, np.ones(len(a)), np.ones(len(b))
    # Two more roundings take the factors themselves to float64.
    rounding = UNIT * (product_roundings(count) + 2)
    with np.errstate(all="ignore"):
        size_a, size_b = abs(a), abs(b) + b_radius
        error_a, error_b = a_radius + rounding * size_a, b_radius
        own_a, own_b = error_a[:, 0] + floor, error_b[:, 0] + rounding * size_b[:, 0]
        lefts, rights = [error_a[:, 1:], size_a[:, 1:]], [size_b[:, 1:], error_b[:, 1:]]
        if xp is DOUBLED:
            # The radii are so small that one product may overstate their own, and serve for two.
            lefts, rights = lefts[:1], [rights[0] + rights[1] / rounding]
        elif count > _FEW_TERMS:
            # Cauchy-Schwarz, once each coordinate has the same size on both sides.
            peak_a, peak_b = (np.fmax.reduce(s[:, 1:], 0) + _UNDERFLOW for s in (size_a, size_b))
            scale = np.sqrt(peak_b) / np.sqrt(peak_a)
            lefts = [_norms(table, scale) for table in lefts]
            rights = [_norms(table, 1 / scale) for table in rights]
        return Factors(
            np.column_stack([ones_a, a]),
            np.vstack([b[:, 0], ones_b, b[:, 1:].T]),
            np.column_stack([own_a, ones_a, *lefts]) / TOLERANCE,
            np.vstack([ones_b, own_b, *(table.T for table in rights)]),
            supports,
        )


def factorised(ps: Batch, qs: Batch) -> Factors | None:
    """The factors of KL(p_i || q_j), for batches along one axis; None if there is no reference."""
    (n,), (m,), supports = ps.shape, qs.shape, None
    if not ps.form.kept + qs.form.kept:  # A kept theta may be finite where its parameter is 0.
        (ps, lacking_p), (qs, lacking_q) = _filled(ps), _filled(qs)
        if lacking_p.any() or lacking_q.any():
            used = lacking_q.any(0)
            supports = np.float32(~lacking_p[:, used]), np.float32(lacking_q[:, used])
    reference = _reference(qs) or _reference(ps)
    if reference is None:
        return None
    if ps.entry_size == 1:  # A trial would cost more than it could save.
        return _factors(DOUBLED, ps, qs, reference, supports)
    factors = _factors(BALLS, ps, qs, reference, supports)
    rows, columns = _spaced(n), slice(0, m, -(-m // _SAMPLE**2))
    trial = np.empty((len(factors.left[rows]), len(range(m)[columns])))
    missed = factors.fill(rows, columns, trial) & ~np.isnan(trial)
    if missed.mean() * n * m > _ENTRIES_PER_MEMBER * (n + m):
        return _factors(DOUBLED, ps, qs, reference, supports)
    return factors
