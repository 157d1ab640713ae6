"""The entropy of vectors whose carrier is made of log-gamma functions, from F alone.

Malmstén's formula gives, for any X >= 0 with M(s) = E[exp(-s X)],

    E[lgamma(a + X)] = lgamma(a) + integral of (E[X] exp(-s) - exp(-a s) (1 - M)/(1 - exp(-s))) ds/s

and where X is an entry of t or their sum, log M(s) is a difference of two values of F.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Context
from expfam_runtime.precision import evaluate

# The integral is good to exp(-this) = 1e-16 of its result, after its terms have cancelled.
_NATS = 37


def entropy_from_terms(definition: Definition, context: Context) -> Array:
    """The entropy of the members with these parameters, by `definition.entropy_terms`."""
    domains, terms = definition.domains, definition.entropy_terms
    assert terms is not None
    (means,) = definition.source_to_expectation.blocks(context)
    offsets = np.concatenate([np.ravel(a) for a in terms.within(FLOATS, context)[2::2]])
    return evaluate(
        partial(_entropy, definition, _nodes(means, offsets)),
        [context[name] for name in domains],
        [domain.rank for domain in domains.values()],
        (0,),
    )[0]


def _nodes(means: Array, offsets: Array) -> Array:
    """Equal steps in log s. The integrand is analytic for |Im log s| < pi/2, so the trapezoid
    rule is off by exp(-pi**2/step) of terms that are as large as the counts."""
    size = np.log1p(means.sum(axis=-1).max(initial=0))
    least, greatest = np.log(offsets.min(initial=1)), np.log(offsets.max(initial=1))
    # Near 0 the integrand is about s E[X**2 + a X], and a gamma factor of shape a adds 1/a to that.
    first = -_NATS - 2 * size - greatest + least
    step = 2.0**-10 * np.floor(2**10 * np.pi**2 / (_NATS + size + np.log1p(size)))
    return np.arange(np.floor(first), np.log(2 * _NATS) - least, step)


def _entropy(definition: Definition, nodes: Array, xp: Rung, *parameters: Value) -> Value:
    assert definition.entropy_terms is not None
    values = dict(zip(definition.domains, parameters, strict=True))
    constant, u, a, v, b = map(xp.number, definition.entropy_terms.within(xp, values))
    (theta,), (means,) = (
        formula.within(xp, values)
        for formula in (definition.source_to_natural, definition.source_to_expectation)
    )
    F, s, d = definition.F, xp.exp(xp.number(nodes)), means.shape[-1]
    fixed: Sequence[Value] = [
        values[name][(..., None) + (slice(None),) * rank]
        for name, rank in zip(F.names[1:], F.ranks[1:], strict=True)
    ]
    theta, decayed, gone = theta[..., None, :], xp.exp(-s), xp.expm1(-s)
    start = F.function(xp, theta, *fixed)

    def mean_lgamma(offset: Value, mean: Value, entries: Array) -> Value:
        lost = xp.expm1(F.function(xp, theta - s[:, None] * entries, *fixed) - start)
        heights = mean[..., None] * decayed - xp.exp(-offset[..., None] * s) * lost / gone
        return xp.lgamma(offset) + xp.total(heights) * float(nodes[1] - nodes[0])

    each = sum(mean_lgamma(b, means[..., i], 1.0 * (np.arange(d) == i)) for i in range(d))
    return constant - u * mean_lgamma(a, xp.total(means), np.ones(d)) - v * each
