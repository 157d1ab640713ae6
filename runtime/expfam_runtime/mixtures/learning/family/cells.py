"""Fit a member to rows that are each spread over a cell: the step in which they were recorded.

The mean of t over a cell is taken by Gauss's two-point rule along each of its sides.
"""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.constrained import Correlation, Matrices
from expfam_runtime.core.domains import (
    Domain,
    Parts,
    PositiveDefinite,
    Simplex,
    Sphere,
    point_masses,
)
from expfam_runtime.family import Family
from expfam_runtime.fitting.fit import fit
from expfam_runtime.mixtures.learning.family.model import Model, entries_of
from expfam_runtime.mixtures.learning.parts import Values

#: The standard deviation of a point in a cell of width 1, and so the place of Gauss's nodes.
SPREAD = 12**-0.5
# The nodes of one fit hold about this many numbers at most (32 MiB).
_MOST_NUMBERS = 1 << 22
# A step that this many halvings do not bring inside the support is below float64's resolution.
_HALVINGS = 60


def _onto(support: Domain, x: Array) -> Array:
    """Moved rows, with the length, total or symmetry that the support asks for."""
    if isinstance(support, Matrices):
        return _onto(support.row, x)
    if isinstance(support, Correlation):
        return np.where(np.eye(x.shape[-1]), 1, (x + x.swapaxes(-1, -2)) / 2)
    if isinstance(support, Sphere):
        return np.asarray(x / np.linalg.norm(x, axis=-1, keepdims=True))
    if isinstance(support, Simplex):
        return np.asarray(x / x.sum(axis=-1, keepdims=True))
    if isinstance(support, PositiveDefinite):
        return (x + x.swapaxes(-1, -2)) / 2
    if isinstance(support, Parts):
        return np.asarray(support.join(*map(_onto, support.parts, support.split(x))))
    return x


def inward(support: Domain, context: Values, x: Array, steps: Array) -> tuple[Array, Array]:
    """The centre and the side of each row's cell, moved off a closed end and cut to fit."""
    for atom in point_masses(support, context):  # An atom is exact, and has no cell.
        steps = np.where(x == atom, 0, steps)
    if (entries := entries_of(support)) is not None:
        lower, upper = entries.bounds(context)
        x = x + abs(steps) / 2 * (1.0 * (x == lower) - (x == upper))
    for _ in range(_HALVINGS):
        ahead, behind = (support.contains(_onto(support, x + s), context) for s in (steps, -steps))
        fits = ahead & behind
        if isinstance(support, Sphere):  # A step is at most a radian.
            fits &= (steps * steps).sum(axis=-1) <= 1
        if fits.all():
            break
        steps = np.where(fits.reshape(fits.shape + (1,) * support.rank), steps, steps / 2)
    return x, steps


def _nodes(model: Model, fixed: Values, x: Array, steps: Array) -> Array:
    """Each row's nodes along axis 1. Where all would be too many, the rows take sides in turn."""
    support, sides = model.definition.support, np.flatnonzero(steps)
    taken = int(np.clip(_MOST_NUMBERS // (2 * x.size), 1, len(sides)))
    along = sides[np.arange(len(x) * taken) % len(sides)]
    moves = np.zeros((len(along), steps.size))
    # Each node moves along one side only, so it goes further to give the same variance.
    moves[np.arange(len(along)), along] = steps.ravel()[along] * np.sqrt(len(sides))
    moves = moves.reshape(len(x), taken, *x.shape[1:])
    centres, moves = inward(support, model.context(fixed), x[:, None], moves)
    return _onto(support, np.concatenate([centres + SPREAD * moves, centres - SPREAD * moves], 1))


@lru_cache(maxsize=256)
def has_estimate(model: Model, column: tuple[int, ...], row: bytes) -> bool:
    """Whether a member can be fitted to one point. If so, the family cannot collapse onto it."""
    x = np.frombuffer(row).reshape(1, *model.definition.support.shape(model.dimension))
    with suppress(ValueError):
        fit(model.family, x, None, model.fixed_in(column))
        return True
    return False


def fit_cells(
    model: Model, fixed: Values, steps: Array, x: Array, weights: Array, width: float
) -> tuple[Family, float] | None:
    """The member, and by how much its mean log density in the cells is below that at the rows."""
    if not steps.any():
        return None
    nodes = _nodes(model, fixed, x, width * steps)
    flat = nodes.reshape(-1, *x.shape[1:])
    try:
        member = fit(model.family, flat, weights.repeat(nodes.shape[1]), fixed)
    except ValueError:
        return None
    drops = member.logpdf(x) - member.logpdf(flat).reshape(len(x), -1).mean(axis=1)
    return member, float(
        np.average(drops, weights=weights) - np.log(width) * np.count_nonzero(steps)
    )
