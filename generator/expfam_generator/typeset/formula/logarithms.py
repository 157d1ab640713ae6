"""Join the logarithms of a sum, and turn each the way up that needs the fewest signs."""

from collections import defaultdict
from itertools import permutations

import sympy as sp

from expfam_generator.algebra.tensors import Average, Total
from expfam_generator.typeset.formula.order import split
from expfam_generator.typeset.formula.spelling import Factorial, Gamma, Positive, name_ratios

# Logarithms are joined while the result has at most this many operations: enough for a ratio of
# two beta functions, and too few for a fraction that would fill a line.
_JOINED_OPERATIONS = 9


def as_logarithm(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """(c, u) if the term is c log u, with no other logarithm above the bar."""
    factors = sp.Mul.make_args(term)
    logarithms = [factor for factor in factors if isinstance(factor, sp.log)]
    others = sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.log)))
    if len(logarithms) != 1 or sp.numer(others).has(sp.log):
        return None
    return others, logarithms[0].args[0]


def join_logarithms(total: sp.Expr) -> sp.Expr:
    """c log a - c log b as c log(a/b), among functions of one kind, and under like sums too."""
    kept: list[sp.Expr] = []
    groups = defaultdict(list)
    for term in _absorb_constants([*map(_upright, sp.Add.make_args(total))]):
        weight, inside = term.as_independent(Total, as_Add=False)
        summed = isinstance(inside, Total) and isinstance(inside.args[0], sp.log)
        found = (weight, inside.args[0].args[0]) if summed else as_logarithm(term)
        if found is None:
            kept.append(term)
            continue
        weight, argument = found
        sign = -1 if split(weight)[0] < 0 or weight.could_extract_minus_sign() else 1
        kind = type(argument) if isinstance(argument, Positive) else None
        key = sign * weight, Gamma if kind is Factorial else kind, summed and inside.args[1]
        groups[key].append((sign, argument, term))
    for (weight, _, length), members in groups.items():
        joined = name_ratios(sp.Mul(*(argument**sign for sign, argument, _ in members)))
        top, bottom = sp.fraction(joined)
        if top in (1, -1) or (bottom != 1 and split(weight)[0] < 0):
            weight, joined = -weight, 1 / joined
        if len(members) > 1 and _size(joined) <= _JOINED_OPERATIONS:
            logarithm = sp.log(joined, evaluate=False)
            kept.append(weight * (Total(logarithm, length) if length else logarithm))
        else:
            kept += [term for _, _, term in members]
    return sp.Add(*kept)


def _upright(term: sp.Expr) -> sp.Expr:
    """log(1/u) as -log u, and -c log(a/b) as c log(b/a)."""
    if (found := as_logarithm(term)) is None or found[1].has(sp.log, Average):
        return term
    weight, argument = found
    top, bottom = sp.fraction(argument)
    plain_ratio = bottom.is_Rational and not argument.is_number
    if top == 1 or (bottom != 1 and not plain_ratio and weight.as_coeff_Mul()[0] < 0):
        return -weight * sp.log(1 / argument)
    return term


def _absorb_constants(terms: list[sp.Expr]) -> list[sp.Expr]:
    """log 2 + log(u/2)/2 as log(2u)/2: a constant joins a logarithm that already has one."""
    logarithms = {term: found for term in terms if (found := as_logarithm(term))}
    for (constant, (c, number)), (host, (weight, argument)) in permutations(logarithms.items(), 2):
        power = c / weight
        has_room = argument.is_Mul and abs(argument.as_coeff_Mul()[0]) != 1
        if number.is_Rational and has_room and power in (-2, -1, 1, 2):
            others = [term for term in terms if term not in (constant, host)]
            return [*others, weight * sp.log(number**power * argument)]
    return terms


def _size(expression: sp.Basic) -> int:
    return sum(1 for node in sp.preorder_traversal(expression) if node.args)
