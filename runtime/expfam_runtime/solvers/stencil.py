"""Newton's ascent on a log likelihood that is evaluated at many points in one call.

Derivatives are differences of fourth order along a frame of steps. The frame follows the axes of
the curvature, so neither units nor correlations cost digits. A ridge or a slope that flattens out
never passes for a peak.
"""

from collections.abc import Callable
from functools import cache
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask

Objective: TypeAlias = Callable[[Array], Array]

#: A step, in standard deviations of one observation. Differences err by its fourth power, and
#: rounding by 1e-16 over its square.
STEP = 2e-3
# The longest step in a coordinate without units.
_LONGEST = 0.05
# A Newton move of this share of a step leaves an error of its square: 4e-11 standard deviations.
_SETTLED = 3e-3
# The rounding of a log likelihood, beside its size and the total weight.
_NOISE = 1e-14
# The rounds without a gain in which a frame can grow or shrink by twenty decades.
_PATIENCE = 8
_FRACTIONS = 0.5 ** np.arange(1.0, 13.0)


class Peak(NamedTuple):
    """Where an ascent ended. Each column of `frame` is a step, and `curvature` is along it."""

    point: Array
    value: float
    frame: Array
    curvature: Array
    converged: bool
    #: Whether the objective has corners, so that the curvature is only its trend.
    cornered: bool = False


@cache
def _stencil(k: int) -> tuple[Array, Array]:
    """Offsets along each axis and each diagonal, and what takes values there to differences."""
    i, j = np.triu_indices(k, 1)
    directions = np.concatenate([np.eye(k), np.eye(k)[i] + np.eye(k)[j]])
    offsets = np.concatenate([np.zeros((1, k)), *(m * directions for m in (1, -1, 2, -2))])
    return offsets, np.array([[8, -8, -1, 1], [-16, -16, 1, 1], [-48, -48, 12, 12]]) / 12


def first_frame(point: Array, bounded: Mask) -> Array:
    """Steps for a point at which nothing is known of the curvature."""
    return np.diag(STEP * np.where(bounded | (point == 0), 1, abs(point)))


@np.errstate(all="ignore")
def maximise(
    objective: Objective,
    point: Array,
    frame: Array,
    bounded: Mask,
    weight: float,
    rounds: int = 300,
    farthest: float = inf,
) -> Peak:
    """Climb from a point. The objective is -inf where undefined, and its rows weigh `weight`.

    The ascent is given up once a `bounded` coordinate has moved by `farthest`.
    """
    k = len(point)
    offsets, differences = _stencil(k)
    pairs = tuple(offsets[1 + k : 1 + k * (k + 1) // 2].nonzero()[1].reshape(-1, 2).T)
    values, trust, idle = objective(point + offsets @ frame.T), 2.0, 0
    curvature, start = np.zeros(k), point
    for _ in range(rounds):
        value = float(values[0])
        gone = farthest < inf and abs(point - start)[bounded].max(initial=0) > farthest
        if value == -inf or not k or idle > _PATIENCE or gone:
            break
        if values.min() == -inf:
            frame, idle = frame / 30, idle + 1
            values = objective(point + offsets @ frame.T)
            continue
        noise = _NOISE * (abs(value) + weight)
        slope, bend, fourth = differences @ (values[1:] - value).reshape(4, -1)
        matrix = np.diag(bend[:k])
        matrix[pairs] = matrix[pairs[::-1]] = (bend[k:] - bend[pairs[0]] - bend[pairs[1]]) / 2
        curvature, axes = np.linalg.eigh(matrix)
        size, frame = np.maximum(abs(curvature), noise), frame @ axes
        along = slope[:k] @ axes
        move = along / size

        # Each step is scaled to its curvature, but kept short enough for the fourth difference to
        # be a hundredth of the second.
        rough = np.where(abs(fourth[:k]) > 100 * noise, abs(fourth[:k]), 0)
        rough = np.sqrt(100 * rough / (abs(bend[:k]) + abs(slope[:k]) / 100 + noise))
        reach = abs(frame[bounded]).max(axis=0, initial=0)
        shrink = np.maximum(np.sqrt(size / (weight + abs(value) / 100)) / STEP, reach / _LONGEST)
        shrink = np.maximum(shrink, np.sqrt(np.minimum(rough, 10) ** 2 @ axes**2)).clip(1e-3)
        gain = along @ move / 2
        if (
            abs(move).max() < (0.1 if gain < noise else _SETTLED)
            and curvature[0] > max(100 * noise, bend[:k].min() / 100)
            and rough.max() < 3
            and 0.03 < shrink.min() <= shrink.max() < 5
        ):
            return Peak(point + frame @ move, value + gain, frame / shrink, size / shrink**2, True)

        longest = min(trust, farthest / 4) / np.maximum(reach, STEP * shrink)
        step = frame @ np.clip(move, -longest, longest)
        frame, curvature = frame / shrink, size / shrink**2
        values = objective(point + step + offsets @ frame.T)
        if values[0] >= value - noise:
            point, trust = point + step, trust * (2 if (abs(move) > longest).any() else 1)
        else:
            shorter = objective(point + _FRACTIONS[:, None] * step)
            fraction = _FRACTIONS[shorter.argmax()]
            point = point + fraction * step if shorter.max() > value else point
            trust *= 2 * fraction * min(1, float((abs(move) / longest).max()))
            values, trust = objective(point + offsets @ frame.T), max(trust, STEP)
        # The terms of a truncated likelihood cancel, and may round by far more than their sum.
        idle = 0 if values[0] > value + 1000 * noise else idle + 1
    return Peak(point, float(values[0]), frame, curvature, not k and values[0] > -inf)
