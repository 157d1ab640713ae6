"""Formulas and numbers as text, in the language of a card."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp
from sympy.printing.str import StrPrinter

from expfam_generator.algebra import hypergeometric, integrals, special, tensors
from expfam_generator.algebra.conditions import Condition
from expfam_generator.algebra.indicators import Indicator, compared
from expfam_generator.algebra.tensors import IDENTITIES, IDENTITY, Shape
from expfam_generator.card.published import CONSTANT, SAMPLE_SIZE
from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.integrate.integrand import exponent

NOT_REAL = "not a real number"

_ATOMS = {
    IDENTITY: sp.Symbol("identity(d)"),
    IDENTITIES[Shape.ROW_MATRIX]: sp.Symbol("identity(rows)"),
    SAMPLE_SIZE: sp.Symbol("N"),
    sp.E: sp.Symbol("e"),
    sp.EulerGamma: sp.Symbol("euler_gamma"),
    sp.oo: sp.Symbol("inf"),
    -sp.oo: -sp.Symbol("inf"),
}


def _call(name: str, *arguments: sp.Basic) -> sp.Expr:
    return sp.Function(name)(*arguments)


def _total(vector: sp.Expr, length: sp.Expr) -> sp.Expr:
    if vector.is_Pow and vector.exp == 2:
        return _call("inner", vector.base, vector.base)
    return _call("total", vector)


def _polygamma(order: sp.Expr, x: sp.Expr) -> sp.Expr:
    name = {0: "digamma", 1: "trigamma"}.get(order)
    return _call(name, x) if name else _call("polygamma", order, x)


def _matmul(*factors: sp.Expr) -> sp.Expr:
    *first, last = factors
    return _call("matmul", _matmul(*first), last) if first else last


#: Functions that are held as their logarithms.
_LOGARITHMS = {
    special.LogGamma: "gamma",
    special.LogErfc: "erfc",
    special.LogBesselI: "besseli",
    special.LogBesselK: "besselk",
    tensors.LogDet: "det",
    hypergeometric.LogLowerGamma: "lowergamma",
    hypergeometric.LogUpperGamma: "uppergamma",
    hypergeometric.LogLowerBeta: "lowerbeta",
    hypergeometric.LogKummer: "hyp1f1",
}
#: Nodes that a card does not write by their own name in lower case.
_SPELLINGS: dict[type, Any] = {
    tensors.Total: _total,
    tensors.MatMul: _matmul,
    tensors.RowTotals: lambda matrix: _call("row_totals", matrix),
    special.LogAbsGamma: lambda a, b: _call("real", _call("lgamma", _call("complex", a, b))),
    special.Polygamma: _polygamma,
    special.LogErfGap: lambda a, b: _call("log", sp.erf(b) - sp.erf(a)),
    special.BesselRatio: lambda v, x: _call("besseli", v + 1, x) / _call("besseli", v, x),
    special.MvPolygamma: lambda n, a, d: (
        _call("mvpolygamma", n, a, d) if n else _call("mvdigamma", a, d)
    ),
    special.Zeta: lambda s, a, n: (
        _call("zeta_derivative", s, a, n) if n else _call("zeta", *((s,) if a == 1 else (s, a)))
    ),
    tensors.Entry: lambda v, *places: sp.Symbol(f"{v if v.is_Atom else f'({v})'}{list(places)}"),
    tensors.Roll: lambda v, n: _call("roll", v, -n),
    special.Where: lambda test, u, v: (
        _call(name, u, v)
        if (name := special.Where(test, u, v).extreme)
        else _call("where", sp.Gt(test, 0, evaluate=False), u, v)
    ),
    tensors.Draw: lambda method, index, shape, *rest: _call(f"rng.{method.name}", *rest),
}


def _as_beta(power: sp.Expr) -> sp.Expr | None:
    """exp(power) as a beta function or its reciprocal, if it is one."""
    gammas = sorted(power.atoms(special.LogGamma), key=sp.default_sort_key)
    for first, second in combinations(gammas if len(power.args) == 3 else (), 2):
        (a,), (b,) = first.args, second.args
        logarithm = first + second - special.LogGamma(a + b)
        if power in (logarithm, -logarithm):
            return _call("beta", _spelled(a), _spelled(b)) ** (1 if power == logarithm else -1)
    return None


def _of_integral(node: sp.Expr) -> sp.Expr:
    """F in theta as its integral; anything else by the name of the module's function."""
    integral, *rest = node.args
    card = integral.card
    theta = integral.args[: len(card.theta)]
    if not isinstance(node, integrals.LogIntegral):
        name = "grad_F" if isinstance(node, integrals.Mean) else "hess_F"
        places = [place for place in rest[:2] if place.is_Integer]
        return sp.Symbol(f"{name}({', '.join(map(as_text, theta))}){places}")
    if theta != card.theta:
        return _call("F", *map(_spelled, theta))
    x = card.data[0]
    terms = _call("exp", _spelled(exponent(card)))
    return _call("log", _call("sum" if x.domain.integer else "integral", terms, x.symbol))


def _spelled(node: sp.Basic) -> sp.Basic:
    """The expression, with each function replaced by an inert one that has the card's name."""
    if not node.args:
        return _ATOMS.get(node, node)
    if isinstance(node, integrals.OfIntegral):
        return _of_integral(node)
    if isinstance(node, Indicator):
        left, relation, right = compared(node)
        return sp.Symbol(f"({as_text(left)} {relation} {as_text(right)})")
    if isinstance(node, sp.exp):
        if (beta := _as_beta(node.args[0])) is not None:
            return beta
        power, inside = node.args[0].as_coeff_Mul()
        if type(inside) in _LOGARITHMS:
            return _call(_LOGARITHMS[type(inside)], *map(_spelled, inside.args)) ** power
        if isinstance(inside, tensors.Total) and isinstance(inside.args[0], sp.log):
            return _call("product", _spelled(inside.args[0].args[0])) ** power
    if isinstance(node, tensors.Total) and tensors.shape_of(node.args[0]) is Shape.SCALAR:
        return _spelled(sp.Mul(*node.args))
    averages = [factor for factor in node.args if isinstance(factor, tensors.Average)]
    if node.is_Mul and averages and SAMPLE_SIZE in node.args:
        rest = node / (SAMPLE_SIZE * averages[0])
        return _spelled(rest) * _call("sum", _spelled(averages[0].args[0]))
    arguments = [_spelled(argument) for argument in node.args]
    if type(node) in _SPELLINGS:
        return _SPELLINGS[type(node)](*arguments)
    if type(node) in _LOGARITHMS and not isinstance(node, special.LogGamma | tensors.LogDet):
        return _call("log", _call(_LOGARITHMS[type(node)], *arguments))
    if isinstance(node, sp.Function):
        name = node.runtime if isinstance(node, special.Special) else type(node).__name__.lower()
        return _call(name, *arguments)
    # Unevaluated, so that a product which was kept apart from its sum stays so.
    return node.func(*arguments, evaluate=False) if node.is_Mul else node.func(*arguments)


class _Printer(StrPrinter):
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        """A sum opens with a positive term if it has one, and ends with its constant C."""
        terms = sorted(super()._as_ordered_terms(expr, order), key=lambda term: term == CONSTANT)
        positive = (t for t in terms if t != CONSTANT and t.as_coeff_Mul()[0] > 0)
        first = next(positive, terms[0])
        return sorted(terms, key=lambda term: term != first)


def as_text(item: sp.Basic | Condition | str) -> str:
    """A formula, an equation or a condition, as a card would write it."""
    if isinstance(item, str):
        return item
    if isinstance(item, Condition):
        if item.smaller.is_number:
            return f"{as_text(item.larger)} > {as_text(item.smaller)}"
        return f"{as_text(item.smaller)} < {as_text(item.larger)}"
    if isinstance(item, sp.Eq):
        return f"{as_text(item.lhs)} == {as_text(item.rhs)}"
    return str(_Printer().doprint(_spelled(sp.sympify(item, strict=True))))


def as_line(content: Iterable[sp.Basic | Condition | str]) -> str:
    """A whole cell."""
    return ", ".join(map(as_text, content))


def number_text(value: Number, digits: int = 4) -> str:
    """A number, or nested sequences of them, rounded to that many significant digits."""
    if isinstance(value, tuple | list) or np.ndim(value):
        entries = [number_text(entry, digits) for entry in value]
        if NOT_REAL in entries:
            return NOT_REAL
        return entries[0] if len(entries) == 1 else f"({', '.join(entries)})"
    number = mp.mpf(np.asarray(value)[()])
    if mp.isnan(number):
        return NOT_REAL
    # Below this, a value is what rounding left of a zero.
    number = mp.chop(number, mp.sqrt(mp.eps))
    text = mp.nstr(number, digits, min_fixed=-5, max_fixed=max(digits, 7))
    return str(text).replace(".0e", "e").removesuffix(".0").removeprefix("+")
