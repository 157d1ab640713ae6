"""Two batches of members that can be compared, as the arguments of a formula."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.information.arguments import Member, is_member, kind_of
from expfam_runtime.information.batches import Batch
from expfam_runtime.information.points import Blocks, Point, in_any_block

#: Two batches that broadcast, with the same fixed parameters.
Pair: TypeAlias = tuple[Batch, Batch]


def zero_if_equal(
    xp: Rung, value: Value, first: Blocks, second: Blocks, ranks: Sequence[int]
) -> Value:
    """A value that is exactly 0 where two tuples of arguments are equal.

    No precision proves a rounded difference to be 0, so these entries would climb every rung.
    """
    pairs = zip(first, second, strict=True)
    return xp.where(
        in_any_block([xp.midpoint(a) != xp.midpoint(b) for a, b in pairs], ranks), value, 0
    )


@cache
def vanishing(function: Callable[..., Value]) -> Callable[..., Value]:
    """Make a function of two points exactly 0 where they are given alike."""

    def settled(p: Point, q: Point, *extras: Value) -> Value:
        value, d = function(p, q, *extras), p.definition
        if p.kept != q.kept:
            return value
        names = [name for name in p.values if name not in d.fixed]
        ranks = [*(domain.rank for domain in d.parameters.values()), *p.ranks * len(p.kept)]
        first, second = ([point.values[name] for name in names] for point in (p, q))
        return zero_if_equal(p.xp, value, first, second, ranks)

    return settled


def suffixed(definition: Definition, p: Mapping[str, Any], q: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of two members under the names that the formula of KL gives them."""
    values = {name: p[name] for name in definition.fixed}
    for name in definition.parameters:
        values[f"{name}_p"], values[f"{name}_q"] = p[name], q[name]
    return values


def require_alike(p: Member, q: Member) -> None:
    """Raise unless these are members of one family, in one dimension."""
    if type(p) is not type(q) or not is_member(p):
        names = f"{kind_of(p)} and {kind_of(q)}"
        hint = "; for mixtures, use mixture_kl" if hasattr(p, "components") else ""
        raise ArgumentError(f"expected two members of one family, but got {names}{hint}")
    if p.dimension != q.dimension:
        raise InputError(f"the members' dimensions differ: {p.dimension} and {q.dimension}")


def require_same_fixed(name: str, first: Array, second: Array) -> None:
    """Raise unless two values of a fixed parameter are equal."""
    differ = first != second
    if differ.any() if differ.ndim else differ:
        raise InputError(f"{name} picks the family, so it must be the same in both members")


def joint_shape(p: Member, q: Member) -> Shape:
    """The shape to which two batches broadcast, or a ValueError."""
    if p.batch_shape == q.batch_shape or not (p.batch_shape and q.batch_shape):
        return p.batch_shape or q.batch_shape
    try:
        return np.broadcast_shapes(p.batch_shape, q.batch_shape)
    except ValueError:
        raise InputError(
            f"the batch shapes {p.batch_shape} and {q.batch_shape} do not broadcast together"
        ) from None


def pair_of(p: Member, q: Member) -> Pair:
    """Two members, checked.

    Raises:
        TypeError: if they are not members of one family.
        ValueError: if their fixed parameters, dimensions or batch shapes do not fit.
    """
    require_alike(p, q)
    joint_shape(p, q)
    for name in p.definition.fixed:
        require_same_fixed(name, p.context[name], q.context[name])
    return p._batch, q._batch
