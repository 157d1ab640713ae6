"""One pass over the rows, which adds up some function of them in a chosen precision."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeAlias

from expfam_runtime.fitting.deferred import Deferred, DeferredRows, Deferring
from expfam_runtime.fitting.observations import Observations, Rows
from expfam_runtime.numerics import (
    BALLS,
    DOUBLED,
    Arithmetic,
    Array,
    Value,
    arbitrary,
    reduce_blocks,
    trapping,
)

#: Precisions in bits. A variance of one unit in the last place needs 106 + 37 of them, and the
#: last also serves a row that weighs 1e-600 of the others.
SINGLE, DOUBLE, HIGH, HIGHEST = BALLS.bits, DOUBLED.bits, 320, 2400

#: `terms(xp, rows, x)`: some sums over one block.
Terms: TypeAlias = Callable[[Any, Rows, Value], list[Value]]


@contextmanager
def _trapped(xp: Arithmetic) -> Iterator[Arithmetic]:
    with trapping():
        yield xp


def arithmetic(bits: int) -> AbstractContextManager[Arithmetic]:
    """Enter the bounded arithmetic of a precision."""
    return arbitrary(bits) if bits > DOUBLE else _trapped(BALLS if bits == SINGLE else DOUBLED)


class Rung(NamedTuple):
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


def sum_block(terms: Terms, x: Array, weights: Array | None, rung: Rung, axis: int) -> list[Value]:
    """The total weight and the terms of checked rows, which lie along `axis` of `x`."""
    count = x.shape[axis]
    if count == 0:
        return []
    with arithmetic(rung.bits) as xp:
        if not rung.wide:
            rows = Rows(xp, count, weights, axis)
            return [rows.weight, *terms(xp, rows, xp.number(x))]
        rows = DeferredRows(xp, count, weights, axis)
        sums = terms(Deferring(xp), rows, Deferred(xp.number(x)))
    with arithmetic(HIGH) as xp:
        return [xp.number(rows.weight), *(total.within(xp) for total in sums)]


def sum_rows(
    terms: Terms, data: Observations, rung: Rung, matrices: bool, copies: int | None = None
) -> list[Value]:
    """The total weight and then the terms, in blocks and on threads; empty if nothing has weight.

    With `copies`, the rows lie along axis 1, for terms that broadcast them so many times on axis 0.
    """

    def work(block: slice) -> list[Value]:
        x, weights = data.block(block)
        if copies is None:
            return sum_block(terms, x, weights, rung, 0)
        return sum_block(terms, x[None], weights, rung, 1)

    # A matrix product blocks for the cache itself.
    rows = max(1, data.block_rows * (4 if matrices else 1) // (copies or 1))
    return reduce_blocks(work, len(data), rows, rung.add, blas=matrices and data.x.size > 4096)
