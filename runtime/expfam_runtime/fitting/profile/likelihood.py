"""The profile log likelihood per unit of weight, G(eta) + mean(k), at many points in one pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.arrays import Source
from expfam_runtime.fitting.moments import lifted, totals
from expfam_runtime.fitting.observations import Fittable, Observations
from expfam_runtime.fitting.profile.parameters import Coordinates
from expfam_runtime.fitting.rows import Rows
from expfam_runtime.fitting.sums import Precision, run_compiled, sum_rows
from expfam_runtime.precision.schedule import DOUBLE, PASSES, SINGLE, arithmetic

#: The ways to sum, from the cheapest. Arb's range is wide by itself.
RUNGS = (Precision(SINGLE), *(Precision(bits, bits <= DOUBLE) for bits in PASSES))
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

    family: type[Fittable]
    source: Source
    coordinates: Coordinates
    rungs: tuple[Precision, ...] = RUNGS

    def __call__(self, points: Array, index: int) -> Heights:
        """The heights at a list of points, summed on the rung of that index."""
        rung, fixed = self.rungs[index], self.coordinates.values(points)
        work = partial(summed_trials, self.family, fixed, tuple(self.coordinates.unknown), rung)
        sums = self.source.reduce(work, rung.add)
        return heights_of(self.family.definition, sums, fixed, rung, len(points))


def heights_of(
    definition: Definition, sums: Any, fixed: Mapping[str, Array], rung: Precision, count: int
) -> Heights:
    """The heights at `count` trial values of the fixed parameters, from `summed_trials`."""
    if rung == RUNGS[0] and (
        run := run_compiled(_bounded_height, definition, SINGLE, sums, fixed, optimistic=False)
    ):
        middle, doubt = run[0]
        level = _surest(middle, doubt)
        with np.errstate(all="ignore"):
            rise = middle - level
    else:
        with arithmetic(rung.result_bits) as xp:
            height = _height(definition, xp, sums, fixed)
            height = xp.broadcast(height, (count,))
            level = _surest(xp.midpoint(height), doubt := xp.radius(height))
            # Differences are taken before rounding, which would waste a higher precision.
            rise = xp.midpoint(height - level)
    usable = (rise < np.inf) & (doubt < np.inf)
    return Heights(level, np.where(usable, rise, 0.0), np.where(usable, doubt, np.inf))


def _surest(middle: Array, doubt: Array) -> float:
    """The height with the greatest lower bound; 0 if none has one."""
    with np.errstate(all="ignore"):
        floor = middle - doubt
    finite = np.isfinite(floor)
    return float(middle[np.where(finite, floor, -np.inf).argmax()]) if finite.any() else 0.0


def _height(definition: Definition, xp: Rung, sums: list[Value], fixed: Any) -> Value:
    means, count = [total / sums[0] for total in sums[1:]], len(definition.eta)
    dual = definition.G.function(xp, *means[:count], *lifted(xp, definition.G.names, fixed))
    return sum(means[count:], dual)


def _bounded_height(definition: Definition, xp: Rung, sums: Any, fixed: Any) -> Any:
    height = _height(definition, xp, sums, fixed)
    return [xp.midpoint(height), xp.radius(height)], False


def _totals_and_carrier(
    definition: Definition, xp: Rung, rows: Rows, x: Value, fixed: Any
) -> list[Value]:
    k, event = definition.k, definition.support.rank
    carrier = k.function(xp, x, *lifted(xp, k.names, fixed))
    shape = np.broadcast_shapes(carrier.shape, x.shape[: len(x.shape) - event])
    return [*totals(definition, xp, rows, x, fixed), rows.sum(xp.broadcast(carrier, shape))]


def summed_trials(
    family: type[Fittable],
    fixed: Mapping[str, Array],
    unknown: tuple[str, ...],
    rung: Precision,
    x: Array,
    weights: Array | None,
    first_row: int,
) -> list[Value]:
    """The sums of t, and that of k unless it is the same at every point."""
    given = {name: value for name, value in fixed.items() if name not in unknown}
    data = Observations(family.definition, x, weights, given, first_row)
    terms = totals if set(unknown).isdisjoint(family.definition.k.names) else _totals_and_carrier
    return sum_rows(terms, data, rung, fixed, trials=len(fixed[unknown[0]]))
