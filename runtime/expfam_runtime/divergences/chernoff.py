"""Chernoff information: the greatest Jensen gap between two members, and where it is reached.

There, the member m proportional to p**alpha * q**(1 - alpha) has KL(m || p) = KL(m || q). The
logarithm of their ratio falls as u = logit(alpha) rises, and is -2u for near members. So a search
in u settles in a few steps, and can come as close to either end as the answer lies.
"""

import math
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.divergences.pairs import Pairs, all_equal, entry_size, pairs_of, relative_to
from expfam_runtime.divergences.renyi import combined, jensen_gap, weights
from expfam_runtime.family import Family
from expfam_runtime.information.normaliser import normaliser, with_limits
from expfam_runtime.information.points import Extras, Point, difference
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

    return with_limits(sides, [relative_to(p, q), relative_to(q, q)], [weight])


def _imbalance(pairs: Pairs, logit: Array, error: float) -> Array:
    to_p, to_q = pairs.evaluate(_sides, (0, 0), _lesser_weight(logit), tolerance=error)
    with np.errstate(all="ignore"):
        return np.where(to_p == to_q, 0.0, np.clip(np.log(to_p / to_q), -_END, _END))


def _search(pairs: Pairs, count: int, error: float) -> Array:
    """The logit of the best alpha to within an error, for pairs along one axis."""
    from scipy.optimize.elementwise import find_root  # slow to import

    free = pairs.definition.parameters
    same = all_equal(
        [pairs.p[name] for name in free],
        [pairs.q[name] for name in free],
        [domain.rank for domain in free.values()],
    )
    rows = np.flatnonzero(np.broadcast_to(True if same is None else ~same, count))

    def imbalance(logit: Array, rows: Any) -> Array:
        if len(rows) == 1:  # Single numbers have a quicker route.
            return _imbalance(pairs.take((rows[0],)), logit[0], error)[None]
        return _imbalance(pairs.take((rows,)), logit, error)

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
        beyond = result.status == _NO_SIGN_CHANGE
        found[rows[~beyond]] = result.x[~beyond]
        rows, near, far = rows[beyond], far[beyond], np.copysign(_END, far[beyond])
    return found


def _best_logit(pairs: Pairs, error: float) -> Array:
    shape = pairs.shape

    def work(span: slice) -> Array:
        flat = np.arange(span.start, span.stop)
        part = pairs.take(np.unravel_index(flat, shape)) if shape else pairs
        return _search(part, len(flat), error)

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

    return pairs.divergence(gap, _lesser_weight(_best_logit(pairs, _ROUGH)))


def chernoff(p: Family, q: Family) -> Array:
    """The Chernoff information: the greatest -log(integral of p**alpha * q**(1 - alpha)).

    It is the rate at which the least error of a test between p and q falls with the sample size.
    """
    return chernoff_of(pairs_of(p, q))


def chernoff_exponent(p: Family, q: Family) -> Array:
    """The alpha, the power of p, at which `chernoff` is reached; 1/2 where every alpha does."""
    logit = _best_logit(pairs_of(p, q), TOLERANCE)
    return np.where(logit == -_END, 0.0, 1 / (1 + np.exp(-logit)))[()]
