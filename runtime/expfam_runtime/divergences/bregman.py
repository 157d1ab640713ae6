"""Bregman divergences of a family's F and G, between tuples of blocks.

They take theta or eta as exact. Between members, `kl` gives the same from their own parameters.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import BALLS, Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import checked_fixed, require_inside, to_source
from expfam_runtime.divergences.kl import kl
from expfam_runtime.divergences.pairs import all_equal
from expfam_runtime.errors import ArgumentError, ConvergenceError, InputError
from expfam_runtime.family import Family
from expfam_runtime.information.arguments import checked, require_member
from expfam_runtime.information.normaliser import DECISIVE_BITS
from expfam_runtime.information.points import (
    Blocks,
    Point,
    at_member,
    difference,
    on_support,
    spread,
)
from expfam_runtime.precision import evaluate

#: One array for each block, as in `p.natural` and `p.expectation`.
Given: TypeAlias = Sequence[ArrayLike]

# A step this long from t(x) towards eta changes G by far less than _NEGLIGIBLE.
_INWARDS, _NEGLIGIBLE = 2.0**-100, 1e-20


def _definition(family: Any) -> Definition:
    if not (isinstance(family, type) and issubclass(family, Family)) or family is Family:
        raise ArgumentError(f"expected a family's class, but got {family!r}")
    return family.definition


def _checked(
    definition: Definition, blocks: Given, dual: bool, fixed: Mapping[str, Array]
) -> list[Array]:
    """The blocks of theta, or if `dual` of eta, which must lie in the closure of their domain."""
    d = definition
    conversion, region, names = (
        (d.expectation_to_source, d.expectation_domain, d.eta)
        if dual
        else (d.natural_to_source, d.natural_domain, d.theta)
    )
    if not isinstance(blocks, tuple):
        raise ArgumentError(f"expected a tuple of the blocks ({', '.join(names)},), not {blocks!r}")
    to_source(conversion, region, names, blocks, fixed)
    return [as_float64(block, name) for block, name in zip(blocks, names, strict=True)]


def _between(
    function: Callable[[Point, Blocks, Blocks], Value],
    family: type[Family],
    blocks: tuple[Given, Given],
    duals: tuple[bool, bool],
    fixed: Mapping[str, ArrayLike],
) -> Array:
    """Evaluate `function(point, first, second)`, where the point holds only the fixed values."""
    definition = _definition(family)
    known = checked_fixed(family.__name__, definition, fixed)
    first, second = (_checked(definition, *side, known) for side in zip(blocks, duals, strict=True))
    ranks, count = definition.source_to_natural.returns, len(first)
    for a, b, rank in zip(first, second, ranks, strict=True):
        if a.shape[a.ndim - rank :] != b.shape[b.ndim - rank :]:
            raise InputError(f"blocks of shapes {a.shape} and {b.shape} differ in dimension")

    def formula(xp: Rung, *values: Value) -> Value:
        point = Point(xp, definition, dict(zip(known, values[2 * count :], strict=True)))
        return function(point, values[:count], values[count : 2 * count])

    all_ranks = [*ranks, *ranks, *(domain.rank for domain in definition.fixed.values())]
    (result,) = evaluate(formula, [*first, *second, *known.values()], all_ranks, [0])
    if np.isnan(result).any():
        raise InputError(
            "no value was found: a block lies on the edge of its domain, or is singular"
        )
    return result


def _tangent(point: Point, a: Blocks, b: Blocks, dual: bool = False) -> Value:
    """The tangent at b of F, or if `dual` of G, evaluated at a."""
    d = point.definition
    potential, gradient = (d.G, d.grad_G) if dual else (d.F, d.grad_F)
    return point.at(potential, b) + point.pair(difference(a, b), point.at(gradient, b))


def _bregman(point: Point, a: Blocks, b: Blocks, dual: bool = False) -> Value:
    xp, definition = point.xp, point.definition
    value = point.at(definition.G if dual else definition.F, a) - _tangent(point, a, b, dual)
    if xp is not BALLS:
        return value
    same = all_equal([*map(xp.midpoint, a)], [*map(xp.midpoint, b)], point.ranks)
    return value if same is None else xp.where(same, 0, value)


def _any_infinite(sides: Sequence[Iterable[Array]], ranks: Sequence[int]) -> Any:
    blocks = (pair for side in sides for pair in zip(side, ranks, strict=True))
    return reduce(np.logical_or, (np.isinf(b).any(tuple(range(-rank, 0))) for b, rank in blocks))


def bregman_F(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """B_F(a || b) = F(a) - F(b) - <a - b, grad F(b)>, for two tuples of natural parameters.

    It is KL from the member at b to the member at a.
    """
    definition = _definition(family)
    known = checked_fixed(family.__name__, definition, fixed)
    sides = [_checked(definition, side, False, known) for side in (a, b)]
    infinite = _any_infinite(sides, definition.source_to_natural.returns)
    if not infinite.any():
        return _between(_bregman, family, (a, b), (False, False), known)

    def finite(point: Point, a: Blocks, b: Blocks) -> Value:
        skipped = _any_infinite([map(point.xp.midpoint, side) for side in (a, b)], point.ranks)
        return point.xp.where(skipped, 0, _bregman(point, a, b))

    # Only its own parameters tell how a limit member is approached.
    limits = kl(family.from_natural(*b, **known), family.from_natural(*a, **known))
    return np.where(infinite, limits, _between(finite, family, (a, b), (False, False), known))[()]


def bregman_G(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """B_G(a || b) = G(a) - G(b) - <a - b, grad G(b)>, for two tuples of expectation parameters.

    It is KL from the member at a to the member at b.
    """
    return _between(partial(_bregman, dual=True), family, (a, b), (True, True), fixed)


def bregman_cross_entropy(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """-F(b) - <a - b, grad F(b)>, which exceeds the generalised entropy -F(a) by B_F(a || b)."""
    return _between(lambda *given: -_tangent(*given), family, (a, b), (False, False), fixed)


def _canonical(point: Point, theta: Blocks, eta: Blocks) -> Value:
    definition = point.definition
    return point.at(definition.F, theta) + point.at(definition.G, eta) - point.pair(theta, eta)


def canonical_divergence(
    family: type[Family], theta: Given, eta: Given, /, **fixed: ArrayLike
) -> Array:
    """F(theta) + G(eta) - <theta, eta>, which is KL from the member at eta to the one at theta."""
    return _between(_canonical, family, (theta, eta), (False, True), fixed)


class BregmanForm(NamedTuple):
    """A log density as `remainder - divergence`."""

    divergence: Array  #: B_G(t(x) || eta)
    remainder: Array  #: G(t(x)) + k(x), the greatest log density that any member gives to x


def _is_inside(point: Point, x: Value) -> Value:
    """1 where t(x) is inside the expectation domain, and 0 on its edge."""
    xp, region = point.xp, point.definition.expectation_domain
    assert region is not None
    x = on_support(xp, point.definition.support, x, {})
    margins = point.at(region.margins, point.definition.t.within(xp, {**point.source, "x": x}))
    inside: Any = True
    for margin, rank in zip(margins, region.margins.returns, strict=True):
        size = xp.exp(xp.logdet(margin)) if rank == 2 else margin
        positive = xp.midpoint(size) > xp.radius(size)
        inside = inside & (positive.all(-1) if rank == 1 else positive)
    # What this precision cannot tell from 0 counts as 0.
    return xp.where(inside, 1, 0 if xp.bits >= DECISIVE_BITS else xp.widen(0, np.inf))


def bregman_form(p: Family, x: ArrayLike) -> BregmanForm:
    """Split log p(x) into G(t(x)) + k(x), which is free of the member, less B_G(t(x) || eta).

    Raises:
        ValueError: if x is outside the support, or if G(t(x)) is infinite, as it is wherever the
            likelihood of the one observation x has no bound.
    """
    require_member(p)
    definition, support = p.definition, p.definition.support
    data = checked(x, "x", p.batch_shape, event=p.event_shape)
    require_inside("x", data, support, p.context)
    extras = [(data, support.rank)]
    # An edge of the domain has no mass under a density, so G is infinite there.
    if not support.integer and definition.expectation_domain is not None:
        first = [(data.reshape(-1, *p.event_shape)[:1].reshape(p.event_shape), support.rank)]
        for part in [first, extras] if data.size else []:
            if not at_member(p, _is_inside, [0], part)[0].all():
                raise InputError(
                    "G(t(x)) is infinite, since t(x) lies on the edge of the expectation domain: "
                    f"one observation does not determine a member of {type(p).__name__}"
                )

    def split(point: Point, x: Value) -> tuple[Value, Value]:
        values = {**point.source, "x": x}
        t = [point.xp.number(block) for block in definition.t.within(point.xp, values)]
        if support.integer and not definition.closed_dual:
            # The equation for G has no root on the edge of its domain, where G is continuous.
            way = difference(point.eta, t)
            share = _INWARDS / point.xp.sqrt(1 + point.pair(way, way))
            t = [a + b * spread(share, r) for a, b, r in zip(t, way, point.ranks, strict=True)]
        remainder = point.smooth(definition.G, t) + definition.k.within(point.xp, values)
        return remainder - definition.log_density.within(point.xp, values), remainder

    floor = 0.0 if definition.closed_dual or not support.integer else _NEGLIGIBLE
    form = BregmanForm(*at_member(p, split, [0, 0], extras, floor))
    if np.isnan(form.remainder).any():
        raise ConvergenceError("the equation for G(t(x)) could not be solved")
    return form
