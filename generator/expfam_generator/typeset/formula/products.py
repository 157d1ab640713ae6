"""Lay out one term: what goes above the bar, below it, under a root and after the fraction."""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

import sympy as sp

from expfam_generator.algebra.special import BesselRatio
from expfam_generator.algebra.tensors import Shape, Total, Trace, shape_of
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.typeset.formula import order
from expfam_generator.typeset.formula.base import BasePrinter
from expfam_generator.typeset.formula.measure import fenced, is_tall, is_word, joined
from expfam_generator.typeset.formula.order import Power
from expfam_generator.typeset.formula.spelling import (
    Bar,
    Binomial,
    Det,
    Positive,
    Product,
    SampleSum,
)

# The places of factors in a product. Those from _FUNCTION on may follow the fraction.
_NUMBER, _BINOMIAL, _SYMBOL, _BRACKET, _NAMED, _EXP, _FUNCTION, _STEP, _SUM, _TENSOR = range(10)


def signed(printer: BasePrinter, term: sp.Expr) -> tuple[bool, str]:
    """Whether a term is negative, and the LaTeX of its magnitude."""
    coefficient, powers = order.split(term)
    negative = bool(coefficient < 0)
    coefficient, powers, root = _root(printer, abs(coefficient), _like_powers(powers))
    powers.sort(key=lambda power: _key(printer, *power))
    below = [(base, -exponent) for base, exponent in powers if order.is_negative(exponent)]
    above = [power for power in powers if not order.is_negative(power[1])]
    if len(powers) == coefficient == 1 and not (any(root) or powers[0][1].is_number):
        return negative, printer.power(*powers[0])  # u^(-1/c), and not 1/u^(1/c)
    if is_tall(root[0]):
        return negative, _after_root(printer, coefficient, root[0], above, below)
    if not (below or root[1] or coefficient.q > 1):
        return negative, _row(printer, coefficient.p, root[0], above) or "1"
    if printer.in_script:
        top = _row(printer, coefficient.p, root[0], above, closed=True)
        bottom = _row(printer, coefficient.q, root[1], below)
        several = (coefficient.q > 1) + bool(root[1]) + len(below) > 1
        return negative, f"{top or 1}/{fenced(bottom) if several else bottom}"
    bottom = _side(printer, coefficient.q, root[1], below)
    if is_tall(bottom):
        bottom = _side(replace(printer, in_script=True), coefficient.q, root[1], below)
    divided = bool(below or root[1])
    staying = list(takewhile(lambda power: not _follows(printer, power, above, divided), above))
    if len(above) == 1 and all(isinstance(base, Total) for base, _ in above + below) and below:
        staying = above  # a ratio of sums
    top, after = _side(printer, coefficient.p, root[0], staying), above[len(staying) :]
    rest = _row(printer, 1, "", after)
    gap = r"\," if rest.startswith(r"\frac") else ""
    return negative, rf"\frac{{{top or 1}}}{{{bottom}}}{gap}{rest}"


def _follows(printer: BasePrinter, power: Power, above: list[Power], divided: bool) -> bool:
    """Whether a factor of the numerator is written after the fraction."""
    rank = _rank(printer, *power)
    if is_tall(printer.power(*power)):
        return True
    if not divided:
        return rank >= _FUNCTION
    if rank == _STEP:
        return len(above) > 1
    return rank >= _SUM and not (
        len(above) == 1 and shape_of(power[0]).rank == 1 and printer.is_letter(power[0])
    )


def _after_root(
    printer: BasePrinter, coefficient: sp.Expr, root: str, above: list[Power], below: list[Power]
) -> str:
    """A term with the root of a fraction, which stands beside the other factors."""
    early = [power for power in above if _rank(printer, power[0]) < _EXP]
    late = [power for power in above if power not in early]
    factors = [*(u**n for u, n in early), *(u**-n for u, n in below)]
    front = signed(printer, sp.Mul(coefficient, *factors, evaluate=False))[1]
    return ("" if front == "1" else front) + _row(printer, 1, root, late)


def _side(printer: BasePrinter, number: int, root: str, powers: list[Power]) -> str:
    """One side of a bar, where a sum that stands alone needs no brackets."""
    if number == 1 and not root and len(powers) == 1 and powers[0][1] == 1:
        return printer.write(powers[0][0])
    return _row(printer, number, root, powers)


def _row(
    printer: BasePrinter, number: int, root: str, powers: list[Power], closed: bool = False
) -> str:
    """Factors side by side, with the root after the letters and brackets."""
    parts = [str(number)] if number != 1 else []
    for index, (base, exponent) in enumerate(powers):
        if root and (_rank(printer, base) > _BRACKET or isinstance(base, sp.Abs)):
            parts, root = [*parts, root + r"\,"], ""
        text = printer.power(base, exponent, closed or index < len(powers) - 1)
        if parts and text[0].isdigit():
            parts.append(r"\cdot")
        elif parts and _needs_gap(printer, parts[-1], text, base):
            parts.append(r"\,")
        parts.append(text)
    return joined(*parts, root)


def _needs_gap(printer: BasePrinter, before: str, text: str, base: sp.Expr) -> bool:
    """Whether two factors would read as one word or one function."""
    if before.endswith(r"\,") or (before.isdigit() and not is_word(text)):
        return False
    marks = before.endswith("!") or text.startswith(r"\overline")
    differential = before == "d" and text.startswith(r"\psi")
    named = _rank(printer, base) in (_NAMED, _EXP)
    return is_word(before) or is_word(text) or marks or differential or named


def _rank(printer: BasePrinter, base: sp.Expr, exponent: sp.Expr = sp.S.One) -> int:
    if isinstance(base, Det) and not exponent.is_number:
        return _BRACKET
    if printer.entry is None and shape_of(base) is not Shape.SCALAR:
        return _TENSOR
    if isinstance(base, Total | Product | SampleSum):
        return _SUM if printer.has_sign(base) else _FUNCTION
    if base in printer.notation.steps:
        return _STEP
    if isinstance(base, Bar):
        return _SYMBOL
    if isinstance(base, sp.exp):
        return _EXP
    if isinstance(base, Det | Trace | sp.log):
        return _FUNCTION
    if base.is_number:
        return _NUMBER
    if isinstance(base, Positive | BesselRatio):
        return _BINOMIAL if isinstance(base, Binomial) else _NAMED
    if base.is_Symbol or printer.is_letter(base) or isinstance(base, sp.Abs):
        return _SYMBOL
    return _FUNCTION if base.is_Function else _BRACKET


def _key(printer: BasePrinter, base: sp.Expr, exponent: sp.Expr) -> tuple[object, ...]:
    """Within a rank: plain powers first; then fixed values, parameters and data, as in n p x.

    The dimension comes last, lest it be read as a differential.
    """
    notation = printer.notation
    fixed = {SAMPLE_SIZE, *(variable.symbol for variable in notation.card.fixed)}
    places = sorted(
        (symbol in notation.data, symbol not in fixed, notation.place(symbol))
        for symbol in base.free_symbols
    )
    late = isinstance(base, sp.log), not exponent.is_number
    return (_rank(printer, base, exponent), late, len(places), places, sp.default_sort_key(base))


def _over_one_bar(product: sp.Expr) -> sp.Expr | None:
    """The product with the one denominator in a bracket taken out; None if it has no such."""
    for bracket in sp.Mul.make_args(product):
        bars = {sp.fraction(term)[1] for term in sp.Add.make_args(bracket)} - {1}
        if bracket.is_Add and len(bars) == 1:
            (bar,) = bars
            return product / bracket / bar * sp.Add(*(term * bar for term in bracket.args))
    return None


def _like_powers(powers: list[Power]) -> list[Power]:
    """Constants under one symbolic exponent share it: (2 pi)^(d/2)."""
    groups = defaultdict(list)
    others = []
    for base, exponent in powers:
        if base.is_number and base.is_positive and not exponent.is_number:
            groups[exponent].append(base)
        else:
            others.append((base, exponent))
    return others + [(sp.Mul(*bases), exponent) for exponent, bases in groups.items()]


def _root(
    printer: BasePrinter, coefficient: sp.Expr, powers: list[Power]
) -> tuple[sp.Expr, list[Power], tuple[str, str]]:
    """Gather the square roots under one sign, and say whether it goes above or below the bar."""
    halves = [
        (base, exponent)
        for base, exponent in powers
        if exponent.is_Rational and exponent.q == 2 and not printer.is_square(base)
    ]
    if not any(abs(exponent.p) == 1 for _, exponent in halves):
        return coefficient, powers, ("", "")
    others = [power for power in powers if power not in halves]
    # The root of a symbol such as sigma^2 joins the others, as in sqrt(2 pi sigma^2).
    squares = [(u, n) for u, n in others if u.is_Symbol and abs(n) == sp.S.Half]
    others = [power for power in others if power not in squares]
    inside = []
    for base, exponent in halves + squares:
        if base.is_Integer and exponent > 0 and coefficient.q % base == 0:
            coefficient, exponent = coefficient * base, exponent - 1  # sqrt(2)/2 is 1/sqrt(2)
        inside.append((base, 2 * exponent))
    below = all(exponent < 0 for _, exponent in inside)
    radicand = sp.Mul(*(base ** (-n if below else n) for base, n in inside))
    # Fractions in a bracket under a root go over one bar, and so does a number before the root.
    if radicand.is_Mul and not below and (single := _over_one_bar(radicand)):
        coefficient, radicand = sp.S.One, single * coefficient**2
    text = rf"\sqrt{{{printer.write(radicand)}}}"
    return coefficient, others, ("", text) if below else (text, "")
