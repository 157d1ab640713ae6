"""Families outside the catalog, each from a card with the required keys alone."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import expfam as ef
from support.counterparts import log_density, mapped

CARDS = sorted(Path(__file__).with_name("examples").glob("*.yaml"))
REQUIRED = {"name", "support", "parameters", "natural", "t", "F", "k"}


def kumaraswamy(b, a):
    law = mapped(
        stats.beta(1, b), lambda x: x**a, lambda x: np.log(a * x ** (a - 1)), lambda y: y ** (1 / a)
    )
    first, second = (b * special.beta(1 + power / a, b) for power in (1, 2))
    harmonic = special.digamma(b + 1) + np.euler_gamma
    law.stats = lambda: (first, second - first**2)
    law.entropy = lambda: 1 - 1 / b + (1 - 1 / a) * harmonic - np.log(a * b)
    return law


def logistic_beta(a, b):
    law = mapped(stats.betaprime(a, b), np.exp, lambda x: x, np.log)
    logs = special.digamma([a, b, a + b])
    law.stats = lambda: (logs[0] - logs[1], special.polygamma(1, [a, b]).sum())
    law.entropy = lambda: special.betaln(a, b) - np.dot([a, b, -a - b], logs)
    return law


def zipf(exponent):
    law = stats.zipf(exponent)
    # SciPy stops its own sum early; the terms beyond these add up to less than 1e-20.
    law.entropy = lambda: special.entr(law.pmf(np.arange(1, 10**5))).sum()
    return law


def tabulated(x, weights):
    return stats.rv_discrete(values=(x, weights / weights.sum()))()


def spin(field, anisotropy):
    x = np.arange(-1, 2)
    return tabulated(x, np.exp(field * x + anisotropy * x**2))


def zero_truncated_binomial(p, n):
    x = np.arange(1, n + 1)
    return tabulated(x, stats.binom(n, p).pmf(x))


def hurdle(w, lam):
    x = np.arange(60)
    return tabulated(x, np.where(x, (1 - w) * stats.poisson(lam).pmf(x) / -np.expm1(-lam), w))


def truncated(lower, upper, mu, sigma):
    return stats.truncnorm((lower - mu) / sigma, (upper - mu) / sigma, mu, sigma)


# By card: the outside distribution, the free parameters and the fixed ones.
UNIVARIATE = {
    "burr": (lambda tail, power: stats.burr12(power, tail), {"tail": 2.5}, {"power": 3.0}),
    "capped_exponential": (lambda rate: stats.weibull_max(1, 1, 1 / rate), {"rate": 1.7}, {}),
    "discrete_laplace": (lambda decay: stats.dlaplace(decay), {"decay": 0.6}, {}),
    "frechet": (lambda scale, shape: stats.invweibull(shape, 0, scale), {"scale": 2}, {"shape": 5}),
    "gamma_by_moments": (
        lambda mean, deviation: stats.gamma((mean / deviation) ** 2, 0, deviation**2 / mean),
        {"mean": 3.0, "deviation": 1.4},
        {},
    ),
    "generalized_gamma": (
        lambda shape, scale, power: stats.gengamma(shape / power, power, 0, scale),
        {"shape": 2.5, "scale": 1.3},
        {"power": 1.7},
    ),
    "fixed_order_inverse_gaussian": (
        lambda a, b, order: stats.geninvgauss(order, np.sqrt(a * b), 0, np.sqrt(b / a)),
        {"a": 1.5, "b": 4.0},
        {"order": 0.7},
    ),
    "gompertz": (
        lambda shape, rate: stats.gompertz(shape, 0, 1 / rate),
        {"shape": 0.4},
        {"rate": 1.3},
    ),
    "gumbel": (
        lambda location, scale: stats.gumbel_r(location, scale),
        {"location": -3.0},
        {"scale": 2.5},
    ),
    "hurdle": (hurdle, {"w": 0.35, "lam": 2.5}, {}),
    "kumaraswamy": (kumaraswamy, {"b": 3.5}, {"a": 2.2}),
    "logistic_beta": (logistic_beta, {"a": 1.8, "b": 3.1}, {}),
    "power": (
        lambda shape, maximum: stats.powerlaw(shape, 0, maximum),
        {"shape": 0.7},
        {"maximum": 4.0},
    ),
    "spin": (spin, {"field": 0.6, "anisotropy": -0.4}, {}),
    "truncated_exponential": (
        lambda rate, limit: stats.truncexpon(rate * limit, 0, 1 / rate),
        {"rate": 1.2},
        {"limit": 3.0},
    ),
    "unit_normal": (lambda mu, sigma: truncated(0, 1, mu, sigma), {"mu": 0.9, "sigma": 0.2}, {}),
    "zero_truncated_binomial": (zero_truncated_binomial, {"p": 0.3}, {"n": 7}),
    "zipf": (zipf, {"exponent": 6.5}, {}),
}
LEVELS = np.array([0.01, 0.3, 0.62, 0.99, 0.9995])
univariate = pytest.mark.parametrize("stem", UNIVARIATE)


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    """A function from a card's stem to its class, generated once, away from the checkout."""
    folder, modules = tmp_path_factory.mktemp("cards"), {}
    command = [sys.executable, "-m", "expfam_generator", "generate", *CARDS, "-o", folder]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    with pytest.MonkeyPatch.context() as patch:
        for card in CARDS:
            assert (folder / f"{card.stem}.tex").stat().st_size > 0
            spec = importlib.util.spec_from_file_location(card.stem, folder / f"{card.stem}.py")
            modules[card.stem] = importlib.util.module_from_spec(spec)
            patch.setitem(sys.modules, card.stem, modules[card.stem])
            spec.loader.exec_module(modules[card.stem])
        yield lambda stem: getattr(modules[stem], stem.title().replace("_", ""))


def both(generate, stem, factor=1):
    """Our member and the outside one, with the free parameters multiplied by the factor."""
    outside, free, fixed = UNIVARIATE[stem]
    parameters = {key: value * factor for key, value in free.items()} | fixed
    return generate(stem)(**parameters), outside(**parameters)


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.stem)
def test_the_card_is_minimal_and_new(card):
    keys = yaml.load(card.read_text(encoding="utf-8"), yaml.BaseLoader)
    assert set(keys) - {"fixed"} == REQUIRED
    assert keys["name"] not in ef.FAMILIES
    assert card.stem in {*UNIVARIATE, "clock", "independent_counts", "normal_tail"}


@univariate
def test_density_and_distribution_functions(generate, stem):
    p, outside = both(generate, stem)
    x = outside.ppf(LEVELS)
    assert_allclose(p.logpdf(x), log_density(outside, x), rtol=1e-10)
    assert_allclose(p.cdf(x), outside.cdf(x), rtol=1e-8)
    assert_allclose(p.sf(x), outside.sf(x), rtol=1e-7)
    assert_allclose(p.ppf(LEVELS), x, rtol=1e-7)
    assert_allclose(p.to_scipy().cdf(x), outside.cdf(x), rtol=1e-8)


@univariate
def test_moments_and_entropy(generate, stem):
    p, outside = both(generate, stem)
    assert_allclose([p.mean, p.variance], outside.stats(), rtol=1e-8, atol=1e-12)
    assert p.entropy() == pytest.approx(outside.entropy(), rel=1e-8)


@univariate
def test_the_numerical_sampler(generate, stem):
    p, outside = both(generate, stem)
    x = p.sample(20_000, rng=0)
    for point in outside.ppf(LEVELS):
        assert stats.binomtest(np.sum(x <= point), len(x), outside.cdf(point)).pvalue > 1e-4


@univariate
def test_kl_is_the_mean_log_ratio(generate, stem):
    (p, first), (q, second) = both(generate, stem), both(generate, stem, 1.3)
    if hasattr(first, "pmf"):
        low, high = np.clip(first.support(), -500, 500)
        x = np.arange(low, high + 1)
        expected = first.pmf(x) @ (first.logpmf(x) - second.logpmf(x))
    else:
        expected, _ = integrate.quad(
            lambda x: np.exp(first.logpdf(x)) * (first.logpdf(x) - second.logpdf(x)),
            *first.ppf(np.array([1e-11, 1 - 1e-11])),
            points=first.ppf(LEVELS),
        )
    assert ef.kl(p, q) == pytest.approx(expected, rel=1e-7)


@univariate
def test_the_estimate_maximises_the_outside_likelihood(generate, stem):
    outside, free, fixed = UNIVARIATE[stem]
    x = outside(**free, **fixed).ppf(LEVELS[[0, 1, 1, 2, 2, 3]])
    estimate = generate(stem).fit(x, **fixed)
    best = {key: getattr(estimate, key) for key in free}

    def likelihood(**changes):
        return log_density(outside(**best | changes, **fixed), x).sum()

    for key, value in best.items():
        below, above = (likelihood(**{key: value * factor}) for factor in (1 - 1e-6, 1 + 1e-6))
        assert max(below, above) < likelihood()


def test_a_vector_of_independent_counts(generate):
    family, rates = generate("independent_counts"), np.array([0.5, 3.0, 40.0])
    p, outside = family(rates=rates), stats.poisson(rates)
    x = outside.rvs((50, 3), random_state=0)
    assert_allclose(p.logpmf(x), outside.logpmf(x).sum(axis=1), rtol=1e-12)
    assert p.logpmf([1, 2.5, 3]) == -np.inf
    assert_allclose(p.mean, rates)
    assert_allclose(p.covariance, np.diag(rates))
    assert_allclose(family.fit(x).rates, x.mean(axis=0))
    assert ef.kl(p, family(rates=2 * rates)) == pytest.approx(rates.sum() * (1 - np.log(2)))


def test_normal_probabilities_keep_their_digits_far_out(generate):
    tail, unit = generate("normal_tail")(mu=-128, a=5, s=1), generate("unit_normal")
    assert_allclose(tail.logpdf(5.01), truncated(5, np.inf, -128, 1).logpdf(5.01), rtol=1e-10)
    for mu, x in (-1, 1e-4), (2, 1 - 1e-4):
        expected = truncated(0, 1, mu, 0.01).logpdf(x)
        assert_allclose(unit(mu=mu, sigma=0.01).logpdf(x), expected, rtol=1e-10)


def test_a_location_that_magnifies_the_rounding_of_the_sums(generate):
    x = [5.01, 5.005]
    with mp.workdps(40):
        mean = mp.fsum(x) / 2
        exact = mp.findroot(lambda mu: mu + mp.npdf(5 - mu) / mp.ncdf(mu - 5) - mean, -128)
    assert_allclose(generate("normal_tail").fit(x, a=5, s=1).mu, float(exact), rtol=1e-11)


def test_a_root_that_the_straight_way_misses(generate):
    x = np.array([0.9, 0.8, 0.85, 0.95])
    found = generate("unit_normal").fit(x)
    assert_allclose(truncated(0, 1, found.mu, found.sigma).stats(), (x.mean(), x.var()), rtol=1e-9)


@pytest.mark.parametrize("hours", [[23, 1], [23.9, 0.1], [22, 1], [23, 2], [11, 13]])
def test_an_angle_in_any_unit_and_any_turn(generate, hours):
    found = generate("clock").fit(hours)
    kappa, angle, _ = stats.vonmises.fit(np.multiply(hours, np.pi / 12), fscale=1)
    assert 0 <= found.peak < 24
    assert_allclose(np.exp(1j * found.peak * np.pi / 12), np.exp(1j * angle), rtol=1e-12)
    assert_allclose(found.kappa, kappa, rtol=1e-9)
