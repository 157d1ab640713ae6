"""The derivation of a card whose F is an integral, or has no symbolic derivative.

The gradient of F is the mean of t and its Hessian the covariance, so every formula is the general
one. Only the map to theta and its inverse are symbolic.
"""

import sympy as sp

import expfam_generator.reference.integrate.normalizer  # noqa: F401  (gives the nodes values)
from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.integrals import Covariance, HessianTimes, Mean
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import Average, shape_of, tagged
from expfam_generator.card.integral import NEED_CLOSED_FORMS, integrated
from expfam_generator.card.model import Card
from expfam_generator.derive.atoms import by_cases
from expfam_generator.derive.domains import natural_domain
from expfam_generator.derive.isolate import isolate
from expfam_generator.derive.model import Blocks, Derivation, Inverse, SymmetricMap, pairing
from expfam_generator.derive.moments import Moments
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.errors import CardError
from expfam_generator.reference.integrate import is_scalar


def derive_by_integral(card: Card, from_natural: Inverse, simplifier: Simplifier) -> Derivation:
    """Everything that follows from the card, given the inverse of its map to theta."""
    for key in NEED_CLOSED_FORMS:
        if getattr(card, key):
            raise CardError.at(card, key, "this needs the gradient of F in closed form; remove it")
    integral = card.F.args[0] if card.lacks_F else integrated(card)
    source = tuple(parameter.symbol for parameter in card.parameters)
    natural = tuple(card.natural.values())
    grad_F = tuple(Mean(integral, i) for i in range(len(natural)))
    steps = tuple(tagged(theta, "step") for theta in card.theta)
    hess_F = SymmetricMap(steps, _hessian_times(card, integral, steps))
    F = card.F.xreplace(card.natural)
    F = F if card.lacks_F else polish(simplifier.tidy(F))
    expectation = tuple(block.xreplace(card.natural) for block in grad_F)
    p, q = ({s: tagged(s, tag) for s in source} for tag in "pq")
    change = [block.xreplace(q) - block.xreplace(p) for block in natural]
    slope = pairing(change, [block.xreplace(p) for block in expectation], card.theta)

    def log_density(case: Card) -> sp.Expr:
        exponent = pairing(natural, case.t, card.theta) + case.k
        return polish(exponent if card.lacks_F else simplifier.tidy(exponent)) - F

    moments = Moments(card, expectation, hess_F, simplifier)
    scalar = is_scalar(card)
    mean_k = card.mean_k
    if mean_k is None and (scalar or card.k.is_number):
        mean_k = moments.mean_k()
    G = pairing(natural, expectation, card.theta) - F
    return Derivation(
        card=card,
        integral=integral,
        grad_F=grad_F,
        hess_F=hess_F,
        natural_to_source=from_natural,
        source_to_expectation=expectation,
        expectation_to_source=_matching(source, expectation, card.eta),
        G=pairing(natural, card.eta, card.theta) - F,
        grad_G=natural,
        natural_domain=natural_domain(card, from_natural, simplifier),
        expectation_domain=card.expectation_domain,
        log_density=by_cases(card, log_density),
        kl=F.xreplace(q) - F.xreplace(p) - slope,
        mle=_matching(source, expectation, tuple(map(Average, card.t))),
        fisher=_fisher(card, source, integral.xreplace(card.natural), simplifier),
        entropy=None if mean_k is None else -G - mean_k,
        mean=moments.mean() if scalar else card.mean,
        variance=moments.variance() if scalar else card.variance,
        resultant=moments.resultant(),
        tails=None,
        remarks=tuple(
            f"`{key}` needs F in closed form, and is left out"
            for key in NEED_CLOSED_FORMS
            if key in card.lines
        ),
    )


def _matching(source: tuple[sp.Symbol, ...], expectation: Blocks, means: Blocks) -> Inverse:
    return Inverse(source, source, tuple(zip(expectation, means, strict=True)))


def _hessian_times(card: Card, integral: sp.Expr, steps: Blocks) -> Blocks:
    blocks = range(len(steps))
    if any(shape_of(theta).rank for theta in card.theta):
        return tuple(HessianTimes(integral, i, *steps) for i in blocks)
    return tuple(
        sp.Add(*(Covariance(integral, *sorted((i, j))) * steps[j] for j in blocks)) for i in blocks
    )


def _fisher(
    card: Card, source: tuple[sp.Symbol, ...], integral: sp.Expr, simplifier: Simplifier
) -> SymmetricMap:
    """J' H J times a step. The product with J is the gradient of that with J'."""
    steps = tuple(tagged(symbol, "step") for symbol in source)
    slots = [type(theta)(f"@u{i}", real=True) for i, theta in enumerate(card.theta)]
    back = gradient(pairing(card.natural.values(), slots, card.theta), source)
    back = tuple(map(simplifier.tidy, back))
    forth = tuple(map(simplifier.tidy, gradient(pairing(back, steps, steps), slots)))
    image = dict(zip(slots, _hessian_times(card, integral, forth), strict=True))
    return SymmetricMap(steps, tuple(block.xreplace(image) for block in back))


def landmarks(card: Card, simplifier: Simplifier) -> Blocks:
    """The ends of a scalar support, then the points where t or k may have a kink or a core.

    The kinks and cores are the zeros of whatever stands under a singular function, and shifts of x.
    """
    x, domain = card.data[0].symbol, card.data[0].domain
    formulas, inside = sp.Tuple(*card.t, card.k), set()
    for node in formulas.atoms(sp.Abs, sp.sign, Where, Indicator, sp.log, sp.Pow):
        if not (node.is_Pow and node.exp.is_Integer and node.exp > 0):
            inside |= {factor.as_base_exp()[0] for factor in sp.Mul.make_args(node.args[0])}
    inside |= {node for node in formulas.atoms(sp.Add) if _degree(node, x) == 1}
    zeros = {zero for node in inside if node.has(x) for zero in _zeros(node, x, simplifier)}
    within = [
        zero
        for zero in sp.ordered(zeros)
        if not zero.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo)
        and all(
            _may_be_positive(gap, simplifier) for gap in (zero - domain.lower, domain.upper - zero)
        )
    ]
    return (domain.lower, domain.upper, *within)


def _may_be_positive(gap: sp.Expr, simplifier: Simplifier) -> bool:
    return bool(gap.has(sp.oo)) or (gap != 0 and simplifier.sign(gap) != -1)


def _degree(node: sp.Expr, x: sp.Symbol) -> int | None:
    return int(sp.degree(node, x)) if node.has(x) and node.is_polynomial(x) else None


def _zeros(node: sp.Expr, x: sp.Symbol, simplifier: Simplifier) -> list[sp.Expr]:
    if _degree(node, x) == 2:
        a, b, c = sp.Poly(node, x).all_coeffs()
        middle, square = -b / (2 * a), sp.expand(b**2 - 4 * a * c)
        if square == 0 or simplifier.sign(square) == -1:
            return [middle] if square == 0 or middle != 0 else []
        return [middle + side * sp.sqrt(square) / (2 * a) for side in (-1, 1)]
    constant, varying = node.as_independent(x, as_Add=True)
    scale, wave = varying.as_independent(x, as_Add=False)
    if isinstance(wave, sp.sin | sp.cos) and _degree(wave.args[0], x) == 1:
        if not ((level := -constant / scale).is_number and abs(level) <= 1):
            return []
        crest = sp.pi / 2 if isinstance(wave, sp.sin) else 0
        gap = sp.pi if level == -1 else 2 * sp.atan(sp.sqrt((1 - level) / (1 + level)))
        angles = {
            crest + side * gap + 2 * turn * sp.pi for side in (-1, 1) for turn in range(-4, 5)
        }
        return [isolate(wave.args[0], angle, x, simplifier) for angle in angles]
    if isinstance(node, sp.Abs) or (node.is_Add and node.has(sp.Abs)):
        calls = [call for call in sp.ordered(node.atoms(sp.Abs)) if call.has(x)][:1]
        branches = (node.xreplace({c: side * c.args[0]}) for c in calls for side in (1, -1))
        return [zero for branch in branches for zero in _zeros(branch, x, simplifier)]
    zero = isolate(node, sp.S.Zero, x, simplifier)
    return [] if zero is None else [zero]


def oscillates(card: Card) -> bool:
    """Whether t or k has a periodic part, or a sign that alternates with x."""
    x, formulas = card.data[0].symbol, sp.Tuple(*card.t, card.k)
    waves = formulas.atoms(sp.sin, sp.cos, sp.tan)
    waves |= {power.exp for power in formulas.atoms(sp.Pow) if power.base.is_negative}
    return any(wave.has(x) for wave in waves)
