"""Comparisons as values: 1 where one holds, and 0 elsewhere."""

from typing import ClassVar

import sympy as sp

from expfam_generator.algebra.special import Special, Where


class Indicator(Special):
    """Whether its argument stands in `relation` to 0."""

    relation: ClassVar[str]
    runtime = "indicator"

    @classmethod
    def eval(cls, margin: sp.Expr) -> sp.Expr | None:
        """The value at a number."""
        return sp.Integer(bool(sp.Rel(margin, 0, cls.relation))) if margin.is_Rational else None

    @staticmethod
    def slopes(*arguments: sp.Expr) -> tuple[sp.Expr | None, ...]:
        """It is flat wherever it has a slope."""
        return (sp.S.Zero,)

    def choose(self, yes: sp.Expr = sp.S.One, no: sp.Expr = sp.S.Zero) -> sp.Expr:
        """`yes` where the comparison holds and `no` elsewhere, through a test for a sign."""
        (margin,) = self.args
        size = sp.Abs(margin, evaluate=False)
        test = {">": margin, ">=": -margin}.get(self.relation, size)
        return Where(test, yes, no) if self.relation in (">", "!=") else Where(test, no, yes)


class IsPositive(Indicator):
    """IsPositive(u): whether u > 0."""

    relation = ">"


class IsNonnegative(Indicator):
    """IsNonnegative(u): whether u >= 0."""

    relation = ">="


class IsZero(Indicator):
    """IsZero(u): whether u == 0."""

    relation = "=="


class IsNonzero(Indicator):
    """IsNonzero(u): whether u != 0."""

    relation = "!="


def indicator(left: sp.Expr, relation: str, right: sp.Expr) -> sp.Expr:
    """Whether `left relation right`, for one of <, <=, == and !=."""
    if relation in ("<", "<="):
        return (IsPositive if relation == "<" else IsNonnegative)(right - left)
    return (IsZero if relation == "==" else IsNonzero)(left - right)


def choice(test: sp.Expr, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    """`yes` where an indicator is 1, and `no` where it is 0."""
    if not isinstance(test, Indicator):
        return yes if test == 1 else no
    if {yes, no} != {0, 1}:
        return test.choose(yes, no)
    if yes == 1:
        return test
    (margin,) = test.args
    opposite = {">": IsNonnegative, ">=": IsPositive, "==": IsNonzero, "!=": IsZero}[test.relation]
    return opposite(-margin if ">" in test.relation else margin)


def compared(test: Indicator) -> tuple[sp.Expr, str, sp.Expr]:
    """The two sides and the relation, with no minus sign and with a number on the right."""
    terms = sp.Add.make_args(test.args[0])
    right = -sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
    left = test.args[0] + right
    if left.is_number:
        return right, test.relation.replace(">", "<"), left
    return left, test.relation, right


def gated(formula: sp.Expr) -> sp.Expr:
    """A product with a comparison as a choice, so that (x > 0)*log(x) is 0 at x = 0."""

    def gate(product: sp.Expr) -> sp.Expr:
        tests = [factor for factor in product.args if isinstance(factor, Indicator)]
        rest = sp.Mul(*(factor for factor in product.args if factor not in tests))
        if not tests or rest.is_polynomial():
            return product
        for test in tests:
            rest = test.choose(rest)
        return rest

    return formula.replace(lambda node: node.is_Mul, gate)
