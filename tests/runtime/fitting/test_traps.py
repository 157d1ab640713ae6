"""Habits from other libraries get an error that says what to write instead."""

import pytest

import expfam as ef

TIME, EVENT = [5.0, 8.0, 12.0], [1, 0, 1]
PRIOR = ef.Gamma(shape=1, scale=1)


@pytest.mark.parametrize(
    "call",
    [
        ef.Weibull.fit,
        lambda *data: ef.estimate(ef.Weibull, *data),
        ef.Exponential.summarize,
        ef.ConjugatePrior(ef.Exponential).update,
        ef.OnlineMixture(ef.Exponential, 1).update,
        lambda *data: ef.posterior(PRIOR, ef.Exponential, *data),
        lambda *data: ef.log_evidence(PRIOR, ef.Exponential, *data),
    ],
)
def test_events_are_not_taken_as_weights(call):
    with pytest.raises(ef.ArgumentError, match=r"weights=w.*censored=event == 0"):
        call(TIME, EVENT)


@pytest.mark.parametrize("family", [ef.Gamma, ef.Weibull])
@pytest.mark.parametrize("keyword", ["censored", "upper", "truncated", "scale"])
def test_fit_points_to_estimate(family, keyword):
    with pytest.raises(
        ef.ArgumentError, match=rf"expfam.estimate\({family.__name__}, x, .*{keyword}"
    ):
        family.fit(TIME, **{keyword: 1})
