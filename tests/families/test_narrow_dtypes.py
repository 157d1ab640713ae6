"""Shares, unit vectors and symmetric matrices may be off by their dtype's rounding, and no more."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import expfam as ef

SCALE = np.eye(3) + 0.3
MEMBERS = [
    ef.Dirichlet(alpha=[3, 4, 5]),
    ef.VonMisesFisher(direction=[0.6, 0, 0.8], concentration=5),
    ef.Wishart(df=9, scale=SCALE),
    ef.InverseWishart(df=9, scale=SCALE),
    ef.NormalInverseWishart(location=[0, 1, 2], pseudocount=2, df=9, scale=SCALE),
    ef.Categorical(p=[0.2, 0.3, 0.5]),
    ef.Multinomial(p=[0.2, 0.3, 0.5], n=4),
    ef.MultivariateNormal(mean=[0, 1, 2], covariance=SCALE),
    ef.CenteredMultivariateNormal(covariance=SCALE),
]
CONSTRAINED = ("p", "direction", "scale", "covariance")


def off(value, rank, gap, dtype):
    value = np.array(value)
    value[(..., -1, -2) if rank == 2 else ...] *= 1 + gap
    return value.astype(dtype)


def name(member):
    return type(member).__name__


@pytest.mark.parametrize("member", MEMBERS[:5], ids=name)
def test_observations_in_float16(member):
    family, rank, exact = type(member), len(member.event_shape), member.sample(200, rng=0)
    x = off(exact, rank, 1e-3, np.float16)
    assert_allclose(member.logpdf(x), member.logpdf(exact), 0.01, 0.05)
    best = family.fit(exact).logpdf(exact).sum()
    assert_allclose(family.fit(x).logpdf(exact).sum(), best, 1e-4)
    fit = ef.fit_mixture(family, x, 1)
    assert_allclose([fit.log_likelihood, fit.mixture.logpdf(x).sum()], best, 0.01)
    streamed = ef.OnlineMixture(family, 1).update(x).mixture
    assert_allclose(streamed.logpdf(exact).sum(), best, 1e-4)
    mode = ef.ConjugatePrior(family, None, 0).update(x).mode()
    assert_allclose(mode.logpdf(exact).sum(), best, 1e-4)
    for wrong in (off(exact, rank, 1e-3, np.float32), off(exact, rank, 0.2, np.float16)):
        assert np.isneginf(member.logpdf(wrong)).mean() > 0.9
        with pytest.raises(ef.InputError, match="x must be"):
            family.fit(wrong)


@pytest.mark.parametrize("member", MEMBERS[1:], ids=name)
def test_parameters_in_float16(member):
    (key,) = member.parameters.keys() & set(CONSTRAINED)
    value = member.parameters[key]

    def build(gap, dtype):
        return type(member)(**member.parameters | {key: off(value, value.ndim, gap, dtype)})

    rough = pickle.loads(pickle.dumps(build(3e-3, np.float16)))
    assert ef.kl(rough, member) < 1e-4
    with pytest.raises(ef.InputError, match=f"{key} must be"):
        build(3e-3, np.float32)


def test_the_allowance_grows_with_the_length():
    for d, expected in ((3, -np.inf), (50_000, special.gammaln(50_000))):
        shares = off(np.random.default_rng(0).dirichlet(np.ones(d), 2), 1, 8e-6, np.float32)
        assert_allclose(ef.Dirichlet(alpha=np.ones(d)).logpdf(shares), expected, 1e-12)


def test_mixture_weights_in_float16():
    mixture = ef.Mixture(ef.Poisson(rate=[1, 2, 3]), np.full(3, 1 / 3, np.float16))
    assert_allclose(mixture.mean, 2, 1e-12)
