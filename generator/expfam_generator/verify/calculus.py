"""The derivatives of F, and the formulas that are defined by an integral."""

import numpy as np
from mpmath import mp

from expfam_generator.algebra.tensors import shape_of, tagged
from expfam_generator.card.model import Card
from expfam_generator.derive.model import Derivation, SymmetricMap
from expfam_generator.reference.coordinates import (
    entries,
    flatten,
    moved,
    multiplicities,
    slope,
    unflatten,
)
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.integrate.integrand import exponent
from expfam_generator.reference.matrices import is_positive_definite
from expfam_generator.reference.points import Point, observations, sibling, stacked, with_natural
from expfam_generator.verify.compare import fault, place, require
from expfam_generator.verify.definition import Case
from expfam_generator.verify.minimal import natural_entries


def direction(count: int, seed: int = 1) -> Number:
    """A vector with no special entries, along which a wrong derivative shows."""
    return np.array([mp.sin(seed * (index + 1) ** 2) for index in range(count)])


def gradient(derivation: Derivation, values: Values) -> Number:
    """grad F as a flat vector."""
    return flatten(evaluate_all(derivation.grad_F, values, like=derivation.card.theta))


def applied(linear: SymmetricMap, values: Values, step: Number) -> Number:
    """A symmetric map applied to a flat step."""
    steps = unflatten(step, linear.steps, values)
    return flatten(evaluate_all(linear.image, {**values, **steps}, like=linear.steps))


def hessian(derivation: Derivation, values: Values) -> Number:
    """The second derivatives of F in the free entries of theta."""
    counts = multiplicities(derivation.card.theta, values)
    axes = PRECISE.convert(np.eye(len(counts)))
    linear = derivation.hess_F
    if derivation.integral is not None:  # The reference takes one step at a time there.
        return np.array([applied(linear, values, axis) * counts for axis in axes])
    steps = stacked([unflatten(axis, linear.steps, values) for axis in axes])
    images = evaluate_all(linear.image, {**values, **steps}, like=linear.steps)
    blocks = map(entries, images, map(shape_of, linear.steps))
    return np.hstack([np.broadcast_to(b, (len(axes), b.shape[-1])) for b in blocks]) * counts


def pair(card: Card, p: Values, q: Values) -> Point:
    """The values that a formula in two members needs."""
    tags = (("p", p), ("q", q))
    copies = {tagged(v.symbol, tag): at[v.symbol] for v in card.parameters for tag, at in tags}
    return {**p, **copies}


def check_derivatives(derivation: Derivation, member: Values) -> None:
    """grad F and the Hessian against differences of F, and Fisher's metric as their pull-back.

    Differences are along curves of source parameters, which scale each entry of theta properly.
    """
    card = derivation.card
    symbols = [variable.symbol for variable in card.parameters]
    counts = multiplicities(card.theta, member)
    count = len(counts)

    def rates(seed: int) -> list[Number]:
        """Those of F, theta, grad F and the source parameters."""

        def curve(length: Number) -> Number:
            at = with_natural(card, moved(card.parameters, member, direction(count, seed) * length))
            theta, source = ([at[symbol] for symbol in group] for group in (card.theta, symbols))
            return flatten([evaluate(card.F, at), *theta, gradient(derivation, at), *source])

        return np.split(slope(curve), [1, 1 + count, 1 + 2 * count])

    ((rise,), step, bend, source), (_, other_step, _, other_source) = rates(1), rates(2)
    require(
        card, "the slope from grad F", member, gradient(derivation, member) @ (step * counts), rise
    )
    require(
        card, "the Hessian times a step", member, applied(derivation.hess_F, member, step), bend
    )
    claim = applied(derivation.fisher, member, source) @ (
        other_source * multiplicities(symbols, member)
    )
    require(
        card, "the Fisher information of two steps", member, claim, bend @ (other_step * counts)
    )


def check_convexity(derivation: Derivation, member: Values) -> None:
    """The Hessian is positive definite. At a corner of the domain no precision need show that."""
    card = derivation.card
    if not is_positive_definite(hessian(derivation, member)):
        raise fault(card, f"F is not strictly convex at {place(card, member)}", "F")


def check_densities(derivation: Derivation, member: Values) -> None:
    """The log density against <t, theta> - F + k, and KL against the Bregman divergence of F."""
    card = derivation.card
    F = evaluate(card.F, member)
    for observation in observations(card, member, 3):
        point = {**member, **observation}
        claim, truth = evaluate_all((derivation.log_density, exponent(card)), point)
        require(card, "the derived log density", point, claim, truth - F)
    other = with_natural(card, sibling(card, member))
    truth = evaluate(card.F, other) - F - _gap(card, member, other) @ gradient(derivation, member)
    claim = evaluate(derivation.kl, pair(card, member, other))
    require(card, f"the derived KL to {place(card, other)}", member, claim, truth)


def _gap(card: Card, p: Values, q: Values) -> Number:
    """Theta of q less that of p, ready for an inner product."""
    return (natural_entries(card, q) - natural_entries(card, p)) * multiplicities(card.theta, p)


def check_integrals(derivation: Derivation, case: Case) -> None:
    """grad F, the Hessian, KL and the entropy against the integrals that define them.

    A log density is affine in t and k, so the last two integrals are sums of those of t and k.
    """
    card, member = derivation.card, case.member
    counts = multiplicities(card.theta, member)
    t, t_error = case.mean("t")
    require(
        card, "grad F, which is the mean of t,", member, gradient(derivation, member), t, t_error
    )
    second = hessian(derivation, member)
    covariance = (part * np.outer(counts, counts) for part in case.covariance("t"))
    require(card, "the Hessian, which is the covariance of t,", member, second, *covariance)

    log_mass, error = mp.log(case.integral.value.mass), case.integral.accuracy
    other = with_natural(card, sibling(card, member, 1))
    gap = _gap(card, member, other)
    claim = evaluate(derivation.kl, pair(card, member, other))
    truth = evaluate(card.F, other) - log_mass - gap @ t
    subject = f"the derived KL to {place(card, other)}"
    require(card, subject, member, claim, truth, error + abs(gap) @ t_error)
    if derivation.entropy is not None:
        theta, ((k,), (k_error,)) = natural_entries(card, member) * counts, case.mean("k")
        claim, error = evaluate(derivation.entropy, member), error + abs(theta) @ t_error + k_error
        require(card, "the derived entropy", member, claim, log_mass - theta @ t - k, error)
