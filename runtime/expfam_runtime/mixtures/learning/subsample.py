"""A few rows that stand for all of them, on which to compare starts and measure steps."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.fitting.arrays import InMemory
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.parallel.blocks import reduce_blocks, rows_per_block


class _Foremost(NamedTuple):
    """The rows of highest priority, in no order."""

    rows: NDArray[np.intp]
    priorities: Array

    def cut(self, size: int) -> "_Foremost":
        if len(self.rows) <= size:
            return self
        kept = np.argpartition(self.priorities, -size)[-size:]
        return _Foremost(self.rows[kept], self.priorities[kept])


def _joined(size: int, a: _Foremost, b: _Foremost) -> _Foremost:
    return _Foremost(np.r_[a.rows, b.rows], np.r_[a.priorities, b.priorities]).cut(size)


def _prioritise(
    seed: int, size: int, unit: float, _: NDArray[Any], weights: NDArray[Any] | None, first_row: int
) -> _Foremost:
    assert weights is not None

    def work(span: slice) -> _Foremost:
        # A row's draw depends on its number alone, however the rows are split into chunks.
        stream = np.random.PCG64(seed)
        stream.advance(first_row + span.start)
        draws = 1 - np.random.Generator(stream).random(span.stop - span.start)
        priorities = weights[span] / (unit * draws)
        rows = np.flatnonzero(priorities)
        return _Foremost(rows + first_row + span.start, priorities[rows]).cut(size)

    return reduce_blocks(work, len(weights), 8 * rows_per_block(), lambda a, b: _joined(size, a, b))


class Drawn(NamedTuple):
    """Some rows, their weights in the data's unit, and the observations that each holds itself."""

    rows: Block
    tallies: Array
    #: Whether they are all the rows.
    complete: bool


def draw(data: Data, size: int, seed: int) -> Drawn:
    """At most `size` rows.

    With weights this is priority sampling (Duffield, Lund and Thorup, 2007): heavy rows are sure to
    be kept, and every weighted sum is estimated without bias.
    """
    source, floor, complete = data.source, 0.0, len(data) <= size
    if complete:
        rows = np.arange(len(data))
    elif not data.weighted:
        rows = np.random.default_rng(seed).choice(len(data), size, replace=False)
    else:
        work = partial(_prioritise, seed, size + 1, data.unit)
        rows, priorities = source.reduce(work, partial(_joined, size + 1))
        if not (complete := len(rows) <= size):
            floor, rows = priorities.min(), np.delete(rows, priorities.argmin())
    x, given = source.take(np.sort(rows))
    weights = np.ones(len(rows)) if given is None else np.divide(given, data.unit, dtype=np.float64)
    if not weights.all():
        x, weights = x[weights > 0], weights[weights > 0]
    tallies = np.maximum(weights * (data.unit * (data.worth or 0)), 1).round()
    return Drawn(Block(data.convert(x), np.maximum(weights, floor)), tallies, complete)


def evenly_drawn(data: Data, size: int) -> Block:
    """About so many rows; of a sample, those at equal steps of its weight."""
    if data.parent is None or data.whole.weights is None:
        return draw(data, size, seed=0).rows
    if len(data) <= size:
        return data.whole
    rows = np.cumsum(data.whole.weights).searchsorted((np.arange(size) + 0.5) / size)
    return Block(data.whole.x[rows], None)


def _merged(x: Array, weights: Any, tallies: Array) -> tuple[Array, Array, Array]:
    """The distinct rows in order, with their totals."""
    flat = x.reshape(len(x), -1)
    order = flat[:, 0].argsort()
    if (np.diff(flat[order, 0]) > 0).all():
        return x[order], weights[order], tallies[order]
    order = np.lexsort(flat.T[::-1])
    flat = np.nan_to_num(flat[order], nan=np.inf, posinf=np.inf)  # Gaps are alike.
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    return x[order[starts]], *(np.add.reduceat(a[order], starts) for a in (weights, tallies))  # type: ignore[return-value]


def sample_of(data: Data, size: int, seed: int) -> Data:
    """A sample with equal rows merged. It is sorted, so the order of few rows does not matter."""
    rows, tallies, complete = draw(data, size, seed)
    x, weights = rows.x, rows.weights
    if isinstance(x, np.ndarray):
        x, weights, tallies = _merged(x, weights, tallies)
    assert weights is not None
    sample = Data(InMemory(x, weights), data.convert, data.width, float(weights.sum()), None)
    sample.parent, sample.tallies, sample.complete = data, tallies, complete
    return sample
