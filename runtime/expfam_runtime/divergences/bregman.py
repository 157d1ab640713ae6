"""Bregman divergences of a family's F and G, between tuples of blocks.

They take theta or eta as exact. Between members, `kl` gives the same from their own parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import FLOATS, Array, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import checked_fixed, require_inside, to_source
from expfam_runtime.divergences.kl import kl
from expfam_runtime.errors import ArgumentError, ConvergenceError, InputError
from expfam_runtime.family import Family
from expfam_runtime.information.arguments import checked, require_member
from expfam_runtime.information.batches import Batch, at_points, form_of, with_options
from expfam_runtime.information.normaliser import DECISIVE_BITS
from expfam_runtime.information.pairs import zero_if_equal
from expfam_runtime.information.points import (
    Blocks,
    Point,
    difference,
    in_any_block,
    on_support,
    spread,
)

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


def _halved(function: Callable[..., Value], point: Point, *blocks: Value) -> Value:
    return function(point, blocks[: len(point.ranks)], blocks[len(point.ranks) :])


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
    ranks = definition.source_to_natural.returns
    for a, b, rank in zip(first, second, ranks, strict=True):
        if a.shape[a.ndim - rank :] != b.shape[b.ndim - rank :]:
            raise InputError(f"blocks of shapes {a.shape} and {b.shape} differ in dimension")
    alone = Batch(form_of(definition, (), only_fixed=True), list(known.values()))
    extras = list(zip([*first, *second], ranks * 2, strict=True))
    (result,) = at_points(with_options(_halved, function), alone, extras=extras)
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
    return zero_if_equal(xp, value, a, b, point.ranks)


def _finite_bregman(point: Point, a: Blocks, b: Blocks) -> Value:
    infinite = [np.isinf(point.xp.midpoint(block)) for block in (*a, *b)]
    return point.xp.where(in_any_block(infinite, point.ranks * 2), 0, _bregman(point, a, b))


def _dual_bregman(point: Point, a: Blocks, b: Blocks) -> Value:
    return _bregman(point, a, b, dual=True)


def _cross_entropy(point: Point, a: Blocks, b: Blocks) -> Value:
    return -_tangent(point, a, b)


def bregman_F(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """The Bregman divergence of the log normalizer F, between natural parameters.

    Parameters
    ----------
    family : type
        The family's class.
    a, b : tuple of array_like
        Natural parameters, in the form of a member's `natural`.
    **fixed : array_like
        The family's fixed parameters, if it has any.

    Returns
    -------
    ndarray
        F(a) - F(b) - <a - b, grad F(b)>, which is KL(the member at b || the member at a).

    Examples
    --------
    >>> print(ef.bregman_F(ef.Poisson, (1,), (0,)).round(4))  # F is exp, so e - 1 - 1
    0.7183
    """
    values = _between(_finite_bregman, family, (a, b), (False, False), fixed)
    ranks = family.definition.source_to_natural.returns * 2
    infinite = in_any_block([np.isinf(as_float64(block, "theta")) for block in (*a, *b)], ranks)
    if not infinite.any():
        return values
    # Only its own parameters tell how a limit member is approached.
    limits = kl(family.from_natural(*b, **fixed), family.from_natural(*a, **fixed))
    return np.where(infinite, limits, values)[()]


def bregman_G(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """The Bregman divergence of G, the Legendre dual of F, between expectation parameters.

    Parameters
    ----------
    family : type
        The family's class.
    a, b : tuple of array_like
        Expectation parameters, in the form of a member's `expectation`.
    **fixed : array_like
        The family's fixed parameters, if it has any.

    Returns
    -------
    ndarray
        G(a) - G(b) - <a - b, grad G(b)>, which is KL(the member at a || the member at b).

    Examples
    --------
    >>> print(ef.bregman_G(ef.Poisson, (2,), (1,)).round(4))  # 2 log 2 - 1
    0.3863
    """
    return _between(_dual_bregman, family, (a, b), (True, True), fixed)


def bregman_cross_entropy(family: type[Family], a: Given, b: Given, /, **fixed: ArrayLike) -> Array:
    """The cross entropy that goes with `bregman_F`, for which the entropy of a is -F(a).

    Parameters
    ----------
    family, a, b, **fixed
        As for `bregman_F`.

    Returns
    -------
    ndarray
        -F(b) - <a - b, grad F(b)>, which exceeds -F(a) by `bregman_F(family, a, b)`.

    Examples
    --------
    >>> print(ef.bregman_cross_entropy(ef.Poisson, (1,), (0,)))
    -2.0
    """
    return _between(_cross_entropy, family, (a, b), (False, False), fixed)


def _canonical(point: Point, theta: Blocks, eta: Blocks) -> Value:
    definition = point.definition
    return point.at(definition.F, theta) + point.at(definition.G, eta) - point.pair(theta, eta)


def canonical_divergence(
    family: type[Family], theta: Given, eta: Given, /, **fixed: ArrayLike
) -> Array:
    """The KL divergence in mixed coordinates: one member by its theta, the other by its eta.

    Parameters
    ----------
    family : type
        The family's class.
    theta, eta : tuple of array_like
        Natural and expectation parameters, in the form of a member's `natural` and `expectation`.
    **fixed : array_like
        The family's fixed parameters, if it has any.

    Returns
    -------
    ndarray
        F(theta) + G(eta) - <theta, eta>, which is KL(the member at eta || the member at theta).

    Examples
    --------
    >>> print(ef.canonical_divergence(ef.Poisson, (0,), (2,)).round(4))  # from rate 2 to rate 1
    0.3863
    """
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


def _split(point: Point, x: Value) -> tuple[Value, Value]:
    definition = point.definition
    values = {**point.source, "x": x}
    t = [point.xp.number(block) for block in definition.t.within(point.xp, values)]
    if definition.support.integer and not definition.closed_dual:
        # The equation for G has no root on the edge of its domain, where G is continuous.
        way = difference(point.eta, t)
        share = _INWARDS / point.xp.sqrt(1 + point.pair(way, way))
        t = [a + b * spread(share, r) for a, b, r in zip(t, way, point.ranks, strict=True)]
    remainder = point.smooth(definition.G, t) + definition.k.within(point.xp, values)
    return remainder - point.log_density(x), remainder


def _require_estimates(p: Family, x: Array) -> None:
    """Where no rule gives the expectation domain, the solver in floats finds its edge quickly."""
    definition = p.definition
    with np.errstate(all="ignore"):
        t = definition.t.within(FLOATS, {**p.context, "x": x})
        dual = definition.G.within(
            FLOATS, {**p.context, **dict(zip(definition.eta, t, strict=True))}
        )
    if np.isnan(dual).any():
        value = "cannot be computed" if definition.support.integer else "is infinite"
        raise InputError(
            f"G(t(x)) {value}, since t(x) lies on the edge of the expectation domain: one "
            f"observation does not determine a member of {type(p).__name__}"
        )


def bregman_form(p: Family, x: ArrayLike) -> BregmanForm:
    """Write a log density as a term that is free of the member, less a Bregman divergence.

    Parameters
    ----------
    p : Family
        A member, or a batch.
    x : array_like
        Observations, which broadcast with the batch.

    Returns
    -------
    divergence : ndarray
        The Bregman divergence of G from t(x) to p's eta: half the deviance of x.
    remainder : ndarray
        G(t(x)) + k(x), the greatest log density that any member gives to x. It is `p.logpdf(x) +
        divergence`.

    Raises
    ------
    InputError
        If x is outside the support, or the likelihood of that one observation has no bound.

    Examples
    --------
    >>> divergence, remainder = ef.bregman_form(ef.Poisson(rate=1), 2)
    >>> print(divergence.round(4), remainder.round(4))  # 2 log 2 - 1, and log 2 - 2
    0.3863 -1.3069
    """
    require_member(p)
    definition, support = p.definition, p.definition.support
    data = checked(support.as_reals(x), "x", p.batch_shape, event=p.event_shape)
    require_inside("x", data, support, p.context)
    extras = [(data, support.rank)]
    # An edge of the domain has no mass under a density, so G is infinite there.
    if not support.integer and definition.expectation_domain is not None:
        first = [(data.reshape(-1, *p.event_shape)[:1].reshape(p.event_shape), support.rank)]
        for part in [first, extras] if data.size else []:
            if not at_points(_is_inside, p._batch, extras=part)[0].all():
                raise InputError(
                    "G(t(x)) is infinite, since t(x) lies on the edge of the expectation domain: "
                    f"one observation does not determine a member of {type(p).__name__}"
                )
    if definition.integral is not None and definition.expectation_domain is None:
        _require_estimates(p, data)
    floor = 0.0 if definition.closed_dual or not support.integer else _NEGLIGIBLE
    form = BregmanForm(*at_points(_split, p._batch, extras=extras, returns=(0, 0), floor=floor))
    if np.isnan(form.remainder).any():
        raise ConvergenceError("the equation for G(t(x)) could not be solved")
    return form
