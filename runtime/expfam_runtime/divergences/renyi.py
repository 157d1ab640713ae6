"""The divergences that come from the integral of p**alpha * q**(1 - alpha).

Its negative logarithm is the gap in Jensen's inequality for F,

    J = alpha F(theta_p) + (1 - alpha) F(theta_q) - F(alpha theta_p + (1 - alpha) theta_q).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import BALLS, Array, Rung, Value
from expfam_runtime.arithmetic.bounded import SMALLEST_NORMAL, TINY
from expfam_runtime.family import Family
from expfam_runtime.information.arguments import checked
from expfam_runtime.information.batches import Batch, at_points, with_options
from expfam_runtime.information.kl import kl_within
from expfam_runtime.information.normaliser import is_limit, normaliser, off_zero, with_limits
from expfam_runtime.information.pairs import pair_of, vanishing
from expfam_runtime.information.points import (
    Blocks,
    Point,
    difference,
    in_any_block,
    is_arb,
    spread,
)

# A stand-in for a zero, and a generous bound on the mass that it moves. Its logarithm, -277, costs
# J under three digits.
_LIFT, _LIFTED_MASS = 2.0**-400, 2.0**-300
# A t with this variance has no more than that mass off its end, if its values are 2**-25 apart.
_LIFTED_VARIANCE = 2.0**-350


def combined(p: Point, q: Point, alpha: Value, beta: Value) -> Blocks:
    """alpha theta_p + beta theta_q."""
    xp, blocks = p.xp, []
    for a, b, rank in zip(p.theta, q.theta, p.ranks, strict=True):
        block = a * spread(alpha, rank) + b * spread(beta, rank)
        # An entry that both members lack is lacking between them, and beyond.
        if rank == 1 and not is_arb(xp) and (absent := xp.midpoint(a) == -np.inf).any():
            certain = xp.radius(a) + xp.radius(b) == 0
            block = xp.where(absent & (xp.midpoint(b) == -np.inf) & certain, a, block)
        blocks.append(block)
    return blocks


def weights(xp: Rung, weight: Value, of_q: Any) -> tuple[Value, Value]:
    """alpha and 1 - alpha from one of them, so that either can be as small as a float can."""
    rest = 1 - weight
    if of_q is False:
        return weight, rest
    return xp.where(of_q, rest, weight), xp.where(of_q, weight, rest)


def _lifted(point: Point) -> tuple[Point, Any]:
    """Move a limit member just inside if its theta is +inf or undefined, and tell where this was.

    In a vector, that is where an entry against which the others are measured is 0.
    """
    xp = point.xp
    lost = in_any_block([~(xp.midpoint(block) < np.inf) for block in point.theta], point.ranks)
    if not lost.any():
        return point, lost
    if point.ranks != (0,):
        return off_zero(xp, point, lost, _LIFT), lost
    # A scalar is at its upper end. The variance of t shows how much mass a finite theta moves.
    (theta,), far = point.theta, -xp.log(xp.number(_LIFT))
    variance = xp.midpoint(point.at(point.definition.hess_F, [far])[..., 0, 0])
    lost = (xp.midpoint(theta) == np.inf) & (xp.radius(theta) == 0) & (variance < _LIFTED_VARIANCE)
    moved = Point(xp, point.definition, point.values, point.kept)
    moved.theta = [xp.where(lost, far, theta)]
    return moved, lost


def _through_middle(p: Point, q: Point, alpha: Value, beta: Value) -> Value:
    """J as the least value of alpha KL(m || p) + beta KL(m || q), at the combination's member m.

    Taking the rounded m as exact raises that by their KL, which is of second order, whereas F's
    bound must carry the whole error of one inverse through another.
    """
    xp, definition, theta = p.xp, p.definition, combined(p, q, alpha, beta)
    source = dict(
        zip(definition.parameters, p.at(definition.natural_to_source, theta), strict=True)
    )
    middle = Point(xp, definition, {**p.source, **source})
    m = Point(xp, definition, {**p.source, **{name: xp.exact(v) for name, v in source.items()}})
    excess = m.pair(difference(m.theta, theta), difference(m.eta, middle.eta))
    return xp.widen(alpha * kl_within(m, p) + beta * kl_within(m, q), excess)


def jensen_gap(p: Point, q: Point, weight: Value, convex: bool = True, of_q: Any = False) -> Value:
    """J, for the weight of p or, where `of_q`, of q. Unset `convex` if it may exceed 1."""

    def gap(p: Point, q: Point) -> Value:
        alpha, beta = weights(p.xp, weight, of_q)
        return alpha * p.F + beta * q.F - normaliser(q, combined(p, q, alpha, beta), convex)

    xp, p, q = p.xp, p.relative_to(q), q.relative_to(q)
    ranks = {domain.rank for domain in p.definition.parameters.values()}
    if xp is BALLS and convex and 2 in ranks:
        return _through_middle(p, q, *weights(xp, weight, of_q))
    of_one_count = p.ranks == (0,) and p.definition.support.integer
    if is_arb(xp) or not (1 in ranks or of_one_count) or not convex:
        return with_limits(gap, [p, q], [weight, 1 - weight])
    # This keeps batches of limit members out of Arb, which takes its entries one by one.
    (p, lost_p), (q, lost_q) = _lifted(p), _lifted(q)
    value = gap(p, q)
    if not (lost := lost_p | lost_q).any():
        return value
    with np.errstate(all="ignore"):
        # By Hölder's inequality, moving a mass m changes exp(-J) by at most m**alpha.
        least = np.minimum(xp.midpoint(weight), 1 - xp.midpoint(weight))
        error = np.where(lost, 2 * _LIFTED_MASS**least * np.exp(xp.midpoint(value)), 0.0)
    return xp.widen(value, error)


@vanishing
def _bhattacharyya(p: Point, q: Point) -> Value:
    return jensen_gap(p, q, p.xp.number(0.5))


def bhattacharyya_of(p: Batch, q: Batch) -> Array:
    """The Bhattacharyya distance of each pair."""
    return at_points(_bhattacharyya, p, q)[0]


def bhattacharyya(p: Family, q: Family) -> Array:
    """The Bhattacharyya distance.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        -log of the Bhattacharyya coefficient, which is the integral of sqrt(p q).

    Examples
    --------
    >>> print(ef.bhattacharyya(ef.Poisson(rate=1), ef.Poisson(rate=4)).round(4))  # (2 - 1)**2 / 2
    0.5
    """
    return bhattacharyya_of(*pair_of(p, q))


@vanishing
def _hellinger(p: Point, q: Point) -> Value:
    xp = p.xp
    return xp.sqrt(-xp.expm1(-jensen_gap(p, q, xp.number(0.5))))


def hellinger_of(p: Batch, q: Batch) -> Array:
    """The Hellinger distance of each pair."""
    return at_points(_hellinger, p, q)[0]


def hellinger(p: Family, q: Family) -> Array:
    """The Hellinger distance, a metric with values between 0 and 1.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        sqrt(1 - the integral of sqrt(p q)).

    Examples
    --------
    >>> print(ef.hellinger(ef.Poisson(rate=1), ef.Poisson(rate=4)).round(4))  # sqrt(1 - exp(-1/2))
    0.6273
    """
    return hellinger_of(*pair_of(p, q))


def _renyi(convex: bool, p: Point, q: Point, alpha: Value) -> Value:
    xp = p.xp
    order = xp.midpoint(alpha)
    zero, one = order == 0, order == 1
    if zero.any() or one.any():
        # Order 0 is the limit from above, which the smallest float reaches.
        alpha = xp.where(zero, TINY, xp.where(one, 0.5, alpha))
    value = jensen_gap(p, q, alpha, convex) / (1 - alpha)
    if not convex and is_limit(q).any():
        # The divergence rises with its order, so it is infinite wherever KL is.
        kl = with_limits(kl_within, [p, q])
        value = xp.where((order > 1) & (xp.midpoint(kl) == np.inf), kl, value)
    if zero.any():
        value = xp.where(zero & ~is_limit(p), 0, value)
    return xp.where(one, kl_within(p, q), value) if one.any() else value


def checked_order(alpha: ArrayLike, batch: tuple[int, ...]) -> Array:
    """Rényi's order as an array that broadcasts with a batch."""
    return checked(alpha, "alpha", batch, "a finite number >= 0", lambda order: order >= 0)


def renyi_of(p: Batch, q: Batch, alpha: Array) -> Array:
    """The Rényi divergence of each pair."""
    function = vanishing(with_options(_renyi, bool((alpha <= 1).all())))
    (values,) = at_points(function, p, q, extras=[(alpha, 0)])
    if alpha.all():
        return values
    # At order 0, a subnormal value is what is left of the stand-in for alpha.
    return np.where((alpha == 0) & (values < SMALLEST_NORMAL), 0.0, values)[()]


def renyi(p: Family, q: Family, alpha: ArrayLike) -> Array:
    """The Rényi divergence of order alpha.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.
    alpha : array_like
        The order, 0 or more. Order 1 is KL(p || q), and order 0 is -log of the mass that q gives to
        where p is positive.

    Returns
    -------
    ndarray
        log(integral of p**alpha * q**(1 - alpha)) / (alpha - 1). Above order 1 it may be inf.

    Examples
    --------
    >>> p, q = ef.Normal(mean=0, variance=1), ef.Normal(mean=2, variance=1)
    >>> print(ef.renyi(p, q, [0.5, 1, 2]).round(4))
    [1. 2. 4.]
    """
    pair = pair_of(p, q)
    return renyi_of(*pair, checked_order(alpha, np.broadcast_shapes(p.batch_shape, q.batch_shape)))
