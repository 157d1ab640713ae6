"""Test points, picked from the declared domains. They are the same on every run and machine.

Ordinary points are short decimals well inside a domain, and never a value such as 0, 1 or 1/2 at
which a wrong formula is apt to be right.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, ROWS, Shape, Total
from expfam_generator.card.model import Card, Variable
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.matrices import is_positive_definite

Point = dict[sp.Symbol, Number]

# Points are built with more digits than any caller uses, so that a simplex adds up to 1 and a
# direction has length 1 at the caller's precision.
_DIGITS = 80
# Dependent bounds can leave an interval empty; this many tries are made for each point.
_TRIES = 50
_TENTHS = [n for n in range(6, 40) if n % 5]
_HUNDREDTHS = [n for n in range(13, 88) if n % 5 and abs(n - 50) > 4]


#: Distances (near, far) of a pushed value from a finite end, or from 0 if there is none.
Reach = tuple[str, str]
WIDE: Reach = ("0.07", "11")
EXTREME: Reach = ("0.001", "90")


@dataclass(frozen=True)
class _Push:
    """A value near the lower (side -1) or upper end of its domain, in place of an ordinary one."""

    side: int
    reach: Reach


def lengths(shape: Shape, values: Values) -> tuple[int, ...]:
    """The length of each axis."""
    return tuple(int(values[a] if a.is_Symbol else evaluate(a, values)) for a in shape.axes)


def is_square(value: Number) -> bool:
    """Whether a value is a symmetric matrix. At no test point is a rectangular one square."""
    return np.ndim(value) == 2 and len(set(np.shape(value))) == 1


def _pick(random: Random, options: Sequence[int]) -> int:
    # Only `random()` is promised to give the same stream in every version of Python.
    return options[int(random.random() * len(options))]


def _entry(lower: Number, upper: Number, integer: bool, random: Random) -> Number:
    if integer:
        if mp.isinf(lower) and mp.isinf(upper):
            return mp.mpf(_pick(random, (-4, -3, -2, 2, 3, 5)))
        steps = _pick(random, range(2, 8))
        if mp.isinf(lower):
            return mp.floor(upper) - steps
        room = mp.floor(upper) - mp.ceil(lower) + 1
        return mp.ceil(lower) + (steps % room if 0 < room < mp.inf else steps)
    if mp.isfinite(lower) and mp.isfinite(upper):
        return lower + (upper - lower) * _pick(random, _HUNDREDTHS) / 100
    size = mp.mpf(_pick(random, _TENTHS)) / 10
    if mp.isfinite(lower):
        return lower + size
    if mp.isfinite(upper):
        return upper - size
    return (size - mp.mpf(4) / 100) * _pick(random, (-1, 1)) / 2


def _pushed(lower: Number, upper: Number, integer: bool, random: Random, push: _Push) -> Number:
    near, far = (mp.mpf(distance) * _pick(random, range(101, 125)) / 100 for distance in push.reach)
    if integer:
        near, far = mp.floor(near), mp.ceil(far)
    end, other = (lower, upper)[:: -push.side]
    if mp.isinf(end):
        return (other if mp.isfinite(other) else 0) + push.side * far
    return end - push.side * near * (1 if integer or mp.isinf(other) else upper - lower)


def _value(domain: Domain, values: Values, random: Random, push: _Push | None) -> Number:
    def entry(lower: Number, upper: Number) -> Number:
        if push is None or domain.structure is Structure.SPHERE:
            return _entry(lower, upper, domain.integer, random)
        return _pushed(lower, upper, domain.integer, random, push)

    lower, upper, total = evaluate_all((domain.lower, domain.upper, domain.total), values)
    if domain.shape is Shape.SCALAR:
        return entry(lower, upper)
    if domain.shape is Shape.RECTANGLE:
        row = replace(domain, shape=Shape.VECTOR)
        return np.array([_value(row, values, random, push) for _ in range(int(values[ROWS]))])
    length = int(evaluate(domain.shape.length, values))
    if domain.shape.is_square:
        matrix = np.full((length, length), mp.zero)
        for i, j in itertools.combinations(range(length), 2):
            matrix[i, j] = matrix[j, i] = mp.mpf(_pick(random, (-7, -4, -3, 2, 3, 6))) / 10
        for i in range(length):  # a dominant diagonal makes it definite
            matrix[i, i] = sum(abs(matrix[i])) + mp.mpf(_pick(random, _TENTHS[:12])) / 10
        if domain.structure is Structure.CORRELATION:
            roots = PRECISE.functions["sqrt"](np.diagonal(matrix))
            return matrix / np.outer(roots, roots)
        if domain.structure is Structure.SYMMETRIC:
            matrix[0, 0] *= -1
        return matrix if push is None else matrix * mp.mpf(push.reach[push.side > 0])
    if domain.structure in (Structure.SIMPLEX, Structure.CORNER):
        # A corner is a simplex without its last entry.
        kept, length = length, length + (domain.structure is Structure.CORNER)
        if domain.integer and upper < total:  # Each unit takes one of the places under the cap.
            places = sorted(range(length * int(upper)), key=lambda _: random.random())
            taken = np.array(places[: int(total)], int) % length
            return PRECISE.convert(np.bincount(taken, minlength=length))
        if domain.integer:
            cuts = sorted(_pick(random, range(int(total) + 1)) for _ in range(length - 1))
            return PRECISE.convert(np.diff([0, *cuts, int(total)]))[:kept]
        shares = [_pick(random, _TENTHS) for _ in range(length)]
        head = [mp.mpf(100 * share // sum(shares)) / 100 for share in shares[:-1]]
        if push is not None:
            head = [share * mp.mpf(push.reach[0]) for share in head]
        return np.array([*head, 1 - sum(head)][:: push.side if push else 1])[:kept] * total
    bounds = zip(np.broadcast_to(lower, length), np.broadcast_to(upper, length), strict=True)
    vector = np.array([entry(*pair) for pair in bounds])
    return vector / mp.norm(vector) if domain.structure is Structure.SPHERE else vector


def contains(domain: Domain, value: Number, values: Values, *, interior: bool = False) -> bool:
    """Whether a value lies in a domain, whose bounds may use `values`.

    With `interior`, a closed bound of a continuous domain counts as open.
    """
    value = PRECISE.convert(value)
    if np.ndim(value) != domain.shape.rank or not all(map(mp.isfinite, np.ravel(value))):
        return False
    if domain.shape is Shape.RECTANGLE:
        row = replace(domain, shape=Shape.VECTOR)
        return all(contains(row, entries, values, interior=interior) for entries in value)
    slack = max(1024 * mp.eps, mp.mpf(10) ** (5 - _DIGITS))  # the rounding of a short sum
    if domain.structure is Structure.CIRCLE:
        return True
    if domain.structure is Structure.SPHERE:
        return bool(abs(mp.norm(value) - 1) <= slack)
    if domain.structure is Structure.CORRELATION and abs(np.diagonal(value) - 1).max() > slack:
        return False
    if domain.structure in (Structure.POSITIVE_DEFINITE, Structure.CORRELATION):
        symmetric = abs(value - value.T).max() <= slack * abs(value).max()
        return bool(symmetric) and is_positive_definite(value)
    lower, upper, total = evaluate_all((domain.lower, domain.upper, domain.total), values)
    if domain.structure is Structure.SIMPLEX and abs(value.sum() - total) > slack * abs(total):
        return False
    if domain.integer and not all(map(mp.isint, np.ravel(value))):
        return False
    may_touch = domain.integer or not interior
    above = np.greater_equal if domain.lower_closed and may_touch else np.greater
    below = np.less_equal if domain.upper_closed and may_touch else np.less
    with np.errstate(all="ignore"):
        if domain.structure is Structure.CORNER and not below(value.sum(), total):
            return False
        return bool(np.all(above(value, lower)) and np.all(below(value, upper)))


def satisfies(conditions: Sequence[Condition], values: Values) -> bool:
    """Whether every condition holds. One that is NaN does not."""
    margins = evaluate_all([condition.margin for condition in conditions], values)
    return all(
        is_positive_definite(margin)
        if is_square(margin)
        else all(entry > 0 for entry in np.ravel(margin))
        for margin in margins
    )


def _fill(
    variables: Sequence[Variable],
    given: Values,
    seed: str,
    choices: Mapping[sp.Symbol, _Push | sp.Expr] | None = None,
) -> Point | None:
    """`given`, with a value inside its domain for each variable; None if none is found."""
    random = Random(seed)
    with mp.workdps(_DIGITS):
        for _ in range(_TRIES):
            point = dict(given)
            for variable in variables:
                choice = (choices or {}).get(variable.symbol)
                if choice is None or isinstance(choice, _Push):
                    value = _value(variable.domain, point, random, choice)
                else:
                    value = evaluate(choice, point)
                if not contains(variable.domain, value, point, interior=True):
                    break
                point[variable.symbol] = value
            else:
                return point
    return None


def dimensions(card: Card) -> tuple[int, ...]:
    """The dimensions at which a tensor card is tried. A simplex or a sphere needs d > 1."""
    if card.dimension is not None:
        return (card.dimension,)
    domains = [variable.domain for variable in card.data + card.variables]
    kinds = (Structure.SIMPLEX, Structure.SPHERE, Structure.CORRELATION)
    curved = any(domain.structure in kinds for domain in domains)
    short = any(domain.shape is Shape.SHORT for domain in domains)
    if curved or short:
        return (3, 2, 4)
    # At d = 1 a sum over the entries is the entry, so that two blocks of t may be the same.
    alone = [block.replace(Total, lambda entries, _: entries) for block in card.t]
    return (2, 3, 1) if len(set(alone)) == len(alone) else (2, 3)


def _member(
    card: Card,
    index: int,
    dimension: int | None = None,
    choices: Mapping[sp.Symbol, _Push | sp.Expr] | None = None,
) -> Point | None:
    """One member with a support that is not empty, or None if this index gives none."""
    given = {}
    if card.has_dimension:
        given[DIMENSION] = dimension or dimensions(card)[index % len(dimensions(card))]
    if card.has_rows:
        given[ROWS] = 3 if given[DIMENSION] == 2 else 2
    point = _fill(card.fixed + card.parameters, given, f"member {index}", choices)
    return point if point is not None and _fill(card.data, point, "support") else None


def _candidates(card: Card, count: int) -> Iterator[Point | None]:
    listed = [v for v in card.variables if v.typical and v.domain.shape is Shape.SCALAR]
    for index in range(count + _TRIES):
        yield _member(card, index)
        if any(0 <= index - 2 < len(variable.typical) for variable in listed):
            typical = {v.symbol: v.typical[(index - 2) % len(v.typical)] for v in listed}
            yield _member(card, index, choices=typical)


def members(card: Card, count: int) -> list[Point]:
    """Members inside the domain: values of the parameters, the fixed ones and the dimension.

    After the first three, the card's typical members alternate with ordinary ones. The list is
    short only if the domains leave no room.
    """
    return list(itertools.islice(filter(None, _candidates(card, count)), count))


def examples(card: Card) -> Iterator[Point]:
    """Members with an observation each, in numbers that are short to print; a typical one first."""
    sizes = {DIMENSION: dimensions(card)[0]} if card.has_dimension else {}
    sizes |= {ROWS: 3 if sizes[DIMENSION] == 2 else 2} if card.has_rows else {}
    given, rest = dict(sizes), []
    for variable in card.fixed + card.parameters + card.data:
        shape, structure = lengths(variable.domain.shape, sizes), variable.domain.structure
        if structure is Structure.SPHERE and shape[-1] > 1:
            given[variable.symbol] = np.broadcast_to([0.6, 0.8, *[0] * (shape[-1] - 2)], shape)
        elif structure is Structure.CORRELATION:
            given[variable.symbol] = (1 + np.eye(shape[-1])) / 2
        else:
            rest.append(variable)
    typical = {v.symbol: v.typical[1 % len(v.typical)] for v in rest if v.typical}
    for index in range(_TRIES):
        if point := _fill(rest, given, f"example {index}", None if index else typical):
            yield point


def spread_members(card: Card, reach: Reach, dimension: int | None = None) -> list[Point]:
    """Members at the corners of the declared domain: all of them, or 16 if there are more."""
    corners = list(itertools.product((-1, 1), repeat=min(len(card.variables), 4)))
    found = []
    for index, sides in enumerate(corners):
        pairs = zip(card.variables, itertools.cycle(sides))
        choices = {variable.symbol: _Push(side, reach) for variable, side in pairs}
        found.append(_member(card, index, dimension, choices))
    return list(filter(None, found))


def mild_members(card: Card, count: int, dimension: int | None = None) -> list[Point]:
    """Members for cubature, which is most accurate when little mass is near the support's edge.

    A parameter on a half-line is far from its end, except in the last member.
    """
    choices = {
        variable.symbol: _Push(1 if variable.domain.upper == sp.oo else -1, ("1", "7"))
        for variable in card.parameters
        if (variable.domain.upper == sp.oo) != (variable.domain.lower == -sp.oo)
        and variable.domain.structure is Structure.BOX
    }
    found = (_member(card, index, dimension, choices) for index in range(_TRIES))
    plain = (_member(card, index, dimension) for index in range(_TRIES))
    return [
        *itertools.islice(filter(None, found), count - 1),
        *itertools.islice(filter(None, plain), 1),
    ]


def with_natural(card: Card, member: Values) -> Point:
    """A member, with the value of each block of theta added."""
    blocks = evaluate_all(tuple(card.natural.values()), member, like=card.theta)
    return {**member, **dict(zip(card.theta, blocks, strict=True))}


def sibling(card: Card, of: Values, index: int = 0) -> Point:
    """Another member with the same dimension and fixed parameters."""
    return _fill(card.parameters, of, f"sibling {index}") or dict(of)


def observations(card: Card, member: Values, count: int) -> list[Point]:
    """Points inside a member's support, each with a value for every part of the data."""
    points = (_fill(card.data, member, f"observation {index}") for index in range(count))
    found = [{part.symbol: p[part.symbol] for part in card.data} for p in points if p is not None]
    data = card.data[0]
    # Chance would hit no atom, so each stands in for one or two of the points.
    for place, atom in zip(range(1, len(found), 2), 2 * data.domain.atoms, strict=False):
        if contains(data.domain, value := evaluate(atom, member), member):
            found[place] = {data.symbol: value}
    return found


def spread_observations(card: Card, member: Values) -> list[Point]:
    """Points of the support at all scales, from next to its ends to far out."""
    reaches = (EXTREME, WIDE, ("0.2", "35"), ("1", "5"), ("2", "20"), ("0.01", "300"))
    found = []
    for index, (reach, side) in enumerate(itertools.product(reaches, (-1, 1))):
        choices = {part.symbol: _Push(side, reach) for part in card.data}
        found.append(_fill(card.data, member, f"spread {index}", choices))
    return [{part.symbol: p[part.symbol] for part in card.data} for p in filter(None, found)]


def stacked(points: Sequence[Values]) -> Point:
    """Several points as one, with each value stacked along a new first axis."""
    return {symbol: np.array([point[symbol] for point in points]) for symbol in points[0]}
