"""Values read off a polynomial through points at which a formula keeps its digits.

That serves where a smooth formula reads 0/0, and where a divergence is lost between its terms. The
polynomial has the derivatives of the function too.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.core.domains import Circle, Domain, Interval, Symmetric, Vectors
from expfam_runtime.interop.frameworks.domains import bounds_of
from expfam_runtime.interop.frameworks.quadrature import is_infinite

Values = Mapping[str, Value]


def _nodes(xp: Any, count: int, ndim: int) -> Value:
    """Chebyshev's nodes along a first axis. An even number of them leaves out 0."""
    return xp.number(np.cos(np.pi * (np.arange(count) + 0.5) / count)).reshape(-1, *[1] * ndim)


def _polynomial(xp: Any, values: Value, u: Value) -> tuple[Value, Value]:
    """The polynomial through values at those nodes, at u; and the size of its last two terms."""
    count = len(values)
    cosines = np.cos(np.pi * np.outer(np.arange(count), np.arange(count) + 0.5) / count)
    terms = (xp.number(2 / count * cosines) @ values.reshape(count, -1)).reshape(values.shape)
    later = latest = 0.0
    for k in range(count - 1, 0, -1):
        later, latest = terms[k] + 2 * u * later - latest, later
    return terms[0] / 2 + u * later - latest, abs(terms[-1]) + abs(terms[-2])


def across(
    xp: Any,
    function: Callable[[Values], Sequence[Value]],
    values: Values,
    name: str,
    hole: tuple[Value, Value],
    ndim: int,
) -> list[Value]:
    """Evaluate a function that reads 0/0 where a scalar is at the centre of a `hole`.

    The hole is that point, and the radius within which the function is smooth. The batch has
    `ndim` axes.
    """
    # The polynomial errs by (share / 2)**count. Near the point the formula loses up to the square
    # of the distance.
    share, count = (0.15, 12) if xp.eps < 1e-10 else (0.4, 8)
    point, reach = hole[0], share * hole[1]
    u = (values[name] - point) / reach
    near = abs(u) < 1
    if xp.visible(near) and not near.any():
        return list(function(values))
    direct = function({**values, name: xp.where(near, point + 2 * reach, values[name])})
    sampled = function({**values, name: point + reach * _nodes(xp, count, ndim)})
    results, u = [], xp.where(near, u, 0)
    for outside, samples in zip(direct, sampled, strict=True):
        event = (..., *[None] * (outside.ndim - ndim))
        samples = xp.broadcast(samples, (count, *samples.shape[samples.ndim - outside.ndim :]))
        results.append(xp.where(near[event], _polynomial(xp, samples, u[event])[0], outside))
    return results


def _relative_change(xp: Any, domain: Domain, p: Value, q: Value, context: Values) -> Value:
    """How far a parameter moves, beside the distance over which formulas are smooth in it."""
    ops, interval = xp.ops, domain.entries if isinstance(domain, Vectors) else domain
    if isinstance(domain, Symmetric):
        root = ops.sqrt(abs(xp.diagonal(p)))
        scale = xp.outer(root, root)
    elif isinstance(interval, Interval) and not isinstance(interval, Circle):
        ends = [end for end in bounds_of(interval, context, domain.rank) if not is_infinite(end)]
        gaps = [abs(p - end) for end in ends] or [ops.clip(abs(p), 1, None)]
        scale = ops.amin(xp.stack(gaps, 0), 0)
    else:
        scale = 1
    change = ops.where(p == q, 0, abs(q - p) / scale)
    return ops.amax(change, tuple(range(-domain.rank, 0))) if domain.rank else change


def near_divergence(
    xp: Any,
    function: Callable[[Values], Value],
    values: Values,
    domains: Mapping[str, Domain],
    ranks: Mapping[str, int],
) -> Value:
    """Evaluate a divergence from p to p + step, whose terms cancel if the step is small.

    The divergence at t steps, over t**2, is smooth in t. It is sampled where t steps are long
    enough to keep their digits, and read off at t = 1.
    """
    # This balances the polynomial's error, (reach / 2)**8, against eps / reach**2.
    ops, count, reach = xp.ops, 8, xp.eps ** (1 / 13)
    at_p = {**values, **{name: values[f"{name}_p"] for name in domains}}
    changes = [
        _relative_change(xp, domain, values[f"{name}_p"], values[f"{name}_q"], at_p)
        for name, domain in domains.items()
    ]
    value = function(values)
    size = xp.broadcast(xp.detach(ops.amax(xp.stack(changes, 0), 0)), value.shape)

    def stretched(size: Value, plain: Value, *arguments: Value) -> Value:
        given = {**values, **dict(zip(ranks, arguments, strict=True))}
        t = _nodes(xp, count, size.ndim) * reach / size
        for name, domain in domains.items():
            p, q = given[f"{name}_p"], given[f"{name}_q"]
            given[f"{name}_q"] = p + t[(..., *[None] * domain.rank)] * (q - p)
        found, error = _polynomial(xp, function(given) / t / t, size / reach)
        return ops.where(error < 100 * math.sqrt(xp.eps) * found, found, plain)

    arguments = [size, value, *(values[name] for name in ranks)]
    near = (size > xp.eps**2) & (size < reach / 5)
    value = xp.refined(value, near, stretched, arguments, [0, 0, *ranks.values()])
    # Between equal members, and below 0, what is left is rounding.
    return ops.where((size == 0) | (value < 0), value - xp.detach(value), value)
