"""The maximum of the profile likelihood for one column: scan a sample, then polish on all rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.profile.likelihood import QUICK_RUNGS, Likelihood
from expfam_runtime.fitting.profile.parameters import Coordinates
from expfam_runtime.fitting.profile.polish import Position, polish
from expfam_runtime.fitting.profile.scan import scan
from expfam_runtime.fitting.sources import Source

if TYPE_CHECKING:
    from expfam_runtime.family import Family

# With several unknowns, a scan of one can end on a plateau until the others are about right.
_SWEEPS = 4


class _Outcome(NamedTuple):
    """Where a search ended. If that is no maximum, `rising` may give an axis and a direction."""

    position: Position
    found: bool
    rising: tuple[int, bool] | None = None


def _search(likelihood: Likelihood) -> _Outcome:
    count = len(likelihood.coordinates.unknown)
    position, rising = Position(np.zeros(count), np.ones(count), 0), None
    for sweep in range(1 if count == 1 else _SWEEPS):
        point, summits = position.point.copy(), []
        for axis in range(count):
            summits.append(scan(likelihood, point, axis))
            point[axis] = summits[-1].place
        curvature = np.array([summit.curvature for summit in summits])
        position = Position(point, curvature, max(summit.rung for summit in summits))
        rising = next(((i, s.slope > 0) for i, s in enumerate(summits) if s.slope), None)
        if curvature.all() and (count == 1 or sweep):
            position, found = polish(likelihood, position)
            if found:
                return _Outcome(position, True)
    return _Outcome(position, False, rising)


def _confirmed(likelihood: Likelihood, guess: _Outcome) -> _Outcome:
    """The outcome for all the rows, from that for a sample, which can mislead either way."""
    if guess.found:
        position, found = polish(likelihood, guess.position)
        return _Outcome(position, True) if found else _search(likelihood)
    # What takes Arb to see is a limit of the family, and the sample has shown that already.
    outcome = _search(replace(likelihood, rungs=QUICK_RUNGS))
    return outcome if outcome.found or outcome.rising else guess


def maximise(
    family: type["Family"], source: Source, some: Source, coordinates: Coordinates, place: str
) -> Mapping[str, Any]:
    """The fixed parameters at the maximum. `some` is a sample of the source, or the source itself.

    Raises:
        NoMaximumError: if there is none. `place` names the column.
    """
    likelihood = Likelihood(family, source, coordinates)
    outcome = _search(replace(likelihood, source=some))
    if some is not source:
        outcome = _confirmed(likelihood, outcome)
    point = outcome.position.point
    if outcome.found:
        return coordinates.values(point)
    names, subject = " and ".join(coordinates.unknown), f"the {family.__name__} likelihood{place}"
    cause = f"no maximum of {subject} over {names} was found: it is level, or rises along a ridge"
    if outcome.rising is not None:
        name, bound, closed = coordinates.bound(point, *outcome.rising)
        if closed:
            unknown = {key: domain for key, domain in coordinates.unknown.items() if key != name}
            rest = Coordinates(unknown, {**coordinates.known, name: np.float64(bound)})
            return maximise(family, source, some, rest, place) if unknown else rest.values(point)
        cause = f"{subject} has no finite maximum: it keeps rising as {name} tends to {bound:g}"
    raise NoMaximumError(
        f"{cause}. That happens when the data are constant or too few, or are more like a limit "
        f"of the family than any member, as under-dispersed counts are. "
        f"Pass {names} to fit the rest."
    )
