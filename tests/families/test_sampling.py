"""Samplers, tested for goodness of fit. Seeds are fixed, so a test that passes always passes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import expfam as ef
from support import members, oracles
from support.catalog import Example, every_family, families, is_discrete, is_univariate
from support.counterparts import counterpart

SIZE = 20_000
# A few hundred tests at this level reject a right sampler for about one seed in a hundred.
LEVEL = 2e-5


def assert_mean(values, expected):
    """The mean is within five standard errors, entry by entry."""
    error = values.std(axis=0) / np.sqrt(len(values))
    assert np.all(np.abs(values.mean(axis=0) - expected) <= 5 * error + 1e-12)


def assert_quantiles(x, cdf, points):
    """The share of the sample up to each point is a likely one."""
    for point, share in zip(points, cdf(np.array(points)), strict=True):
        assert stats.binomtest(np.sum(x <= point), len(x), share).pvalue > LEVEL, point


@every_family
def test_samples_have_the_right_statistics_and_entropy(name):
    example = Example(name)
    p = example.member
    x = p.sample(SIZE, rng=0)
    for block, expected in zip(example.module.t(x, **example.fixed), p.expectation, strict=True):
        assert_mean(block, expected)
    assert_mean(-p.logpdf(x), oracles.entropy(name, example.parameters))


@families(is_univariate)
@pytest.mark.parametrize("seed", [0, 1])
def test_samples_follow_the_outside_distribution_function(name, seed):
    example = Example(name, seed)
    outside = counterpart(name, example.parameters)
    x = example.member.sample(SIZE, rng=seed)
    if is_discrete(name):
        values, index = np.unique(x.astype(float), return_inverse=True)
        below = np.where(values > values[0], outside.cdf(values - 1), 0)
        uniform = example.rng.uniform(below[index], outside.cdf(values)[index])
    else:
        uniform = outside.cdf(x) % 1  # SciPy's distribution function of an angle winds on
        uniform *= np.where(x == 0, example.rng.random(SIZE), 1)  # an atom is spread over its step
    assert stats.kstest(uniform, "uniform").pvalue > LEVEL


@families(lambda name: not is_univariate(name))
def test_samples_are_like_outside_samples(name):
    example = Example(name)
    p = example.member
    if name == "VonMisesFisher":
        theirs = counterpart(name, example.parameters).rvs(2000, random_state=1)
    else:
        theirs = members.observations(name, example.parameters, example.rng, 2000)
    ours = p.sample(SIZE, rng=0)
    direction = example.rng.normal(size=ours[0].size)
    for statistic in (p.logpdf, lambda x: x.reshape(len(x), -1) @ direction):
        samples = (np.round(statistic(x), 9) for x in (ours, theirs))  # keep ties tied
        assert stats.ks_2samp(*samples, method="asymp").pvalue > LEVEL


@every_family
def test_each_member_of_a_batch_draws_its_own_samples(name):
    example = Example(name)
    batch = example.batch(example.others(3))
    x = batch.sample(3000, rng=0)
    for block, mean in zip(example.module.t(x, **example.fixed), batch.expectation, strict=True):
        assert_mean(block, mean)
    first, second = stats.rankdata(batch.logpdf(x), axis=0).T[:2]
    assert abs(np.corrcoef(first, second)[0, 1]) < 5 / np.sqrt(3000)


@every_family
def test_a_seed_or_a_generator_decides_the_samples(name):
    example = Example(name)
    p = example.member
    x = p.sample((20, 2), rng=7)
    assert x.shape == (20, 2, *example.data.shape[1:])
    assert_array_equal(p.sample((20, 2), rng=np.random.default_rng(7)), x)
    assert not np.array_equal(p.sample((20, 2), rng=8), x)


@pytest.mark.parametrize(
    ("name", "parameters", "points"),
    [
        ("Beta", {"alpha": 3e-4, "beta": 3e-4}, [1e-300, 1e-100, 1e-10, 0.5, 1 - 1e-10]),
        ("Beta", {"alpha": 1e-5, "beta": 3e-5}, [1e-300, 0.5]),
        ("BetaPrime", {"alpha": 3e-4, "beta": 5e-4}, [1e-300, 1e-100, 1, 1e100, 1e300]),
        ("Gamma", {"shape": 1e-3, "scale": 1.0}, [1e-300, 1e-100, 1e-10]),
        ("InverseGamma", {"shape": 1e-3, "scale": 1e-3}, [1, 1e100, 1e300]),
        ("ChiSquared", {"df": 2e-3}, [1e-300, 1e-100, 1e-10]),
        ("Chi", {"df": 2e-3}, [1e-150, 1e-50, 1e-5]),
        ("Nakagami", {"shape": 1e-3, "spread": 2.0}, [1e-150, 1e-50, 1e-5]),
        ("SkewLogistic", {"shape": 3e-3}, [-600, -100, 0]),
        ("NegativeBinomial", {"p": 1e-6, "r": 1e-2}, [0, 100, 1e5]),
        ("ZeroTruncatedPoisson", {"rate": 1e-2}, [1, 2]),
        ("TruncatedNormal", {"location": -50.0, "squared_scale": 1.0}, [0.002, 0.02, 0.06]),
        ("InverseGaussian", {"mean": 1e9, "shape": 1e-9}, [3e-10, 2e-9, 1e-7]),
        ("VonMises", {"direction": 0.0, "concentration": 1e12}, [-1e-6, 0, 2e-6]),
        ("ContinuousBernoulli", {"p": 1e-200}, [1e-4, 2e-3, 1e-2]),
        ("ContinuousBernoulli", {"p": 0.5 - 1e-15}, [0.1, 0.55, 0.9]),
        ("Poisson", {"rate": 1e17}, [1e17 - 3e8, 1e17 + 5e8]),
    ],
)
def test_samples_stay_right_at_extreme_parameters(name, parameters, points):
    x = ef.FAMILIES[name](**parameters).sample(SIZE, rng=0)
    assert not np.isnan(x).any()
    assert_quantiles(x, counterpart(name, parameters).cdf, points)


def test_proportions_stay_right_at_tiny_shapes():
    alpha = np.array([1e-4, 3e-4, 6e-4])
    x = ef.Dirichlet(alpha=alpha).sample(SIZE, rng=0)
    np.testing.assert_allclose(x.sum(axis=1), 1, rtol=1e-15)
    for column, a in zip(x.T, alpha, strict=True):
        assert_quantiles(column, stats.beta(a, alpha.sum() - a).cdf, [1e-300, 1e-100, 1e-10, 0.5])


@pytest.mark.parametrize("excess", [0.002, 0.1, 3])
def test_inverse_matrices_keep_their_heavy_tails(excess):
    scale, df = np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1e4]]), 2 + excess
    joint = ef.NormalInverseWishart(location=np.zeros(3), pseudocount=1, df=df, scale=scale)
    matrices = ef.InverseWishart(df=df, scale=scale).sample(SIZE, rng=0)
    for draws in matrices, joint.sample(SIZE, rng=0)[:, 1:]:
        assert np.isfinite(np.linalg.cholesky(draws)).all()
        for i in range(3):
            marginal = stats.invgamma(excess / 2, scale=scale[i, i] / 2)
            assert_quantiles(draws[:, i, i], marginal.cdf, [1, 1e4, 1e18, 1e100, 1e280])


@pytest.mark.parametrize(("mean", "shape"), [(1e10, 1e300), (1e300, 1e-300), (1e-200, 1e-190)])
def test_passage_times_at_extreme_ratios(mean, shape):
    x = ef.InverseGaussian(mean=mean, shape=shape).sample(SIZE, rng=0)
    if shape < mean:
        assert_quantiles(x / shape, stats.levy.cdf, [0.3, 2, 100])
    else:
        np.testing.assert_allclose(x.mean(), mean, rtol=1e-6)
        np.testing.assert_allclose((x / mean).std(), np.sqrt(mean / shape), rtol=0.05, atol=1e-15)
