"""Summaries of data, which merge with `+` and give the maximum likelihood member.

The rows are summed in float64 with an error bound. If that bound leaves the estimate in doubt, as
it does for very concentrated data, they are summed again in a higher precision.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import BALLS, Array
from expfam_runtime.arithmetic.balls.ball import UNDERFLOW_ZONE
from expfam_runtime.arithmetic.bounded import TINY, everywhere
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Interval, point_masses
from expfam_runtime.core.frames import Names, listed
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.errors import ArgumentError, InputError, NoMaximumError
from expfam_runtime.fitting.arrays import Source, is_lazy
from expfam_runtime.fitting.estimate import (
    MERGED_TOLERANCE,
    Estimate,
    clipped,
    estimate,
    side_of_edge,
)
from expfam_runtime.fitting.moments import Moments, lifted, measure, merge
from expfam_runtime.fitting.observations import Fittable, Observations
from expfam_runtime.fitting.offsets import measure_about_a_row
from expfam_runtime.fitting.rounding import held_in_floats, is_narrow, too_narrow
from expfam_runtime.fitting.sources import open_rows, require_paired
from expfam_runtime.fitting.sums import Precision
from expfam_runtime.parallel.blocks import map_blocks
from expfam_runtime.precision.escalation import per_entry
from expfam_runtime.precision.schedule import DOUBLE, HIGH, HIGHEST, PASSES, SINGLE, arithmetic

Member = TypeVar("Member", bound=Fittable)

# A row of counts that leaves a closed bound moves the parameter by at least its share of the weight
# over its total, and float64 counts to 2**53.
GRAIN = 2.0**-54


@dataclass(eq=False, repr=False)
class Summary(Generic[Member]):
    """The sufficient statistics of some rows. Build one with a family's `summarize`.

    Summaries of one family, with the same fixed parameters, merge with `+` or `sum`, in any order
    and to the same digits as one pass over all the rows. They can be pickled.

    Attributes
    ----------
    family : type
        The class that `fit` returns a member of.
    fixed : mapping
        Its fixed parameters by name.
    names : tuple or None
        The columns of the frame that the rows came from.

    Examples
    --------
    >>> sum(ef.Poisson.summarize(chunk) for chunk in ([1, 2], [3, 6]))
    <summary for Poisson of total weight 4>
    """

    family: type[Member]
    fixed: Mapping[str, Array]
    row_shape: Shape
    moments: Moments | None  # None if no row had any weight
    _estimate: Estimate | None = None
    #: The columns of the frame that the rows came from.
    names: Names | None = None

    @property
    def weight(self) -> float:
        """The total weight of the rows; without weights, their number.

        Examples
        --------
        >>> ef.Poisson.summarize([1, 2], weights=[3, 0.5]).weight
        3.5
        """
        return 0.0 if self.moments is None else float(BALLS.midpoint(self.moments.weight))

    @property
    def known(self) -> Mapping[str, Any]:
        """The values of the fixed parameters at which the statistics were taken, by name.

        Examples
        --------
        >>> print(ef.Binomial.summarize([2, 3], n=10).known["n"])
        10.0
        """
        return self.fixed

    def _require_alike(self, other: Summary[Member], free: Collection[str] = ()) -> None:
        if other.family is not self.family:
            raise ArgumentError(
                f"cannot merge summaries of {self.family.__name__} and {other.family.__name__}"
            )
        for name in self.fixed.keys() & other.fixed.keys() - set(free):
            if not np.array_equal(self.fixed[name], other.fixed[name]):
                raise InputError(f"cannot merge summaries with different values of {name}")
        if self.moments and other.moments and other.row_shape != self.row_shape:
            raise InputError(
                f"cannot merge summaries of rows of shapes {self.row_shape} and {other.row_shape}"
            )
        if self.names and other.names and self.names != other.names:
            raise InputError(
                f"cannot merge summaries of the columns {listed(self.names)} and of "
                f"{listed(other.names)}; select the same columns, in one order, from each frame"
            )

    def __add__(self, other: Summary[Member]) -> Summary[Member]:
        if not isinstance(other, Summary):
            return NotImplemented
        self._require_alike(other)
        if self.moments is None or other.moments is None:
            return other if self.moments is None else self
        moments = merge(self.family.definition, self.moments, other.moments, self.fixed)
        return Summary(
            self.family, self.fixed, self.row_shape, moments, None, self.names or other.names
        )

    def __radd__(self, other: int) -> Summary[Member]:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return f"<summary for {self.family.__name__} of total weight {self.weight:g}>"

    def fit(self) -> Member:
        """Fit the family to the summarised rows by maximum likelihood.

        Returns
        -------
        Family
            The member that `fit` gives for all those rows at once.

        Raises
        ------
        NoMaximumError
            If the likelihood has no maximum.

        Examples
        --------
        >>> ef.Poisson.summarize([1, 2, 6]).fit()
        Poisson(rate=3.0)
        """
        if self.moments is None:
            raise NoMaximumError("there is nothing to fit: no row has a weight above 0")
        values = (self._estimate or self._settle(self.moments)).values
        name, definition = self.family.__name__, self.family.definition
        values = held_in_floats(name, definition, self.moments, self.fixed, values)
        try:
            return self.family(**values, **self.fixed)._noting(self.names)
        except ValueError:
            inside = side_of_edge(self.family.definition, self.moments, self.fixed) > 0
            values = clipped(self.family.definition, values, self.fixed, everywhere(inside))
        try:
            return self.family(**values, **self.fixed)._noting(self.names)
        except ValueError as failure:
            for name, domain in self.family.definition.parameters.items():
                if is_symmetric(domain.rank) and not np.any(values[name], axis=(-2, -1)).all():
                    raise self._no_maximum(f"the estimate of {name} is singular") from None
            raise self._no_maximum(f"the estimate breaks the rule that {failure}") from None

    def _settle(self, moments: Moments) -> Estimate:
        definition = self.family.definition
        side = side_of_edge(definition, moments, self.fixed)
        # Data that miss an atom are on the edge, where a member may give that atom no mass.
        edge = point_masses(definition.support, self.fixed) and everywhere(side >= 0)
        if definition.closed_dual or everywhere(side > 0) or edge:
            found = Estimate({}, False)
            if moments.bits < HIGHEST and not _out_of_range(moments):
                found = estimate(definition, moments, self.fixed, SINGLE)
            grain = GRAIN * definition.support.integer
            for bits in dict.fromkeys([moments.finer(), max(moments.bits, HIGH)]):
                if not everywhere(found.settled):
                    found = estimate(definition, moments, self.fixed, bits, MERGED_TOLERANCE, grain)
            edgeless = definition.integral is not None and definition.expectation_domain is None
            if edgeless and not everywhere(found.settled):
                # No domain of eta tells where its edge is, but the solver stops there.
                found = _at_limits(definition, moments, self.fixed, 1 * np.asarray(found.settled))
        else:
            found = _at_limits(definition, moments, self.fixed, side)
        if not everywhere(found.settled):
            found = _at_origin(definition, moments, self.fixed, side, found)
        if everywhere(found.settled):
            return found
        failed = np.unravel_index(np.argmin(found.settled), np.shape(found.settled))
        place = f" in column {', '.join(map(str, failed))}" if failed else ""
        region = definition.expectation_domain
        if region is None and definition.integral is not None:
            if np.broadcast_to(is_narrow(definition, moments), np.shape(found.settled))[failed]:
                raise too_narrow(self.family.__name__, place)
            raise self._no_maximum(f"no member was found with their mean of t{place}")
        if region is None or np.broadcast_to(side, np.shape(found.settled))[failed] > 0:
            raise NoMaximumError(
                f"no maximum of the {self.family.__name__} likelihood was found{place}: the solver "
                "did not converge, as when the data are constant, or would need a parameter "
                f"outside its domain ({_rules(definition)})"
            )
        raise self._no_maximum(f"the mean of t{place} does not satisfy {region.rule}")

    def _no_maximum(self, cause: str) -> NoMaximumError:
        return NoMaximumError(
            f"these data have no maximum likelihood estimate for {self.family.__name__}: {cause}. "
            "The likelihood rises towards the edge of the family, as it does for data that are "
            "constant, collinear or too few, or that no member resembles."
        )


def _rules(definition: Definition) -> str:
    return "; ".join(f"{name} is {domain.rule}" for name, domain in definition.parameters.items())


def _at_origin(
    definition: Definition, moments: Moments, fixed: Mapping[str, Array], side: Any, found: Estimate
) -> Estimate:
    """Where rows cancel exactly, a direction reads 0/0. Any will do, so take the limit's."""
    formula, means = definition.estimate, [BALLS.midpoint(mean) for mean in moments.means]
    nonzero = [per_entry(m != 0, rank) for m, rank in zip(means, formula.ranks, strict=False)]
    there = (side > 0) & ~np.any(np.broadcast_arrays(*nonzero), axis=0)
    if not np.any(there):
        return found
    limits = formula.blocks({**fixed, **dict(zip(definition.eta, means, strict=True))})
    values = {}
    for name, limit, rank in zip(definition.parameters, limits, formula.returns, strict=True):
        there = there & ~per_entry(~np.isfinite(limit), rank)
        values[name] = np.where(there[..., *[None] * abs(rank)], limit, found.values.get(name, 0))
    return Estimate(values, found.settled | there)


def _at_limits(
    definition: Definition, moments: Moments, fixed: Mapping[str, Array], side: Any
) -> Estimate:
    """Where eta is on its edge, no solver arrives; a limit member may sit exactly there."""
    (name, domain), *others = definition.parameters.items()
    if others or not isinstance(domain, Interval) or not any(domain.closed):
        return Estimate({}, side > 0)
    found = estimate(definition, moments, fixed, moments.finer(), MERGED_TOLERANCE)
    value, settled = found.values[name], found.settled & (side > 0)
    for bound, closed in zip(domain.bounds(fixed), domain.closed, strict=True):
        if closed:
            (eta,) = definition.source_to_expectation.blocks({name: np.float64(bound), **fixed})
            there = (side <= 0) & np.isclose(BALLS.midpoint(moments.means[0]), eta, 1e-15, 0)
            value, settled = np.where(there, bound, value), settled | there
    return Estimate({name: value}, settled)


def summarize(
    family: type[Member], x: ArrayLike, weights: ArrayLike | None, given: Mapping[str, ArrayLike]
) -> Summary[Member]:
    """The summary of some rows, which may lie in a memory map or in a Dask array."""
    fixed = checked_fixed(family.__name__, family.definition, given)
    require_paired(family.definition, x, weights, given)
    if is_lazy(x):
        return summarize_source(family, open_rows(x, weights), fixed)
    return _summarize_chunk(family, fixed, x, weights, 0)


def summarize_source(
    family: type[Member], source: Source, fixed: Mapping[str, Array]
) -> Summary[Member]:
    """The same for an open source and checked fixed parameters. Each chunk is read once."""
    Observations(family.definition, np.broadcast_to(0, source.shape), None, fixed)  # checks shapes
    return source.reduce(partial(_summarize_chunk, family, fixed), operator.add)


def _summarize_chunk(
    family: type[Member],
    fixed: Mapping[str, Array],
    x: ArrayLike,
    weights: ArrayLike | None,
    first_row: int,
) -> Summary[Member]:
    """Sum in the lowest precision that settles the estimate from these rows alone."""
    definition = family.definition
    data = Observations(definition, x, weights, fixed, first_row)
    summary = Summary(family, fixed, data.x.shape[1:], None)
    if (near := measure_about_a_row(data, fixed)) is not None:
        found = estimate(definition, near, fixed, near.finer())
        if everywhere(found.settled):
            return Summary(family, fixed, summary.row_shape, near, found)
    constant, wide, grain = None, False, 0.0
    for bits in PASSES:
        moments = measure(data, fixed, Precision(bits, wide and bits == DOUBLE))
        if moments is not None and bits == SINGLE and (wide := _out_of_range(moments)):
            moments = measure(data, fixed, Precision(bits, wide))
        summary.moments = moments
        if moments is None:
            break
        searches = definition.support.integer and not definition.closed_dual
        if searches and everywhere(side_of_edge(definition, moments, fixed) < 0):
            break  # Counts often have no estimate, and the solver would search long for it.
        precision = SINGLE if moments.bits == SINGLE else moments.finer()
        found = estimate(definition, moments, fixed, precision, grain=grain, strict=wide)
        if everywhere(found.settled):
            summary._estimate = found
            break
        if bits == SINGLE:  # A pass in double-double costs no more than looking for a cause.
            if definition.support.integer:
                grain = GRAIN * data.least_weight() / summary.weight
            continue
        if constant is None:
            _refuse_infinite_statistics(definition, data, fixed)
            constant = _constant_columns(data)
        if everywhere(found.settled | constant | (side_of_edge(definition, moments, fixed) < 0)):
            if constant.any():
                one = Observations(definition, data.typical_row()[None], None, fixed)
                summary.moments = _by_column(
                    constant, measure(one, fixed, Precision(HIGH)), moments
                )
            break
    return summary


def _out_of_range(moments: Moments) -> bool:
    """Whether in float64 a mean overflows, or it or its sum is small enough to lose digits."""
    least = UNDERFLOW_ZONE / min(max(float(BALLS.midpoint(moments.weight)), TINY), 1)
    for mean in map(BALLS.number, moments.means):
        size = abs(mean.mid)
        if not everywhere((size > least) & (size < inf)):
            radius = BALLS.radius(mean)
            if not everywhere((radius == 0) | ((size + radius > least) & (radius < inf))):
                return True
    return False


def _constant_columns(data: Observations) -> Any:
    """For each fit, whether all its rows are equal. One row then stands for them, exactly."""
    row, event = data.typical_row(), tuple(range(-data.support.rank, 0))

    def work(block: slice) -> Any:
        return (data.block(block)[0] == row).all(axis=(0, *event))

    return np.logical_and.reduce(map_blocks(work, len(data), data.block_rows))


def _by_column(columns: Any, exact: Moments | None, moments: Moments) -> Moments:
    """The exact means in these columns, and the others elsewhere."""
    assert exact is not None
    bits = max(moments.bits, exact.bits)
    with arithmetic(bits) as xp:
        means = [
            xp.where(columns[..., *[None] * (a.ndim - columns.ndim)], xp.number(a), xp.number(b))
            for a, b in zip(exact.means, moments.means, strict=True)
        ]
    return Moments(bits, moments.weight, means, exact.centre)


def _refuse_infinite_statistics(
    definition: Definition, data: Observations, fixed: Mapping[str, Array]
) -> None:
    """A point on a closed edge of the support may have an infinite t, such as log(0)."""
    t = definition.t
    if any(map(is_symmetric, t.returns)):
        return

    def work(block: slice) -> None:
        with arithmetic(SINGLE) as xp:
            values = t.function(xp, xp.number(data.x[block]), *lifted(xp, t.names, fixed))
            infinite = [np.isinf(xp.midpoint(v)) & np.isfinite(xp.radius(v)) for v in values]
        flat = [*map(per_entry, infinite, t.returns)]
        reason = "where the density is 0 or infinite, so the likelihood has no maximum"
        data.refuse(block, reason, ~np.logical_or.reduce(flat))

    map_blocks(work, len(data), data.block_rows)
