"""How the points of a support are laid out on a line or in a plane."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, pi, prod, sqrt
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.constrained import Correlation, Matrices
from expfam_runtime.core.domains import (
    Circle,
    Interval,
    Simplex,
    Sphere,
    Vectors,
    point_masses,
    resolve,
)
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import InputError

#: The corners of the triangle in which three shares are drawn.
CORNERS = np.array([[0, 0], [1, 0], [0.5, sqrt(3) / 2]])


@dataclass(frozen=True)
class Chart:
    """One or two coordinates, in which the density is that of the points up to a constant."""

    labels: tuple[str, ...]
    project: Callable[[Array], Array]  # rows of observations to rows of coordinates
    embed: Callable[[Array], Array]  # and back
    ends: tuple[tuple[float, float], ...]
    integer: bool
    #: Whether the picture always runs from end to end.
    whole: bool = False
    circular: bool = False
    #: If three shares are drawn as a triangle, their total.
    triangle: float | None = None
    #: The points that have a mass beside the density.
    atoms: tuple[float, ...] = ()
    corners: tuple[str, ...] = ("x[0]", "x[1]", "x[2]")


def chart_of(member: Distribution, event: Shape) -> Chart:
    """The chart for observations of the shape `event`, each entry or all of them from `member`."""
    support = member.definition.support
    if isinstance(support, Simplex):
        totals = np.unique(resolve(support.total, member.context))
        if len(totals) > 1:
            raise InputError("members whose entries have different totals share no picture")
        chart = _shares(event[0], float(totals[0]), support.integer)
    elif isinstance(support, Sphere):
        chart = _directions(event[0])
    elif isinstance(support, Correlation) and event == (2, 2):
        chart = Chart(
            ("x[0, 1]",),
            lambda x: x[:, 0, 1:],
            lambda u: np.where(np.eye(2), 1.0, u[:, None]),
            ((-1, 1),),
            False,
        )
    elif isinstance(support, Matrices) and isinstance(support.row, Simplex):
        chart = (
            None
            if event[0] > 2 or event[1] != 2
            else Chart(
                ("x[0, 0]", "x[1, 0]")[: event[0]],
                lambda x: x[:, :, 0],
                lambda u: np.stack([u, 1 - u], axis=-1),
                ((0, 1),) * event[0],
                False,
            )
        )
    else:
        chart = _entries(member, event)
    if chart is None:
        raise InputError(
            f"an observation has the shape {event}, which is too many dimensions for a picture; "
            "plot a model of one or two of its entries"
        )
    return chart


def _entries(member: Distribution, event: Shape) -> Chart | None:
    size, support = prod(event), member.definition.support
    if size > 2:
        return None
    entries = support.entries if isinstance(support, Vectors) else support
    angles = isinstance(entries, Circle)
    ends: Any = entries.bounds(member.context) if isinstance(entries, Interval) else (-inf, inf)

    def project(x: Array) -> Array:
        return ((x + pi) % (2 * pi) - pi if angles else x).reshape(-1, size)

    return Chart(
        ("x",) if size == 1 else ("x[0]", "x[1]"),
        project,
        lambda u: u.reshape(-1, *event),
        ((-pi, pi) if angles else (float(np.min(ends[0])), float(np.max(ends[1]))),) * size,
        support.integer,
        whole=angles,
        circular=angles and size == 1,
        atoms=tuple(np.unique(point_masses(support, member.context)).tolist()),
    )


def _shares(size: int, total: float, integer: bool) -> Chart | None:
    if integer and total == 1:
        return Chart(
            ("category",),
            lambda x: x @ np.arange(size, dtype=float)[:, None],
            lambda u: (u == np.arange(size)).astype(float),
            ((0, size - 1),),
            True,
            whole=True,
        )
    if size not in (2, 3):
        return None
    return Chart(
        ("x[0]", "x[1]")[: size - 1],
        lambda x: x[:, :-1],
        lambda u: np.column_stack([u, total - u.sum(axis=1)]),
        ((0, total),) * (size - 1),
        integer,
        triangle=total if size == 3 else None,
    )


def _directions(size: int) -> Chart | None:
    def angle(x: Array) -> Array:
        return np.arctan2(x[:, 1:2], x[:, :1])

    def around(u: Array) -> Array:
        return np.column_stack([np.cos(u[:, 0]), np.sin(u[:, 0])])

    if size == 2:
        return Chart(("angle",), angle, around, ((-pi, pi),), False, whole=True, circular=True)
    if size != 3:
        return None
    # Longitude and height keep areas on the sphere.
    return Chart(
        ("longitude", "x[2]"),
        lambda x: np.column_stack([angle(x), x[:, 2]]),
        lambda u: np.column_stack([around(u) * np.sqrt(1 - u[:, 1:] ** 2), u[:, 1]]),
        ((-pi, pi), (-1, 1)),
        False,
        whole=True,
    )
