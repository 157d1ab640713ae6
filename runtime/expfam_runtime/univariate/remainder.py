"""What a density does beyond the range of floats, judged from how it leaves that range."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.precision import evaluate
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.panels import Demand
from expfam_runtime.univariate.pieces import Panels

# Exponents have fifteen digits, so two that agree to this are taken to cancel.
_FLAT = 1e-14
# A log density below -_LIGHT at _FAR falls like exp(-x**a), so every moment is finite.
_FAR, _LIGHT = 1e300, 1e30
# The log of a distance at which any power of x has overtaken any power of log(x). Arb reaches it.
_REMOTE = 1e18
# The log of a term that adds nothing to any float, however slowly it decays.
_VANISHED = -800.0
# The first node lies at z = 1e-16, and at this step the rule errs by about exp(-pi**2 / step).
_FIRST_NODE, _STEP = -3.5, 0.125
# What is extrapolated with a drifting exponent is right to about 1e-5 of itself, and is then scaled
# to make the total 1. A correction of more than this share means that the model does not fit.
_MOST_CORRECTION = 1e-3


def surprisal(rows: Indices, anchor: Array, offset: Array, log_p: Array) -> Array:
    """The factor whose mean is the entropy."""
    return -log_p


class Remainder(NamedTuple):
    """The last panel of some curves and, for each power of the factor, the integral past it."""

    last: Panels
    terms: Array

    def sums(self, rows: int) -> Array:
        """Return the total for each power and each row."""
        return np.stack([np.bincount(self.last.row, terms, rows) for terms in self.terms])

    def scaled(self, factors: Array | Mask) -> "Remainder":
        """Multiply the terms of each curve."""
        return Remainder(self.last, self.terms * factors)

    def made_up(self, line: Line, lacking: Array, missed: Mask) -> tuple["Remainder", Mask]:
        """Give the lacking mass to tails heavier than power laws, and say which rows still miss.

        In a power law in log(gap), the reciprocal of the rate of decay grows linearly. At a slope
        near 1 most of the mass is out there, and no estimate of it is as good as what is lacking.
        """
        last, rows = self.last, self.last.row
        outer, inner = 1 / _decay(line, last, 1.0), 1 / _decay(line, last, 0.5)
        slope = np.sign(last.limit) * (outer - inner) / log(2)
        # The two rates are those of the steps on either side of the end.
        factors = (outer + inner) / (2 * outer) / np.maximum(1 - slope, 1e-9)
        guessed = missed[rows] & (factors > 0) & (factors < inf) & ~_can_follow(line, last)
        factors, heavy = np.where(guessed, factors, 1), abs(slope - 1) < 0.1
        guessed |= missed[rows] & heavy & ~np.isin(rows, rows[guessed & heavy])
        known, guess = (self.scaled(k).sums(len(line))[0] for k in (~guessed, guessed * factors))
        correction = np.where(missed, (lacking - known) / guess, 1)
        alone = (np.bincount(rows, guessed & heavy, len(line)) == 1) & (correction > 0)
        scaled = self.scaled(np.where(guessed, factors * correction[rows], 1))
        return scaled, ~(alone | (np.abs(correction - 1) < _MOST_CORRECTION))


def extrapolate(line: Line, panels: Panels, demand: Demand) -> Remainder:
    """Extend the terms beyond the range of floats, where most are power laws."""
    last = panels[panels.outermost & panels.endless & (panels.stop == panels.limit)]
    sizes, signs = demand.on_panels(last)
    length = 2 * np.abs(last.half[:, 0])
    # Nearly all the mass may lie out there, so its exponent is certified. A power of the factor
    # adds a whole number to it.
    secant = (sizes[..., 0] - sizes[..., -1]) / length
    extra = np.rint(np.nan_to_num(secant - secant[0]))
    rate = _decay(line, last, 1.0)
    decay = extra + rate
    decay[decay < _FLAT * np.abs(extra)] = 0
    beyond = sizes[..., -1] - np.log(decay)
    signs = signs[..., -1]
    if demand.factor is surprisal:  # which is linear along the curve, not exponential
        first, final = -last.log_density[:, 0], -last.log_density[:, -1]
        average = final + (final - first) / length / decay[0]
        beyond[1], signs[1] = beyond[0] + np.log(np.abs(average)), np.sign(average)
    terms = np.where(sizes[..., -1] > -inf, signs * np.exp(beyond), 0)
    alive = np.flatnonzero((sizes[..., -1].max(axis=0) > _VANISHED) & _can_follow(line, last))
    drifts = np.abs(_decay(line, last[alive], 0.5) - rate[alive]) > 10 * _FLAT * np.abs(rate[alive])
    if (curves := alive[drifts]).size:
        terms[:, curves] = _followed(line, last[curves], demand, extra[:, curves])
    return Remainder(last, terms)


def _can_follow(line: Line, last: Panels) -> Mask:
    """Arb has the range for any distance, but not the digits to add a tiny one to an end."""
    return np.asarray(((last.limit > 0) | (last.anchor == 0)) & (not line.discrete))


def _followed(line: Line, last: Panels, demand: Demand, extra: Array) -> Array:
    """Integrate along curves that are no power laws, in z = the log of the further distance."""

    def change(xp: Rung, z: Value, tilt: Value, anchor: Value, gap: Value, *rest: Value) -> Value:
        far, near = (line.function(xp, anchor + g, *rest) for g in (gap * xp.exp(z), gap))
        return far - near + tilt * z

    # The trapezoid rule, after a substitution under which both ends fall away quickly.
    u = np.arange(_FIRST_NODE, log(_REMOTE), _STEP)
    further = np.exp(u - np.exp(-u))
    way = np.sign(last.limit)[:, None]
    curves = [last.anchor, last.slopes[:, -1], *(value[last.row] for value in line.parameters)]
    of_entropy = demand.factor is surprisal
    tilt = 1 - way * extra[..., None] * (not of_entropy)
    arguments = [way * further, tilt, *(value[:, None] for value in curves)]
    (changes,) = evaluate(change, arguments, [0] * len(arguments), (0,), floor=1e-13)
    sizes, signs = (part[..., -1:] for part in demand.on_panels(last))
    terms = np.exp(changes + sizes + np.log(further * (1 + np.exp(-u)) * _STEP)) * signs
    if of_entropy:
        terms[1] = terms[0] * (way * further - changes[0] - last.log_density[:, -1:])
    # What is left at the last node is a power law in z, whose terms form a geometric series.
    fine, coarse = (_with_rest(terms[..., ::k] * k) for k in (1, 2))
    # Halving the step squares the relative error.
    return np.where(np.isinf(fine) | (np.abs(fine - coarse) <= 1e-6 * np.abs(fine)), fine, np.nan)


def _with_rest(terms: Array) -> Array:
    final, ratio = terms[..., -1], terms[..., -1] / terms[..., -2]
    rest = np.where(ratio < 1 - 100 * _FLAT, final * ratio / (1 - ratio), final * inf)
    return np.asarray(terms.sum(axis=-1) + np.where(final == 0, 0, rest))


def _decay(line: Line, last: Panels, stretch: float) -> Array:
    """The rate at which the log mass falls along each curve, from `stretch` times its end."""
    exponent = line.exponent(last.row, last.anchor, stretch * last.slopes[:, -1])
    return np.asarray(-np.sign(last.limit) * exponent)


def divergent(line: Line, power: int) -> Array:
    """Return ±inf, or NaN, where E[x**k] diverges, and 0 elsewhere, for k from 0 to `power`.

    A tail such as 1/(x log(x)**1000) is negligible at the last float, and still has no mean.
    """

    def exponent(xp: Rung, y: Value, sign: Value, *parameters: Value) -> Value:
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
