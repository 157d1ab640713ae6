"""The reference integrals, against closed forms. They never read F, which is a placeholder here."""

import numpy as np
import pytest
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.reference.functions import PRECISE, floats
from expfam_generator.reference.integrate import Divergent, integrate, tails
from support.card_text import load


def family(support, t, k="0", domain="real", F="theta"):
    keys = {"name": "Any", "support": support, "parameters": f"{{a: {domain}}}"}
    return load(keys, natural="{theta: a}", t=t, F=F, k=k)


def member(card, a, d=None):
    values = {card.parameters[0].symbol: PRECISE.convert(np.array(a))}
    return values | ({DIMENSION: d} if d else {})


@pytest.mark.parametrize(
    ("support", "t", "k", "a", "log_mass"),
    [
        ("positive", "log(x)", "-x", -0.9, lambda a: mp.loggamma(a + 1)),
        ("positive", "log(x)", "-x", 1e6, lambda a: mp.loggamma(a + 1)),
        ("0 < x < 1", "log(1 - x)", "0", -0.9, lambda a: -mp.log(a + 1)),
        ("x <= 1", "x", "0", 0.01, lambda a: a - mp.log(a)),
        ("real", "log(1 + x**2)", "0", -0.6, lambda a: mp.log(mp.beta(0.5, -a - 0.5))),
        ("real", "abs(x - 3)", "0", -2, lambda a: mp.log(-2 / a)),
        ("real", "x", "-x**2/2", 5000, lambda a: a**2 / 2 + mp.log(2 * mp.pi) / 2),
        ("real", "abs(x)", "-x**2/2", 40, lambda a: a**2 / 2 + mp.log(8 * mp.pi) / 2),
        ("angle", "cos(x)", "0", 30, lambda a: mp.log(2 * mp.pi * mp.besseli(0, a))),
        ("count", "x", "-lgamma(x + 1)", 12, mp.exp),
        ("positive_count", "log(x)", "0", -1.1, lambda a: mp.log(mp.zeta(-a))),
        ("integer", "abs(x)", "0", -1e-4, lambda a: mp.log(mp.coth(-a / 2))),
    ],
)
def test_a_scalar_mass_has_fourteen_digits_and_an_honest_error(support, t, k, a, log_mass):
    card = family(support, t, k)
    with mp.workdps(40):
        integral = integrate(card, member(card, a))
        assert abs(mp.log(integral.value.mass) - log_mass(mp.mpf(a))) <= integral.accuracy < 1e-14


@pytest.mark.parametrize(
    ("support", "t", "k", "a", "mass"),
    [
        ("real_vector", "x", "-inner(x, x)/2", [1, -2, 0.5], (2 * np.pi) ** 1.5 * np.exp(2.625)),
        ("positive_vector", "log(x)", "-total(x)", [2, 4], 2 * 24),
        ("simplex", "log(x)", "0", [1, 2, 3], 12 / 40320),
        ("sphere", "x", "0", [2, 1, -2], 4 * np.pi * np.sinh(3) / 3),
        ("count_vector", "x", "-total(lgamma(x + 1))", [0, 1], np.exp(1 + np.e)),
    ],
)
def test_the_mass_of_vectors(support, t, k, a, mass):
    card = family(support, t, k, "real_vector", "total(theta)")
    integral = integrate(card, member(card, a, len(a)))
    assert abs(integral.value.mass / mass - 1) <= integral.accuracy < 1e-8


def test_the_mass_of_matrices_is_a_multivariate_gamma_function():
    card = family("positive_definite", "-x", "3*logdet(x)", "positive_definite", "trace(theta)")
    integral = integrate(card, member(card, [[2, 1], [1, 3]], 2))
    mass = mp.sqrt(mp.pi) * mp.gamma(4.5) * mp.gamma(4) / 5**4.5
    assert abs(integral.value.mass / mass - 1) <= integral.accuracy < 1e-8


def test_means_and_covariances():
    card = family("positive", "log(x)", "-x")
    x = card.data[0].symbol
    moments = integrate(card, member(card, 1.5), [x, sp.log(x)]).value
    np.testing.assert_allclose(floats(moments.mean), [2.5, float(mp.psi(0, 2.5))], rtol=1e-14)
    expected = [[2.5, 1], [1, float(mp.psi(1, 2.5))]]
    np.testing.assert_allclose(floats(moments.covariance), expected, rtol=1e-14)


@pytest.mark.parametrize(("a", "order"), [(-1.5, 0), (-2, 0), (-2.001, 1), (-3, 1), (-3.001, 2)])
@pytest.mark.parametrize("support", ["x > 1", "positive_count"])
def test_how_many_moments_a_power_law_has(support, a, order):
    card = family(support, "log(x)")
    assert tails(card, member(card, a), [card.data[0].symbol]).orders.tolist() == [order]


@pytest.mark.parametrize(
    ("t", "k", "finite", "infinite"),
    [
        ("log(x)", "-log(x)", -1e-20, 0),
        ("log(log(x))", "-log(x)", -1.01, -1),
        ("x**0.001", "0", -1, 1),
        ("1 + 1/x", "-2*log(x)", -1e250, None),
    ],
)
def test_tails_on_both_sides_of_divergence(t, k, finite, infinite):
    card = family("x > 3", t, k)
    tails(card, member(card, finite))
    if infinite is not None:
        with pytest.raises(Divergent, match="tends to inf"):
            tails(card, member(card, infinite))
