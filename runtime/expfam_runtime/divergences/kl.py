"""The Kullback-Leibler divergence, and its sums with itself and with the entropy."""

import numpy as np

from expfam_runtime.coordinates import flattened
from expfam_runtime.divergences.pairs import Pairs, pairs_of, relative_to, suffixed, vanishing
from expfam_runtime.family import Family
from expfam_runtime.information.points import Point, difference
from expfam_runtime.numerics import Array, Value


def kl_within(p: Point, q: Point) -> Value:
    """KL(p || q) as part of a formula."""
    definition = p.definition
    return definition.kl.within(p.xp, suffixed(definition, p.source, q.source))


def kl_of(pairs: Pairs) -> Array:
    """KL of each pair."""
    return pairs.divergence(kl_within)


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
    return xp.inner(step, xp.matvec(p.at(p.definition.hess_F, p.theta), step)) / 2


def quadratic_kl(p: Family, q: Family) -> Array:
    """Half the squared length of theta(q) - theta(p) in the Fisher metric at p.

    KL in either direction tends to it as q nears p.
    """
    return pairs_of(p, q).divergence(_quadratic)
