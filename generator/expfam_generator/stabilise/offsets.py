"""Keep the differences that a formula depends on whole, while the rest of it is simplified."""

import sympy as sp

from expfam_generator.algebra.tensors import shape_of, symbol
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier


class Offsets:
    """A formula with a symbol in place of each difference that must not be multiplied out.

    Those are each a - b whose a and b appear in no other way, and squared sums of functions.
    """

    def __init__(self, formula: sp.Expr, simplifier: Simplifier) -> None:
        self._simplifier = simplifier
        self.meanings: dict[sp.Symbol, sp.Expr] = {}
        for node in sp.ordered(formula.atoms(sp.Add)):
            if len(node.args) != 2 or len(node.free_symbols) != 2:
                continue
            a, b = sp.ordered(node.free_symbols)
            offset = symbol(f"@offset{len(self.meanings)}", shape_of(node))
            multiples = {
                other: other.coeff(a) * offset
                for other in formula.atoms(sp.Add)
                if other.coeff(a).is_Rational and other == other.coeff(a) * (a - b)
            }
            if multiples and not (trial := formula.xreplace(multiples)).has(a, b):
                formula, self.meanings[offset] = trial, a - b
        for node in sp.ordered(formula.atoms(sp.Pow)):
            if node.exp == 2 and node.base.is_Add and node.base.atoms(sp.Function):
                offset = symbol(f"@offset{len(self.meanings)}", shape_of(node))
                formula = formula.xreplace({node: offset**2})
                self.meanings[offset] = node.base.xreplace(self.meanings)
        #: What is left where every offset is 0, and what the offsets add.
        self.centred = simplifier.tidy(formula.xreplace(dict.fromkeys(self.meanings, sp.S.Zero)))
        self.added = simplifier.tidy(formula - self.centred) if self.meanings else sp.S.Zero

    def joined(self, centred: sp.Expr) -> sp.Expr:
        """A new centred part, with what the offsets add."""
        return polish(centred) + polish(self.added).xreplace(self.meanings)
