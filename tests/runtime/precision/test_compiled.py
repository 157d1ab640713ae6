"""Ordinary input stays in machine code, and everything runs without it."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.precision import Accurate, ladder
from support.command import python

RNG = np.random.default_rng(0)


@pytest.fixture
def no_arrays(monkeypatch):
    """Make it an error to leave the compiled rungs."""
    monkeypatch.setattr(ladder, "_first_rung", lambda *_: pytest.fail("it ran on arrays"))


def test_limit_members_and_points_outside_the_support(no_arrays):
    got = ef.Poisson(rate=[0, 0, 2, 2, 2]).logpmf([0, 1, -1, 0.5, np.nan])
    assert_allclose(got, [0, -np.inf, -np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("d", [4, 100])
def test_zeros_among_shares(no_arrays, d):
    alpha, x = np.r_[1, np.full(d - 1, 2.0)], np.r_[0, RNG.dirichlet(np.ones(d - 1))]
    got = ef.Dirichlet(alpha=alpha).logpdf([x, x[::-1]])
    assert_allclose(got, [stats.dirichlet(alpha).logpdf(x), -np.inf], rtol=1e-12)


def test_a_removable_point(no_arrays):
    p, q = np.array([0.1, 0.4, 0.9]), ef.ContinuousBernoulli(p=0.5)
    scale = 2 * np.arctanh(1 - 2 * p) / (1 - 2 * p)
    mean = p / (2 * p - 1) + 1 / (2 * np.arctanh(1 - 2 * p))
    expected = np.log(scale) + mean * np.log(p) + (1 - mean) * np.log1p(-p)
    assert_allclose(ef.kl(ef.ContinuousBernoulli(p=p), q), expected, rtol=1e-11)
    assert q.logpdf(p).tolist() == [0, 0, 0]
    # The generator gives this one no limit, so it is taken from both sides.
    assert_allclose(ef.continuous_bernoulli.grad_F(np.zeros(3)), [[0.5] * 3], rtol=1e-11)


def test_a_concentrated_member(no_arrays):
    x = 1e9 + np.array([-3e4, 0, 5e4])
    with mp.workdps(40):
        expected = [float((1e9 - 1) * mp.log(u) - u - mp.loggamma(1e9)) for u in x]
    assert_allclose(ef.Gamma(shape=1e9, scale=1).logpdf(x), expected, rtol=1e-12)


@pytest.mark.parametrize("decades", [1, 5])
def test_a_large_shared_matrix(no_arrays, decades):
    d = 21
    turn, scales = np.linalg.qr(RNG.normal(size=(d, d)))[0], 10 ** RNG.uniform(-5, 5, d)
    matrix = (turn * np.logspace(0, -decades, d)) @ turn.T * scales * scales[:, None]
    member = ef.MultivariateNormal(mean=1e3 * scales, covariance=matrix)
    x = member.mean + RNG.normal(size=(3, d)) * scales
    with mp.workdps(50):
        exact = mp.matrix(member.covariance.tolist())
        steps = [mp.matrix(row.tolist()) - mp.matrix(member.mean.tolist()) for row in x]
        forms = np.array([(v.T * mp.lu_solve(exact, v))[0] for v in steps])
        expected = -(forms + mp.log(mp.det(2 * mp.pi * exact))) / 2
    assert_allclose(member.logpdf(x), expected.astype(float), rtol=1e-11)


def test_without_llvmlite_the_same_formulas_run_on_numpy():
    code = (
        "import sys; sys.modules['llvmlite'] = None; import expfam as ef;"
        "p = ef.Gamma.fit([1, 2, 4]); print(p.shape, p.logpdf([1])[0], ef.kl(p, p))"
    )
    shape, _, scale = stats.gamma.fit([1, 2, 4], floc=0)
    got = np.array(python("-c", code).stdout.split(), float)
    assert_allclose(got, [shape, stats.gamma.logpdf(1, shape, scale=scale), 0], rtol=1e-10)


@pytest.mark.parametrize("on", [True, False])
def test_a_limit_does_not_step_off_an_atom(on):
    def function(xp, x, y):
        return xp.expm1(x) / x + xp.where_positive(abs(y), 0, 1)

    with compiling(on):
        assert Accurate(function, [0, 0], [0])(np.zeros(2), np.arange(2.0))[0].tolist() == [2, 1]


def test_long_vectors_need_no_large_stack():
    code = (
        "import threading, numpy as np, expfam as ef; x = np.ones((8, 4000));"
        "p = ef.DiagonalNormal(mean=x[0], variance=x[0]); threading.stack_size(1 << 18);"
        "threading.Thread(target=lambda: print(p.logpdf(x)[0])).start()"
    )
    assert_allclose(float(python("-c", code).stdout), -2000 * np.log(2 * np.pi))
