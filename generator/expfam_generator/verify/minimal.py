"""Whether the statistic is minimal, and whether the source parameters are coordinates."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, Shape
from expfam_generator.card.model import Card, Variable
from expfam_generator.errors import CardError
from expfam_generator.reference.coordinates import flatten, freedom, jacobian, spans
from expfam_generator.reference.evaluate import Number, Values, evaluate_all
from expfam_generator.reference.points import (
    Point,
    contains,
    observations,
    spread_observations,
)
from expfam_generator.verify.compare import agrees, is_finite, place

# At 60 digits, a dependent row leaves about 1e-58 and a difference quotient about 1e-40.
_DEPENDENT = 1e-32


def independent(rows: Number) -> list[int]:
    """The rows that are not combinations of earlier ones, by elimination."""
    kept: list[int] = []
    pivots: list[tuple[int, Number]] = []
    for index, row in enumerate(rows):
        largest = max(abs(row))
        for column, pivot in pivots:
            row = row - pivot * row[column]
        column = int(np.argmax(abs(row)))
        if abs(row[column]) > _DEPENDENT * largest:
            kept.append(index)
            pivots.append((column, row / row[column]))
            if len(kept) == len(row):
                break
    return kept


def statistics(card: Card, member: Values) -> tuple[list[Point], Number]:
    """Observations from all over the support, and for each a row of 1 and the entries of t."""
    # Enough that random points of a small discrete support miss none of its corners.
    count = 12 + 4 * spans(card.theta, member)[-1].stop
    points, rows = observations(card, member, count) + spread_observations(card, member), []
    for point in points:
        *t, k = evaluate_all((*card.t, card.k), {**member, **point}, like=(*card.theta, card.F))
        keys = [f"t.{number}" for number in range(1, len(t) + 1)] if len(t) > 1 else ["t"]
        for key, value in zip((*keys, "k"), (*t, k), strict=True):
            if not is_finite(value) and not (key == "k" and value == mp.ninf):
                cause = (
                    f"this is not a real number at {place(card, point)}, which is in the support"
                )
                raise CardError.at(card, key, cause)
        rows.append(flatten([mp.one, *t]))
    return points, np.array(rows)


def _redundant_block(card: Card, member: Values) -> int | None:
    rows = statistics(card, member)[1]
    if len(independent(rows)) == rows.shape[1]:
        return None
    ends = [span.stop + 1 for span in spans(card.theta, member)]
    return next(block for block, end in enumerate(ends) if len(independent(rows[:, :end])) < end)


def is_degenerate(card: Card, member: Values) -> bool:
    """Whether these fixed parameters leave too few whole numbers in the support for t to vary."""
    ends = [end for part in card.data if part.domain.integer for end in _ends(part.domain)]
    return any(end.free_symbols for end in ends) and _redundant_block(card, member) is not None


def _ends(domain: Domain) -> tuple[sp.Expr, ...]:
    return domain.lower, domain.upper, domain.total


def check_minimal(card: Card, members: Sequence[Values]) -> None:
    """Raise `CardError` if, at all these members, some combination of t's entries is constant."""
    blocks = [_redundant_block(card, member) for member in members]
    block = blocks[0]
    if block is None or None in blocks:
        return
    if spans(card.theta, members[0])[block].stop == 1:
        reason = "it is constant on the support"
    elif block == 0:
        reason = "a combination of its entries is constant on the support"
    else:
        reason = "on the support, this block is tied to those before it by a linear equation"
    cause = f"t is not minimal: {reason}, so different parameters would give the same density"
    raise CardError.at(card, f"t.{block + 1}" if len(card.t) > 1 else "t", cause)


def natural_entries(card: Card, member: Values) -> Number:
    """Theta as a flat vector."""
    return flatten(evaluate_all(tuple(card.natural.values()), member, like=card.theta))


def natural_jacobian(card: Card, member: Values) -> Number:
    """The derivative of theta along each degree of freedom of the source parameters."""
    return jacobian(lambda point: natural_entries(card, point), card.parameters, member)


def check_one_to_one(card: Card, ordinary: Sequence[Values], wide: Sequence[Values]) -> None:
    """Raise `CardError` unless the map to theta has full rank, never folds and never wraps."""

    def failure(reason: str) -> CardError:
        return CardError.at(card, "natural", f"the map to theta is not one to one: {reason}")

    for member in ordinary:
        source = sum(freedom(variable, member) for variable in card.parameters)
        natural = spans(card.theta, member)[-1].stop
        counts = f"the parameters have {source} degrees of freedom and theta has {natural}"
        counts = counts.replace("have 1 degrees", "have 1 degree")
        if DIMENSION in member:
            counts += f" at d = {member[DIMENSION]}"
        if source > natural:
            raise failure(f"{counts}; a parameter that is known belongs under `fixed`")
        if source < natural:
            raise CardError.at(
                card, "natural", f"{counts}, so this is a curved family, not a full one"
            )
    slopes = (natural_jacobian(card, member) for member in ordinary)
    if all(len(independent(matrix)) < len(matrix) for matrix in slopes):
        raise failure(f"near {place(card, ordinary[0])}, other parameters give the same theta")

    fold = _fold(card, wide)
    if fold:
        raise failure(f"it folds back between ({fold[0]}) and ({fold[1]})")
    for variable in card.parameters:
        if _wraps(card, variable, ordinary[0]):
            raise failure(f"it repeats when {variable.name} turns by 2 pi; make that an `angle`")


def _fold(card: Card, wide: Sequence[Values]) -> tuple[str, ...]:
    """Two members at which the Jacobian has opposite signs, although the domain is connected."""
    if any(variable.domain.structure is Structure.SPHERE for variable in card.parameters):
        return ()  # the coordinates on a sphere have no fixed orientation
    sides = {}
    for corner in wide:
        member = {**corner, **{item.symbol: wide[-1][item.symbol] for item in card.fixed}}
        if all(contains(v.domain, member[v.symbol], member) for v in card.parameters):
            determinant = mp.det(mp.matrix(natural_jacobian(card, member).tolist()))
            if determinant:
                sides[determinant > 0] = place(card, member)
    return tuple(sides.values()) if len(sides) == 2 else ()


def _wraps(card: Card, variable: Variable, member: Values) -> bool:
    domain, symbol = variable.domain, variable.symbol
    if domain.shape is not Shape.SCALAR or domain.structure is Structure.CIRCLE:
        return False
    turned = ({**member, symbol: member[symbol] + turn * mp.pi} for turn in (2, -2))
    return any(
        contains(domain, other[symbol], other)
        and agrees(natural_entries(card, other), natural_entries(card, member))
        for other in turned
    )
