"""The Kullback-Leibler divergence, and its sums with itself and with the entropy."""

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.coordinates import flattened
from expfam_runtime.core.domains import Simplex
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Batch, at_points, compiled
from expfam_runtime.information.normaliser import with_limits
from expfam_runtime.information.pairs import pair_of, suffixed, vanishing
from expfam_runtime.information.points import Point, difference
from expfam_runtime.precision.schedule import HIGHEST

# Giving two members this much more mass in the same place changes their KL by as small a share.
SHARED_MASS = 2.0**-200


def _bregman(p: Point, q: Point) -> Value:
    return q.F - p.F - p.pair(difference(q.theta, p.theta), p.eta)


def kl_within(p: Point, q: Point) -> Value:
    """KL(p || q) as part of a formula."""
    xp, definition = p.xp, p.definition
    if "natural" in q.kept and xp.bits >= HIGHEST:
        # KL goes on growing with a theta that no precision can convert.
        return with_limits(_bregman, [p, q])
    values = suffixed(definition, p.source, q.source)
    for name, domain in definition.parameters.items():
        if isinstance(domain, Simplex) and not (first := xp.midpoint(p.source[name])).all():
            # An entry that is 0 in both gives 0/0, and the ladder takes limits one by one.
            shared = (first == 0) & (xp.midpoint(q.source[name]) == 0)
            for key in (f"{name}_p", f"{name}_q") if shared.any() else ():
                values[key] = xp.where(shared, SHARED_MASS, values[key])
    return definition.kl.within(xp, values)


_kl = vanishing(kl_within)


def kl_of(p: Batch, q: Batch) -> Array:
    """KL of each pair."""
    return compiled(_kl, p.form, q.form)(*p.arrays, *q.arrays)[0]


def kl(p: Family, q: Family) -> Array:
    """KL(p || q) = E_p[log p(x) - log q(x)], in nats. The batches broadcast.

    It keeps ten digits however near the members are, so it is never negative.
    """
    return kl_of(*pair_of(p, q))


@vanishing
def _jeffreys(p: Point, q: Point) -> Value:
    return kl_within(p, q) + kl_within(q, p)


def jeffreys_of(p: Batch, q: Batch) -> Array:
    """The Jeffreys divergence of each pair."""
    return at_points(_jeffreys, p, q)[0]


def jeffreys(p: Family, q: Family) -> Array:
    """KL(p || q) + KL(q || p)."""
    return jeffreys_of(*pair_of(p, q))


def _cross_entropy(p: Point, q: Point) -> Value:
    assert p.definition.entropy is not None
    return p.definition.entropy.within(p.xp, p.source) + _kl(p, q)


def closed_cross_entropy(p: Batch, q: Batch) -> Array:
    """The cross entropy of each pair, in one formula, for a family whose entropy has one."""
    return at_points(_cross_entropy, p, q)[0]


def cross_entropy(p: Family, q: Family) -> Array:
    """-E_p[log q(x)], which is the entropy of p plus KL(p || q)."""
    pair = pair_of(p, q)
    if p.definition.entropy is not None:
        return closed_cross_entropy(*pair)
    return np.add(p.entropy(), kl_of(*pair))


@vanishing
def _quadratic(p: Point, q: Point) -> Value:
    xp, p, q = p.xp, p.relative_to(p), q.relative_to(p)
    step = flattened(xp, difference(q.theta, p.theta), p.ranks)
    return xp.inner(step, xp.matvec(p.smooth(p.definition.hess_F, p.theta), step)) / 2


def quadratic_kl(p: Family, q: Family) -> Array:
    """Half the squared length of theta(q) - theta(p) in the Fisher metric at p.

    KL in either direction tends to it as q nears p.
    """
    return at_points(_quadratic, *pair_of(p, q))[0]


@vanishing
def _cosine(r: Point, q: Point, p: Point) -> Value:
    def inner(p: Point, q: Point, r: Point) -> Value:
        return q.pair(difference(p.theta, q.theta), difference(r.eta, q.eta))

    return with_limits(inner, [point.relative_to(q) for point in (p, q, r)])


@vanishing
def _three_point_gap(p: Point, q: Point, r: Point) -> Value:
    return _cosine(r, q, p)


def three_point_gap(p: Family, q: Family, r: Family) -> Array:
    """<theta(p) - theta(q), eta(r) - eta(q)>, the last term in the law of cosines.

    It equals KL(q || p) + KL(r || q) - KL(r || p), and is 0 for a right angle at q.
    """
    pair_of(p, r)
    return at_points(_three_point_gap, *pair_of(p, q), pair_of(q, r)[1])[0]
