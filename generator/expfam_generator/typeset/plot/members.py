"""Which members are drawn, and how the legend names them."""

from collections.abc import Sequence

import numpy as np
from mpmath import mp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import DIMENSION, Shape
from expfam_generator.card.model import Card, Variable
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import Number, Values, evaluate
from expfam_generator.typeset.plot.canvas import numeral
from expfam_generator.typeset.plot.charts import Chart

# Where a card gives no typical values: round numbers that keep three members apart. A row is one
# member, and a vector takes as many entries as it needs.
_ANYWHERE = ((-6, 0, 0), (0, -1, 1), (6, 1, -1))
_FROM_A_BOUND = ((2, 2, 8), (6, 2, 2), (2, 6, 2))
_SCALAR_FROM_A_BOUND = (1, 2, 4)
_TENTHS_BETWEEN = (2, 5, 7)
_DIRECTION_TENTHS = ((10, 0, 0), (0, 10, 0), (-6, -8, 0))
_SHARE_TENTHS = {2: ((2, 8), (5, 5), (7, 3)), 3: ((2, 3, 5), (6, 2, 2), (1, 7, 2))}
_MATRIX_TENTHS = ((10, 6, 10), (20, -5, 5), (5, 0, 15))  # the entries 11, 12 and 22
_FIXED_COUNT = 10


def plotted(card: Card, chart: Chart) -> list[Values]:
    """Up to three distinct members: the card's typical ones, or round values in its domains."""
    count = min(3, max(len(variable.typical) for variable in card.parameters) or 3)
    found = [m for index in range(count) if (m := _round_member(card, index, chart.dimension))]
    if not found and not card.has_dimension:
        found = list(points.members(card, count))
    return list({str([*map(_shown, member.values())]): member for member in found}.values())


def _round_member(card: Card, index: int, dimension: int | None) -> Values | None:
    member = {} if dimension is None else {DIMENSION: mp.mpf(dimension)}
    for variable in card.fixed + card.parameters:
        if variable.typical and variable.domain.shape is Shape.SCALAR:
            value = evaluate(variable.typical[index % len(variable.typical)], member)
        elif variable in card.fixed and variable.domain.integer:
            value = mp.mpf(_FIXED_COUNT)
        else:
            # Each parameter starts elsewhere in the list, so that no two are always equal.
            turn = 1 if variable in card.fixed else index + _place_among_alike(variable, card)
            value = _round_value(variable, turn % 3, member)
        if not points.contains(variable.domain, value, member):
            return None
        member[variable.symbol] = value
    return member


def _place_among_alike(variable: Variable, card: Card) -> int:
    return [other for other in card.parameters if other.domain == variable.domain].index(variable)


def _round_value(variable: Variable, index: int, member: Values) -> Number:
    domain = variable.domain
    length = int(evaluate(domain.shape.length, member)) if domain.shape.rank else 1
    tenth = mp.one / 10
    if domain.shape is Shape.MATRIX:
        first, off, second = _MATRIX_TENTHS[index]
        rows = [[first, off, 0], [off, second, 0], [0, 0, 10]]
        return np.array(rows)[:length, :length] * tenth
    if domain.structure is Structure.SPHERE:
        return np.array(_DIRECTION_TENTHS[index][:length]) * tenth
    if domain.structure is Structure.SIMPLEX:
        shares = _SHARE_TENTHS[length][index] if length > 1 else (10,)
        return np.array(shares) * tenth * evaluate(domain.total, member)
    if domain.structure is Structure.CORNER:
        shares = _SHARE_TENTHS[length + 1][index][:length] if length < 3 else (1, 2, 3)
        return np.array(shares) * tenth * evaluate(domain.total, member)
    lower, upper = (np.ravel(evaluate(end, member))[0] for end in (domain.lower, domain.upper))
    distances = _FROM_A_BOUND[index] if domain.shape.rank else _SCALAR_FROM_A_BOUND[index:]
    if mp.isfinite(lower) and mp.isfinite(upper):
        entries = [lower + (upper - lower) * _TENTHS_BETWEEN[index] * tenth] * length
    elif mp.isfinite(lower):
        entries = [lower + distance for distance in distances]
    elif mp.isfinite(upper):
        entries = [upper - distance for distance in distances]
    else:
        entries = [mp.mpf(entry) / (1 if length > 1 else 6) for entry in _ANYWHERE[index]]
    return np.array(entries[:length]) if domain.shape.rank else entries[0]


def _shown(value: Number) -> str:
    if np.size(value) == 1:
        return numeral(np.asarray(value, dtype=object).item(), 3)
    separator = r";\," if np.ndim(value) == 2 else ","
    return f"({separator.join(_shown(row).strip('()') for row in value)})"


def legend(card: Card, members: Sequence[Values]) -> tuple[list[str], str]:
    """What sets each member apart, and the fixed values that they share."""
    shared = [f"d = {_shown(members[0][DIMENSION])}"] if card.has_dimension else []
    entries: list[list[str]] = [[] for _ in members]
    for variable in card.variables:
        texts = [f"{variable.latex} = {_shown(member[variable.symbol])}" for member in members]
        if variable in card.fixed and len(set(texts)) == 1:
            shared.append(texts[0])
        else:
            for entry, text in zip(entries, texts, strict=True):
                entry.append(text)
    return [r",\; ".join(entry) for entry in entries], r",\; ".join(shared)
