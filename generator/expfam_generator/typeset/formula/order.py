"""The order of terms, and the signs of factors."""

from collections.abc import Iterator

import sympy as sp

from expfam_generator.algebra.tensors import Average, Operation, Total
from expfam_generator.card.published import CONSTANT
from expfam_generator.typeset.formula.notation import Notation

#: A factor, as its base and its exponent.
Power = tuple[sp.Expr, sp.Expr]


def is_negative(expression: sp.Expr) -> bool:
    """Whether every term is written with a minus sign."""
    return all(term.as_coeff_Mul()[0].is_extended_negative for term in sp.Add.make_args(expression))


def _factors(term: sp.Expr) -> Iterator[sp.Expr]:
    for factor in sp.Mul.make_args(term):
        yield from _factors(factor) if factor.is_Mul else (factor,)


def split(term: sp.Expr) -> tuple[sp.Expr, list[Power]]:
    """A term's rational coefficient and its other factors.

    A common factor leaves a bracket, and a minus sign enters a difference below the bar:
    -p/(p - 1) is p/(1 - p).
    """
    coefficient = sp.S.One
    powers: list[Power] = []
    for factor in _factors(term):
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if factor.is_Rational:
            coefficient *= factor
        elif factor is sp.S.NegativeInfinity:
            coefficient, powers = -coefficient, [*powers, (sp.oo, exponent)]
        elif exponent == -1 and (bar := _common_bar(base)) != 1:
            inner, rest = split(bar / sp.Add(*(part * bar for part in base.args)))
            coefficient, powers = coefficient * inner, powers + rest
        elif exponent == -1 and (bar := _bar_after_one(base)) != 1:
            powers += [(bar, sp.S.One), (sp.Add(*(part * bar for part in base.args)), exponent)]
        elif base.is_Add and exponent.is_Integer and is_negative(base):
            coefficient *= (-1) ** abs(exponent)
            powers.append((-base, exponent))
        else:
            powers.append((base, exponent))
    for index, (base, exponent) in enumerate(powers):
        if base.is_Add and exponent.is_Integer and not term.is_Add:
            content, primitive = base.primitive()
            # As the argument of a logarithm beside it, the reversed difference is positive.
            if (sp.log(-primitive), 1) in powers:
                content, primitive = -content, -primitive
            if content.is_Integer:
                coefficient, powers[index] = coefficient * content**exponent, (primitive, exponent)
    differences = [pair for pair in powers if _is_difference(pair[0]) and pair[1].is_odd]
    turned = [pair for pair in differences if pair[0].as_coeff_Add()[0] < 0 and pair[1] < 0]
    if coefficient < 0 and turned:
        base, exponent = turned[0]
        powers[powers.index(turned[0])] = (-base, exponent)
        coefficient = -coefficient
    return coefficient, powers


def _common_bar(total: sp.Expr) -> sp.Expr:
    """The letter that divides every term of a sum, or 1."""
    bars = {sp.fraction(term)[1] for term in total.args} if total.is_Add else set()
    return bars.pop() if len(bars) == 1 and all(bar.is_Symbol for bar in bars) else sp.S.One


def _bar_after_one(total: sp.Expr) -> sp.Expr:
    """The letter r of 1 + u/r, or 1."""
    constant, rest = total.as_coeff_Add()
    bar = sp.fraction(rest)[1]
    return bar if constant == 1 and bar.is_Symbol else sp.S.One


def _is_difference(expression: sp.Expr) -> bool:
    return bool(expression.is_Add) and any(is_negative(term) for term in expression.args)


def _key(term: sp.Expr, notation: Notation) -> tuple[object, ...]:
    """Terms in the parameters, then in the fixed values alone, then numbers.

    Among the first, logarithms come before other functions, and those before plain terms.
    Powers of the same letters descend.
    """
    places = sorted(notation.place(symbol) for symbol in term.free_symbols)
    if not places or term == CONSTANT:
        return (2 + len(places), term.is_Rational, sp.default_sort_key(term))
    fixed = {variable.symbol for variable in notation.card.fixed}
    constant = all(symbol in fixed or symbol.is_integer for symbol in term.free_symbols)
    functions = [f for f in term.atoms(sp.Function) if not isinstance(f, Operation | Average)]
    kind = 0 if term.has(sp.log) else 1 if functions else 2
    breadth = len(places) if kind == 1 else 0
    degree = sum(n for u, n in term.as_powers_dict().items() if u.is_Symbol and n.is_Rational)
    body = term.as_coeff_Mul()[1]
    is_mean, rest = isinstance(body, Average), sp.default_sort_key(body)
    return (
        int(constant),
        kind,
        breadth,
        is_mean,
        places,
        -degree,
        rest,
    )


def terms(total: sp.Expr, notation: Notation) -> list[sp.Expr]:
    """The terms of a sum: a positive one first where there is one, and constants last."""
    ordered = sorted(sp.Add.make_args(total), key=lambda term: _key(term, notation))
    if total.free_symbols & notation.prior:  # what was known, and then what the data add
        ordered.sort(key=lambda term: (term.has(Average), not term.free_symbols & notation.prior))
    if ordered[1:] == [1] and not ordered[0].as_coeff_Mul()[1].is_Symbol:
        return ordered[::-1]  # 1 + exp(x), but x + 1
    bodies = {term: term.as_coeff_Mul()[1] for term in ordered}
    if sum(not body.is_Atom for body in bodies.values()) == 1:
        # After a sum, a letter would seem to be under its sign.
        ordered.sort(
            key=lambda term: isinstance(bodies[term], Total) and not _is_square(bodies[term])
        )
    positive = [term for term in ordered if split(term)[0] > 0 and term != CONSTANT]
    if not positive or (len(ordered) > 2 and positive[0].is_number and not positive[0].is_Integer):
        return ordered
    ordered.remove(positive[0])
    return [positive[0], *ordered]


def _is_square(total: sp.Expr) -> bool:
    """Whether a sum over entries is a squared length, which is written without a sign."""
    return bool(total.args[0].is_Pow and total.args[0].exp == 2)


def facing(difference: sp.Expr, notation: Notation) -> sp.Expr:
    """The expression or its negative, for use under a square: x - m rather than m - x."""
    first = min(sp.Add.make_args(difference), key=lambda term: _key(term, notation))
    if len(difference.args) == 2 and difference.as_coeff_Add()[0] == 1:
        return difference
    return -difference if is_negative(first) else difference
