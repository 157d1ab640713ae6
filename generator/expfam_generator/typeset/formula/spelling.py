"""The functions that a book would use, in place of the algebra's own.

The algebra holds log Gamma, log det and the like as single nodes. Here each becomes the logarithm
of a function, so that one rule joins logarithms and another turns a log density into a product.
"""

from collections.abc import Callable
from itertools import permutations

import sympy as sp

from expfam_generator.algebra import hypergeometric, special, tensors
from expfam_generator.algebra.indicators import IsNonzero, IsPositive
from expfam_generator.algebra.integrals import LogIntegral
from expfam_generator.algebra.tensors import Average, Operation, Shape, Total
from expfam_generator.card.model import Card
from expfam_generator.card.published import SAMPLE_SIZE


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


class LowerGamma(Positive):
    """LowerGamma(a, x)."""


class UpperGamma(Positive):
    """UpperGamma(a, x)."""


class LowerBeta(Positive):
    """LowerBeta(x, a, b)."""


class Kummer(Positive):
    """Kummer(a, b, x)."""


class AbsGamma(Positive):
    """AbsGamma(a, b): the modulus of Gamma(a + b i)."""


class Erfc(Positive):
    """Erfc(x)."""


class Ndtr(Positive):
    """Ndtr(z): the integral of `Bell` up to z."""


class Bell(Positive):
    """Bell(z): exp(-z**2/2)/sqrt(2*pi)."""


class Mills(Positive):
    """Mills(z): Bell(z)/Ndtr(z), kept together as one fraction."""


class Slashed(Positive):
    """Slashed(f): a function with slashes in its arguments, so that it fits above a bar."""


class Det(Operation, Positive):
    """Det(M)."""

    result = Shape.SCALAR


class Product(Operation, Positive):
    """Product(v, n): the product of n entries."""

    result = Shape.SCALAR


class Normalizer(Operation):
    """Normalizer(s): F, where it is an integral. The parameter s keeps it from being a number."""

    result = Shape.SCALAR


class SampleSum(Average):
    """SampleSum(u): the sum of u(x) over the observations. It inherits only the rule of shape."""


class Bar(Average):
    """Bar(u): an average that is written with a bar, where sums would crowd a formula."""


_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    special.LogMvGamma: lambda a, d: sp.log(MvGamma(a, d)),
    special.LogBesselI: lambda v, x: sp.log(BesselI(v, x)),
    special.LogBesselK: lambda v, x: sp.log(BesselK(v, x)),
    hypergeometric.LogLowerGamma: lambda a, x: sp.log(LowerGamma(a, x)),
    hypergeometric.LogUpperGamma: lambda a, x: sp.log(UpperGamma(a, x)),
    hypergeometric.LogLowerBeta: lambda a, b, x: sp.log(LowerBeta(x, a, b)),
    hypergeometric.LogKummer: lambda a, b, x: sp.log(Kummer(a, b, x)),
    special.LogAbsGamma: lambda a, b: sp.log(AbsGamma(a, b)),
    special.LogErfc: lambda x: sp.log(Erfc(x)),
    special.LogErfGap: lambda a, b: sp.log(sp.erf(b) - sp.erf(a)),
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
    if isinstance(expression, LogIntegral):
        return Normalizer(card.parameters[0].symbol)
    if isinstance(expression, sp.exp) and (ratio := _mills_power(expression.args[0], card)):
        return ratio
    arguments = tuple(spelled(argument, card) for argument in expression.args)
    if isinstance(expression, special.LogGamma):
        (x,) = arguments
        whole = _is_whole(x, card) and x.as_coeff_Add()[0] > 0
        return sp.log(Factorial(x - 1) if whole else Gamma(x))
    if isinstance(expression, special.LogErfc) and _is_standard_score(arguments[0], card):
        return sp.log(2) + sp.log(Ndtr(-sp.sqrt(2) * arguments[0]))
    if isinstance(expression, special.LogErfGap) and _is_standard_score(arguments[0], card):
        lower, upper = (Ndtr(sp.sqrt(2) * end) for end in arguments)
        return sp.log(2) + sp.log(upper - lower)
    if isinstance(expression, special.Where) and arguments[2] == 0:
        test, value, _ = arguments
        return value * (IsNonzero(*test.args) if isinstance(test, sp.Abs) else IsPositive(test))
    if type(expression) in _REWRITES:
        return _REWRITES[type(expression)](*arguments)
    if arguments == expression.args:
        return expression
    rebuilt = expression.func(*arguments)
    return name_ratios(rebuilt) if isinstance(expression, sp.exp) else rebuilt


def _is_standard_score(u: sp.Expr, card: Card) -> bool:
    """Whether erfc(u) reads better as 2 Phi(-sqrt(2) u), and the card leaves that letter free."""
    taken = any("phi" in variable.latex.lower() for variable in card.data + card.variables)
    return not taken and not u.as_coeff_Mul()[0].is_Integer


def _mills_power(exponent: sp.Expr, card: Card) -> sp.Expr | None:
    """exp(exponent), if that is a power of exp(-u**2)/erfc(u)."""
    for term in sp.Add.make_args(exponent):
        weight, function = term.as_coeff_Mul()
        if isinstance(function, special.LogErfc) and _is_standard_score(function.args[0], card):
            (u,) = function.args
            if exponent == term + weight * u**2:
                return (sp.sqrt(sp.pi / 2) * Mills(spelled(-sp.sqrt(2) * u, card))) ** -weight
    return None


def _is_whole(expression: sp.Expr, card: Card) -> bool:
    if expression.is_Symbol:
        counts = [v.symbol for v in card.data + card.variables if v.domain.integer]
        return expression in (*counts, tensors.DIMENSION)
    if isinstance(expression, sp.Add | sp.Mul | Total | tensors.Head | tensors.Last):
        return all(_is_whole(argument, card) for argument in expression.args)
    return bool(expression.is_Integer)


def name_ratios(product: sp.Expr) -> sp.Expr:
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
                return name_ratios(sp.Mul(*rest)) * named**power
    return product
