"""The identities that tie each derived formula to F, t and k, for the simplifier to prove."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.tensors import inner, shape_of, tagged
from expfam_generator.derive.model import Derivation, Inverse
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.reference.integrate.integrand import exponent


def _differences(left: Sequence[sp.Expr], right: Sequence[sp.Expr]) -> list[sp.Expr]:
    return [a - b for a, b in zip(left, right, strict=True)]


def _identities(derivation: Derivation) -> Iterator[tuple[str, list[sp.Expr]]]:
    """For each row, the expressions in the data and the source parameters that must vanish."""
    card = derivation.card
    source = [variable.symbol for variable in card.parameters]

    def at_source(expressions: Sequence[sp.Expr], tag: str | None = None) -> list[sp.Expr]:
        copies = {symbol: tagged(symbol, tag) for symbol in source} if tag else {}
        return [item.xreplace(derivation.at_source).xreplace(copies) for item in expressions]

    def pairing(left: Sequence[sp.Expr], right: Sequence[sp.Expr]) -> sp.Expr:
        return sp.Add(*map(inner, left, right, map(shape_of, card.theta)))

    def round_trip(inverse: Inverse) -> list[sp.Expr]:
        equations = [left - right for left, right in inverse.equations]
        return at_source(_differences(inverse.values, source) + equations)

    yield "pdf", at_source([derivation.log_density - exponent(card) + card.F])
    yield "natural_to_source", round_trip(derivation.natural_to_source)
    yield "source_to_expectation", at_source(_differences(card.eta, derivation.grad_F))
    yield "expectation_to_source", round_trip(derivation.expectation_to_source)
    yield "G", at_source([card.F + derivation.G - pairing(card.theta, card.eta)])
    yield "grad_G", at_source(_differences(derivation.grad_G, card.theta))
    (F_p, *theta_p), (F_q, *theta_q) = (at_source([card.F, *card.theta], tag) for tag in "pq")
    bregman = F_q - F_p - pairing(_differences(theta_q, theta_p), at_source(card.eta, "p"))
    yield "kl", [derivation.kl - bregman]


def proved_rows(derivation: Derivation) -> set[str]:
    """The rows whose identities are proved symbolically."""
    simplifier = Simplifier(derivation.card)
    return {row for row, zeros in _identities(derivation) if all(map(simplifier.is_zero, zeros))}
