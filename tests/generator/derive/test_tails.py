"""Closed distribution functions are found where a statistic is monotone, and only there."""

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose
from scipy import stats

from expfam_generator.derive.tails import closed_tails
from expfam_generator.reference.evaluate import evaluate
from support.card_text import load

NORMAL = {"natural": "{theta: a}", "F": "theta**2/2 + log(2*pi)/2"}
EXPONENTIAL = {"natural": "{theta: -a}", "F": "-log(-theta)"}


def card(law, support, t, k):
    return load(parameters="{a: positive}", support=support, t=t, k=k, **law)


@pytest.mark.parametrize(
    ("law", "support", "t", "k", "oracle"),
    [
        (NORMAL, "positive", "-log(x)", "-log(x)**2/2 - log(x)", stats.lognorm(1, 0, np.exp(-2))),
        (EXPONENTIAL, "positive", "x**3", "log(3*x**2)", stats.weibull_min(3, 0, 2 ** (-1 / 3))),
        (EXPONENTIAL, "real", "exp(-x)", "-x", stats.gumbel_r(np.log(2))),
        (
            {"natural": "{theta: a}", "F": "-log(theta)"},
            "0 < x < 1",
            "log(x)",
            "-log(x)",
            stats.beta(2, 1),
        ),
    ],
)
def test_rising_and_falling_statistics(law, support, t, k, oracle):
    made = card(law, support, t, k)
    point = {made.parameters[0].symbol: mp.mpf(2), made.data[0].symbol: mp.mpf(0.4)}
    found = [float(evaluate(tail, point)) for tail in closed_tails(made)]
    assert_allclose(found, [oracle.cdf(0.4), oracle.sf(0.4)], rtol=1e-12)


def test_a_statistic_with_a_pole_or_a_turn_gives_none():
    assert closed_tails(card(NORMAL, "real", "1/x", "-1/(2*x**2) - log(x**2)")) is None
    assert closed_tails(card(EXPONENTIAL, "real", "abs(x)", "-log(2)")) is None
