"""`DOUBLED`, the arithmetic of double-doubles with a running error bound."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import dense
from expfam_runtime.arithmetic.arb.arithmetic import through_arb
from expfam_runtime.arithmetic.balls import functions as rough
from expfam_runtime.arithmetic.balls.arithmetic import remaining_doubt, widened
from expfam_runtime.arithmetic.bounded import everywhere
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.doubled import elementary, linalg, number, special
from expfam_runtime.arithmetic.doubled.number import DOUBLED_UNIT, Doubled, constant, lift
from expfam_runtime.arithmetic.interface import Array, Rung, Value
from expfam_runtime.arithmetic.special import table
from expfam_runtime.arithmetic.special.table import Function
from expfam_runtime.compiler.control import call
from expfam_runtime.compiler.traced import graph_of

# Up to this many entries, as in work on the parameters alone, Arb beats hundreds of NumPy calls.
_FEW_ENTRIES = 8


class _Method(NamedTuple):
    """A function of exact double-doubles, and the open range of each argument that it covers."""

    evaluate: Callable[..., Doubled]
    ranges: tuple[tuple[float, float], ...]


# The ranges keep every intermediate, low words included, clear of overflow and underflow.
_POSITIVE, _MODERATE = (1e-250, 1e290), (-1e100, 1e100)
_EXPONENT, _ANGLE = (-600.0, 600.0), (-1e14, 1e14)
_BESSEL = ((-0.51, 1e100), (1e-100, 1e100))
_METHODS = {
    "exp": _Method(elementary.exp, (_EXPONENT,)),
    "expm1": _Method(elementary.expm1, (_EXPONENT,)),
    "log": _Method(elementary.log, (_POSITIVE,)),
    "log1p": _Method(elementary.log1p, ((-1.0, 1e290),)),
    "softplus": _Method(elementary.softplus, (_MODERATE,)),
    "sqrt": _Method(elementary.sqrt, (_POSITIVE,)),
    "sin": _Method(elementary.sin, (_ANGLE,)),
    "cos": _Method(elementary.cos, (_ANGLE,)),
    "tan": _Method(lambda x: elementary.sin(x) / elementary.cos(x), (_ANGLE,)),
    "sinh": _Method(elementary.sinh, (_EXPONENT,)),
    "cosh": _Method(elementary.cosh, (_EXPONENT,)),
    "tanh": _Method(elementary.tanh, ((-300.0, 300.0),)),
    "atan": _Method(lambda x: elementary.atan2(x, lift(1)), (_MODERATE,)),
    "atan2": _Method(elementary.atan2, (_MODERATE, _MODERATE)),
    "lgamma": _Method(special.lgamma, (_POSITIVE,)),
    "digamma": _Method(special.digamma, (_POSITIVE,)),
    "erf": _Method(special.erf, (_MODERATE,)),
    "erfc": _Method(special.erfc, (_MODERATE,)),
    "log_erfc": _Method(special.log_erfc, (_MODERATE,)),
    "log_besseli": _Method(special.log_besseli, _BESSEL),
    "bessel_ratio": _Method(special.bessel_ratio, _BESSEL),
}
# Stirling's series, shifted by 16, loses about a digit with each further derivative.
_HIGHEST_POLYGAMMA = 6


@cache
def _methods() -> dict[Function, _Method]:
    methods = {table.FUNCTIONS[name]: method for name, method in _METHODS.items()}
    for n in range(1, _HIGHEST_POLYGAMMA + 1):
        methods[table.polygamma(n)] = _Method(partial(special.polygamma, n), (_POSITIVE,))
    return methods


def _with_carried_error(function: Function, method: _Method, *arguments: Doubled) -> Doubled:
    """Evaluate at the centres, then add what the arguments' own errors can do."""

    def evaluate(*xs: Doubled) -> Doubled:
        rel, rad = rough.carried_error(function, y.mid, xs)
        rad = y.rad if rad is None else rad if y.rad is None else y.rad + rad
        return Doubled(y.mid, y.low, y.rel + rel, rad)

    def evaluate_roughly(*xs: Value) -> Any:
        return rough.implement(function)(*xs)

    centres = [Doubled(x.mid, x.low) for x in arguments]
    y = number.guarded(partial(call, method.evaluate), evaluate_roughly, *centres)
    return number.guarded(evaluate, evaluate_roughly, *arguments)


class DoubledArithmetic(DerivedOperations):
    """Double-doubles. A function or a range with no method keeps the accuracy of float64."""

    unit, bits = DOUBLED_UNIT, 106
    pi = elementary.PI
    euler_gamma = constant(Fraction("0.5772156649015328606065120900824024310422"))
    inf = lift(math.inf)

    def implement(self, function: Function) -> Callable[..., Value]:
        method, on_balls = _methods().get(function), rough.implement(function)

        def apply(*values: Value) -> Value:
            arguments = [lift(v) for v in values]
            mids = [x.mid for x in arguments]
            few = all(mid.size <= _FEW_ENTRIES for mid in mids) and not graph_of(mids)
            if function.floats is None or few:
                return lift(through_arb(function, arguments, self.bits))
            if method is None:
                return lift(on_balls(*arguments))
            covered = np.True_
            for x, (low, high) in zip(arguments, method.ranges, strict=True):
                covered = covered & (x.mid > low) & (x.mid < high)
            precise = partial(_with_carried_error, function, method)
            if everywhere(covered):
                return precise(*arguments)
            return lift(elementary.piecewise(covered, precise, on_balls, *arguments))

        return apply

    def join(self, merge: Callable[..., Any], *values: Value) -> Value:
        return number.join(merge, *values)

    def number(self, a: Value, /) -> Value:
        return lift(a)

    def midpoint(self, v: Value, /) -> Array:
        mid: Array = lift(v).mid
        return mid

    def radius(self, v: Value, /) -> Array:
        radius: Array = lift(v).expansion()[2]
        return radius

    def exact(self, v: Value, /) -> Value:
        v = lift(v)
        return Doubled(v.mid, v.low, 0.0, remaining_doubt(v))

    def widen(self, v: Value, error: Value, /) -> Value:
        v, rad = widened(lift(v), error)
        return Doubled(v.mid, v.low, v.rel, rad)

    def sum(self, v: Value, axis: int) -> Value:
        return linalg.sum_along(lift(v), axis)

    def matmul(self, a: Value, b: Value, /) -> Value:
        a, b = lift(a), lift(b)
        if graph_of((a.mid, b.mid)):
            return self.sum(a[..., :, :, None] * b[..., None, :, :], -2)
        return linalg.matmul(a, b)

    def _factors(self, matrix: Value) -> Any:
        matrix = lift(matrix)
        if not hasattr(matrix, "factors"):
            matrix.factors = linalg.Factors(self.symmetric(matrix))
        return matrix.factors

    def whitener(self, matrix: Value, /) -> Value:
        if graph_of((lift(matrix).mid,)):
            rows = dense.inverse_rows(dense.cholesky_rows(lift(matrix), self.sqrt))
            return dense.from_rows(rows, self.stack)
        return self._factors(matrix).whitener

    def cholesky(self, matrix: Value, /) -> Value:
        if graph_of((lift(matrix).mid,)):
            return dense.from_rows(dense.cholesky_rows(lift(matrix), self.sqrt), self.stack)
        return self._factors(matrix).cholesky()


DOUBLED: Rung = DoubledArithmetic.build()
Doubled.xp = DOUBLED
