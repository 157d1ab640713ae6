"""The conversions, the dual G and the maximum-likelihood equations."""

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.card.model import Card
from expfam_generator.derive.model import Derivation, Inverse
from expfam_generator.reference.coordinates import flatten, multiplicities, unflatten
from expfam_generator.reference.evaluate import WEIGHTS, Values, evaluate, evaluate_all
from expfam_generator.reference.points import Point, stacked
from expfam_generator.reference.rounding import cancels
from expfam_generator.verify.calculus import gradient
from expfam_generator.verify.compare import require
from expfam_generator.verify.inverse import recovered
from expfam_generator.verify.minimal import independent, natural_entries, statistics


def with_expectation(derivation: Derivation, member: Values) -> Point:
    """A member that holds theta, with each block of eta added."""
    return {**member, **unflatten(gradient(derivation, member), derivation.card.eta, member)}


def _check_inverse(card: Card, inverse: Inverse, values: Values, subject: str) -> None:
    """An inverse gives back the member in `values`, whose unknowns are a root of its equations."""
    point = recovered(card, inverse, values)
    for variable in card.parameters:
        claim, truth = point[variable.symbol], values[variable.symbol]
        require(card, f"{variable.name} from {subject}", values, claim, truth)
    for left, right in inverse.equations:
        sides = evaluate_all((left, right), point, like=(left - right,) * 2)
        require(card, f"the left side of the equation for {subject}", values, *sides)


def check_natural_inverse(derivation: Derivation, member: Values) -> None:
    """The source parameters come back from theta."""
    _check_inverse(derivation.card, derivation.natural_to_source, member, "theta")


def check_duality(derivation: Derivation, member: Values, *, corner: bool = False) -> None:
    """The conversions invert each other, grad G is theta, and F + G = <theta, eta>.

    At a corner, eta can be too near its bound for its digits to tell which member it came from.
    """
    card, member = derivation.card, with_expectation(derivation, member)
    theta, eta = natural_entries(card, member), gradient(derivation, member)
    claim = flatten(evaluate_all(derivation.source_to_expectation, member, like=card.eta))
    require(card, "eta from the source parameters", member, claim, eta)
    check_natural_inverse(derivation, member)
    inverse = derivation.expectation_to_source
    if corner and cancels(sp.Tuple(*inverse.values, *inverse.equations), member, card.eta):
        return
    _check_inverse(card, inverse, member, "eta")
    claim = flatten(evaluate_all(derivation.grad_G, member, like=card.theta))
    require(card, "grad G", member, claim, theta)
    truth = (theta * multiplicities(card.theta, member)) @ eta - evaluate(card.F, member)
    require(card, "G", member, evaluate(derivation.G, member), truth)


def check_estimator(derivation: Derivation, member: Values) -> None:
    """The MLE is the member whose eta is the data's mean of t.

    Observations are weighted so that this is a known member, and no equation needs solving. Some
    weights are negative, which no identity between averages minds.
    """
    card = derivation.card
    points, rows = statistics(card, member)
    basis = independent(rows)
    if len(basis) < rows.shape[1]:  # these fixed parameters leave too small a support
        return
    target = flatten([mp.one, gradient(derivation, member)])
    weights = mp.lu_solve(mp.matrix(rows[basis].T.tolist()), target.tolist())
    sample = {**stacked([points[index] for index in basis]), WEIGHTS: np.array(list(weights))}
    _check_inverse(card, derivation.mle, {**member, **sample}, "the likelihood equations")
