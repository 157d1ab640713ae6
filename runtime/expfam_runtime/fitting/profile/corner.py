"""A peak at which the likelihood has a corner, as it has where t holds abs(x - location)."""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.fitting.profile.likelihood import Likelihood

# Each round narrows the bracket four times, so these exhaust float64.
_NODES, _ROUNDS = 9, 27
# Slopes are read this share of the data's range from the peak. A parabola's would halve with it.
_PROBE = 2.0**-24


def corner(likelihood: Likelihood, landmarks: Array) -> Array | None:
    """The peak of one unbounded unknown among the data, if the slope jumps there.

    Newton's method has nothing to follow, but values alone place a corner to all their digits.
    """

    def heights(points: Array) -> tuple[Array, Array]:
        found = likelihood(points[:, None], 0)
        return np.nan_to_num(found.rise, nan=-np.inf), found.doubt

    points = np.unique(landmarks)
    if len(points) < 2:
        return None
    step = _PROBE * (points[-1] - points[0])
    for _ in range(_ROUNDS):
        best = int(heights(points)[0].argmax())
        peak = points[best]
        points = np.linspace(
            points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)], _NODES
        )
    rises, doubts = heights(peak + step * np.array([0, -1, 1, -2, 2]))
    near, far, noise = rises[0] - rises[1:3], rises[0] - rises[3:], 4 * doubts.max()
    is_corner = (near > -noise).all() and near.sum() > noise and far.sum() < 3 * near.sum()
    ends = heights(np.array([peak, landmarks[0], landmarks[-1]]))[0]
    is_top = (abs(far) <= noise).all() and ends[0] - ends[1:].max() > noise / _PROBE
    return np.array([peak]) if is_corner or is_top else None
