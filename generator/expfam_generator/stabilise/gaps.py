"""Gather terms that cancel into gaps: how far a convex function lies above its tangent.

A gap is never negative, and its error shrinks as its two arguments approach each other.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import sympy as sp

from expfam_generator.algebra.rational import factored, length
from expfam_generator.algebra.special import LogGamma, LogMvGamma, MvPolygamma, Polygamma
from expfam_generator.algebra.tensors import (
    DIMENSION,
    Inv,
    LogDet,
    MatMul,
    MatVec,
    Total,
    Trace,
    shape_of,
    total,
)
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.stabilise import functions as fn
from expfam_generator.stabilise.offsets import Offsets

_GAMMA_GAPS = {Polygamma: (LogGamma, fn.LogGammaGap), MvPolygamma: (LogMvGamma, fn.LogMvGammaGap)}
_GAPS = (
    *(fn.LogGap, fn.PowerGap, fn.XLogXGap, fn.LogDetGap, fn.LogGammaGap, fn.LogMvGammaGap),
    *(fn.LogGammaRemainderGap, fn.LogMvGammaRemainderGap),
)


class Gap(NamedTuple):
    """A term as it is computed, and the same in logarithms."""

    computed: sp.Expr
    plain: sp.Expr


def coefficients(formula: sp.Expr, *kinds: type) -> dict[sp.Expr, sp.Expr]:
    """What multiplies each call of some functions in a tidy sum; for a vector, each entry."""
    found: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(formula):
        for factor in sp.Mul.make_args(term):
            entry = factor.args[0] if isinstance(factor, Total) else factor
            for call in sp.Mul.make_args(entry):
                if isinstance(call, kinds):
                    found[call] += term / factor * entry / call
    return {call: found[call] for call in sp.ordered(found)}


def logarithm_gap(weight: sp.Expr, ratio: sp.Expr, simplifier: Simplifier) -> Gap:
    """weight * (ratio - 1 - log(ratio)), summed over any entries."""
    above, below = sp.fraction(ratio)
    share = simplifier.tidy(weight / below)
    # Where the weight holds the denominator, both may be 0 together.
    cancels = below != 1 and length(share) <= length(weight)
    scale, gap = (share, fn.XLogXGap) if cancels else (weight, fn.LogGap)
    computed, plain = gap(below, above), weight * (ratio - 1 - sp.log(ratio))
    if not shape_of(plain).rank:
        return Gap(scale * computed, plain)
    inside = shape_of(scale).rank
    return Gap(total(scale * computed) if inside else scale * total(computed), total(plain))


def matrix_gap(weight: sp.Expr, a: sp.Expr, b: sp.Expr) -> Gap:
    """The same where the ratio is one matrix times the inverse of another."""
    plain = Trace(MatMul(a, Inv(b))) - DIMENSION - LogDet(a) + LogDet(b)
    return Gap(weight * fn.LogDetGap(a, b), weight * plain)


class Divergence:
    """Rewrites formulas in two members, which vanish to second order where the members agree."""

    def __init__(self, p_to_q: Mapping[sp.Symbol, sp.Symbol], simplifier: Simplifier) -> None:
        self._p_to_q, self._q_to_p = p_to_q, {q: p for p, q in p_to_q.items()}
        self._simplifier = simplifier

    def with_gaps(self, divergence: sp.Expr) -> sp.Expr:
        """The divergence in gaps. Logarithms stay as they are unless no cancellation is left."""
        divergence = self.with_gamma_gaps(divergence)
        kept = sp.Add(*(term for term in sp.Add.make_args(divergence) if term.has(*_GAPS)))
        offsets = Offsets(divergence - kept, self._simplifier)
        gaps, rest = self.paired(offsets.centred)
        gathered = kept + gaps + offsets.joined(rest)
        return divergence if gaps == 0 or self.cancels(gathered) else self.with_changes(gathered)

    def with_gamma_gaps(self, divergence: sp.Expr) -> sp.Expr:
        """Write lgamma(b) - lgamma(a) - (b - a) digamma(a) as its gap, for each a of member p."""
        for slope in sp.ordered(divergence.atoms(*_GAMMA_GAPS)):
            (function, gap), (_, a, *size) = _GAMMA_GAPS[slope.func], slope.args
            b = a.xreplace(self._p_to_q)
            atoms = (slope, function(a, *size), function(b, *size))
            inside = sp.Add(*(term for term in sp.Add.make_args(divergence) if term.has(*atoms)))
            expansion = gap(a, b, *size) + atoms[1] + (b - a) * slope
            gathered = self._simplifier.tidy(inside.xreplace({atoms[2]: expansion}))
            if not gathered.has(*atoms):
                divergence = divergence - inside + polish(gathered)
        return divergence

    def paired(self, rest: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Join each logarithm of member q with its match of p. Return the gaps, and the rest."""
        tidy, gaps = self._simplifier.tidy, []
        for call, scale in coefficients(rest, sp.log, LogDet).items():
            at_q, at_p = call.args[0], call.args[0].xreplace(self._q_to_p)
            if at_p == at_q or not (side := self._simplifier.sign(scale)):
                continue
            weight, (above, below) = tidy(side * scale), (at_p, at_q)[::side]
            if isinstance(call, LogDet):
                trials = [matrix_gap(weight, above, below)]
            else:
                trials = [logarithm_gap(weight, above / below, self._simplifier)]
                powers = {u.exp for u in rest.atoms(sp.Pow) if u.base == above and above.is_Symbol}
                for power in sp.ordered(powers - {-1}) if not shape_of(above).rank else ():
                    plain = (above / below) ** power - 1 - power * sp.log(above / below)
                    computed = fn.PowerGap(below, above, power)
                    trials.append(Gap(weight / power * computed, weight / power * plain))
            rests = [tidy(rest - gap.plain) for gap in trials]
            rest = min(rests, key=length)
            gaps.append(trials[rests.index(rest)].computed)
        product = factored(rest)
        return sp.Add(*gaps), rest if self.cancels(product) else product

    def cancels(self, divergence: sp.Expr) -> bool:
        """Whether some term is larger than the sum where the members nearly agree."""
        return divergence != 0 and self._order(divergence) < 2

    def _order(self, node: sp.Expr) -> int:
        """The power of the members' distance with which a value and its rounding error vanish."""
        if isinstance(node, _GAPS):
            return 2
        if node.is_Add:
            exact = len(node.args) == 2 and all(u.as_coeff_Mul()[1].is_Symbol for u in node.args)
            if exact and node.xreplace(self._q_to_p) == 0:
                return 1
            return min(map(self._order, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return self._order(node.base) * int(node.exp)
        if node.is_Mul or isinstance(node, Total | Trace | MatMul | MatVec | sp.sin):
            return sum(map(self._order, node.args))
        return 0

    def with_changes(self, divergence: sp.Expr) -> sp.Expr:
        """Give a gap b - a as its last argument, where a and b are rounded before it is taken."""
        replaced = {}
        for gap in divergence.atoms(fn.LogGap, fn.XLogXGap, fn.LogDetGap, fn.LogGammaRemainderGap):
            a, b = gap.args
            if not all(u.as_coeff_Mul()[1].is_Symbol for u in (a, b)):
                # They agree at p, so their difference is that of their changes.
                change = self._change(b) - self._change(a)
                if isinstance(-change, fn.Bracket):
                    change = fn.Bracket(-(-change).args[0])
                replaced[gap] = gap.func(a, b, change)
        return divergence.xreplace(replaced)

    def _change(self, node: sp.Expr) -> sp.Expr:
        """How much a value grows from member p to member q, in differences of the parameters."""
        before = node.xreplace(self._q_to_p)
        if before == node:
            return sp.S.Zero
        if node.is_Add:
            return sp.Add(*map(self._change, node.args))
        if isinstance(node, Total):
            return Total(self._change(node.args[0]), node.args[1])
        if node.is_Pow and node.exp.is_Integer and node.exp < 0:
            return -self._change(1 / node) * node * before
        if node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            first, rest = node.as_two_terms() if node.is_Mul else (node.base, node / node.base)
            return self._change(first) * rest + first.xreplace(self._q_to_p) * self._change(rest)
        return fn.Bracket(node - before)
