"""Where a printed cell is tried.

Round points come first, simplest first, because a counterexample should be easy to redo by hand.
Uneven points follow, because a wrong formula is apt to be right at round ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, Shape, tagged
from expfam_generator.card.model import Card, Variable
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.points import Point, contains, members, observations, sibling

#: Formulas are evaluated with this many digits, and count as equal if half of them agree.
DIGITS = 50

_ROUND = ("1", "2", "1/4", "3/4", "1/2", "0", "-1", "3", "-2", "5", "1/10", "9/10")
_FAR = ("137", "0.013", "0.987", "-23.7", "-0.013")
# Each pattern is padded with its last entry to the length that is needed.
_VECTORS = ((0,), (1,), (1, 0), (0, 1), (1, 2), (2, 1), (1, 3), (1, 1, 2), (-1, 2), (3, 4, 0))
# The diagonal, and the entry next to it.
_MATRICES = (((1,), 0), ((2,), 0), ((1, 2), 0), ((2,), 1))
_DIMENSION = Variable(DIMENSION, Domain(lower=sp.S.One, upper=sp.Integer(4), integer=True), "d")
# Enough for each of two or three variables to take several values, and for one to take them all.
_ROUND_POINTS = 36
_UNEVEN_POINTS = 8


def numbers(*texts: str) -> list[Number]:
    """Decimals and fractions, at the ambient precision."""
    return [mp.mpf(ratio.numerator) / ratio.denominator for ratio in map(Fraction, texts)]


def _padded(pattern: Sequence[int], length: int) -> Number:
    return np.array([mp.mpf(pattern[min(i, len(pattern) - 1)]) for i in range(length)])


def _options(domain: Domain, given: Values) -> list[Number]:
    """Round values inside a domain."""
    lower, upper, total = evaluate_all((domain.lower, domain.upper, domain.total), given)
    if domain.shape is Shape.SCALAR:
        near_ends = (lower + 1, lower + 2, upper - 1, upper - 2, (lower + upper) / 2)
        options = [*numbers(*_ROUND), *near_ends]
    elif domain.shape is Shape.MATRIX:
        size = int(given[DIMENSION])
        beside = np.eye(size, k=1, dtype=int) + np.eye(size, k=-1, dtype=int)
        options = [np.diag(_padded(main, size)) + mp.mpf(c) * beside for main, c in _MATRICES]
    else:
        length = int(evaluate(domain.shape.length, given))
        options = [_padded(pattern, length) for pattern in _VECTORS]
        if domain.structure is Structure.SIMPLEX:
            options = [total * vector / sum(vector) for vector in options if sum(vector)]
        elif domain.structure is Structure.SPHERE:
            options = [vector / mp.norm(vector) for vector in options if any(vector)]
    distinct = {str(option): option for option in options}
    return [value for value in distinct.values() if contains(domain, value, given, interior=True)]


def _ranked(variables: Sequence[Variable], given: Values, rank: int) -> Iterator[Point]:
    """The points whose places in the lists of options add up to `rank`."""
    first, *rest = variables
    options = numbers("2", "3") if first is _DIMENSION else _options(first.domain, given)
    for place, value in enumerate(options[: rank + 1]):
        point = {**given, first.symbol: value}
        if rest:
            yield from _ranked(rest, point, rank - place)
        elif place == rank:
            yield point


def round_points(
    variables: Sequence[Variable], given: Values, count: int = _ROUND_POINTS
) -> Iterator[Point]:
    """`given`, with a round value for each variable, simplest first."""
    if not variables:
        return iter([dict(given)])
    points = (point for rank in range(len(_ROUND)) for point in _ranked(variables, given, rank))
    return islice(points, count)


def setting(card: Card) -> tuple[Variable, ...]:
    """What picks the family: the dimension, if there is one, and the fixed parameters."""
    if card.dimension is not None:
        pinned = sp.Integer(card.dimension)
        domain = Domain(Shape.SCALAR, pinned, pinned, True, True, integer=True)
        return (Variable(DIMENSION, domain, "d", (pinned,)), *card.fixed)
    return (_DIMENSION,) * card.has_dimension + card.fixed


def copies(card: Card, tag: str) -> tuple[Variable, ...]:
    """The source parameters of member p or q."""
    names = {item.symbol: tagged(item.symbol, tag) for item in card.parameters}

    def copy(item: Variable) -> Variable:
        lower, upper = item.domain.lower.xreplace(names), item.domain.upper.xreplace(names)
        domain = replace(item.domain, lower=lower, upper=upper)
        return replace(item, symbol=names[item.symbol], domain=domain)

    return tuple(map(copy, card.parameters))


def uneven_points(card: Card, variables: Sequence[Variable]) -> Iterator[Point]:
    """Ordinary points, then the first of them with one scalar at a time moved far out."""
    points = []
    # The card's typical values are round, so they are left out.
    bare = [tuple(replace(v, typical=()) for v in group) for group in (card.parameters, card.fixed)]
    card = replace(card, parameters=bare[0], fixed=bare[1])
    for index, p in enumerate(members(card, _UNEVEN_POINTS)):
        point = {**p, **observations(card, p, index + 1)[-1]}
        for tag, values in zip("pq", (p, sibling(card, p, index)), strict=True):
            point |= {tagged(item.symbol, tag): values[item.symbol] for item in card.parameters}
        points.append({item.symbol: point[item.symbol] for item in variables})
    yield from points
    movable = [v for v in variables if v.domain.shape is Shape.SCALAR and v.symbol != DIMENSION]
    for variable in movable:
        for value in numbers(*_FAR):
            point = {**points[0], variable.symbol: value}
            if all(contains(v.domain, point[v.symbol], point, interior=True) for v in variables):
                yield point
