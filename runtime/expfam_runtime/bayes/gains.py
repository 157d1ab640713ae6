"""What each row adds to a prior's natural parameter. These gains add up whatever the rows are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Rung, Value
from expfam_runtime.core.definition import Conjugate, Definition
from expfam_runtime.family import Family
from expfam_runtime.fitting.coordinates import Coordinates
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.information.points import Blocks, Point, difference


def point_of(xp: Rung, prior: Definition, source: Sequence[Value]) -> Point:
    """The prior with these parameters."""
    return Point(xp, prior, dict(zip(prior.parameters, map(xp.number, source), strict=True)))


@cache
def _origin(prior: Any, dimension: int | None) -> list[Any]:
    coordinates = Coordinates(prior, {"d": dimension}, {})
    return [v[0] for v in coordinates.values(np.zeros((1, len(coordinates))))[0].values()]


def origin(xp: Rung, prior: Any, dimension: int | None) -> Point:
    """Some ordinary prior. The gains are the same from any."""
    return point_of(xp, prior.definition, _origin(prior, dimension))


def updated(conjugate: Conjugate, before: Point, *summary: Value) -> Point:
    """The posterior after a weight, the central means of t, and the fixed parameters."""
    xp, prior = before.xp, before.definition
    source = (before.source[name] for name in prior.parameters)
    return point_of(xp, prior, conjugate.posterior.function(xp, *source, *summary))


def moved(before: Point, *gains: Value) -> Point:
    """The posterior after these gains."""
    theta = [a + b for a, b in zip(before.theta, gains, strict=True)]
    after = point_of(
        before.xp, before.definition, before.at(before.definition.natural_to_source, theta)
    )
    vars(after)["theta"] = theta
    return after


def of_one_row(definition: Definition, t: Blocks) -> list[Value]:
    """The central means of t over a single row."""
    centring = definition.centring
    return [0 * block if centring and k == centring.square else block for k, block in enumerate(t)]


@dataclass(frozen=True)
class Gains:
    """The terms whose sums are the gains and, for the `evidence`, what it has beside F's change."""

    prior: type[Family]
    evidence: bool

    def __call__(
        self, definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any
    ) -> list[Value]:
        conjugate, rank = definition.conjugate, definition.support.rank
        assert conjugate is not None
        known = {name: xp.number(fixed[name]) for name in definition.fixed}
        before = origin(xp, self.prior, definition.support.dimension_of(x.shape))
        means = of_one_row(definition, definition.t.within(xp, {"x": x, **known}))
        after = updated(conjugate, before, xp.number(1), *means, *known.values())
        values = [*difference(after.theta, before.theta)]
        if self.evidence:
            formula, source = conjugate.log_predictive, [*before.source.values()]
            own = [known[name] for name in formula.names[1 + len(source) :]]
            values.append(formula.function(xp, x, *source, *own) - (after.F - before.F))
        batch = x.shape[: len(x.shape) - rank]
        return [
            rows.sum(xp.broadcast(value, batch + value.shape[len(value.shape) - abs(r) :]))
            for value, r in zip(values, (*before.ranks, 0), strict=False)
        ]
