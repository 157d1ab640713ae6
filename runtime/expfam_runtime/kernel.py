"""One member's log density in plain float64, with a bound that says which results to trust."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.definition import Law
from expfam_runtime.domains import Context, Domain
from expfam_runtime.formula import BaseFormula
from expfam_runtime.inputs import extremes, highest, peak
from expfam_runtime.numerics import BALLS, FLOATS, Array, enclose, lone, trapping
from expfam_runtime.numerics.balls.ball import Ball, error
from expfam_runtime.numerics.ladder import THREADED_BLAS_ELEMENTS, TOLERANCE

#: The positions of the results that are still to do; None if there are none.
Doubts: TypeAlias = NDArray[np.intp] | None

# A term of a kernel is a handful of operations, each within about one unit in the last place.
TERM_ERROR = 8 * FLOATS.unit
# Rough coefficients serve a few points. For many, it pays to make their errors vanish beside the
# terms', since every result within about error / TOLERANCE of 0 must be computed again.
_ROUGH, _SHARP = 1e-12, 4 * FLOATS.unit
# So small an error vanishes beside the one rounding to float64.
_EXACT = 1e-20
# Above this many numbers in the coefficients, sharpening them costs more than it saves.
_MOST_SHARPENED = 64
# With coefficients within 1e+-140, an underflow (of 1e-308 at most) stays far below 1e-150.
LARGEST_COEFFICIENT = 1e140
_SMALLEST_RESULT = 1e-150


@dataclass(slots=True)
class Prepared:
    """A kernel and its coefficients. Results are accurate above `floor + slope * size` in size."""

    terms: Callable[..., tuple[Array, float]]
    support: Domain
    context: Context
    constant: float
    coefficients: list[Any]
    floor: float
    slope: float

    @np.errstate(all="ignore", over="raise", under="raise")
    def __call__(self, x: NDArray[Any], out: Array | None = None) -> tuple[Array, Doubts]:
        """The log density at a list of points."""
        try:
            return self._bounded(x.astype(np.float64, copy=False), out)
        except FloatingPointError:  # The bound holds only while every step stays within range.
            return np.empty(len(x)) if out is None else out, np.arange(len(x))

    def _bounded(self, x: Array, out: Array | None) -> tuple[Array, Doubts]:
        terms, size = self.terms(FLOATS, x, *self.coefficients)
        values = np.add(terms, self.constant, out=out)
        least, greatest = extremes(values)
        threshold = self.floor + self.slope * size
        # A finite log density shows that x is finite, which leaves less for the support to test.
        finite = -inf < least and greatest < inf and threshold < inf
        if finite and self.support.admits(x, self.context):
            if greatest <= -threshold or least >= threshold:
                return values, None
            (doubts,) = (abs(values) < threshold).nonzero()
            return values, doubts if len(doubts) else None
        return values, self._sort_out(x, values, threshold)

    def _sort_out(self, x: Array, values: Array, threshold: float) -> Doubts:
        """Settle the points outside the support, and keep them out of the others' bound."""
        inside = self.support.contains(x, self.context, True)
        if inside.all():
            usable = np.isfinite(values)
            if threshold < inf or usable.all():
                return np.flatnonzero(~(usable & (abs(values) >= threshold)))
        else:
            missing = np.isnan(x).reshape(len(x), -1).any(axis=1)
            np.copyto(values, np.where(missing, np.nan, -inf), where=~inside)
            usable = inside & np.isfinite(values)
        rows, doubtful = np.flatnonzero(usable), inside & ~usable
        if len(rows):
            values[rows], doubts = self(x[rows])
            if doubts is not None:
                doubtful[rows[doubts]] = True
        return np.flatnonzero(doubtful) if doubtful.any() else None


def prepare(law: Law, context: Context, sharp: bool) -> Prepared | None:
    """Work out one member's coefficients; None if there is no kernel, or it is too extreme."""
    if law.kernel is None:
        return None
    formula = law.kernel.coefficients
    arguments = [context[name] for name in formula.names]
    if not sharp and (found := _roughly(formula, arguments)):
        prepared = _assemble(law, context, found)
        if prepared is not None and prepared.slope < _ROUGH / TOLERANCE:
            return prepared
    if formula.of_single_numbers and (sure := lone.settle(formula.function, arguments, _EXACT)):
        return _assemble(law, context, [(value, FLOATS.unit * abs(value)) for value in sure])
    few = sum(map(np.size, arguments)) <= _MOST_SHARPENED
    tolerance = _SHARP if sharp and few else _ROUGH
    exact = enclose(
        formula.function, arguments, formula.ranks, formula.returns, tolerance=tolerance
    )
    return _assemble(law, context, exact)


def _roughly(formula: BaseFormula, arguments: list[Any]) -> Sequence[tuple[Any, Any]]:
    """The coefficients with their radii, from float64 alone; none for an unusual member."""
    if formula.of_single_numbers:
        return [(found.mid, found.rad) for found in lone.attempt(formula.function, arguments) or ()]
    if sum([argument.size for argument in arguments]) > THREADED_BLAS_ELEMENTS:
        return ()  # The ladder keeps BLAS on one thread.
    with trapping():
        balls = formula.function(BALLS, *map(Ball, arguments))
        if any(type(ball) is not Ball for ball in balls):
            return ()
        try:
            pairs = [(ball.mid, error(ball)) for ball in balls]
        except FloatingPointError:
            return ()
    return [(mid, 0.0 if rad is None else rad) for mid, rad in pairs]


def _assemble(law: Law, context: Context, found: Sequence[tuple[Any, Any]]) -> Prepared | None:
    assert law.kernel is not None
    (constant, doubt), *others = found
    relative, coefficients = 0.0, []
    for value, radius in others:
        if isinstance(value, float):
            value = float(value)
            size = abs(value)
        else:
            size, radius = peak(value), highest(np.asarray(radius))
        if size != 0 or radius != 0:
            if not 1 / LARGEST_COEFFICIENT < size < LARGEST_COEFFICIENT:
                return None
            relative = max(relative, float(radius) / size)
        coefficients.append(value)
    constant, unit = float(constant), TERM_ERROR + relative
    if not (abs(constant) < inf and unit < TOLERANCE):
        return None
    floor = (float(doubt) + unit * abs(constant)) / TOLERANCE + _SMALLEST_RESULT
    return Prepared(
        law.kernel.terms, law.support, context, constant, coefficients, floor, unit / TOLERANCE
    )
