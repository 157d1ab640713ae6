"""Verify a card and everything derived from it, and say how each row was verified.

definition  t is minimal, the integral converges, the mass is 1
moments     the mean, the variance and the mean of k
calculus    grad F, the Hessian, the Fisher information, the density, KL and the entropy
duality     the conversions, G and the MLE
domains     the natural and expectation domains
integral    the same, where the derivatives of F are moments of t
edges       what the integral does beyond the natural domain
conjugacy   the update of a conjugate prior
distance    a closed Fisher-Rao distance
proofs      which of those identities also hold symbolically
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from mpmath import mp

from expfam_generator.derive.model import Derivation
from expfam_generator.errors import CardError
from expfam_generator.verify.calculus import (
    check_convexity,
    check_densities,
    check_derivatives,
    check_integrals,
)
from expfam_generator.verify.compare import DIGITS, patiently
from expfam_generator.verify.conjugacy import check_conjugacy
from expfam_generator.verify.definition import Survey, check_definition
from expfam_generator.verify.distance import check_distance
from expfam_generator.verify.domains import Image
from expfam_generator.verify.duality import check_duality, check_estimator, check_natural_inverse
from expfam_generator.verify.edges import classify_edges
from expfam_generator.verify.integral import check_fisher, check_stated_means
from expfam_generator.verify.model import Check, Verdict
from expfam_generator.verify.moments import check_moments
from expfam_generator.verify.proofs import proved_rows

__all__ = ["check_definition", "verify_card", "vetted"]


def vetted(derivation: Derivation) -> Derivation:
    """The derivation, with what probes find of its domains.

    They tell what lies beyond the natural domain, and may refute a derived expectation domain. The
    rules for that miss some conditions, such as the edges of a polygon of counts. Nothing else
    depends on it, so it is dropped and the card need not fail.
    """
    members = check_definition(derivation.card).ordinary
    with np.errstate(all="ignore"):
        derivation = replace(derivation, edges=classify_edges(_images(derivation)[0], members))
    if derivation.card.expectation_domain is None and derivation.expectation_domain is not None:
        try:
            with mp.workdps(DIGITS), np.errstate(all="ignore"):
                _check_image(_images(derivation)[-1])
        except CardError:
            remark = "no rule finds the domain of eta; the key `expectation_domain` can state it"
            remarks = (*derivation.remarks, remark)
            return replace(derivation, expectation_domain=None, remarks=remarks)
    return derivation


def verify_card(derivation: Derivation) -> tuple[Check, ...]:
    """A check for each row of the flash card and each property; `CardError` if one fails."""
    card = derivation.card
    survey = check_definition(card)
    if derivation.integral is not None:
        with mp.workdps(DIGITS), np.errstate(all="ignore"):
            return _verify_by_integral(derivation, survey)
    with mp.workdps(DIGITS), np.errstate(all="ignore"):
        moments = list(check_moments(derivation, survey))
        for index, member in enumerate(survey.ordinary + survey.wide):
            duality = partial(check_duality, corner=index >= len(survey.ordinary))
            for check in (check_derivatives, check_densities, duality):
                patiently(partial(check, derivation), card, member)
        for case in survey.cases:
            check_integrals(derivation, case)
        for member in survey.ordinary[:2]:
            patiently(partial(check_convexity, derivation), card, member)
            check_estimator(derivation, member)
        for image in _images(derivation):
            _check_image(image)
    checks = [*_rows(derivation, survey), *moments]
    if derivation.conjugacy is not None:
        checks.append(check_conjugacy(card, derivation.conjugacy))
    if card.fisher_rao is not None:
        checks.append(check_distance(derivation, card.computed_distance))
    return tuple(checks)


def _verify_by_integral(derivation: Derivation, survey: Survey) -> tuple[Check, ...]:
    card = derivation.card
    stated = replace(derivation, mean=card.mean, variance=card.variance)
    moments = list(check_moments(stated, survey))
    for member in survey.ordinary + survey.wide:
        patiently(partial(check_natural_inverse, derivation), card, member)
    _check_image(_images(derivation)[0])
    for case in survey.cases:
        check_stated_means(derivation, case)
    check_fisher(derivation, survey.cases[0])
    return (*_rows(derivation, survey), *moments)


@lru_cache(maxsize=2)
def _check_image(image: Image) -> None:
    survey = check_definition(image.card)
    for member in survey.ordinary + survey.wide + survey.extreme:
        patiently(image.check_member, image.card, member)
    for member in survey.ordinary[:2]:
        image.check_boundary(member)


def _images(derivation: Derivation) -> list[Image]:
    card = derivation.card
    maps = derivation.source_to_natural, derivation.natural_to_source
    images = [Image(card, "natural", card.theta, *maps, derivation.natural_domain)]
    if derivation.expectation_domain is not None:
        maps = derivation.source_to_expectation, derivation.expectation_to_source
        key = "expectation_domain" if card.expectation_domain is not None else None
        images.append(
            Image(card, "expectation", card.eta, *maps, derivation.expectation_domain, key)
        )
    return images


def _rows(derivation: Derivation, survey: Survey) -> list[Check]:
    route = f"by {survey.route}"
    dimensions = f" at d = {', '.join(map(str, survey.dimensions))}" if survey.dimensions else ""
    mass = f"mass 1 {route}{dimensions}"
    methods = {
        "pdf": "equals exp(<t, theta> - F + k)",
        "support": mass,
        "kl": "equals the Bregman divergence of F, and its integral",
        "mle": "solves the likelihood equations",
        "source_domain": "the mass is finite at its corners",
        "natural_domain": "probed on both sides of its boundary",
        "expectation_domain": "probed on both sides of its boundary",
        "source_to_natural": "one to one",
        "natural_to_source": "inverts the map to theta",
        "source_to_expectation": "equals grad F",
        "expectation_to_source": "inverts the map to eta",
        "F": mass,
        "grad_F": f"equals the mean of t {route}",
        "G": "Fenchel equality",
        "grad_G": "inverts grad F",
        "t": f"minimal, and mass 1 {route}",
        "k": mass,
        "fisher": f"from the covariance of t {route}",
        "entropy": f"equals its integral {route}",
        "mass": mass,
        "hess_F": f"equals the covariance of t {route}",
        "convexity": "the Hessian is positive definite",
    }
    proved = proved_rows(derivation) if derivation.integral is None else set()
    if derivation.card.lacks_F:
        methods |= dict.fromkeys(("F", "mass", "support", "k"), f"finite {route}{dimensions}")
        methods["t"] = "minimal"
    if derivation.integral is not None:
        methods["expectation_domain"] = "holds the mean of t at each member that was integrated"
    return [
        Check(row, Verdict.BLANK, "no closed form")
        if row in ("expectation_domain", "entropy") and getattr(derivation, row) is None
        else Check(row, Verdict.PROVED if row in proved else Verdict.CHECKED, method)
        for row, method in methods.items()
    ]
