"""One or two coordinates that cover a support, at the least dimension that shows its shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from mpmath import mp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import Shape
from expfam_generator.card.model import Card, Variable
from expfam_generator.reference.evaluate import Number, Values, evaluate
from expfam_generator.typeset.formula.notation import Glyph

Interval = tuple[Number, Number]


@dataclass(frozen=True)
class Chart:
    """A picture's axes, and the observation that a point of the picture stands for."""

    labels: tuple[str, ...]
    bounds: Callable[[Values], Sequence[Interval]]  # of each axis, for a member
    observation: Callable[[Sequence[Number], Values], Values]
    dimension: int | None = None
    integer: bool = False
    isometric: bool = False  # the two coordinates have one unit, and no bounds
    triangle: bool = False  # the two coordinates add up to less than their upper bound


def _interval(part: Variable, member: Values) -> Interval:
    lower, upper = (evaluate(end, member) for end in (part.domain.lower, part.domain.upper))
    if part.domain.structure is Structure.POSITIVE_DEFINITE:
        return mp.zero, mp.inf
    return np.ravel(lower)[0], np.ravel(upper)[0]


def chart_of(card: Card) -> Chart | None:
    """The chart for a card's support, if it has one."""
    first = card.data[0]
    if card.has_rows:
        return None
    if len(card.data) == 1 and first.domain.shape is Shape.VECTOR:
        return _vector_chart(first)
    if len(card.data) == 1 and first.domain.structure is Structure.CORRELATION:
        return Chart(
            labels=(Glyph.parse(first.latex).indexed("12").write(),),
            bounds=lambda _: [(-mp.one, mp.one)],
            observation=lambda point, _: {
                first.symbol: np.where(np.eye(2), mp.one, np.asarray(point[0])[..., None, None])
            },
            dimension=2,
        )
    flat = (Structure.BOX, Structure.CIRCLE, Structure.POSITIVE_DEFINITE)
    integer = any(part.domain.integer for part in card.data)
    if len(card.data) > (1 if integer else 2):
        return None
    if any(part.domain.structure not in flat for part in card.data):
        return None
    # At d = 1 every vector and matrix is one number.
    return Chart(
        labels=tuple(part.latex for part in card.data),
        bounds=lambda member: [_interval(part, member) for part in card.data],
        observation=lambda point, _: {
            part.symbol: np.reshape(x, np.shape(x) + (1,) * part.domain.shape.rank)
            for part, x in zip(card.data, point, strict=True)
        },
        dimension=1 if card.has_dimension else None,
        integer=integer,
        isometric=card.is_complex,
    )


def _vector_chart(part: Variable) -> Chart:
    domain, glyph = part.domain, Glyph.parse(part.latex)
    entries = tuple(glyph.indexed(index).write() for index in "12")

    def vector(*columns: Number) -> Values:
        return {part.symbol: np.stack(columns, axis=-1)}

    if domain.structure is Structure.SPHERE:
        cos, sin = (np.frompyfunc(function, 1, 1) for function in (mp.cos, mp.sin))
        return Chart(
            labels=(rf"\text{{angle of }}{part.latex}",),
            bounds=lambda _: [(-mp.pi, +mp.pi)],
            observation=lambda point, _: vector(cos(point[0]), sin(point[0])),
            dimension=2,
        )
    count = 1 if domain.integer else 2
    if domain.structure is Structure.CORNER:
        return Chart(
            labels=entries[:count],
            bounds=lambda member: [(mp.zero, evaluate(domain.total, member))] * count,
            observation=lambda point, _: vector(*point),
            dimension=count,
            integer=domain.integer,
            triangle=not domain.integer,
        )
    if domain.structure is Structure.SIMPLEX:
        return Chart(
            labels=entries[:count],
            bounds=lambda member: [(mp.zero, evaluate(domain.total, member))] * count,
            observation=lambda point, member: vector(
                *point, -sum(point) + evaluate(domain.total, member)
            ),
            dimension=count + 1,
            integer=domain.integer,
            triangle=not domain.integer,
        )
    return Chart(
        labels=entries[:count],
        bounds=lambda member: [_interval(part, member)] * count,
        observation=lambda point, _: vector(*point),
        dimension=count,
        integer=domain.integer,
        isometric=domain == Domain(Shape.VECTOR),
    )
