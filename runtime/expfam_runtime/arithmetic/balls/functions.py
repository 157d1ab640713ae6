"""Applying an entry of the table of functions to balls."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.arb.arithmetic import through_arb
from expfam_runtime.arithmetic.balls.ball import (
    UNDERFLOW_ZONE,
    Ball,
    careful_error,
    error,
    is_undefined,
    lift,
    resolved,
)
from expfam_runtime.arithmetic.bounded import TINY, ZERO, all_finite, positive_part
from expfam_runtime.arithmetic.interface import Value
from expfam_runtime.arithmetic.special.table import Function

# A condition number holds at the midpoint. Dividing by |x| - 16 rad instead of |x| covers its
# change across the ball, for any function that behaves like a power up to the 16th.
CURVATURE = 16.0


def _conditioned(function: Function, y: Any, x: Any, rad: Any) -> Any:
    assert function.condition is not None
    scale, offset = function.condition
    relative = rad / positive_part(abs(x) - CURVATURE * rad)
    return relative * (scale * abs(y) + offset) if scale else relative * offset


def carried_error(function: Function, y: Any, arguments: Sequence[Any]) -> tuple[float, Any]:
    """Return the (rel, rad) that the arguments' errors cause in the function's value `y`."""
    if function.condition is not None:
        x, (scale, offset) = arguments[0], function.condition
        rad = np.float64(offset * x.rel) if offset and x.rel else None
        if x.rad is not None:
            moved = _conditioned(function, y, x.mid, x.rad)
            rad = moved if rad is None else moved + rad
        return scale * x.rel, rad
    errors = [error(x) for x in arguments]
    if all(e is None for e in errors):
        return 0.0, None
    assert function.spread is not None
    mids = [x.mid for x in arguments]
    return 0.0, function.spread(y, *mids, *(ZERO if e is None else e for e in errors))


def _evaluate(function: Function, *mids: Any) -> tuple[Any, float, Any]:
    if function.enclose is None:
        assert function.floats is not None
        return function.floats(*mids), function.rounding, None
    y, rel, rad = function.enclose(*mids)
    return y, rel, np.float64(rad) if type(rad) is float else rad


def _careful(function: Function, arguments: Sequence[Ball]) -> Ball:
    with np.errstate(all="ignore"):
        mids, errors = [x.mid for x in arguments], [careful_error(x) for x in arguments]
        x, e = mids[-1], errors[-1]
        y, rel, rad = _evaluate(function, *mids)
        total = reduce(np.add, errors)
        if function.spread is None:
            moved = _conditioned(function, y, x, e)
        else:
            moved = function.spread(y, *mids, *errors)
        rad = np.where(total == 0, 0.0, np.where(total < np.inf, moved, np.inf)) + (
            0.0 if rad is None else rad
        )
        # The only exact zeros are the likes of sin(0), log(1) and exp(-inf).
        exact_zero = (y == 0) & (total == 0) & ((x == 0) | (x == 1) | (x == -np.inf))
        rad = np.where(exact_zero, 0.0, rad + TINY * (abs(y) + rad < UNDERFLOW_ZONE))
        # The sign of an infinity may come from taking a 0 as positive, so it rules nothing out.
        below = (x + e < function.lower) & (x > -np.inf)
        undefined = reduce(np.logical_or, map(is_undefined, mids, errors), below)
        at_limit = np.isinf(y) & (e == 0) & ((x == function.lower) | np.isinf(x))
        for other, doubt in zip(mids[:-1], errors[:-1], strict=True):
            at_limit = at_limit & ((abs(other) > doubt) | (doubt == 0))
        return resolved(np.where(undefined, np.nan, y), rel, rad, undefined | at_limit)


def implement(function: Function) -> Callable[..., Ball]:
    """Return the version of a function that takes and returns balls."""
    if function.floats is None:
        return lambda *arguments: lift(through_arb(function, arguments, 53))
    # SciPy's functions raise no floating-point errors, so their results are inspected.
    silent = function.enclose is not None

    def apply(x: Value, *others: Value) -> Ball:
        if type(x) is not Ball:
            x = lift(x)
        arguments = (x, *map(lift, others)) if others else (x,)
        if type(x) is not Ball or type(arguments[-1]) is not Ball:
            return _careful(function, arguments)
        try:
            mids = [a.mid for a in arguments] if others else (x.mid,)
            y, rel, rad = _evaluate(function, *mids)
            if silent and not all_finite(y):
                return _careful(function, arguments)
            if x.rad is None and not x.rel and not others:
                return Ball(y, rel, rad)
            more_rel, more = carried_error(function, y, arguments)
            return Ball(
                y, rel + more_rel, more if rad is None else rad if more is None else more + rad
            )
        except FloatingPointError:
            return _careful(function, arguments)

    return apply
