"""Write a card's named subexpressions by their names."""

import sympy as sp

from expfam_generator.algebra.rational import length
from expfam_generator.card.model import Card
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier


class Abbreviations:
    """Finds each subexpression as the card has it, and in the forms that a derivation gives it."""

    def __init__(self, card: Card) -> None:
        values = {name: value for name, value in card.named.items() if value.args}
        tidy = Simplifier(card).tidy
        forms = (
            (form, name)
            for name, value in values.items()
            for form in dict.fromkeys((value, polish(tidy(value)), tidy(value)))
            if form.args
        )
        self._forms = sorted(forms, key=lambda pair: -length(pair[0]))
        #: What each name stands for, in the names of the shorter ones.
        self.definitions = {name: self(value, but=name) for name, value in values.items()}

    def __call__(self, formula: sp.Expr, but: sp.Symbol | None = None) -> sp.Expr:
        """The formula with names in it, wherever they shorten it."""
        for form, name in self._forms:
            if name != but and formula.free_symbols >= form.free_symbols:
                formula = min(formula, _replaced(formula, form, name), key=length)
        return formula


def _replaced(formula: sp.Expr, form: sp.Expr, name: sp.Symbol) -> sp.Expr:
    if not form.is_Pow:
        return formula.subs(form, name)
    # sympy would write any power of a base as a root of another, whatever its sign.
    powers = {p: p.exp / form.exp for p in formula.atoms(sp.Pow) if p.base == form.base}
    return formula.xreplace({p: name**n for p, n in powers.items() if n.is_Integer})
