"""Simplify the rational structure of a formula, within a budget that counts terms, not seconds.

Everything that is not a sum, a product or a small integer power is hidden behind a symbol first,
so the polynomial algorithms see only small problems and always end.
"""

from collections import defaultdict
from functools import lru_cache
from math import comb, prod

import sympy as sp

from expfam_generator.algebra.factoring import factor

# The budget. Beyond this many terms, or this degree, no factored form is short enough to help.
MOST_TERMS = 160
MOST_DEGREE = 24
_HIGHEST_POWER = 6


@lru_cache(maxsize=65536)
def length(expression: sp.Basic) -> int:
    """How long a formula is to read: its number of nodes."""
    return 1 + sum(map(length, expression.args))


class Hidden:
    """A table of the parts that were replaced by symbols."""

    def __init__(self) -> None:
        self.symbols: dict[sp.Expr, sp.Symbol] = {}

    def hide(self, node: sp.Expr) -> sp.Expr:
        """The expression as a rational function of symbols."""
        if node.is_Rational or node.is_Symbol:
            return node
        if node.is_Add or node.is_Mul:
            return node.func(*map(self.hide, node.args))
        if not (node.is_Pow or isinstance(node, sp.exp)):
            return self._name(node)
        base, exponent = node.as_base_exp()
        if node.is_Pow and exponent.is_Integer and abs(exponent) <= _HIGHEST_POWER:
            return self.hide(base) ** exponent
        # exp(-2u), exp(u) and u**(3/2), sqrt(u) are powers of one hidden part.
        content, rest = exponent.as_content_primitive()
        if rest.could_extract_minus_sign():
            content, rest = -content, -rest
        if abs(content.p) > _HIGHEST_POWER:
            return self._name(node)
        return self._name(base ** (rest / content.q)) ** content.p

    def _name(self, node: sp.Expr) -> sp.Symbol:
        return self.symbols.setdefault(node, sp.Symbol(f"@{len(self.symbols):03}"))

    def reveal(self, expression: sp.Expr) -> sp.Expr:
        """Put the hidden parts back."""
        return expression.xreplace({name: node for node, name in self.symbols.items()})


@lru_cache(maxsize=65536)
def _size(node: sp.Expr) -> tuple[int, int, int]:
    """Bounds on the terms above and below the bar, and on the degree, of one expanded fraction."""
    if node.is_Pow:
        above, below, degree = _size(node.base)
        n = abs(int(node.exp))
        above, below = (comb(count + n - 1, n) for count in (above, below))
        return (above, below, degree * n) if node.exp > 0 else (below, above, degree * n)
    if node.is_Mul:
        sizes = [_size(part) for part in node.args]
        return prod(s[0] for s in sizes), prod(s[1] for s in sizes), sum(s[2] for s in sizes)
    if node.is_Add:
        sizes = [_size(term) for term in node.args]
        denominators = {sp.denom(term).as_coeff_Mul()[1] for term in node.args}
        common = prod(_size(denominator)[0] for denominator in denominators)
        return (
            sum(s[0] * common // s[1] + 1 for s in sizes) - len(sizes),
            common,
            max(s[2] for s in sizes),
        )
    return 1, 1, int(node.is_Symbol)


def affordable(hidden: sp.Expr) -> bool:
    """Whether a rational function is small enough to put over one denominator and factor."""
    above, below, degree = _size(hidden)
    return max(above, below) <= MOST_TERMS and degree <= MOST_DEGREE


def factored(expression: sp.Expr) -> sp.Expr:
    """The expression as a product of irreducible factors, or as it is if that is past budget."""
    table = Hidden()
    return table.reveal(_factor(table.hide(expression)))


def _factor(hidden: sp.Expr) -> sp.Expr:
    return factor(hidden) if hidden.args and affordable(hidden) else hidden


def _distribute(node: sp.Expr) -> list[sp.Expr]:
    """The terms of an expression, with products of sums multiplied out above the bar only."""
    if node.is_Add:
        return [term for part in node.args for term in _distribute(part)]
    if node.is_Mul:
        factors = node.args
    elif node.is_Pow and node.base.is_Add and node.exp > 0:
        factors = (node.base,) * int(node.exp)
    else:
        return [node]
    result = [sp.S.One]
    for parts in map(_distribute, factors):
        if len(result) * len(parts) > MOST_TERMS:
            return [node]
        result = list(sp.Add.make_args(sp.Add(*(a * b for a in result for b in parts))))
    return result


def collected(expression: sp.Expr) -> sp.Expr:
    """A sum over products of functions, each with its rational coefficient in shortest form."""
    table = Hidden()
    hidden = table.hide(expression)
    below = {s for power in hidden.atoms(sp.Pow) if power.exp < 0 for s in power.free_symbols}
    functions = [
        name
        for node, name in table.symbols.items()
        if node.is_Function and not isinstance(node, sp.exp) and name not in below
    ]
    groups = defaultdict(list)
    for term in _distribute(hidden):
        coefficient, key = term.as_independent(*functions, as_Add=False) if functions else (term, 1)
        groups[key].append(coefficient)
    return sp.Add(*(table.reveal(_shortest(sp.Add(*group)) * key) for key, group in groups.items()))


def _shortest(total: sp.Expr) -> sp.Expr:
    """The shortest of a sum as it is, as one fraction, and as a few fractions."""
    if not total.is_Add:
        return _factor(total) if len(total.atoms(sp.Add)) > 1 else total
    by_denominator = defaultdict(list)
    for term in total.args:
        by_denominator[sp.denom(term).as_coeff_Mul()[1]].append(term)
    apart = sp.Add(*(_factor(sp.Add(*group)) for group in by_denominator.values()))
    forms = [_factor(total), apart, total]
    constant, varying = total.as_coeff_Add()
    if len(varying.args) > 3:  # a square's three terms may hide among others
        for name in sp.ordered(varying.free_symbols):
            forms.append(
                constant + sp.Add(*map(_factor, varying.as_independent(name, as_Add=True)))
            )
    return min(forms, key=length)
