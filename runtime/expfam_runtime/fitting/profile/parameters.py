"""Which fixed parameters can be estimated, and unbounded coordinates in which to look for them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Interval
from expfam_runtime.solvers.chart import placed


def _mentioned(part: object) -> set[str]:
    """The parameters on which a domain's bounds depend."""
    if isinstance(part, Domain):
        return _mentioned(tuple(getattr(part, field.name) for field in fields(part)))
    if isinstance(part, tuple):
        return set().union(*map(_mentioned, part))
    return set(inspect.signature(part).parameters) if callable(part) else set()


def profilable(definition: Definition) -> tuple[str, ...]:
    """The fixed parameters that can be estimated: continuous scalars that leave the support be."""
    moving = _mentioned(definition.support)
    return tuple(
        name
        for name, domain in definition.fixed.items()
        if isinstance(domain, Interval) and not domain.integer and name not in moving
    )


@dataclass(frozen=True)
class Coordinates:
    """One real for each unknown: the log of its gap to a bound, its log odds, or itself."""

    unknown: Mapping[str, Interval]
    known: Mapping[str, Any]  # the other fixed parameters, and the dimension as "d"

    def values(self, points: Array) -> dict[str, Any]:
        """All the fixed parameters, at points whose coordinates lie along the last axis."""
        values = dict(self.known)
        with np.errstate(all="ignore"):
            for axis, (name, domain) in enumerate(self.unknown.items()):
                values[name] = placed(points[..., axis], *domain.bounds(values))
        del values["d"]
        return values

    def bound(self, point: Array, axis: int, upward: bool) -> tuple[str, float, bool]:
        """An unknown's name, its bound on one side, and whether it may take that value."""
        name, domain = list(self.unknown.items())[axis]
        bounds = domain.bounds({**self.known, **self.values(point)})
        return name, float(bounds[upward]), domain.closed[upward]

    def is_free(self) -> Any:
        """For each unknown, whether it has no bound at all."""
        return np.array([(d.lower, d.upper) == (-inf, inf) for d in self.unknown.values()])
