"""Bregman divergences between blocks, and the log density as one."""

import numpy as np
import pytest
from scipy import special, stats

import expfam as ef
from support import oracles
from support.catalog import Example, every_family, is_discrete
from support.theory import assert_digits


@every_family
def test_each_form_is_kl(name):
    example = Example(name)
    family, fixed, (other,) = example.family, example.fixed, example.others(1)
    p, q = example.member, family(**other)
    entropy = -example.module.F(*q.natural, **fixed)
    forms = [
        ef.bregman_F(family, q.natural, p.natural, **fixed),
        ef.bregman_G(family, p.expectation, q.expectation, **fixed),
        ef.canonical_divergence(family, q.natural, p.expectation, **fixed),
        ef.bregman_cross_entropy(family, q.natural, p.natural, **fixed) - entropy,
    ]
    assert_digits(forms, [oracles.kl(name, example.parameters, other)] * 4, 9)
    assert ef.bregman_F(family, p.natural, p.natural, **fixed) == 0
    assert ef.bregman_G(family, p.expectation, p.expectation, **fixed) == 0


def test_near_blocks_and_edges():
    got = ef.bregman_F(ef.Poisson, ([1e-30, -np.inf, 0],), ([0, 0, -np.inf],))
    assert_digits(got, [5e-61, np.inf, 1])
    a, b = np.array([0, 0, 2, 2, 3.0]), np.array([0, 2, 0, 2, 0.5])
    assert_digits(ef.bregman_G(ef.Poisson, (a,), (b,)), special.kl_div(a, b))


def test_bad_blocks():
    with pytest.raises(ValueError, match="theta2 < 0"):
        ef.bregman_F(ef.Gamma, (1, 1), (1, -1))
    with pytest.raises(ValueError, match="edge"):
        ef.bregman_G(ef.Gamma, (0, 1), (0, 2))
    with pytest.raises(TypeError, match="tuple"):
        ef.bregman_F(ef.Poisson, [1.0], [2.0])
    with pytest.raises(TypeError, match="class"):
        ef.bregman_G(ef.Poisson(rate=1), (1,), (2,))
    with pytest.raises(ValueError, match="dimension"):
        ef.bregman_F(ef.Dirichlet, ([1, 2],), ([1, 2, 3],))


@every_family
def test_the_log_density_as_a_divergence(name):
    example = Example(name)
    p, x = example.member, example.data[:3]
    # Nearer an end, the best member for one observation has a p that underflows.
    x = np.clip(x, 0.1, 0.9) if name == "ContinuousBernoulli" else x
    # A density that depends on two numbers or more can pile up on one point.
    several = len(p.fisher_information()) > 1 and not all(
        k.startswith("mean") for k in example.free
    )
    if several and not is_discrete(name):
        with pytest.raises(ValueError, match="infinite"):
            ef.bregman_form(p, x)
        return
    if p.definition.integral is not None:
        with pytest.raises(ValueError, match="on the edge of the expectation domain"):
            ef.bregman_form(p, x)
        return
    divergence, remainder = ef.bregman_form(p, x)
    expected = [oracles.logpdf(name, example.parameters, row) for row in x]
    assert_digits(remainder - divergence, expected, 9)
    if name == "ZeroInflatedPoisson":  # One count has no estimate.
        return
    # The divergence is KL from the member that fits the one observation best.
    best = example.fit(x[None])
    assert_digits(divergence, ef.kl(best, p), 8)


def test_a_count_on_the_edge_where_g_has_no_closed_form():
    p = ef.ZeroTruncatedPoisson(rate=[0.3, 1e30])
    divergence, remainder = ef.bregman_form(p, 1)
    assert_digits(divergence, -p.logpmf(1))
    assert np.abs(remainder).max() < 1e-20


def test_the_remainder_is_free_of_the_member():
    x = np.array([0, 1, 40])
    divergence, remainder = ef.bregman_form(ef.Poisson(rate=[[2.0], [7.0]]), x)
    assert_digits(divergence, special.kl_div(x, [[2.0], [7.0]]))
    assert_digits(remainder, [stats.poisson.logpmf(x, x)] * 2)
    with pytest.raises(ValueError, match="x must be"):
        ef.bregman_form(ef.Poisson(rate=2), 0.5)
