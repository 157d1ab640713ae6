"""Recognise a family whose log density is a concave quadratic in one block u of t.

Such a member is a location and a precision in u. Working with those, and not with theta and eta,
loses nothing to an offset, and in many dimensions avoids forming the square block.
"""

from collections.abc import Hashable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.family import Family


class Quadratic(NamedTuple):
    """The square block is `factor` times u**2, inner(u, u) or outer(u, u), as `ranks` tell.

    `ranks` are those of the two blocks. Less its carrier, the log density at the location is
    `constant` plus half the log determinant of the precision.
    """

    ranks: tuple[int, int]
    factor: float
    constant: float = 0.0

    @property
    def full(self) -> bool:
        """Whether a spread is a matrix; otherwise it is a vector of variances."""
        return self.ranks[1] == 2

    @property
    def pooled(self) -> bool:
        """Whether the entries of u share one variance."""
        return self.ranks == (1, 0)

    def square(self, spread: Array) -> Array:
        """The mean of the square block about the location."""
        return self.factor * (spread.sum(axis=-1) if self.pooled else spread)


def in_order(definition: Definition, linear: Any, square: Any) -> tuple[Any, Any]:
    """Two blocks in the card's order; or, given in that order, the linear one first."""
    assert definition.centring is not None
    return (square, linear) if definition.centring.linear else (linear, square)


@cache
def upper_triangle(d: int) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of the products among a quadratic's features."""
    return np.triu_indices(d)


@cache
def places_in_triangle(d: int) -> NDArray[np.intp]:
    """For each entry of a symmetric matrix, its place among those products."""
    places, (i, j) = np.empty((d, d), np.intp), upper_triangle(d)
    places[i, j] = places[j, i] = np.arange(len(i))
    return places


def recognise(
    family: type[Family], dimension: int | None, fixed: Mapping[str, Array]
) -> Quadratic | None:
    """The family's quadratic form, if it has one and moving a member gives another."""
    if any(map(np.ndim, fixed.values())):
        return None
    return _recognise(cast(Hashable, family), dimension, cast(Hashable, tuple(fixed.items())))


@lru_cache(maxsize=128)
@np.errstate(all="ignore")
def _recognise(
    family: type[Family], dimension: int | None, fixed: tuple[tuple[str, Array], ...]
) -> Quadratic | None:
    definition, known = family.definition, dict(fixed)
    centring = definition.centring
    if centring is None or len(definition.theta) != 2 or not definition.closed_dual:
        return None
    ranks = in_order(definition, *definition.t.returns)
    if ranks not in ((0, 0), (1, 0), (1, 1), (1, 2)) or (ranks[0] and not dimension):
        return None
    u = np.arange(2.0, 2 + (dimension or 1)) if ranks[0] else np.array(2.0)
    plain = Quadratic(ranks, 1.0)
    form = centring.form.function(FLOATS, u, *map(known.get, centring.form.names[1:]))
    ratios = np.ravel(form / plain.square(np.outer(u, u) if plain.full else u * u))
    if not np.allclose(ratios, ratios[0], 1e-14, 0):
        return None
    found = Quadratic(ranks, float(ratios[0]))
    unit = np.eye(u.size) if found.full else np.ones_like(u)

    def natural(location: Array) -> tuple[Any, ...]:
        means = in_order(definition, location, found.square(unit))
        extra = map(known.get, definition.estimate.names[2:])
        source = definition.estimate.function(FLOATS, *means, *extra)
        values = dict(zip(definition.parameters, source, strict=True))
        return tuple(definition.source_to_natural.within(FLOATS, known | values))

    # With a unit spread about u, the linear block of theta is u, unless the support cuts in.
    for location in (u, 0 * u):
        theta = natural(location)
        if not np.allclose(in_order(definition, *theta)[0], location, 1e-14, 1e-14):
            return None
    at_origin = dict(zip(definition.theta, theta, strict=True))
    return Quadratic(ranks, found.factor, -float(definition.F.within(FLOATS, known | at_origin)))
