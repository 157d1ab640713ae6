"""Where a rising function crosses 0, at any scale, among the floats or the whole numbers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.solvers.problem import Rows

_FLOAT = np.finfo(np.float64)
# Interpolation on a smooth function needs fewer steps than this. Otherwise the scale is wrong.
_FIRST_STEPS = 12


@np.errstate(all="ignore")
def crossing(
    excess: Callable[[Array, Rows], Array], low: Array, high: Array, discrete: bool = False
) -> Array:
    """The least x from `low` to `high` with excess(x, places) >= 0, or else `high`.

    The excess is a probability's error, or its relative error, so below 2**-52 it counts as 0.
    """
    from scipy.optimize.elementwise import find_root

    low, high = (np.clip(end, -_FLOAT.max, _FLOAT.max) for end in (low, high))
    unit = 1.0 if discrete else _FLOAT.smallest_subnormal

    def is_open(at: Rows | slice) -> Mask:
        width = np.maximum(np.spacing(np.minimum(abs(high[at]), _FLOAT.max / 2)), unit)
        return np.asarray(high[at] - low[at] > width)

    def probe(u: Array, at: Rows, first: Array, last: Array, logarithmic: bool) -> Array:
        """Narrow the bracket, and return 0 once it is closed."""
        x = np.sign(u) * (np.exp(abs(u) + np.log(unit)) - unit) if logarithmic else u
        x, at = np.clip(np.floor(x) if discrete else x, first, last), at.astype(np.intp)
        value = np.clip(excess(x, at), -1e3, 1e3)
        met = (abs(value) <= _FLOAT.eps) & (not discrete)
        low[at] = np.where((value < 0) | met, np.maximum(x, low[at]), low[at])
        high[at] = np.where((value >= 0) | met, np.minimum(x, high[at]), high[at])
        return np.where(is_open(at), np.where(value == 0, _FLOAT.eps, value), 0)

    for logarithmic, steps in ((False, _FIRST_STEPS), (True, 200), (False, 200)):
        at = np.flatnonzero(is_open(slice(None)) & (logarithmic | (high - low < _FLOAT.max / 2)))
        if at.size:
            ends = first, last = low[at], high[at]
            if logarithmic:  # The margin covers the rounding on the way back.
                u = [np.sign(x) * (np.log(abs(x) + unit) - np.log(unit)) for x in ends]
                ends = u[0] - 1e-9, u[1] + 1e-9
            find_root(
                partial(probe, logarithmic=logarithmic),
                ends,
                args=(at, first, last),
                tolerances={"xatol": _FLOAT.smallest_subnormal, "xrtol": 2 * _FLOAT.eps},
                maxiter=steps,
            )
    return np.where(abs(high) == _FLOAT.max, high * np.inf, high)


def on_steps(tail: Callable[[Array], Array], x: Array, level: Array) -> Array:
    """Move whole quantiles so that a level which `tail` returned belongs to its own step."""
    if (lower := tail(x - 1) >= level).any():
        lower &= tail(x - 2) < level
    return np.asarray(x - lower + (tail(x) < level))
