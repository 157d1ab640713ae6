"""Families from the literature, typed as their papers have them, against direct sums."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import expfam as ef
from expfam_generator import driver
from expfam_generator.derive import derive
from expfam_generator.verify.card import vetted
from expfam_runtime.core.domains import Integers, Simplex
from expfam_runtime.core.finite import all_points
from support.card_text import load_text
from support.own_cards import unverified

DOUBLE_BINOMIAL = """
name: DoubleBinomial
support: count, x <= n
fixed: {n: 'count, n >= 2'}
parameters: {a: real, b: real}
natural: {theta1: a, theta2: b}
t: [x, x*log(x/n) + (n - x)*log(1 - x/n)]
k: lbinomial(n, x)
"""
ENTROPIC_COUNTS = """
name: EntropicCounts
support: count_vector, total(x) == 4
dimension: 3
parameters: {a: real}
natural: {theta: a}
t: total(x*log(x))
k: 0
"""
FISHER = """
name: Fisher
fixed: {red: positive_count, white: positive_count, n: 'positive_count, n < red + white'}
support: count, x >= max(0, n - white), x <= n, x <= red
parameters: {odds: positive}
natural: {theta: log(odds)}
t: x
k: lbinomial(red, x) + lbinomial(white, n - x)
"""
PAIR = """
name: Pair
support: {u: binary, v: 'count, v <= n'}
fixed: {n: positive_count}
parameters: {a: real, b: real, c: real}
natural: {theta1: a, theta2: b, theta3: c}
t: [u, v, u*v]
k: lbinomial(n, v)
"""
SUBSET = """
name: Subset
support: binary_vector, total(x) == 2
dimension: 4
parameters: {w: simplex}
natural: {theta: log(head(w)/last(w))}
t: head(x)
k: 0
"""
CIRCULAR_BETA = """
name: CircularBeta
support: angle
parameters: {a: a > -1/2, b: b > -1/2}
natural: {theta1: a, theta2: b}
t: [log(1 + cos(x)), log(1 - cos(x))]
k: 0
"""
MEIXNER = """
name: Meixner
support: real
fixed: {delta: positive}
parameters: {b: -pi < b < pi}
natural: {theta: b}
t: x
F: log(2*pi) + lgamma(2*delta) - 2*delta*log(2*cos(theta/2))
k: log(abs(gamma(complex(delta, x)))**2)
"""
INFLATED = """
name: Inflated
support: count
fixed: {r: positive}
parameters: {w: 0 < w < 1, p: 0 < p < 1}
natural: {theta1: log(1 + w/((1 - w)*(1 - p)**r)), theta2: log(p)}
t: [x == 0, x]
F: log(exp(theta1) - 1 + (1 - exp(theta2))**(-r))
k: lgamma(x + r) - lgamma(r) - lfactorial(x)
"""
PARITY = """
name: Parity
support: count
parameters: {a: real, b: 'b > max(0, -a)'}
natural: {theta1: a, theta2: b}
t: [(-1)**x, x]
k: -lfactorial(x)
"""


def built(text, folder):
    (path := folder / "own.yaml").write_text(text, encoding="utf-8")
    return driver.build(path)


@pytest.mark.parametrize("text", [PAIR, SUBSET], ids=["Pair", "Subset"])
def test_a_finite_support_is_verified(text, tmp_path):
    assert not built(text, tmp_path).errors


def test_a_margin_that_cannot_vanish_gives_no_bound():
    family, x = unverified(INFLATED), np.arange(5)
    p = family.from_natural(*family(w=0.2, p=0.4, r=3).natural, r=3)
    assert_allclose(p.pmf(x), 0.2 * (x == 0) + 0.8 * stats.nbinom.pmf(x, 3, 0.6), rtol=1e-11)
    assert vetted(derive(load_text(INFLATED))).edges[0] == "continues"


def test_an_alternating_sign_and_a_parameter_with_two_lower_bounds():
    family, x = unverified(PARITY), np.arange(40)
    truth = special.log_softmax(-0.5 * (-1) ** x + x - special.gammaln(x + 1))
    assert_allclose(family(a=-0.5, b=1).logpmf(x), truth, rtol=1e-11)
    for a, b in ((-2, 1), (2, -1)):
        with pytest.raises(ef.InputError, match="max"):
            family(a=a, b=b)
        with pytest.raises(ef.InputError, match="must satisfy"):
            family.from_natural(a, b)


def test_zero_log_zero_is_zero_at_either_end_of_the_counts():
    n, x = 49, np.arange(50)  # 49 * (1 / 49) is not 1 in floats.
    t = special.xlogy(x, x / n) + special.xlogy(n - x, (n - x) / n)
    truth = special.log_softmax(0.1 * x + 0.4 * t + stats.binom.logpmf(x, n, 0.5))
    assert_allclose(unverified(DOUBLE_BINOMIAL)(a=0.1, b=0.4, n=n).logpmf(x), truth, rtol=1e-11)


def test_zero_log_zero_is_zero_in_each_entry_of_a_vector():
    x = np.array([x for x in product(range(5), repeat=3) if sum(x) == 4])
    truth = special.log_softmax(0.7 * special.xlogy(x, x).sum(axis=1))
    assert_allclose(unverified(ENTROPIC_COUNTS)(a=0.7).logpmf(x), truth, rtol=1e-11)


@pytest.mark.parametrize(("red", "white", "n"), [(5, 9, 7), (9, 3, 7), (40, 30, 50)])
def test_bounds_take_max_and_min(red, white, n):
    p = unverified(FISHER)(odds=2.5, red=red, white=white, n=n)
    truth, x = stats.nchypergeom_fisher(red + white, red, n, 2.5), np.arange(-1, n + 2)
    assert_allclose(p.pmf(x), truth.pmf(x), rtol=1e-9)
    assert_allclose(p.cdf(x), truth.cdf(x), rtol=1e-9)


def assert_is_law(p, points, logs, **fixed):
    mass = special.softmax(logs)
    assert_allclose(p.pmf(points), mass, rtol=1e-11)
    assert_allclose(p.mean, mass @ points, rtol=1e-11)
    assert_allclose(p.entropy(), stats.entropy(mass), rtol=1e-11)
    assert ef.kl(p, type(p).fit(points, weights=mass, **fixed)) < 1e-18
    counts = (p.sample(4000, rng=0)[:, None] == points).all(axis=-1).sum(axis=0)
    assert stats.chisquare(counts, 4000 * mass).pvalue > 1e-3


def test_parts_with_a_few_values_need_no_F():
    u, v = (points := np.array(list(product(range(2), range(4))))).T
    logs = 0.3 * u - 0.5 * v + 0.8 * u * v + np.log(special.comb(3, v))
    assert_is_law(unverified(PAIR)(a=0.3, b=-0.5, c=0.8, n=3), points, logs, n=3)


def test_a_binary_vector_takes_a_total():
    w = np.array([0.1, 0.2, 0.3, 0.4])
    points = np.array([x for x in product(range(2), repeat=4) if sum(x) == 2])
    p = unverified(SUBSET)(w=w)
    assert_is_law(p, points, points @ np.log(w))
    assert p.pmf([2, 0, 0, 0]) == 0


@pytest.mark.parametrize(("d", "cap", "total"), [(4, 1, 2), (3, 2, 5), (3, 9, 4), (2, 1, 3)])
def test_the_points_with_a_total_and_a_cap(d, cap, total):
    support = Simplex("", Integers("", 0, cap, (True, True)), total)
    truth = [list(x) for x in product(range(cap + 1), repeat=d) if sum(x) == total]
    assert all_points(support, {"d": d}).tolist() == truth


def test_a_wave_may_touch_zero_under_a_logarithm():
    a, b = np.array([-0.3, 0.7]), np.array([0.2, -0.4])
    truth = (a + b + 1) * np.log(2) + special.betaln(a + 0.5, b + 0.5)
    assert_allclose(unverified(CIRCULAR_BETA).definition.F(a, b), truth, rtol=1e-11)


def test_the_modulus_of_gamma_at_a_complex_value():
    def density(x):
        scale = (2 * mp.cos(0.4)) ** 3 / (4 * mp.pi)
        return scale * mp.exp(0.8 * x) * abs(mp.gamma(mp.mpc(1.5, x))) ** 2

    p = unverified(MEIXNER)(b=0.8, delta=1.5)
    assert_allclose(p.pdf([-30, 0, 2]), [float(density(x)) for x in (-30, 0, 2)], rtol=1e-11)
    assert_allclose(p.cdf(0), float(mp.quad(density, [-20, -3, 0])), rtol=1e-10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MEIXNER.replace("abs(gamma", "real(gamma"), "we lack the phase of gamma"),
        (PAIR.replace("v <= n", "v <= u"), "one part bounds another"),
        (PAIR.replace(", v <= n", ""), "it can be left out only if"),
    ],
)
def test_what_is_lacking_is_named(text, message, tmp_path):
    (error,) = built(text, tmp_path).errors
    assert message in error


def test_phasors_stand_for_their_angles():
    angles = np.array([0.3, 2.0, -3.0, 1.1])
    p = ef.ComplexVonMises.fit(np.exp(1j * angles))
    concentration, direction, _ = stats.vonmises.fit(angles, fscale=1)
    assert_allclose(p.phasor_real + 1j * p.phasor_imag, concentration * np.exp(1j * direction))
    assert_allclose(p.logpdf(1j), stats.vonmises(concentration, direction).logpdf(np.pi / 2))
    with pytest.raises(ef.InputError, match="modulus 1"):
        p.logpdf([1 + 1j])
