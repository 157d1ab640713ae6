"""Newton's ascent to ten digits, on derivatives taken from nine values along each direction.

A maximum read from the values themselves has half their digits. The slope of a polynomial of
degree 8 through them loses only two, and every loss is bounded: rounding by the values' own
radii, and truncation by the polynomial's last terms.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.fitting.profile.likelihood import RUNGS, Heights, Likelihood
from expfam_runtime.fitting.profile.scan import FLAT

_TOLERANCE = 1e-10
_OFFSETS = np.array([-4.0, -3, -2, -1, 1, 2, 3, 4])
_POWERS = np.arange(1, 9)
# In widths of the peak. Truncation is about spacing**6, and rounding 1e-14/spacing.
_SPACING = 2.0**-6
# One unknown starts beside its peak. Several may first have to follow a curved ridge.
_STEPS_FOR_ONE, _STEPS_FOR_MORE = 12, 100
_FIRST_FINER = next(i for i, rung in enumerate(RUNGS) if rung.bits > RUNGS[0].bits)


class Position(NamedTuple):
    """A point, the curvature along each axis there, and the index of the rung in use."""

    point: Array
    curvature: Array
    rung: int


@cache
def _interpolator() -> Array:
    """From the rises at the offsets to the coefficients of the powers, by Lagrange's formula."""
    columns = []
    for offset in _OFFSETS:
        others = np.append(_OFFSETS[offset != _OFFSETS], 0)
        columns.append(np.poly(others)[-2::-1] / np.prod(offset - others))
    return np.array(columns)


@cache
def _stencil(count: int) -> Array:
    """The centre, then the offsets along each axis, then those along each diagonal of two axes."""
    axes = np.eye(count)
    directions = np.array([*axes, *(a + b for a, b in combinations(axes, 2))])
    return np.vstack([np.zeros(count), *(_OFFSETS[:, None] * d for d in directions)])


class _Model:
    """The likelihood near a point, in units of the stencil's spacing."""

    def __init__(self, heights: Heights, count: int) -> None:
        rises = (heights.rise[1:] - heights.rise[0]).reshape(-1, len(_OFFSETS))
        doubts = heights.doubt[1:].reshape(rises.shape)
        lines = rises @ _interpolator()
        self.axes, bends = lines[:count], lines[:, 1]
        self.cross = np.zeros((count, count))
        for line, (i, j) in enumerate(combinations(range(count), 2), count):
            self.cross[i, j] = self.cross[j, i] = bends[line] - bends[i] - bends[j]
        curvatures, directions = np.linalg.eigh(-self.cross - np.diag(2 * bends[:count]))
        self.least = curvatures[0]
        # Taking magnitudes turns a saddle's step uphill.
        self.inverse = directions / np.maximum(abs(curvatures), 1e-300) @ directions.T
        # Errors at different nodes add in quadrature, with weights whose squares sum to 1.37.
        self.noise = 1.2 * doubts.max(axis=1)[:count]

    def step(self) -> Array:
        """The step to the model's own peak if that is within the stencil, or else Newton's."""
        step: Array = self.inverse @ self.axes[:, 0]
        if self.least > 0 and abs(step).max() < _OFFSETS[-1]:
            # Each round gains the factor by which the curvature changes on the way, under 0.1.
            for _ in range(8):
                slopes = (self.axes * _POWERS * step[:, None] ** (_POWERS - 1)).sum(axis=1)
                change = self.inverse @ (slopes + self.cross @ step)
                step = step + change
                if abs(change).max() < _TOLERANCE / 100:
                    break
        return step

    def truncation(self) -> Array:
        """How far the slopes would move if the outermost nodes were dropped."""
        # x**7 and x**8 differ from their interpolants on -3, ..., 3 by slopes of 36 and 48.
        return np.asarray(48 * abs(self.axes[:, -2:]).sum(axis=1))


@np.errstate(all="ignore")  # A singular model overflows, and its step is then refused.
def refine(likelihood: Likelihood, start: Position) -> tuple[Position, bool]:
    """Ascend from a start, and tell whether the last position is a maximum to ten digits."""
    point, curvature, rung = start
    count, free = len(point), likelihood.coordinates.is_free()
    spacing, reach = _SPACING, 1.0
    kept, kept_floor, move = point, -np.inf, np.zeros(count)
    for _ in range(_STEPS_FOR_ONE if count == 1 else _STEPS_FOR_MORE):
        width = np.clip(curvature, np.where(free, 1e-300, 1), 1e300) ** -0.5
        resolution = 4 * np.spacing(abs(point))
        # Powers of two keep the nodes evenly spaced after rounding.
        h = np.exp2(np.round(np.log2(np.maximum(spacing * width, resolution))))
        heights = likelihood(point + h * _stencil(count), rung)
        height, doubt = heights.level + heights.rise[0], heights.doubt[0]
        known = np.isfinite(heights.rise + heights.doubt).all()
        if (not known or height + doubt < kept_floor - FLAT) and abs(move / h).max() > 1:
            move /= 4
            point, reach = kept + move, abs(move / width).max()
            continue
        model = _Model(heights, count) if known else None
        if model is None or abs(model.least) < 16 * model.noise.max():
            rung, move = rung + 1, 0 * move
            if rung == len(likelihood.rungs) or (model is not None and model.noise.max() < FLAT**2):
                break
            continue
        kept, kept_floor, curvature = point, height - doubt, abs(2 * model.axes[:, 1]) / h / h
        step = model.step()
        move = step * h * min(1, reach / max(abs(step * h / width).max(), 1e-300))
        point, reach = point + move, min(2 * reach, 4)
        if model.least <= 0 or abs(step).max() > 1:
            if model.least < FLAT * spacing**2 and model.axes[:, 0] @ step < FLAT:
                break  # a plateau
            continue
        # A bounded unknown's coordinate is a logarithm, so its error is a relative one.
        scale = np.where(free, width, 1)
        allowed = np.maximum(_TOLERANCE * scale, resolution) / h
        # The model lacks the mixed terms of degree 3, which are about a spacing times the bends.
        mixed = (step @ step - step**2) * spacing * abs(model.axes[:, 1]).max() * 16
        noisy, rough, far = (
            (abs(model.inverse) @ error > allowed).any()
            for error in (model.noise, model.truncation(), mixed)
        )
        if not (noisy or rough or far):
            return Position(point, curvature, rung), True
        if noisy and not far:
            rung = min(max(rung + 1, _FIRST_FINER), len(likelihood.rungs) - 1)
        elif rough:
            spacing /= 2
    return Position(kept, curvature, min(rung, len(likelihood.rungs) - 1)), False
