"""The derivation of one card, formula by formula.

Most formulas are found in the source parameters, where matrices are plain symbols and signs are
known, and are only then carried to the other coordinates.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import sympy as sp

from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.rational import length
from expfam_generator.algebra.special import NoDerivative
from expfam_generator.algebra.tensors import Average, Shape, shape_of, symbol, tagged
from expfam_generator.card.integral import can_integrate
from expfam_generator.card.model import Card
from expfam_generator.derive.atoms import by_cases
from expfam_generator.derive.centring import find_centring
from expfam_generator.derive.conjugacy import derive_conjugacy
from expfam_generator.derive.domains import expectation_domain, is_steep, natural_domain
from expfam_generator.derive.integral import derive_by_integral
from expfam_generator.derive.invert import at_source, invert
from expfam_generator.derive.model import Blocks, Derivation, Inverse, SymmetricMap, pairing
from expfam_generator.derive.moments import Moments
from expfam_generator.derive.polish import complete_squares, polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.derive.tails import closed_tails
from expfam_generator.errors import CardError


def derive(card: Card) -> Derivation:
    """Everything that follows from the card."""
    try:
        if not card.lacks_F:
            try:
                return _derive(card)
            except NoDerivative:
                if not can_integrate(card):
                    raise
        return _by_integral(card)
    except NoDerivative as failure:
        raise CardError.at(card, "F", str(failure)) from None


def _by_integral(card: Card) -> Derivation:
    simplifier = Simplifier(card)
    equations = list(zip(card.natural.values(), card.theta, strict=True))
    from_natural = invert(equations, card.parameters, simplifier)
    _require_small_root(card, from_natural)
    return derive_by_integral(card, from_natural, simplifier)


def _derive(card: Card) -> Derivation:
    simplifier = Simplifier(card)
    tidy = simplifier.tidy
    source = [parameter.symbol for parameter in card.parameters]
    natural = tuple(card.natural.values())

    def finish(expression: sp.Expr) -> sp.Expr:
        return polish(tidy(expression))

    grad_F = tuple(map(tidy, gradient(card.F, card.theta)))
    hess_F = _symmetric_map(grad_F, card.theta, card.theta, simplifier)
    F = tidy(card.F.xreplace(card.natural))
    expectation = tuple(at_source(block, card.natural, simplifier) for block in grad_F)
    simplifier.learn(dict(zip(card.eta, expectation, strict=True)))

    from_natural = invert(list(zip(natural, card.theta, strict=True)), card.parameters, simplifier)
    from_eta = invert(list(zip(expectation, card.eta, strict=True)), card.parameters, simplifier)
    for inverse in (from_natural, from_eta):
        _require_small_root(card, inverse)
    at_eta = dict(zip(source, from_eta.values, strict=True))
    G = tidy(pairing(natural, expectation, card.theta) - F)

    theta_domain = natural_domain(card, from_natural, simplifier)
    steep = not from_eta.unknowns or is_steep(card, grad_F, theta_domain)
    moments = Moments(card, expectation, hess_F, simplifier)
    mean_k = card.mean_k if card.mean_k is not None else moments.mean_k()
    gammas = moments.gamma_terms() if mean_k is None else None
    return Derivation(
        card=card,
        grad_F=tuple(map(polish, grad_F)),
        hess_F=hess_F,
        natural_to_source=from_natural,
        source_to_expectation=tuple(map(polish, expectation)),
        expectation_to_source=from_eta,
        G=_carried(G, at_eta, simplifier),
        grad_G=tuple(_carried(block, at_eta, simplifier) for block in natural),
        natural_domain=theta_domain,
        expectation_domain=expectation_domain(card, expectation, from_eta, steep, simplifier),
        log_density=by_cases(card, lambda case: _log_density(case, F, simplifier)),
        kl=_kl(card, F, expectation, simplifier),
        mle=_mle(card, from_eta, simplifier),
        fisher=_fisher(card, expectation, simplifier),
        entropy=None if mean_k is None else finish(-G - mean_k),
        entropy_terms=gammas and (finish(-G - gammas[0]), *gammas[1:]),
        mean=moments.mean(),
        variance=moments.variance(),
        resultant=moments.resultant(),
        tails=closed_tails(card),
        conjugacy=None if card.prior is None else derive_conjugacy(card, F, simplifier),
        remarks=_remarks(simplifier),
    )


def _remarks(simplifier: Simplifier) -> tuple[str, ...]:
    if not simplifier.over_budget:
        return ()
    return (
        "some formulas were past the budget for symbolic work; they are left unsimplified, "
        "and are inverted and checked numerically",
    )


def _require_small_root(card: Card, inverse: Inverse) -> None:
    """Newton's method serves any number of scalars and vectors."""
    shapes = [shape_of(unknown) for unknown in inverse.unknowns]
    square = Counter(shapes) == Counter(shape_of(left) for left, _ in inverse.equations)
    if not (square and not any(shape.is_square for shape in shapes)):
        names = ", ".join(unknown.name for unknown in inverse.unknowns) or "the parameters"
        raise CardError.at(
            card,
            "parameters",
            f"cannot recover {names} from theta and eta: what has no closed form must come down "
            "to scalars and vectors, with an equation for each; we lack a solver for square "
            "matrices, so try other parameters",
        )


def _carried(
    formula: sp.Expr, values: Mapping[sp.Symbol, sp.Expr], simplifier: Simplifier
) -> sp.Expr:
    """A formula in other coordinates: simplified again, unless plain substitution is shorter."""
    plain = polish(formula).xreplace(values)
    return min(polish(simplifier.tidy(plain)), plain, key=length)


def _symmetric_map(
    first: Blocks, steps_in: Sequence[sp.Symbol], by: Sequence[sp.Symbol], simplifier: Simplifier
) -> SymmetricMap:
    """The gradient in `by` of <first, step>: a matrix of second derivatives, times a step."""
    steps = tuple(tagged(block, "step") for block in steps_in)
    image = gradient(pairing(first, steps, steps), by)
    return SymmetricMap(steps, tuple(by_step(block, steps, simplifier) for block in image))


def by_step(image: sp.Expr, steps: Sequence[sp.Symbol], simplifier: Simplifier) -> sp.Expr:
    """Simplify something linear in the steps, one step at a time."""
    parts = []
    for step in steps:
        alone = image.xreplace({other: sp.S.Zero for other in steps if other != step})
        if shape_of(step) is Shape.SCALAR:
            parts.append(step * polish(simplifier.tidy(alone.xreplace({step: sp.S.One}))))
        else:
            parts.append(polish(simplifier.tidy(alone)))
    return sp.Add(*parts)


def _copies(card: Card, tag: str) -> dict[sp.Symbol, sp.Symbol]:
    return {parameter.symbol: tagged(parameter.symbol, tag) for parameter in card.parameters}


def _fisher(card: Card, expectation: Blocks, simplifier: Simplifier) -> SymmetricMap:
    """J' H J, as the mixed second derivative of <theta(q), eta(p)> at q = p."""
    p, q = _copies(card, "p"), _copies(card, "q")
    natural = [block.xreplace(q) for block in card.natural.values()]
    mixed = pairing(natural, [block.xreplace(p) for block in expectation], card.theta)
    first = gradient(simplifier.tidy(mixed), list(p.values()))
    both = _symmetric_map(first, list(p), list(q.values()), simplifier)
    back = {copy: original for copies in (p, q) for original, copy in copies.items()}
    image = tuple(by_step(block.xreplace(back), both.steps, simplifier) for block in both.image)
    return SymmetricMap(both.steps, image)


def _log_density(card: Card, F: sp.Expr, simplifier: Simplifier) -> sp.Expr:
    exponent = pairing(card.natural.values(), card.t, card.theta) - F
    points = [part.symbol for part in card.data]
    centring = find_centring(card)
    if centring is not None and not card.t[centring.linear].as_coeff_Mul()[1].is_Symbol:
        points, carrier = [card.t[centring.linear].as_coeff_Mul()[1]], simplifier.tidy(card.k)
    else:
        exponent, carrier = exponent + card.k, sp.S.Zero
    pairs = [
        (point, parameter.symbol)
        for point in points
        for parameter in card.parameters
        if shape_of(point) is shape_of(parameter.symbol) and not shape_of(point).is_square
    ]
    return polish(complete_squares(exponent, pairs, simplifier) + carrier)


def _kl(card: Card, F: sp.Expr, expectation: Blocks, simplifier: Simplifier) -> sp.Expr:
    """The Bregman divergence of F, from theta(q) to theta(p)."""
    p, q = _copies(card, "p"), _copies(card, "q")
    change = [block.xreplace(q) - block.xreplace(p) for block in card.natural.values()]
    slope = [block.xreplace(p) for block in expectation]
    divergence = F.xreplace(q) - F.xreplace(p) - pairing(change, slope, card.theta)
    pairs = [(p[key], q[key]) for key in p if not shape_of(key).is_square]
    return polish(complete_squares(divergence, pairs, simplifier))


def _mle(card: Card, inverse: Inverse, simplifier: Simplifier) -> Inverse:
    """The member whose eta is the average of t, with a square taken about the estimated mean."""

    def average(block: sp.Expr) -> sp.Expr:
        scale, rest = block.as_coeff_Mul()
        return scale * Average(rest)

    values = inverse.values
    means = {eta: average(block) for eta, block in zip(card.eta, card.t, strict=True)}
    centring = find_centring(card)
    if centring is not None and card.eta[centring.linear] == values[0]:
        linear, square = card.eta[centring.linear], card.eta[centring.square]
        spread = symbol("@spread", shape_of(square))
        about_mean = {square: spread + centring.of(linear)}
        values = tuple(polish(simplifier.tidy(value.xreplace(about_mean))) for value in values)
        means[spread] = average(centring.of(card.t[centring.linear] - card.parameters[0].symbol))
    return Inverse(
        values=tuple(value.xreplace(means) for value in values),
        unknowns=inverse.unknowns,
        equations=tuple((a.xreplace(means), b.xreplace(means)) for a, b in inverse.equations),
    )
