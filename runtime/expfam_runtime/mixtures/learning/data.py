"""Checked rows, read a block at a time wherever they are."""

from collections.abc import Callable, Hashable
from functools import partial
from math import inf
from typing import Any, TypeVar

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.arrays import InMemory, Source
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import reduce_blocks

T = TypeVar("T")

# Blocks, with what is derived from them, are kept between passes up to this many numbers (32 MiB).
_MOST_KEPT = 1 << 22


class Remembering:
    """Something from which values are derived, each only once."""

    def __init__(self) -> None:
        self.known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, derive: Callable[[], T]) -> T:
        """The result of `derive`, which is called only the first time that this key is given."""
        if key not in self.known:
            self.known[key] = derive()
        value: T = self.known[key]
        return value


class Block(Remembering):
    """Some rows in float64, and their weights, which are positive; None if all are 1."""

    def __init__(self, x: Any, weights: Array | None) -> None:
        super().__init__()
        self.x, self.weights = x, weights

    def __len__(self) -> int:
        return int(self.x.shape[0])


def _read(convert: Callable[[Any], Any], unit: float, chunk: InMemory, rows: slice) -> Block:
    x, weights = convert(chunk.x[rows]), None
    if chunk.weights is not None:
        weights = np.divide(chunk.weights[rows], unit, dtype=np.float64)
        if not weights.all():
            x, weights = x[weights > 0], weights[weights > 0]
    return Block(x, weights)


def either(combine: Callable[[T, T], T], a: T | None, b: T | None) -> T | None:
    """Combine two results, of which None stands for no rows."""
    with np.errstate(all="ignore"):
        return b if a is None else a if b is None else combine(a, b)


def _over_chunk(
    read: Callable[[InMemory, slice], Block],
    work: Callable[[Block], T],
    combine: Callable[[T | None, T | None], T | None],
    rows: int,
    x: Any,
    weights: Any,
    _: int,
) -> T | None:
    def one(span: slice) -> T | None:
        block = read(InMemory(x, weights), span)
        return work(block) if len(block) else None

    with np.errstate(all="ignore"):
        return reduce_blocks(one, x.shape[0], rows, combine, blas=True)


class Data(Remembering):
    """Rows that have been checked.

    Args:
        source: where they are.
        convert: turns some of its rows into those of a `Block`. It must be picklable.
        width: about how many numbers are derived from one row.
        total: the sum of their weights; None if they have none.
        worth: the observations for each unit of weight; None if the weights do not say.
    """

    def __init__(
        self,
        source: Source,
        convert: Callable[[Any], Any],
        width: float,
        total: float | None = None,
        worth: float | None = 1.0,
    ) -> None:
        if total is not None and not total < inf:
            raise InputError("weights must have a finite total")
        super().__init__()
        self.source, self.convert, self.width, self.worth = source, convert, width, worth
        self.weighted = total is not None
        #: Weights are read in multiples of `unit`, which keeps their products in range, and so
        #: they add up to `weight`.
        self.unit, self.weight = (1.0, float(len(self))) if total is None else (total, 1.0)
        self._kept: dict[int, list[Block]] = {}
        #: For a sample: the data that it was drawn from, and the observations in each of its rows.
        self.parent: Data | None = None
        self.tallies: Array = np.ones(0)
        #: Whether these rows hold all that the user gave.
        self.complete = True

    @property
    def origin(self) -> "Data":
        """The data as the user gave them."""
        return self if self.parent is None else self.parent.origin

    @property
    def rows(self) -> float:
        """The number of observations; if that is not known, of rows."""
        return len(self) if self.worth is None else self.weight * self.unit * self.worth

    def __len__(self) -> int:
        return self.source.shape[0]

    def fits_in(self, rows: int) -> bool:
        """Whether a pass in blocks of this many rows has just the block `whole`."""
        return isinstance(self.source, InMemory) and len(self) <= rows

    def reduce(self, work: Callable[[Block], T], combine: Callable[[T, T], T], rows: int) -> T:
        """Merge the results of `work` on blocks of this many rows. Both must be picklable."""
        if self.fits_in(rows):
            return work(self.whole)
        source, read = self.source, partial(_read, self.convert, self.unit)
        if not isinstance(source, InMemory) or len(self) * self.width > _MOST_KEPT:
            merge = partial(either, combine)
            result: T | None = source.reduce(partial(_over_chunk, read, work, merge, rows), merge)
            assert result is not None
            return result
        if (blocks := self._kept.get(rows)) is None:
            spans = (slice(start, start + rows) for start in range(0, len(self), rows))
            blocks = [block for span in spans if len(block := read(source, span))]
            self._kept = {rows: blocks}
        return reduce_blocks(lambda i: work(blocks[i.start]), len(blocks), 1, combine, blas=True)

    @lazy
    def whole(self) -> Block:
        """All the rows as one block, for data that are few and in memory."""
        assert isinstance(self.source, InMemory)
        return _read(self.convert, self.unit, self.source, slice(0, len(self)))
