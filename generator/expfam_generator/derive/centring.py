"""Find a statistic that is the square of another, so that its sums can be centred."""

from dataclasses import dataclass
from itertools import permutations

import sympy as sp

from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.tensors import shape_of, symbol
from expfam_generator.card.model import Card


@dataclass(frozen=True)
class Centring:
    """Block `square` of t is a quadratic form in block `linear`."""

    linear: int
    square: int
    form: sp.Lambda

    def of(self, value: sp.Expr) -> sp.Expr:
        """The quadratic form at a value."""
        return self.form.expr.xreplace({self.form.variables[0]: value})


def find_centring(card: Card) -> Centring | None:
    """The first pair of blocks of which one is a quadratic form in the other."""
    data = [part.symbol for part in card.data]
    for linear, square in permutations(range(len(card.t)), 2):
        if not (card.t[linear].has(*data) and card.t[square].has(*data)):
            continue  # between atoms, a block may be constant
        scale, inner = card.t[linear].as_coeff_Mul()
        u = symbol("@u", shape_of(inner))
        form = card.t[square].xreplace({inner: u / scale})
        if not form.has(*data) and normalise(form.xreplace({u: 2 * u}) - 4 * form) == 0:
            return Centring(linear, square, sp.Lambda(u, form))
    return None
