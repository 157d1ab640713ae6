"""The formulas of a module for Bayesian inference under the card's conjugate prior."""

from collections.abc import Iterator

from expfam_generator.algebra.tensors import Shape
from expfam_generator.card.model import Card
from expfam_generator.derive.centring import find_centring
from expfam_generator.derive.model import Conjugacy
from expfam_generator.emit.card_functions import carrier, positive_vectors, results, with_fixed
from expfam_generator.emit.code import RowSum
from expfam_generator.emit.function import Function, Writer, observation


def prior_functions(card: Card, conjugacy: Conjugacy) -> Iterator[Function]:
    """The update, the evidence and the predictive density."""
    prior, x = conjugacy.prior, observation(card)
    fixed = [variable.symbol for variable in card.fixed]
    summary = [conjugacy.weight, *card.eta, *fixed]
    means = "the mean of t" if find_centring(card) is None else "the centred means of t"

    doc = [f"The {prior.name} posterior, from the data's total weight and {means}."]
    entrywise = [
        new.name
        for old, new in zip(prior.parameters, conjugacy.after, strict=True)
        if old.name in positive_vectors(prior)
    ]
    yield Writer(card, "_posterior", doc, [*conjugacy.before, *summary]).blocks(
        results(conjugacy.after, conjugacy.update), entrywise=entrywise
    )

    doc = ["The log marginal likelihood, less the sum of k(x)."]
    arguments = [*conjugacy.after, *conjugacy.before, *summary]
    if card.k.has(*(part.symbol for part in card.data)):
        yield Writer(card, "_log_evidence", doc, arguments).single(conjugacy.log_evidence)
        doc, arguments = ["The weighted sum of k(x)."], with_fixed(card, [x], card.k)
        writer = Writer(card, "_carrier_total", doc, arguments, leading="rows: Rows")
        yield writer.blocks([("total", RowSum(carrier(card)), Shape.SCALAR)])
    else:
        evidence = conjugacy.log_evidence + conjugacy.weight * card.k
        yield Writer(card, "_log_evidence", ["The log marginal likelihood."], arguments).single(
            evidence
        )

    doc = ["The log density of one more observation, averaged over the prior."]
    writer = Writer(card, "_log_predictive", doc, [x, *conjugacy.before, *fixed])
    yield writer.single(conjugacy.log_predictive)
