"""A card with no F, which is then the logarithm of the integral or the sum over its support."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.integrals import Integrated, LogIntegral
from expfam_generator.algebra.tensors import DIMENSION, Shape
from expfam_generator.card.model import Card
from expfam_generator.errors import CardError
from expfam_runtime.core.finite import MOST_POINTS, count_with_total

#: The keys that can be checked, or used, only with the derivatives of F in closed form.
NEED_CLOSED_FORMS = ("prior", "fisher_rao", "published")


def can_integrate(card: Card) -> bool:
    """Whether the support is one scalar, or a finite set of vectors."""
    domains = [part.domain for part in card.data]
    if domains[1:]:
        return all(domain.shape is Shape.SCALAR and _is_finite(domain) for domain in domains)
    (domain,) = domains
    return domain.shape is Shape.SCALAR or (domain.shape is Shape.VECTOR and _is_finite(domain))


def _is_finite(domain: Domain) -> bool:
    bounded = not (domain.lower.is_infinite or domain.upper.is_infinite)
    return domain.integer and (bounded or domain.structure is not Structure.BOX)


def integrated(card: Card) -> sp.Expr:
    """The card's integral, in theta and in the fixed parameters that t, k or the support use."""
    domains = [part.domain for part in card.data]
    used = sp.Tuple(*card.t, card.k, *((own.lower, own.upper, own.total) for own in domains))
    # Where theta does not show the dimension, a fixed vector must.
    fixed = [v.symbol for v in card.fixed if used.has(v.symbol) or v.domain.shape.rank]
    symbols = (*card.theta, *fixed, *[DIMENSION] * domains[0].shape.rank)
    # These integrals take theta as it is given.
    own = replace(card, natural={theta: theta for theta in card.theta})
    return type("Integrated", (Integrated,), {"card": own, "symbols": symbols})(*symbols)


def with_integral(card: Card) -> Card:
    """The card with the integral for its F, and without what needs a closed form."""
    if not can_integrate(card):
        raise CardError.at(
            card,
            "F",
            "the key `F` is missing; it can be left out only if the support is a line or an "
            "interval, the circle, whole numbers, or a finite set of vectors",
        )
    if (count := _points(card)) > MOST_POINTS:
        raise CardError.at(
            card,
            "dimension",
            f"the support has {count:,} points, and without F it is limited to {MOST_POINTS:,}; "
            "lower the dimension, or give F",
        )
    card = replace(card, prior=None, fisher_rao=None, published=())
    return replace(card, F=LogIntegral(integrated(card)))


def _points(card: Card) -> int:
    """The size of a set of vectors, or 0 if the card does not settle it."""
    domain, d = card.data[0].domain, card.dimension
    if d is None or not domain.shape.rank:
        return 0
    if domain.structure is not Structure.BOX:
        total = domain.total.xreplace({DIMENSION: sp.Integer(d)})
        d += domain.structure is Structure.CORNER  # a simplex without its last entry
        cap = total if domain.upper.is_infinite else domain.upper
        known = total.is_Integer and cap.is_Integer
        return count_with_total(int(total), d, int(cap)) if known else 0
    values = (domain.upper - domain.lower + 1).xreplace({DIMENSION: sp.Integer(d)})
    return int(values**d) if values.is_Integer else 0
