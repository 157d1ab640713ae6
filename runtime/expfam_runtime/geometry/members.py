"""Between members and the plain arrays of source parameters that the solvers work on."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from expfam_runtime.domains import Interval, Vectors
from expfam_runtime.family import Family
from expfam_runtime.numerics import Arithmetic, Array, Value
from expfam_runtime.numerics.arithmetic import Mask, Shape

Member = TypeVar("Member", bound=Family)
#: Parameters by name.
Source: TypeAlias = dict[str, Any]

# A solver cannot start from an infinite theta, so it moves a limit member this far inside. That is
# a Fisher-Rao distance of about 1e-20.
_NUDGE = 1e-40


def require_member(member: object) -> None:
    """Raise a TypeError for anything but a member, or a batch of them."""
    if not isinstance(member, Family):
        raise TypeError(
            f"expected a member of a family, whose parameters may be arrays, but got "
            f"{type(member).__name__}"
        )


def spread(value: Any, rank: int) -> Any:
    """Append axes, so that one number for each member broadcasts against a block of this rank."""
    return value[(..., *[None] * rank)]


def event_axes(rank: int) -> tuple[int, ...]:
    """The last `rank` axes."""
    return tuple(range(-rank, 0))


def place(failed: Mask) -> str:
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
    """Where two sets of parameters of the family of `like` are equal."""
    equal: Any = np.True_
    for name, domain in like.definition.parameters.items():
        equal = equal & np.all(first[name] == second[name], axis=event_axes(domain.rank))
    return np.asarray(equal)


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


def inward(xp: Arithmetic, like: Family, source: Mapping[str, Array]) -> dict[str, Value]:
    """The parameters in an arithmetic, with those on a closed bound moved just inside it."""
    values = {name: xp.number(value) for name, value in source.items()}
    for name, bound, sign in closed_ends(like, source):
        if (there := source[name] == bound).any():
            values[name] = values[name] + xp.number(sign * _NUDGE * there)
    return values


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
        raise ValueError(f"{failure}: {cause}") from None
