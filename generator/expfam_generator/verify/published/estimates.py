"""Judge a printed MLE: its equations must hold at the derived estimate, for any sample."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra import tensors
from expfam_generator.algebra.tensors import DIMENSION, Average, Shape
from expfam_generator.card.cells import Cell
from expfam_generator.card.model import Card
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.card.scopes import symbols_of
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.errors import CardError
from expfam_generator.reference.evaluate import Number, evaluate_all
from expfam_generator.reference.points import (
    Point,
    contains,
    members,
    observations,
    sibling,
    stacked,
)
from expfam_generator.verify.inverse import solve
from expfam_generator.verify.model import CellVerdict, Counterexample, Verdict
from expfam_generator.verify.published.compare import find_difference
from expfam_generator.verify.published.formulas import evidence, inverse_content
from expfam_generator.verify.published.points import round_points, setting
from expfam_generator.verify.published.text import number_text

# Operations that are linear in each argument, and so commute with an average.
_LINEAR = (
    *(tensors.Total, tensors.Trace, tensors.Head, tensors.Last),
    *(tensors.MatVec, tensors.MatMul, tensors.Outer),
)
_SAMPLES = 4
# An estimate on the edge can be rounded into the domain. Its theta is then near 10**DIGITS, where
# that of a small sample of short decimals is nowhere near this.
_LARGEST_THETA = 1e15


def judge_estimate(cell: Cell, derivation: Derivation, simplifier: Simplifier) -> CellVerdict:
    """Try the equations on small samples, and then try to prove them."""
    card = derivation.card
    lefts, rights = [item.lhs for item in cell.formulas], [item.rhs for item in cell.formulas]

    def sides(point: Point) -> tuple[Sequence[Number], Sequence[Number]]:
        point = _fitted(derivation, point) or point
        if cell.single:
            point = point | {part: point[part][0] for part in symbols_of(card.data)}
        return evaluate_all(rights, point, lefts), evaluate_all(lefts, point)

    def usable(samples: Iterator[Point]) -> list[Point]:
        return list(islice(filter(None, (_fitted(derivation, s) for s in samples)), _SAMPLES))

    simple = usable(_round_samples(card, cell.single))
    uneven = usable(_uneven_samples(card, cell.single))
    if not simple and not uneven:
        size = "one observation" if cell.single else "the samples that were tried"
        raise CardError.at(card, cell.key, f"cannot be judged: there is no MLE for {size}")
    found = find_difference(sides, simple, uneven)
    if found is None:
        gaps = [left - right for left, right in zip(lefts, rights, strict=True)]
        gaps = [_at_estimate(gap, cell.single, derivation, simplifier) for gap in gaps]
        return CellVerdict(cell.source, cell.row, evidence(gaps, simplifier), cell.formulas)
    shown = symbols_of(card.data + setting(card))
    point = {symbol: number_text(found.point[symbol], 6) for symbol in shown}
    right = inverse_content(card, derivation.mle)
    example = Counterexample(point, *found.texts())
    return CellVerdict(cell.source, cell.row, Verdict.REFUTED, cell.formulas, right, example)


def _sample(family: Point, rows: Sequence[Point]) -> Point:
    return {**family, **stacked(rows), SAMPLE_SIZE: mp.mpf(len(rows))}


def _least_size(card: Card, family: Point) -> int:
    """Fewer observations than this can have a singular scatter matrix."""
    has_matrix = any(tensors.shape_of(block) is Shape.MATRIX for block in card.theta)
    return int(family[DIMENSION]) + 1 if has_matrix else 2


def _round_samples(card: Card, single: bool) -> Iterator[Point]:
    for family in round_points(setting(card), {}):
        rows = list(round_points(card.data, family))
        rows = [{part: row[part] for part in symbols_of(card.data)} for row in rows]
        size = 1 if single else _least_size(card, family)
        for start in range(min(2, len(rows) - size + 1)):
            yield _sample(family, rows[start : start + size])


def _uneven_samples(card: Card, single: bool) -> Iterator[Point]:
    for index, member in enumerate(members(card, 4 * _SAMPLES)):
        family = {symbol: member[symbol] for symbol in symbols_of(setting(card))}
        rows = observations(card, member, _least_size(card, family) + 1 + index)
        yield _sample(family, rows[-1:] if single else rows)


def _fitted(derivation: Derivation, sample: Point) -> Point | None:
    """The sample with its estimate; None unless that lies inside the domain.

    An estimate that is already there is refined to the ambient precision.
    """
    card = derivation.card
    start = sample if card.parameters[0].symbol in sample else sibling(card, sample)
    point = solve(card, derivation.mle, sample, start)
    if point is None:
        return None
    inside = all(contains(v.domain, point[v.symbol], point, interior=True) for v in card.parameters)
    theta = evaluate_all(derivation.source_to_natural, point)
    return point if inside and all(np.all(abs(block) < _LARGEST_THETA) for block in theta) else None


def _at_estimate(
    gap: sp.Expr, single: bool, derivation: Derivation, simplifier: Simplifier
) -> sp.Expr:
    """A formula in the estimate and the sample, rewritten in just one of the two."""
    card = derivation.card
    if single:
        estimates = zip(symbols_of(card.parameters), derivation.mle.values, strict=True)
        for symbol, value in reversed(list(estimates)):  # a value may use the estimates before it
            gap = gap.xreplace({symbol: value})
        return gap.replace(Average, lambda u: u).xreplace({SAMPLE_SIZE: 1})
    data = symbols_of(card.data)
    known = _known_averages(derivation, simplifier)
    return gap.replace(Average, lambda u: _averaged(simplifier.tidy(u), data).xreplace(known))


def _known_averages(derivation: Derivation, simplifier: Simplifier) -> Mapping[sp.Expr, sp.Expr]:
    """What the likelihood equations say: at the estimate, the average of t is eta."""
    data = symbols_of(derivation.card.data)
    known = {}
    for block, eta in zip(derivation.card.t, derivation.source_to_expectation, strict=True):
        shift, rest = _averaged(simplifier.tidy(block), data).as_independent(*data, as_Add=True)
        scale, average = rest.as_independent(*data, as_Add=False)
        if isinstance(average, Average):
            known[average] = (eta - shift) / scale
    return known


def _averaged(value: sp.Expr, data: Sequence[sp.Symbol]) -> sp.Expr:
    """Average(value), with the average taken as far inside as linearity allows."""
    varying = [argument for argument in value.args if argument.has(*data)]
    if not value.has(*data):
        return value
    if value.is_Pow and value.base.is_Add and value.exp == 2:
        value = sp.expand_multinomial(value, deep=False)
    if value.is_Add or (len(varying) == 1 and isinstance(value, (sp.Mul, *_LINEAR))):
        return value.func(*(_averaged(argument, data) for argument in value.args))
    return Average(value)
