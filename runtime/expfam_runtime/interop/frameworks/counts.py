"""The entropy of vectors of counts, which are too many to list."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.interop.frameworks.quadrature import Rule, log_sum, weighed


def entropy_of_trials(
    xp: Any, log_density: Callable[[Value], Value], n: Value, mean: Value
) -> Value:
    """Return the entropy if the mass is n! product(p**x / x!), and otherwise NaN.

    Its logarithm is then a sum of one term for each cell, and a cell's count has a known law.
    """
    ops, n = xp.ops, n[..., None]

    def term(x: Value, expected: Value) -> Value:
        return xp.factorial_remainder(x) + xp.xlogx_gap(x, expected)

    def of_cell(x: Value) -> Value:
        return xp.factorial_remainder(n) - term(x, mean) - term(n - x, n - mean)

    x, logs = weighed(xp, [Rule(xp, of_cell, (0.0, n), mean.shape, integer=True)])
    shares, whole = ops.exp(logs - log_sum(xp, logs)), xp.factorial_remainder(n[..., 0])
    entropy = xp.total(ops.sum(shares * ops.where(shares > 0, term(x, mean), 0), 0)) - whole
    # The form is tried on counts that lean away from their means.
    leaning = xp.detach(mean) * (1 + xp.arange(mean.shape[-1]))
    trial = ops.diff(
        ops.round(
            n
            * ops.cumsum(xp.joined([n * 0, leaning]), -1)
            / ops.clip(xp.total(leaning), xp.tiny, None)[..., None]
        )
    )
    expected = whole - xp.total(term(trial, mean))
    agrees = abs(log_density(trial) - expected) <= math.sqrt(xp.eps) * (1 + abs(expected))
    return ops.where(agrees, entropy, math.nan)


def entropy_from_terms(xp: Any, definition: Definition, values: Mapping[str, Value]) -> Value:
    """Return the entropy as `univariate.gamma_means` does, to three quarters of the digits."""
    ops, terms, F = xp.ops, definition.entropy_terms, definition.F
    assert terms is not None
    constant, u, a, v, b = map(xp.number, terms.within(xp, values))
    theta = xp.number(definition.source_to_natural.within(xp, values)[0])
    means = xp.number(definition.source_to_expectation.within(xp, values)[0])
    start, total = F.within(xp, {**values, F.names[0]: theta}), xp.total(means)
    # Below its first node the integrand is lost in the rounding of F, and is a parabola in s.
    least, step = xp.detach(xp.eps**0.25 / (1 + total + a + b)), 0.25
    nodes = xp.arange(math.ceil(-2 * math.log(xp.eps) / step)).reshape(-1, *[1] * least.ndim)
    s = least * ops.exp(step * nodes)

    def mean_lgamma(offset: Value, mean: Value, entries: Value) -> Value:
        moved = F.within(xp, {**values, F.names[0]: theta - s[..., None] * entries})
        lost = ops.expm1(xp.number(moved - start)) / ops.expm1(-s)
        heights = mean * ops.exp(-s) - ops.exp(-offset * s) * lost
        growth = math.exp(step)
        bend = (heights[1] - growth * heights[0]) / (growth**2 - growth)
        below = (heights[0] - bend) / (growth - 1) + bend / (growth**2 - 1)
        return xp.lgamma(offset) + step * (ops.sum(heights, 0) + below)

    d = means.shape[-1]
    each = sum(mean_lgamma(b, means[..., i], xp.identity(d)[i]) for i in range(d))
    return constant - u * mean_lgamma(a, total, xp.ones(d)) - v * each
