"""A card's closed Fisher-Rao distance against the equation that defines one."""

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.card.model import Card
from expfam_generator.derive.model import Derivation
from expfam_generator.reference import points
from expfam_generator.reference.coordinates import flatten, jacobian, moved, multiplicities
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.verify.calculus import direction, pair
from expfam_generator.verify.compare import DIGITS, fault, place, require
from expfam_generator.verify.definition import check_definition
from expfam_generator.verify.model import Check, Verdict

_KEY = "fisher_rao"
# Over a step this short, the metric at its middle gives the distance to twice as many digits.
_STEP = mp.mpf("1e-12")
_TOLERANCE = 1e-18


def check_distance(derivation: Derivation, distance: sp.Expr) -> Check:
    """The distance from p is the function that starts at 0 there and rises at unit speed."""
    card = derivation.card
    survey = check_definition(card)
    with mp.workdps(DIGITS), np.errstate(all="ignore"):
        for p in survey.ordinary[:3] + survey.wide:
            _check_start(derivation, distance, p)
            for index in range(2):
                q = points.sibling(card, p, index)
                _check_speed(derivation, distance, p, q)
                if card.fisher_rao_stable is not None:
                    _check_printed(card, p, q)
    return Check(_KEY, Verdict.CHECKED, "by the eikonal equation")


def _key(card: Card) -> str:
    """The key of the form that is computed with."""
    return _KEY if card.fisher_rao_stable is None else f"{_KEY}_stable"


def _check_printed(card: Card, p: Values, q: Values) -> None:
    """The printed form against the stable one, in both directions."""
    for a, b in ((p, q), (q, p)):
        forms = evaluate_all((card.fisher_rao, card.fisher_rao_stable), pair(card, a, b))
        if forms[1] != 0:  # at equal members, rounding may take an arccosine out of its domain
            subject = f"the distance to {place(card, b)}"
            require(card, subject, a, *forms, key=_KEY, tolerance=_TOLERANCE)


def _slopes(derivation: Derivation, blocks: tuple[sp.Expr, ...], q: Values) -> Number:
    card = derivation.card
    return jacobian(
        lambda at: flatten(evaluate_all(blocks, at, like=card.theta)), card.parameters, q
    )


def _metric(derivation: Derivation, q: Values) -> Number:
    """The Fisher information along the curves of `moved`, as <d theta, d eta>."""
    theta = _slopes(derivation, derivation.source_to_natural, q)
    eta = _slopes(derivation, derivation.source_to_expectation, q)
    return (theta.T * multiplicities(derivation.card.theta, q)) @ eta


def _check_start(derivation: Derivation, distance: sp.Expr, p: Values) -> None:
    card, metric = derivation.card, _metric(derivation, p)
    step = direction(len(metric))
    step = step * _STEP / mp.sqrt(step @ metric @ step)
    # The two ends lie evenly about p, so the error of second order cancels.
    ends = [moved(card.parameters, p, side * step / 2) for side in (-1, 1)]
    for a, b in (ends, ends[::-1]):
        ratio = evaluate(distance, pair(card, a, b)) / _STEP
        subject = "the distance over a short step, divided by that step's length,"
        require(card, subject, p, ratio, mp.one, key=_key(card), tolerance=_TOLERANCE)


def _check_speed(derivation: Derivation, distance: sp.Expr, p: Values, q: Values) -> None:
    card = derivation.card

    def from_p(at: Values) -> Number:
        return flatten([evaluate(distance, pair(card, p, at))])

    (value,) = from_p(q)
    if value == 0 and all(np.all(p[v.symbol] == q[v.symbol]) for v in card.parameters):
        return
    if not value > 0:
        raise fault(
            card, f"from {place(card, p)} to {place(card, q)} it is not positive", _key(card)
        )
    (slope,) = jacobian(from_p, card.parameters, q)
    ascent = mp.lu_solve(mp.matrix(_metric(derivation, q).tolist()), mp.matrix(slope.tolist()))
    speed = mp.sqrt(mp.fdot(slope, ascent))
    subject = f"the rate at which the distance from {place(card, p)} grows"
    require(card, subject, q, speed, mp.one, key=_key(card), tolerance=_TOLERANCE)
