"""F at combinations of members: outside its domain, on its edge, and for limit members."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from expfam_runtime.arithmetic import Rung, Value, arbitrary
from expfam_runtime.core.definition import Edge
from expfam_runtime.errors import InputError
from expfam_runtime.information.points import Blocks, Point, in_any_block, is_arb, spread

# What a ball of this precision cannot tell from the edge of a domain is taken to lie on it.
DECISIVE_BITS = 1280
# An infinite theta stands as 2**this, over its weight. What grows with it then exceeds the largest
# float, 2**1024, and so reads as infinite; what decays with it is far below the smallest.
_FAR_EXPONENT = 1100
# Uneven, so that no periodic formula can hide its gaps between them.
_FRACTIONS = np.sqrt(np.arange(25) / 24) ** 3


def _sign(xp: Rung, value: Value) -> tuple[Any, Any]:
    """Where a value is certainly positive, and where it is certainly negative or undefined."""
    sign = xp.sign(value)
    side, certain = xp.midpoint(sign), xp.radius(sign) < 1
    return certain & (side > 0), certain & ~(side >= 0)


def _is_finite(xp: Rung, value: Value) -> Any:
    return np.isfinite(xp.midpoint(value)) & (xp.radius(value) < np.inf)


def _is_undefined(xp: Rung, value: Value) -> Any:
    return np.isnan(xp.midpoint(value)) & (xp.radius(value) == 0)


def position(point: Point, theta: Blocks) -> tuple[Any, dict[Edge, Any]]:
    """Where theta is certainly in the natural domain, and certainly past each kind of edge."""
    xp, region = point.xp, point.definition.natural_domain
    inside: Any = np.True_
    past: dict[Edge, Any] = dict.fromkeys(get_args(Edge), np.False_)
    if region is not None:
        margins = point.at(region.margins, theta)
        unstated: list[Edge] = ["unknown"] * len(margins)
        kinds = region.edges or unstated
        for margin, rank, kind in zip(margins, region.margins.returns, kinds, strict=True):
            if rank == 2:
                logdet = xp.logdet(margin)
                above, below = _is_finite(xp, logdet), _is_undefined(xp, logdet)
            else:
                above, below = _sign(xp, margin)
                if rank:
                    above, below = above.all(-1), below.any(-1)
            inside, past[kind] = inside & above, past[kind] | below
    return inside, past


def _towards(point: Point, theta: Blocks, fraction: Value) -> Value:
    """F at a fraction of the way from theta back to the point."""
    moved = [far + (own - far) * fraction for own, far in zip(point.theta, theta, strict=True)]
    return point.at(point.definition.F, moved)


def _limit(point: Point, theta: Blocks) -> Value:
    """F on a segment is continuous up to its end, so approach theta from the point."""
    xp = point.xp
    gaps = [xp.number(2.0 ** -(xp.bits // 8)) ** power for power in (1, 2, 4)]
    first, second, third = (_towards(point, theta, gap) for gap in gaps)
    late = third - second
    # Even log(log(1 / gap)) grows by equal steps, while the steps towards a finite limit collapse.
    grows = _sign(xp, late)[0] & _sign(xp, 2 * late - (second - first))[0]
    return xp.where(grows, xp.inf, xp.widen(third, late))


def _is_broken(point: Point, theta: Blocks) -> Any:
    """Where F is seen to be undefined or not convex between the point and theta.

    Where F's formula continues past the card's domain, that shows the true edge to lie between.
    """
    xp = point.xp
    values = [_towards(point, theta, float(fraction)) for fraction in _FRACTIONS]
    steps = zip(pairwise(values), np.diff(_FRACTIONS), strict=True)
    slopes = [(b - a) / float(step) for (a, b), step in steps]
    return reduce(np.logical_or, (_sign(xp, b - a)[1] for a, b in pairwise(slopes)))


def normaliser(point: Point, theta: Blocks, convex: bool = False) -> Value:
    """F(theta) as the integral gives it, so inf where that diverges.

    `point` is any member. Set `convex` if theta lies between members, and so in the domain.

    Raises:
        InputError: if the card's F is not known to hold at theta, on a support with no integral.
    """
    xp = point.xp
    value = point.smooth(point.definition.F, theta)
    if convex:
        return value
    inside, past = position(point, theta)
    diverges, continues = past["diverges"], past["continues"] & ~past["diverges"]
    integral = point.definition.integral
    if integral is point.definition.F:
        return xp.where(diverges, xp.inf, value) if diverges.any() else value
    if (unknown := past["unknown"] & ~diverges).any() and integral is not None:
        value = xp.where(unknown, point.at(integral, theta), value)
        inside, continues = inside | unknown, continues & ~unknown
    # Below Arb such an entry stays unsettled, like one on an edge, since machine code cannot raise.
    elif is_arb(xp) and unknown.any():
        region = point.definition.natural_domain
        raise InputError(
            f"this needs F outside the natural domain of {point.definition.title} "
            f"({region and region.rule}), where the card's formula is not known to hold and the "
            "integral is not known to diverge"
        )
    if (edge := ~(inside | diverges | continues)).any():
        decisive = xp.bits >= DECISIVE_BITS
        value = xp.where(edge, _limit(point, theta) if decisive else xp.widen(0, np.inf), value)
    if continues.any():
        diverges = diverges | (continues & (_is_undefined(xp, value) | _is_broken(point, theta)))
    return xp.where(diverges, xp.inf, value) if diverges.any() else value


def _size(xp: Rung, block: Value) -> Any:
    """A float that is finite wherever the block is, even beyond float64's range."""
    return xp.midpoint(xp.log(abs(block) + 1) if is_arb(xp) else block)


def is_limit(point: Point) -> Any:
    """Which members have a theta that is not finite, or not known to be."""
    return in_any_block([~np.isfinite(_size(point.xp, b)) for b in point.theta], point.ranks)


def off_zero(xp: Rung, point: Point, members: Any, tiny: Value) -> Point:
    """The point, with the parameters of some members made `tiny` where they are 0."""
    source = dict(point.values)
    for name, domain in point.definition.parameters.items():
        zero = (xp.midpoint(source[name]) == 0) & spread(members, domain.rank)
        source[name] = xp.where(zero, tiny, source[name])
    return Point(xp, point.definition, source, point.kept)


def _stand_in(xp: Rung, point: Point, limit: Any, far: Value) -> Point:
    """The point, with each limit member replaced by one whose theta is finite but `far` out."""
    moved = off_zero(xp, point, limit, xp.exp(-far))
    # No precision holds 1 - exp(-far), so at an upper end it is theta that is replaced.
    moved.theta = [xp.where(_size(xp, b) == np.inf, xp.sign(b) * far, b) for b in moved.theta]
    return moved


def with_limits(
    function: Callable[..., Value], points: Sequence[Point], weights: Sequence[Value] = ()
) -> Any:
    """Call `function(*points)`, a formula in thetas with these weights, for limit members too.

    The ladder's own limits cannot see a power such as epsilon**0.001 vanish.
    """
    xp = points[0].xp
    if not is_arb(xp):
        return function(*points)
    limits = [is_limit(point) for point in points]
    if not any(limit.any() for limit in limits):
        return function(*points)
    sizes = [abs(xp.midpoint(weight)) for weight in weights]
    least = min([1.0, *(np.min(size, initial=1, where=size > 0) for size in sizes)])
    exponent = _FAR_EXPONENT - int(np.frexp(least)[1])
    with arbitrary(xp.bits + exponent) as wide:
        far = wide.number(2**exponent)
        return function(*(_stand_in(wide, *pair, far) for pair in zip(points, limits, strict=True)))
