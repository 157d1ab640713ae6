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


class _Kernel(NamedTuple):
    """A function of exact double-doubles, and the open range of each argument that it covers."""

    evaluate: Callable[..., Doubled]
    ranges: tuple[tuple[float, float], ...]


# The ranges keep every intermediate, low words included, clear of overflow and underflow.
_POSITIVE, _MODERATE = (1e-250, 1e290), (-1e100, 1e100)
_EXPONENT, _ANGLE = (-600.0, 600.0), (-1e14, 1e14)
_BESSEL = ((-0.51, 1e100), (1e-100, 1e100))
_KERNELS = {
    "exp": _Kernel(elementary.exp, (_EXPONENT,)),
    "expm1": _Kernel(elementary.expm1, (_EXPONENT,)),
    "log": _Kernel(elementary.log, (_POSITIVE,)),
    "log1p": _Kernel(elementary.log1p, ((-1.0, 1e290),)),
    "softplus": _Kernel(elementary.softplus, (_MODERATE,)),
    "sqrt": _Kernel(elementary.sqrt, (_POSITIVE,)),
    "sin": _Kernel(elementary.sin, (_ANGLE,)),
    "cos": _Kernel(elementary.cos, (_ANGLE,)),
    "tan": _Kernel(lambda x: elementary.sin(x) / elementary.cos(x), (_ANGLE,)),
    "sinh": _Kernel(elementary.sinh, (_EXPONENT,)),
    "cosh": _Kernel(elementary.cosh, (_EXPONENT,)),
    "tanh": _Kernel(elementary.tanh, ((-300.0, 300.0),)),
    "atan": _Kernel(lambda x: elementary.atan2(x, lift(1)), (_MODERATE,)),
    "atan2": _Kernel(elementary.atan2, (_MODERATE, _MODERATE)),
    "lgamma": _Kernel(special.lgamma, (_POSITIVE,)),
    "digamma": _Kernel(special.digamma, (_POSITIVE,)),
    "erf": _Kernel(special.erf, (_MODERATE,)),
    "erfc": _Kernel(special.erfc, (_MODERATE,)),
    "log_erfc": _Kernel(special.log_erfc, (_MODERATE,)),
    "log_besseli": _Kernel(special.log_besseli, _BESSEL),
    "bessel_ratio": _Kernel(special.bessel_ratio, _BESSEL),
}
# Stirling's series, shifted by 16, loses about a digit with each further derivative.
_HIGHEST_POLYGAMMA = 6


@cache
def _kernels() -> dict[Function, _Kernel]:
    kernels = {table.FUNCTIONS[name]: kernel for name, kernel in _KERNELS.items()}
    for n in range(1, _HIGHEST_POLYGAMMA + 1):
        kernels[table.polygamma(n)] = _Kernel(partial(special.polygamma, n), (_POSITIVE,))
    return kernels


def _with_carried_error(function: Function, kernel: _Kernel, *arguments: Doubled) -> Doubled:
    """Evaluate at the centres, then add what the arguments' own errors can do."""

    def evaluate(*xs: Doubled) -> Doubled:
        rel, rad = rough.carried_error(function, y.mid, xs)
        rad = y.rad if rad is None else rad if y.rad is None else y.rad + rad
        return Doubled(y.mid, y.low, y.rel + rel, rad)

    def evaluate_roughly(*xs: Value) -> Any:
        return rough.implement(function)(*xs)

    centres = [Doubled(x.mid, x.low) for x in arguments]
    y = number.guarded(partial(call, kernel.evaluate), evaluate_roughly, *centres)
    return number.guarded(evaluate, evaluate_roughly, *arguments)


class DoubledArithmetic(DerivedOperations):
    """Double-doubles. A function or a range with no kernel keeps the accuracy of float64."""

    unit, bits = DOUBLED_UNIT, 106
    pi = elementary.PI
    euler_gamma = constant(Fraction("0.5772156649015328606065120900824024310422"))
    inf = lift(math.inf)

    def implement(self, function: Function) -> Callable[..., Value]:
        kernel, on_balls = _kernels().get(function), rough.implement(function)

        def apply(*values: Value) -> Value:
            arguments = [lift(v) for v in values]
            mids = [x.mid for x in arguments]
            few = all(mid.size <= _FEW_ENTRIES for mid in mids) and not graph_of(mids)
            if function.floats is None or few:
                return lift(through_arb(function, arguments, self.bits))
            if kernel is None:
                return lift(on_balls(*arguments))
            covered = np.True_
            for x, (low, high) in zip(arguments, kernel.ranges, strict=True):
                covered = covered & (x.mid > low) & (x.mid < high)
            precise = partial(_with_carried_error, function, kernel)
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
