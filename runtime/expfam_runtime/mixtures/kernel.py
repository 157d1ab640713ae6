"""A family's float64 kernel on all the components at once, so that they share the work on x.

A mixture adds densities, so it needs the log densities near 0 to an absolute accuracy only.
"""

from collections.abc import Callable
from math import inf
from typing import Self

import numpy as np

from expfam_runtime.family import Family
from expfam_runtime.formula import BaseFormula
from expfam_runtime.inputs import extremes
from expfam_runtime.kernel import LARGEST_COEFFICIENT, TERM_ERROR
from expfam_runtime.numerics import FLOATS, Array, evaluate
from expfam_runtime.numerics.ladder import TOLERANCE

_COEFFICIENT_ERROR = 1e-15
_LOSS = (_COEFFICIENT_ERROR + TERM_ERROR) / TOLERANCE


class BatchKernel:
    """The log densities of components whose second batch axis, of length 1, is for the rows."""

    def __init__(
        self, across: Family, terms: Callable[..., tuple[Array, float]], found: tuple[Array, ...]
    ) -> None:
        self._across, self._terms = across, terms
        self._constant, *self._coefficients = found
        self._constant_size = abs(self._constant)

    @classmethod
    def of(cls, across: Family) -> Self | None:
        """None if the family has no kernel, or some component is too extreme for it."""
        if (kernel := across.definition.kernel) is None:
            return None
        formula = kernel.coefficients
        arguments = [across.parameters[name] for name in formula.names]
        found = evaluate(
            formula.function,
            arguments,
            formula.ranks,
            formula.returns,
            tolerance=_COEFFICIENT_ERROR,
        )
        for size in map(abs, found):
            moderate = (size > 1 / LARGEST_COEFFICIENT) & (size < LARGEST_COEFFICIENT)
            if not moderate.all() and (size[~moderate].any() or _underflows(formula, arguments)):
                return None
        return cls(across, kernel.terms, found)

    def _at_once(self, x: Array) -> tuple[Array, float]:
        return self._terms(FLOATS, x, *self._coefficients)

    def _in_turn(self, x: Array) -> tuple[Array, Array]:
        """One component at a time, which makes a product with a matrix one call for all rows."""
        x = np.asfortranarray(x)  # NumPy is slow along a short last axis.
        terms, sizes = np.empty((len(self._constant), len(x))), np.empty(self._constant.shape)
        for j in range(len(terms)):
            terms[j], sizes[j] = self._terms(FLOATS, x, *[c[j, 0] for c in self._coefficients])
        return terms, sizes

    def __call__(self, x: Array, in_turn: bool = False) -> Array:
        """The log densities, by component and row. Doubtful rows go to the members themselves."""
        across = self._across
        try:
            with np.errstate(over="raise", under="raise"):
                terms, size = self._in_turn(x) if in_turn else self._at_once(x)
        except FloatingPointError:  # The bound holds only while every step stays within range.
            return across.logpdf(x)
        values: Array = terms + self._constant
        needed = _LOSS * (self._constant_size + size)
        support = across.definition.support
        least, greatest = extremes(values.reshape(-1))
        supported = support.holds(x, across.context, True)
        if supported and least > -inf and greatest < inf and needed.max() <= max(1, -greatest):
            return values
        sound = np.isfinite(values) & (needed <= np.maximum(abs(values), 1))
        if not supported:
            sound &= support.contains(x, across.context, True)
        if len(rows := np.flatnonzero(~sound.all(axis=(0, 2)[: sound.ndim - 1]))):
            values[:, rows] = across.logpdf(x[rows])
        return values


def _underflows(formula: BaseFormula, arguments: list[Array]) -> bool:
    """Whether a result of 0 may stand for a number that is too small for float64."""
    try:
        with np.errstate(all="ignore", over="raise", under="raise"):
            formula.function(FLOATS, *arguments)
    except FloatingPointError:
        return True
    return False
