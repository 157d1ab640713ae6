"""Give a formula its limit where it is 0/0 inside a parameter's domain.

The ladder can take such a limit itself, but entry by entry, and mostly in Arb.
"""

from collections.abc import Iterator, Mapping
from functools import reduce

import sympy as sp

from expfam_generator.algebra.conditions import Domain
from expfam_generator.algebra.special import Special
from expfam_generator.algebra.tensors import shape_of

# Series are kept to this many terms, which is enough for a double pole to cancel.
_TERMS = 3
# A formula of more operations is left to the ladder, since each limit repeats it.
_LARGEST = 150
# The limit is compared with the value this near to the point, at enough digits to cancel its cube.
_STEP, _DIGITS = sp.Rational(1, 10**20), 90

#: The power of the step at which a series begins, and its coefficients from there.
Series = tuple[int, list[sp.Expr]]


class AtZero(Special):
    """AtZero(gap, limit, formula): the formula, and its limit where the gap is 0."""

    runtime = "at_zero"


def _poles(formula: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    """The rational points inside the domain at which a divisor vanishes."""
    for power in sp.ordered(formula.atoms(sp.Pow)):
        if power.exp.is_negative and power.base.free_symbols == {symbol}:
            base = power.base.args[0] - 1 if isinstance(power.base, sp.log) else power.base
            top = sp.numer(sp.together(base))
            is_linear = top.is_polynomial(symbol) and sp.degree(top, symbol) == 1
            point = -top.subs(symbol, 0) / top.diff(symbol) if is_linear else sp.S.Zero
            inside = (point - domain.lower).is_positive and (domain.upper - point).is_positive
            if inside and point.is_Rational and power.base.subs(symbol, point) == 0:
                yield point


def _product(a: Series, b: Series) -> Series:
    terms = [sum(a[1][i] * b[1][k - i] for i in range(k + 1)) for k in range(_TERMS)]
    return a[0] + b[0], terms


def _sum(*parts: Series) -> Series:
    order = min(own for own, _ in parts)
    shifted = [[0] * (own - order) + terms for own, terms in parts]
    terms = [sp.expand(sum(part[k] for part in shifted)) for k in range(_TERMS)]
    zeros = next((k for k, term in enumerate(terms) if term != 0), 0)
    return order + zeros, terms[zeros:] + [sp.S.Zero] * zeros


def _series(node: sp.Expr, symbol: sp.Symbol, point: sp.Expr) -> Series:
    """The series about the point. Terms that cancelled leave zeros, so it needs checking."""
    rest = [sp.S.Zero] * (_TERMS - 1)
    if not node.has(symbol) or node == symbol:
        return _sum((0, [point, sp.S.One, *rest[1:]]) if node == symbol else (0, [node, *rest]))
    if node.is_Add or node.is_Mul:
        parts = [_series(part, symbol, point) for part in node.args]
        return _sum(*parts) if node.is_Add else reduce(_product, parts)
    (inner,) = (part for part in node.args if part.has(symbol))
    (order, terms), u, power = _series(inner, symbol, point), sp.Dummy(), 0
    if node.is_Pow and node.exp.is_Integer:
        order, power = 0, order * int(node.exp)
    if order < 0:
        raise ValueError("a function has a pole inside it")
    centre, *change = ([sp.S.Zero] * order + terms)[:_TERMS]
    function, factor, parts = node.xreplace({inner: u}), (power, [sp.S.One, *rest]), []
    for k in range(_TERMS):
        slope = function.diff(u, k).subs(u, centre) / sp.factorial(k)
        parts.append(_product(factor, (0, [slope, *rest])))
        factor = _product(factor, (0, [sp.S.Zero, *change]))
    return _sum(*parts)


def _limit(formula: sp.Expr, symbol: sp.Symbol, point: sp.Expr) -> sp.Expr | None:
    try:
        order, terms = _series(formula, symbol, point)
    except ValueError:
        return None
    limit = sp.S.Zero if order else terms[0]
    others = {s: sp.Rational(7 + i, 23) for i, s in enumerate(sp.ordered(formula.free_symbols))}
    for side in (-_STEP, _STEP):
        error = (formula - limit).subs(others | {symbol: point + side}).evalf(_DIGITS)
        if not (error.is_Number and error.is_finite and abs(error) < 1e-15):
            return None
    return limit


def with_limits(formula: sp.Expr, stable: sp.Expr, domains: Mapping[sp.Symbol, Domain]) -> sp.Expr:
    """`stable`, a form of `formula`, extended to the removable points of these parameters."""
    scalar = not any(shape_of(symbol).rank for symbol in formula.free_symbols)
    if not domains or not scalar or sp.count_ops(formula) > _LARGEST:
        return stable
    (symbol, domain), *rest = domains.items()
    result = with_limits(formula, stable, dict(rest))
    for point in dict.fromkeys(_poles(formula, symbol, domain)):
        if (limit := _limit(formula, symbol, point)) is not None:
            gap, aside = point.q * symbol - point.p, point + sp.Min(1, domain.upper - point) / 2
            # The unused side is moved off the point, since 0/0 would leave the quickest rung.
            moved = result.xreplace({symbol: AtZero(gap, aside, symbol)})
            result = AtZero(gap, with_limits(limit, limit, dict(rest)), moved)
    return result
