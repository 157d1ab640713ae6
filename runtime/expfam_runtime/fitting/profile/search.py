"""The highest peak of one column's profile likelihood: sought on few rows, and refined on all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.arrays import InMemory, Source
from expfam_runtime.fitting.observations import Fittable
from expfam_runtime.fitting.profile.corner import corner
from expfam_runtime.fitting.profile.likelihood import QUICK_RUNGS, Likelihood
from expfam_runtime.fitting.profile.newton import Position, refine
from expfam_runtime.fitting.profile.parameters import Coordinates
from expfam_runtime.fitting.profile.scan import FLAT, Peak, scan

# With several unknowns, a scan of one can end on a plateau until the others are about right.
_SWEEPS = 4
# A jump by this much, a factor of 3,000, leaves one peak's slopes for another's or a limit's.
_FAR = 8.0
# Grouping the rows moves a height by about 1e-3, so peaks this close are compared on all rows.
_CLOSE = 0.01


class _Outcome(NamedTuple):
    """Where a search ended. If that is no maximum, `rising` may give an axis and a direction."""

    position: Position
    found: bool
    rising: tuple[int, bool] | None = None
    #: Other peaks and plateaus that are nearly as high.
    close: Sequence[Position] = ()


def _search(likelihood: Likelihood, landmarks: Array) -> _Outcome:
    """The best of the ascents from the origin and, for several unknowns, from far around it."""
    count = len(likelihood.coordinates.unknown)
    best = _ascend(likelihood, landmarks, np.zeros(count))
    if count == 1 or not best.found:
        return best
    quick, floor = replace(likelihood, rungs=QUICK_RUNGS), _height(likelihood, best.position)
    for axis, jump in product(np.flatnonzero(~likelihood.coordinates.is_free()), (_FAR, -_FAR)):
        point = best.position.point + jump * np.eye(count)[axis]
        for other in np.roll(range(count), -axis - 1).tolist():
            top = scan(quick, point, other, landmarks)[0]
            point[other] = top.place
        if floor + FLAT < top.height < np.inf:
            outcome = _ascend(quick, landmarks, point)
            if outcome.found:
                return outcome
            if top.slope:
                return outcome._replace(rising=outcome.rising or (int(axis), top.slope > 0))
    return best


def _ascend(likelihood: Likelihood, landmarks: Array, start: Array) -> _Outcome:
    """Scan each unknown in turn, refine the peak that they show, and compare it with any others."""
    count = len(likelihood.coordinates.unknown)
    position, rising = Position(start, np.ones(count), 0), None
    for sweep in range(1 if count == 1 else _SWEEPS):
        point, lines = position.point.copy(), []
        for axis in range(count):
            lines.append(scan(likelihood, point, axis, landmarks))
            point[axis] = lines[-1][0].place
        tops = [line[0] for line in lines]
        curvature = np.array([top.curvature for top in tops])
        position = Position(point, curvature, max(top.rung for top in tops))
        rising = next(((i, top.slope > 0) for i, top in enumerate(tops) if top.slope), None)
        if curvature.all() and (count == 1 or sweep):
            position, found = refine(likelihood, position)
            if found:
                return _highest(likelihood, _Outcome(position, True), lines)
    return _highest(likelihood, _Outcome(position, False, rising), lines)


def _highest(likelihood: Likelihood, best: _Outcome, lines: list[list[Peak]]) -> _Outcome:
    """The outcome, or a higher peak that one of the scans' lesser ones leads to."""
    rivals = [(axis, peak) for axis, line in enumerate(lines) for peak in line[1:]]
    if not rivals or not (best.found or best.rising):
        return best
    origin = best.position
    seen = [(_height(likelihood, origin), origin)]
    for axis, peak in rivals:
        point, curvature = origin.point.copy(), origin.curvature.copy()
        point[axis], curvature[axis] = peak.place, peak.curvature
        position, height = Position(point, curvature, peak.rung), peak.height
        if curvature.all():
            position, found = refine(likelihood, position)
            height = _height(likelihood, position)
            if found and height > max(other for other, _ in seen) + FLAT:
                best = _Outcome(position, True)
            elif not found:
                continue
        seen.append((height, position))
    top = max(height for height, _ in seen)
    close = [at for height, at in seen if height > top - _CLOSE and at is not best.position]
    return best._replace(close=close)


def _height(likelihood: Likelihood, position: Position) -> float:
    level, rise, doubt = likelihood(position.point[None], position.rung)
    return float(level + rise[0] - doubt[0])


def _confirmed(likelihood: Likelihood, guess: _Outcome, landmarks: Array) -> _Outcome:
    """The outcome for all the rows, from that for a few, which can mislead either way."""
    if guess.found:
        position, found = refine(likelihood, guess.position)
        if found and guess.close:
            # A rival's place is a little off its peak for all the rows, which costs it under this.
            least = _height(likelihood, position) - _CLOSE**2
            found = all(-np.inf < _height(likelihood, other) < least for other in guess.close)
        return _Outcome(position, True) if found else _search(likelihood, landmarks)
    # What takes Arb to see is a limit of the family, and the few rows have shown that already.
    outcome = _search(replace(likelihood, rungs=QUICK_RUNGS), landmarks)
    return outcome if outcome.found or outcome.rising else guess


def _landmarks(few: Source, coordinates: Coordinates) -> Array:
    """Some quantiles of the data. An unknown location has its peaks where the data cluster."""
    if not (isinstance(few, InMemory) and len(few.shape) == 1 and coordinates.is_free().any()):
        return np.zeros(0)
    levels = np.linspace(0, 1, 65)
    return np.asarray(np.quantile(few.x, levels, weights=few.weights, method="inverted_cdf"))


def maximise(
    family: type[Fittable], source: Source, few: Source, coordinates: Coordinates, place: str
) -> Mapping[str, Any]:
    """The fixed parameters at the maximum. `few` stands in for the source, or is the source.

    Raises:
        NoMaximumError: if there is none. `place` names the column.
    """
    likelihood = Likelihood(family, source, coordinates)
    landmarks = _landmarks(few, coordinates)
    outcome = _search(replace(likelihood, source=few), landmarks)
    if few is not source:
        outcome = _confirmed(likelihood, outcome, landmarks)
    point = outcome.position.point
    if outcome.found:
        return coordinates.values(point)
    if (
        len(point) == 1
        and not outcome.rising
        and (peak := corner(likelihood, landmarks)) is not None
    ):
        return coordinates.values(peak)
    names, subject = " and ".join(coordinates.unknown), f"the {family.__name__} likelihood{place}"
    cause = f"no maximum of {subject} over {names} was found: it is level, or rises along a ridge"
    if outcome.rising is not None:
        name, bound, closed = coordinates.bound(point, *outcome.rising)
        if closed:
            unknown = {key: domain for key, domain in coordinates.unknown.items() if key != name}
            rest = Coordinates(unknown, {**coordinates.known, name: np.float64(bound)})
            return maximise(family, source, few, rest, place) if unknown else rest.values(point)
        cause = f"{subject} has no finite maximum: it keeps rising as {name} tends to {bound:g}"
    raise NoMaximumError(
        f"{cause}. That happens when the data are constant or too few, or are more like a limit "
        f"of the family than any member, as under-dispersed counts are. "
        f"Pass {names} to fit the rest."
    )
