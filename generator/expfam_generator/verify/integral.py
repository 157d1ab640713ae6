"""The formulas of a card whose derivatives are moments of t, against the survey's integrals.

Such formulas are the general ones, and have no more digits than an integral. So they are tried at
one member, and the emitted code is compared with every integral that was made.
"""

import numpy as np

from expfam_generator.derive.model import Derivation
from expfam_generator.reference.coordinates import (
    flatten,
    moved,
    multiplicities,
    slope,
    unflatten,
)
from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.points import satisfies
from expfam_generator.verify.calculus import applied, direction
from expfam_generator.verify.compare import fault, place, require
from expfam_generator.verify.definition import Case
from expfam_generator.verify.minimal import natural_entries

_TOLERANCE = 1e-9  # three digits fewer than the nodes of an integral are evaluated to


def check_fisher(derivation: Derivation, case: Case) -> None:
    """The Fisher information of a step is the variance of the change it makes in <t, theta>."""
    card, member = derivation.card, case.member
    source = [variable.symbol for variable in card.parameters]
    counts = multiplicities(card.theta, member)

    def curve(length: Number) -> Number:
        at = moved(card.parameters, member, direction(len(counts)) * length)
        return np.concatenate([natural_entries(card, at), flatten([at[s] for s in source])])

    change, step = np.split(slope(curve), [len(counts)])
    claim = applied(derivation.fisher, member, step) @ (step * multiplicities(source, member))
    change, (covariance, error) = change * counts, case.covariance("t")
    truth, error = change @ covariance @ change, abs(change) @ error @ abs(change)
    require(
        card, "the Fisher information of a step", member, claim, truth, error, tolerance=_TOLERANCE
    )


def check_stated_means(derivation: Derivation, case: Case) -> None:
    """An expectation domain that the card states holds the mean of t, to within its error."""
    card, (mean, error) = derivation.card, case.mean("t")
    nearby = (mean + side * error * direction(len(mean)) for side in (0, 20, -20))
    points = ({**case.member, **unflatten(eta, card.eta, case.member)} for eta in nearby)
    if not any(satisfies(card.expectation_domain or (), point) for point in points):
        cause = f"the expectation domain is too narrow: it leaves out {place(card, case.member)}"
        raise fault(card, cause, "expectation_domain")
