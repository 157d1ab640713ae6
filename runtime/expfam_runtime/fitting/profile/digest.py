"""Smaller stand-ins for many rows: a sample to start from, and a tally of repeated values."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.sources import InMemory, Source
from expfam_runtime.numerics import Array, reduce_blocks

if TYPE_CHECKING:
    from expfam_runtime.family import Family

#: Every n-th row is taken, to give between this many and twice as many. Their estimate is then
#: within about 0.04 of the whole's, which the nodes of one pass span.
SAMPLE_ROWS = 512
# A tally stays within one block.
_MOST_VALUES = 32768


def sample(family: type["Family"], source: Source, given: Mapping[str, Array]) -> InMemory:
    """Check every row, and return evenly spaced ones of some weight; all, if they are few."""
    stride = max(1, source.shape[0] // SAMPLE_ROWS)
    return source.reduce(partial(_sample_chunk, family, given, stride), _joined)


def _sample_chunk(
    family: type["Family"],
    given: Mapping[str, Array],
    stride: int,
    x: Array,
    weights: Array | None,
    first_row: int,
) -> InMemory:
    data = Observations(family.definition, x, weights, given, first_row)

    def work(block: slice) -> InMemory:
        x, weights = data.block(block)
        return InMemory(x[::stride].copy(), None if weights is None else weights[::stride].copy())

    return reduce_blocks(work, len(data), data.block_rows, _joined)


def _joined(a: InMemory, b: InMemory) -> InMemory:
    weights = None if a.weights is None else np.append(a.weights, b.weights)  # type: ignore[arg-type]
    return InMemory(np.concatenate([a.x, b.x]), weights)


def tally(
    family: type["Family"], source: Source, given: Mapping[str, Array], some: InMemory
) -> InMemory | None:
    """Each distinct number with its total weight, if a sample shows that numbers repeat."""
    if some.x.ndim > 1 or 4 * len(np.unique(some.x)) > max(3 * len(some.x), 4):
        return None
    return source.reduce(partial(_tally_chunk, family, given), _merged)


def _tally_chunk(
    family: type["Family"], given: Mapping[str, Array], x: Array, weights: Array | None, first: int
) -> InMemory | None:
    data = Observations(family.definition, x, weights, given, first)
    return reduce_blocks(lambda b: _counted(*data.block(b)), len(data), data.block_rows, _merged)


def _counted(x: Array, weights: Any) -> InMemory | None:
    if weights is None:
        values, totals = np.unique(x, return_counts=True)
    else:
        # Sorted, each value's weights are summed pairwise; `bincount` would add them one by one.
        order = x.argsort()
        values, starts = np.unique(x[order], return_index=True)
        with np.errstate(over="ignore"):
            totals = np.add.reduceat(weights[order], starts)
    usable = len(values) <= _MOST_VALUES and np.isfinite(totals).all()
    return InMemory(values, totals.astype(np.float64)) if usable else None


def _merged(a: InMemory | None, b: InMemory | None) -> InMemory | None:
    return None if a is None or b is None else _counted(*_joined(a, b))
