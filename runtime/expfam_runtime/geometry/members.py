"""Between members and the plain arrays of source parameters that the solvers work on."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.domains import Circle, Interval, Sphere, Vectors
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family

Member = TypeVar("Member", bound=Family)
#: Parameters by name.
Source: TypeAlias = dict[str, Any]

# A solver cannot start from an infinite theta, so it moves a limit member this far inside. That is
# a Fisher-Rao distance of about 1e-20.
_NUDGE = 1e-40


def require_member(member: object) -> None:
    """Raise a TypeError for anything but a member, or a batch of them."""
    if not isinstance(member, Family):
        raise ArgumentError(
            f"expected a member of a family, whose parameters may be arrays, but got "
            f"{type(member).__name__}"
        )


def spread(value: Any, rank: int) -> Any:
    """Append axes, so that one number for each member broadcasts against a block of this rank."""
    return value[(..., *[None] * rank)]


def event_axes(rank: int) -> tuple[int, ...]:
    """The last `rank` axes."""
    return tuple(range(-rank, 0))


def place(failed: Mask | np.bool_) -> str:
    """Words that point to the first failing entry of a batch."""
    index = np.unravel_index(np.argmax(failed), np.shape(failed))
    return f" at index {', '.join(map(str, index))}" if index else ""


def broadcast(member: Family, batch: Shape) -> Source:
    """Every parameter, the fixed ones included, with the given batch shape."""
    return {
        name: np.broadcast_to(member.context[name], batch + domain.shape(member.dimension))
        for name, domain in member.definition.domains.items()
    }


def picked(source: Mapping[str, Any], index: Any) -> Source:
    """The same entries of every parameter."""
    return {name: value[index] for name, value in source.items()}


def same(like: Family, first: Mapping[str, Array], second: Mapping[str, Array]) -> Mask:
    """Where two sets of parameters give the same member of the family of `like`."""
    equal: Any = np.True_
    for name, domain in like.definition.parameters.items():
        equal = equal & np.all(first[name] == second[name], axis=event_axes(domain.rank))
    d, limit = like.definition, np.False_
    if any(isinstance(domain, Sphere | Circle) for domain in d.parameters.values()):
        # A limit member may have lost its direction.
        for name, bound, _ in closed_ends(like, first):
            if not d.parameters[name].rank:
                limit = limit | ((first[name] == bound) & (second[name] == bound))
    if np.any(limit & ~equal):
        equal = equal | (limit & (kl_between(like, first, second) == 0))
    return np.asarray(equal)


def as_pair(like: Family, first: Mapping[str, Array], second: Mapping[str, Array]) -> Source:
    """The arguments of a formula of two members. The fixed parameters are those of `first`."""
    pair = {name: first[name] for name in like.definition.fixed}
    for name in like.definition.parameters:
        pair[f"{name}_p"], pair[f"{name}_q"] = first[name], second[name]
    return pair


def kl_between(like: Family, first: Mapping[str, Array], second: Mapping[str, Array]) -> Array:
    """KL(first || second), for parameters that need not have been checked."""
    return like.definition.kl.blocks(as_pair(like, first, second))[0]


def closed_ends(like: Family, source: Mapping[str, Any]) -> Iterator[tuple[str, Any, int]]:
    """Each bound that a parameter may equal: its name, the bound, and the sign that leads in."""
    for name, domain in like.definition.parameters.items():
        interval = domain.entries if isinstance(domain, Vectors) else domain
        if isinstance(interval, Interval) and any(interval.closed):
            bounds = interval.bounds({"d": like.dimension, **source})
            for bound, closed, inward in zip(bounds, interval.closed, (1, -1), strict=True):
                if closed:
                    yield name, bound, inward


def has_limits(member: Family) -> bool:
    """Whether any parameter lies on a closed bound."""
    context = member.context
    return any(np.any(context[name] == bound) for name, bound, _ in closed_ends(member, context))


def inward(
    xp: Rung, like: Family, source: Mapping[str, Value], nudge: float = _NUDGE
) -> dict[str, Value]:
    """The parameters in an arithmetic, moved just clear of closed bounds and of singularities.

    A removable singularity is a member at which the formula of eta divides by zero.
    """
    d, floats = like.definition, {name: FLOATS.number(value) for name, value in source.items()}
    singular = np.False_
    with np.errstate(all="ignore"):
        blocks = d.source_to_expectation.within(FLOATS, floats)
        for block, rank in zip(blocks, d.source_to_expectation.returns, strict=True):
            singular = singular | ~np.isfinite(block).all(axis=event_axes(abs(rank)))
        shifts = {
            name: nudge * np.where(floats[name], abs(floats[name]), 1) * spread(singular, kind.rank)
            for name, kind in d.parameters.items()
            if singular.any()
        }
    for name, bound, sign in closed_ends(like, floats):
        if np.any(there := floats[name] == bound):
            shifts[name] = np.where(there, sign * nudge, shifts.get(name, 0))
    values = {name: xp.number(value) for name, value in source.items()}
    return values | {name: values[name] + xp.number(shift) for name, shift in shifts.items()}


def outward(like: Family, found: Source, *origins: Mapping[str, Array]) -> Source:
    """Undo `inward`: put back on a bound what lay there in every origin, and has stayed near it."""
    found = dict(found)
    for name, bound, _ in closed_ends(like, origins[0]):
        there = abs(found[name] - bound) < _NUDGE**0.5
        for origin in origins:
            there = there & (origin[name] == bound)
        found[name] = np.where(there, bound, found[name])
    return found


def build(like: Member, source: Mapping[str, Any], failure: str) -> Member:
    """A member of the family of `like`, or a ValueError that begins with `failure`."""
    values = dict(source)
    for name, bound, sign in closed_ends(like, source):
        # A limit member's parameter may round to just outside its bound.
        beyond = sign * (bound - values[name])
        if np.any(over := (beyond > 0) & (beyond < 1e-12 * abs(bound))):
            values[name] = np.where(over, bound, values[name])
    try:
        return type(like)(**values)
    except ValueError as cause:
        raise InputError(f"{failure}: {cause}") from None
