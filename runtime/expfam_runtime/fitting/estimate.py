"""From the means of t to the parameters, with a verdict on whether the digits can be trusted."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.bounded import all_finite, may_differ_from_zero
from expfam_runtime.compiler.loop import IRREGULAR
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import (
    Domain,
    Integers,
    Interval,
    PositiveDefinite,
    Vectors,
    is_location,
    point_masses,
    resolve,
)
from expfam_runtime.fitting.moments import Moments, lifted
from expfam_runtime.fitting.sums import run_compiled
from expfam_runtime.precision.acceptance import NEGLIGIBLE, judge
from expfam_runtime.precision.escalation import per_entry
from expfam_runtime.precision.ladder import TOLERANCE
from expfam_runtime.precision.schedule import DOUBLE, SINGLE, arithmetic

#: Each merged part was settled to 1e-11 by itself, and mixing parts only moves eta away from the
#: edge of its domain. A merged bound this much wider therefore means that eta is on that edge.
MERGED_TOLERANCE = 1e-7
# A sum errs by about 1e-14 of its terms, so this many times more is still within tolerance.
_MAGNIFICATION = 1000
# A bound is computed in float64, from estimates whose own rounding it may magnify 700 times.
_BOUND_ROUNDING = 1e-12


class Estimate(NamedTuple):
    """The source parameters, and for each separate fit whether they are accurate."""

    values: dict[str, Any]
    settled: Any


def estimate(
    definition: Definition,
    moments: Moments,
    fixed: Mapping[str, Array],
    bits: int,
    tolerance: float = TOLERANCE,
    grain: float = 0.0,
    strict: bool = False,
) -> Estimate:
    """Invert the means in one arithmetic. A matrix that may be singular comes out as zeros.

    No parameter is nearer than `grain` to a closed bound without lying on it. Unless `strict`, a
    location is taken to be as accurate as the sums, which holds if they stayed within range.
    """
    if (lower := SINGLE if bits == SINGLE else moments.bits) <= DOUBLE:
        with arithmetic(lower) as xp:
            values = [xp.number(grain), *moments.central(xp, definition)]
        results, marks = run_compiled(traced_estimate, definition, lower, values, fixed) or (
            None,
            None,
        )
        if results and (marks is None or (bits == SINGLE and marks.max() < IRREGULAR)):
            batch = results[0].shape[: results[0].ndim - abs(definition.estimate.returns[0])]
            settled = marks is None or marks.reshape(batch) == 0
            return Estimate(dict(zip(definition.parameters, results, strict=True)), settled)
    with arithmetic(bits) as xp:
        means = moments.central(xp, definition)
        return invert(definition, xp, means, fixed, grain, tolerance, strict)


def traced_estimate(
    definition: Definition, xp: Rung, values: Any, fixed: Any
) -> tuple[list[Any], Any]:
    """What a kernel makes of the grain and the means: the parameters, and whether to doubt them."""
    found = invert(definition, xp, values[1:], fixed, values[0].mid, TOLERANCE, False)
    return [*found.values.values()], ~found.settled


def invert(
    definition: Definition,
    xp: Rung,
    means: Sequence[Value],
    fixed: Mapping[str, Array],
    grain: Any,
    tolerance: float,
    strict: bool,
) -> Estimate:
    """The same from means in an arithmetic, in which the fixed parameters may be too."""
    formula, values = definition.estimate, dict[str, Any]()
    results = formula.function(xp, *means, *lifted(xp, formula.names, fixed))
    doubt: Any = np.False_
    for (name, domain), result, rank in zip(
        definition.parameters.items(), results, formula.returns, strict=True
    ):
        value, radius, accepted = judge(xp, result, rank, tolerance, NEGLIGIBLE)
        if is_location(domain) and not strict and may_differ_from_zero(np.logical_not(accepted)):
            accepted = accepted | _is_as_good_as(xp, result, means)
        elif definition.support.integer:
            for bound in _closed_bounds(domain):
                there = np.logical_not(accepted) & (abs(value - bound) <= radius) & (radius < grain)
                value, accepted = np.where(there, bound, value), accepted | there
        if type(definition.support) is Integers and type(domain) is Interval:
            # Counts can put an estimate exactly on a moving bound, and rounding then picks a side.
            for end, closed in zip((domain.lower, domain.upper), domain.closed, strict=True):
                if callable(end) and not closed:
                    known = {k: xp.midpoint(xp.number(v)) for k, v in fixed.items()}
                    gap = abs(value - resolve(end, {"d": None, **known, **values}))
                    accepted = accepted & (gap > 2 * radius + _BOUND_ROUNDING * abs(value))
        doubt = doubt | per_entry(np.logical_not(accepted), rank if np.ndim(accepted) else 0)
        definite = isinstance(domain, PositiveDefinite)
        values[name] = _unless_singular(xp, result, value) if definite else value
    return Estimate(values, ~doubt)


def _is_as_good_as(xp: Rung, location: Value, means: Sequence[Value]) -> Any:
    """Whether a location near 0, which has no digits to certify, is as accurate as the sums.

    In float64 its formula must not have magnified their errors. Higher rungs have 16 digits spare.
    """
    radius = xp.radius(location)
    if xp.bits > SINGLE:
        return np.isfinite(xp.midpoint(location)) & np.isfinite(radius)
    return radius <= _MAGNIFICATION * reduce(
        np.maximum, [np.max(xp.radius(mean)) for mean in means]
    )


def clipped(
    definition: Definition, values: Mapping[str, Any], fixed: Mapping[str, Array], inside: bool
) -> dict[str, Any]:
    """Undo a rounding to just outside a closed bound or, if eta is `inside`, onto an open one."""
    found = dict(values)
    for name, domain in definition.parameters.items():
        interval = domain.entries if isinstance(domain, Vectors) else domain
        if isinstance(interval, Interval) and any(interval.closed):
            value = values[name]
            ends = interval.bounds({"d": np.shape(value)[-1:], **fixed, **values})
            lower, upper = (
                np.nextafter(end, other) if inside and not closed and np.all(end) else end
                for end, other, closed in zip(ends, ends[::-1], interval.closed, strict=True)
            )
            nearest = np.clip(value, lower, upper)
            found[name] = np.where(np.isclose(nearest, value, 1e-12, 1e-15), nearest, value)
    return found


def _closed_bounds(domain: Domain) -> list[float]:
    interval = domain.entries if isinstance(domain, Vectors) else domain
    if not isinstance(interval, Interval):
        return []
    pairs = zip((interval.lower, interval.upper), interval.closed, strict=True)
    return [bound for bound, closed in pairs if closed and not callable(bound)]


def _unless_singular(xp: Rung, matrix: Value, midpoint: Array) -> Array:
    """Rounding can make the covariance of collinear data look definite; its bound cannot."""
    if _is_plainly_definite(midpoint):
        return midpoint
    logdet = xp.logdet(matrix)
    definite = np.isfinite(xp.midpoint(logdet)) & (xp.radius(logdet) < midpoint.shape[-1])
    return midpoint if definite.all() else np.where(definite[..., None, None], midpoint, 0.0)


def _is_plainly_definite(matrix: Array) -> bool:
    """Whether it stays so with its diagonal shrunk by more than a settled matrix can be wrong."""
    d = matrix.shape[-1]
    with np.errstate(all="ignore"):
        factor = FLOATS.cholesky(matrix * (1 - d * MERGED_TOLERANCE * np.eye(d)))
    return all_finite(factor[..., 0, 0])


def side_of_edge(definition: Definition, moments: Moments, fixed: Mapping[str, Array]) -> Any:
    """For each fit: 1 if eta is surely inside its domain, -1 if surely not, and 0 if unclear."""
    region = definition.expectation_domain
    verdict: Any = np.int_(1)
    if region is None:
        return verdict
    with arithmetic(moments.finer()) as xp:
        known = lifted(xp, region.margins.names, fixed)
        margins = region.margins.function(xp, *moments.eta(xp, definition, fixed), *known)
        for margin, rank in zip(margins, region.margins.returns, strict=True):
            if rank < 2:  # `_unless_singular` sees to matrices
                sign = xp.where_positive(margin, xp.number(1), xp.number(-1))
                side = np.where(xp.radius(sign) < 1, xp.midpoint(sign), 0)
                # Counts that are all 0, or rows that miss an atom, may fit a limit member.
                if definition.support.integer or point_masses(definition.support, fixed):
                    side = np.where(xp.midpoint(margin) == 0, 0, side)
                verdict = np.minimum(verdict, side.min(axis=-1) if rank else side)
    return verdict
