"""The principal branch of Lambert's W: the w >= -1 with w exp(w) = x."""

from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import TINY, UNIT, positive_part
from expfam_runtime.arithmetic.special.gamma import Enclosure
from expfam_runtime.compiler.kernel import vectorised

#: The float just below -1/e, where the branch begins.
LEAST = -0.36787944117144233
# The first guess is within 4%, and each of Halley's steps triples the digits.
_STEPS = 3


@vectorised
def _with_error(x: Any) -> tuple[Any, Any]:
    root, size = np.sqrt(2 * np.e * (x - LEAST)), np.log1p(x)
    near_branch = root * (1 - root * (1 / 3 - root * 11 / 72)) - 1
    w = np.where(x < -0.25, near_branch, size * (1 - np.log1p(size) / (2 + size)))
    for _ in range(_STEPS):
        gap, slope = w - x * np.exp(-w), 1 + w
        step = gap / (slope - gap * (slope + 1) / (2 * slope))
        w = np.where(slope > 1e-7, w - step, w)  # Any nearer, the gap is all rounding.
    # Twice Newton's step bounds the error, unless the slope changes much over that distance.
    error = 2 * (abs(w - x * np.exp(-w)) + 4 * UNIT * abs(w)) / (1 + w)
    error = np.where(4 * error < 1 + w, error + TINY * (x != 0), np.inf)
    return np.where(x == np.inf, x, w), np.where(x == np.inf, 0.0, error)


def lambertw(x: Any) -> Any:
    """Return W(x)."""
    return _with_error(x)[0]


def enclose(x: Any) -> Enclosure:
    """Return W(x) with its error."""
    w, error = _with_error(x)
    return w, 0.0, error


def spread(w: Any, x: Any, e: Any) -> Any:
    """Bound the effect of an error in x. Towards -1/e the slope grows as 1/(x + 1/e) at most."""
    room = positive_part(x - LEAST - UNIT)
    return 1.01 * e * np.exp(-w) / (1 + w) * (room / positive_part(room - e))
