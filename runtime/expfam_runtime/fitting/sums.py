"""One pass over the rows, which adds up some terms of them with a bound on the error.

Each block goes through a compiled loop, which also checks the rows. A block that cannot be
compiled, or in which the loop meets anything unusual, goes through the same terms on NumPy.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from math import inf, prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import BALLS, FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.balls.ball import Ball, GuardedBall
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.arithmetic.dense import product_roundings, sum_roundings
from expfam_runtime.arithmetic.doubled.number import Doubled
from expfam_runtime.compiler.control import two_sum
from expfam_runtime.compiler.kernel import LONGEST_UNROLLED, Kernel
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Sphere
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import DeferredRows, GramRows, OneRow, Rows
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS, reduce_blocks, rows_per_light_block
from expfam_runtime.precision.exponentials import Deferred, Deferring
from expfam_runtime.precision.schedule import DOUBLE, HIGH, RUNGS, SINGLE, arithmetic

#: `terms(definition, xp, rows, x, fixed, [row])`: some sums. Each such function is compiled once.
Terms: TypeAlias = Callable[..., Sequence[Value]]

#: The most rows that one run of a loop adds up, as `rows_per_light_block` gives them.
LONGEST_BLOCK = 4 * BLOCK_ELEMENTS
# The error of a loop's plain sum, of at most 512 numbers at a time. A compensated sum adds up what
# it rounds away in the same manner, and so has the square of this.
_ROUNDING = UNIT * product_roundings(512)
# To start and end one column's sum, a loop takes as long as NumPy does to add this many rows.
_FEW = 64
# Room for the sums beyond those of t: the weight, fixed parameters, and the blocks of a prior.
_MORE = 64


class Precision(NamedTuple):
    """A way to sum: in this many bits and, if `wide`, with exponentials of any size."""

    bits: int
    wide: bool = False

    @property
    def result_bits(self) -> int:
        """The precision in which the sums are kept. Only Arb has the range for wide ones."""
        return HIGH if self.wide else self.bits

    def add(self, a: list[Value], b: list[Value]) -> list[Value]:
        """The sums over two sets of rows together."""
        with arithmetic(self.result_bits):
            return [u + v for u, v in zip(a, b, strict=True)] if a and b else a or b


def sum_rows(
    terms: Terms,
    data: Observations,
    precision: Precision,
    fixed: Mapping[str, Array],
    row: Any = None,
    trials: int = 0,
) -> list[Value]:
    """The total weight and then the terms, in blocks and on threads; empty if nothing has weight.

    With `trials`, fixed parameters may list that many values, for each of which one column is
    summed. The terms get the `row`, if one is given.
    """
    definition, (bits, wide), weighted = data.definition, precision, data.weights is not None
    # The rows go on the last axis before their own, after those of the separate fits.
    axis, shared = len(data.batch_shape), [*fixed.values(), *([] if row is None else [row])]
    pairs = zip(shared, _ranks(definition, fixed), strict=False)
    shared = [v[..., None, *[slice(None)] * rank] if v.ndim > rank else v for v, rank in pairs]
    for k, name in enumerate(fixed) if data.own else ():
        if name in data.own:
            whole = (len(data), *data.batch_shape, *data.own[name].shape[axis + 1 :])
            shared[k] = np.moveaxis(np.broadcast_to(data.own[name], whole), 0, axis)
    matrices = 2 in definition.totals.returns

    def compiled(x: Array, weights: Any, optimistic: bool) -> list[Value] | None:
        if len(x) < _FEW < prod(data.batch_shape):
            return None
        kernel = adder(terms, definition, bits, optimistic, (*fixed,), row is not None, weighted)
        arguments = [np.moveaxis(x, 0, axis) if axis else x, *shared, *[weights] * weighted]
        if (plan := kernel.plan(arguments)) is None:
            return None
        results, marks = plan(arguments)
        if marks is not None:
            return None
        sums = gathered(bits, results, batch := len(plan.shape) - 1)
        weight = sums.pop()[(0,) * batch] if weighted else RUNGS[bits].number(len(x))
        return [weight, *sums] if weight.mid else []

    def on_numpy(x: Array, weights: Any) -> list[Value]:
        gram = matrices and bits == SINGLE and data.support.rank == 1
        if x.ndim > 1 and len(x) ** 2 > x.size and not gram:
            x = np.asfortranarray(x)  # Every later pass then runs along the long axis.
        known, about = dict(zip(fixed, shared, strict=False)), shared[len(fixed) :]
        with arithmetic(bits) as xp:
            kind = DeferredRows if wide else GramRows if gram else Rows
            rows = kind(xp, len(x), weights, 1 if trials else axis)
            values = _entered(xp, x[None] if trials else np.moveaxis(x, 0, axis), data.support)
            if not wide:
                return [rows.weight, *terms(definition, xp, rows, values, known, *about)]
            sums = terms(definition, Deferring(xp), rows, Deferred(values), known, *about)
        with arithmetic(HIGH) as xp:
            return [xp.number(rows.weight), *(total.within(xp) for total in sums)]

    def work(block: slice) -> list[Value]:
        # Far trials are expected to overflow, which the rules for infinities put up with.
        for optimistic in () if wide or bits > DOUBLE else (True, False) if trials else (True,):
            if (sums := compiled(*data.unchecked(block), optimistic)) is not None:
                return sums
        x, weights = data.block(block)
        return on_numpy(x, weights) if len(x) else []

    if data.own:
        return work(slice(0, len(data)))
    rows = data.block_rows * (4 if matrices else 1)  # A matrix product blocks for the cache itself.
    if bits == SINGLE and not matrices:
        rows = rows_per_light_block(len(data), prod(data.x.shape[1:]))
    blas = matrices and data.x.size > 4096
    return reduce_blocks(work, len(data), rows // (trials or 1) or 1, precision.add, blas=blas)


def _ranks(definition: Definition, names: Iterable[str]) -> list[int]:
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


@cache
def adder(
    terms: Terms,
    definition: Definition,
    bits: int,
    optimistic: bool,
    names: tuple[str, ...],
    centred: bool,
    weighted: bool,
) -> Kernel:
    """The loop that checks and sums `(x, *fixed, [row], [weights])`. The last sum is the weight."""
    xp, support, words = RUNGS[bits], definition.support, 2 if bits == SINGLE else 3

    # Like BLAS, float64 adds up matrices plainly, at half the cost.
    plain = [
        bits == SINGLE and is_symmetric(rank) for rank in (*definition.totals.returns, *[0] * _MORE)
    ]

    def one_row(x: Any, *others: Any) -> tuple[list[Any], Any]:
        fixed, weight = dict(zip(names, others, strict=False)), others[-1] if weighted else 1
        sound = support.contains(x, {"d": support.dimension_of(x.shape), **fixed})
        rows, about, results = OneRow(xp, weight), others[len(names) : len(names) + centred], []
        x = _entered(xp, x, support)
        x = GuardedBall(*x.parts()) if xp is BALLS and not optimistic else x
        sums = [*terms(definition, xp, rows, x, fixed, *about), *[rows.weight] * weighted]
        for term, rough in zip(sums, plain, strict=False):
            high, low, radius = np.broadcast_arrays(*term.expansion())
            results += [high, radius + _ROUNDING ** (2 - rough) * abs(high), low][:words]
        return results, ~(sound & (weight >= 0) & (weight < inf))

    ranks = [support.rank, *_ranks(definition, names)[: len(names) + centred], *[0] * weighted]
    compensated = [k == 0 and not rough for rough in plain for k in range(words)]
    return Kernel(one_row, ranks, optimistic, compensated)


def gathered(bits: int, results: Sequence[Any], axis: int = 0) -> list[Value]:
    """The sums, from the results of an `adder`, which has put two parts of each along an axis."""
    first, second = ((*[slice(None)] * axis, i) for i in (0, 1))
    if bits == SINGLE:
        pairs = zip(results[::2], results[1::2], strict=True)
        with np.errstate(invalid="ignore"):
            return [Ball(a[first] + a[second], UNIT, radius[first]) for a, radius in pairs]
    return [
        Doubled(*two_sum(a[first], a[second] + low[first]), 0.0, radius[first])
        for a, radius, low in zip(results[::3], results[1::3], results[2::3], strict=True)
    ]


def run_compiled(
    function: Callable[..., tuple[Sequence[Any], Any]],
    definition: Definition,
    bits: int,
    values: Sequence[Value],
    fixed: Mapping[str, Array],
    optimistic: bool = True,
) -> tuple[Any, Any] | None:
    """Run `function(definition, xp, values, fixed)` as a kernel; None if it cannot be compiled.

    The values are a scalar, the blocks of t, and perhaps another scalar, with their errors.
    """
    blocks = zip(values[1:], definition.totals.returns, strict=False)
    if any(rank == 2 and block.shape[-1] > LONGEST_UNROLLED for block, rank in blocks):
        return None
    step = 2 if bits == SINGLE else 1
    arguments = [*fixed.values(), *(part for v in values for part in v.expansion()[::step])]
    plan = _reader(function, definition, bits, optimistic, (*fixed,), len(values)).plan(arguments)
    return None if plan is None else plan(arguments)


@cache
def _reader(
    function: Any, definition: Definition, bits: int, optimistic: bool, names: Any, count: int
) -> Kernel:
    xp, words = RUNGS[bits], 2 if bits == SINGLE else 3

    def read(*arguments: Any) -> Any:
        parts = [arguments[i : i + words] for i in range(len(names), len(arguments), words)]
        values = [xp.number(Doubled(a, low[0] if low else None, 0.0, r)) for a, *low, r in parts]
        return function(definition, xp, values, dict(zip(names, arguments, strict=False)))

    ranks = [abs(rank) for rank in (0, *definition.totals.returns, 0)[:count] for _ in range(words)]
    return Kernel(read, _ranks(definition, names)[:-1] + ranks, optimistic)
