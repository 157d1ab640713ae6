"""Domains as the constraints of `torch.distributions`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch.distributions import constraints

from expfam_runtime.arithmetic import Value
from expfam_runtime.core import domains as core
from expfam_runtime.interop.frameworks import domains
from expfam_runtime.interop.frameworks.quadrature import is_infinite
from expfam_runtime.interop.frameworks.torch_arithmetic import arithmetic_of


class _Rule(constraints.Constraint):
    """A domain for which PyTorch has no constraint."""

    def __init__(self, domain: core.Domain, context: Mapping[str, Any]) -> None:
        self._domain, self._context = domain, context
        self.is_discrete, self.event_dim = domain.integer, domain.rank

    def check(self, value: Value) -> Value:
        xp = arithmetic_of(value.dtype, value.device)
        return domains.contains(xp, self._domain, xp.number(value), self._context, "closed")

    def __repr__(self) -> str:
        return f"Constraint({self._domain.rule})"


def constraint(domain: core.Domain, context: Mapping[str, Any], closure: bool = False) -> Any:
    """PyTorch's own constraint if there is one, so that `transform_to` knows it."""
    if type(domain) is core.PositiveDefinite:
        return constraints.positive_definite
    if type(domain) is core.Simplex and domain.total == 1:
        return constraints.one_hot if domain.integer else constraints.simplex
    if type(domain) is core.Vectors and not any(
        map(callable, (domain.entries.lower, domain.entries.upper))
    ):
        return constraints.independent(constraint(domain.entries, context, closure), 1)
    if not isinstance(domain, core.Interval):
        return _Rule(domain, context)
    lower, upper = domains.bounds_of(domain, context)
    no_lower, no_upper = is_infinite(lower), is_infinite(upper)
    if no_lower:
        if domain.integer or (not no_upper and (closure or domain.closed[1])):
            return _Rule(domain, context)
        return constraints.real if no_upper else constraints.less_than(upper)
    if domain.integer:
        lower, upper = lower + int(not domain.closed[0]), upper - int(not domain.closed[1])
        return (
            constraints._IntegerGreaterThan(lower)
            if no_upper
            else constraints.integer_interval(lower, upper)
        )
    if not no_upper:
        return constraints.interval(lower, upper)
    return (
        constraints.greater_than_eq if closure or domain.closed[0] else constraints.greater_than
    )(lower)


def declared(domain: core.Domain, closure: bool = False) -> Any:
    """A domain's constraint, or None if it depends on the parameters."""
    if domains.depends_on_context(domain):
        return None
    return constraint(domain, {}, closure)
