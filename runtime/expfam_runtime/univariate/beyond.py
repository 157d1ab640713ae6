"""What a density does beyond the range of floats, judged from how it leaves that range."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from expfam_runtime.numerics import Arithmetic, Array, Value, evaluate
from expfam_runtime.univariate.cover import Panels
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.panels import Demand

# Exponents have fifteen digits, so two that agree to this are taken to cancel.
_FLAT = 1e-14
# A log density below -_LIGHT at _FAR falls like exp(-x**a), so every moment is finite.
_FAR, _LIGHT = 1e300, 1e30
# The log of a distance at which any power of x has overtaken any power of log(x). Arb reaches it.
_REMOTE = 1e18


def surprise(rows: Indices, anchor: Array, offset: Array, log_p: Array) -> Array:
    """The factor whose mean is the entropy."""
    return -log_p


class Beyond(NamedTuple):
    """The last panel of some curves and, for each power of the factor, the integral past it."""

    last: Panels
    terms: Array

    def sums(self, rows: int) -> Array:
        """Return the total for each power and each row."""
        return np.stack([np.bincount(self.last.row, terms, rows) for terms in self.terms])

    def scaled(self, factors: Array) -> "Beyond":
        """Multiply the terms of each curve."""
        return Beyond(self.last, self.terms * factors)


def unreached(line: Line, panels: Panels, demand: Demand) -> Beyond:
    """Extend the terms beyond the range of floats, as the power laws that they are there."""
    last = panels[panels.outermost & panels.endless & (panels.stop == panels.limit)]
    sizes, signs = demand.on_panels(last)
    length = 2 * np.abs(last.half[:, 0])
    # Nearly all the mass may lie out there, so its exponent is certified. A power of the factor
    # adds a whole number to it.
    secant = (sizes[..., 0] - sizes[..., -1]) / length
    extra = np.rint(np.nan_to_num(secant - secant[0]))
    decay = extra + _decay(line, last, 1.0)
    decay[decay < _FLAT * np.abs(extra)] = 0
    beyond = sizes[..., -1] - np.log(decay)
    signs = signs[..., -1]
    if demand.factor is surprise:  # which is linear along the curve, not exponential
        first, final = -last.log_density[:, 0], -last.log_density[:, -1]
        average = final + (final - first) / length / decay[0]
        beyond[1], signs[1] = beyond[0] + np.log(np.abs(average)), np.sign(average)
    return Beyond(last, np.where(sizes[..., -1] > -inf, signs * np.exp(beyond), 0))


def _decay(line: Line, last: Panels, stretch: float) -> Array:
    """The rate at which the log mass falls along each curve, from `stretch` times its end."""
    exponent = line.exponent(last.row, last.anchor, stretch * last.slopes[:, -1])
    return np.asarray(-np.sign(last.limit) * exponent)


def drift_factor(line: Line, last: Panels) -> Array:
    """How much more mass lies beyond each curve, if it is a power law in y = log(distance).

    The reciprocal of the rate of decay then grows linearly in y, at a slope that sets the power.
    """
    outer, inner = 1 / _decay(line, last, 1.0), 1 / _decay(line, last, 0.5)
    slope = np.sign(last.limit) * (outer - inner) / log(2)
    # The two rates are those of the steps on either side of the end.
    factor = (outer + inner) / (2 * outer) / (1 - slope)
    return np.where(np.isfinite(factor) & (factor > 0), factor, 1)


def divergent(line: Line, power: int) -> Array:
    """Return ±inf, or NaN, where E[x**k] diverges, and 0 elsewhere, for k from 0 to `power`.

    A tail such as 1/(x log(x)**1000) is negligible at the last float, and still has no mean.
    """

    def exponent(xp: Arithmetic, y: Value, sign: Value, *parameters: Value) -> Value:
        near, far = (line.function(xp, sign * xp.exp(k * y), *parameters) for k in (1, 2))
        return (far - near) / y

    found = np.zeros((power + 1, len(line)))
    for sign, end in () if line.discrete else ((-1.0, line.lower), (1.0, line.upper)):
        rows = np.flatnonzero(np.isinf(end))
        rows = rows[line.rough_log_density(rows, np.full(rows.shape, sign * _FAR))[0] > -_LIGHT]
        if rows.size:
            arguments = [_REMOTE, sign, *(value[rows] for value in line.parameters)]
            (slope,) = evaluate(exponent, arguments, [0] * len(arguments), (0,))
            for k in range(1, power + 1):
                found[k, rows[slope + k + 1 > 1e-9]] += sign**k * inf
    return found
