"""Reverse-mode differentiation, with one vector-Jacobian rule per tensor operation."""

from collections.abc import Callable, Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.normalise import transpose
from expfam_generator.algebra.special import NoDerivative
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITIES,
    Across,
    Append,
    CumSum,
    Entry,
    Head,
    Inv,
    Last,
    LogDet,
    MatMul,
    MatVec,
    Operation,
    Outer,
    Roll,
    RowTotals,
    Total,
    Trace,
    Transpose,
    inner,
    shape_of,
)


def _through_product(weight: sp.Expr, *factors: sp.Expr) -> list[sp.Expr]:
    flipped = [transpose(factor) for factor in factors]
    return [MatMul(*flipped[:i][::-1], weight, *flipped[:i:-1]) for i in range(len(factors))]


def _through_entry(weight: sp.Expr, value: sp.Expr, *places: sp.Expr) -> list[sp.Expr]:
    axes = [Roll(Append(0, 1), -1 - place) for place in places]
    return [weight * (Outer(*axes) if axes[1:] else axes[0])]


def _through_append(weight: sp.Expr, head: sp.Expr, last: sp.Expr) -> list[sp.Expr]:
    share, rest = (Head(weight), Last(weight)) if shape_of(weight).rank else (weight, weight)
    # A scalar stands for every entry of the head, and collects their weights.
    return [share if shape_of(head).rank else Total(share, DIMENSION - 1), rest]


# Each rule maps the weight on an operation's result to the weight on each tensor argument.
_RULES: dict[type, Callable[..., Sequence[sp.Expr]]] = {
    Total: lambda w, v, n: [w],
    Trace: lambda w, m: [w * IDENTITIES[shape_of(m)]],
    LogDet: lambda w, m: [w * Inv(m)],
    Inv: lambda w, m: [-MatMul(Inv(m), w, Inv(m))],
    Outer: lambda w, u, v: [MatVec(w, v), MatVec(transpose(w), u)],
    MatVec: lambda w, m, v: [Outer(w, v), MatVec(transpose(m), w)],
    MatMul: _through_product,
    Transpose: lambda w, m: [transpose(w)],
    RowTotals: lambda w, m: [Across(w)],
    Across: lambda w, v: [RowTotals(w)],
    Head: lambda w, v: [Append(w, 0)],
    Roll: lambda w, v, n: [Roll(w, -n) if shape_of(w).rank else w],
    CumSum: lambda w, v: [Total(w, DIMENSION) - CumSum(w) + w],
    Entry: _through_entry,
    Last: lambda w, v: [Append(0, w)],
    Append: _through_append,
}


def gradient(scalar: sp.Expr, symbols: Sequence[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """The gradient in each symbol, unsimplified. That in a symmetric matrix is symmetric."""
    found = dict.fromkeys(symbols, sp.S.Zero)

    def pull(node: sp.Expr, weight: sp.Expr) -> None:
        if node in found:
            found[node] += weight
            return
        for child, share in _shares(node, weight, symbols):
            pull(child, share)

    pull(scalar, sp.S.One)
    return tuple(
        (value + transpose(value)) / 2 if shape_of(key).is_square else value
        for key, value in found.items()
    )


def _shares(
    node: sp.Expr, weight: sp.Expr, symbols: Sequence[sp.Symbol]
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The weight that a node passes to each argument that holds one of the symbols."""
    live = [i for i, child in enumerate(node.args) if child.has(*symbols)]
    if isinstance(node, Operation) and live:
        if type(node) not in _RULES:
            raise NoDerivative(f"{type(node).__name__.lower()} cannot be differentiated")
        if type(node) in (MatMul, Outer, Transpose) and not shape_of(weight).rank:
            raise NoDerivative("we lack the gradient of the plain total of a product of matrices")
        shares = _RULES[type(node)](weight, *node.args)
        yield from ((node.args[i], shares[i]) for i in live)
        return
    shape = shape_of(node)
    for i in live:
        child, slope = node.args[i], _partial(node, i)
        # A scalar that was broadcast collects the weight of every entry.
        yield child, weight * slope if shape_of(child) is shape else inner(weight, slope, shape)


def _partial(node: sp.Expr, index: int) -> sp.Expr:
    """The derivative of an entry-by-entry node in one of its arguments."""
    if node.is_Add:
        return sp.S.One
    if node.is_Mul:
        return sp.Mul(*node.args[:index], *node.args[index + 1 :])
    if node.is_Pow:
        base, exponent = node.args
        return node * sp.log(base) if index else exponent * base ** (exponent - 1)
    return sp.S.Zero if isinstance(node, sp.sign) else node.fdiff(index + 1)
