"""The records that describe a batch of densities: single points, and polynomial panels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask
from expfam_runtime.univariate.line import Indices

# Enough for exp(4.5 t), which varies by a factor exp(9), to be interpolated to rounding.
ORDER = 25


class Rule(NamedTuple):
    """The nodes, and matrices that multiply a row of values at them from the right."""

    nodes: Array
    weights: Array
    series: Array  # gives Chebyshev coefficients
    antiderivative: Array  # gives those of the integral from -1
    derivative: Array  # gives values at the nodes


@cache
def rule(order: int = ORDER) -> Rule:
    """Interpolation at Gauss-Lobatto nodes of [-1, 1], which include both ends."""
    from numpy.polynomial import chebyshev
    from scipy.special import roots_jacobi

    nodes = np.concatenate([[-1], roots_jacobi(order - 2, 1, 1)[0], [1]])
    series = np.linalg.inv(chebyshev.chebvander(nodes, order - 1))
    antiderivative = chebyshev.chebint(series, lbnd=-1).astype(np.float64)
    derivative = chebyshev.chebval(nodes, chebyshev.chebder(series))
    return Rule(nodes, antiderivative.sum(axis=0), series.T, antiderivative.T, derivative)


@dataclass(frozen=True)
class Located:
    """Arrays with one entry for each item. An item lies at an offset from its anchor."""

    row: Indices
    part: Indices  # what the anchor is: -1 the lower end, 0 the peak, 1 the upper end
    anchor: Array

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, key: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[key] for field in fields(self)))

    @classmethod
    def joined(cls, items: Sequence[Self]) -> Self:
        """Concatenate records."""
        return cls(*(np.concatenate([getattr(i, f.name) for i in items]) for f in fields(cls)))


@dataclass(frozen=True)
class Atoms(Located):
    """Whole numbers, each with its own mass."""

    offset: Array
    log_density: Array


@dataclass(frozen=True)
class Panels(Located):
    """Stretches start <= y <= stop of the curve offset = base + scale*exp(y).

    Either end may be the greater: `start` is the one nearer the beginning of the curve.
    """

    base: Array
    scale: Array
    start: Array
    stop: Array
    limit: Array  # where the curve ends
    outermost: Mask  # whether nothing lies beyond `stop` yet
    endless: Mask  # whether the support goes on beyond the limit, out of the range of floats
    log_density: Array  # at the nodes, once they are evaluated

    @property
    def half(self) -> Array:
        """Half the signed length in y, as a column."""
        return (self.stop - self.start)[:, None] / 2

    @property
    def slopes(self) -> Array:
        """d(offset)/dy at the nodes."""
        # Two factors, since the sum of a large start and a short step would round the nodes.
        steps = np.exp(self.half * (1 + rule().nodes))
        return np.asarray(_stretched(self.scale, self.start)[:, None] * steps)

    def smoothed(self, values: Array) -> Array:
        """Turn values of f |dx/dy| into those of a density whose mass within 1/2 of x is f(x).

        Averaging over a unit is the operator sinh(D/2)/(D/2), with D = d/dx. Its inverse is
        1 - D**2/24 + 7 D**4/5760, to within 3e-5 D**6.
        """
        slopes = self.slopes

        def second(g: Array) -> Array:
            first = (g / slopes) @ rule().derivative / self.half
            return np.asarray((first / slopes) @ rule().derivative / self.half)

        return values - second(values - 7 / 240 * second(values)) / 24


def _stretched(scale: Array, y: Array) -> Array:
    """Return scale*exp(y), where the exponential alone may be out of range."""
    third = np.exp(y / 3)
    return np.where(np.abs(y) < 700, scale * np.exp(y), scale * third * third * third)


class Pieces(NamedTuple):
    """All of the densities' mass that matters."""

    atoms: Atoms
    panels: Panels
