"""Shapes, types and supports of a member's samples, and draws by numerical inversion."""

import numpy as np
import pytest
from scipy import stats

import expfam as ef
from support.bare import bare


@pytest.mark.parametrize(("size", "shape"), [(None, ()), (0, (0,)), (3, (3,)), ((2, 1), (2, 1))])
def test_shapes(size, shape):
    for member in [
        ef.Gamma(shape=2, scale=1),
        ef.Binomial(p=0.5, n=[3, 4]),
        bare(ef.Poisson)(rate=[1, 2]),
        bare(ef.Gamma)(shape=2, scale=1),
        ef.IsotropicNormal(mean=[0, 1, 2], variance=[1, 2]),
        ef.MultivariateNormal(mean=[[0], [1]], covariance=[[2]]),
        ef.Multinomial(p=[0.5, 0.5], n=[[1], [1e12]]),
        ef.Dirichlet(alpha=[[1, 2], [1e-3, 1e-3]]),
        ef.VonMisesFisher(direction=[0, 1], concentration=[1, 2, 3]),
        ef.VonMisesFisher(direction=[0, 1], concentration=1),
        ef.Wishart(df=[3, 4], scale=np.eye(2)),
    ]:
        draws = member.sample(size, rng=0)
        assert draws.shape == shape + member.batch_shape + member.event_shape
        assert draws.dtype == (np.int64 if member.definition.support.integer else np.float64)


def test_seeds_and_generators():
    member, generator = ef.Normal(mean=0, variance=1), np.random.default_rng(5)
    assert member.sample(rng=5) == member.sample(rng=generator) != member.sample(rng=generator)


def test_bad_sizes():
    with pytest.raises(TypeError, match="size must be"):
        ef.Poisson(rate=1).sample(2.5)
    with pytest.raises(ValueError, match="size must not be negative"):
        ef.Poisson(rate=1).sample((2, -1))


def test_extreme_draws_stay_inside_the_support():
    for member in [
        ef.Beta(alpha=3e-4, beta=3e-4),
        ef.Gamma(shape=1e-3, scale=1),
        ef.InverseGamma(shape=1e-3, scale=1),
        ef.Dirichlet(alpha=[1e-4, 1e-4, 1e-3]),
        ef.Wishart(df=1.001, scale=np.eye(2)),
        ef.InverseWishart(df=1.01, scale=np.eye(2)),
        bare(ef.Beta)(alpha=3e-4, beta=3e-4),
    ]:
        draws = member.sample(200, rng=0)
        assert member.definition.support.holds(draws, member.context), member
        assert np.isfinite(member.logpdf(draws)).all(), member


@pytest.mark.parametrize(
    ("member", "law"),
    [
        (bare(ef.Normal)(mean=1e9, variance=4), stats.norm(1e9, 2)),
        (bare(ef.Gamma)(shape=0.05, scale=1e-9), stats.gamma(0.05, scale=1e-9)),
        (bare(ef.Levy)(scale=2), stats.levy(scale=2)),
        (bare(ef.Poisson)(rate=2.5), stats.poisson(2.5)),
        (bare(ef.Poisson)(rate=1e4), stats.poisson(1e4)),
        (bare(ef.Geometric)(p=1e-9), stats.geom(1e-9, loc=-1)),
    ],
)
def test_inversion_is_exact(member, law):
    u, draws = np.random.default_rng(0).random(10_000), member.sample(10_000, rng=0)
    if member.definition.support.integer:
        assert np.all((law.cdf(draws - 1) - 1e-12 < u) & (u <= law.cdf(draws) + 1e-12))
    else:
        np.testing.assert_allclose(draws, law.ppf(u), rtol=1e-9)


def test_a_multivariate_card_needs_a_sampler():
    with pytest.raises(NotImplementedError, match="`sampler`"):
        bare(ef.Dirichlet)(alpha=[1, 2]).sample()
