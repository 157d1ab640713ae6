"""A few rows that stand for all of them, on which to compare starts and measure steps."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.fitting.fit import fit
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.charts import Chart
from expfam_runtime.mixtures.learning.model import Values
from expfam_runtime.mixtures.learning.resolution import Resolution
from expfam_runtime.mixtures.learning.survey import restricted
from expfam_runtime.parallel.blocks import reduce_blocks, rows_per_block

# Twice the first sample of the search, so that its rows show no finer detail than these.
_ROWS_FOR_STEPS = 4096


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

    x: Array
    weights: Array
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
    weights = np.ones(len(x)) if given is None else np.divide(given, data.unit, dtype=np.float64)
    kept = weights > 0
    x = data.model.definition.support.snapped(x[kept])
    tallies = np.maximum(weights[kept] * (data.unit * (data.worth or 0)), 1).round()
    return Drawn(x.astype(np.float64), np.maximum(weights[kept], floor), tallies, complete)


class Sample(NamedTuple):
    """Distinct rows in memory, and whether they hold all the data."""

    data: Data
    complete: bool


def sample_of(data: Data, size: int, seed: int) -> Sample:
    """A sample with equal rows merged. It is sorted, so the order of few rows does not matter."""
    x, weights, tallies, complete = draw(data, size, seed)
    flat = x.reshape(len(x), -1)
    order = np.lexsort(flat.T[::-1])
    flat = flat[order]
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    merged = np.add.reduceat(weights[order], starts)
    sample = restricted(data.model, x[order[starts]], merged)
    sample.parent, sample.tallies = data, np.add.reduceat(tallies[order], starts)
    return Sample(sample, complete)


def _extremes(block: Block) -> Array:
    return np.stack([block.x.min(axis=0), block.x.max(axis=0)])


def _wider(a: Array, b: Array) -> Array:
    return np.stack([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def resolution_of(data: Data) -> Resolution:
    """The steps in which the user's data were recorded, found once for them and all samples."""
    data = data.origin
    if data.resolution is None:
        x, _, tallies, complete = draw(data, _ROWS_FOR_STEPS, seed=0)
        if not complete and (x == x[0]).all(axis=0).any():  # The sample may miss a rare flag.
            ends = data.reduce(_extremes, _wider, rows_per_block(data.model.row_size))
            x, tallies = np.concatenate([x, ends]), np.r_[tallies, 0, 0]
        data.resolution = Resolution(x.reshape(len(x), -1), tallies, complete)
    return data.resolution


def guesses_of(data: Data) -> Values:
    """Values for the estimated fixed parameters: those of one member, if it has any."""
    model = data.model
    if model.estimated:
        with suppress(ValueError):
            member = fit(model.family, *draw(data, _ROWS_FOR_STEPS, seed=0)[:2], model.fixed)
            return {name: member.fixed[name] for name in model.estimated}
    charts = {name: Chart.of(model.domains[name]) for name in model.estimated}
    return {name: chart.value(np.zeros(model.columns)) for name, chart in charts.items()}
