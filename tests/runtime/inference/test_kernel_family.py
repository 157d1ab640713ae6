"""The kernel family, against quadrature, the true density and SciPy's kernel estimate."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import expfam as ef


def two_modes(rng, n):
    return np.where(rng.random(n) < 0.3, rng.normal(-3, 0.3, n), rng.normal(1, 1, n))


@pytest.mark.parametrize(
    "draw",
    [two_modes, lambda rng, n: rng.standard_t(2, n), lambda rng, n: rng.lognormal(0, 1, n)],
)
def test_held_out_rows_are_likelier_than_under_scipys_estimate(draw):
    x, held_out = np.split(draw(np.random.default_rng(0), 2300), [300])
    ours = ef.KernelFamily.fit(x).logpdf(held_out).mean()
    assert ours > stats.gaussian_kde(x).logpdf(held_out).mean()


def test_it_is_a_distribution():
    rng = np.random.default_rng(1)
    p = ef.KernelFamily.fit(two_modes(rng, 200), lower=-4.5, upper=6)
    below = [integrate.quad(p.pdf, -4.5, end, epsabs=1e-12)[0] for end in (-1, 6)]
    np.testing.assert_allclose(below, [p.cdf(-1), 1], rtol=1e-9)
    assert p.mean == pytest.approx(integrate.quad(lambda x: x * p.pdf(x), -4.5, 6)[0], abs=1e-8)
    assert stats.kstest(p.sample(2000, rng), p.cdf).pvalue > 0.01
    np.testing.assert_array_equal(p.logpdf([-5, np.inf, np.nan]), [-np.inf, -np.inf, np.nan])
    assert pickle.loads(pickle.dumps(p)).logpdf(0.5) == p.logpdf(0.5)


def test_it_tends_to_the_truth_up_to_a_bound():
    x = np.random.default_rng(2).exponential(size=50_000)
    points = np.array([0, 0.1, 1, 3])
    np.testing.assert_allclose(ef.KernelFamily.fit(x, lower=0).logpdf(points), -points, atol=0.06)


def test_the_fit_is_stationary():
    x = two_modes(np.random.default_rng(3), 100)
    p = ef.KernelFamily.fit(x, bandwidth=0.2, penalty=0.5)

    def kernels(z):
        return np.exp(-((np.subtract.outer(z, p.centres) / 0.2) ** 2) / 2)

    grid = np.linspace(-40, 40, 8001)
    seen, everywhere = (kernels(np.arcsinh((v - p.location) / p.scale)) for v in (x, grid))
    slope = seen.sum(axis=0) - 100 * 0.01 * p.pdf(grid) @ everywhere
    np.testing.assert_allclose(slope, 0.5 * kernels(p.centres) @ p.theta, atol=1e-4)


def test_units_and_weights_change_nothing():
    x = np.round(8 * two_modes(np.random.default_rng(4), 150))
    values, counts = np.unique(x, return_counts=True)
    moved = ef.KernelFamily.fit(2.0**30 + values / 8, weights=counts)
    expected = ef.KernelFamily.fit(x).logpdf(values) + np.log(8)
    np.testing.assert_allclose(moved.logpdf(2.0**30 + values / 8), expected, atol=1e-8)


@pytest.mark.parametrize("x", [[0, 1], [0] * 50 + [1, 5], [1, 2, 3, 4, 1e12]])
def test_awkward_samples_give_a_density(x):
    p = ef.KernelFamily.fit(x)
    assert np.isfinite(p.logpdf([*x, -1e200])).all()
    assert p.cdf(p.ppf(0.4)) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 1], {}, "two different values"),
        ([1, np.nan], {}, "row 1 is nan"),
        ([1, -2], {"lower": 0}, "row 1 is -2"),
        ([[1, 2], [3, 4]], {}, "a list of numbers"),
        ([1, 2], {"weights": [1, -1]}, "not negative"),
        ([1, 2], {"penalty": 0}, "penalty must be a positive"),
        ([1, 2], {"bandwidth": 1e-9}, "bandwidth must be"),
        ([1, 2], {"lower": 3, "upper": 0}, "lower must be below"),
    ],
)
def test_bad_input_is_refused(x, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.KernelFamily.fit(x, **options)
