"""Standard errors after a fit that estimated fixed parameters."""

import copy
import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import expfam as ef
from expfam_runtime.fitting.profile import profilable

TRUTHS = {
    "Weibull": ef.Weibull(scale=3, shape=1.7),
    "Lomax": ef.Lomax(shape=1.5, scale=40),
    "NegativeBinomial": ef.NegativeBinomial(p=0.3, r=2.5),
    "FixedVarianceNormal": ef.FixedVarianceNormal(mean=5, variance=2),
}
# These have no textbook matrix here, so only their intervals are checked.
OTHERS = {
    "Laplace": ef.Laplace(location=1, scale=2),
    "NegativeMultinomial": ef.NegativeMultinomial(p=[0.2, 0.3], r=3),
}


def weibull(scale, shape):
    rest = 1 - np.euler_gamma
    cross = -rest / scale
    return [[(shape / scale) ** 2, cross], [cross, (rest**2 + np.pi**2 / 6) / shape**2]]


def lomax(shape, scale):
    cross = -1 / (scale * (shape + 1))
    return [[shape**-2, cross], [cross, shape / (scale**2 * (shape + 2))]]


def negative_binomial(p, r):
    x = np.arange(int(50 / p + 50 * r))
    bend = stats.nbinom.pmf(x, r, p) @ (special.polygamma(1, r) - special.polygamma(1, r + x))
    return [[r / (p * p * (1 - p)), -1 / p], [-1 / p, bend]]


INFORMATION = {
    "Weibull": weibull,
    "Lomax": lomax,
    "NegativeBinomial": negative_binomial,
    "FixedVarianceNormal": lambda mean, variance: np.diag([1 / variance, 0.5 / variance**2]),
}


def fitted(name, shape=300):
    return type(TRUTHS[name]).fit(TRUTHS[name].sample(shape, rng=0))


def test_every_family_with_such_a_parameter_is_tested():
    found = {k for k, family in ef.FAMILIES.items() if profilable(family.definition)}
    assert found == {*TRUTHS, *OTHERS, "PoissonWithExposure"}


def test_a_rate_and_an_exposure_cannot_both_be_estimated():
    with pytest.raises(ef.NoMaximumError):
        ef.PoissonWithExposure.fit([1, 4, 2, 0, 3])


@pytest.mark.parametrize("name", TRUTHS)
def test_the_information_is_the_textbooks(name):
    member = fitted(name)
    expected = INFORMATION[name](**member.parameters)
    bound, errors = np.linalg.inv(expected) / 300, member.standard_errors(300)
    assert_allclose(member.fisher_information(), expected, 1e-9, 1e-11)
    assert_allclose(ef.cramer_rao_bound(member, 300), bound, 1e-8, 1e-12)
    assert list(errors) == list(member.parameters)
    assert_allclose([*errors.values()], np.sqrt(np.diag(bound)), 1e-9)


def test_counts_over_a_wide_range():
    member = ef.NegativeBinomial.fit(np.random.default_rng(0).negative_binomial(0.7, 1e-3, 99))
    assert_allclose(member.fisher_information(), negative_binomial(**member.parameters), 1e-4)
    # With p near 0 and a large r, the counts are a gamma variable of shape r.
    member = ef.NegativeBinomial.fit(np.random.default_rng(0).negative_binomial(900, 1e-9, 99))
    expected = (special.polygamma(1, member.r) - 1 / member.r) ** -0.5
    assert_allclose(member.standard_errors(1)["r"], expected, 1e-4)


def test_counts_that_are_nearly_poisson():
    x = np.arange(25)
    member = ef.NegativeBinomial.fit(x, weights=stats.nbinom.pmf(x, 1e4, 1e4 / (1e4 + 3)))
    with mp.workdps(50):
        p, r = mp.mpf(float(member.p)), mp.mpf(float(member.r))
        masses = [mp.binomial(k + r - 1, k) * p**r * (1 - p) ** k for k in range(70)]
        bend = mp.fsum(m * (mp.psi(1, r) - mp.psi(1, r + k)) for k, m in enumerate(masses))
        expected = float((bend - (1 - p) / r) ** -0.5)
    assert_allclose(member.standard_errors(1)["r"], expected, 1e-9)


def assert_covers(member, truth, n):
    """Of 200 intervals, 190 should cover, with a standard deviation of 3.1."""
    for key, error in member.standard_errors(n).items():
        covered = abs(member.parameters[key] - truth.parameters[key]) < 1.96 * error
        assert 181 <= covered.sum() <= 198, key


@pytest.mark.parametrize("name", TRUTHS)
def test_intervals_cover(name):
    assert_covers(fitted(name, (600, 200)), TRUTHS[name], 600)


@pytest.mark.parametrize("name", OTHERS)
def test_errors_match_the_spread_of_estimates(name):
    truth = OTHERS[name]
    fits = [type(truth).fit(truth.sample(800, rng=seed)) for seed in range(40)]
    for key, error in fits[0].standard_errors(800).items():
        spread = np.std([fit.parameters[key] for fit in fits], axis=0)
        assert_allclose(error, spread, 0.4)  # The spread of 40 values is itself 11% uncertain.


def test_several_estimated_parameters(user_family):
    """Against the Hessian of SciPy's Burr density, averaged over its quantiles."""
    x = stats.burr12(3, 1.5, scale=2).rvs(400, random_state=0)
    member = user_family("burr").fit(x)
    at = np.array([*member.parameters.values()])
    u, weights = special.roots_legendre(2000)
    points = stats.burr12(at[1], at[0], scale=at[2]).ppf((u + 1) / 2)

    def height(move):
        tail, power, scale = at + 1e-4 * move
        return stats.burr12.logpdf(points, power, tail, scale=scale) @ weights / 2

    bends = [
        [height(a - b) + height(b - a) - height(a + b) - height(-a - b) for a in np.eye(3)]
        for b in np.eye(3)
    ]
    assert_allclose(member.fisher_information(), np.array(bends) / 4e-8, 1e-4)
    assert list(user_family("burr").fit(x, power=3).standard_errors(400)) == ["tail", "scale"]


def test_vector_data(user_family):
    member = user_family("round").fit(np.random.default_rng(0).normal(5, 2, (50, 3)))
    errors = member.standard_errors(50)
    assert_allclose(errors["mean"], np.sqrt(member.variance / 50), 0.02)
    assert_allclose(errors["variance"], member.variance * np.sqrt(2 / 150), 0.02)


def test_a_given_value_stays_known():
    member = ef.Lomax.fit(TRUTHS["Lomax"].sample(100, rng=0), scale=40)
    assert member.standard_errors(100) == pytest.approx({"shape": member.shape / 10})


@pytest.mark.parametrize("name", TRUTHS)
def test_what_was_estimated_is_remembered(name, tmp_path):
    both = fitted(name, (300, 2))
    expected = {key: error[1] for key, error in both.standard_errors(300).items()}
    ef.save(both, tmp_path / "member")
    ef.save(ef.Mixture([both[0], both[1]]), tmp_path / "mixture")
    loaded = ef.load(tmp_path / "member"), ef.load(tmp_path / "mixture").components
    for other in (copy.copy(both), copy.deepcopy(both), pickle.loads(pickle.dumps(both)), *loaded):
        assert other[1].standard_errors(300) == expected
    x = TRUTHS[name].sample((300, 2), rng=0)[:, 1]
    component = ef.fit_mixture(type(both), x, 1).mixture.components[0]
    assert component.standard_errors(300) == pytest.approx(expected, 1e-4)


def test_a_file_cannot_list_other_names(tmp_path):
    ef.save(fitted("Lomax"), path := tmp_path / "member")
    path.write_text(path.read_text().replace('["scale"]', '["shape"]'))
    with pytest.raises(ef.InputError, match="estimated must list"):
        ef.load(path)
