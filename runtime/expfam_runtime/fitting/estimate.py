"""From the means of t to the parameters, with a verdict on whether the digits can be trusted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.definition import Definition
from expfam_runtime.domains import Domain, Interval, Vectors
from expfam_runtime.fitting.moments import Moments, arithmetic, lifted
from expfam_runtime.numerics import Arithmetic, Array, Value
from expfam_runtime.numerics.acceptance import NEGLIGIBLE, judge
from expfam_runtime.numerics.ladder import TOLERANCE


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
) -> Estimate:
    """Invert the means in one arithmetic. A matrix that may be singular comes out as zeros."""
    formula, values, settled = definition.estimate, {}, np.True_
    with arithmetic(bits) as xp:
        results = formula.function(
            xp, *moments.central(xp, definition), *lifted(xp, formula.names, fixed)
        )
        for (name, domain), result, rank in zip(
            definition.parameters.items(), results, formula.returns, strict=True
        ):
            value, _, accepted = judge(xp, result, rank, tolerance, NEGLIGIBLE)
            if accepted is not True:
                if _is_location(domain):
                    accepted = np.isfinite(value) & np.isfinite(xp.radius(result))
                if rank and np.ndim(accepted):
                    accepted = accepted.all(axis=tuple(range(-abs(rank), 0)))
                settled = settled & accepted
            values[name] = _unless_singular(xp, result, value) if rank == 2 else value
    return Estimate(values, settled)


def _is_location(domain: Domain) -> bool:
    """Whether 0 lies inside a domain, where it is no special value.

    The mean of standardised data has no digits to certify, and needs none: it is as accurate,
    beside the spread of the data, as the sums are.
    """
    interval = domain.entries if isinstance(domain, Vectors) else domain
    if not isinstance(interval, Interval) or callable(interval.lower) or callable(interval.upper):
        return False
    return interval.lower < 0 < interval.upper


def _unless_singular(xp: Arithmetic, matrix: Value, midpoint: Array) -> Array:
    """Rounding can make the covariance of collinear data look definite; its bound cannot."""
    logdet = xp.logdet(matrix)
    definite = np.isfinite(xp.midpoint(logdet)) & (xp.radius(logdet) < midpoint.shape[-1])
    return midpoint if definite.all() else np.where(definite[..., None, None], midpoint, 0.0)


def position(definition: Definition, moments: Moments, fixed: Mapping[str, Array]) -> Any:
    """For each fit: 1 if eta is surely inside its domain, -1 if surely not, and 0 if unclear."""
    region, verdict = definition.expectation_domain, np.int_(1)
    if region is None:
        return verdict
    with arithmetic(moments.finer()) as xp:
        known = lifted(xp, region.margins.names, fixed)
        margins = region.margins.function(xp, *moments.eta(xp, definition, fixed), *known)
        for margin, rank in zip(margins, region.margins.returns, strict=True):
            if rank < 2:  # `_unless_singular` sees to matrices
                sign = xp.where_positive(margin, xp.number(1), xp.number(-1))
                side = np.where(xp.radius(sign) < 1, xp.midpoint(sign), 0)
                verdict = np.minimum(verdict, side.min(axis=-1) if rank else side)
    return verdict
