"""Simplify the formulas of one card, using what its domains imply.

Only rewrites that are valid in the interior of the domains are made, and each is bounded by the
size of its input. sympy's `simplify` is neither, and is never called.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import sympy as sp
from sympy.simplify.fu import TR5, TR2i

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.hypergeometric import LambertW
from expfam_generator.algebra.normalise import expand_operation, terms
from expfam_generator.algebra.rational import collected, factored, length
from expfam_generator.algebra.tensors import DIMENSION, Operation, Shape, Total, shape_of, tagged
from expfam_generator.card.model import Card
from expfam_generator.derive.signs import Signs

# Revealing hidden parts can expose new cancellations; in the catalog none needs a third round.
_ROUNDS = 4
# A formula of more nodes than this has only its tensor operations expanded.
MOST_NODES = 4000


class Simplifier:
    """Shortens formulas in a card's data and parameters, and proves that they vanish."""

    def __init__(self, card: Card) -> None:
        domains = [(v.symbol, v.domain) for v in card.fixed + card.parameters + card.data]
        for tag in "pq":
            copies = {v.symbol: tagged(v.symbol, tag) for v in card.parameters}
            domains += [(copies[v.symbol], _renamed(v.domain, copies)) for v in card.parameters]
        self._signs = Signs(domains)
        self._constraints = {
            Total(variable**power, DIMENSION): domain.total
            for variable, domain in domains
            for structure, power in ((Structure.SIMPLEX, 1), (Structure.SPHERE, 2))
            if domain.structure is structure and domain.shape is Shape.VECTOR
        }
        self._meanings = dict(card.natural)
        #: Whether some formula was left long because it was past the budget.
        self.over_budget = False
        self.sign = cache(self._sign)
        self._rewrite = cache(self._rewrite_node)

    def learn(self, meanings: Mapping[sp.Symbol, sp.Expr]) -> None:
        """Record what more symbols stand for, in the source parameters, to find their signs."""
        self._meanings.update(meanings)
        self.sign.cache_clear()
        self._rewrite.cache_clear()

    def _sign(self, expression: sp.Expr) -> int | None:
        """1 or -1 if that is provably the sign throughout the family, and otherwise None."""
        if expression.has(*self._meanings):
            expression = self.tidy(expression.xreplace(self._meanings))
        return self._signs(expression)

    def tidy(self, expression: sp.Expr) -> sp.Expr:
        """A short form with logarithms split and tensor operations expanded."""
        for _ in range(_ROUNDS):
            previous, expression = expression, self._collect(self._rewrite(expression))
            if expression == previous:
                break
        return expression

    def is_zero(self, expression: sp.Expr) -> bool:
        """Whether the expression is proved to vanish. False says nothing."""
        rest = self.tidy(sp.sympify(expression, strict=True))
        if rest == 0 or shape_of(rest).is_square:
            return bool(rest == 0)
        parts = sp.Add.make_args(rest)
        if len(parts) == 2 and (side := self.sign(parts[0])) and side == self.sign(-parts[1]):
            # Two products of powers are equal if their logarithms are.
            ratio = sp.log(side * parts[0]) - sp.log(-side * parts[1])
            if self.tidy(ratio) == 0:
                return True
        return bool(factored(rest) == 0)

    def _collect(self, expression: sp.Expr) -> sp.Expr:
        if length(expression) > MOST_NODES:
            self.over_budget = True
            return expression
        if expression.has(sp.oo, -sp.oo, sp.nan):
            return expression
        if shape_of(expression).is_square:
            scales = defaultdict(list)
            for scale, atom in terms(expression):
                scales[atom].append(scale)
            return sp.Add(*(collected(sp.Add(*group)) * atom for atom, group in scales.items()))
        result = collected(expression)
        if result.has(sp.sin) and result.has(sp.cos):
            result = min(result, collected(TR5(result)), TR2i(result), key=length)
        return self._oriented(result)

    def _oriented(self, node: sp.Expr) -> sp.Expr:
        """Turn factors the way they are positive: p (1 - p), not -p (p - 1)."""
        if node.is_Add:
            return sp.Add(*map(self._oriented, node.args))
        if not (node.is_Mul or node.is_Pow):
            return node
        factors, side = [], 1
        for factor in sp.Mul.make_args(node):
            base, power = factor.as_base_exp()
            if base.is_Add and power.is_Integer:
                base = self._oriented(base)
                minuses = sum(term.could_extract_minus_sign() for term in base.args)
                if (self.sign(base) or len(base.args) - 2 * minuses) < 0:
                    base, side = -base, side * (-1) ** int(power % 2)
                factor = base**power
            factors.append(factor)
        return sp.Mul(side, *factors)

    def _rewrite_node(self, node: sp.Expr) -> sp.Expr:
        """Rewrite from the leaves up."""
        if not node.args:
            return node
        if node.is_Pow and node.exp.is_Integer and _is_over_one_sum(node.base):
            return factored(self._rewrite(node.base)) ** node.exp
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return node.func(*map(self._rewrite, node.args))
        node = node.func(*(self._collect(self._rewrite(argument)) for argument in node.args))
        if isinstance(node, Operation):
            return expand_operation(node, self.sign).xreplace(self._constraints)
        if isinstance(node, sp.log):
            factors, rest = self._positive_factors(node.args[0])
            return sp.Add(*(power * _log(base) for base, power in factors)) + sp.log(rest)
        if node.is_Pow and not node.exp.is_Integer:
            factors, rest = self._positive_factors(node.base)
            return sp.Mul(*(_power(b, power * node.exp) for b, power in factors)) * rest**node.exp
        if isinstance(node, sp.exp):
            return sp.Mul(*_exponentials(node.args[0]))
        if isinstance(node, LambertW):  # W(u exp(u)) is u, for u > -1
            u = self._collect(node.args[0].as_independent(sp.exp, as_Add=False)[0])
            if self.sign(1 + u) == 1 and self.is_zero(node.args[0] - u * sp.exp(u)):
                return u
        if isinstance(node, sp.Abs | sp.sign) and (side := self.sign(node.args[0])):
            return side * node.args[0] if isinstance(node, sp.Abs) else sp.Integer(side)
        return node

    def _positive_factors(self, product: sp.Expr) -> tuple[list[tuple[sp.Expr, sp.Expr]], sp.Expr]:
        """A product as powers of provably positive bases, and what is left."""
        factors, rest = [], sp.S.One
        for factor in sp.Mul.make_args(factored(product)):
            base, power = factor.as_base_exp()
            side = self.sign(base) if power.is_Integer else 1
            if side is None:
                rest *= factor
            else:
                factors.append((side * base, power))
                rest *= side**power
        return factors, rest


def _is_over_one_sum(total: sp.Expr) -> bool:
    """Whether three or more terms share a long denominator, which their sum may well cancel."""
    below = {sp.denom(term).as_coeff_Mul()[1].as_base_exp()[0] for term in total.args}
    return bool(total.is_Add and total.args[2:] and len(below) == 1 and below.pop().args[2:])


def _renamed(domain: Domain, names: Mapping[sp.Symbol, sp.Symbol]) -> Domain:
    bounds = {key: getattr(domain, key).xreplace(names) for key in ("lower", "upper", "total")}
    return Domain(**{**vars(domain), **bounds})


def _log(base: sp.Expr) -> sp.Expr:
    if base.is_Rational and max(base.p, base.q) < 10**6:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(base).items()))
    return sp.log(base)


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    whole, rest = sp.expand_mul(exponent).as_coeff_Add()
    return base**whole * base**rest


def _exponentials(exponent: sp.Expr) -> list[sp.Expr]:
    """exp of a sum, with each term c log(u) turned into u**c."""
    powers, rest = [], []
    for term in sp.Add.make_args(exponent):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1 and not (term / logs[0]).has(sp.log):
            powers.append(logs[0].args[0] ** (term / logs[0]))
        else:
            rest.append(term)
    return [*powers, sp.exp(sp.Add(*rest))]
