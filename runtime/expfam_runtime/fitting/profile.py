"""Estimate fixed parameters that were left out, by maximising the profile likelihood."""

import inspect
from dataclasses import fields

from expfam_runtime.definition import Definition
from expfam_runtime.domains import Domain, Interval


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
