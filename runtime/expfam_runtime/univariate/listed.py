"""Draws, moments and the entropy on a finite set of vectors, from the mass of every point."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import resolve
from expfam_runtime.core.finite import all_points, shaping_bounds
from expfam_runtime.univariate.line import Indices, Member

# The most numbers held at once, in the list of points or in the masses of some members.
_MOST_ENTRIES = 1 << 22


def _laws(member: Member) -> Iterator[tuple[Indices, Array, Array]]:
    """Some members of the flattened batch, their points, and the log masses by member and point."""
    support, formula, batch = (
        member.definition.support,
        member.definition.log_density,
        member.batch_shape,
    )
    (d,), flat = support.shape(member.context["d"]), {}
    for name, rank in zip(formula.names[1:], formula.ranks[1:], strict=True):
        value = np.asarray(member.context[name])
        event = value.shape[value.ndim - rank :]
        flat[name] = np.broadcast_to(value, batch + event).reshape(prod(batch), *event)
    ends = [resolve(end, member.context) for end in shaping_bounds(support)]
    shapes = np.column_stack([np.broadcast_to(end, batch).ravel() for end in ends])
    kinds = np.unique(shapes, axis=0, return_inverse=True)[1].ravel()
    for kind in np.unique(kinds):
        alike = np.flatnonzero(kinds == kind)
        context = {"d": d, **{name: value[alike[0]] for name, value in flat.items()}}
        points = all_points(support, context, _MOST_ENTRIES // d)
        for rows in np.array_split(
            alike, min(len(alike), -(-len(alike) * points.size // _MOST_ENTRIES))
        ):
            values = {name: value[rows, None] for name, value in flat.items()}
            yield rows, points, formula.blocks({"x": points, **values})[0]


@np.errstate(all="ignore")
def listed_entropy(member: Member) -> Array:
    """Return -E[log p(x)]."""
    result = np.empty(prod(member.batch_shape))
    for rows, _, log_p in _laws(member):
        result[rows] = -np.where(log_p == -np.inf, 0, log_p * np.exp(log_p)).sum(axis=1)
    return result.reshape(member.batch_shape)


@np.errstate(all="ignore")
def listed_moments(member: Member) -> tuple[Array, Array]:
    """Return the mean and the covariance matrix."""
    batch, (d,) = member.batch_shape, member.definition.support.shape(member.context["d"])
    mean, covariance = np.empty((prod(batch), d)), np.empty((prod(batch), d, d))
    for rows, points, log_p in _laws(member):
        mass = np.exp(log_p)
        mean[rows] = mass @ points
        # About the mode nothing cancels, even where nearly all the mass is on it.
        gaps = points - points[log_p.argmax(axis=1), None]
        gaps -= mass[:, None, :] @ gaps
        covariance[rows] = (gaps * mass[..., None]).mT @ gaps
    return mean.reshape(*batch, d), covariance.reshape(*batch, d, d)


def listed_draws(member: Member, generator: np.random.Generator, shape: Shape) -> Array:
    """Return draws of this shape, which ends with the batch's, by inverting the running mass."""
    members, (d,) = prod(member.batch_shape), member.definition.support.shape(member.context["d"])
    count = prod(shape[: len(shape) - len(member.batch_shape)])
    shares, draws = generator.random((count, members)), np.empty((count, members, d))
    for rows, points, log_p in _laws(member):
        running = np.exp(log_p).cumsum(axis=1)
        chosen: Any = np.zeros((count, len(rows)), int)
        wanted, each = shares[:, rows] * running[:, -1], np.arange(len(rows))
        for power in reversed(range(len(points).bit_length())):  # a bisection for all at once
            further = np.minimum(chosen + 2**power, len(points) - 1)
            chosen = np.where(running[each, further - 1] <= wanted, further, chosen)
        draws[:, rows] = points[chosen]
    return draws.reshape(*shape, d)
