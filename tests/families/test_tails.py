"""cdf, sf and ppf of every scalar family, in both tails and at wide parameters, against mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import expfam as ef
from support import members
from support.catalog import Example, families, is_univariate
from support.oracles.tails import NAMES, tails

LEVELS = np.array([1e-200, 1e-12, 1e-5, 0.3, 0.99, 1 - 1e-6, 1 - 1e-12, 1 - 1e-15])
HARD = [
    ("Beta", {"alpha": 3e-3, "beta": 400}),
    ("Chi", {"df": 0.011}),
    ("Gamma", {"shape": 2e4, "scale": 4e7}),
    ("InverseGaussian", {"mean": 1e22, "shape": 2400}),
    ("Logarithmic", {"p": 0.999995}),
    ("LogNormal", {"mean_of_log": 200, "variance_of_log": 1e-18}),
    ("Pareto", {"shape": 2, "minimum": 3}),
    ("TruncatedNormal", {"location": -1e9, "squared_scale": 1}),
    ("TruncatedNormal", {"location": -1.3e8, "squared_scale": 1.4e-9}),
    ("TruncatedNormal", {"location": -29, "squared_scale": 1}),
]
# The parameters, the log density up to a constant, and a point below all the mass.
WITHOUT_F = {
    "ConwayMaxwellPoisson": (
        {"rate": 5, "dispersion": 0.7},
        lambda x: x * np.log(5) - 0.7 * special.gammaln(x + 1),
        -1,
    ),
    "GeneralizedInverseGaussian": (
        {"p": -0.7, "a": 2, "b": 3},
        lambda x: -1.7 * np.log(x) - x - 1.5 / x,
        0,
    ),
    "Quartic": (
        {"a": 0.5, "b": 2, "c": 0.1, "q": 1},
        lambda x: 0.5 * x + 2 * x**2 + 0.1 * x**3 - x**4,
        -9,
    ),
}


def seeded(name):
    """An ordinary member, and a wide one at which mpmath's series are still short."""
    rng = members.seeded(name, "tails")
    yield name, members.draw_parameters(name, rng)
    wide = (members.draw_parameters(name, rng, members.Level.WIDE) for _ in range(1000))
    yield name, next(p for p in wide if all(1e-3 < abs(value) < 1e3 for value in p.values()))


def test_every_scalar_family_has_an_oracle():
    assert set(filter(is_univariate, ef.FAMILIES)) == {
        *NAMES,
        *WITHOUT_F,
        "VonMises",
        "ComplexVonMises",
    }


@pytest.mark.parametrize(("name", "parameters"), [*(c for n in NAMES for c in seeded(n)), *HARD])
def test_both_tails_and_their_quantiles(name, parameters):
    p = ef.FAMILIES[name](**parameters)
    (lower, upper), step = p.ppf([0, 1]), p.definition.support.integer

    def exact(x):
        if x >= upper or x < lower or (x == lower and not (step or p.definition.support.atoms)):
            return float(x >= upper), float(x < upper)
        return tails(name, parameters, x)

    for q, x in zip(LEVELS, p.ppf(LEVELS), strict=True):
        assert_allclose([p.cdf(x), p.sf(x)], exact(x), rtol=1e-10, atol=1e-300)
        if step and p.cdf(x) == q:  # A level that cdf returns belongs to that step.
            continue
        x = min(x, 1e308)
        margin = 1e-10 * abs(x) + 1e-307
        left, right = (
            np.floor([x - 1 - margin * (x > 1e10), x + margin])
            if step
            else (x - margin, x + margin)
        )
        left, right = exact(left), exact(right if x < 1e308 else np.inf)
        assert left[0] <= q <= right[0] if q < 0.5 else left[1] >= 1 - q >= right[1]


@pytest.mark.parametrize(
    ("name", "parameters", "x"),
    [
        ("Pareto", {"shape": 2, "minimum": 3}, 3 + 3e-12),
        ("Gamma", {"shape": 1e-3, "scale": 1}, 5e-324),
        ("BetaPrime", {"alpha": 2, "beta": 1e-3}, 1.7e308),
        ("ContinuousBernoulli", {"p": 0.3}, 1 - 2**-53),
        ("LogitNormal", {"mean_of_logit": 1, "variance_of_logit": 9}, 1 - 2**-53),
    ],
)
def test_points_next_to_an_end(name, parameters, x):
    p = ef.FAMILIES[name](**parameters)
    assert_allclose([p.cdf(x), p.sf(x)], tails(name, parameters, x), rtol=1e-10)


def test_a_normal_statistic_needs_no_table(monkeypatch):
    monkeypatch.delattr("expfam_runtime.univariate.table.Table")
    parameters = {"mean_of_logit": np.linspace(-9, 9, 500), "variance_of_logit": 0.5}
    last = tails("LogitNormal", parameters | {"mean_of_logit": 9}, 0.25)
    assert_allclose(ef.LogitNormal(**parameters).cdf(0.25)[-1], last[0], rtol=1e-10)


@families(lambda name: ef.FAMILIES[name].definition.entry_variances is not None)
def test_variances_need_no_covariance(name):
    example = Example(name)
    batch = example.batch(example.others(2))
    variance = type(batch).variance.compute(batch)  # A parameter may hide the attribute.
    assert "covariance" not in vars(batch).keys() - batch.context.keys()
    assert_allclose(variance, np.diagonal(batch.covariance, axis1=-2, axis2=-1), rtol=1e-10)


def test_the_variance_of_a_million_entries():
    p = np.full((2, 10**6), 1e-6)  # The covariance would take terabytes.
    assert_allclose(ef.Mixture(ef.Categorical(p=p)).variance, 1e-6 * (1 - 1e-6), rtol=1e-10)
    assert_allclose(ef.Dirichlet(alpha=p[0]).variance, 1e-6 * (1 - 1e-6) / 2, rtol=1e-10)


@pytest.mark.parametrize("name", WITHOUT_F)
def test_tails_of_a_family_whose_F_is_an_integral(name):
    parameters, exponent, start = WITHOUT_F[name]
    p = ef.FAMILIES[name](**parameters)

    def mass(a, b):
        if p.definition.support.integer:
            return np.exp(exponent(np.arange(a + 1, b + 1))).sum()
        return integrate.quad(lambda x: np.exp(exponent(x)), a, b, epsabs=0, epsrel=1e-13)[0]

    for x in p.ppf([1e-12, 0.3, 1 - 1e-12]):
        sides = np.array([mass(start, x), mass(x, 200 if start > -9 else 9)])
        assert_allclose([p.cdf(x), p.sf(x)], sides / sides.sum(), rtol=1e-10)
