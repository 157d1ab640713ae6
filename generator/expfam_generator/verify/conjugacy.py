"""A derived conjugate update against Bayes' rule, with both densities taken from their cards."""

import numpy as np
from mpmath import mp

from expfam_generator import locate
from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.card.model import Card
from expfam_generator.derive.model import Conjugacy, pairing
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.points import Point
from expfam_generator.verify.compare import DIGITS, fault, place, require
from expfam_generator.verify.definition import Survey, check_definition
from expfam_generator.verify.model import Check, Verdict

_ROWS = 3


def check_conjugacy(card: Card, conjugacy: Conjugacy) -> Check:
    """prior * likelihood = evidence * posterior, at several members; `CardError` if not.

    The posterior has mass 1, so this pins both it and the evidence.
    """
    survey, prior = check_definition(card), conjugacy.prior
    if prior.path.parent != locate.catalog_folder():  # the catalog's cards are verified in turn
        check_definition(prior)
    with mp.workdps(DIGITS), np.errstate(all="ignore"):
        for member in survey.ordinary[:3]:
            _check_same_domain(survey, prior, member)
            for count in (1, _ROWS):
                _check_rule(card, conjugacy, member, points.observations(card, member, count))
    return Check("prior", Verdict.CHECKED, "by Bayes' rule")


def belief(prior: Card, member: Values) -> Point:
    """A member of the prior's family, of the dimension of one of the likelihood's."""
    return points.sibling(prior, {key: member[key] for key in member if key == DIMENSION})


def updated(card: Card, conjugacy: Conjugacy, member: Values, rows: list[Point]) -> Point:
    """The value of every symbol of the conjugacy, for these rows and the `belief`."""
    before = belief(conjugacy.prior, member)
    values = {**member, conjugacy.weight: mp.mpf(len(rows))}
    values |= {s: before[v.symbol] for s, v in _paired(conjugacy.before, conjugacy.prior)}
    sample = {**member, **points.stacked(rows)}
    means = evaluate_all(tuple(conjugacy.statistics.values()), sample, like=card.eta)
    values |= zip(card.eta, means, strict=True)
    after = evaluate_all(conjugacy.update, values, like=conjugacy.after)
    return values | dict(zip(conjugacy.after, after, strict=True))


def log_evidence(card: Card, conjugacy: Conjugacy, values: Values, rows: list[Point]) -> Number:
    """The whole log evidence, at what `updated` gave."""
    carrier = sum(evaluate(card.k, {**values, **row}) for row in rows)
    return evaluate(conjugacy.log_evidence, values) + carrier


def _paired(symbols: tuple[Number, ...], prior: Card) -> list[tuple[Number, Number]]:
    return list(zip(symbols, prior.parameters, strict=True))


def _log_density(card: Card, values: Values) -> Number:
    exponent = pairing(card.theta, card.t, card.theta) - card.F + card.k
    return evaluate(exponent, points.with_natural(card, values))


def _check_rule(card: Card, conjugacy: Conjugacy, member: Values, rows: list[Point]) -> None:
    prior, values = conjugacy.prior, updated(card, conjugacy, member, rows)
    before = belief(prior, member)
    after = before | {v.symbol: values[s] for s, v in _paired(conjugacy.after, prior)}
    if not all(points.contains(v.domain, after[v.symbol], after) for v in prior.parameters):
        cause = f"the update leaves the {prior.name} family, for {place(prior, after)}"
        raise fault(card, cause, "prior")
    evidence = log_evidence(card, conjugacy, values, rows)
    for index in range(3):
        other = points.sibling(card, member, index)
        drawn = {
            x.symbol: other[v.symbol] for x, v in zip(prior.data, card.parameters, strict=True)
        }
        likelihood = sum(_log_density(card, {**other, **row}) for row in rows)
        odds = _log_density(prior, before | drawn) - _log_density(prior, after | drawn)
        require(card, "the log evidence", other, evidence, likelihood + odds)
    if len(rows) == 1:
        point = {**values, **rows[0]}
        claim = evaluate(conjugacy.log_predictive, point)
        require(card, "the log predictive density", point, claim, evidence)


def _check_same_domain(survey: Survey, prior: Card, member: Values) -> None:
    """The prior must draw only members of the family, or the likelihood has no meaning there."""
    card = survey.card
    for draw in points.spread_observations(prior, belief(prior, member)):
        pairs = zip(prior.data, card.parameters, strict=True)
        point = {**member, **{v.symbol: draw[x.symbol] for x, v in pairs}}
        if not all(points.contains(v.domain, point[v.symbol], point) for v in card.parameters):
            cause = f"{prior.name} can draw {place(card, point)}, which is outside the domain"
            raise fault(card, cause, "prior")
