"""Find the results of SciPy that the member's own log density shows to be wrong.

Its formulas can cancel in a tail, and overflow or stop early at extreme parameters. Only those
results are examined, so ordinary ones cost a glance at their extremes.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from expfam_runtime.inputs import extremes
from expfam_runtime.numerics import map_blocks, rows_per_block
from expfam_runtime.numerics.arithmetic import Array, Mask
from expfam_runtime.univariate.counterpart import Counterpart, of_rows
from expfam_runtime.univariate.line import Indices, Line

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# A tail that was found as a difference from 1 has twelve digits down to this size.
_TAIL = 1e-4
_PROBES = 32
# The relative error allowed in a mass, which two routes of ten digits each stay within.
_AGREEMENT = 1e-9
# Log densities at which a tail is well above underflow, or above the rounding of 1.
_NOT_ZERO, _NOT_ONE = -600.0, -25.0
# Gauss's rule on (0, 1). Where the density changes by a tenth, it errs by 1e-12 of the mass.
_NODES = 0.5 + np.sqrt(0.15) * np.array([[-1], [0], [1]])
_WEIGHTS = np.array([5, 8, 5]) / 18


def in_bulk(levels: Array) -> bool:
    """Whether no probability lies in a tail, or is NaN."""
    least, greatest = extremes(levels)
    return least > _TAIL and greatest < 1 - _TAIL


def failures(
    scipy: Counterpart, rows: Indices, levels: Array, wrong: Callable[[Indices], Mask]
) -> Indices:
    """Return the places that are `wrong`, among those in a tail or of an extreme member."""
    extreme = scipy.extreme.any()
    if extreme and scipy.single and len(levels) > 2 * _PROBES:
        # A formula that fails in the bulk fails all over it.
        extreme = wrong(np.arange(0, len(levels), len(levels) // _PROBES)).any()
    if not extreme and in_bulk(levels):
        return np.empty(0, np.intp)
    suspect = ~((levels > _TAIL) & (levels < 1 - _TAIL))
    places = np.flatnonzero(suspect | of_rows(scipy.extreme, rows) if extreme else suspect)
    found = map_blocks(lambda block: wrong(places[block]), len(places), rows_per_block(8))
    return places[np.concatenate(found)]


@np.errstate(all="ignore")
def wrong_tails(
    member: "Distribution", scipy: Counterpart, method: str, rows: Indices, x: Array, tails: Array
) -> Mask:
    """Which tails are no probabilities, or do not change over a short step by the mass there."""
    wrong: Mask = ~((tails >= 0) & (tails <= 1)) & ~np.isnan(x)
    lower, upper = of_rows(scipy.lower, rows), of_rows(scipy.upper, rows)
    inside = np.flatnonzero(~wrong & (x >= lower if scipy.discrete else x > lower) & (x < upper))
    if not inside.size:
        return wrong
    room = np.minimum(x - lower, upper - x)[inside]
    rows, x, tails, line = rows[inside], x[inside], tails[inside], Line.of(member)
    smaller, sign = np.minimum(tails, 1 - tails), 1 if method == "cdf" else -1
    if scipy.discrete:
        x = np.floor(x)
        beside, mass = x + 1, np.exp(line.log_density(rows, x, np.ones(1)))
        blur = np.where(beside == x, np.inf, 0)
    else:
        log_p = line.log_density(rows, x, np.zeros(1))
        step = np.fmin(np.exp(np.log(smaller) - log_p), room) / 16
        beside = x + np.where(step < np.inf, step, 0)
        step = beside - x
        nodes = line.log_density(rows, x, _NODES * step, np.inf)
        mass = _WEIGHTS @ np.exp(nodes + np.log(step))
        blur = 8 * np.exp(log_p + np.log(np.spacing(abs(x))))  # what the rounding of x can do
        saturated = (smaller == 0) & (log_p > np.where(tails == 0, _NOT_ZERO, _NOT_ONE))
        # A tail that dwarfs the mass beside it, so near an end, may be mere rounding.
        wrong[inside] = saturated | ((step > 0) & (mass < 1e-6 * smaller))
    change = sign * (scipy(method, rows, beside) - tails)
    allowed = _AGREEMENT * (mass + smaller / 100) + 8 * np.spacing(tails) + blur + 1e-300
    wrong[inside] |= ~(abs(change - mass) <= allowed)
    return wrong


@np.errstate(all="ignore")
def wrong_quantiles(
    member: "Distribution", scipy: Counterpart, rows: Indices, q: Array, x: Array
) -> Mask:
    """Which quantiles leave the support, or are not where a sound cdf crosses their levels."""
    sound = ~scipy.excludes(rows, x)
    if "cdf" in scipy.methods:
        step = np.maximum(4 * np.spacing(abs(x)), scipy.discrete)
        below, level, above = (scipy("cdf", rows, x + k * step) for k in (-1, 0, 1))
        allowed = 10 * _AGREEMENT * np.minimum(q, 1 - q) + 4 * np.spacing(q)
        sound &= (below - allowed <= q) & (q <= (level if scipy.discrete else above) + allowed)
        sound &= ~wrong_tails(member, scipy, "cdf", rows, x, level)
    return np.asarray(~sound & ~np.isnan(q))
