"""When a computed result is accurate enough."""

from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic.balls.ball import Ball
from expfam_runtime.arithmetic.bounded import TINY, everywhere
from expfam_runtime.arithmetic.interface import Rung, Value
from expfam_runtime.compiler.traced import Traced
from expfam_runtime.errors import InputError

ENTRYWISE_VECTOR = -1
"""In `returns`: a vector, each of whose entries must meet the tolerance by itself."""
ENTRYWISE_MATRIX = -2
"""In `returns`: a matrix, each of whose entries must meet the tolerance by itself."""

# An error that only shows in the last subnormal places. A result that underflows carries this
# much, and one that is truly 0 is accepted once its radius is this small.
NEGLIGIBLE = 5 * TINY


class Verdict(NamedTuple):
    """A result in floats. `accepted` is True, or says for each entry whether it is accurate."""

    midpoint: Any
    radius: Any
    accepted: Any


def _scale(size: Any, radius: Any, rank: int) -> Any:
    """Return what the error of each entry of a vector or a matrix is measured against."""
    sure = np.where((radius < size) & (size < np.inf), size - radius, 0.0)
    norm = sure.max(tuple(range(-rank, 0)), keepdims=True, initial=0.0)
    if rank == 2 and size.shape[-1] == size.shape[-2]:
        root = np.sqrt(sure.diagonal(0, -2, -1))
        vanishes = (size + radius).diagonal(0, -2, -1) < NEGLIGIBLE
        either = vanishes[..., :, None] | vanishes[..., None, :]
        norm = np.where(either, norm, root[..., :, None] * root[..., None, :])
    return np.maximum(norm, size)


def _within(radius: Any, scale: Any, tolerance: float, floor: float) -> Any:
    scale *= tolerance
    scale += floor
    return radius < scale


def judge(xp: Rung, result: Value, rank: int, tolerance: float, floor: float) -> Verdict:
    """Test a result. For a plain ball the verdict's radius leaves out the relative part."""
    value = xp.number(result)
    if value.ndim < abs(rank):
        raise InputError(f"a result of shape {value.shape} cannot have {abs(rank)} event axes")
    plain = type(value) is Ball and value.rel < tolerance
    if plain:
        mid, radius, tolerance = value.mid, value.rad, tolerance - value.rel
        if radius is None:
            return Verdict(mid, 0.0, True)
        if type(mid) is type(radius) is np.float64:
            return Verdict(mid, radius, float(radius) < tolerance * abs(float(mid)) + floor)
    else:
        mid, radius = xp.midpoint(value), xp.radius(value)
    with np.errstate(all="ignore"):
        accepted = _within(radius, abs(mid), tolerance, floor)
        if rank > 0 and (type(accepted) is Traced or not everywhere(accepted)):
            accepted = _within(radius, _scale(abs(mid), radius, rank), tolerance, floor)
        if not plain:
            accepted = accepted | (radius == 0)
            mid = np.where((abs(mid) <= radius) & (radius < NEGLIGIBLE), 0.0, mid)[()]
    return Verdict(mid, radius, accepted)
