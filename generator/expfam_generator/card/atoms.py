"""Find the atoms of a card's support, from the comparisons in t and k."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.atoms import choices, singled_out
from expfam_generator.algebra.conditions import Structure
from expfam_generator.card.domains import excludes
from expfam_generator.card.model import Card, Variable
from expfam_generator.errors import CardError


def with_atoms(card: Card) -> Card:
    """The card, with an atom at each point that t or k singles out."""
    return replace(card, data=tuple(_with_atoms(card, part) for part in card.data))


def _is_a_float(point: sp.Expr) -> bool:
    is_exact = point.is_Rational and sp.Rational(float(point)) == point
    return bool(is_exact or point.is_Symbol or (-point).is_Symbol)


def _with_atoms(card: Card, part: Variable) -> Variable:
    x, domain, points = part.symbol, part.domain, []
    on_line = not (card.data[1:] or domain.shape.rank) and domain.structure is Structure.BOX
    if domain.integer and not on_line:
        return part  # every point has a mass of its own already
    for key, formula in (("t", sp.Tuple(*card.t)), ("k", card.k)):
        for choice in (choice for choice in choices(formula) if choice.args[0].has(x)):
            found = singled_out(choice, x, domain)
            if found is None and (domain.integer or not isinstance(choice.args[0], sp.Abs)):
                continue
            if not on_line:
                cause = "we lack atoms on a circle, and in an observation of several real numbers"
            elif found is None:
                cause = f"an equation of real numbers makes an atom, so write it as `{x} == c`"
            elif excludes(domain, found[0], {}):
                cause = (
                    f"{x} is never {found[0]} on this support; for an atom at its end, close the "
                    "end, as `nonnegative` does"
                )
            elif not (domain.integer or _is_a_float(found[0])):
                cause = (
                    f"no float is exactly {found[0]}, so data could not hit this atom; let a fixed "
                    "parameter stand for it"
                )
            else:
                points.append(found[0])
                continue
            raise CardError.at(card, key, cause)
    return replace(part, domain=replace(domain, atoms=tuple(sp.ordered(set(points)))))
