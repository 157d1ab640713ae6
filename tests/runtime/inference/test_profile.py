"""Profile intervals, beside nested searches in SciPy, and their coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import expfam as ef

DROP = stats.chi2.ppf(0.95, 1) / 2
LIFE = ef.Weibull(scale=3, shape=1.5).sample(25, 0)
X, OPEN = np.minimum(LIFE, 4), LIFE > 4


def fall(r, scale_of):
    """How far the likelihood falls at its best shape, with the scale a function of that."""

    def loss(shape):
        law = stats.weibull_min(shape, scale=scale_of(shape))
        return -np.where(OPEN, law.logsf(X), law.logpdf(X)).sum()

    return r.log_likelihood + optimize.minimize_scalar(loss, bounds=(0.3, 6)).fun


def test_the_likelihood_has_fallen_by_the_right_amount_at_each_end():
    r = ef.estimate(ef.Weibull, X, censored=OPEN)
    falls = [fall(r, lambda _, end=end: end) for end in r.intervals()["scale"]]
    for end in r.interval(lambda member: member.ppf(0.99)):
        falls.append(fall(r, lambda shape, end=end: end / np.log(100) ** (1 / shape)))
    # A function that takes no batch, and whose ends are decades apart.
    for end in r.interval(lambda member: float(member.sf(15))):
        falls.append(fall(r, lambda shape, end=end: 15 / (-np.log(end)) ** (1 / shape)))
    assert_allclose(falls, DROP, 1e-5)


def test_the_mean_of_a_normal_in_one_and_two_dimensions():
    x = np.random.default_rng(0).normal(size=(12, 2)) @ [[1, 1], [0, 2]]
    half = x.std(axis=0) * np.sqrt(np.expm1(2 * DROP / 12))
    expected = np.array([x.mean(axis=0) - half, x.mean(axis=0) + half])
    r = ef.estimate(ef.MultivariateNormal, x)
    assert_allclose(r.intervals(names=["mean"])["mean"], expected, 1e-6)
    assert_allclose(r.interval(lambda member: member.mean), expected, 1e-6)
    r = ef.estimate(ef.Normal, x[:, 0])
    assert_allclose(r.intervals()["mean"], expected[:, 0], 1e-6)
    assert expected[0, 0] < 0 < expected[1, 0]
    squares = r.interval(lambda member: member.mean**2)
    assert_allclose(squares, [0, max(expected[:, 0] ** 2)], 1e-6, 1e-9)


def test_estimates_on_a_closed_bound():
    r = ef.estimate(ef.Poisson, [0] * 10)
    assert_allclose(r.intervals()["rate"], [0, DROP / 10], 1e-6)
    assert_allclose(r.interval(lambda member: member.pmf(0)), [np.exp(-DROP / 10), 1], 1e-6)
    r = ef.estimate(ef.Binomial, [3, 5], known={"n": [3, 5]})
    assert r.parameters["p"] == 1
    assert_allclose(r.intervals()["p"], [np.exp(-DROP / 8), 1], 1e-6)


def test_an_interval_that_the_data_leave_open():
    x = ef.Lomax(shape=6, scale=1).ppf((np.arange(60) + 0.5) / 60)
    r = ef.estimate(ef.Lomax, x)
    assert r.log_likelihood - ef.estimate(ef.Exponential, x).log_likelihood < DROP
    assert [high for _, high in r.intervals().values()] == [np.inf, np.inf]


def test_a_quantile_of_counts():
    r = ef.estimate(ef.Poisson, [3, 5, 4, 9])
    expected = stats.poisson.ppf(0.99, r.intervals()["rate"])
    assert r.interval(lambda member: member.ppf(0.99)) == tuple(expected)


@pytest.mark.parametrize("share", [0, 0.35], ids=["complete", "censored"])
@pytest.mark.parametrize(
    ("truth", "name"),
    [
        (ef.Weibull(scale=2, shape=1.5), "shape"),
        (ef.LogNormal(mean_of_log=0, variance_of_log=1), "mean_of_log"),
        (ef.Poisson(rate=4), "rate"),
    ],
    ids=str,
)
def test_coverage(truth, name, share):
    """The bounds on how many of 60 intervals cover fail with a chance of 0.3%."""
    covered, limit = np.zeros(2), truth.isf(share)
    for x in truth.sample((60, 50), 0):
        r = ef.estimate(type(truth), np.minimum(x, limit), censored=x > limit)
        ends = np.array([r.intervals(level, name)[name] for level in (0.95, 0.5)])
        covered += (ends[:, 0] <= truth.parameters[name]) & (truth.parameters[name] <= ends[:, 1])
    assert covered[0] >= 52
    assert 19 <= covered[1] <= 41


def test_bad_arguments():
    r = ef.estimate(ef.Exponential, X)
    with pytest.raises(ef.InputError, match="between 0 and 1"):
        r.intervals(95)
    with pytest.raises(ef.ArgumentError, match="use `intervals`"):
        r.interval(0.95)
    with pytest.raises(ef.InputError, match="not among the estimates: rate"):
        r.intervals(names=["scale"])


@pytest.mark.parametrize("rate", [0, 2])
def test_the_rows_of_a_batch_are_not_profiled_one_by_one(rate):
    exposure, calls = np.linspace(1, 3, 100), []
    x = np.random.default_rng(0).poisson(rate * exposure)
    r = ef.estimate(ef.PoissonWithExposure, x, known={"exposure": exposure})
    found = r.interval(lambda member: calls.append(0) or member.mean)
    assert_allclose(found, np.outer(r.intervals()["rate"], exposure), 1e-6, 1e-9)
    r.interval(lambda member: calls.append(1) or member.mean[0])
    assert calls.count(0) < 2 * calls.count(1)


def test_entries_share_an_end_only_if_they_turn_alike():
    r = ef.estimate(ef.Normal, [-1, 0.5, 2], known={"variance": 1})
    low, high = 0.5 + np.array([-1, 1]) * np.sqrt(2 * DROP / 3)
    found = r.interval(lambda member: [member.mean**2, member.mean, np.exp(member.mean / 4)])
    expected = [[0, low, np.exp(low / 4)], [high**2, high, np.exp(high / 4)]]
    assert_allclose(found, expected, 1e-6, 1e-9)


def test_a_region_that_reaches_a_limit_of_the_family_has_no_bound():
    """Pareto's law is a limit of both, and fits these rows nearly as well."""
    x = np.exp(np.random.default_rng(9).gamma(1.08, 1, 300))
    r = ef.estimate(ef.Weibull, x, truncated=(1, None))
    assert r.log_likelihood - ef.Pareto.fit(x, minimum=1).logpdf(x).sum() < DROP
    assert [low for low, _ in r.intervals().values()] == [0, 0]
    r = ef.estimate(ef.LogNormal, x, truncated=(1, None))
    assert r.intervals(names="variance_of_log")["variance_of_log"][1] == np.inf


def test_collinear_statistics():
    """A shift of the rows leaves the leading coefficient as it is."""
    x = np.arange(-50.0, 50)
    near, far = (ef.estimate(ef.Quartic, x + shift).intervals(names="q") for shift in (0, 1950))
    assert_allclose(far["q"], near["q"], 1e-5)
