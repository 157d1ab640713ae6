"""Judge the rows that print formulas: the density, KL, the conversions, F, G, t and k."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITY,
    Append,
    Head,
    Last,
    Shape,
    shape_of,
)
from expfam_generator.card.cells import Cell
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.published import CONSTANT, signature
from expfam_generator.derive.model import Derivation, Inverse
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.reference.evaluate import Number, evaluate_all
from expfam_generator.reference.points import Point
from expfam_generator.verify.model import CellVerdict, Content, Counterexample, Verdict
from expfam_generator.verify.published.compare import find_difference, has_value
from expfam_generator.verify.published.points import copies, round_points, setting, uneven_points
from expfam_generator.verify.published.text import number_text


def judge_formulas(cell: Cell, derivation: Derivation, simplifier: Simplifier) -> CellVerdict:
    """Look for a counterexample, and only then for a proof.

    In that order, since algebra alone would accept log(-u) for log(u) and a constant.
    """
    printed, right = _claims(cell, derivation)
    has_constant = printed[0].has(CONSTANT)
    printed = [formula.xreplace({CONSTANT: sp.S.Zero}) for formula in printed]
    row = _Row(cell.row, derivation, printed, right)
    example = row.changing_gap() if has_constant else row.gap()
    if example is not None:
        content = _right(cell.row, derivation)
        return CellVerdict(cell.source, cell.row, Verdict.REFUTED, cell.formulas, content, example)
    printed, right = ([f.xreplace(derivation.at_source) for f in side] for side in (printed, right))
    if has_constant:
        constant = _constant(right[0] - printed[0], row.free, simplifier)
        verdict = Verdict.UP_TO_CONSTANT
        return CellVerdict(cell.source, cell.row, verdict, cell.formulas, constant=constant)
    if cell.row == "pdf":
        # The density has been seen to be positive, and its logarithm is a sum.
        gaps = [sp.log(printed[0]) - derivation.log_density]
    else:
        gaps = [a - b for a, b in zip(printed, right, strict=True)]
    return CellVerdict(cell.source, cell.row, evidence(gaps, simplifier), cell.formulas)


def evidence(gaps: Sequence[sp.Expr], simplifier: Simplifier) -> Verdict:
    """`proved` if every gap is shown to be zero; they are known to be so at the points tried."""

    def vanishes(gap: sp.Expr) -> bool:
        if gap.has(Append) and shape_of(gap) is Shape.VECTOR:
            return simplifier.is_zero(Head(gap)) and simplifier.is_zero(Last(gap))
        return simplifier.is_zero(gap)

    return Verdict.PROVED if all(map(vanishes, gaps)) else Verdict.CHECKED


def _claims(cell: Cell, derivation: Derivation) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The printed formulas, and what each should equal. An equation's left side is the right."""
    if isinstance(cell.formulas[0], sp.Eq):
        return [item.rhs for item in cell.formulas], [item.lhs for item in cell.formulas]
    outputs = signature(derivation.card, cell.row)[1]
    return list(cell.formulas), list(outputs or _derived(cell.row, derivation))


def _derived(row: str, derivation: Derivation) -> tuple[sp.Expr, ...]:
    card = derivation.card
    return {
        "pdf": (sp.exp(derivation.log_density, evaluate=False),),
        "kl": (derivation.kl,),
        "source_to_natural": derivation.source_to_natural,
        "source_to_expectation": derivation.source_to_expectation,
        "F": (card.F,),
        "grad_F": derivation.grad_F,
        "G": (derivation.G,),
        "grad_G": derivation.grad_G,
        "t": card.t,
        "k": (card.k,),
    }[row]


def _right(row: str, derivation: Derivation) -> Content:
    """What the row should say, with the equations of any parameter that has no closed form."""
    if row in ("natural_to_source", "expectation_to_source"):
        return inverse_content(derivation.card, getattr(derivation, row))
    implicit = derivation.expectation_to_source.equations if row in ("G", "grad_G") else ()
    return (*_derived(row, derivation), *(sp.Eq(*sides, evaluate=False) for sides in implicit))


def inverse_content(card: Card, inverse: Inverse) -> Content:
    """An equation for each source parameter."""
    pairs = zip((item.symbol for item in card.parameters), inverse.values, strict=True)
    closed = [(symbol, value) for symbol, value in pairs if symbol != value]
    return tuple(sp.Eq(*sides, evaluate=False) for sides in (*closed, *inverse.equations))


class _Row:
    """Both sides of one row, as functions of a point in the source parameters and the data."""

    def __init__(
        self, row: str, derivation: Derivation, printed: list[sp.Expr], right: list[sp.Expr]
    ) -> None:
        self.card = card = derivation.card
        self.free: tuple[Variable, ...] = {
            "pdf": card.parameters + card.data,
            "kl": copies(card, "p") + copies(card, "q"),
            "t": card.data,
            "k": card.data,
        }.get(row, card.parameters)
        self._setting = setting(card)
        self._inputs = signature(card, row)[0]
        self._blocks = derivation.at_source if self.free == card.parameters else {}
        self._printed, self._right = printed, right

    def _completed(self, point: Point) -> Point:
        values = evaluate_all(list(self._blocks.values()), point, like=list(self._blocks))
        return point | dict(zip(self._blocks, values, strict=True))

    def _sides(self, point: Point) -> tuple[Sequence[Number], Sequence[Number]]:
        point = self._completed(point)
        return evaluate_all(self._printed, point, self._right), evaluate_all(self._right, point)

    def _points(self) -> tuple[Iterator[Point], Iterator[Point]]:
        variables = self._setting + self.free
        return round_points(variables, {}), uneven_points(self.card, variables)

    def _described(self, point: Point) -> dict[sp.Symbol, str]:
        point = self._completed(point)
        shown = (*self._inputs, *(item.symbol for item in self._setting))
        return {symbol: number_text(point[symbol], 6) for symbol in shown}

    def gap(self) -> Counterexample | None:
        """A point at which the two sides differ."""
        found = find_difference(self._sides, *self._points())
        return Counterexample(self._described(found.point), *found.texts()) if found else None

    def _origin(self, point: Point) -> Point:
        """The simplest point of the same family at which the printed formula has a value."""
        family = {item.symbol: point[item.symbol] for item in self._setting}
        options = round_points(self.free, family, count=4)
        return next((start for start in options if has_value(self._sides(start)[0])), point)

    def _changes(self, point: Point) -> tuple[Sequence[Number], Sequence[Number]]:
        (printed,), (right,) = self._sides(point)
        (printed_before,), (right_before,) = self._sides(self._origin(point))
        return [printed - printed_before], [right - right_before]

    def changing_gap(self) -> Counterexample | None:
        """Two points between which the sides change by different amounts, or one with no value."""
        found = find_difference(self._changes, *self._points())
        if found is None:
            return None
        end = self._described(found.point)
        if not has_value(found.printed):
            return Counterexample(end, *map(number_text, self._sides(found.point)))
        start = self._described(self._origin(found.point))
        path = {s: end[s] if start[s] == end[s] else f"{start[s]} to {end[s]}" for s in end}
        printed, right = found.texts()
        return Counterexample(path, f"a change of {printed}", f"a change of {right}")


def _constant(gap: sp.Expr, variables: Sequence[Variable], simplifier: Simplifier) -> sp.Expr:
    """The value of a gap that is constant: by cancellation, or else at one exact point."""
    gap = simplifier.tidy(gap)
    for variable in reversed(variables):  # a bound may use the variables before it
        gap = gap.xreplace({variable.symbol: _inner_point(variable.domain)})
    return polish(simplifier.tidy(gap))


def _inner_point(domain: Domain) -> sp.Expr:
    """An exact point of a domain. For a vector it is the value of every entry."""
    lower, upper = domain.lower, domain.upper
    if domain.shape is Shape.MATRIX:
        return IDENTITY
    if domain.structure is Structure.SIMPLEX:
        return domain.total / DIMENSION
    if domain.structure is Structure.SPHERE:
        return 1 / sp.sqrt(DIMENSION)
    if lower == -sp.oo:
        return sp.S.Zero if upper == sp.oo else upper - 1
    if domain.integer:
        return lower
    return lower + 1 if upper == sp.oo else (lower + upper) / 2
