"""The Kullback-Leibler divergence, and its sums with itself and with the entropy."""

from __future__ import annotations

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.coordinates import flattened
from expfam_runtime.divergences.across import are_apart, kl_across
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Batch, at_points
from expfam_runtime.information.kl import kl_of, kl_or_zero, kl_within
from expfam_runtime.information.normaliser import with_limits
from expfam_runtime.information.pairs import pair_of, vanishing
from expfam_runtime.information.points import Point, difference


def kl(p: Family, q: Family) -> Array:
    """The Kullback-Leibler divergence, KL(p || q) = E_p[log p(x) - log q(x)].

    Parameters
    ----------
    p, q : Family
        Members, or batches that broadcast. Their families or fixed parameters may differ, if both
        are scalar or both are normal vectors.

    Returns
    -------
    ndarray
        The divergence in nats. It keeps ten digits however near p and q are, and is never negative.

    Examples
    --------
    >>> print(ef.kl(ef.Normal(mean=0, variance=1), ef.Normal(mean=[1, 2], variance=1)))
    [0.5 2. ]
    >>> print(ef.kl(ef.Weibull(scale=1, shape=2), ef.Exponential(rate=1)).round(4))
    0.2908
    """
    return kl_across(p, q) if are_apart(p, q) else kl_of(*pair_of(p, q))


@vanishing
def _jeffreys(p: Point, q: Point) -> Value:
    xp, forward = p.xp, kl_within(p, q)
    # A sum of two infinities is unknown, since poles may cancel. These two cannot.
    return forward + xp.where(xp.midpoint(forward) == np.inf, 0, kl_within(q, p))


def jeffreys_of(p: Batch, q: Batch) -> Array:
    """The Jeffreys divergence of each pair."""
    return at_points(_jeffreys, p, q)[0]


def jeffreys(p: Family, q: Family) -> Array:
    """The Jeffreys divergence, which is KL made symmetric.

    Parameters
    ----------
    p, q : Family
        Members or batches, as for `kl`.

    Returns
    -------
    ndarray
        KL(p || q) + KL(q || p).

    Examples
    --------
    >>> print(ef.jeffreys(ef.Poisson(rate=1), ef.Poisson(rate=2)).round(4))  # log 2
    0.6931
    """
    if are_apart(p, q):
        return np.add(kl_across(p, q), kl_across(q, p))
    return jeffreys_of(*pair_of(p, q))


def _cross_entropy(p: Point, q: Point) -> Value:
    assert p.definition.entropy is not None
    return p.definition.entropy.within(p.xp, p.source) + kl_or_zero(p, q)


def closed_cross_entropy(p: Batch, q: Batch) -> Array:
    """The cross entropy of each pair, in one formula, for a family whose entropy has one."""
    return at_points(_cross_entropy, p, q)[0]


def cross_entropy(p: Family, q: Family) -> Array:
    """The cross entropy: the mean log loss of q on data from p.

    Parameters
    ----------
    p, q : Family
        Members or batches, as for `kl`.

    Returns
    -------
    ndarray
        -E_p[log q(x)] in nats, which is the entropy of p plus KL(p || q).

    Examples
    --------
    >>> print(ef.cross_entropy(ef.Bernoulli(p=0.9), ef.Bernoulli(p=0.5)).round(4))  # log 2
    0.6931
    """
    if are_apart(p, q):
        return np.add(kl_across(p, q), p.entropy())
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
    """The second-order approximation to KL, in either direction, as q nears p.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        Half the squared length of theta(q) - theta(p) in the Fisher metric at p.

    Examples
    --------
    >>> p, q = ef.Poisson(rate=100), ef.Poisson(rate=101)
    >>> print(ef.quadratic_kl(p, q).round(5), ef.kl(p, q).round(5))
    0.00495 0.00497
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
    """The last term in the law of cosines for KL, which is 0 for a right angle at q.

    Parameters
    ----------
    p, q, r : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        KL(q || p) + KL(r || q) - KL(r || p), found as <theta(p) - theta(q), eta(r) - eta(q)>.

    Examples
    --------
    >>> p, q, r = ef.Poisson(rate=2), ef.Poisson(rate=1), ef.Poisson(rate=4)
    >>> print(ef.three_point_gap(p, q, r).round(4))  # 3 log 2
    2.0794
    """
    pair_of(p, r)
    return at_points(_three_point_gap, *pair_of(p, q), pair_of(q, r)[1])[0]
