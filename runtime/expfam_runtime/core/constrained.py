"""Bounded sums, correlation matrices, rectangular matrices and complex values."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import DOUBLED, FLOATS, Array, trapping
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import (
    Context,
    Domain,
    Interval,
    Parts,
    PositiveDefinite,
    Vectors,
)
from expfam_runtime.core.inputs import as_complex
from expfam_runtime.core.rounding import SLACK
from expfam_runtime.core.sizes import RECTANGLE, Dimensions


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


@dataclass(frozen=True)
class Matrices(Vectors):
    """Rectangular matrices whose every row lies in a domain of vectors."""

    entries: Interval = field(init=False)
    row: Vectors
    rank: ClassVar[int] = RECTANGLE

    def __post_init__(self) -> None:
        object.__setattr__(self, "entries", self.row.entries)

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which matrices have all their rows in the domain."""
        return self.row.contains(value, context, closure).all(axis=-1)

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether every row is in the domain."""
        return self.row.holds(value, context, closure)

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Matrices with each row snapped to the domain."""
        return self.row.snapped(value)

    def shape(self, dimension: int | None) -> Shape:
        """The numbers of rows and of columns."""
        return getattr(dimension, "rows", 0), int(dimension or 0)

    def dimension_of(self, shape: Shape) -> int | None:
        """The numbers of rows and of columns that an array of matrices shows."""
        return Dimensions(*shape[-2:]) if shape[1:] else None


@dataclass(frozen=True)
class Complex(Parts):
    """Complex numbers or vectors, held as their real parts followed by their imaginary parts."""

    def as_reals(self, value: Any) -> Any:
        """An array of complex numbers in that form; anything else as it is."""
        if (z := as_complex(value)) is None:
            return value
        pair = [z.real, z.imag]
        return np.concatenate(pair, -1) if self.parts[0].rank and z.ndim else np.stack(pair, -1)
