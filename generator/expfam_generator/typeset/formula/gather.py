"""Regroup a long sum by its functions, so that each is written once."""

from collections import defaultdict
from functools import reduce

import sympy as sp

from expfam_generator.algebra.rational import factored, length
from expfam_generator.algebra.tensors import Average, Total
from expfam_generator.typeset.formula.logarithms import as_logarithm

# A formula with more nodes than this does not fit a page in any grouping.
_MOST_NODES = 600


def gathered(expression: sp.Expr) -> sp.Expr:
    """The same value, as a sum over products of functions, each with a rational coefficient."""
    if length(expression) > _MOST_NODES:
        return expression
    terms = _multiplied_out(_one_way_up(expression))
    known = {found[1] for term in terms if (found := as_logarithm(term))}
    groups = defaultdict(list)
    for term in terms:
        for part in _split_logarithm(term, known):
            functions = sp.Mul(*filter(_has_function, sp.Mul.make_args(part)))
            groups[functions].append(part / functions)
    return sp.Add(*(_times(_shortest(sp.Add(*parts)), key) for key, parts in groups.items()))


def _times(coefficient: sp.Expr, functions: sp.Expr) -> sp.Expr:
    """A bracket full of fractions is harder to read than the terms apart."""
    terms = sp.Add.make_args(coefficient)
    if all(sp.fraction(term)[1].is_number for term in terms):
        return coefficient * functions
    return sp.Add(*(term * functions for term in terms))


def _shortest(coefficient: sp.Expr) -> sp.Expr:
    """A sum of fractions as one, if that saves a quarter of its length."""
    # Taken one at a time, the terms stay within the budget for factoring.
    terms = sorted(sp.Add.make_args(coefficient), key=sp.default_sort_key)
    single = reduce(lambda total, term: factored(total + term), terms)
    if 4 * length(single) > 3 * length(coefficient):
        return coefficient
    # Factoring turns 1 - p into -(p - 1).
    written = coefficient.atoms(sp.Add)
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(single))
    parts = [(-1, -u, n) if -u in written and n.is_Integer else (1, u, n) for u, n in powers]
    return sp.Mul(*(sp.S(sign) ** n for sign, _, n in parts), *(u**n for _, u, n in parts))


def _has_function(factor: sp.Expr) -> bool:
    """A plain sum over entries or observations counts as one more letter."""
    return any(not isinstance(f, Total | Average) for f in factor.atoms(sp.Function))


def _multiplied_out(expression: sp.Expr) -> list[sp.Expr]:
    """The terms, with a bracket opened if it is the only one that holds functions."""
    terms = []
    for term in sp.Add.make_args(expression):
        factors = sp.Mul.make_args(term)
        brackets = [factor for factor in factors if factor.is_Add and _has_function(factor)]
        if len(brackets) == 1:
            for part in brackets[0].args:
                terms += _multiplied_out(term / brackets[0] * part)
        else:
            terms.append(term)
    return terms


def _one_way_up(expression: sp.Expr) -> sp.Expr:
    """Where log(a/b) and log(b/a) both appear, one becomes minus the other."""
    turned: dict[sp.Expr, sp.Expr] = {}
    logarithms = sorted(expression.atoms(sp.log), key=sp.default_sort_key)
    for logarithm in logarithms:
        opposite = sp.log(1 / logarithm.args[0])
        if opposite in logarithms and logarithm not in turned:
            turned[opposite] = -logarithm
    return expression.xreplace(turned)


def _split_logarithm(term: sp.Expr, known: set[sp.Expr]) -> list[sp.Expr]:
    """c log(a b) as c log a + c log b, if log a appears anyway, which shows that a is positive."""
    found = as_logarithm(term)
    if found and found[1].is_Mul:
        weight, product = found
        for factor in product.args:
            base, exponent = factor.as_base_exp()
            if base in known:
                top, bottom = sp.fraction(product / factor)
                rest = -sp.log(bottom) if top == 1 else sp.log(top / bottom)
                return [weight * exponent * sp.log(base), weight * rest]
    return [term]
