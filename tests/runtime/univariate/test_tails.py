"""Distribution functions and frozen distributions, against SciPy and mpmath."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import expfam as ef
from support.bare import bare
from support.own_cards import unverified

LEVELS = np.array([1e-200, 1e-30, 1e-9, 0.01, 0.3, 0.5])
CONTINUOUS = [
    (ef.Normal, {"mean": 0, "variance": 1}, stats.norm()),
    (ef.Normal, {"mean": 1e9, "variance": 4}, stats.norm(1e9, 2)),
    (ef.Normal, {"mean": -1e-40, "variance": 1e-84}, stats.norm(-1e-40, 1e-42)),
    (ef.Gamma, {"shape": 0.8, "scale": 1e50}, stats.gamma(0.8, scale=1e50)),
    (ef.Gamma, {"shape": 300, "scale": 1}, stats.gamma(300)),
    (ef.Beta, {"alpha": 1, "beta": 30}, stats.beta(1, 30)),
    (ef.Lomax, {"shape": 0.9, "scale": 1}, stats.lomax(0.9)),
    (ef.CenteredLaplace, {"scale": 3}, stats.laplace(scale=3)),
    (ef.LogNormal, {"mean_of_log": 0, "variance_of_log": 100}, stats.lognorm(10)),
]


@pytest.mark.parametrize(("family", "parameters", "oracle"), CONTINUOUS)
def test_both_tails_have_relative_accuracy(family, parameters, oracle):
    member = bare(family)(**parameters)
    x = np.concatenate([oracle.ppf(LEVELS), oracle.isf(LEVELS)])
    np.testing.assert_allclose(member.cdf(x), oracle.cdf(x), rtol=1e-10)
    np.testing.assert_allclose(member.sf(x), oracle.sf(x), rtol=1e-10)
    found = np.concatenate([member.ppf(LEVELS), member.to_scipy().isf(LEVELS)])
    spread = abs(x[4] - x[5])
    np.testing.assert_allclose(found, x, rtol=1e-10, atol=1e-12 * spread * (x.min() < 0))


def test_poles_at_both_ends():
    member, x = bare(ef.Beta)(alpha=1e-3, beta=0.02), [1e-300, 1e-20, 0.5, 1 - 2**-53]
    with mp.workdps(40):
        expected = [float(mp.betainc(1e-3, 0.02, v, 1, regularized=True)) for v in x]
    np.testing.assert_allclose(member.sf(x), expected, rtol=1e-10)


DISCRETE = [
    (ef.Poisson, {"rate": 3.5}, stats.poisson(3.5)),
    (ef.Poisson, {"rate": 2e5}, stats.poisson(2e5)),
    (ef.Binomial, {"p": 0.9, "n": 40}, stats.binom(40, 0.9)),
    (ef.Binomial, {"p": 0.4, "n": 1e7}, stats.binom(10**7, 0.4)),
    (ef.NegativeBinomial, {"p": 1e-6, "r": 0.3}, stats.nbinom(0.3, 1e-6)),
]


@pytest.mark.parametrize(("family", "parameters", "oracle"), DISCRETE)
def test_steps_of_counts(family, parameters, oracle):
    member = bare(family)(**parameters)
    k = np.concatenate([oracle.ppf(LEVELS[1:]), oracle.isf(LEVELS[2:])])
    np.testing.assert_allclose(member.cdf(k + 0.7), oracle.cdf(k), rtol=1e-9)
    np.testing.assert_allclose(member.sf(k), oracle.sf(k), rtol=1e-9)
    np.testing.assert_array_equal(member.ppf(LEVELS[1:]), k[:5])
    np.testing.assert_array_equal(member.ppf(member.cdf(k[:5])), k[:5])
    np.testing.assert_array_equal(member.ppf(member.cdf(k[:5]) * (1 + 1e-12)), k[:5] + 1)


@pytest.mark.parametrize("wrap", [bare, lambda family: family])
def test_ends_and_missing_values(wrap):
    x, q = [-np.inf, -1, np.inf, np.nan], [0, 1, -0.1, 1.1, np.nan]
    for member in wrap(ef.Gamma)(shape=0.01, scale=1), wrap(ef.Poisson)(rate=2):
        np.testing.assert_array_equal(member.cdf(x), [0, 0, 1, np.nan])
        np.testing.assert_array_equal(member.sf(x), [1, 1, 0, np.nan])
        np.testing.assert_array_equal(member.ppf(q), [0, np.inf, np.nan, np.nan, np.nan])
        assert member.cdf([]).shape == (0,)
        assert isinstance(member.cdf(1), float)


@pytest.mark.parametrize("wrap", [bare, lambda family: family])
def test_limit_members(wrap):
    for member, point in [
        (wrap(ef.Poisson)(rate=0), 0),
        (wrap(ef.Binomial)(p=1, n=5), 5),
        (wrap(ef.Binomial)(p=0, n=5), 0),
        (wrap(ef.Geometric)(p=1), 0),
        (wrap(ef.NegativeBinomial)(p=1, r=2), 0),
    ]:
        assert member.cdf([point - 1, point, point + 1]).tolist() == [0, 1, 1]
        assert member.sf([point - 1, point]).tolist() == [1, 0]
        assert member.ppf([0.01, 0.99]).tolist() == [point, point]
        assert member.to_scipy().pmf(point) == 1


def test_batches_broadcast_with_the_points():
    mean = np.linspace(-50, 50, 130)
    x = mean + np.array([[-3.0], [0.5]])
    member = bare(ef.Normal)(mean=mean, variance=4)
    np.testing.assert_allclose(member.cdf(x), stats.norm.cdf(x, mean, 2), rtol=1e-11)
    with pytest.raises(ValueError, match="does not broadcast"):
        member.cdf([1, 2])


def test_the_named_distribution_is_scipys_own():
    frozen = ef.Gamma(shape=[2.0, 3.0], scale=4.0).to_scipy()
    assert frozen.dist.name == "gamma"
    assert frozen.mean().tolist() == [8, 12]
    member = ef.Dirichlet(alpha=[1.0, 3.0])
    assert member.to_scipy().mean().tolist() == [0.25, 0.75]
    with pytest.raises(TypeError, match="cdf needs scalar data"):
        member.cdf([0.5, 0.5])
    with pytest.raises(ValueError, match="batch"):
        ef.Dirichlet(alpha=np.ones((2, 2))).to_scipy()
    with pytest.raises(NotImplementedError, match="`scipy`"):
        bare(ef.Dirichlet)(alpha=[1.0, 3.0]).to_scipy()


@pytest.mark.parametrize("a", [2.5, np.array([2.5, 7.0])])
@pytest.mark.parametrize("discrete", [False, True])
def test_the_numerical_distribution_has_the_frozen_interface(a, discrete):
    member = bare(ef.Poisson)(rate=a) if discrete else bare(ef.Gamma)(shape=a, scale=1)
    frozen, oracle = member.to_scipy(), stats.poisson(a) if discrete else stats.gamma(a)
    x, density = np.array([[-1.0], [1.0], [4.0]]), "pmf" if discrete else "pdf"
    for name in (density, f"log{density}", "cdf", "sf", "logcdf", "logsf"):
        np.testing.assert_allclose(getattr(frozen, name)(x), getattr(oracle, name)(x), rtol=1e-10)
    calls = [("mean",), ("std",), ("median",), ("support",), ("entropy",), ("interval", 0.9)]
    for name, *arguments in [*calls, ("stats", "mvsk"), ("moment", 5)]:
        expected = getattr(oracle, name)(*arguments)
        np.testing.assert_allclose(getattr(frozen, name)(*arguments), expected, rtol=1e-9)
    draws = frozen.rvs(size=(2000, *np.shape(a)), random_state=0)
    assert np.all(np.abs(draws.mean(axis=0) - a) < 4 * np.sqrt(a / 2000))
    assert np.shape(frozen.rvs(random_state=0)) == np.shape(a)


def test_a_numerical_distribution_can_be_pickled():
    frozen = pickle.loads(
        pickle.dumps(ef.LogitNormal(mean_of_logit=0, variance_of_logit=1).to_scipy())
    )
    assert frozen.cdf(0.75) == pytest.approx(stats.norm.cdf(np.log(3)), rel=1e-11)


def test_results_that_scipy_gets_wrong_are_computed_again():
    member = ef.SkewLogistic(shape=1e-3)  # far to the left, its cdf is exp(shape*x)
    assert member.cdf(-2000) == pytest.approx(np.exp(-2), rel=1e-10)
    assert member.sf(-2000) == pytest.approx(-np.expm1(-2), rel=1e-10)
    assert member.ppf(np.exp(-2)) == pytest.approx(-2000, rel=1e-10)
    assert ef.HalfNormal(scale=1).ppf(1e-12) == pytest.approx(1e-12 * np.sqrt(np.pi / 2), abs=1e-22)


def test_tails_that_scipy_gets_wrong_are_computed_again():
    shape = 10**8
    x = shape + 1e4 * np.array([-11.0, -6, 0.3])
    with mp.workdps(30):

        def density(z):
            return mp.exp((shape - 1) * mp.log(z) - z - mp.loggamma(shape))

        expected = [
            float(mp.quad(density, v - np.r_[1e5:0:-2e3, 0], method="gauss-legendre")) for v in x
        ]
    member = ef.Gamma(shape=shape, scale=1)
    np.testing.assert_allclose(member.cdf(x), expected, rtol=1e-8)
    np.testing.assert_allclose(member.sf(x), 1 - np.array(expected), rtol=1e-10)
    np.testing.assert_allclose(member.ppf(expected), x, rtol=1e-12)


def test_a_batch_that_is_no_family_freezes_too():
    frozen = ef.predictive(ef.Gamma(shape=[2, 5], scale=3), ef.Poisson).to_scipy()
    oracle, x = stats.nbinom([2, 5], 1 / 4), [[0], [7]]
    np.testing.assert_allclose(frozen.pmf(x), oracle.pmf(x), rtol=1e-10)
    np.testing.assert_allclose(frozen.stats(), oracle.stats(), rtol=1e-10)
    np.testing.assert_allclose(frozen.entropy(), oracle.entropy(), rtol=1e-8)


def test_a_tail_that_cancels_beside_an_end():
    member, x = ef.TruncatedNormal(location=0, squared_scale=1), np.array([1e-30, 1e-12])
    np.testing.assert_allclose(member.cdf(x), x * np.sqrt(2 / np.pi), rtol=1e-10)


@pytest.mark.parametrize(
    ("member", "oracle"),
    [
        (ef.Poisson(rate=6.5), stats.poisson(6.5)),
        (ef.Binomial(p=0.6, n=4), stats.binom(4, 0.6)),
        (ef.Geometric(p=0.3), stats.geom(0.3, loc=-1)),
        (
            ef.Gamma(shape=[[2], [500]], scale=[[3], [0.01]]),
            stats.gamma([[2], [500]], 0, [[3], [0.01]]),
        ),
    ],
)
def test_many_points(member, oracle):
    rng = np.random.default_rng(0)
    x, q = rng.uniform(-1, 9, 9000), rng.random(9000)
    np.testing.assert_allclose(member.cdf(x), oracle.cdf(x), rtol=1e-10, atol=1e-290)
    np.testing.assert_allclose(member.sf(x), oracle.sf(x), rtol=1e-10)
    np.testing.assert_allclose(member.ppf(q), oracle.ppf(q), rtol=1e-10)


@pytest.mark.parametrize(
    "member",
    [
        ef.Normal(mean=1, variance=2),
        ef.Gamma(shape=50, scale=2),
        ef.Beta(alpha=40, beta=6e4),
        ef.Binomial(p=0.3, n=20),
        ef.Poisson(rate=0),
        ef.ZeroTruncatedPoisson(rate=3),
    ],
    ids=repr,
)
def test_a_number_and_a_long_list_get_the_results_of_a_batch(member):
    pair = type(member)(**{name: np.full(2, value) for name, value in member.parameters.items()})
    levels = np.r_[0, 1e-12, np.linspace(1e-4, 1 - 1e-4, 77), 1]
    points = np.r_[-np.inf, np.nan, -0.5, member.ppf(levels) + 1e-6]
    for name, values in ("ppf", levels), ("isf", levels), ("cdf", points), ("sf", points):
        method, expected = getattr(member, name), getattr(pair, name)(values[:, None])[:, 0]
        np.testing.assert_allclose([*map(method, values)], expected, rtol=1e-10)
        np.testing.assert_allclose(method(values[2:-1]), expected[2:-1], rtol=1e-10)


def test_a_card_does_not_adopt_tails_that_scipy_integrates():
    """SciPy's `geninvgauss.cdf` has eight digits. Its order -1/2 is the inverse Gaussian law."""
    family = unverified("""
name: Own
support: positive
parameters: {b: positive}
natural: {theta: -b/2}
t: x + 1/x
F: log(pi/(-theta))/2 + 2*theta
k: -3*log(x)/2
scipy: geninvgauss(p=-1/2, b=b)
""")
    b, q = np.array([[0.1], [0.7], [4]]), np.linspace(0.002, 0.998, 25)
    oracle = stats.invgauss(1 / b, scale=b)
    np.testing.assert_allclose(family(b=b).cdf(x := oracle.ppf(q)), oracle.cdf(x), rtol=1e-11)
    np.testing.assert_allclose(family(b=0.1).sf(x[0]), oracle.sf(x)[0], rtol=1e-11)


def test_a_card_does_not_adopt_a_location_that_was_rounded():
    family = unverified("""
name: Own
support: real
parameters: {b: positive}
fixed: {c: real}
natural: {theta: -b}
t: abs(x - c/3)
F: log(-2/theta)
k: 0
scipy: laplace(loc=c/3, scale=1/b)
""")
    with mp.workdps(40):
        expected = float(mp.exp(333333332 - mp.mpf(10**9) / 3) / 2)
    assert family(b=1, c=1e9).cdf(333333332) == pytest.approx(expected, rel=1e-10)
