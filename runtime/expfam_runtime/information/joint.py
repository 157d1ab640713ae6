"""The Fisher information over the source parameters and the fixed ones that a fit estimated.

A family is exponential only while its fixed parameters are held, so this matrix has no formula.
It is the mean outer product of the score, over weighted points that stand for the member.
"""

from collections.abc import Mapping

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.coordinates import basis_of, constraint_of
from expfam_runtime.core.domains import Domain, Integers, Interval
from expfam_runtime.errors import ConvergenceError, UnsupportedError
from expfam_runtime.information.arguments import Member
from expfam_runtime.information.batches import Extras
from expfam_runtime.information.points import Point

# A score is a difference over this relative step. It errs by as little, and the 50 bits that
# cancel leave enough in double-double.
_STEP = 2.0**-50
# The tanh-sinh rule on (0, 1), out to the last floats below 1. It suits logarithms at both ends.
_TIMES = np.arange(-100, 101) / 32
# Counts are summed one by one up to this many. Wider ranges take as many geometric steps.
_COUNTS = 2048
# A point with e^-60 of the greatest mass adds nothing, even with a score of 1e6.
_NEGLIGIBLE = 60
# The mean of a squared normal score over this many draws errs by 1%.
_DRAWS = 20_000
# Mass whose points round onto an edge of the support is left out. This much moves a result by 1%.
_MOST_LOST = 1e-4


def _counts(p: Member, support: Integers) -> tuple[Array, Array]:
    """Whole numbers that span the mass, found by zooming in on it, and the mass near each."""
    first, last = np.clip(support.bounds(p.context), -(2.0**53), 2.0**53)
    while True:
        if last - first < _COUNTS:
            x = np.arange(first, last + 1)
        else:
            origin = np.clip(0, first, last)
            low, high = np.arcsinh([first - origin, last - origin])
            x = np.unique(
                (origin + np.sinh(np.linspace(low, high, _COUNTS))).round().clip(first, last)
            )
        logs = p.logpdf(x) + np.log(np.gradient(x))
        held = np.flatnonzero(logs >= logs.max() - _NEGLIGIBLE)
        near = x[max(held[0] - 1, 0) : held[-1] + 2]
        if 2 * (near[-1] - near[0]) >= last - first:
            return x[held], np.exp(logs[held])
        first, last = near[0], near[-1]


def weighted_points(p: Member) -> tuple[Array, Array]:
    """Points, and weights that add up to 1, whose sums are expectations under one member."""
    support = p.definition.support
    if support.rank:
        if p.definition.sampler is None:
            raise UnsupportedError(
                f"the information about an estimated fixed parameter of {type(p).__name__} needs "
                "draws, and its card has no `sampler`"
            )
        x, weights = p.sample(_DRAWS, rng=0).astype(np.float64), np.ones(_DRAWS)
    elif isinstance(support, Integers):
        x, weights = _counts(p, support)
    else:
        logits = np.pi * np.sinh(_TIMES)
        x, weights = p.ppf(1 / (1 + np.exp(-logits))), np.cosh(_TIMES) / (1 + np.cosh(logits))
    kept = np.isfinite(p.logpdf(x)) & support.contains(x, p.context)
    if not weights[~kept].sum() < _MOST_LOST * weights.sum():
        raise ConvergenceError(f"too much of {p!r} lies beyond float64 to find its information")
    return x[kept], weights[kept] / weights[kept].sum()


def _step(p: Member, name: str, domain: Domain) -> float:
    """A step that is small beside a parameter and its distance to a bound, and stays inside."""
    value = p.context[name]
    lower, upper = domain.bounds(p.context) if isinstance(domain, Interval) else (0, np.inf)
    sizes = np.abs([value, value - lower, value - upper])
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    # A parameter at 0 shows no scale, so the step is about the least float.
    size = max(float(sizes.min()) * _STEP, 5e-324) if sizes.size else 1e-300
    return -size if np.all(value == upper) else size


def extras(p: Member, domains: Mapping[str, Domain]) -> Extras:
    """The last arguments of `information`, for one member."""
    x, weights = weighted_points(p)
    steps = [(np.float64(_step(p, name, domain)), 0) for name, domain in domains.items()]
    return [(x, x.ndim), (weights, 1), *steps]


def information(
    point: Point, domains: Mapping[str, Domain], x: Value, weights: Value, *steps: Value
) -> Value:
    """The matrix over the free coordinates of `domains`."""
    xp, density = point.xp, point.definition.log_density
    values = {**point.source, "x": x}
    level, scores = density.within(xp, values), []
    for (name, domain), step in zip(domains.items(), steps, strict=True):
        basis = basis_of(xp, values[name], domain.rank, constraint_of(domain))
        for i in range(basis.shape[0]):
            moved = values | {name: values[name] + step * basis[i]}
            scores.append((density.within(xp, moved) - level) / step)
    rows = xp.stack(scores, -2)
    return xp.matmul(rows * weights, xp.transpose(rows))
