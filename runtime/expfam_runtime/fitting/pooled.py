"""Summaries of rows with their own fixed parameters, where the means of those are sufficient."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import BALLS, Rung, Value
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import InputError, NoMaximumError
from expfam_runtime.fitting.estimate import MERGED_TOLERANCE, clipped, invert
from expfam_runtime.fitting.moments import averaged, merge, totals
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.summary import GRAIN, Member, Summary
from expfam_runtime.fitting.sums import Terms
from expfam_runtime.fitting.varying import Varying, block_sums
from expfam_runtime.precision.ladder import TOLERANCE
from expfam_runtime.precision.schedule import DOUBLE, HIGH, SINGLE, arithmetic


@dataclass(eq=False, repr=False)
class Pooled(Summary[Member]):
    """A summary that also keeps the mean of each fixed parameter that has a value in each row.

    `fixed` has the values of the first row, which the fitted member gets.
    """

    means: Mapping[str, Value] = field(default_factory=dict)

    @property
    def known(self) -> Mapping[str, Value]:
        """The fixed parameters as the formulas need them."""
        return {**self.fixed, **self.means}

    def __add__(self, other: Summary[Member]) -> Summary[Member]:
        if not isinstance(other, Summary):
            return NotImplemented
        names = {*self.means, *getattr(other, "means", ())}
        if names != self.means.keys() and self.moments is not None:
            raise InputError("cannot merge summaries whose rows differ in other fixed parameters")
        self._require_alike(other, names)
        if self.moments is None or other.moments is None:
            return other if self.moments is None else self
        moments = merge(self.family.definition, self.moments, other.moments, self.fixed)
        with arithmetic(HIGH) as xp:
            a, b = (xp.exact(xp.number(side.weight)) for side in (self.moments, other.moments))
            means = {
                k: (a * xp.number(self.known[k]) + b * xp.number(other.known[k])) / (a + b)
                for k in self.means
            }
        return Pooled(
            self.family, self.fixed, self.row_shape, moments, names=self.names, means=means
        )

    def __radd__(self, other: Any) -> Summary[Member]:
        return self + other if isinstance(other, Summary) else Summary.__radd__(self, other)

    def values(self, tolerance: float = MERGED_TOLERANCE) -> tuple[dict[str, Any], Any]:
        """The source parameters, and for each fit whether they are accurate."""
        if self.moments is None:
            raise NoMaximumError("there is nothing to fit: no row has a weight above 0")
        definition = self.family.definition
        grain = GRAIN * definition.support.integer * (self.moments.bits > SINGLE)
        with arithmetic(max(self.moments.bits, HIGH)) as xp:
            means = self.moments.central(xp, definition)
            found = invert(definition, xp, means, self.known, grain, tolerance, True)
        return clipped(definition, found.values, self.fixed, False), found.settled

    def fit(self) -> Member:
        """The maximum likelihood member, with the fixed parameters of the first row."""
        return self.member(self.fixed)._noting(self.names)

    def member(self, fixed: Mapping[str, Any]) -> Member:
        """The same with any values of the fixed parameters."""
        values, settled = self.values()
        try:
            member = self.family(**values, **fixed)
        except ValueError as failure:
            raise self._no_maximum(f"the estimate breaks the rule that {failure}") from None
        if not everywhere(settled):
            raise self._no_maximum("no member was found with their mean of t")
        means = {k: np.asarray(BALLS.midpoint(BALLS.number(v))) for k, v in self.means.items()}
        return member._with_rows({**values, **self.fixed, **means}, None)


@cache
def _terms(names: tuple[str, ...]) -> Terms:
    def terms(definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any) -> list[Value]:
        own = [rows.sum(xp.number(fixed[name])) for name in names]
        return [*totals(definition, xp, rows, x, fixed), *own]

    return terms


def _of_block(family: type[Member], bits: int, block: Observations) -> Summary[Member]:
    definition, names = family.definition, (*block.own,)
    sums = block_sums(_terms(names), bits, block)
    fixed = {name: block.context[name] for name in definition.fixed}
    fixed |= {name: fixed[name][0].copy() for name in names}
    with arithmetic(bits) as xp:
        means = {k: total / sums[0] for k, total in zip(names, sums[-len(names) :], strict=True)}
        moments = averaged(definition, xp, sums[: -len(names)], fixed)
    return Pooled(family, fixed, block.x.shape[1:], moments, means=means)


def pooled(rows: Varying, sufficient: bool = True) -> Pooled[Any]:
    """The summary, in a precision that settles the estimate if the means are `sufficient`."""
    summary: Any = Pooled(rows.family, rows.shared, rows.shape[1:], None)
    # Double-double adds up counts exactly, which leaves room for a posterior and for merges.
    for bits in DOUBLE, HIGH:
        if not (parts := rows.map(partial(_of_block, rows.family, bits))):
            break
        summary = reduce(operator.add, parts)
        if not sufficient or everywhere(summary.values(TOLERANCE)[1]):
            break
    found: Pooled[Any] = summary
    return found
