"""Each family of one variable, with F taken off its card, gives the values that it gave with F."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support import members
from support.catalog import Example, families, is_univariate
from support.command import ROOT
from support.own_cards import unverified


def card_of(name):
    stem = ef.FAMILIES[name].__module__.rpartition(".")[2]
    return (ROOT / "catalog" / f"{stem}.yaml").read_text(encoding="utf-8")


def without_F(name):
    """The moments go too, so that they come from the integral."""
    return unverified(re.sub(r"(?m)^(F|mean|variance|mean_k):.*\n( .*\n)*", "", card_of(name)))


@families(lambda name: is_univariate(name) and "\nF:" in card_of(name))
def test_the_integral_gives_the_values_of_the_closed_form(name):
    example, family = Example(name), without_F(name)
    assert family.definition.integral is family.definition.F
    closed, member = example.member, family(**example.parameters)
    assert_allclose(member.logpdf(example.data), closed.logpdf(example.data), rtol=1e-10)
    assert_allclose(member.expectation, closed.expectation, rtol=1e-10)
    assert_allclose(member.fisher_information(), closed.fisher_information(), 1e-10, 1e-13)
    near = members.nudged(name, example.parameters, 1e-9, example.rng)
    for other in (example.others(1)[0], near):
        expected = ef.kl(closed, example.family(**other))
        assert ef.kl(member, family(**other)) == pytest.approx(expected, rel=1e-10, abs=0)
    example.assert_same(family.fit(example.data, **example.fixed), example.fit(example.data))


@pytest.mark.parametrize(
    ("name", "parameters", "x"),
    [
        ("Normal", {"mean": 1e8, "variance": 1e-4}, 1e8 + 0.03),
        ("Gamma", {"shape": 1e9, "scale": 1e-40}, 1e-31),
        ("Gamma", {"shape": 1e-3, "scale": 1}, 1e-200),
        ("Beta", {"alpha": 0.1, "beta": 0.05}, 0.5),
        ("Pareto", {"shape": 0.01, "minimum": 3}, 1e50),
        ("VonMises", {"direction": np.pi, "concentration": 1e6}, -3.141),
        ("Geometric", {"p": 1e-12}, 3e12),
        ("Logarithmic", {"p": 1 - 1e-9}, 5e8),
        ("Poisson", {"rate": 450}, 400),
        ("Poisson", {"rate": 1e12}, 1e12 + 5e5),
        ("Poisson", {"rate": 1e-30}, 0),
        ("Poisson", {"rate": 0}, 0),
        ("Binomial", {"n": 10**9, "p": 1 - 1e-9}, 10**9 - 2),
    ],
)
def test_narrow_peaks_poles_heavy_tails_and_long_series(name, parameters, x):
    closed, member = ef.FAMILIES[name](**parameters), without_F(name)(**parameters)
    assert member.logpdf(x) == pytest.approx(closed.logpdf(x), rel=1e-10, abs=0)
    assert_allclose(member.expectation, closed.expectation, rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Normal", {"mean": 1e9, "variance": 0.01}),
        ("Gamma", {"shape": 1e13, "scale": 1e-20}),
        ("Poisson", {"rate": 1e13}),
    ],
)
def test_a_fit_to_a_peak_whose_terms_cancel_in_floats(name, parameters):
    x = ef.FAMILIES[name](**parameters).sample(50, rng=0)
    Example(name).assert_same(without_F(name).fit(x), ef.FAMILIES[name].fit(x))


def test_counts_that_are_all_zero_fit_the_limit_member():
    assert without_F("Poisson").fit([0, 0, 0]).rate == 0


def test_a_fixed_parameter_may_vary_over_the_batch():
    parameters = {"p": [0.2, 0.5, 0.2], "n": [[3], [40]]}
    closed, member = ef.Binomial(**parameters), without_F("Binomial")(**parameters)
    assert_allclose(member.logpmf(2), closed.logpmf(2), rtol=1e-10)
