"""The distribution of `scipy.stats` that a card names has the card's density."""

import warnings

import numpy as np

from expfam_generator.card.model import Card, ScipyCall
from expfam_generator.errors import CardError
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.functions import floats
from expfam_generator.reference.integrate.integrand import exponent
from expfam_generator.reference.points import observations
from expfam_generator.verify.compare import place, require
from expfam_generator.verify.definition import Survey
from expfam_generator.verify.model import Check, Verdict

_TOLERANCE = 1e-8  # SciPy's own accuracy at ordinary points, with room to spare


def _argument(value: Number) -> Number:
    number = floats(value)
    return int(number) if np.ndim(number) == 0 and number.is_integer() else number


def _log_density(card: Card, call: ScipyCall, point: Values) -> Number:
    from scipy import stats

    arguments = map(_argument, evaluate_all(tuple(call.keywords.values()), point))
    method = "logpmf" if card.data[0].domain.integer else "logpdf"
    try:
        with warnings.catch_warnings(action="ignore"):
            frozen = getattr(stats, call.name)(**dict(zip(call.keywords, arguments, strict=True)))
            parts = (floats(point[part.symbol]) for part in card.data)
            return np.squeeze(getattr(frozen, method)(*parts))[()]
    except (ValueError, TypeError, AttributeError) as error:
        cause = f"{call.name} has no {method} at {place(card, point)}: {error}"
        raise CardError.at(card, "scipy", cause) from None


def check_scipy(card: Card, call: ScipyCall, survey: Survey) -> Check:
    """Compare the two log densities at ordinary points."""
    for member in survey.ordinary[:3]:
        for observation in observations(card, member, 4):
            point = {**member, **observation}
            claim, truth = _log_density(card, call, point), evaluate(exponent(card) - card.F, point)
            subject = f"the log density of SciPy's {call.name}"
            require(card, subject, point, claim, truth, key="scipy", tolerance=_TOLERANCE)
    return Check("scipy", Verdict.CHECKED, f"scipy.stats.{call.name} has the same density")
