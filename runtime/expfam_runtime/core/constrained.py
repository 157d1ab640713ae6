"""Domains of vectors and matrices that have a further constraint."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import DOUBLED, FLOATS, Array, trapping
from expfam_runtime.core.domains import SLACK, Context, Domain, PositiveDefinite, Vectors


@dataclass(frozen=True)
class Corner(Vectors):
    """Vectors whose entries, which start at 0, lie in an interval together with their sum."""

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which vectors have their entries and their sum in the interval."""
        upper = self.entries.bounds(context)[1]
        with np.errstate(all="ignore"):
            room = upper - FLOATS.total(value)
            # A sum within its rounding of the bound may be on either side.
            doubtful = abs(room) < value.shape[-1] * 2.0**-52 * upper
        if doubtful.any():
            with trapping():
                exact = DOUBLED.midpoint(upper - DOUBLED.total(DOUBLED.number(value)))
            room = np.where(doubtful, exact, room)
        fits = room >= 0 if closure or self.entries.closed[1] else room > 0
        bounds = {name: _by_entry(bound) for name, bound in context.items()}
        return fits & super().contains(value, bounds, closure)

    holds = Domain.holds


def _by_entry(value: Any) -> Any:
    return value[..., None] if getattr(value, "ndim", 0) else value


@dataclass(frozen=True)
class Correlation(PositiveDefinite):
    """Symmetric positive definite matrices with a unit diagonal."""

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which matrices are positive definite, and have ones on the diagonal."""
        unit = (abs(value.diagonal(0, -2, -1) - 1) <= SLACK).all(axis=-1)
        return unit & super().contains(value, context, closure)

    holds = Domain.holds

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Matrices made symmetric and given a unit diagonal, where rounding explains the gap."""
        narrow, value = value.dtype, super().snapped(value)
        if narrow.kind != "f" or narrow.itemsize >= 8 or value.shape[-2:] != value.shape[-1:] * 2:
            return value
        near = abs(value - 1) <= 4 * np.finfo(narrow).eps
        return np.where(near & np.eye(value.shape[-1], dtype=bool), 1, value)
