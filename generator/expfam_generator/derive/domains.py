"""The natural and expectation domains, as conditions on their blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import mpmath
import numpy as np
import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.rational import factored, length
from expfam_generator.algebra.special import LogGamma, Special, Where
from expfam_generator.algebra.tensors import (
    Append,
    Inv,
    LogDet,
    Operation,
    RowTotals,
    Shape,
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
from expfam_generator.reference.points import WIDE, members, spread_members, with_natural

Conditions = tuple[Condition, ...]

# sympy's limits have no budget of their own, and take a moment on formulas of this many nodes.
_LONGEST_LIMIT = 30


def natural_domain(card: Card, inverse: Inverse, simplifier: Simplifier) -> Conditions:
    """The values of theta that come from source parameters."""
    margins = _requirements(card, card.parameters, inverse, simplifier)
    if inverse.unknowns:  # the inverse says little then, but F must be real too
        inside = [call.args[0] for call in sp.ordered(card.F.atoms(sp.log, LogGamma, LogDet))]
        margins += [factor for part in inside for factor in _signed_factors(part, simplifier)]
        margins += [m for m in _between_ends(card, inverse) if not m.has(*inverse.unknowns)]
    return _conditions(card, margins, card.natural)


def _between_ends(card: Card, inverse: Inverse) -> Iterator[sp.Expr]:
    """A one-to-one function of one scalar lies between its limits at the ends of the domain."""
    member = with_natural(card, members(card, 1)[0])
    for left, right in inverse.equations:
        sought = [v for v in card.parameters if left.has(v.symbol)]
        if len(sought) > 1 or length(left) > _LONGEST_LIMIT or left.atoms(Special, Operation):
            continue
        for variable in (v for v in sought if v.domain.shape is Shape.SCALAR):
            for end, side in ((variable.domain.lower, "+"), (variable.domain.upper, "-")):
                with suppress(NotImplementedError, sp.PoleError):
                    limit = sp.limit(left, variable.symbol, end, side)
                    if not limit.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.Limit, sp.AccumBounds):
                        gap = right - limit
                        yield gap if evaluate(gap, member) > 0 else -gap


def bracket(card: Card, inverse: Inverse, simplifier: Simplifier) -> list[tuple[sp.Expr, sp.Expr]]:
    """The bounds of each unknown. A single one must also keep the other parameters in theirs."""
    at = dict(zip((v.symbol for v in card.parameters), inverse.values, strict=True))
    sought = [v for v in card.parameters if v.symbol in inverse.unknowns]
    uppers = [
        v.domain.total if v.domain.structure is Structure.CORNER else v.domain.upper for v in sought
    ]
    bounds = [
        [v.domain.lower.xreplace(at), upper.xreplace(at)]
        for v, upper in zip(sought, uppers, strict=True)
    ]
    if len(sought) == 1 and sought[0].domain.shape is Shape.SCALAR:
        unknown, (ends,) = sought[0].symbol, bounds
        others = [v for v in card.parameters if v.domain.shape is Shape.SCALAR and v not in sought]
        margins = [margin for variable in others for margin in _margins(variable, at)]
        for factor in (f for margin in margins for f in _signed_factors(margin, simplifier)):
            slope, offset = factor.diff(unknown), factor.xreplace({unknown: sp.S.Zero})
            if slope != 0 and not slope.has(unknown) and (side := simplifier.sign(slope)):
                end, root = int(side < 0), simplifier.tidy(-offset / slope)
                if ends[end].is_infinite or simplifier.sign(root - ends[end]) == side:
                    ends[end] = root
    return [(lower, upper) for lower, upper in bounds]


def _requirements(
    card: Card, variables: Sequence[Variable], inverse: Inverse, simplifier: Simplifier
) -> list[sp.Expr]:
    """What must be positive for each closed value to be real and in its variable's domain."""
    values = inverse.values
    at = {variable.symbol: value for variable, value in zip(variables, values, strict=True)}
    # A disc's condition implies those on the variables that it is bounded by.
    discs = [v.domain.upper**2 for v in variables if _is_disc(v.domain)]
    own = [v for v in variables if v.domain.upper**2 - v.symbol**2 not in discs]
    margins = [margin for variable in own for margin in _margins(variable, at)]
    for node in (node for value in values for node in sp.postorder_traversal(value)):
        if isinstance(node, sp.log | Inv) or (node.is_Pow and not node.exp.is_Integer):
            margins.append(node.args[0])
    margins += inverse.margins
    unknown = [variable.symbol for variable in card.parameters + card.data]
    return [
        factor
        for margin in margins
        if not margin.has(*unknown)
        for factor in _signed_factors(margin, simplifier)
    ]


def _conditions(
    card: Card, margins: Sequence[sp.Expr], at: Mapping[sp.Symbol, sp.Expr]
) -> Conditions:
    """0 < margin for each, simplest first, leaving out those that the earlier ones imply.

    `at` holds each block in the source parameters.
    """
    blocks = tuple(at)
    known = {variable.symbol: variable.domain for variable in card.fixed}
    found: list[Condition] = []
    simplifier = Simplifier(card)
    for margin in sorted(margins, key=lambda m: (sum(map(m.has, blocks)), length(m))):
        evident = Signs(known.items())
        if not margin.has(*blocks) or evident(margin) == 1:
            continue
        condition = _as_bound(margin, blocks, evident, simplifier, partial(_is_real, card, at))
        if condition not in found:
            found.append(condition)
        sides = ((condition.larger, "lower", condition.smaller),)
        for block, end, bound in (*sides, (condition.smaller, "upper", condition.larger)):
            if block in blocks and not bound.has(*blocks) and not condition.shape.is_square:
                known[block] = replace(known.get(block, Domain()), **{end: bound})
    return tuple(sorted(found, key=lambda c: [c.margin.has(block) for block in blocks[::-1]]))


def _margins(variable: Variable, at: dict[sp.Symbol, sp.Expr]) -> Iterator[sp.Expr]:
    """What must be positive for a variable's value to lie in its domain."""
    domain, value = variable.domain, at[variable.symbol]
    if domain.structure is Structure.POSITIVE_DEFINITE:
        yield value
    elif _is_disc(domain):
        yield (domain.upper**2).xreplace(at) - value**2
    elif domain.structure is Structure.CORNER:
        yield from (value, domain.total.xreplace(at) - normalise(total(value)))
    elif domain.structure in (Structure.BOX, Structure.SIMPLEX) and not _is_turn(value, domain):
        for part in value.args if isinstance(value, Append) else [value]:
            if domain.lower != -sp.oo:
                yield from (part - end.xreplace(at) for end in _each(domain.lower, "max"))
            if domain.upper != sp.oo and domain.structure is Structure.BOX:
                yield from (end.xreplace(at) - part for end in _each(domain.upper, "min"))


def _each(bound: sp.Expr, tightest: str) -> list[sp.Expr]:
    """The bounds of which this one is the tightest."""
    if isinstance(bound, Where) and bound.extreme == tightest:
        return [end for branch in bound.args[1:] for end in _each(branch, tightest)]
    return [bound]


def _is_disc(domain: Domain) -> bool:
    """Whether the bounds are a square root and its negative."""
    return bool(
        domain.lower == -domain.upper
        and domain.upper.is_Pow
        and domain.upper.exp == sp.S.Half
        and domain.upper.free_symbols
    )


def _is_turn(value: sp.Expr, domain: Domain) -> bool:
    """Whether the value is an angle whose every turn fills the domain."""
    width = domain.upper - domain.lower
    return any(abs(value.coeff(call)) * 2 * sp.pi == width for call in value.atoms(sp.atan2))


def _signed_factors(positive: sp.Expr, simplifier: Simplifier) -> Iterator[sp.Expr]:
    """Split something positive into factors that are each positive throughout the family."""
    product = positive if shape_of(positive).is_square else factored(positive)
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


def _as_bound(
    margin: sp.Expr,
    blocks: Sequence[sp.Symbol],
    evident: Signs,
    simplifier: Simplifier,
    is_real: Callable[[sp.Expr], bool],
) -> Condition:
    """0 < margin, as a bound on the last block in which it is evidently monotonic."""
    for block in [block for block in blocks[::-1] if margin.has(block)]:
        if shape_of(block) is not shape_of(margin):
            continue
        tensors = shape_of(block).rank or margin.atoms(Operation, Where)
        slope = sp.expand_mul(margin, deep=False).coeff(block) if tensors else margin.diff(block)
        side = evident(slope)
        bound = isolate(margin, sp.S.Zero, block, simplifier) if side else None
        if bound is not None and is_real(bound):
            return Condition(*(polish(normalise(bound)), block)[::side])
    negative = [term for term in sp.Add.make_args(margin) if term.could_extract_minus_sign()]
    return Condition(-sp.Add(*negative), margin - sp.Add(*negative))


def _is_real(card: Card, at: Mapping[sp.Symbol, sp.Expr], bound: sp.Expr) -> bool:
    """False for the bound that a margin gives where it cannot vanish, as is log(log(1 - e**a))."""
    if bound.has(sp.zoo, sp.oo, sp.nan, sp.I):
        return False
    if not bound.has(sp.log) and all(power.exp.is_Integer for power in bound.atoms(sp.Pow)):
        return True
    with mpmath.workdps(120):
        formula, tried = bound.xreplace(at), members(card, 6) + spread_members(card, WIDE)
        return not any(mpmath.isnan(v) for m in tried for v in np.ravel(evaluate(formula, m)))


def expectation_domain(
    card: Card, expectation: Blocks, inverse: Inverse, steep: bool, simplifier: Simplifier
) -> Conditions | None:
    """The image of grad F: from the closed part of its inverse, and the convex hull of t."""
    if card.expectation_domain is not None:
        return card.expectation_domain
    margins = _requirements(card, card.parameters, inverse, simplifier)
    if inverse.unknowns:
        hull = _hull(card, expectation, inverse) if steep else None
        if hull is None:
            hull = _within_bracket(card, expectation, inverse, simplifier)
        if hull is None:
            return None
        margins += hull
    return _conditions(card, margins, dict(zip(card.eta, expectation, strict=True)))


def _within_bracket(
    card: Card, expectation: Blocks, dual: Inverse, simplifier: Simplifier
) -> list[sp.Expr] | None:
    """The equation of one scalar unknown has its root if its two sides cross between the bounds."""
    (left, right), unknown = dual.equations[0], dual.unknowns[0]
    simple = length(left) <= _LONGEST_LIMIT and not left.atoms(Special, Operation)
    if dual.unknowns[1:] or shape_of(unknown).rank or not simple:
        return None
    member, at = members(card, 1)[0], dict(zip(card.eta, expectation, strict=True))
    margins = []
    for end, side in zip(bracket(card, dual, simplifier)[0], "+-", strict=True):
        try:
            limit = (
                left.subs(unknown, end) if end.free_symbols else sp.limit(left, unknown, end, side)
            )
        except (NotImplementedError, sp.PoleError):
            return None
        if limit not in (sp.oo, -sp.oo):
            if limit.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.Limit, sp.AccumBounds):
                return None
            gap = right - limit
            margins.append(gap if evaluate(gap.xreplace(at), member) > 0 else -gap)
    return [factor for margin in margins for factor in _signed_factors(margin, simplifier)]


def _hull(card: Card, expectation: Blocks, dual: Inverse) -> list[sp.Expr] | None:
    """The interior of the convex hull of the blocks of t that the dual's equations use.

    The data are recovered from those blocks of eta, as if they were one observation's statistic.
    By Jensen's inequality a block that is left over then lies to one side of its statistic.
    """
    simplifier = Simplifier(card)
    simplifier.learn(dict(zip(card.eta, card.t, strict=True)))
    used = sp.Tuple(*dual.equations)
    equations = [(t, eta) for t, eta in zip(card.t, card.eta, strict=True) if used.has(eta)]
    if sp.Tuple(*equations).has(Indicator, Where):
        return None
    parts = [part for part in card.data if sp.Tuple(*equations).has(part.symbol)]
    inverse = invert(equations, parts, simplifier)
    gaps = [right - left for left, right in inverse.equations]
    for part, value in zip(parts, inverse.values, strict=True):
        if part.domain.structure is Structure.SIMPLEX and not isinstance(value, Append):
            sums = RowTotals if part.domain.shape is Shape.RECTANGLE else total
            gaps.append(part.domain.total - sums(value))
    if inverse.unknowns or len(gaps) > 1 or any(shape_of(gap).is_square for gap in gaps):
        return None
    member, at = members(card, 1)[0], dict(zip(card.eta, expectation, strict=True))
    gaps = [gap if np.all(evaluate(gap.xreplace(at), member) > 0) else -gap for gap in gaps]
    return _requirements(card, parts, inverse, simplifier) + gaps


def is_steep(card: Card, grad_F: Blocks, natural: Conditions) -> bool:
    """Whether grad F grows without bound at each scalar bound of theta, at the test members.

    Only then does grad F reach the whole interior of the hull.
    """
    with mpmath.workdps(120):
        for member in members(card, 8):
            at = {**member, **{key: evaluate(value, member) for key, value in card.natural.items()}}
            for condition in natural:
                for theta, slope in zip(card.theta, grad_F, strict=True):
                    if (
                        condition.shape is not Shape.SCALAR
                        or condition.margin.coeff(theta) ** 2 != 1
                    ):
                        continue
                    gap = evaluate(condition.margin * condition.margin.coeff(theta), at)
                    near, nearer = (
                        abs(evaluate(slope, {**at, theta: at[theta] - gap + gap / 10**digits}))
                        for digits in (10, 20)
                    )
                    if not nearer > 1.5 * near:  # even a logarithm would double
                        return False
    return True
