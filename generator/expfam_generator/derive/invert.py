"""Invert a map between parameters: in closed form where possible, else down to a small root."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.rational import factored, length
from expfam_generator.algebra.special import Special
from expfam_generator.algebra.tensors import (
    Append,
    Head,
    Last,
    Operation,
    Shape,
    Total,
    norm,
    shape_of,
    symbol,
    total,
)
from expfam_generator.card.model import Variable
from expfam_generator.derive.isolate import Equation, isolate, isolate_with_margins
from expfam_generator.derive.model import Inverse
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier

_BELOW = symbol("@below")


@dataclass(frozen=True)
class _Step:
    """One variable's value, the equations that it used up, and any that it leaves instead."""

    variable: Variable
    value: sp.Expr
    used: tuple[Equation, ...]
    left_over: tuple[Equation, ...] = ()
    margins: tuple[sp.Expr, ...] = ()


def invert(
    equations: Sequence[Equation], variables: Sequence[Variable], simplifier: Simplifier
) -> Inverse:
    """Solve formula(variables) = coordinate: through a shared denominator, if that closes it."""
    if (below := _shared_denominator([left for left, _ in equations])) is not None:
        system = [(left.xreplace({1 / below: 1 / _BELOW}), right) for left, right in equations]
        system.append((below / _BELOW, sp.S.One))
        found = _eliminate(system, [*variables, Variable(_BELOW, Domain(), "")], simplifier)
        if not found.unknowns:
            return replace(found, values=found.values[:-1])
    return _eliminate(equations, variables, simplifier)


def at_source(
    formula: sp.Expr, natural: Mapping[sp.Symbol, sp.Expr], simplifier: Simplifier
) -> sp.Expr:
    """A formula of theta in the source parameters, with any shared denominator kept short."""
    below = _shared_denominator(list(natural.values()))
    if below is None:
        return simplifier.tidy(formula.xreplace(natural))
    held = {block: value.xreplace({1 / below: 1 / _BELOW}) for block, value in natural.items()}
    short = factored(formula.xreplace(held))
    return simplifier.tidy(factored(short.xreplace({_BELOW: below})))


def _shared_denominator(formulas: Sequence[sp.Expr]) -> sp.Expr | None:
    """A sum in three or more scalars, such as a determinant, that divides as many formulas."""
    powers = [{p.base for p in formula.atoms(sp.Pow) if p.exp == -1} for formula in formulas]
    for below in sp.ordered(set().union(*powers)):
        tied = len(below.free_symbols)
        if tied > 2 and sum(below in own for own in powers) >= tied and not below.has(Operation):
            return below
    return None


def _eliminate(
    equations: Sequence[Equation], variables: Sequence[Variable], simplifier: Simplifier
) -> Inverse:
    """Solve for one variable at a time."""
    pending, unknown = list(equations), list(variables)
    values = [variable.symbol for variable in variables]
    coordinates = [right for _, right in equations]
    margins: list[sp.Expr] = []
    while steps := [s for variable in unknown for s in _steps(variable, pending, simplifier)]:
        symbols = [variable.symbol for variable in unknown]
        step = min(steps, key=lambda s: _cost(s, pending, symbols))
        solved = {step.variable.symbol: step.value}
        unknown.remove(step.variable)
        pending = [*(e for e in pending if e not in step.used), *step.left_over]
        pending = [
            (simplifier.tidy(left.xreplace(solved)) if left.has(*solved) else left, right)
            for left, right in pending
        ]
        values = [value.xreplace(solved) for value in values]
        margins = [margin.xreplace(solved) for margin in (*margins, *step.margins)]
    return Inverse(
        values=tuple(polish(simplifier.tidy(value)) for value in values),
        unknowns=tuple(variable.symbol for variable in unknown),
        equations=tuple(
            _arranged(*equation, unknown, coordinates, simplifier) for equation in pending
        ),
        margins=tuple(map(simplifier.tidy, margins)),
    )


def _arranged(
    left: sp.Expr,
    right: sp.Expr,
    unknown: Sequence[Variable],
    coordinates: Sequence[sp.Expr],
    simplifier: Simplifier,
) -> Equation:
    """An equation with the unknowns on the left, and all that is known on the right."""
    symbols = [variable.symbol for variable in unknown]
    known, rest = left.as_independent(*symbols, as_Add=True)
    # Eliminating a variable can leave a factor, such as the share of the data that is not an atom.
    scale, core = factored(rest).as_independent(*symbols, as_Add=False)
    if scale.has(*coordinates) and shape_of(left) is Shape.SCALAR:
        number, scale = scale.as_independent(*scale.free_symbols, as_Add=False)
        return polish(simplifier.tidy(number * core)), polish((right - known) / scale)
    return polish(rest), polish(right - known)


def _cost(
    step: _Step, equations: Sequence[Equation], unknowns: Sequence[sp.Symbol]
) -> tuple[bool, int, int]:
    """Prefer variables outside special functions, then the simplest equations."""
    inside = any(
        call.has(step.variable.symbol) for left, _ in equations for call in left.atoms(Special)
    )
    others = sum(step.value.has(unknown) for unknown in unknowns)
    return inside and others > 0, others, length(step.value)


def _steps(
    variable: Variable, equations: Sequence[Equation], simplifier: Simplifier
) -> Iterator[_Step]:
    mine = [equation for equation in equations if equation[0].has(variable.symbol)]
    structure = variable.domain.structure
    if variable.domain.shape is Shape.SCALAR:
        yield from _on_circle(variable, mine, simplifier)
    for equation in mine:
        if structure is Structure.SPHERE:
            yield from _on_sphere(variable, equation, simplifier)
        elif structure is Structure.SIMPLEX and shape_of(equation[0]) is Shape.SHORT:
            yield from _on_simplex(variable, equation, simplifier)
        elif found := isolate_with_margins(*equation, variable.symbol, simplifier):
            yield _Step(variable, found[0], (equation,), margins=found[1])
        elif shape_of(equation[0]) is variable.domain.shape is Shape.VECTOR:
            yield from _through_total(variable, equation, simplifier)


def _through_total(
    variable: Variable, equation: Equation, simplifier: Simplifier
) -> Iterator[_Step]:
    """Solve for the entries as if the one sum over them were known, and then for that sum."""
    (left, right), vector, held = equation, variable.symbol, symbol("@total")
    sums = [part for part in left.atoms(Total) if part.has(vector)]
    if len(sums) != 1:
        return
    found = isolate_with_margins(left.xreplace({sums[0]: held}), right, vector, simplifier)
    if found is None:
        return
    balance = simplifier.tidy(sums[0].xreplace({vector: found[0]}) - held)
    if any(part.has(held) for part in balance.atoms(Operation)):
        return
    if (value := isolate(balance, sp.S.Zero, held, simplifier)) is not None:
        margins = tuple(margin.xreplace({held: value}) for margin in found[1])
        yield _Step(variable, found[0].xreplace({held: value}), (equation,), margins=margins)


def _on_sphere(variable: Variable, equation: Equation, simplifier: Simplifier) -> Iterator[_Step]:
    """c u = y, with c > 0 and u of length 1, gives u = y/|y| and c = |y|."""
    left, right = equation
    radius = simplifier.tidy(left / variable.symbol) if shape_of(left).rank == 1 else left
    if shape_of(radius) is Shape.SCALAR and not radius.has(variable.symbol):
        side = simplifier.sign(radius) or 1
        left_over = ((side * radius, norm(right)),)
        yield _Step(variable, side * right / norm(right), (equation,), left_over)


def _on_circle(
    variable: Variable, equations: Sequence[Equation], simplifier: Simplifier
) -> Iterator[_Step]:
    """c cos a = x and c sin a = y, with c > 0, give a = atan2(y, x) and c = |(x, y)|."""
    unknown = variable.symbol
    for cosine in equations:
        calls = [call for call in cosine[0].atoms(sp.cos) if call.has(unknown)]
        if len(calls) != 1 or (rate := calls[0].args[0] / unknown).has(unknown):
            continue
        radius = simplifier.tidy(cosine[0] / calls[0])
        if radius.has(unknown) or simplifier.sign(radius) != 1:
            continue
        for sine in equations:
            if simplifier.is_zero(sine[0] - radius * sp.sin(rate * unknown)):
                x, y = cosine[1], sine[1]
                left_over = ((radius, sp.sqrt(x**2 + y**2)),)
                value = _in_turn(x, y, rate, variable.domain)
                yield _Step(variable, value, (cosine, sine), left_over)


def _in_turn(x: sp.Expr, y: sp.Expr, rate: sp.Expr, domain: Domain) -> sp.Expr:
    """The angle of (x, y) over `rate`, in the turn that is centred on the domain."""
    if domain.structure is Structure.CIRCLE or not (domain.upper - domain.lower).is_finite:
        return sp.atan2(y, x) / rate
    middle = (domain.lower + domain.upper) / 2
    cos, sin = sp.cos(rate * middle), sp.sin(rate * middle)
    side = -1 if domain.lower_closed else 1  # atan2 reaches pi, and never -pi.
    return middle + side * sp.atan2(side * (y * cos - x * sin), x * cos + y * sin) / rate


def _on_simplex(variable: Variable, equation: Equation, simplifier: Simplifier) -> Iterator[_Step]:
    """Solve for all entries but the last, and find that one from the total."""
    head, last = symbol("@head", Shape.SHORT), symbol("@last")
    parts = {Head(variable.symbol): head, Last(variable.symbol): last}
    left = simplifier.tidy(equation[0]).xreplace(parts)
    if left.has(variable.symbol):
        return
    entries = isolate(left, equation[1], head, simplifier)
    if entries is None:
        return
    entries = simplifier.tidy(entries)
    rest = isolate(simplifier.tidy(total(entries) + last), variable.domain.total, last, simplifier)
    if rest is not None:
        yield _Step(variable, Append(entries.xreplace({last: rest}), rest), (equation,))
