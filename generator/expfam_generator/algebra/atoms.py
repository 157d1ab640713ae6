"""Atoms: the single points that a comparison treats apart from their neighbours."""

from collections.abc import Iterator

import sympy as sp

from expfam_generator.algebra.conditions import Domain
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import Operation


def choices(formula: sp.Basic) -> Iterator[sp.Expr]:
    """Each comparison in a formula, as a `Where`."""
    for node in sp.ordered(formula.atoms(Where, Indicator)):
        yield node.choose() if isinstance(node, Indicator) else node


def singled_out(choice: sp.Expr, x: sp.Symbol, domain: Domain) -> tuple[sp.Expr, sp.Expr] | None:
    """The one point at which a choice takes one branch, and the branch that it takes elsewhere."""
    test, yes, no = choice.args
    margin = test.args[0] if isinstance(test, sp.Abs) else test
    if not (margin.has(x) and margin.is_polynomial(x)) or (slope := margin.diff(x)).has(x):
        return None
    if isinstance(test, sp.Abs):
        return -margin.xreplace({x: sp.S.Zero}) / slope, yes
    ends = (domain.lower, domain.lower_closed, 1), (domain.upper, domain.upper_closed, -1)
    for end, closed, way in ends if slope.is_Rational else ():
        if closed and (here := sp.expand(margin.xreplace({x: end}))).is_Rational:
            rises = bool(slope * way > 0)
            turns = bool(here + slope * way > 0) == rises if domain.integer else here == 0
            if turns and bool(here > 0) != rises:
                return end, yes if rises else no
    return None


def with_zero_log_zero(formula: sp.Expr, x: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """A formula whose products that read 0 log 0 at a point have their limit there, which is 0."""

    def vanishes(value: sp.Expr) -> bool:
        return bool(value.has(x) and sp.expand(value.xreplace({x: point})) == 0)

    def mended(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Where) and node.args[0].has(x):  # The card has seen to it.
            return node
        if node.is_Mul and not node.has(Where, Indicator, Operation):
            logs = {log: sp.Dummy() for log in node.atoms(sp.log) if vanishes(log.args[0])}
            plain = node.xreplace(logs)
            if logs and plain.is_polynomial(*logs.values()) and vanishes(plain):
                return Where(sp.Abs(x - point, evaluate=False), node, 0)
        return node.func(*map(mended, node.args)) if node.has(sp.log) else node

    return mended(formula)


def between_atoms(formula: sp.Expr, x: sp.Symbol, domain: Domain) -> sp.Expr:
    """A formula as it is everywhere but at the atoms."""
    if isinstance(formula, Where | Indicator):
        choice = formula.choose() if isinstance(formula, Indicator) else formula
        if found := singled_out(choice, x, domain):
            return between_atoms(found[1], x, domain)
    if not formula.args:
        return formula
    return formula.func(*(between_atoms(part, x, domain) for part in formula.args))


def at_atom(formula: sp.Expr, x: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """A formula at a point, without the branches that are not taken there."""
    if isinstance(formula, Where) and (test := at_atom(formula.args[0], x, point)).is_Rational:
        return at_atom(formula.args[1 if test > 0 else 2], x, point)
    if not formula.args:
        return point if formula == x else formula
    return formula.func(*(at_atom(part, x, point) for part in formula.args))
