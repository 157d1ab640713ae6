"""Chernoff information: the greatest Jensen gap between two members, and where it is reached.

There, the member m proportional to p**alpha * q**(1 - alpha) has KL(m || p) = KL(m || q). The
logarithm of their ratio falls as u = logit(alpha) rises, and is -2u for near members. So a search
in u settles in a few steps, and can come as close to either end as the answer lies.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.divergences.renyi import combined, jensen_gap, weights
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Batch, Extras, at_points
from expfam_runtime.information.normaliser import normaliser, with_limits
from expfam_runtime.information.pairs import pair_of, vanishing
from expfam_runtime.information.points import Point, difference
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision.ladder import TOLERANCE

# exp(-700) is 1e-304, so this logit stands for an end of [0, 1].
_END = 700.0
# The gap is flat at its peak, so this error in the logit costs the information only its square.
_ROUGH = 1e-7
_NO_SIGN_CHANGE = -1  # a status of `find_root`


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

    return with_limits(sides, [p.relative_to(q), q.relative_to(q)], [weight])


@vanishing
def _differ(p: Point, q: Point) -> Value:
    return p.xp.number(1)


def _imbalance(p: Batch, q: Batch, logit: Array, error: float) -> Array:
    to_p, to_q = at_points(
        _sides, p, q, extras=_lesser_weight(logit), returns=(0, 0), tolerance=error
    )
    with np.errstate(all="ignore"):
        return np.where(to_p == to_q, 0.0, np.clip(np.log(to_p / to_q), -_END, _END))


def _search(p: Batch, q: Batch, count: int, error: float) -> Array:
    """The logit of the best alpha to within an error, for pairs along one axis."""
    from scipy.optimize.elementwise import find_root  # slow to import

    rows = np.flatnonzero(np.broadcast_to(at_points(_differ, p, q)[0], count))

    def imbalance(logit: Array, rows: Any) -> Array:
        return _imbalance(p.take(rows, (count,)), q.take(rows, (count,)), logit, error)

    found = np.zeros(count)
    if not len(rows):
        return found
    # The slope is about -2, so the root is seldom beyond the value at 0. Else it may be an end.
    near = found[rows]
    far = imbalance(near, rows)
    for _ in range(2):
        found[rows] = far
        if not (sought := abs(far - near) > 0).any():
            break
        rows, near, far = rows[sought], near[sought], far[sought]
        bracket, tolerances = np.sort([near, far], axis=0), {"xatol": error, "fatol": error}
        result = find_root(imbalance, bracket, args=(rows,), tolerances=tolerances)
        unbracketed = result.status == _NO_SIGN_CHANGE
        found[rows[~unbracketed]] = result.x[~unbracketed]
        rows, near, far = rows[unbracketed], far[unbracketed], np.copysign(_END, far[unbracketed])
    return found


def _best_logit(p: Batch, q: Batch, error: float) -> Array:
    shape = np.broadcast_shapes(p.shape, q.shape)

    def work(span: slice) -> Array:
        flat = np.arange(span.start, span.stop)
        index = np.unravel_index(flat, shape) if shape else ()
        return _search(p.take(index, shape), q.take(index, shape), len(flat), error)

    if not math.prod(shape):
        return np.zeros(shape)
    found = map_blocks(work, math.prod(shape), rows_per_block(p.entry_size))
    return np.concatenate(found).reshape(shape)


@vanishing
def _gap(p: Point, q: Point, weight: Value, logit: Value) -> Value:
    return jensen_gap(p, q, weight, of_q=p.xp.midpoint(logit) > 0)


def chernoff_of(p: Batch, q: Batch) -> Array:
    """The Chernoff information of each pair."""
    return at_points(_gap, p, q, extras=_lesser_weight(_best_logit(p, q, _ROUGH)))[0]


def chernoff(p: Family, q: Family) -> Array:
    """The Chernoff information: how fast the error of the best test between p and q falls.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        C, the greatest -log(integral of p**alpha * q**(1 - alpha)) for alpha in [0, 1]. With n
        observations the error falls like exp(-n C).

    Examples
    --------
    >>> p, q = ef.Normal(mean=0, variance=1), ef.Normal(mean=2, variance=1)
    >>> print(ef.chernoff(p, q).round(4))  # the squared distance over 8
    0.5
    """
    return chernoff_of(*pair_of(p, q))


def chernoff_exponent(p: Family, q: Family) -> Array:
    """The alpha at which the Chernoff information is reached.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    ndarray
        The alpha that minimises the integral of p**alpha * q**(1 - alpha); 1/2 if all do.

    Examples
    --------
    >>> print(ef.chernoff_exponent(ef.Poisson(rate=1), ef.Poisson(rate=4)).round(4))
    0.4431
    """
    logit = _best_logit(*pair_of(p, q), TOLERANCE)
    return np.where(logit == -_END, 0.0, 1 / (1 + np.exp(-logit)))[()]
