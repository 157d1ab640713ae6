"""Rewrite a formula with the primitives that lose least: log1p, expm1, softplus, whitening."""

import sympy as sp

from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.rational import length
from expfam_generator.algebra.special import Expm1, Log1p, Softplus, Where
from expfam_generator.algebra.tensors import (
    Inv,
    MatMul,
    MatVec,
    Operation,
    Shape,
    Total,
    Trace,
    Transpose,
    shape_of,
)


class Inner(Operation):
    """Inner(u, v): a sum of products, of two vectors or of two matrices, that is never formed."""

    result = Shape.SCALAR


class Mahalanobis(Operation):
    """Mahalanobis(M, u): u' inv(M) u as a sum of squares, which cannot cancel."""

    result = Shape.SCALAR


def for_computing(node: sp.Expr) -> sp.Expr:
    """An equal formula that is more accurate, or quicker, in floating point."""
    if not node.args:
        return node
    if isinstance(node, sp.log):
        return _logarithm(node.args[0])
    if isinstance(node, Where):
        # The other branch is computed too, and an infinity in it would take the slow route.
        test, yes, no = node.args
        node = Where(test, yes.xreplace({sp.log(test): sp.log(Where(test, test, 1))}), no)
    node = _cancelled(node) if node.is_Mul else node
    if not node.args:
        return node
    node = node.func(*map(for_computing, node.args))
    if node.is_Mul and len(growths := [u for u in node.args if isinstance(u, sp.exp)]) > 1:
        # Apart they may overflow where their product does not, as in a ratio of gamma functions.
        rest = (factor for factor in node.args if factor not in growths)
        return sp.Mul(*rest, sp.exp(sp.Add(*(growth.args[0] for growth in growths))))
    if node.is_Add and len(node.args) == 2:
        constant, growth = node.as_coeff_Add()
        if constant != 0 and isinstance(-growth / constant, sp.exp):
            return -constant * Expm1((-growth / constant).args[0])
    if isinstance(node, Indicator):
        return node.choose()
    if isinstance(node, sp.asinh):
        (u,) = node.args
        return Log1p(u + u**2 / (1 + sp.sqrt(1 + u**2)))
    if isinstance(node, Total):
        return _sum(node)
    if isinstance(node, MatMul) and node.args[3:] and node.has(Transpose):
        return MatMul(MatMul(*node.args[:2]), MatMul(*node.args[2:]))  # Each half can be named.
    if isinstance(node, Trace) and isinstance(node.args[0], MatMul):
        # tr(AB) is the sum of A * B when either is symmetric: d**2 operations in place of d**3.
        factors = node.args[0].args
        if len(factors) == 2 and all(
            (m.is_Symbol or isinstance(m, Inv)) and shape_of(m).is_square for m in factors
        ):
            return Inner(*factors)
    return node


def _cancelled(product: sp.Expr) -> sp.Expr:
    """(a + b exp(u)) exp(-u) as a exp(-u) + b, which overflows only if its value does."""
    for decay in (factor for factor in product.args if isinstance(factor, sp.exp)):
        for total in (factor for factor in product.args if factor.is_Add):
            if any(length(term * decay) < length(term) for term in total.args):
                rest = (factor for factor in product.args if factor not in (decay, total))
                return sp.Mul(*rest, sp.Add(*(term * decay for term in total.args)))
    return product


def _logarithm(argument: sp.Expr) -> sp.Expr:
    constant, rest = argument.as_coeff_Add()
    if constant == 1 and rest != 0:
        if isinstance(rest, sp.exp):
            return Softplus(for_computing(rest.args[0]))
        return Log1p(for_computing(rest))
    return sp.log(for_computing(argument))


def _sum(total: Total) -> sp.Expr:
    entries = total.args[0]
    square = entries.is_Pow and entries.exp == 2
    pair = (entries.base,) * 2 if square else sp.Mul.make_args(entries)
    if len(pair) != 2 or any(
        shape_of(u).rank == 0 or (u.is_Pow and u.exp.is_negative) for u in pair
    ):
        return total
    for u, v in (pair, pair[::-1]):
        if isinstance(v, MatVec) and isinstance(v.args[0], Inv) and v.args[1] == u:
            return Mahalanobis(v.args[0].args[0], u)
    return Inner(*pair)
