"""Products of two members: p(x) q(x) = mass * member(x), or a clear refusal."""

import numpy as np
import pytest
from scipy import stats

import expfam as ef
from support import members, oracles
from support.catalog import Example, families
from support.theory import assert_digits, user_family

LEAVING = {
    *("Binomial", "Chi", "ChiSquared", "FixedVarianceNormal", "HardyWeinberg", "HyperbolicSecant"),
    *("InverseGaussian", "Levy", "Logarithmic", "LogitNormal", "Maxwell", "Multinomial", "Poisson"),
    *("NegativeBinomial", "Rayleigh", "SkewLogistic", "UnitVarianceMultivariateNormal", "Weibull"),
    *("ZeroTruncatedPoisson", "ZeroInflatedPoisson", "Borel", "Erlang", "PoissonWithExposure"),
    *("SoftplusNormal", "UnitVarianceLogNormal", "UnitVarianceNormal"),
    "UnitVarianceSoftplusNormal",
    *("FixedCovarianceNormal", "MatrixNormal", "NegativeMultinomial", "UnitVarianceComplexNormal"),
    "UnitVarianceMultivariateComplexNormal",
}


def assert_product(p, q, x):
    result = ef.product(p, q)
    assert_digits(result.mass * result.member.pdf(x), p.pdf(x) * q.pdf(x))


@families(lambda name: name not in LEAVING)
def test_the_densities_multiply(name):
    example = Example(name)
    (other,) = example.others(1)
    result = ef.product(example.member, example.family(**other))
    for x in example.data[:3]:
        factors = sum(oracles.logpdf(name, side, x) for side in (example.parameters, other))
        got = result.log_mass + oracles.logpdf(name, result.member.parameters, x)
        assert got == pytest.approx(factors, abs=1e-10)


@families(lambda name: name in LEAVING)
def test_a_product_that_leaves_the_family(name):
    p = Example(name).member
    with pytest.raises(ValueError, match=f"leaves the family {name}"):
        ef.product(p, p)


@pytest.mark.parametrize(
    ("name", "key"),
    [("Binomial", "n"), ("Multinomial", "n"), ("NegativeBinomial", "r"), ("Weibull", "shape")],
)
def test_the_answer_may_depend_on_a_fixed_parameter(name, key):
    example = Example(name)
    a, b = example.parameters | {key: 1}, example.others(1)[0] | {key: 1}
    x = members.observations(name, a, example.rng, 9)
    assert_product(example.family(**a), example.family(**b), x)
    nearest = example.family(**a | {key: [1, 2 if key == "n" else np.nextafter(1, 2)]})
    with pytest.raises(ValueError, match=f"at {key} = (2.0|1.0+2)"):
        ef.product(nearest, nearest)


CARD = """
name: {name}
support: {support}
parameters:
  {parameter}
natural:
  theta: {theta}
t: {t}
F: {F}
k: {k}
"""


def test_users_cards_with_an_affine_carrier(tmp_path):
    card = tmp_path / "shares.yaml"
    keys = {"name": "Shares", "support": "simplex", "parameter": "a: positive_vector", "theta": "a"}
    normaliser = "total(lgamma(theta)) - lgamma(total(theta)) + 3"
    card.write_text(CARD.format(**keys, t="log(x)", F=normaliser, k="3 - total(log(x))"))
    family = user_family(card)
    assert_product(family(a=[1, 2, 3]), family(a=[[2, 0.5, 4]]), [[0.25, 0.25, 0.5]])


def test_a_carrier_that_is_affine_only_near_the_mass(tmp_path):
    card = tmp_path / "kinked.yaml"
    keys = {"name": "Kinked", "support": "positive", "parameter": "r: positive", "theta": "-r"}
    normaliser = "log((exp(1000*theta) - 1)/theta - exp(1000*theta)/(theta - 2))"
    card.write_text(CARD.format(**keys, t="x", F=normaliser, k="1000 - x - abs(x - 1000)"))
    p = user_family(card)(r=1)
    with pytest.raises(ValueError, match="leaves the family"):
        ef.product(p, p)


def test_a_large_offset():
    result = ef.product(ef.Normal(mean=1e15, variance=1), ef.Normal(mean=1e15 + 8, variance=3))
    assert result.member == ef.Normal(mean=1e15 + 2, variance=0.75)
    assert_digits(result.mass, stats.norm.pdf(8, scale=2))


def test_limit_members_and_opposite_directions():
    assert_product(ef.Bernoulli(p=[0, 1, 1]), ef.Bernoulli(p=[0.3, 0.3, 1]), [[0], [1]])
    assert_product(ef.Categorical(p=[0.5, 0.5, 0]), ef.Categorical(p=[0.2, 0.3, 0.5]), np.eye(3))
    p, q = (ef.VonMisesFisher(direction=[0.6 * s, 0.8 * s], concentration=3) for s in (1, -1))
    assert_product(p, q, [[1, 0], [0, -1]])


def test_a_product_without_a_finite_positive_mass():
    with pytest.raises(ValueError, match=r"at \[1\] cannot be normalised: its integral diverges"):
        ef.product(ef.Gamma(shape=[1, 0.5], scale=1), ef.Gamma(shape=0.5, scale=1))
    with pytest.raises(ValueError, match="its mass is 0"):
        ef.product(ef.Bernoulli(p=0), ef.Bernoulli(p=1))
