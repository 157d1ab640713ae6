"""Gather the gamma terms of a divergence into the one function that keeps their difference."""

from collections.abc import Mapping

import sympy as sp

from expfam_generator.algebra.special import LogGamma, LogGammaGap, Polygamma
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier


def with_gaps(
    divergence: sp.Expr, p_to_q: Mapping[sp.Symbol, sp.Symbol], simplifier: Simplifier
) -> sp.Expr:
    """Write lgamma(b) - lgamma(a) - (b - a) digamma(a) as its gap, for each a of member p."""
    for digamma in sp.ordered(divergence.atoms(Polygamma)):
        a = digamma.args[1]
        b = a.xreplace(p_to_q)
        atoms = (digamma, LogGamma(a), LogGamma(b))
        inside = sp.Add(*(term for term in sp.Add.make_args(divergence) if term.has(*atoms)))
        expansion = LogGammaGap(a, b) + LogGamma(a) + (b - a) * digamma
        gathered = simplifier.tidy(inside.xreplace({LogGamma(b): expansion}))
        if not gathered.has(*atoms):
            divergence = divergence - inside + polish(gathered)
    return divergence
