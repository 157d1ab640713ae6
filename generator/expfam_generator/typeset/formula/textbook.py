"""Rewrite an expression with the functions that a book would use. The value stays the same.

The algebra holds log Gamma, log det and the like as single nodes. Here each becomes the logarithm
of a function, so that one rule joins logarithms and another turns a log density into a product.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import permutations

import sympy as sp

from expfam_generator.algebra import special, tensors
from expfam_generator.algebra.tensors import Average, Operation, Shape, Total
from expfam_generator.card.model import Card
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.typeset.formula.order import split

# Logarithms are joined while the result has at most this many operations: enough for a ratio of
# two beta functions, and too few for a fraction that would fill a line.
_JOINED_OPERATIONS = 9


class Positive(sp.Function):
    """A function with positive values, which exists only to be printed."""

    is_real = True


class Gamma(Positive):
    """Gamma(x)."""


class Factorial(Positive):
    """Factorial(n)."""


class Beta(Positive):
    """Beta(a, b)."""


class Binomial(Positive):
    """Binomial(n, k)."""


class MvGamma(Positive):
    """MvGamma(a, d)."""


class BesselI(Positive):
    """BesselI(v, x)."""


class BesselK(Positive):
    """BesselK(v, x)."""


class Erfc(Positive):
    """Erfc(x)."""


class Det(Operation, Positive):
    """Det(M)."""

    result = Shape.SCALAR


class Product(Operation, Positive):
    """Product(v, n): the product of n entries."""

    result = Shape.SCALAR


class SampleSum(Average):
    """SampleSum(u): the sum of u(x) over the observations. It inherits only the rule of shape."""


class Bar(Average):
    """Bar(u): an average that is written with a bar, where sums would crowd a formula."""


_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    special.LogMvGamma: lambda a, d: sp.log(MvGamma(a, d)),
    special.LogBesselI: lambda v, x: sp.log(BesselI(v, x)),
    special.LogBesselK: lambda v, x: sp.log(BesselK(v, x)),
    special.LogErfc: lambda x: sp.log(Erfc(x)),
    special.Log1p: lambda x: sp.log(1 + x),
    special.Expm1: lambda x: sp.exp(x) - 1,
    special.Softplus: lambda x: sp.log(1 + sp.exp(x)),
    tensors.LogDet: lambda matrix: sp.log(Det(matrix)),
    Average: lambda u: SampleSum(u) / SAMPLE_SIZE,
}


def spelled(expression: sp.Expr, card: Card) -> sp.Expr:
    """The same formula, term for term, in printable functions."""
    if not expression.args:
        return expression
    arguments = tuple(spelled(argument, card) for argument in expression.args)
    if isinstance(expression, special.LogGamma):
        (x,) = arguments
        whole = _is_whole(x, card) and x.as_coeff_Add()[0] > 0
        return sp.log(Factorial(x - 1) if whole else Gamma(x))
    if type(expression) in _REWRITES:
        return _REWRITES[type(expression)](*arguments)
    if arguments == expression.args:
        return expression
    rebuilt = expression.func(*arguments)
    return _name_ratios(rebuilt) if isinstance(expression, sp.exp) else rebuilt


def _is_whole(expression: sp.Expr, card: Card) -> bool:
    if expression.is_Symbol:
        counts = [v.symbol for v in card.data + card.variables if v.domain.integer]
        return expression in (*counts, tensors.DIMENSION)
    if isinstance(expression, sp.Add | sp.Mul | Total | tensors.Head | tensors.Last):
        return all(_is_whole(argument, card) for argument in expression.args)
    return bool(expression.is_Integer)


def polished(expression: sp.Expr, card: Card) -> sp.Expr:
    """The formula with like logarithms joined, and traces of outer products as quadratic forms."""
    return _polish(spelled(expression, card))


def _polish(expression: sp.Expr) -> sp.Expr:
    if not expression.args:
        return expression
    arguments = tuple(_polish(argument) for argument in expression.args)
    if arguments != expression.args:
        expression = expression.func(*arguments)
    if expression.is_Add:
        return _join_logarithms(expression)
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


def _as_logarithm(term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """(c, u) if the term is c log u, with no other logarithm in it."""
    factors = sp.Mul.make_args(term)
    logarithms = [factor for factor in factors if isinstance(factor, sp.log)]
    others = sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.log)))
    if len(logarithms) != 1 or others.has(sp.log):
        return None
    return others, logarithms[0].args[0]


def _join_logarithms(total: sp.Expr) -> sp.Expr:
    """c log a - c log b as c log(a/b), among functions of one kind, and under like sums too."""
    kept: list[sp.Expr] = []
    groups = defaultdict(list)
    for term in total.args:
        weight, inside = term.as_independent(Total, as_Add=False)
        summed = isinstance(inside, Total) and isinstance(inside.args[0], sp.log)
        found = (weight, inside.args[0].args[0]) if summed else _as_logarithm(term)
        if found is None:
            kept.append(term)
            continue
        weight, argument = found
        sign = -1 if split(weight)[0] < 0 or weight.could_extract_minus_sign() else 1
        kind = type(argument) if isinstance(argument, Positive) else None
        key = sign * weight, Gamma if kind is Factorial else kind, summed and inside.args[1]
        groups[key].append((sign, argument, term))
    for (weight, _, length), members in groups.items():
        joined = _name_ratios(sp.Mul(*(argument**sign for sign, argument, _ in members)))
        top, bottom = sp.fraction(joined)
        if top in (1, -1) or (bottom != 1 and split(weight)[0] < 0):
            weight, joined = -weight, 1 / joined
        if len(members) > 1 and _size(joined) <= _JOINED_OPERATIONS:
            logarithm = sp.log(joined, evaluate=False)
            kept.append(weight * (Total(logarithm, length) if length else logarithm))
        else:
            kept += [term for _, _, term in members]
    return sp.Add(*kept)


def _size(expression: sp.Basic) -> int:
    return sum(1 for node in sp.preorder_traversal(expression) if node.args)


def _name_ratios(product: sp.Expr) -> sp.Expr:
    """Find beta functions and binomial coefficients among the factors."""
    powers = product.as_powers_dict()
    for kind in (Gamma, Factorial):
        found = sorted((base for base in powers if isinstance(base, kind)), key=sp.default_sort_key)
        for first, second, whole in permutations(found, 3):
            (a,), (b,), (total,) = first.args, second.args, whole.args
            power = powers[first]
            if power == powers[second] == -powers[whole] and sp.expand(a + b - total) == 0:
                named = Beta(a, b) if kind is Gamma else 1 / Binomial(total, a)
                rest = (u**n for u, n in powers.items() if u not in (first, second, whole))
                return _name_ratios(sp.Mul(*rest)) * named**power
    return product


def density(log_density: sp.Expr, card: Card) -> sp.Expr:
    """exp(log_density) as a product of powers, with one exponential for what is left."""
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    rest = []
    for term in _log_terms(spelled(log_density, card)):
        weight, inside = term.as_independent(Total, as_Add=False)
        found = _as_logarithm(term)
        if isinstance(inside, Total) and (entry := _as_logarithm(inside.args[0])):
            exponent = sp.expand(weight * entry[0])
            sign = -1 if exponent.is_Number and exponent < 0 else 1
            powers[Product(entry[1] ** (sign * exponent), inside.args[1])] += sign
        elif found is None:
            rest.append(term)
        else:
            for base, power in _positive_factors(found[1], card):
                powers[base] += power * found[0]
    factors = sp.Mul(*(sp.Pow(base, sp.expand(power)) for base, power in powers.items()))
    factors = _join_products(_name_ratios(factors))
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
