"""Regroup a simplified formula as a textbook would print it."""

from collections.abc import Iterable

import sympy as sp
from sympy.simplify.fu import TR10i

from expfam_generator.algebra.rational import length
from expfam_generator.algebra.tensors import Operation, Shape, Total, shape_of, symbol
from expfam_generator.derive.simplifier import Simplifier


def complete_squares(
    expression: sp.Expr, pairs: Iterable[tuple[sp.Expr, sp.Expr]], simplifier: Simplifier
) -> sp.Expr:
    """Simplify, writing each pair (a, b) through a - b wherever that is shorter.

    It turns a**2 - 2*a*b + b**2 into (a - b)**2, for vectors and quadratic forms too, which is
    also the form that keeps its digits when a and b are large and close.
    """
    best = simplifier.tidy(expression)
    gaps: dict[sp.Symbol, sp.Expr] = {}
    for a, b in pairs:
        gap = symbol(f"@gap{len(gaps)}", shape_of(a))
        shifted = _replace_in_polynomial(expression, a, b + gap)
        trial = simplifier.tidy(shifted)
        if length(trial) + 2 * trial.count(gap) < length(best):
            expression, best, gaps[gap] = shifted, trial, a - b
    return best.xreplace(gaps)


def _replace_in_polynomial(node: sp.Expr, old: sp.Expr, new: sp.Expr) -> sp.Expr:
    """Replace `old` except inside functions and denominators."""
    if node == old:
        return new
    power = node.is_Pow and node.exp.is_Integer and node.exp > 0
    if node.is_Add or node.is_Mul or power or isinstance(node, Operation):
        return node.func(*(_replace_in_polynomial(part, old, new) for part in node.args))
    return node


def polish(node: sp.Expr) -> sp.Expr:
    """Join logarithms into ratios, sums over entries into one, and products of exponentials."""
    if not node.args:
        return node
    node = node.func(*map(polish, node.args))
    if node.is_Mul:
        return _join_powers(node)
    if isinstance(node, sp.exp) and len(sp.Add.make_args(node.args[0])) == 2:
        # (a - b)/c keeps the digits that a/c - b/c loses.
        return sp.exp(min(node.args[0], sp.factor_terms(node.args[0]), key=length))
    if node.is_Add and not shape_of(node).is_square:
        node = _join_logs(_join_totals(node))
        if node.has(sp.sin) and node.has(sp.cos):
            return min(node, TR10i(node), key=length)
    return node


def _join_powers(product: sp.Expr) -> sp.Expr:
    """exp(a) exp(b) as exp(a + b), and a**c / b**c as (a/b)**c: neither overflows as soon."""
    exponents = [f.args[0] for f in product.args if isinstance(f, sp.exp)]
    factors = [f for f in product.args if not isinstance(f, sp.exp)]
    bases: dict[sp.Expr, sp.Expr] = {}
    for factor in [f for f in factors if f.is_Pow and not f.exp.is_number]:
        factors.remove(factor)
        side = -1 if factor.exp.could_extract_minus_sign() else 1
        bases[side * factor.exp] = bases.get(side * factor.exp, 1) * factor.base**side
    powers = [
        (1 / base) ** -power if sp.numer(base) == 1 else base**power
        for power, base in bases.items()
    ]
    return sp.Mul(*factors, *powers, sp.exp(sp.Add(*exponents)))


def _split(term: sp.Expr, kind: type) -> tuple[sp.Expr, sp.Expr] | None:
    """A term as a coefficient and its one factor of the given kind."""
    found = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, kind)]
    return (term / found[0], found[0]) if len(found) == 1 else None


def _join_logs(total: sp.Expr) -> sp.Expr:
    """c log a - c log b as c log(a/b); a constant's logarithm joins one of either sign."""
    rest, logs = [], []
    for term in sp.Add.make_args(total):
        pair = _split(term, sp.log)
        if pair is None:
            rest.append(term)
        else:
            logs.append((pair[0], pair[1].args[0]))
    logs.sort(key=lambda pair: (pair[1].is_number, sp.default_sort_key(pair[1])))
    joined: list[tuple[sp.Expr, sp.Expr]] = []
    for scale, value in logs:
        for i, (other_scale, other) in enumerate(joined):
            if sp.expand_mul(scale + other_scale) == 0:
                flip = _looks_negative(other_scale) and not value.is_number
                joined[i] = (scale, value / other) if flip else (other_scale, other / value)
                break
            if value.is_number and scale == other_scale:
                joined[i] = (scale, other * value)
                break
        else:
            joined.append((scale, value))
    signs = [-1 if _looks_negative(scale) and not _has_plus(scale) else 1 for scale, _ in joined]
    return sp.Add(
        *rest,
        *(
            sp.Mul(s, s * scale, sp.log(value))
            for s, (scale, value) in zip(signs, joined, strict=True)
        ),
    )


def _has_plus(scale: sp.Expr) -> bool:
    return any(term.as_coeff_Mul()[0] > 0 for term in sp.Add.make_args(scale))


def _looks_negative(scale: sp.Expr) -> bool:
    """Whether a coefficient reads better negated, as -p and p - 1 do."""
    return bool(scale.as_coeff_Add()[0] < 0 or not _has_plus(scale))


def _join_totals(total: sp.Expr) -> sp.Expr:
    """Sums over entries that share a factor, as one sum."""
    parts = list(sp.Add.make_args(total))
    for i, first in enumerate(parts):
        for j, second in enumerate(parts[:i]):
            a, b = _split(first, Total), _split(second, Total)
            if a is None or b is None or a[1].args[1] != b[1].args[1] or a[0] not in (b[0], -b[0]):
                continue
            scale = b[0] if a[0].could_extract_minus_sign() else a[0]
            entries = a[0] / scale * a[1].args[0] + b[0] / scale * b[1].args[0]
            common = sp.factor_terms(entries)
            if shape_of(common) is not Shape.SCALAR and len(sp.Mul.make_args(common)) > 1:
                others = [part for n, part in enumerate(parts) if n not in (i, j)]
                return _join_totals(sp.Add(*others, scale * Total(polish(common), a[1].args[1])))
    return total
