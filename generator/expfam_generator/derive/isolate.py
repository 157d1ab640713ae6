"""Solve one equation for one unknown, where undoing its operations in turn is enough."""

import sympy as sp

from expfam_generator.algebra.factoring import factor
from expfam_generator.algebra.hypergeometric import LambertW
from expfam_generator.algebra.normalise import terms
from expfam_generator.algebra.rational import Hidden, affordable
from expfam_generator.algebra.tensors import (
    Append,
    CumSum,
    Head,
    Inv,
    MatMul,
    MatVec,
    Roll,
    shape_of,
)
from expfam_generator.derive.simplifier import Simplifier

_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.tan: sp.atan,
    sp.atan: sp.tan,
    sp.tanh: lambda y: sp.log((1 + y) / (1 - y)) / 2,
    sp.sinh: lambda y: sp.log(y + sp.sqrt(1 + y**2)),
    Inv: Inv,
    CumSum: lambda y: y - Roll(Append(Head(y), 0), -1),
}

Equation = tuple[sp.Expr, sp.Expr]


def isolate(
    left: sp.Expr, right: sp.Expr, unknown: sp.Symbol, simplifier: Simplifier
) -> sp.Expr | None:
    """The unknown, from left = right where only `left` holds it; None if there is no such form."""
    found = isolate_with_margins(left, right, unknown, simplifier)
    return None if found is None else found[0]


def isolate_with_margins(
    left: sp.Expr, right: sp.Expr, unknown: sp.Symbol, simplifier: Simplifier
) -> tuple[sp.Expr, tuple[sp.Expr, ...]] | None:
    """The unknown, and what must be positive for it to solve the equation.

    sqrt(v) = y gives v = y**2, which no longer shows that y > 0.
    """
    margins: list[sp.Expr] = []
    while left != unknown:
        if shape_of(left) is not shape_of(unknown) or not left.has(unknown):
            return None
        if left.is_Pow and not left.exp.is_Integer and left.base.has(unknown):
            margins.append(right)
        elif isinstance(left, sp.atan):
            margins += [sp.pi / 2 - right, sp.pi / 2 + right]
        elif (pair := _below_peak(left, right, simplifier)) is not None:
            left, right, margin = pair
            margins.append(margin)
            continue
        step = _undo(left, right, unknown, simplifier) or _gather(left, right, unknown)
        if step is None:
            return None
        left, right = step
    return right, tuple(margins)


def _undo(
    left: sp.Expr, right: sp.Expr, unknown: sp.Symbol, simplifier: Simplifier
) -> Equation | None:
    """Move the outermost operation to the other side."""
    if left.is_Add or left.is_Mul:
        known, rest = left.as_independent(unknown, as_Add=left.is_Add)
        if rest != left:
            return rest, right - known if left.is_Add else right / known
        return _undo_logs(left, right) if left.is_Add else None
    if left.is_Pow:
        base, power = left.args
        if not base.has(unknown):
            return power, sp.log(right) / sp.log(base)
        side = 1 if power == -1 or not power.is_Integer else simplifier.sign(base)
        if power.has(unknown) or side is None:
            return None
        return base, side * (side**power * right) ** (1 / power)
    if isinstance(left, MatMul):
        return _undo_product(left, right, unknown, simplifier)
    if isinstance(left, MatVec) and not left.args[0].has(unknown):
        if not shape_of(left.args[0]).is_square:
            return None
        side = simplifier.sign(left.args[0]) or 1
        return left.args[1], side * MatVec(Inv(side * left.args[0]), right)
    if left.func in _INVERSES:
        return left.args[0], _INVERSES[left.func](right)
    return None


def _below_peak(
    left: sp.Expr, right: sp.Expr, simplifier: Simplifier
) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """b log u - a u = y, short of its peak at u = b/a: u, its value, and a margin."""
    for term in left.args if left.is_Add and len(left.args) == 2 else ():
        b, call = term.as_coeff_Mul()
        rate = (term - left) / (b * call.args[0]) if isinstance(call, sp.log) else sp.S.Zero
        if rate.is_Rational and rate > 0 and simplifier.sign(1 - rate * call.args[0]) == 1:
            value = -LambertW(-rate * sp.exp(right / b)) / rate
            return call.args[0], value, -1 - sp.log(rate) - right / b
    return None


def _undo_product(
    left: sp.Expr, right: sp.Expr, unknown: sp.Symbol, simplifier: Simplifier
) -> Equation | None:
    """Take a known definite factor off either end of a product of matrices."""
    for order in (1, -1):
        end, *rest = left.args[::order]
        if shape_of(end).is_square and not end.has(unknown) and (side := simplifier.sign(end)):
            moved = side * MatMul(*(Inv(side * end), right)[::order])
            return MatMul(*rest[::order]) if rest[1:] else rest[0], moved
    return None


def _undo_logs(left: sp.Expr, right: sp.Expr) -> Equation | None:
    """c log a - c log b = y, as a/b = exp(y/c)."""
    parts = [term.as_independent(sp.log, as_Add=False) for term in left.args]
    scale = parts[0][0]
    if not all(isinstance(log, sp.log) and c in (scale, -scale) for c, log in parts):
        return None
    return sp.Mul(*(log.args[0] ** (c / scale) for c, log in parts)), sp.exp(right / scale)


def _gather(left: sp.Expr, right: sp.Expr, unknown: sp.Symbol) -> Equation | None:
    """Bring together the places where one function of the unknown stands in a linear fraction."""
    if shape_of(left).is_square:
        parts = terms(left)
        if len({atom for _, atom in parts}) != 1 or parts[0][1] == left:
            return None
        return parts[0][1], right / sp.Add(*(scale for scale, _ in parts))
    table = Hidden()
    hidden, value = table.hide(left), sp.Symbol("@value")
    kernels = [s for s in hidden.free_symbols if table.reveal(s).has(unknown)]
    if len(kernels) != 1 or hidden == kernels[0] or not affordable(hidden):
        return None
    above, below = map(sp.expand, sp.fraction(factor(hidden)))
    polynomial = sp.Poly(above - value * below, kernels[0])
    if len(polynomial.terms()) != 2:
        return None
    ((high,), a), ((low,), b) = polynomial.terms()
    kernel = table.reveal(kernels[0] ** (high - low))
    return None if kernel == left else (kernel, table.reveal(-b / a).xreplace({value: right}))
