"""The first pass over the data: check every row, and sum what no step of EM changes."""

from collections.abc import Callable, Mapping
from functools import partial
from math import isfinite
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.core.domains import Integers
from expfam_runtime.core.inputs import extremes
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.fitting.sources import InMemory, Source, open_rows, require_paired
from expfam_runtime.mixtures.learning.data import Data, either
from expfam_runtime.mixtures.learning.model import Model, entries_of
from expfam_runtime.mixtures.learning.quadratic import recognise
from expfam_runtime.parallel.blocks import reduce_blocks
from expfam_runtime.solvers import newton as quick

T = TypeVar("T")

# Whole numbers within this span are counted, and each value then stands for all its rows.
_LONGEST_TABLE = 1 << 16
# The mean of this many rows is a good enough centre for the features.
_CENTRE_ROWS = 64
# What cancels in a formula depends mostly on the parameters, so this many rows reveal it.
_EXAMPLES = 4
# A count that was computed, as a share times a total, is whole to this part of itself.
_ROUNDING = 1e-12


class _Reading(NamedTuple):
    """A family with a value for each fixed parameter, which is a guess for the `estimated`."""

    family: type[Family]
    fixed: Mapping[str, Array]
    estimated: tuple[str, ...]


class _Totals(NamedTuple):
    weight: float
    carrier: float
    first: Array  # a few rows
    counted: bool

    def merged(self, other: "_Totals") -> "_Totals":
        weight, carrier = self.weight + other.weight, self.carrier + other.carrier
        return _Totals(weight, carrier, self.first, self.counted and other.counted)


class _Table(NamedTuple):
    """The weight of each whole number from `start` on; no counts if they would be too many."""

    start: int
    counts: Array | None
    counted: bool = False

    def merged(self, other: "_Table") -> "_Table":
        if self.counts is None or other.counts is None:
            return _Table(0, None)
        start = min(self.start, other.start)
        span = max(self.start + len(self.counts), other.start + len(other.counts)) - start
        if span > _LONGEST_TABLE:
            return _Table(0, None)
        counts = np.zeros(span)
        counts[self.start - start :][: len(self.counts)] = self.counts
        counts[other.start - start :][: len(other.counts)] += other.counts
        return _Table(start, counts, self.counted and other.counted)


def are_counts(weights: Array | None) -> bool:
    """Whether weights are whole numbers, up to rounding, of a size at which that means anything."""
    if weights is None:
        return True
    whole = abs(weights - np.rint(weights)) <= _ROUNDING * weights
    return bool((whole & (weights < 2**53)).all())


def _tabulate(_: _Reading, rows: Observations, span: slice) -> _Table | None:
    x, weights = rows.block(span)
    if len(x) == 0:
        return None
    least, greatest = extremes(x)
    if greatest - least >= _LONGEST_TABLE or max(-least, greatest) >= 2**52:
        return _Table(0, None)
    places = (x - least if least else x).astype(np.intp)
    counts = np.bincount(places, weights).astype(np.float64, copy=False)
    return _Table(int(least), counts, are_counts(weights))


def _total(reading: _Reading, rows: Observations, span: slice) -> _Totals | None:
    x, weights = rows.block(span)
    if len(x) == 0:
        return None
    definition, values = reading.family.definition, {"x": x, **reading.fixed}

    def summed(carriers: Array) -> float:
        if carriers.ndim == 0:
            carriers = carriers * np.prod(rows.batch_shape)
            return float(carriers * weight)
        return float((carriers if weights is None else weights @ carriers).sum())

    weight = float(len(x) if weights is None else weights.sum())
    carrier = summed(definition.k.within(FLOATS, values))
    if not isfinite(carrier):
        carrier = summed(definition.k.blocks(values)[0])
    entries = entries_of(definition.support)
    if entries and any(entries.closed) and not entries.integer:
        _refuse_poles(reading, rows, span)
    return _Totals(weight, carrier, x[:_CENTRE_ROWS].copy(), are_counts(weights))


def _refuse_poles(reading: _Reading, rows: Observations, span: slice) -> None:
    """On a closed edge of the support, t or k may be infinite, as log(0) is."""
    definition, x = reading.family.definition, rows.x[span].astype(np.float64, copy=False)
    entries = entries_of(definition.support)
    assert entries is not None
    lower, upper = entries.bounds(rows.context)
    event = tuple(range(-definition.support.rank, 0))
    edge = ((x == lower) | (x == upper)).any(axis=event)
    if not edge.any():
        return
    values = {"x": x, **reading.fixed}
    infinite = ~np.isfinite(definition.k.within(FLOATS, values))
    for block, rank in zip(definition.t.within(FLOATS, values), definition.t.returns, strict=True):
        infinite = infinite | ~np.isfinite(block).all(axis=tuple(range(-rank, 0)))
    reason = "where the density is 0 or infinite, so the likelihood has no maximum"
    rows.refuse(span, reason, ~(edge & infinite))


def _over_chunk(
    reading: _Reading,
    work: Callable[[_Reading, Observations, slice], T | None],
    combine: Callable[[T | None, T | None], T | None],
    x: NDArray[Any],
    weights: NDArray[Any] | None,
    first_row: int,
) -> T | None:
    rows = Observations(reading.family.definition, x, weights, reading.fixed, first_row)
    with np.errstate(all="ignore"):
        return reduce_blocks(partial(work, reading, rows), len(rows), 2 * rows.block_rows, combine)


def _survey(
    reading: _Reading,
    source: Source,
    work: Callable[[_Reading, Observations, slice], T | None],
    combine: Callable[[T, T], T],
) -> T:
    merge = partial(either, combine)
    result: T | None = source.reduce(partial(_over_chunk, reading, work, merge), merge)
    if result is None:
        raise InputError("there is nothing to fit: no row has a weight above 0")
    return result


def _reading(family: type[Family], given: Mapping[str, ArrayLike]) -> _Reading:
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ArgumentError(f"family must be a family's class, not {family!r}")
    definition = family.definition
    if unknown := [name for name in given if name not in definition.fixed]:
        raise ArgumentError(f"{unknown[0]} is not an option, nor fixed in {family.__name__}")
    free = profilable(definition) if len(given) < len(definition.fixed) else ()
    estimated, guesses = tuple(name for name in free if name not in given), dict(given)
    for name in estimated:
        entries = entries_of(definition.fixed[name])
        assert entries is not None
        guesses[name] = quick.start(*entries.bounds(guesses))
    return _Reading(family, checked_fixed(family.__name__, definition, guesses), estimated)


@np.errstate(all="ignore")
def _model(reading: _Reading, first: Array) -> Model:
    family, guesses, estimated = reading
    definition, rank = family.definition, family.definition.support.rank
    fixed = {name: value for name, value in guesses.items() if name not in estimated}
    columns = first.shape[1 : first.ndim - rank]
    dimension = first.shape[-1] if rank else None
    t = definition.t.within(FLOATS, {"x": first[:1], **guesses})
    blocks = tuple(b.shape[b.ndim - r :] for b, r in zip(t, definition.t.returns, strict=True))
    quadratic, centre = None, np.zeros(0)
    if definition.centring and not estimated:
        quadratic = recognise(family, dimension, fixed)
        u = definition.centring.base.within(FLOATS, {"x": first, **fixed})
        centre = u.reshape(len(u), -1).mean(axis=0)
    return Model(
        family, fixed, estimated, columns, dimension, blocks, quadratic, centre, first[:_EXAMPLES]
    )


def prepare(
    family: type[Family],
    x: ArrayLike,
    weights: ArrayLike | None,
    fixed: Mapping[str, ArrayLike],
    sample_size: float | None = None,
) -> Data:
    """Check the rows and the fixed parameters, and make them ready for EM.

    Raises:
        ValueError: naming the first row that is NaN, outside the support or badly weighted.
    """
    reading, source, weighted = _reading(family, fixed), open_rows(x, weights), weights is not None
    require_paired(family.definition, x, weights, fixed)
    support, shape = family.definition.support, source.shape
    if len(shape) > max(support.rank, 1) + 1 or 0 in shape[1:]:
        row = ("a number, or a row of them,", "one vector", "one matrix")[support.rank]
        raise InputError(f"x must have {row} for each observation; its shape is {shape}")
    counted = True
    if isinstance(support, Integers) and len(shape) == 1:
        start, counts, whole = _survey(reading, source, _tabulate, _Table.merged)
        if counts is not None:
            seen = np.flatnonzero(counts)
            source, weighted, counted = InMemory(seen + float(start), counts[seen]), True, whole
    totals = _survey(reading, source, _total, _Totals.merged)
    worth = 1.0 if counted and totals.counted else None
    if sample_size is not None:
        worth = sample_size / totals.weight
    model = _model(reading, totals.first)
    return Data(model, source, weighted, totals.weight, totals.carrier, worth)


def restricted(model: Model, x: Array, weights: Array) -> Data:
    """Some of the rows for which `prepare` made the model, with any positive weights."""
    source = InMemory(x, weights)
    totals = _survey(_reading(model.family, model.fixed), source, _total, _Totals.merged)
    return Data(model, source, True, totals.weight, totals.carrier, None)
