"""Formulas as a textbook prints them, in a subset of LaTeX that Typst and GitHub can follow."""

import sympy as sp

from expfam_generator.card.model import Card
from expfam_generator.typeset.formula.notation import Notation
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.formula.sets import inline


def latex(expression: sp.Basic, card: Card) -> str:
    """One formula, equation or `Condition` on one line, in the card's own symbols."""
    return inline(Printer(Notation(card)), expression)
