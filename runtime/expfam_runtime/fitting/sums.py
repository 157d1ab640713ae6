"""One pass over the rows, which adds up some terms of them with a bound on the error.

Each block goes through a compiled loop, which also checks the rows. A block that cannot be
compiled, or in which the loop meets anything unusual, goes through the same terms on NumPy.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from math import inf, prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.balls.ball import Ball
from expfam_runtime.arithmetic.bounded import UNIT, ZERO
from expfam_runtime.arithmetic.dense import product_roundings, sum_roundings
from expfam_runtime.arithmetic.doubled.number import Doubled
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.control import two_sum
from expfam_runtime.compiler.kernel import Kernel
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Sphere
from expfam_runtime.fitting.exponentials import Deferred, DeferredRows, Deferring
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import OneRow, Rows
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS, reduce_blocks, rows_per_light_block
from expfam_runtime.precision.schedule import DOUBLE, HIGH, SINGLE, arithmetic

#: `terms(definition, xp, rows, x, fixed, [row])`: some sums. Each such function is compiled once.
Terms: TypeAlias = Callable[..., Sequence[Value]]
#: `function(definition, xp, sums, fixed, option, [row])`: results, and where they are in doubt.
Reading: TypeAlias = Callable[..., tuple[Sequence[Any], Any]]

#: The most rows that one run of a loop adds up, as `rows_per_light_block` gives them.
LONGEST_BLOCK = 4 * BLOCK_ELEMENTS
# What a compensated sum rounds away is itself added up in floats, at most 512 numbers at a time.
_ROUNDING = (UNIT * product_roundings(512)) ** 2


class Packed(NamedTuple):
    """Sums side by side, in the form in which one compiled loop hands them to the next."""

    #: Each has the axes of the fits, an axis of 2, and one for the entries of all the sums. The
    #: two rows of `totals` add up to the sums, and the first row of `radii` bounds their errors.
    totals: Any
    radii: Any
    #: The number of rows. If they are `weighted`, the last sum is their weight.
    length: Any
    shapes: tuple[Shape, ...]
    weighted: bool
    #: Whether all came from compiled loops, so that nothing overflowed or underflowed.
    ordinary: bool = False

    def values(self, xp: Rung) -> list[Value]:
        """The total weight and then the sums, in an arithmetic."""
        with np.errstate(all="ignore"):
            high, low = two_sum(self.totals[..., 0, :], self.totals[..., 1, :])
            radius = np.where(np.isfinite(high), self.radii[..., 0, :], inf)
        batch, sums, start = high.shape[:-1], [], 0
        for shape in self.shapes:
            entries = slice(start, start := start + prod(shape))
            a, b, c = (v[..., entries].reshape(batch + shape)[()] for v in (high, low, radius))
            sums.append(xp.number(Doubled(a, b, 0.0, c)))
        return [sums.pop()[(0,) * len(batch)] if self.weighted else xp.number(self.length), *sums]

    def plus(self, other: "Packed") -> "Packed":
        """The sums over two sets of rows together."""
        with np.errstate(all="ignore"):
            totals, lost = two_sum(self.totals, other.totals)
            totals[..., 1, :] += lost[..., 0, :]
            radii = self.radii + other.radii
            radii[..., 0, :] += abs(lost[..., 1, :]) + UNIT * abs(totals[..., 1, :])
        length, ordinary = self.length + other.length, self.ordinary and other.ordinary
        return Packed(totals, radii, length, self.shapes, self.weighted, ordinary)


#: The total weight and then the sums: packed, or as values in Arb; empty if no row was summed.
Sums: TypeAlias = Packed | list[Value]


def unpacked(xp: Rung, sums: Sums) -> list[Value]:
    """The total weight and then the sums, in an arithmetic."""
    return sums.values(xp) if isinstance(sums, Packed) else sums


class Precision(NamedTuple):
    """A way to sum: in this many bits and, if `wide`, with exponentials of any size."""

    bits: int
    wide: bool = False

    @property
    def result_bits(self) -> int:
        """The precision in which the sums are kept. Only Arb has the range for wide ones."""
        return HIGH if self.wide else self.bits

    def add(self, a: Any, b: Any) -> Any:
        """The `Sums` over two sets of rows together."""
        if not (a and b):
            return a or b
        if isinstance(a, Packed):
            return a.plus(b)
        with arithmetic(self.result_bits):
            return [u + v for u, v in zip(a, b, strict=True)]


def sum_rows(
    terms: Terms,
    data: Observations,
    precision: Precision,
    fixed: Mapping[str, Array],
    row: Any = None,
    trials: int = 0,
) -> Sums:
    """Add up the terms, in blocks and on threads. They get the `row`, if one is given.

    With `trials`, fixed parameters may list that many values, for each of which one column is
    summed.
    """
    n, rows = len(data), data.block_rows // (trials or 1) or 1
    if matrices := 2 in data.definition.totals.returns:
        rows *= 4  # A matrix product blocks for the cache itself.
    elif precision.bits == SINGLE:
        rows = rows_per_light_block(n, prod(data.x.shape[1:]) * (trials or 1))
    work = partial(_sum_block, terms, data, precision, fixed, row, trials)
    return reduce_blocks(work, n, rows, precision.add, blas=matrices and data.x.size > 4096)


def _sum_block(
    terms: Terms,
    data: Observations,
    precision: Precision,
    fixed: Mapping[str, Array],
    row: Any,
    trials: int,
    block: slice,
) -> Sums:
    """The rows lie along the last axis before their own, after those of the separate fits."""
    definition, (bits, wide), weighted = data.definition, precision, data.weights is not None
    axis, batch = len(data.batch_shape), (trials,) if trials else data.batch_shape
    shared = [*fixed.values()] if row is None else [*fixed.values(), row]
    if batch:
        pairs = zip(shared, _ranks(definition, fixed), strict=False)
        shared = [np.expand_dims(v, -1 - rank) if v.ndim > rank else v for v, rank in pairs]
    if bits <= DOUBLE and not wide:
        x, weights = data.unchecked(block)
        arguments = [np.moveaxis(x, 0, axis) if axis else x, *shared]
        arguments += [weights] * weighted
        kind = (tuple(fixed), row is not None, weighted, x.shape[1 + axis :])
        # Far trials are expected to overflow, which the rules for infinities can put up with.
        for optimistic in (True, False) if trials else (True,):
            kernel, shapes = adder(terms, definition, bits, optimistic, *kind)
            if (plan := kernel.plan(arguments)) is not None:
                (totals, radii, *lows), marks = plan(arguments)
                if lows:
                    totals[..., 1, :] += lows[0][..., 0, :]
                if marks is None:
                    return Packed(
                        totals, radii, np.float64(len(x)), shapes[0], weighted, optimistic
                    )
    x, weights = data.block(block)
    if not (length := len(x)):
        return []
    if x.ndim > 1 and length * length > x.size:
        x = np.asfortranarray(x)  # Every later pass then runs along the long axis.
    known, about = dict(zip(fixed, shared, strict=False)), shared[len(fixed) :]
    with arithmetic(bits) as xp:
        x = _entered(xp, x[None] if trials else np.moveaxis(x, 0, axis), data.support)
        rows = (DeferredRows if wide else Rows)(xp, length, weights, len(batch))
        if not wide:
            sums = list(terms(definition, xp, rows, x, known, *about))
            if bits > DOUBLE:
                return [rows.weight, *sums]
            return _packed(sums, rows.weight if weighted else None, length, batch)
        sums = list(terms(definition, Deferring(xp), rows, Deferred(x), known, *about))
    with arithmetic(HIGH) as xp:
        return [xp.number(rows.weight), *(total.within(xp) for total in sums)]


def _ranks(definition: Definition, names: Any) -> list[int]:
    """The ranks of some fixed parameters, and then that of a row."""
    return [*(definition.fixed[name].rank for name in names), definition.support.rank]


def _entered(xp: Rung, x: Array, support: Domain) -> Value:
    """Checked rows in an arithmetic. One of length 1 to rounding stands for its direction."""
    if not isinstance(support, Sphere):
        return Ball(x) if xp is BALLS else xp.number(x)  # Checked rows hold no infinity.
    if xp is not BALLS:
        rows = xp.number(x)
        return rows / xp.sqrt(xp.inner(rows, rows))[..., None]
    with np.errstate(under="ignore"):
        rows = x * (1 / np.sqrt(FLOATS.inner(x, x)))[..., None]
    return Ball(rows, UNIT * (sum_roundings(x.shape[-1]) / 2 + 4))


def _packed(sums: list[Value], weight: Value, length: int, batch: Shape) -> Packed:
    shapes = [total.shape[len(batch) :] for total in sums] + [()] * (weight is not None)
    both, start = np.zeros((2, *batch, 2, sum(map(prod, shapes)))), 0
    for total, shape in zip([*sums, weight], shapes, strict=False):
        entries = slice(start, start := start + prod(shape))
        for (i, j), part in zip(((0, 0), (0, 1), (1, 0)), total.expansion(), strict=True):
            both[i, ..., j, entries].reshape(batch + shape)[...] = part
    return Packed(both[0], both[1], np.float64(length), tuple(shapes), weight is not None)


@cache
def adder(
    terms: Terms,
    definition: Definition,
    bits: int,
    optimistic: bool,
    names: tuple[str, ...],
    centred: bool,
    weighted: bool,
    event: Shape,
) -> tuple[Kernel, list[tuple[Shape, ...]]]:
    """The loop over rows of one shape, and a list to which tracing it adds the sums' shapes."""
    xp, shapes = BALLS if bits == SINGLE else DOUBLED, []

    def one_row(x: Any, *others: Any) -> tuple[list[Any], Any]:
        fixed, weight = dict(zip(names, others, strict=False)), others[-1] if weighted else 1
        sound = definition.support.contains(x, {"d": event[-1] if event else None, **fixed})
        rows, about = OneRow(xp, weight), others[len(names) : len(names) + centred]
        x = _entered(xp, x, definition.support) if optimistic else xp.number(x)
        sums = [*terms(definition, xp, rows, x, fixed, *about), *[rows.weight] * weighted]
        shapes.append(tuple(total.shape for total in sums))
        high, low, radius = (
            np.stack([part[i] for part in parts for i in np.ndindex(part.shape)])
            for parts in zip(*(np.broadcast_arrays(*v.expansion()) for v in sums), strict=True)
        )
        results = [high, radius + _ROUNDING * abs(high), low]
        return results[: 2 + (bits > SINGLE)], ~(sound & (weight >= 0) & (weight < inf))

    ranks = [len(event), *_ranks(definition, names)[: len(names) + centred], *[0] * weighted]
    return Kernel(one_row, ranks, optimistic, (True, False, False)), shapes


def run_on(
    sums: Sums,
    function: Reading,
    definition: Definition,
    bits: int,
    fixed: Mapping[str, Array],
    row: Any = None,
    option: Any = ZERO,
    optimistic: bool = True,
) -> tuple[Any, Any] | None:
    """The results of a compiled function of the sums, and its marks; None if it cannot be run."""
    if not isinstance(sums, Packed):
        return None
    kind = (tuple(fixed), row is not None, sums.weighted, sums.shapes)
    arguments = (*sums[:3], option, *fixed.values(), *([] if row is None else [row]))
    plan = reader(function, definition, bits, optimistic, *kind).plan(arguments)
    return plan and plan(arguments)


@cache
def reader(
    function: Reading,
    definition: Definition,
    bits: int,
    optimistic: bool,
    names: tuple[str, ...],
    centred: bool,
    weighted: bool,
    shapes: tuple[Shape, ...],
) -> Kernel:
    """The kernel of a function of packed sums with these shapes."""
    xp = BALLS if bits == SINGLE else DOUBLED

    def read(totals: Any, radii: Any, length: Any, option: Any, *others: Any) -> Any:
        sums = Packed(totals, radii, length, shapes, weighted).values(xp)
        fixed = dict(zip(names, others, strict=False))
        return function(definition, xp, sums, fixed, option, *others[len(names) :])

    ranks = _ranks(definition, names)[: len(names) + centred]
    return Kernel(read, (2, 2, 0, 0, *ranks), optimistic)
