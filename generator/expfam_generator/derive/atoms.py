"""The log density of a card with atoms, case by case."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.atoms import at_atom, between_atoms
from expfam_generator.algebra.special import Where
from expfam_generator.card.model import Card


def by_cases(card: Card, log_density: Callable[[Card], sp.Expr]) -> sp.Expr:
    """The log density, simplified at each atom and between them. Without atoms it is one case."""
    x, domain = card.data[0].symbol, card.data[0].domain

    def case(resolve: Callable[..., sp.Expr], place: object) -> sp.Expr:
        t = tuple(resolve(block, x, place) for block in card.t)
        return log_density(replace(card, t=t, k=resolve(card.k, x, place)))

    if not domain.atoms:
        return log_density(card)
    result = case(between_atoms, domain)
    for point in domain.atoms:
        distances = {domain.lower: x - point, domain.upper: point - x}
        result = Where(distances.get(point, sp.Abs(x - point)), result, case(at_atom, point))
    return result
