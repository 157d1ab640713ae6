"""The maximum of the profile likelihood for one column: scan a sample, then polish on all rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from expfam_runtime.fitting.profile.likelihood import Likelihood
from expfam_runtime.fitting.profile.parameters import Coordinates
from expfam_runtime.fitting.profile.polish import Position, polish
from expfam_runtime.fitting.profile.scan import scan
from expfam_runtime.fitting.sources import Source
from expfam_runtime.fitting.summary import NoMaximumError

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
        if outcome.found:
            outcome = _Outcome(*polish(likelihood, outcome.position))
        if not outcome.found:  # A sample can mislead either way.
            outcome = _search(likelihood)
    point = outcome.position.point
    if outcome.found:
        return coordinates.values(point)
    names, cause = " and ".join(coordinates.unknown), "it is level, or has no highest point"
    if outcome.rising is not None:
        name, bound, closed = coordinates.bound(point, *outcome.rising)
        if closed:
            unknown = {key: domain for key, domain in coordinates.unknown.items() if key != name}
            rest = Coordinates(unknown, {**coordinates.known, name: np.float64(bound)})
            return maximise(family, source, some, rest, place) if unknown else rest.values(point)
        cause = f"it keeps rising as {name} tends to {bound:g}"
    raise NoMaximumError(
        f"the {family.__name__} likelihood of these data{place} has no finite maximum over "
        f"{names}: {cause}. That happens when the data are constant or too few, or are more like "
        f"a limit of the family than any member, as counts with too little spread can be. "
        f"Give {names} a value to fit the rest."
    )
