"""Distribution functions in closed form, where F shows the law of a monotone statistic.

The derivatives of F along a block y of t are the cumulants of y. If the third vanishes for every
member, y is a shifted and scaled standard normal variable. If its square is four times the cube of
the second, y is a shifted and scaled standard exponential one.
"""

import sympy as sp

from expfam_generator.algebra.atoms import choices
from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.special import LogErfc
from expfam_generator.algebra.tensors import Shape
from expfam_generator.card.model import Card
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier


def closed_tails(card: Card) -> tuple[sp.Expr, sp.Expr] | None:
    """P(X <= x) and P(X > x) inside the support, in the source parameters."""
    data, *others = card.data
    on_line = data.domain.shape is Shape.SCALAR and data.domain.structure is not Structure.CIRCLE
    if others or card.has_dimension or data.domain.integer or not on_line:
        return None
    if any(True for _ in choices(sp.Tuple(*card.t, card.k))):
        return None
    simplifier = Simplifier(card)
    for theta, y in zip(card.theta, card.t, strict=True):
        # Neither law has a function but the logarithm in its F, and others are slow to simplify.
        if any(f.has(theta) and not isinstance(f, sp.log) for f in card.F.atoms(sp.Function)):
            continue
        if not (trend := _trend(y, data.symbol, simplifier)):
            continue
        mean, second, third = (
            simplifier.tidy(card.F.diff(theta, n).xreplace(card.natural)) for n in (1, 2, 3)
        )
        if third == 0:
            z = trend * (y - polish(mean)) / sp.sqrt(2 * polish(second))
            return sp.exp(LogErfc(-z)) / 2, sp.exp(LogErfc(z)) / 2
        if (side := simplifier.sign(third)) and simplifier.is_zero(third**2 - 4 * second**3):
            rate = simplifier.tidy(2 * second / third)
            beyond = sp.exp(-polish(simplifier.tidy(rate * (y - mean) + 1)))
            return (1 - beyond, beyond) if side == trend else (beyond, 1 - beyond)
    return None


def _trend(y: sp.Expr, x: sp.Symbol, simplifier: Simplifier) -> int | None:
    """1 if y provably rises with x, and -1 if it falls. Across a pole it does neither."""
    divisors = [p.base for p in y.atoms(sp.Pow) if p.base.has(x) and not p.exp.is_positive]
    if y.has(sp.tan, sp.sign) or not all(map(simplifier.sign, divisors)):
        return None
    return simplifier.sign(simplifier.tidy(y.diff(x)))
