"""`BALLS`, the arithmetic of float64 with a running error bound."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.balls import functions, linalg
from expfam_runtime.arithmetic.balls.ball import Ball, GuardedBall, careful_error, error, lift
from expfam_runtime.arithmetic.bounded import UNIT, ZERO, all_finite, everywhere, positive_part
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.interface import Array, Rung, Value
from expfam_runtime.arithmetic.special import gamma
from expfam_runtime.arithmetic.special.table import FUNCTIONS, Function

# A relative error below this moves a slope by under 1%.
_SLIGHT = 2.0**-8


def trapping() -> np.errstate:
    """Return the context that `BALLS` and `DOUBLED` need. The ladder enters it for its formulas.

    Outside it, their bounds would miss overflow and underflow. Plain NumPy work done inside it
    needs an `np.errstate` of its own.
    """
    return np.errstate(all="raise")


def joined_radius(merge: Callable[..., Any], values: list[Any]) -> Any:
    """Merge the `rad` of several values as `merge` does their midpoints."""
    if all(v.rad is None for v in values):
        return None
    return merge(*(np.broadcast_to(ZERO if v.rad is None else v.rad, v.shape) for v in values))


def magnitude(extra: Value) -> Any:
    """Return an upper bound on abs(extra), which is inf for a NaN."""
    high, _, radius = lift(extra).expansion()
    with np.errstate(all="ignore"):
        return np.where(high == high, abs(high) + radius, np.inf)[()]


def widened(v: Any, by: Value) -> tuple[Any, Any]:
    """Return a value broadcast against an error, and its `rad` with that error added."""
    extra = magnitude(by)
    v = v.xp.broadcast(v, np.broadcast_shapes(v.shape, extra.shape))
    with np.errstate(all="ignore"):
        if not all_finite(v.mid):
            undefined = np.isnan(v.mid) & (careful_error(v) == 0)
            extra = np.where(undefined, 0.0, extra)[()]
        return v, extra if v.rad is None else v.rad + extra


def remaining_doubt(v: Any) -> Any:
    """Return the `rad` of a value made exact: an unknown with no midpoint stays unknown."""
    if v.rad is None or all_finite(v.mid):
        return None
    return np.where(np.isfinite(v.mid), 0.0, v.rad)[()]


def _ratio_gap(ratio: Ball) -> Ball | None:
    """Return r - 1 - log(r), or None if some r is not clearly positive and finite.

    The slope is (r - 1) / r, and r - 1 and log(r) are both small near 1, so every error shrinks
    with r - 1. Separate operations would each add the error of r.
    """
    if type(ratio) is not Ball or ratio.rel > _SLIGHT:
        return None
    r = ratio.mid
    with np.errstate(all="ignore"):
        drift = ratio.rel if ratio.rad is None else ratio.rad / r + ratio.rel
        if not everywhere(r > 0) or not (ratio.rad is None or everywhere(drift < _SLIGHT)):
            return None
        excess = r - 1
        # |log r| <= |r - 1| + the gap, so the logarithm's two roundings fall on those two.
        rad = (abs(excess) + drift) * (1.01 * drift + 3 * UNIT)
        return Ball(excess - np.log(r), 3 * UNIT, rad)


class BallArithmetic(DerivedOperations):
    """Float64 with a first-order running error bound."""

    unit, bits = UNIT, 53
    pi = Ball(np.float64(math.pi), UNIT)
    euler_gamma = Ball(np.float64(np.euler_gamma), UNIT)
    inf = lift(math.inf)

    def __init__(self) -> None:
        super().__init__()
        plain_log = self.implement(FUNCTIONS["log"])

        def log(x: Value) -> Value:
            # log(1 - p) is then accurate for a tiny p, and exactly 0 at p = 0.
            excess = getattr(x, "excess", None)
            if excess is None:
                return plain_log(x)
            return self.log1p(excess[1] if excess[0] > 0 else -excess[1])

        self.log = log

    def implement(self, function: Function) -> Callable[..., Value]:
        return functions.implement(function)

    def join(self, merge: Callable[..., Any], *values: Value) -> Value:
        balls = [lift(v) for v in values]
        mid = merge(*(v.mid for v in balls))
        plain = all(type(v) is Ball for v in balls) or all_finite(mid)
        rel = max(v.rel for v in balls)
        return (Ball if plain else GuardedBall)(mid, rel, joined_radius(merge, balls))

    def number(self, a: Value, /) -> Value:
        return a if type(a) is Ball else lift(a)

    def midpoint(self, v: Value, /) -> Array:
        mid: Array = lift(v).mid
        return mid

    def radius(self, v: Value, /) -> Array:
        radius: Array = lift(v).expansion()[2]
        return radius

    def exact(self, v: Value, /) -> Value:
        v = lift(v)
        return type(v)(v.mid, 0.0, remaining_doubt(v))

    def widen(self, v: Value, error: Value, /) -> Value:
        v, rad = widened(lift(v), error)
        return type(v)(v.mid, v.rel, rad)

    def log_gap(self, a: Value, b: Value, change: Value = None, /) -> Value:
        return _ratio_gap(lift(b) / a) or super().log_gap(a, b)

    def power_gap(self, a: Value, b: Value, power: Value, /) -> Value:
        return _ratio_gap((lift(b) / a) ** power) or super().power_gap(a, b, power)

    def xlogx_gap(self, a: Value, b: Value, change: Value = None, /) -> Value:
        gap = _ratio_gap(lift(b) / a)
        return super().xlogx_gap(a, b) if gap is None else gap * a

    def lgamma_gap(self, a: Value, b: Value, /) -> Value:
        a, b = lift(a), lift(b)
        least, greatest = np.minimum(a.mid, b.mid), np.maximum(a.mid, b.mid)
        if not everywhere((least > gamma.LEAST) & (greatest < gamma.GREATEST)):
            return super().lgamma_gap(a, b)
        with np.errstate(all="ignore"):
            value, rad = gamma.enclose_gap(a.mid, b.mid)
            if moved := [e for e in (error(a), error(b)) if e is not None]:
                # Either argument moves it at a rate of at most |b - a| times the greater trigamma.
                drift = moved[0] + moved[-1] if len(moved) > 1 else moved[0]
                inverse = 1 / positive_part(least - drift)
                rad += (greatest - least + drift) * drift * inverse * (1 + inverse)
        return Ball(value, UNIT, rad)

    def sum(self, v: Value, axis: int) -> Value:
        return linalg.sum_along(lift(v), axis)

    def matmul(self, a: Value, b: Value, /) -> Value:
        return linalg.matmul(lift(a), lift(b))

    def inv(self, matrix: Value, /) -> Value:
        return linalg.factors(lift(matrix)).inv

    def logdet(self, matrix: Value, /) -> Value:
        return linalg.factors(lift(matrix)).logdet

    def mahalanobis_squared(self, matrix: Value, v: Value, /) -> Value:
        own = getattr(linalg.factors(matrix := lift(matrix)), "mahalanobis_squared", None)
        return own(lift(v)) if own else super().mahalanobis_squared(matrix, v)

    def cholesky(self, matrix: Value, /) -> Value:
        return linalg.factors(lift(matrix)).cholesky

    def whitener(self, matrix: Value, /) -> Value:
        return linalg.factors(lift(matrix)).whitener


BALLS: Rung = BallArithmetic.build()
Ball.xp = BALLS
