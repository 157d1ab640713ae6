"""Between members and the plain arrays of source parameters that the solvers work on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Circle, Interval, Sphere, Vectors
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Batch, at_points
from expfam_runtime.information.kept import with_theta
from expfam_runtime.information.kl import kl_or_zero
from expfam_runtime.information.points import Point, kept_in, spread

Member = TypeVar("Member", bound=Family)
#: Parameters by name.
Source: TypeAlias = dict[str, Any]

# A solver cannot start from an infinite theta, so it moves a limit member this far inside. That is
# a Fisher-Rao distance of about 1e-20.
_NUDGE = 1e-40


def event_axes(rank: int) -> tuple[int, ...]:
    """The last `rank` axes."""
    return tuple(range(-rank, 0))


def place(failed: Mask | np.bool_) -> str:
    """Words that point to the first failing entry of a batch."""
    index = np.unravel_index(np.argmax(failed), np.shape(failed))
    return f" at index {', '.join(map(str, index))}" if index else ""


def broadcast(member: Family, batch: Shape) -> Source:
    """Every parameter, the fixed ones included, and any kept blocks, with the given batch shape."""
    form, arrays = member._batch
    return {
        name: np.broadcast_to(array, batch + array.shape[array.ndim - rank :])
        for (name, rank), array in zip(form.ranks.items(), arrays, strict=True)
    }


def picked(source: Mapping[str, Any], index: Any) -> Source:
    """The same entries of every parameter."""
    return {name: value[index] for name, value in source.items()}


def same(like: Family, first: Mapping[str, Array], second: Mapping[str, Array]) -> Mask:
    """Where two sets of parameters give the same member of the family of `like`."""
    d, equal = like.definition, np.True_
    for name, domain in d.parameters.items():
        equal = equal & np.all(first[name] == second[name], axis=event_axes(domain.rank))
    # Kept blocks may differ where their roundings agree, and a limit member may lose its direction.
    unsure = equal & bool(kept_in(d, first) + kept_in(d, second))
    if any(isinstance(domain, Sphere | Circle) for domain in d.parameters.values()):
        for name, bound, _ in closed_ends(d, first):
            if not d.parameters[name].rank:
                unsure = unsure | ((first[name] == bound) & (second[name] == bound) & ~equal)
    if np.any(unsure):
        return np.where(unsure, kl_between(like, first, second) == 0, equal)
    return np.asarray(equal)


def kl_between(like: Family, first: Mapping[str, Array], second: Mapping[str, Array]) -> Array:
    """KL(first || second), for parameters that need not have been checked."""
    d = like.definition
    fixed = {name: first[name] for name in d.fixed}
    return at_points(kl_or_zero, Batch.of(d, first), Batch.of(d, {**second, **fixed}))[0]


def context_of(d: Definition, source: Mapping[str, Any]) -> Source:
    """Parameters together with their dimension, as the bounds of a domain take them."""
    sizes = (source[k].shape[-1] for k, domain in d.domains.items() if domain.rank and k in source)
    return {"d": next(sizes, d.dimension), **source}


def closed_ends(d: Definition, source: Mapping[str, Any]) -> Iterator[tuple[str, Any, int]]:
    """Each bound that a parameter may equal: its name, the bound, and the sign that leads in."""
    context = context_of(d, source)
    for name, domain in d.parameters.items():
        interval = domain.entries if isinstance(domain, Vectors) else domain
        if isinstance(interval, Interval) and any(interval.closed):
            bounds = interval.bounds(context)
            for bound, closed, inward in zip(bounds, interval.closed, (1, -1), strict=True):
                if closed:
                    yield name, bound, inward


def has_limits(member: Family) -> bool:
    """Whether any parameter lies on a closed bound."""
    ends = closed_ends(member.definition, member.context)
    return any(np.any(member.context[name] == bound) for name, bound, _ in ends)


def inward(
    xp: Rung, d: Definition, source: Mapping[str, Value], nudge: float = _NUDGE
) -> dict[str, Value]:
    """The parameters in an arithmetic, moved just clear of closed bounds and of singularities.

    A removable singularity is a member at which the formula of eta divides by zero.
    """
    lifted = {name: xp.number(value) for name, value in source.items()}
    exact = Point(xp, d, lifted, kept_in(d, source)).source
    values = {name: xp.number(exact[name]) for name in d.domains}
    floats = {name: FLOATS.number(source[name]) for name in d.domains}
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
    for name, bound, sign in closed_ends(d, floats):
        if np.any(there := floats[name] == bound):
            truly = xp.midpoint(values[name] - bound) == 0
            shifts[name] = np.where(there, sign * nudge * truly, shifts.get(name, 0))
    return values | {name: values[name] + xp.number(shift) for name, shift in shifts.items()}


def outward(like: Family, found: Source, *origins: Mapping[str, Array]) -> Source:
    """Undo `inward`: put back on a bound what lay there in every origin, and has stayed near it."""
    found = dict(found)
    for name, bound, _ in closed_ends(like.definition, origins[0]):
        there = abs(found[name] - bound) < _NUDGE**0.5
        for origin in origins:
            there = there & (origin[name] == bound)
        found[name] = np.where(there, bound, found[name])
    return found


def build(
    like: Member,
    source: Mapping[str, Any],
    failure: str,
    theta: Callable[[], Sequence[Array]] | None = None,
) -> Member:
    """A member of the family of `like`, or a ValueError that begins with `failure`.

    `theta` gives its natural parameters, in case the others do not hold them.
    """
    values = {name: source[name] for name in like.definition.domains}
    for name, bound, sign in closed_ends(like.definition, source):
        # A limit member's parameter may round to just outside its bound.
        excess = sign * (bound - values[name])
        if np.any(over := (excess > 0) & (excess < 1e-12 * abs(bound))):
            values[name] = np.where(over, bound, values[name])
    if theta is not None:
        values = with_theta(like.definition, context_of(like.definition, values), theta)
    try:
        return type(like)._of(values)
    except ValueError as cause:
        raise InputError(f"{failure}: {cause}") from None
