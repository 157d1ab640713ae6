"""Take out of a function the part that vanishes or grows, so that it cancels in the algebra."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.conditions import Domain
from expfam_generator.algebra.rational import factored, length
from expfam_generator.algebra.special import (
    BesselRatio,
    Log1p,
    LogBesselI,
    LogGamma,
    Softplus,
    Special,
)
from expfam_generator.algebra.tensors import Operation, shape_of
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.stabilise import functions as fn
from expfam_generator.stabilise.offsets import Offsets


def _divisors(formula: sp.Expr) -> Iterator[sp.Expr]:
    """The factors that a formula divides by, or takes the logarithm of."""
    for node in sp.ordered(formula.atoms(sp.log, sp.Pow)):
        if isinstance(node, sp.log) or node.exp.is_negative:
            yield from (f.base if f.is_Pow else f for f in sp.Mul.make_args(node.args[0]))


def _with_zero_shown(node: sp.Expr, side: int, simplifier: Simplifier) -> sp.Expr:
    """exp(u) - 1 or log(1 + u), as u times a positive function. `side` picks one of two ways."""
    constant, growth = node.as_coeff_Add()
    if constant != 0 and isinstance(-growth / constant, sp.exp):
        u = (-growth / constant).args[0]
        if sign := simplifier.sign(u):
            logarithm = u + fn.LogExprel(-u) if sign > 0 else fn.LogExprel(u)
            return -constant * u * sp.exp(logarithm)
    if isinstance(node, sp.log) and node.free_symbols and simplifier.sign(node.args[0] - 1):
        excess = simplifier.tidy(side * (node.args[0] ** side - 1))
        return excess * sp.exp(-fn.LogExprel(side * node))
    return node


def _log_bessel(v: sp.Expr, x: sp.Expr) -> sp.Expr:
    # x**2/(1 + x) follows log I at both ends, so neither end cancels.
    leading = x**2 / (1 + x) + v * sp.log(x / 2) - LogGamma(v + 1)
    return leading + fn.LogBesselRemainder(v, x)


def _bessel_ratio(v: sp.Expr, x: sp.Expr) -> sp.Expr:
    return x / (1 + x) + x * fn.BesselRatioRemainder(v, x)


def regular(formula: sp.Expr, simplifier: Simplifier, natural: bool = False) -> sp.Expr | None:
    """The formula with no 0/0 at the edge of its domain, or None if no rule applies.

    No member lies on a finite edge of the `natural` domain, so there only Bessel's rule applies.
    """
    divisors, expanded = list(_divisors(formula)), formula
    if formula.has(LogBesselI) or any(
        ratio.args[1].as_base_exp()[0] in divisors for ratio in formula.atoms(BesselRatio)
    ):
        expanded = formula.replace(LogBesselI, _log_bessel).replace(BesselRatio, _bessel_ratio)
    ways = [
        {node: _with_zero_shown(node, side, simplifier) for node in divisors if not natural}
        for side in (1, -1)
    ]
    logs = {node: sp.log(node.args[0].xreplace(ways[0])) for node in expanded.atoms(sp.log)}
    logs = {node: new for node, new in logs.items() if new != node}
    trials = dict.fromkeys(expanded.xreplace(way | logs) for way in ways)
    forms = [Offsets(trial, simplifier) for trial in trials if trial != formula]
    return min((form.joined(form.centred) for form in forms), key=length, default=None)


def with_joined_logs(
    formula: sp.Expr, parameters: Sequence[sp.Symbol], simplifier: Simplifier
) -> sp.Expr:
    """Write w log(a) - w log(b) as -w log1p((b - a)/a), for a parameter w that may be large."""
    for weight in parameters:
        if shape_of(weight).rank or not formula.atoms(sp.log):
            continue
        terms = [term for term in sp.Add.make_args(formula) if term.is_polynomial(weight)]
        slope = sp.Add(*terms).diff(weight)
        if not (slope.is_Add and slope.has(sp.log)) or slope.has(weight, Operation, Special):
            continue
        excess = factored(simplifier.tidy(sp.exp(-slope)) - 1)
        if simplifier.sign(excess) == 1:
            joined = Softplus(excess.args[0]) if isinstance(excess, sp.exp) else Log1p(excess)
            formula = formula - sp.Add(*terms) + sp.Add(*terms).subs(weight, 0) - weight * joined
    return formula


def with_ratios(formula: sp.Expr) -> sp.Expr:
    """Write a**2 / b**2 as (a/b)**2 in each term, which overflows only if the term does."""
    terms = []
    for term in sp.Add.make_args(formula):
        powers = {f.exp: f.base for f in sp.Mul.make_args(term) if f.is_Pow and f.base.is_Symbol}
        if {2, -2} <= powers.keys() and not shape_of(term).rank:
            ratio = powers[2] / powers[-2]
            term = term / ratio**2 * fn.Bracket(ratio) ** 2
        terms.append(term)
    return sp.Add(*terms)


def removable_point(
    formula: sp.Expr, unknown: sp.Symbol, fixed: Sequence[sp.Symbol], domain: Domain | None
) -> tuple[sp.Expr, sp.Expr] | None:
    """A value of a scalar at which a smooth formula reads 0/0, and how far off it stays smooth."""
    lower, upper = (domain.lower, domain.upper) if domain else (-sp.oo, sp.oo)
    if shape_of(unknown).rank or not (lower.is_number and upper.is_number):
        return None
    for node in _divisors(formula):
        slope = node.diff(unknown) if node.is_polynomial(unknown) else sp.S.Zero
        if slope == 0 or slope.has(unknown) or not (point := unknown - node / slope).is_number:
            continue
        if lower < point < upper:
            reaches = [end for end in (point - lower, upper - point) if end.is_finite]
            for call in sp.ordered(formula.atoms(sp.exp, sp.sinh, sp.tanh)):
                rate = call.args[0].diff(unknown)
                # exp(u) - 1 and sinh(u) have their next zeros at |u| >= pi.
                if rate != 0 and rate.free_symbols <= set(fixed):
                    reaches.append(3 / abs(rate))
            numbers = [reach for reach in reaches if reach.is_number]
            return point, min(numbers) if numbers else (*reaches, sp.S.One)[0]
    return None
