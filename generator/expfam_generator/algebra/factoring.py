"""Factor a rational function of symbols with FLINT.

sympy's own algorithm tries random points, and on some small inputs does not end for minutes.
"""

from functools import lru_cache
from typing import Any

import flint
import sympy as sp

Fraction = tuple[Any, Any]


@lru_cache(maxsize=16384)
def factor(expression: sp.Expr) -> sp.Expr:
    """A number times powers of irreducible polynomials, each with a positive leading term."""
    symbols = sp.Poly(sp.Add(*expression.free_symbols)).gens if expression.free_symbols else ()
    if not symbols:
        return expression
    ring = flint.fmpz_mpoly_ctx.get([f"x{i}" for i in range(len(symbols))], "lex")
    above, below = _fraction(expression, dict(zip(symbols, ring.gens(), strict=True)), ring)
    if below.is_zero():
        return expression
    number, powers = sp.S.One, []
    for polynomial, side in (above, 1), (below, -1):
        content, factors = polynomial.factor()
        number *= sp.Integer(int(content)) ** side
        powers += [_as_sum(base, symbols) ** (side * int(power)) for base, power in factors]
    product = sp.Mul(*powers)
    # sympy would multiply a number into a lone sum.
    if product.is_Add and number not in (0, 1, -1):
        return sp.Mul(number, product, evaluate=False)
    return number * product


def _fraction(node: sp.Expr, variables: dict[sp.Symbol, Any], ring: Any) -> Fraction:
    """The numerator and the denominator, with no common factor."""
    if node.is_Rational:
        return ring.constant(node.p), ring.constant(node.q)
    if node.is_Symbol:
        return variables[node], ring.constant(1)
    if node.is_Pow:
        above, below = _fraction(node.base, variables, ring)[:: 1 if node.exp > 0 else -1]
        return above ** abs(int(node.exp)), below ** abs(int(node.exp))
    (above, below), *others = (_fraction(part, variables, ring) for part in node.args)
    for top, bottom in others:
        above, below = above * top if node.is_Mul else above * bottom + top * below, below * bottom
        if not (common := above.gcd(below)).is_zero():
            above, below = above / common, below / common
    return above, below


def _as_sum(polynomial: Any, symbols: tuple[sp.Symbol, ...]) -> sp.Expr:
    return sp.Add(
        *(
            sp.Mul(int(number), *(s ** int(n) for s, n in zip(symbols, exponents, strict=True)))
            for exponents, number in polynomial.terms()
        )
    )
