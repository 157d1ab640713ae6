"""What the booklet's table of families says of one."""

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.card.model import Card
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.formula import textbook
from expfam_generator.typeset.model import Summary


def summary(cells: Cells) -> Summary:
    """The kind of support, t without the card's abbreviations, and the prior."""
    card, conjugacy = cells.card, cells.derived.conjugacy
    blocks = tuple(cells.printer.script(textbook.polished(block, card)) for block in card.t)
    prior = "" if conjugacy is None else conjugacy.prior.title or conjugacy.prior.name
    return Summary(_support(card), blocks, prior)


def _support(card: Card) -> str:
    domain = card.data[0].domain
    if card.data[1:]:
        return "complex" if card.is_complex else "parts"
    if domain.structure in (Structure.CIRCLE, Structure.SPHERE):
        return "directions"
    if domain.shape.rank == 2:
        return "matrices"
    if domain.shape.rank == 1 and domain.integer:
        return "integer vectors"
    if domain.shape.rank == 1:
        return "simplex" if domain.structure in (Structure.SIMPLEX, Structure.CORNER) else "vectors"
    ends = (domain.lower != -sp.oo) + (domain.upper != sp.oo)
    if domain.integer:
        return "finite" if ends == 2 else "integers"
    return "atoms" if domain.atoms else ("line", "half-line", "interval")[ends]
