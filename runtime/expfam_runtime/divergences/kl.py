"""The Kullback-Leibler divergence, and its sums with itself and with the entropy."""

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.coordinates import flattened
from expfam_runtime.core.domains import Simplex
from expfam_runtime.divergences.pairs import (
    Pairs,
    pairs_of,
    relative_to,
    suffixed,
    vanishing,
)
from expfam_runtime.family import Family
from expfam_runtime.information.normaliser import with_limits
from expfam_runtime.information.points import Point, difference

# Giving two members this much more mass in the same place changes their KL by as small a share.
_SHARED_MASS = 2.0**-200


def kl_within(p: Point, q: Point) -> Value:
    """KL(p || q) as part of a formula."""
    xp, definition = p.xp, p.definition
    values = suffixed(definition, p.source, q.source)
    for name, domain in definition.parameters.items():
        if isinstance(domain, Simplex) and not (first := xp.midpoint(p.source[name])).all():
            # An entry that is 0 in both gives 0/0, and the ladder takes limits one by one.
            shared = (first == 0) & (xp.midpoint(q.source[name]) == 0)
            for key in (f"{name}_p", f"{name}_q") if shared.any() else ():
                values[key] = xp.where(shared, _SHARED_MASS, values[key])
    return definition.kl.within(xp, values)


def kl_of(pairs: Pairs) -> Array:
    """KL of each pair."""
    return pairs.compiled_divergence(kl_within)


def kl(p: Family, q: Family) -> Array:
    """KL(p || q) = E_p[log p(x) - log q(x)], in nats. The batches broadcast.

    It keeps ten digits however near the members are, so it is never negative.
    """
    return kl_of(pairs_of(p, q))


def jeffreys_of(pairs: Pairs) -> Array:
    """The Jeffreys divergence of each pair."""
    return pairs.divergence(lambda p, q: kl_within(p, q) + kl_within(q, p))


def jeffreys(p: Family, q: Family) -> Array:
    """KL(p || q) + KL(q || p)."""
    return jeffreys_of(pairs_of(p, q))


def closed_cross_entropy(pairs: Pairs) -> Array:
    """The cross entropy of each pair, in one formula, for a family whose entropy has one."""
    entropy, excess = pairs.definition.entropy, vanishing(kl_within)
    assert entropy is not None
    return pairs.evaluate(lambda p, q: entropy.within(p.xp, p.source) + excess(p, q))[0]


def cross_entropy(p: Family, q: Family) -> Array:
    """-E_p[log q(x)], which is the entropy of p plus KL(p || q)."""
    pairs = pairs_of(p, q)
    if p.definition.entropy is not None:
        return closed_cross_entropy(pairs)
    return np.add(p.entropy(), kl_of(pairs))


def _quadratic(p: Point, q: Point) -> Value:
    xp, p, q = p.xp, relative_to(p, p), relative_to(q, p)
    step = flattened(xp, difference(q.theta, p.theta), p.ranks)
    return xp.inner(step, xp.matvec(p.smooth(p.definition.hess_F, p.theta), step)) / 2


def quadratic_kl(p: Family, q: Family) -> Array:
    """Half the squared length of theta(q) - theta(p) in the Fisher metric at p.

    KL in either direction tends to it as q nears p.
    """
    return pairs_of(p, q).divergence(_quadratic)


def _cosine(r: Point, q: Point, p: Point) -> Value:
    def inner(p: Point, q: Point, r: Point) -> Value:
        return q.pair(difference(p.theta, q.theta), difference(r.eta, q.eta))

    return with_limits(inner, [relative_to(point, q) for point in (p, q, r)])


def three_point_gap(p: Family, q: Family, r: Family) -> Array:
    """<theta(p) - theta(q), eta(r) - eta(q)>, the last term in the law of cosines.

    It equals KL(q || p) + KL(r || q) - KL(r || p), and is 0 for a right angle at q.
    """
    pairs, free = pairs_of(p, q), p.definition.parameters
    for other in (p, q):
        pairs_of(other, r)

    def gap(p: Point, q: Point, *third: Value) -> Value:
        r = Point(q.xp, q.definition, {**q.source, **dict(zip(free, third, strict=True))})
        return vanishing(_cosine)(r, q, p)

    return pairs.divergence(gap, [(r.context[name], domain.rank) for name, domain in free.items()])
