"""Members on the circle, and mixtures of them, against quadrature of their densities."""

import runpy
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import expfam as ef
from support.bare import bare
from support.command import python

AXIAL = """
name: Axial
support: angle
parameters: {axis: angle, kappa: positive}
natural: {theta1: kappa*cos(axis), theta2: kappa*sin(axis)}
t: [cos(2*x), sin(2*x)]
F: log(2*pi) + log(besseli(0, sqrt(theta1**2 + theta2**2)))
k: 0
"""
SHIFTED = """
name: Shifted
support: angle
parameters: {kappa: positive}
natural: {theta: kappa}
t: cos(x - 3)
F: log(2*pi) + log(besseli(0, theta))
k: 0
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    for stem, text in (("axial", AXIAL), ("shifted", SHIFTED)):
        (folder / f"{stem}.yaml").write_text(text)
    python("-m", "expfam_generator", "generate", *folder.glob("*.yaml"), "-o", folder)
    return {n: runpy.run_path(folder / f"{n.lower()}.py")[n] for n in ("Axial", "Shifted")}


def integral(function, start, stop):
    knots = np.linspace(start, stop, 65)
    return sum(integrate.fixed_quad(function, a, b, n=30)[0] for a, b in pairwise(knots))


MODELS = {
    "near the cut": lambda own: (ef.VonMises(direction=3.1, concentration=50), 3.1),
    "another turn": lambda own: (ef.VonMises(direction=-40, concentration=0.5), -40),
    "uniform": lambda own: (ef.VonMises(direction=2, concentration=0), 2),
    "no closed form": lambda own: (bare(ef.VonMises)(direction=4, concentration=400), 4),
    "no angle parameter": lambda own: (own["Shifted"](kappa=6), 3),
    "two modes": lambda own: (own["Axial"](axis=1, kappa=3), 1),
    "two sharp modes": lambda own: (own["Axial"](axis=0.1, kappa=200), 0.1),
    "mixture": lambda own: (
        ef.Mixture(ef.VonMises(direction=[3, -2.5, 9], concentration=[20, 5, 1]), [0.5, 0.3, 0.2]),
        None,
    ),
    "mixture of own": lambda own: (ef.Mixture(own["Shifted"](kappa=[1, 30])), 3),
}


@pytest.mark.parametrize("name", MODELS)
def test_everything_belongs_to_the_turn_about_the_circular_mean(own, name):
    p, expected = MODELS[name](own)
    if expected is None:
        expected = 3 + np.angle(integral(lambda x: np.exp(1j * (x - 3)) * p.pdf(x), 0, 2 * np.pi))
    assert_allclose(p.mean, expected, rtol=1e-12)
    start, stop = expected - np.pi, expected + np.pi
    assert_allclose(p.ppf([0, 1]), [start, stop], rtol=1e-12)
    first = integral(lambda x: x * p.pdf(x), start, stop)
    assert_allclose(p.variance, integral(lambda x: (x - first) ** 2 * p.pdf(x), start, stop), 1e-10)
    for q in (1e-5, 0.3, 0.9):
        assert_allclose(integral(p.pdf, start, p.ppf(q)), q, rtol=1e-9)
    for a, b in ((2.5, 4.5), (-20, -17), (-1, 9)):
        mass = integral(p.pdf, a, b)
        assert_allclose([p.cdf(b) - p.cdf(a), p.sf(a) - p.sf(b)], mass, rtol=1e-10, atol=1e-14)
    draws = p.sample(3000, rng=0)
    assert start <= draws.min() and draws.max() <= stop
    assert stats.kstest(draws, p.cdf).pvalue > 1e-3


def test_a_batch_agrees_with_its_scipy_distribution():
    p = ef.VonMises(direction=[3.1, 4, -9], concentration=[50, 2, 0])
    frozen, x = p.to_scipy(), np.array([[-7.0], [3.0], [12.0]])
    assert_allclose(frozen.stats(), [p.mean, p.variance], rtol=1e-12)
    assert_allclose(frozen.moment(5), [m.to_scipy().expect(lambda v: v**5) for m in p], rtol=1e-7)
    for method in ("pdf", "cdf", "sf"):
        assert_allclose(getattr(frozen, method)(x), getattr(p, method)(x), rtol=1e-10)
    assert_allclose(frozen.ppf(0.1), p.ppf(0.1), rtol=1e-12)
    assert np.all(abs(frozen.rvs((50, 3), random_state=0) - p.mean) <= np.pi)
    assert_allclose(p.cdf(x)[:, 1], stats.vonmises(2, 4).cdf(x[:, 0]), rtol=1e-10)


def test_columns_of_angles():
    members = ef.VonMises(direction=[[3, 0], [-3, 1]], concentration=8)
    both, columns = ef.Mixture(members), [ef.Mixture(members[:, j]) for j in range(2)]
    assert_allclose(both.mean, [np.pi, 0.5], rtol=1e-12)
    assert_allclose(both.variance, [column.variance for column in columns], rtol=1e-12)
    assert_allclose(both.covariance, np.cov(both.sample(20000, rng=0).T), atol=0.01)
