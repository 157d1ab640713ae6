"""Rearrange a formula as a book would print it. The value stays the same."""

from collections import defaultdict
from itertools import permutations

import sympy as sp

from expfam_generator.algebra import tensors
from expfam_generator.algebra.rational import length
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import Shape, Total
from expfam_generator.card.functions import FUNCTIONS
from expfam_generator.card.model import Card
from expfam_generator.typeset.formula.gather import gathered
from expfam_generator.typeset.formula.logarithms import as_logarithm, join_logarithms
from expfam_generator.typeset.formula.notation import Notation
from expfam_generator.typeset.formula.order import facing, is_negative, split
from expfam_generator.typeset.formula.spelling import (
    Bell,
    Gamma,
    Kummer,
    Mills,
    Ndtr,
    Positive,
    Product,
    Slashed,
    name_ratios,
    spelled,
)

# The derivation chose its grouping with care, so another has to be clearly shorter.
_WORTH_REGROUPING = 0.92


def polished(expression: sp.Expr, card: Card) -> sp.Expr:
    """The formula with like functions gathered, logarithms joined and double negatives undone."""
    plain = spelled(with_inverse_sines(expression), card)
    plain = plain.replace(lambda node: node.is_Add, _one_logarithm)
    best = _polish(plain if plain.is_Add else join_logarithms(plain))
    if tensors.shape_of(plain) is Shape.SCALAR:
        other = _polish(gathered(plain))
        if length(other) < _WORTH_REGROUPING * length(best):
            best = other
    notation = Notation(card)
    best = sp.Add(*(_fewer_signs(term, notation) for term in sp.Add.make_args(best)))
    best = best.replace(
        lambda node: node.is_Pow and isinstance(node.base, Mills) and node.exp.is_negative,
        lambda node: (Bell(*node.base.args) / Ndtr(*node.base.args)) ** node.exp,
    )
    best = best.replace(lambda node: node.is_Mul, _cancelled)
    return _without_minus(best).replace(lambda node: node.is_Mul, _one_bar)


def with_inverse_sines(expression: sp.Expr) -> sp.Expr:
    """With asin and acos again, where the loader has made arctangents of half angles of them."""

    def named(angle: sp.Expr) -> sp.Expr:
        (u,) = angle.args
        below = (f.base for f in sp.Mul.make_args(u) if f.is_Pow and f.exp == -1)
        trials = [(sp.asin, u * base) for base in below]
        if u.is_Pow and u.exp == sp.S.Half:
            trials.append((sp.acos, sp.denom(u.base) - 1))
        for function, x in trials:
            if x.free_symbols and FUNCTIONS[function.__name__].build(x) == 2 * angle:
                return function(x) / 2
        return angle

    return expression.replace(lambda node: isinstance(node, sp.atan), named)


def _one_logarithm(total: sp.Expr) -> sp.Expr:
    """u + log(1 - exp(-u)), which a card types so that it cannot overflow, as log(exp(u) - 1)."""
    for term in total.args:
        if isinstance(term, sp.log):
            constant, rest = term.args[0].as_coeff_Add()
            sign, decay = rest.as_coeff_Mul()
            if constant == 1 and isinstance(decay, sp.exp) and (u := -decay.args[0]) in total.args:
                return total - u - term + sp.log(sp.exp(u) + sign)
    return total


def _cancelled(product: sp.Expr) -> sp.Expr:
    """u/(r (1 + u/r)) as u/(r + u): the printer clears the bracket, and would leave r over r."""
    coefficient, powers = split(product)
    letters = [base for base, power in powers if base.is_Symbol and power.is_Integer]
    if len(set(letters)) == len(letters):
        return product
    return sp.Mul(coefficient, *(base**power for base, power in powers))


def _without_minus(formula: sp.Expr) -> sp.Expr:
    """-(w - 1) u as (1 - w) u."""
    if formula.is_Mul and is_negative(formula):
        for factor in formula.args:
            if factor.is_Add and (factor + 1).is_Symbol:
                return sp.Mul(-1, *(other for other in formula.args if other != factor), -factor)
    return formula


def _one_bar(product: sp.Expr) -> sp.Expr:
    """A ratio of gamma functions, or the like, as one fraction."""
    powers = [factor.as_base_exp() for factor in product.args]
    kinds = {type(base) for base, power in powers if power.is_negative} & {Gamma, Kummer}
    above = (Slashed(u) ** n if type(u) in kinds and n.is_positive else u**n for u, n in powers)
    return sp.Mul(*above) if kinds else product


def _fewer_signs(term: sp.Expr, notation: Notation) -> sp.Expr:
    """-(d - v + 1) u as (v - d - 1) u, where v would be written first but for its sign."""
    if term.is_Mul and is_negative(term):
        for factor in term.args:
            bracket, power = factor.as_base_exp()
            long = bracket.is_Add and len(bracket.args) > 2
            if long and power in (1, -1) and facing(bracket, notation) != bracket:
                rest = [other for other in term.args if other != factor]
                return sp.Mul(-1, *rest, (-bracket) ** power)
    return term


def _polish(expression: sp.Expr) -> sp.Expr:
    if not expression.args:
        return expression
    arguments = tuple(_polish(argument) for argument in expression.args)
    if arguments != expression.args:
        expression = expression.func(*arguments)
    if expression.is_Add:
        return join_logarithms(expression)
    exponentials = [factor for factor in sp.Mul.make_args(expression) if isinstance(factor, sp.exp)]
    if len(exponentials) > 1:
        others = (factor for factor in expression.args if factor not in exponentials)
        return sp.Mul(*others, sp.exp(sp.Add(*(factor.args[0] for factor in exponentials))))
    if isinstance(expression, tensors.Trace) and isinstance(arguments[0], tensors.MatMul):
        return _rotated_trace(arguments[0].args)
    if isinstance(expression, Total):
        return _split_total(expression)
    return expression


def _rotated_trace(factors: tuple[sp.Expr, ...]) -> sp.Expr:
    """tr(A u v') is v' A u, and any other product starts with an inverse if it has one."""
    for matrix, outer in permutations(factors if len(factors) == 2 else (), 2):
        if isinstance(outer, tensors.Outer):
            return tensors.inner(outer.args[1], tensors.MatVec(matrix, outer.args[0]))
    start = next((i for i, factor in enumerate(factors) if isinstance(factor, tensors.Inv)), 0)
    return tensors.Trace(tensors.MatMul(*factors[start:], *factors[:start]))


def _split_total(total: sp.Expr) -> sp.Expr:
    """A sum over a vector that was built from a head and a last entry, as those two parts."""
    summand = total.args[0]
    built = summand.atoms(tensors.Append)
    last = summand.xreplace({vector: vector.args[1] for vector in built})
    if not built or tensors.shape_of(last) is not Shape.SCALAR:
        return total
    head = summand.xreplace({vector: vector.args[0] for vector in built})
    return Total(head, Shape.SHORT.length) + last


def density(log_density: sp.Expr, card: Card) -> sp.Expr:
    """exp(log_density) as a product of powers, with one exponential for what is left."""
    if isinstance(log_density, Where):
        test, *branches = log_density.args
        return Where(test, *(density(branch, card) for branch in branches))
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    rest = []
    for term in _log_terms(spelled(log_density, card)):
        weight, inside = term.as_independent(Total, as_Add=False)
        found = as_logarithm(term)
        if isinstance(inside, Total) and (entry := as_logarithm(inside.args[0])):
            exponent = sp.expand(weight * entry[0])
            sign = -1 if exponent.is_Number and exponent < 0 else 1
            powers[Product(entry[1] ** (sign * exponent), inside.args[1])] += sign
        elif found is None:
            rest.append(term)
        else:
            for base, power in _positive_factors(found[1], card):
                powers[base] += power * found[0]
    factors = sp.Mul(*(sp.Pow(base, sp.expand(power)) for base, power in powers.items()))
    factors = _join_products(name_ratios(factors))
    if not rest:
        return factors
    exponential = sp.exp(_polish(sp.Add(*rest)), evaluate=False)
    return sp.Mul(*sp.Mul.make_args(factors), exponential, evaluate=False)


def _join_products(product: sp.Expr) -> sp.Expr:
    """One product sign for the factors of the numerator that run over the same entries."""
    entries = defaultdict(list)
    others = []
    for factor in sp.Mul.make_args(product):
        if isinstance(factor, Product):
            entries[factor.args[1]].append(factor.args[0])
        else:
            others.append(factor)
    return sp.Mul(*others, *(Product(sp.powsimp(sp.Mul(*v)), n) for n, v in entries.items()))


def _log_terms(expression: sp.Expr) -> list[sp.Expr]:
    """The terms of a sum, multiplied out only as far as it takes to free the logarithms."""
    terms = []
    for term in sp.Add.make_args(expression):
        factors = list(sp.Mul.make_args(term))
        holders = [factor for factor in factors if factor.has(sp.log)]
        if len(holders) == 1 and holders[0].is_Add:
            factors.remove(holders[0])
            for part in holders[0].args:
                terms += _log_terms(sp.Mul(*factors, part))
        else:
            terms.append(term)
    return terms


def _positive_factors(product: sp.Expr, card: Card) -> list[tuple[sp.Expr, sp.Expr]]:
    """A positive product as powers of positive bases.

    A factor of unknown sign is positive too if it is the only one and its power is odd.
    """
    coefficient, powers = split(product)
    doubtful = [power for base, power in powers if not _is_positive(base, card)]
    if coefficient < 0 or doubtful not in ([], [1], [-1]):
        return [(product, sp.S.One)]
    primes = sp.factorrat(coefficient, limit=100)
    return [*((sp.Integer(p), sp.Integer(n)) for p, n in primes.items()), *powers]


def _is_positive(expression: sp.Expr, card: Card) -> bool:
    if expression.is_Symbol:
        domains = {v.symbol: v.domain for v in card.data + card.variables}
        return expression in domains and bool(domains[expression].lower.is_nonnegative)
    if isinstance(expression, sp.Add | sp.Mul | tensors.Head | tensors.Last):
        return all(_is_positive(argument, card) for argument in expression.args)
    return isinstance(expression, Positive | sp.exp) or bool(expression.is_positive)
