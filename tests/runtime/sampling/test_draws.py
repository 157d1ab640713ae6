"""Goodness of fit of the draws, most of all where NumPy's own methods fail."""

import numpy as np
import pytest
from scipy import special, stats

from expfam_runtime.sampling import OWN_DRAWS, Draws

N = 20_000
# The seeds are fixed, and a right sampler would fail one check in ten thousand.
LEVEL = 1e-4


def draws(*batch):
    return Draws(np.random.default_rng(0), (N, *batch))


def fits(sample, cdf):
    return stats.kstest(sample, cdf).pvalue > LEVEL


def fits_counts(sample, law):
    """Spread each count over its step of the distribution function, which makes it uniform."""
    low, high = law.cdf(sample - 1), law.cdf(sample)
    return fits(low + (high - low) * np.random.default_rng(1).random(len(sample)), "uniform")


def test_numpys_methods_give_numpys_stream():
    expected = np.random.default_rng(0).normal([1, 2], 3, (N, 2))
    np.testing.assert_array_equal(draws().entries(2).normal([1, 2], 3), expected)
    assert all(callable(getattr(draws(), name)) for name in OWN_DRAWS)


@pytest.mark.parametrize("rate", [2e9, 1e16, 1e25])
def test_events_at_huge_rates(rate):
    sample = draws(2).poisson(np.array([3.0, rate]))
    assert sample.dtype == (np.int64 if rate < 1e18 else np.float64)
    assert fits_counts(sample[:, 0], stats.poisson(3))
    assert fits((sample[:, 1] - rate) / np.sqrt(rate), "norm")


def test_huge_numbers_of_trials():
    n, p = np.array([10, 1e17, 1e17, 2.0**55, 1e17]), np.array([0.3, 0.3, 4e-17, 1 - 2.0**-53, 1])
    sample = draws(5).binomial(n, p)
    assert fits_counts(sample[:, 0], stats.binom(10, 0.3))
    assert fits((sample[:, 1] - 3e16) / np.sqrt(2.1e16), "norm")
    assert fits_counts(sample[:, 2], stats.poisson(4))
    assert fits_counts(2**55 - sample[:, 3], stats.poisson(4))
    assert np.all(sample[:, 4] == 10**17)


def test_waiting_times_beyond_int64():
    assert fits(draws().geometric(1e-25) * 1e-25, "expon")
    assert fits(draws().negative_binomial(2.5, 1e-25) * 1e-25, stats.gamma(2.5).cdf)


def test_a_power_law_keeps_its_tail():
    sample = draws().zipf(1.05)
    for k in (1, 10, 1e25):
        share = special.zeta(1.05, k + 1) / special.zeta(1.05)
        assert stats.binomtest(int(np.sum(sample > k)), N, share).pvalue > LEVEL


def test_sizes_may_be_floats():
    assert fits_counts(draws().hypergeometric(7.0, 5.0, 4.0), stats.hypergeom(12, 7, 4))


@pytest.mark.parametrize("n", [30.0, 1e18])
def test_counts_in_cells(n):
    rare = 3 / n
    sample = draws().counts(n, np.array([0, 0.5, 0.5 - rare, rare, 0]))
    assert np.all(sample.sum(axis=1) == int(n))
    assert not sample[:, [0, 4]].any()
    assert fits_counts(sample[:, 3], stats.binom(30, 0.1) if n == 30 else stats.poisson(3))


@pytest.mark.parametrize("shape", [1e-6, 0.05, 3.0])
def test_log_gamma(shape):
    def cdf(y):
        head = np.exp(shape * y - special.gammaln(shape + 1))
        return np.where(y < -40, head, special.gammainc(shape, np.exp(y)))

    assert fits(draws().log_gamma(shape), cdf)


def test_a_large_scale_saves_a_tiny_gamma_from_underflow():
    share = np.exp(1e-3 * -600 * np.log(10) - special.gammaln(1.001))
    small = int(np.sum(draws().gamma(1e-3, 1e300) < 1e-300))
    assert stats.binomtest(small, N, share).pvalue > LEVEL


@pytest.mark.parametrize(("mean", "scale"), [(1.0, 2.0), (1.0, 1e-18), (1e200, 1e200)])
def test_first_passage(mean, scale):
    assert fits(draws().wald(mean, scale), stats.invgauss(mean / scale, scale=scale).cdf)


@pytest.mark.parametrize("alpha", [[3e-4, 3e-4, 1e-4], [0.02, 0.01, 0.03], [2.0, 0.5, 4.0]])
@pytest.mark.parametrize("batched", [False, True])
def test_proportions(alpha, batched):
    sample = draws(1).proportions(np.array([alpha] if batched else alpha))[:, 0]
    np.testing.assert_allclose(sample.sum(axis=1), 1, rtol=1e-14)
    for i, a in enumerate(alpha):
        for x in (1e-200, 1e-30, 0.3):
            share = special.betainc(a, sum(alpha) - a, x)
            assert stats.binomtest(int(np.sum(sample[:, i] < x)), N, share).pvalue > LEVEL


@pytest.mark.parametrize("d", [2, 3, 8])
@pytest.mark.parametrize("concentration", [0.0, 2.0, 1e20])
def test_directions(d, concentration):
    mean = np.arange(d) - 0.5
    mean /= np.linalg.norm(mean)
    sample = draws().direction(mean, concentration)
    np.testing.assert_allclose(np.linalg.norm(sample, axis=1), 1, rtol=1e-14)
    if concentration > 10:
        assert fits(np.sum((sample - mean) ** 2, axis=1) * concentration, stats.chi2(d - 1).cdf)
    else:
        angle = np.linspace(0, np.pi, 20001)
        mass = np.cumsum(np.exp(concentration * np.cos(angle)) * np.sin(angle) ** (d - 2))
        assert fits(np.arccos(sample @ mean), lambda a: np.interp(a, angle, mass / mass[-1]))
    across = sample - np.outer(sample @ mean, mean)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    expected = (np.eye(d) - np.outer(mean, mean)) / (d - 1)
    np.testing.assert_allclose(across.T @ across / N, expected, atol=0.02)
    np.testing.assert_allclose(across.mean(axis=0), 0, atol=0.03)


def test_directions_on_a_line():
    sample = draws().direction(np.array([-1.0]), 0.4)
    assert stats.binomtest(int(np.sum(sample == -1)), N, special.expit(0.8)).pvalue > LEVEL


@pytest.mark.parametrize("df", [2.001, 7.5])
def test_gram_matrices(df):
    scale, v = np.array([[2.0, 1, 0], [1, 3, -1], [0, -1, 1]]), np.array([1.0, -2, 0.5])
    sample = draws().gram(df, scale)
    assert fits(sample @ v @ v / (v @ scale @ v), stats.chi2(df).cdf)
    np.testing.assert_array_equal(sample, sample.swapaxes(1, 2))
    assert np.isfinite(np.linalg.cholesky(sample)).all()
