"""Chernoff information: the greatest Jensen gap between two members, and where it is reached.

There, the member m proportional to p**alpha * q**(1 - alpha) has KL(m || p) = KL(m || q). The
logarithm of their ratio falls as u = logit(alpha) rises, and is -2u for near members. So secants
in u settle in a few steps, and can come as close to either end as the answer lies.
"""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.divergences.pairs import Pairs, all_equal, entry_size, pairs_of, relative_to
from expfam_runtime.divergences.renyi import combined, jensen_gap, weights
from expfam_runtime.errors import ConvergenceError
from expfam_runtime.family import Family
from expfam_runtime.information.normaliser import normaliser, with_limits
from expfam_runtime.information.points import Extras, Point, difference
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

# exp(-700) is 1e-304, so this logit stands for an end of [0, 1].
_END = 700.0
# A secant's error is about the product of its last two steps, so one this short leaves ten digits.
_LAST_STEP = 1e-9
# Bisection alone takes [-_END, _END] down to _LAST_STEP in 41 steps, and at least every third
# step is one.
_MOST_STEPS = 150


def _lesser_weight(logit: Array) -> Extras:
    """The smaller of alpha and 1 - alpha, with the logit that tells which it is."""
    return [(1 / (1 + np.exp(abs(logit))), 0), (logit, 0)]


def _sides(p: Point, q: Point, weight: Value, logit: Value) -> Any:
    """KL(m || p) and KL(m || q)."""

    def sides(p: Point, q: Point) -> tuple[Value, Value]:
        alpha, beta = weights(p.xp, weight, p.xp.midpoint(logit) > 0)
        theta = combined(p, q, alpha, beta)
        slope = p.pair(difference(p.theta, q.theta), q.smooth(q.definition.grad_F, theta))
        middle = normaliser(q, theta, convex=True)
        return p.F - middle - beta * slope, q.F - middle + alpha * slope

    return with_limits(sides, [relative_to(p, q), relative_to(q, q)], [weight])


def _imbalance(pairs: Pairs, logit: Array) -> Array:
    to_p, to_q = pairs.evaluate(_sides, (0, 0), _lesser_weight(logit))
    with np.errstate(all="ignore"):
        return np.where(to_p == to_q, 0.0, np.log(to_p / to_q))


def _search(pairs: Pairs, count: int) -> Array:
    """The logit of the best alpha, for pairs along one axis."""
    free = pairs.definition.parameters
    same = all_equal(
        [pairs.p[name] for name in free],
        [pairs.q[name] for name in free],
        [domain.rank for domain in free.values()],
    )
    found = np.zeros(count)
    rows = np.flatnonzero(np.broadcast_to(True if same is None else ~same, count))
    logit = np.zeros(len(rows))
    low, high, slope = logit - 2 * _END, logit + 2 * _END, logit - 2
    last, last_value = logit, logit
    for step in range(_MOST_STEPS):
        if not len(rows):
            return found
        if len(rows) == 1:
            value = _imbalance(pairs.take((rows[0],)), logit[0])[None]
        else:
            value = _imbalance(pairs.take((rows,)), logit)
        low, high = np.where(value > 0, logit, low), np.where(value < 0, logit, high)
        with np.errstate(all="ignore"):
            if step:
                slope = (value - last_value) / (logit - last)
            guess = np.where(value == 0, logit, logit - value / slope)
        usable = (value == 0) | ((slope < 0) & (slope > -np.inf) & (low <= guess) & (guess <= high))
        if step >= 12 and step % 3 == 0:
            usable = value == 0
        guess = np.clip(np.where(usable, guess, (low + high) / 2), -_END, _END)
        found[rows] = np.where(np.isnan(value), np.nan, guess)
        going = (abs(guess - logit) > _LAST_STEP) & ~np.isnan(value)
        rows, last, last_value = rows[going], logit[going], value[going]
        logit, low, high = guess[going], low[going], high[going]
    raise ConvergenceError("the search for the Chernoff exponent did not converge")


def _best_logit(pairs: Pairs) -> Array:
    shape = pairs.shape

    def work(span: slice) -> Array:
        flat = np.arange(span.start, span.stop)
        return _search(pairs.take(np.unravel_index(flat, shape)) if shape else pairs, len(flat))

    if not math.prod(shape):
        return np.zeros(shape)
    found = map_blocks(
        work, math.prod(shape), rows_per_block(entry_size(pairs.definition, pairs.p))
    )
    return np.concatenate(found).reshape(shape)


def chernoff_of(pairs: Pairs) -> Array:
    """The Chernoff information of each pair."""

    def gap(p: Point, q: Point, weight: Value, logit: Value) -> Value:
        return jensen_gap(p, q, weight, of_q=p.xp.midpoint(logit) > 0)

    return pairs.divergence(gap, _lesser_weight(_best_logit(pairs)))


def chernoff(p: Family, q: Family) -> Array:
    """The Chernoff information: the greatest -log(integral of p**alpha * q**(1 - alpha)).

    It is the rate at which the least error of a test between p and q falls with the sample size.
    """
    return chernoff_of(pairs_of(p, q))


def chernoff_exponent(p: Family, q: Family) -> Array:
    """The alpha, the power of p, at which `chernoff` is reached; 1/2 where every alpha does."""
    logit = _best_logit(pairs_of(p, q))
    return np.where(logit == -_END, 0.0, 1 / (1 + np.exp(-logit)))[()]
