"""The profile log likelihood per unit of weight, G(eta) + mean(k), at many points in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.fitting.moments import lifted
from expfam_runtime.fitting.observations import Observations, Rows
from expfam_runtime.fitting.profile.parameters import Coordinates
from expfam_runtime.fitting.sources import Source
from expfam_runtime.fitting.sums import (
    DOUBLE,
    HIGH,
    HIGHEST,
    SINGLE,
    Summation,
    arithmetic,
    sum_rows,
)

if TYPE_CHECKING:
    from expfam_runtime.family import Family

#: The ways to sum, from the cheapest.
RUNGS = (
    Summation(SINGLE),
    Summation(SINGLE, True),
    Summation(DOUBLE, True),
    Summation(HIGH),
    Summation(HIGHEST),
)
#: Those that work on whole arrays. Arb goes entry by entry, a hundred times more slowly.
QUICK_RUNGS = RUNGS[:3]


class Heights(NamedTuple):
    """The likelihood at each point is `level + rise`, within `doubt`, which is inf if unknown."""

    level: float
    rise: Array
    doubt: Array


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of one column of checked rows, as a function of the unknowns' coordinates."""

    family: type["Family"]
    source: Source
    coordinates: Coordinates
    rungs: tuple[Summation, ...] = RUNGS

    def __call__(self, points: Array, index: int) -> Heights:
        """The heights at a list of points, summed on the rung of that index."""
        rung = self.rungs[index]
        definition, known = self.family.definition, self.coordinates.known
        fixed = self.coordinates.values(points)
        columns = {name: fixed[name][:, None] for name in self.coordinates.unknown}
        work = partial(_sum_chunk, self.family, known, columns, rung)
        weight, *sums = self.source.reduce(work, rung.add)
        with arithmetic(rung.result_bits) as xp:
            means = [total / weight for total in sums]
            eta, carrier = means[: len(definition.eta)], means[len(definition.eta) :]
            height = definition.G.function(xp, *eta, *lifted(xp, definition.G.names, fixed))
            height = xp.broadcast(sum(carrier, height), (len(points),))
            middle, doubt = xp.midpoint(height), xp.radius(height)
            # Differences are taken before rounding, which would waste a higher precision.
            level = _surest(middle, doubt)
            rise = xp.midpoint(height - level)
        usable = (rise < np.inf) & (doubt < np.inf)
        return Heights(level, np.where(usable, rise, 0.0), np.where(usable, doubt, np.inf))


def _surest(middle: Array, doubt: Array) -> float:
    """The height with the greatest lower bound; 0 if none has one."""
    with np.errstate(all="ignore"):
        floor = middle - doubt
    finite = np.isfinite(floor)
    return float(middle[np.where(finite, floor, -np.inf).argmax()]) if finite.any() else 0.0


def _sum_chunk(
    family: type["Family"],
    known: Mapping[str, Any],
    columns: Mapping[str, Array],
    rung: Summation,
    x: Array,
    weights: Array | None,
    first_row: int,
) -> list[Value]:
    """The weight, the sums of t, and the sum of k unless that is the same at every point."""
    definition = family.definition
    totals, k = definition.totals, definition.k
    given = {name: value for name, value in known.items() if name != "d"}
    fixed, copies = {**given, **columns}, len(next(iter(columns.values())))

    def terms(xp: Rung, rows: Rows, x: Value) -> list[Value]:
        origin = () if definition.centring is None else (xp.number(0),)
        sums = list(totals.function(xp, rows, x, *origin, *lifted(xp, totals.names, fixed)))
        if not columns.keys().isdisjoint(k.names):
            carrier = k.function(xp, x, *lifted(xp, k.names, fixed))
            sums.append(rows.sum(xp.broadcast(carrier, (copies, x.shape[1]))))
        return sums

    data = Observations(definition, x, weights, given, first_row)
    return sum_rows(terms, data, rung, 2 in totals.returns, copies)
