"""The private formulas of a module, on which the runtime builds the class."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.atoms import between_atoms
from expfam_generator.algebra.conditions import Condition, Domain
from expfam_generator.algebra.tensors import Outer, Shape, shape_of, spread_shape, tagged
from expfam_generator.card.model import Card
from expfam_generator.derive.centring import Centring
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.moments import diagonal_of
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit.card_functions import (
    Inversion,
    positive_vectors,
    results,
    second_derivatives,
    stated,
    with_fixed,
)
from expfam_generator.emit.code import Ravel, RowSum, RowSumOuter
from expfam_generator.emit.function import Function, Writer, annotation, observation
from expfam_generator.emit.names import Names
from expfam_generator.stabilise.chords import by_chords
from expfam_generator.stabilise.gaps import Divergence
from expfam_generator.stabilise.removable import with_limits
from expfam_generator.stabilise.rewrite import for_computing


def _parameters(card: Card) -> list[sp.Symbol]:
    return [variable.symbol for variable in card.variables]


def _domains(card: Card) -> dict[sp.Symbol, Domain]:
    return {variable.symbol: variable.domain for variable in card.parameters}


def density_function(derivation: Derivation) -> Function:
    """The log density."""
    card, x = derivation.card, observation(derivation.card)
    stable = by_chords(derivation.log_density, card)
    log_density = with_limits(derivation.log_density, stable, _domains(card))
    doc = ["The log density, on the support.", stated("log p(x)", derivation.log_density)]
    return Writer(card, "_log_density", doc, [x, *_parameters(card)]).single(log_density)


def member_functions(derivation: Derivation, simplifier: Simplifier) -> Iterator[Function]:
    """KL, the Fisher information, the entropy, the moments and the tails."""
    card, parameters = derivation.card, _parameters(derivation.card)
    source = [variable.symbol for variable in card.parameters]
    pair = [tagged(parameter, tag) for tag in "pq" for parameter in source]
    fixed = parameters[len(source) :]
    doc = ["KL(p || q), the Bregman divergence of F from theta(q) to theta(p)."]
    p_to_q = {tagged(parameter, "p"): tagged(parameter, "q") for parameter in source}
    kl = Divergence(p_to_q, simplifier).with_gaps(derivation.kl)
    both = {tagged(s, tag): domain for tag in "pq" for s, domain in _domains(card).items()}
    yield Writer(card, "_kl", doc, pair + fixed).single(with_limits(derivation.kl, kl, both))
    if card.fisher_rao is not None:
        doc = ["The Fisher-Rao distance between p and q."]
        yield Writer(card, "_fisher_rao", doc, pair + fixed).single(card.computed_distance)
    doc = ["The Fisher information in the source parameters."]
    yield from second_derivatives(card, "_fisher", doc, source, derivation.fisher)
    if derivation.entropy is not None:
        yield Writer(card, "_entropy", ["-G(eta) - E[k(x)]."], parameters).single(
            derivation.entropy
        )
    if derivation.entropy_terms is not None:
        doc = ["The entropy is c - E[u lgamma(a + total(x)) + v total(lgamma(b + x))]."]
        terms = [
            (n, v, Shape.SCALAR) for n, v in zip("cuavb", derivation.entropy_terms, strict=True)
        ]
        yield Writer(card, "_entropy_terms", doc, parameters).blocks(terms)
    if derivation.mean is not None:
        means = [
            (f"mean_{p.name}", m, p.domain.shape)
            for p, m in zip(card.data, derivation.mean, strict=True)
        ]
        yield Writer(card, "_mean", ["E[x]."], parameters).blocks(means)
    if derivation.variance is not None:
        shape = spread_shape(shape_of(observation(card)))
        doc = ["Cov[x]." if shape_of(observation(card)).rank == 1 else "Var[x]."]
        yield Writer(card, "_variance", doc, parameters).single(derivation.variance, shape)
        if shape_of(observation(card)).rank == 1:
            writer = Writer(card, "_entry_variances", ["The diagonal of Cov[x]."], parameters)
            variances = ("variances", diagonal_of(derivation.variance), Shape.VECTOR)
            yield writer.blocks([variances], entrywise=["variances"])
    if derivation.resultant is not None:
        names = "mean_cos", "mean_sin"
        means = [(n, m, Shape.SCALAR) for n, m in zip(names, derivation.resultant, strict=True)]
        yield Writer(card, "_resultant", ["E[cos(x)] and E[sin(x)]."], parameters).blocks(means)
    if (data := card.data[0]).domain.atoms:
        doc, arguments = ["The log density, between the atoms."], [data.symbol, *parameters]
        smooth = between_atoms(derivation.log_density, data.symbol, data.domain)
        yield Writer(card, "_smooth_log_density", doc, arguments).single(smooth)
    if derivation.tails is not None:
        arguments = [observation(card), *parameters]
        below, above = derivation.tails
        yield Writer(card, "_below", ["P(X <= x), inside the support."], arguments).single(below)
        yield Writer(card, "_above", ["P(X > x), inside the support."], arguments).single(above)


def region_function(
    card: Card, name: str, blocks: Sequence[sp.Symbol], conditions: Sequence[Condition]
) -> Function:
    """The margins by which some blocks meet the conditions of their domain."""
    # To the runtime, a margin that is a matrix must be positive definite.
    values = [Ravel(c.margin) if c.shape is Shape.RECTANGLE else c.margin for c in conditions]
    margins = [(f"margin{i + 1}", value, shape_of(value)) for i, value in enumerate(values)]
    arguments = with_fixed(card, blocks, *(condition.margin for condition in conditions))
    return Writer(card, name, ["What is positive inside the domain."], arguments).blocks(margins)


def fitting_functions(
    derivation: Derivation, centring: Centring | None, simplifier: Simplifier
) -> Iterator[Function]:
    """The sums of t over rows and, where they are centred, the estimate from them."""
    card, x = derivation.card, observation(derivation.card)
    arguments, statistics, named = with_fixed(card, [x], *card.t), list(card.t), {}
    doc = ["The weighted sum of each block of t."]
    if centring is not None:
        yield from _centred_functions(derivation, centring, simplifier)
        names = Names(v.name for v in card.variables + card.data)
        base = card.t[centring.linear]
        centre, deviation = (names.symbol(name, base) for name in ("centre", "deviation"))
        arguments.insert(1, centre)
        named = {deviation: base - centre}
        statistics[centring.linear], statistics[centring.square] = deviation, centring.of(deviation)
        doc = ["The weighted sum of each block of t, taken about a centre so that nothing cancels."]
    sums = [(f"sum{i + 1}", _row_sum(t), shape_of(card.theta[i])) for i, t in enumerate(statistics)]
    yield Writer(card, "_totals", doc, arguments, leading="rows: Rows").blocks(sums, named)


def _row_sum(statistic: sp.Expr) -> sp.Expr:
    scale, rest = statistic.as_coeff_Mul()
    if isinstance(rest, Outer) and rest.args[0] == rest.args[1] and shape_of(rest) is Shape.MATRIX:
        return scale * RowSumOuter(rest.args[0])
    return scale * RowSum(rest)


def _centred_functions(
    derivation: Derivation, centring: Centring, simplifier: Simplifier
) -> Iterator[Function]:
    card = derivation.card
    base, linear, square = (
        card.t[centring.linear],
        *(card.eta[i] for i in (centring.linear, centring.square)),
    )
    writer = Writer(
        card,
        "_base",
        ["The block of t that is centred."],
        with_fixed(card, [observation(card)], base),
    )
    yield writer.single(base, shape_of(base))
    form = centring.of(linear)
    writer = Writer(
        card, "_form", ["The block of t that is its square."], with_fixed(card, [linear], form)
    )
    yield writer.single(form, shape_of(square))

    dual = Inversion(derivation, simplifier, "expectation")
    doc = [f"The source parameters, where {square.name} is taken about the mean {linear.name}."]
    about_mean = {square: square + form}
    values = dual.inverse.values
    writer = dual.writer("_estimate", doc, *values)
    if dual.inverse.unknowns:
        writer.body.lines.insert(
            0, f"{square.name} = {square.name} + _form.function({_form_call(card, linear, form)})"
        )
    else:
        values = tuple(polish(simplifier.tidy(value.xreplace(about_mean))) for value in values)
    source = [variable.symbol for variable in card.parameters]
    yield writer.blocks(results(source, values), entrywise=positive_vectors(card))


def _form_call(card: Card, linear: sp.Symbol, form: sp.Expr) -> str:
    return ", ".join(["xp", *(argument.name for argument in with_fixed(card, [linear], form))])


def supplied_functions(card: Card) -> Iterator[Function]:
    """The sampler and the arguments of the SciPy distribution, where the card gives them."""
    if card.sampler is not None:
        writer = Writer(card, "_sample", ["Random draws."], _parameters(card), leading="rng: Draws")
        if len(card.data) == 1:
            yield writer.single(card.sampler[0], card.data[0].domain.shape)
        else:
            draws = dict(zip((part.symbol for part in card.data), card.sampler, strict=True))
            writer.define({part: for_computing(draw) for part, draw in draws.items()}, [])
            names = ", ".join(part.name for part in draws)
            writer.body.lines.append(f"return _SUPPORT.join({names}, xp=xp)")
            yield writer.close(annotation(shape_of(observation(card))), "Formula")
    if card.scipy is not None and card.scipy.keywords:
        doc = [
            f"The arguments ({', '.join(card.scipy.keywords)}) of scipy.stats.{card.scipy.name}."
        ]
        values = [(key, value, shape_of(value)) for key, value in card.scipy.keywords.items()]
        yield Writer(card, "_scipy_arguments", doc, _parameters(card)).blocks(values)
