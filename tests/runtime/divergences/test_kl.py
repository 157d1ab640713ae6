"""KL at equal members, and the quantities that are made of it."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import expfam as ef
from support import members, oracles
from support.catalog import Example, every_family
from support.theory import assert_digits

DIVERGENCES = [ef.kl, ef.jeffreys, ef.bhattacharyya, ef.hellinger, ef.chernoff, ef.quadratic_kl]


@every_family
def test_equal_members_give_zero_without_leaving_float64(name, climbers):
    example = Example(name)
    for parameters in [example.parameters, *members.limit_members(name, example.parameters)]:
        p, q = example.family(**parameters), example.family(**parameters)
        assert [divergence(p, q) for divergence in DIVERGENCES] == [0] * len(DIVERGENCES)
        assert ef.renyi(p, q, [0, 0.5, 1, 9]).tolist() == [0] * 4
    assert climbers["all"] == 0


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_equal_entries_inside_a_batch(divergence, climbers):
    p = ef.Gamma(shape=[2.0, 3.0, 7.0], scale=[[1.0], [5.0]])
    values = divergence(p, ef.Gamma(shape=[2.0, 9.0, 7.0], scale=1.0))
    assert (values == 0).tolist() == [[True, False, True], [False] * 3]
    assert climbers["all"] == 0


def test_zeros_that_two_histograms_share(climbers):
    p, q = [[0, 0.25, 0.75, 0], [0, 0.5, 0.25, 0.25]], [0, 0.5, 0.5, 0]
    got = ef.kl(ef.Categorical(p=p), ef.Categorical(p=q))
    assert_digits(got, special.rel_entr(p, q).sum(1))
    assert climbers["arb"] == 0


@every_family
def test_jeffreys_cross_entropy_and_cosines(name):
    example = Example(name)
    a, (b, c) = example.parameters, example.others(2)
    p, q, r = (example.family(**side) for side in (a, b, c))
    forward, backward = oracles.kl(name, a, b), oracles.kl(name, b, a)
    assert_digits(ef.jeffreys(p, q), forward + backward)
    assert_digits(ef.cross_entropy(p, q), p.entropy() + forward, 9)
    cosines = backward + oracles.kl(name, c, b) - oracles.kl(name, c, a)
    assert_digits(ef.three_point_gap(p, q, r), cosines, 9)
    assert ef.three_point_gap(p, p, r) == ef.three_point_gap(p, q, q) == 0


@every_family
def test_kl_tends_to_the_quadratic_form(name):
    example = Example(name)
    near = members.nudged(name, example.parameters, 1e-9, example.rng)
    expected = oracles.kl(name, example.parameters, near)
    assert_digits(ef.quadratic_kl(example.member, example.family(**near)), expected, 7)


def test_cross_entropy_is_the_integral():
    first, second = stats.gamma(2, scale=3), stats.gamma(4.5, scale=0.7)
    expected = integrate.quad(lambda x: -first.pdf(x) * second.logpdf(x), 0, np.inf)[0]
    got = ef.cross_entropy(ef.Gamma(shape=2, scale=3), ef.Gamma(shape=4.5, scale=0.7))
    assert_digits(got, expected, 9)


def test_cross_entropy_where_the_entropy_cancels_kl():
    # -log(rate_q) + rate_q / rate_p
    got = ef.cross_entropy(ef.Exponential(rate=1e30), ef.Exponential(rate=1.0))
    assert_digits(got, 1e-30)


@pytest.mark.parametrize("divergence", [*DIVERGENCES, ef.cross_entropy, ef.chernoff_exponent])
def test_members_must_fit(divergence):
    with pytest.raises(TypeError, match=r"one family|a mass on whole numbers"):
        divergence(ef.Poisson(rate=1), ef.Exponential(rate=1))
    if divergence not in (ef.kl, ef.jeffreys, ef.cross_entropy):
        with pytest.raises(ValueError, match="n picks the family"):
            divergence(ef.Binomial(p=0.5, n=3), ef.Binomial(p=0.5, n=4))
    with pytest.raises(ValueError, match="do not broadcast"):
        divergence(ef.Poisson(rate=[1, 2]), ef.Poisson(rate=[1, 2, 3]))
    assert divergence(ef.Poisson(rate=np.ones((0, 2))), ef.Poisson(rate=2)).shape == (0, 2)
    assert divergence(
        ef.Pareto(shape=1, minimum=[1, 2]), ef.Pareto(shape=2, minimum=[1, 2])
    ).shape == (2,)
