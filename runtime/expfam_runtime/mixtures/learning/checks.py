"""The first pass over the data: check every row, and add up the weights."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.core.counts import tallied
from expfam_runtime.core.domains import Integers
from expfam_runtime.core.parameters import checked_fixed, with_length
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import InMemory, Source
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.fitting.sources import open_rows, require_paired
from expfam_runtime.mixtures.learning.data import Data, either
from expfam_runtime.mixtures.learning.family.model import entries_of
from expfam_runtime.mixtures.learning.family.part import FamilyPart
from expfam_runtime.mixtures.learning.parts import Problem
from expfam_runtime.parallel.blocks import reduce_blocks
from expfam_runtime.solvers import newton

# The mean of this many rows is a good enough centre for the features.
_CENTRE_ROWS = 64
# A count that was computed, as a share times a total, is whole to this part of itself.
_ROUNDING = 1e-12


class Reading(NamedTuple):
    """A family with a value for each fixed parameter, which is a guess for the `estimated`."""

    family: type[Family]
    fixed: Mapping[str, Array]
    estimated: tuple[str, ...]


class _Totals(NamedTuple):
    weight: float
    first: Array  # a few rows
    counted: bool
    table: tuple[Array, Array] | None  # whole numbers that lie close together, and their weights

    def merged(self, other: "_Totals") -> "_Totals":
        table = self.table and other.table
        table = table and tallied(*map(np.concatenate, zip(self.table, table, strict=True)))  # type: ignore[arg-type]
        return _Totals(
            self.weight + other.weight, self.first, self.counted and other.counted, table
        )


def are_counts(weights: Array | None) -> bool:
    """Whether weights are whole numbers, up to rounding, of a size at which that means anything."""
    if weights is None:
        return True
    whole = abs(weights - np.rint(weights)) <= _ROUNDING * weights
    return bool((whole & (weights < 2**53)).all())


def _total(reading: Reading, rows: Observations, span: slice) -> _Totals | None:
    x, weights = rows.block(span)
    if len(x) == 0:
        return None
    entries = entries_of(rows.support)
    if entries and any(entries.closed) and not entries.integer:
        _refuse_poles(reading, rows, span)
    table = tallied(x, weights) if isinstance(rows.support, Integers) and x.ndim == 1 else None
    weight = float(len(x) if weights is None else weights.sum())
    return _Totals(weight, x[:_CENTRE_ROWS].copy(), are_counts(weights), table)


def _refuse_poles(reading: Reading, rows: Observations, span: slice) -> None:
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


_merged = partial(either, _Totals.merged)


def _over_chunk(reading: Reading, x: NDArray[Any], weights: Any, first_row: int) -> Any:
    rows = Observations(reading.family.definition, x, weights, reading.fixed, first_row)
    with np.errstate(all="ignore"):
        return reduce_blocks(
            partial(_total, reading, rows), len(rows), 2 * rows.block_rows, _merged
        )


def _widened(family: type[Family], x: NDArray[Any]) -> Array:
    return family.definition.support.snapped(x).astype(np.float64, copy=False)


def reading_of(family: type[Family], given: Mapping[str, ArrayLike]) -> Reading:
    """The checked family and fixed parameters."""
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
        guesses[name] = newton.start(*entries.bounds(guesses))
    return Reading(family, checked_fixed(family.__name__, definition, guesses), estimated)


@np.errstate(all="ignore")
def prepare(
    family: type[Family],
    x: ArrayLike,
    weights: ArrayLike | None,
    fixed: Mapping[str, ArrayLike],
    sample_size: float | None = None,
) -> Problem:
    """Check the rows and the fixed parameters, and make them ready for EM.

    Raises:
        ValueError: naming the first row that is NaN, outside the support or badly weighted.
    """
    if isinstance(family, type) and issubclass(family, Family):
        x = family.definition.support.as_reals(x)
        fixed = with_length(family.definition, x, fixed)
    reading, weighted = reading_of(family, fixed), weights is not None
    source: Source = open_rows(x, weights)
    require_paired(family.definition, x, weights, fixed)
    support, shape = family.definition.support, source.shape
    if len(shape) > max(support.rank, 1) + 1 or 0 in shape[1:]:
        row = ("a number, or a row of them,", "one vector", "one matrix")[support.rank]
        raise InputError(f"x must have {row} for each observation; its shape is {shape}")
    totals: _Totals | None = source.reduce(partial(_over_chunk, reading), _merged)
    if totals is None:
        raise InputError("there is nothing to fit: no row has a weight above 0")
    if totals.table is not None:  # Each value then stands for all its rows.
        source, weighted = InMemory(*totals.table), True
    worth = 1.0 if totals.counted else None
    if sample_size is not None:
        worth = sample_size / totals.weight
    part, total = FamilyPart(*reading, totals.first), totals.weight if weighted else None
    return Problem(Data(source, partial(_widened, family), part.width, total, worth), (part,))
