"""A card's sampler, against the moments of its density."""

from collections.abc import Callable

import numpy as np
import sympy as sp

from expfam_generator.derive.model import Derivation
from expfam_generator.errors import CardError
from expfam_generator.reference.coordinates import multiplicities
from expfam_generator.reference.evaluate import Number, Values
from expfam_generator.reference.functions import FLOAT, floats
from expfam_generator.reference.integrate import integrate, is_scalar
from expfam_generator.reference.integrate.integrand import Integrand, exponent
from expfam_generator.reference.points import Point, mild_members, with_natural
from expfam_generator.verify.calculus import gradient, hessian
from expfam_generator.verify.compare import place, show
from expfam_generator.verify.definition import Survey
from expfam_generator.verify.model import Check, Verdict

_DRAWS = 40_000
# In standard errors. A normal mean strays this far once in 1e11 tries, which leaves room for
# skewness. A sampler whose mean of t is off by 5% of a deviation is caught.
_THRESHOLD = 7

Draw = Callable[[Values, int], Point]  # from a member and a count, each part of the data


class _Sample:
    """The draws of one member."""

    def __init__(self, derivation: Derivation, member: Values, draw: Draw) -> None:
        self._card, self._member = derivation.card, member
        self._draws = draw(member, _DRAWS)

    def table(self, *expressions: sp.Expr) -> Number:
        """The entries of some expressions, with a row for each draw."""
        return Integrand(self._card, self._member, ()).at(expressions, self._draws, FLOAT)

    def expect(self, subject: str, terms: Number, truth: Number, variance: Number = 0) -> None:
        """Raise `CardError` unless each column has the mean that it should."""
        truth, means = floats(truth), terms.mean(axis=0)
        errors = np.sqrt(np.maximum(floats(variance), terms.var(axis=0)) / len(terms))
        # The last term admits a feature that is constant but for rounding.
        wrong = ~(abs(means - truth) <= _THRESHOLD * errors + 1e-6 * abs(truth) + 1e-9)
        wrong &= np.isfinite(truth)
        if wrong.any():
            found, right = show(means[wrong][0], 3), show(truth[wrong][0], 3)
            raise CardError.at(
                self._card,
                "sampler",
                f"the draws do not follow the density at {place(self._card, self._member)}: "
                f"{subject} is {found}, but should be {right}",
            )


def _check_statistic(derivation: Derivation, member: Values, sample: _Sample) -> None:
    counts = multiplicities(derivation.card.theta, member)
    mean = floats(gradient(derivation, member))
    covariance = floats(hessian(derivation, member)) / np.outer(counts, counts)
    t = sample.table(*derivation.card.t)
    sample.expect("the mean of t", t, mean, np.diagonal(covariance))
    for row, column in enumerate((t - mean).T):
        products = (t - mean)[:, row:] * column[:, None]
        sample.expect("the covariance of t", products, covariance[row, row:])


def check_sampler(derivation: Derivation, survey: Survey, draw: Draw) -> Check:
    """Compare the moments of t, and of what t does not see, such as the sign of x under |x|."""
    card = derivation.card
    if is_scalar(card):
        # Arc tangents have all their moments, however heavy the tails are.
        x, log_density = sp.atan(card.data[0].symbol), sp.atan(exponent(card) - card.F)
        features = {"atan(x)": x, "atan(x)**2": x**2, "atan(log density)": log_density}
        for member in survey.ordinary[:3]:
            sample = _Sample(derivation, member, draw)
            _check_statistic(derivation, member, sample)
            integral = integrate(card, member, list(features.values()), digits=7)
            for (name, feature), mean in zip(features.items(), integral.value.mean, strict=True):
                if integral.accuracy < 1e-6:
                    sample.expect(f"the mean of {name}", sample.table(feature), [mean])
    else:
        for case in survey.cases:
            sample = _Sample(derivation, case.member, draw)
            _check_statistic(derivation, case.member, sample)
            for name, blocks in (("k", [card.k]), ("x", [part.symbol for part in card.data])):
                variance = np.diagonal(case.covariance(name)[0])
                sample.expect(
                    f"the mean of {name}", sample.table(*blocks), case.mean(name)[0], variance
                )
        for point in mild_members(card, 2, max(survey.dimensions, default=None))[:1]:
            member = with_natural(card, point)
            _check_statistic(derivation, member, _Sample(derivation, member, draw))
    return Check("sampler", Verdict.CHECKED, "its draws have the moments of the density")
