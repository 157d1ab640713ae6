"""One pass over the rows, which adds up some function of them in a chosen precision."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import (
    BALLS,
    DOUBLED,
    FLOATS,
    Array,
    Rung,
    Value,
    arbitrary,
    trapping,
)
from expfam_runtime.arithmetic.balls.ball import Ball
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.arithmetic.dense import sum_roundings
from expfam_runtime.core.domains import Domain, Sphere
from expfam_runtime.fitting.deferred import Deferred, DeferredRows, Deferring
from expfam_runtime.fitting.observations import Observations, Rows
from expfam_runtime.parallel.blocks import reduce_blocks, rows_per_light_block

#: Precisions in bits. A variance of one unit in the last place needs 106 + 37 of them, and the
#: last also serves a row that weighs 1e-600 of the others.
SINGLE, DOUBLE, HIGH, HIGHEST = BALLS.bits, DOUBLED.bits, 320, 2400

#: `terms(xp, rows, x)`: some sums over one block.
Terms: TypeAlias = Callable[[Any, Rows, Value], list[Value]]


class _Trapped:
    """`trapping`, which gives an arithmetic. A generator would cost as much as a short sum."""

    def __init__(self, xp: Rung) -> None:
        self._xp, self._state = xp, trapping()

    def __enter__(self) -> Rung:
        self._state.__enter__()
        return self._xp

    def __exit__(self, *failure: Any) -> None:
        self._state.__exit__(*failure)


def arithmetic(bits: int) -> AbstractContextManager[Rung]:
    """Enter the bounded arithmetic of a precision."""
    return arbitrary(bits) if bits > DOUBLE else _Trapped(BALLS if bits == SINGLE else DOUBLED)


class Summation(NamedTuple):
    """A way to sum: in this precision and, if `wide`, with exponentials of any size."""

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


def _entered(xp: Rung, x: Array, support: Domain) -> Value:
    """Checked rows in an arithmetic. One of length 1 to rounding stands for its direction."""
    if not isinstance(support, Sphere):
        return Ball(x) if xp is BALLS else xp.number(x)  # Checked rows hold no infinity.
    if xp is not BALLS:
        rows = xp.number(x)
        return rows / xp.sqrt(xp.inner(rows, rows))[..., None]
    with np.errstate(under="ignore"):
        rows = x / np.sqrt(FLOATS.inner(x, x))[..., None]
    return Ball(rows, UNIT * (sum_roundings(x.shape[-1]) / 2 + 3))


def _sum_block(
    terms: Terms, data: Observations, block: slice, rung: Summation, axis: int
) -> list[Value]:
    x, weights = data.block(block)
    count = len(x)
    if count == 0:
        return []
    if x.ndim > 1 and count * count > x.size:
        x = np.asfortranarray(x)  # Every later pass then runs along the long axis.
    with arithmetic(rung.bits) as xp:
        values = _entered(xp, x[None] if axis else x, data.support)
        if not rung.wide:
            rows = Rows(xp, count, weights, axis)
            return [rows.weight, *terms(xp, rows, values)]
        rows = DeferredRows(xp, count, weights, axis)
        sums = terms(Deferring(xp), rows, Deferred(values))
    with arithmetic(HIGH) as xp:
        return [xp.number(rows.weight), *(total.within(xp) for total in sums)]


def sum_rows(
    terms: Terms, data: Observations, rung: Summation, matrices: bool, copies: int | None = None
) -> list[Value]:
    """The total weight and then the terms, in blocks and on threads; empty if nothing has weight.

    With `copies`, the rows lie along axis 1, for terms that broadcast them so many times on axis 0.
    """
    work = partial(_sum_block, terms, data, rung=rung, axis=0 if copies is None else 1)
    rows = data.block_rows * (4 if matrices else 1)  # A matrix product blocks for the cache itself.
    if rung.bits == SINGLE and not matrices:
        rows = rows_per_light_block(len(data), prod(data.x.shape[1:]))
    rows = max(1, rows // (copies or 1))
    return reduce_blocks(work, len(data), rows, rung.add, blas=matrices and data.x.size > 4096)
