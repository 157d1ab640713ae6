"""The natural and expectation domains, as conditions on their blocks."""

from collections.abc import Iterator, Sequence

import mpmath
import sympy as sp

from expfam_generator.algebra.conditions import Condition, Structure
from expfam_generator.algebra.rational import factored
from expfam_generator.algebra.tensors import (
    Append,
    Inv,
    Shape,
    norm,
    shape_of,
    total,
)
from expfam_generator.card.model import Card, Variable
from expfam_generator.derive.invert import invert
from expfam_generator.derive.isolate import isolate
from expfam_generator.derive.model import Blocks, Inverse
from expfam_generator.derive.polish import polish
from expfam_generator.derive.signs import Signs
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.reference.evaluate import evaluate
from expfam_generator.reference.points import members

Conditions = tuple[Condition, ...]


def preimage(
    card: Card,
    variables: Sequence[Variable],
    values: Blocks,
    blocks: Sequence[sp.Symbol],
    simplifier: Simplifier,
) -> Conditions:
    """Conditions on the blocks under which each value is real and in its variable's domain."""
    evident = Signs((variable.symbol, variable.domain) for variable in card.fixed)
    at = {variable.symbol: value for variable, value in zip(variables, values, strict=True)}
    margins = [margin for variable in variables for margin in _margins(variable, at)]
    for node in (node for value in values for node in sp.postorder_traversal(value)):
        if isinstance(node, sp.log | Inv) or (node.is_Pow and not node.exp.is_Integer):
            margins.append(node.args[0])
    conditions = [
        _as_bound(factor, blocks, simplifier)
        for margin in margins
        if not margin.free_symbols & {variable.symbol for variable in variables}
        for factor in _signed_factors(margin, simplifier)
        if factor.has(*blocks) and evident(factor) is None
    ]
    return _in_order(conditions, blocks)


def _in_order(conditions: Sequence[Condition], blocks: Sequence[sp.Symbol]) -> Conditions:
    def last_block(condition: Condition) -> int:
        return max(i for i, block in enumerate(blocks) if condition.margin.has(block))

    distinct = {sp.expand_mul(condition.margin): condition for condition in conditions[::-1]}
    return tuple(sorted(list(distinct.values())[::-1], key=last_block))


def _margins(variable: Variable, at: dict[sp.Symbol, sp.Expr]) -> Iterator[sp.Expr]:
    """What must be positive for a variable's value to lie in its domain."""
    domain, value = variable.domain, at[variable.symbol]
    if domain.structure is Structure.POSITIVE_DEFINITE:
        yield value
    elif domain.structure in (Structure.BOX, Structure.SIMPLEX):
        for part in value.args if isinstance(value, Append) else [value]:
            if domain.lower != -sp.oo:
                yield part - domain.lower.xreplace(at)
            if domain.upper != sp.oo and domain.structure is Structure.BOX:
                yield domain.upper.xreplace(at) - part


def _signed_factors(positive: sp.Expr, simplifier: Simplifier) -> Iterator[sp.Expr]:
    """Split something positive into factors that are each positive throughout the family."""
    product = positive if shape_of(positive) is Shape.MATRIX else factored(positive)
    rest = sp.S.One
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if isinstance(factor, sp.exp | Inv) or not power.is_odd:
            continue
        side = simplifier.sign(base)
        if side is None:
            rest *= base
        else:
            rest *= side
            yield side * base
    if rest.free_symbols:
        yield rest


def _as_bound(margin: sp.Expr, blocks: Sequence[sp.Symbol], simplifier: Simplifier) -> Condition:
    """0 < margin, as a bound on its last block where that can be isolated."""
    block = [block for block in blocks if margin.has(block)][-1]
    bound = isolate(margin, sp.S.Zero, block, simplifier)
    if bound is not None and not bound.has(sp.zoo, sp.oo, sp.nan, sp.I):
        side = simplifier.sign(block - bound)
        slope = margin.coeff(block)
        if side is None and slope.is_Rational and slope != 0:
            side = 1 if slope > 0 else -1
        if side is not None:
            return Condition(*(polish(simplifier.tidy(bound)), block)[::side])
    negative = [term for term in sp.Add.make_args(margin) if term.could_extract_minus_sign()]
    return Condition(-sp.Add(*negative), margin - sp.Add(*negative))


def expectation_domain(
    card: Card, expectation: Blocks, inverse: Inverse, grad_F: Blocks, natural: Conditions
) -> Conditions | None:
    """The image of grad F: from the closed inverse, or else from the convex hull of t."""
    if card.expectation_domain is not None:
        return card.expectation_domain
    simplifier = Simplifier(card)
    simplifier.learn(dict(zip(card.eta, expectation, strict=True)))
    if not inverse.unknowns:
        return preimage(card, card.parameters, inverse.values, card.eta, simplifier)
    return _hull(card, expectation) if _is_steep(card, grad_F, natural) else None


def _hull(card: Card, expectation: Blocks) -> Conditions | None:
    """The interior of the convex hull of t, where t is the graph of a function.

    The data are recovered from some blocks of eta, as if eta were one observation's statistic.
    By Jensen's inequality each other block then lies to one side of its statistic.
    """
    simplifier = Simplifier(card)
    simplifier.learn(dict(zip(card.eta, card.t, strict=True)))
    equations = list(zip(card.t, card.eta, strict=True))
    inverse = invert(equations, card.data, simplifier)
    if inverse.unknowns or len(inverse.equations) > len(card.data):
        return None
    # What is left of an equation has only known terms, which `invert` moved to its right side.
    sides = [_sides(right - left) for left, right in inverse.equations]
    for part, value in zip(card.data, inverse.values, strict=True):
        if part.domain.structure is Structure.SIMPLEX and not isinstance(value, Append):
            sides.append((total(value), part.domain.total))
        elif part.domain.structure is Structure.SPHERE and not sides:
            sides.append((norm(value), sp.S.One))
    member = members(card, 1)[0]
    at = dict(zip(card.eta, expectation, strict=True))
    conditions = list(preimage(card, card.data, inverse.values, card.eta, simplifier))
    for a, b in sides:
        if shape_of(b - a) is not Shape.SCALAR:
            return None
        conditions.append(Condition(*((a, b) if evaluate((b - a).xreplace(at), member) > 0 else (b, a))))
    return _in_order(conditions, card.eta)


def _sides(difference: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A difference as two sides, one of them a lone block if there is one."""
    parts = sp.Add.make_args(difference)
    lone = min(parts, key=lambda part: not part.as_coeff_Mul()[1].is_Symbol)
    side = -1 if lone.could_extract_minus_sign() else 1
    return side * lone, side * (lone - difference)


def _is_steep(card: Card, grad_F: Blocks, natural: Conditions) -> bool:
    """Whether grad F grows without bound at each scalar bound of theta, at the test members.

    Only then does grad F reach the whole interior of the hull.
    """
    with mpmath.workdps(120):
        for member in members(card, 8):
            at = {**member, **{key: evaluate(value, member) for key, value in card.natural.items()}}
            for condition in natural:
                for theta, slope in zip(card.theta, grad_F, strict=True):
                    if condition.shape is not Shape.SCALAR or condition.margin.coeff(theta) ** 2 != 1:
                        continue
                    gap = evaluate(condition.margin * condition.margin.coeff(theta), at)
                    near, nearer = (
                        abs(evaluate(slope, {**at, theta: at[theta] - gap + gap / 10**digits}))
                        for digits in (10, 20)
                    )
                    if not nearer > 1.5 * near:  # even a logarithm would double
                        return False
    return True
