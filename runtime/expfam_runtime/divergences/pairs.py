"""Two members that can be compared, as the arguments of a formula."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import BALLS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.information.points import Extras, Point
from expfam_runtime.information.tracing import locations
from expfam_runtime.precision import Accurate, evaluate


class Pairs(NamedTuple):
    """Valid parameters of two batches that broadcast. Both sides hold the same fixed ones."""

    definition: Definition
    p: Mapping[str, Any]
    q: Mapping[str, Any]

    @property
    def shape(self) -> Shape:
        """The batch shape."""
        return np.broadcast_shapes(
            *(
                side[name].shape[: side[name].ndim - domain.rank]
                for side in (self.p, self.q)
                for name, domain in self.definition.domains.items()
            )
        )

    def take(self, index: tuple[Any, ...]) -> "Pairs":
        """The pairs at a tuple of index arrays. What all pairs share is not copied."""
        shape, sides = self.shape, (dict(self.p), dict(self.q))
        for side in sides:
            for name, domain in self.definition.domains.items():
                value = side[name]
                if own := value.ndim - domain.rank:
                    side[name] = np.broadcast_to(value, shape + value.shape[own:])[index]
        return Pairs(self.definition, *sides)

    def _arguments(self, extras: Extras) -> list[Any]:
        definition, p, q = self
        arguments = [p[name] for name in definition.domains]
        arguments += [q[name] for name in definition.parameters]
        return arguments + [value for value, _ in extras]

    def evaluate(
        self,
        function: Callable[..., Value],
        returns: Sequence[int] = (0,),
        extras: Extras = (),
        **accuracy: float,
    ) -> tuple[Array, ...]:
        """Evaluate `function(p, q, *extras)` on two `Point`s, as `numerics.evaluate` does."""
        ranks = _ranks(self.definition) + [rank for _, rank in extras]
        formula = partial(_on_points, self.definition, function)
        return evaluate(formula, self._arguments(extras), ranks, returns, **accuracy)

    def divergence(self, function: Callable[..., Value], extras: Extras = ()) -> Array:
        """Like `evaluate`, for one value that is 0 where the members are equal."""
        return self.evaluate(vanishing(function), extras=extras)[0]

    def compiled_divergence(self, function: Callable[..., Value]) -> Array:
        """Like `divergence`, for a function that is defined once, and so is compiled once."""
        return _compiled(self.definition, function)(*self._arguments(()))[0]


def _ranks(definition: Definition) -> list[int]:
    return [d.rank for d in (*definition.domains.values(), *definition.parameters.values())]


def _on_points(
    definition: Definition, function: Callable[..., Value], xp: Rung, *values: Value
) -> Value:
    domains, free = definition.domains, definition.parameters
    first = dict(zip(domains, values, strict=False))
    second = first | dict(zip(free, values[len(domains) :], strict=False))
    points = Point(xp, definition, first), Point(xp, definition, second)
    return function(*points, *values[len(domains) + len(free) :])


@cache
def _compiled(definition: Definition, function: Callable[..., Value]) -> Accurate:
    formula = partial(_on_points, definition, vanishing(function))
    return Accurate(formula, _ranks(definition), (0,))


def entry_size(definition: Definition, parameters: Mapping[str, Any]) -> int:
    """The number of elements in the largest parameter of one member."""
    return max(
        math.prod(parameters[name].shape[parameters[name].ndim - domain.rank :])
        for name, domain in definition.domains.items()
    )


def all_equal(first: Sequence[Array], second: Sequence[Array], ranks: Sequence[int]) -> Any:
    """Which batch entries have all their blocks equal; None if no entry has."""
    blocks = zip(first, second, ranks, strict=True)
    same = reduce(np.logical_and, ((a == b).all(tuple(range(-r, 0))) for a, b, r in blocks))
    return same if same.any() else None


def vanishing(function: Callable[..., Value]) -> Callable[..., Value]:
    """Make a function of two points exactly 0 where they are equal.

    No precision proves a rounded difference to be 0, so these entries would climb every rung.
    """

    def settled(p: Point, q: Point, *extras: Value) -> Value:
        xp, free = p.xp, p.definition.parameters
        if xp is not BALLS:
            return function(p, q, *extras)
        first, second = ([xp.midpoint(point.source[name]) for name in free] for point in (p, q))
        same = all_equal(first, second, [domain.rank for domain in free.values()])
        if same is None:
            return function(p, q, *extras)
        return xp.number(0) if same.all() else xp.where(same, 0, function(p, q, *extras))

    return settled


def relative_to(point: Point, origin: Point) -> Point:
    """A point with its locations measured from another's, so that a shared offset drops out."""
    xp, source = point.xp, dict(point.source)
    for name in locations(point.definition):
        event = source[name].shape[-1:] if point.definition.parameters[name].rank else ()
        same = point is origin
        source[name] = xp.number(np.zeros(event)) if same else source[name] - origin.source[name]
    return Point(xp, point.definition, source)


def require_alike(p: Family, q: Family) -> None:
    """Raise unless these are members of one family, in one dimension."""
    if type(p) is not type(q) or not isinstance(p, Family):
        names = f"{type(p).__name__} and {type(q).__name__}"
        hint = "; for mixtures, use mixture_kl" if hasattr(p, "components") else ""
        raise ArgumentError(f"expected two members of one family, but got {names}{hint}")
    if p.dimension != q.dimension:
        raise InputError(f"the members' dimensions differ: {p.dimension} and {q.dimension}")


def require_same_fixed(name: str, first: Array, second: Array) -> None:
    """Raise unless two values of a fixed parameter are equal."""
    if not np.all(first == second):
        raise InputError(f"{name} picks the family, so it must be the same in both members")


def suffixed(definition: Definition, p: Mapping[str, Any], q: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of two members under the names that the formula of KL gives them."""
    values = {name: p[name] for name in definition.fixed}
    for name in definition.parameters:
        values[f"{name}_p"], values[f"{name}_q"] = p[name], q[name]
    return values


def pairs_of(p: Family, q: Family) -> Pairs:
    """Two members, checked.

    Raises:
        TypeError: if they are not members of one family.
        ValueError: if their fixed parameters, dimensions or batch shapes do not fit.
    """
    require_alike(p, q)
    if p.batch_shape != q.batch_shape:
        try:
            np.broadcast_shapes(p.batch_shape, q.batch_shape)
        except ValueError:
            raise InputError(
                f"the batch shapes {p.batch_shape} and {q.batch_shape} do not broadcast together"
            ) from None
    if not p.definition.fixed:
        return Pairs(p.definition, p.context, q.context)
    fixed = {}
    for name in p.definition.fixed:
        first, second = p.context[name], q.context[name]
        require_same_fixed(name, first, second)
        fixed[name] = (
            first if first.shape == second.shape else np.broadcast_arrays(first, second)[0]
        )
    return Pairs(p.definition, {**p.context, **fixed}, {**q.context, **fixed})
