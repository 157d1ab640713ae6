"""The maximum likelihood for rows with their own fixed parameters, where no means are sufficient.

An ascent finds the peak. Newton's steps on slopes that the ladder certifies then give its digits.
"""

from collections.abc import Mapping
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.coordinates import Coordinates, on_valid
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.varying import Varying
from expfam_runtime.precision import Accurate
from expfam_runtime.solvers.stencil import Peak, first_frame, maximise

# A slope is a central difference over this share of a step of the ascent, 3e-8 standard deviations.
_SHARE = 2.0**-16
# Slopes along such steps are about 2e-3, so this leaves them twelve digits.
_SLOPE_FLOOR = 1e-15
# The most members whose log densities are held at once, for one block.
_MEMBERS = 16


@cache
def _slope(definition: Definition) -> Accurate:
    """The slope of the log density, given its arguments and then a step in each parameter."""
    formula, domains = definition.log_density, definition.parameters

    def slope(xp: Rung, *arguments: Value) -> Value:
        values = dict(zip(formula.names, arguments, strict=False))
        steps = dict(zip(domains, arguments[len(values) :], strict=True))
        up, down = (
            formula.within(xp, values | {k: values[k] + share * steps[k] for k in steps})
            for share in (_SHARE, -_SHARE)
        )
        return (up - down) / (2 * _SHARE)

    ranks = [*formula.ranks, *(domain.rank for domain in domains.values())]
    return Accurate(slope, ranks, (0,), floor=_SLOPE_FLOOR, movable=[False] * len(ranks))


def _column(value: Any, batch: Shape, rank: int, index: Shape, rows: int = 0) -> Any:
    """One fit's part of a value, which has `rows` axes before those of the fits."""
    shape = np.shape(value)
    whole = np.broadcast_to(value, shape[:rows] + batch + shape[len(shape) - rank :])
    return whole[(slice(None),) * rows + index]


@np.errstate(all="ignore")
def _total(index: Shape, free: Mapping[str, Array], steps: Any, block: Observations) -> Array:
    """One column's log likelihood at each member or, with `steps`, its slope along each."""
    definition, (x, weights) = block.definition, block.unchecked(slice(None))
    formula, values = (
        definition.log_density,
        {"x": _column(x, block.batch_shape, definition.support.rank, index, 1)},
    )
    for name, domain in definition.fixed.items():
        value = block.context[name]
        values[name] = _column(value, block.batch_shape, domain.rank, index, name in block.own)
    accurate, parts = _slope(definition) if steps else formula.accurate, []
    for start in range(0, len(next(iter(free.values()))), _MEMBERS):
        at = (slice(start, start + _MEMBERS), None)
        values |= {name: value[at] for name, value in free.items()}
        (terms,) = accurate(*map(values.get, formula.names), *(step[at] for step in steps))
        parts.append((terms if weights is None else terms * weights).sum(axis=-1))
    return np.concatenate(parts)


def curved_fit(
    rows: Varying, own: Mapping[str, Array], start: Mapping[str, Any], weight: float
) -> dict[str, Array]:
    """The parameters of each column, from rough values that may lie outside their domains."""
    batch, domains = rows.batch_shape, rows.family.definition.domains
    found = {name: np.empty(batch + domains[name].shape(rows.dimension)) for name in start}
    for index in np.ndindex(batch):
        known, near, each = (
            {k: _column(v, batch, domains[k].rank, index, values is own) for k, v in values.items()}
            for values in (rows.shared, start, own)
        )
        coordinates = Coordinates(rows.family, {"d": rows.dimension} | known, each, near)
        for name, value in _peak(rows, index, coordinates, near, weight).items():
            found[name][index] = value[0]
    return found


def _peak(
    rows: Varying, index: Shape, coordinates: Coordinates, near: Mapping[str, Any], weight: float
) -> dict[str, Array]:
    def total(free: Mapping[str, Array], count: int = 1, steps: Any = ()) -> Any:
        return np.sum(rows.map(partial(_total, index, free, steps)), axis=0)

    objective = partial(on_valid, coordinates.values, total, fill=-inf)
    starts, bounded = [np.zeros(len(coordinates))], coordinates.bounded
    try:
        starts.append(np.nan_to_num(coordinates.position(near)))
    except np.linalg.LinAlgError:
        starts.append(starts[0] + 1)
    point = starts[int(objective(np.array(starts)).argmax())]
    peak = maximise(objective, point, first_frame(point, bounded), bounded, weight)
    if peak.converged:
        return _polished(coordinates, peak, total)
    values, moved = coordinates.on_closed_bounds(peak.point)
    if (
        moved.all()
        and -inf < peak.value - 1e-10 * (abs(peak.value) + weight) <= total(values) < inf
    ):
        return values
    place = f" in column {', '.join(map(str, index))}" if index else ""
    raise NoMaximumError(
        f"no maximum of the {rows.family.__name__} likelihood was found{place}: it rises towards "
        "the edge of the family, as it does for data that are constant or too few"
    )


def _polished(coordinates: Coordinates, peak: Peak, total: Any) -> dict[str, Array]:
    values = coordinates.values(peak.point[None])[0]
    up, down = (coordinates.values(peak.point + sign * peak.frame.T)[0] for sign in (1, -1))
    steps = [(up[name] - down[name]) / 2 for name in values]
    for _ in range(3):
        free = {k: np.broadcast_to(v, up[k].shape) for k, v in values.items()}
        move = total(free, steps=steps) / peak.curvature
        if not abs(move).max() < 1:
            break
        values = {k: values[k] + np.tensordot(move, s, 1) for k, s in zip(up, steps, strict=True)}
        if abs(move).max() < 1e-7:  # The curvature is right to three digits at least.
            break
    return values
