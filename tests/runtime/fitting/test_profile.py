"""Fixed parameters that are left out, against the textbook likelihoods in mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.fitting.profile.likelihood import Likelihood

RNG = np.random.default_rng(7)
LIFETIMES, HEAVY, NOISE = RNG.weibull(2.5, 40), RNG.pareto(1.5, 40), RNG.normal(size=40)
COUNTS, WEIGHTS = RNG.negative_binomial(2, 0.2, 40), RNG.exponential(size=40)

LOG_DENSITIES = {
    "Weibull": lambda x, scale, shape: (
        mp.log(shape / x) + shape * mp.log(x / scale) - (x / scale) ** shape
    ),
    "Lomax": lambda x, shape, scale: mp.log(shape / scale) - (shape + 1) * mp.log1p(x / scale),
    "NegativeBinomial": lambda x, p, r: (
        mp.loggamma(x + r) - mp.loggamma(r) + r * mp.log(p) + x * mp.log(1 - p)
    ),
    "FixedVarianceNormal": lambda x, mean, variance: (
        -mp.log(variance) / 2 - (x - mean) ** 2 / (2 * variance)
    ),
    "gumbel": lambda x, location, scale: (
        -mp.log(scale) - (x - location) / scale - mp.exp((location - x) / scale)
    ),
    "frechet": lambda x, scale, shape: (
        mp.log(shape / x) + shape * mp.log(scale / x) - (scale / x) ** shape
    ),
    "gompertz": lambda x, shape, rate: mp.log(shape * rate) + rate * x - shape * mp.expm1(rate * x),
    "kumaraswamy": lambda x, b, a: mp.log(a * b) + a * mp.log(x) + (b - 1) * mp.log1p(-(x**a)),
    "burr": lambda x, tail, power, scale: (
        mp.log(tail * power)
        + power * mp.log(x / scale)
        - (tail + 1) * mp.log1p((x / scale) ** power)
    ),
    "student": lambda x, power, location, scale: (
        mp.loggamma(power)
        - mp.loggamma(power - 0.5)
        - mp.log(scale)
        - power * mp.log1p(((x - location) / scale) ** 2)
    ),
    "generalized_gamma": lambda x, shape, rate, power: (
        mp.log(power) + shape * mp.log(rate * x**power) - mp.loggamma(shape) - rate * x**power
    ),
    "sinh_normal": lambda x, centre, spread, bend: (
        mp.log(mp.cosh(bend * x) / mp.sqrt(spread))
        - (mp.sinh(bend * x) / bend - centre) ** 2 / (2 * spread)
    ),
}


def assert_at_maximum(name, member, x, weights=None):
    """Newton's step on the whole likelihood, in the log of every parameter, is below 1e-10."""
    weights = np.ones(len(x)) if weights is None else weights
    with mp.workdps(80):
        rows = [(mp.mpf(float(v)), mp.mpf(float(w))) for v, w in zip(x, weights, strict=True)]
        start = [mp.mpf(float(value)) for value in member.parameters.values()]
        h, axes = mp.mpf(10) ** -25, np.eye(len(start), dtype=int)

        def height(moves):
            point = [value * (1 + h * int(k)) for value, k in zip(start, moves, strict=True)]
            return mp.fsum(w * LOG_DENSITIES[name](v, *point) for v, w in rows)

        level, up, down = height(0 * axes[0]), [*map(height, axes)], [*map(height, -axes)]
        bends = mp.diag([2 * level - a - b for a, b in zip(up, down, strict=True)])
        for i, j in zip(*np.triu_indices(len(start), 1), strict=True):
            bends[i, j] = bends[j, i] = up[i] + up[j] - level - height(axes[i] + axes[j])
        step = mp.cholesky_solve(bends / bends[0, 0], (mp.matrix(up) - mp.matrix(down)) * h / 2)
        step /= bends[0, 0]
    assert max(map(abs, step)) < 1e-10


CASES = {
    "Weibull": ("Weibull", LIFETIMES),
    "Weibull, huge": ("Weibull", 1e200 * LIFETIMES),
    "Weibull, tiny": ("Weibull", 1e-200 * LIFETIMES),
    "Weibull, offset": ("Weibull", 1e6 + LIFETIMES),
    "Weibull, spread": ("Weibull", LIFETIMES**100),
    "Lomax": ("Lomax", HEAVY),
    "Lomax, tiny": ("Lomax", 1e-100 * HEAVY),
    "counts": ("NegativeBinomial", COUNTS),
    "counts, large": ("NegativeBinomial", 10**9 * COUNTS),
    "counts, mostly 0": ("NegativeBinomial", np.where(COUNTS > 15, COUNTS, 0)),
    "normal, offset": ("FixedVarianceNormal", 1e9 + NOISE),
    "normal, tiny": ("FixedVarianceNormal", 1e-120 * NOISE),
    "gumbel": ("gumbel", 5 + NOISE),
    "gumbel, underflow": ("gumbel", 1013 + NOISE),
    "gumbel, overflow": ("gumbel", NOISE - 1e8),
    "frechet": ("frechet", 1e30 / LIFETIMES),
    "gompertz": ("gompertz", 80 * LIFETIMES),
    "kumaraswamy": ("kumaraswamy", LIFETIMES / 3),
    "two unknowns": ("burr", HEAVY ** (1 / 3)),
    "two unknowns, tiny": ("burr", 1e-50 * HEAVY ** (1 / 3)),
    "unbounded unknown": ("student", 1e6 + NOISE * (1 + HEAVY)),
    "no closed dual": ("generalized_gamma", LIFETIMES * (1 + HEAVY) ** 0.1),
    "centred sums": ("sinh_normal", np.arcsinh(1 + 3 * NOISE)),
}


@pytest.mark.parametrize("weights", [None, 1e-200 * WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("case", CASES)
def test_ten_digits(user_family, case, weights):
    name, x = CASES[case]
    family = ef.FAMILIES.get(name) or user_family(name)
    assert_at_maximum(name, family.fit(x, weights=weights), x, weights)


def test_which_parameters_can_be_estimated():
    found = {name: profilable(family.definition) for name, family in ef.FAMILIES.items()}
    assert found["Weibull"] == ("shape",)
    assert found["Binomial"] == found["Pareto"] == found["Gamma"] == ()


@pytest.mark.parametrize(("family", "name"), [(ef.Binomial, "n"), (ef.Pareto, "minimum")])
def test_the_others_must_be_given(family, name):
    with pytest.raises(TypeError, match=f"needs a value for {name}: only a fixed parameter"):
        family.fit([1, 2])


def test_a_misspelt_parameter_is_not_taken_as_left_out():
    with pytest.raises(TypeError, match="shap"):
        ef.Weibull.fit(LIFETIMES, shap=2)


def test_a_summary_needs_every_fixed_parameter():
    with pytest.raises(TypeError, match="shape"):
        ef.Weibull.summarize(LIFETIMES)


def test_many_rows_take_few_passes_and_agree_with_scipy(monkeypatch):
    x, passes, call = np.random.default_rng(0).weibull(1.7, 20_000), [], Likelihood.__call__
    monkeypatch.setattr(
        Likelihood, "__call__", lambda f, *a: passes.append(f.source.shape) or call(f, *a)
    )
    member = ef.Weibull.fit(x)
    assert 1 <= passes.count(x.shape) <= 2
    shape, _, scale = stats.weibull_min.fit(x, floc=0)
    assert_allclose([member.shape, member.scale], [shape, scale], rtol=1e-4)
    z = (x / member.scale) ** member.shape
    assert_allclose([z.mean(), np.mean((z - 1) * np.log(z))], 1, rtol=1e-10)


def test_repeated_counts_fit_as_their_frequency_table():
    x = np.random.default_rng(0).negative_binomial(3, 0.4, 70_000)
    assert_at_maximum("NegativeBinomial", ef.NegativeBinomial.fit(x), *np.unique_counts(x))


def test_barely_overdispersed_counts():
    x = np.arange(25)
    weights = stats.nbinom.pmf(x, 1e4, 1e4 / (1e4 + 3))
    member = ef.NegativeBinomial.fit(x, weights=weights)
    assert_at_maximum("NegativeBinomial", member, x, weights)


@pytest.mark.parametrize("outlier", [1e-200, 1e200])
def test_an_outlier_that_the_sample_misses(outlier):
    x = np.random.default_rng(0).weibull(2, 1500)
    x[1] = outlier
    member = ef.Weibull.fit(x)
    log_z = member.shape * (np.log(x) - np.log(member.scale))
    assert_allclose([np.exp(log_z).mean(), np.mean(np.expm1(log_z) * log_z)], 1, rtol=1e-9)


def test_a_maximum_that_the_sample_lacks():
    x = np.random.default_rng(0).uniform(size=1500)
    x[1::150] = 1000
    member = ef.Lomax.fit(x)
    assert_allclose(np.mean(x / (x + member.scale)), 1 / (member.shape + 1), rtol=1e-10)


def test_a_narrow_peak_above_a_plateau():
    x = np.array([218.474464, 6.21238152, 2.62916749, 1.87407201, 3.38523276]) * 1e6
    weights = np.array([6.7611, 1.49096, 0.553523, 0.611958, 3.28391])
    member = ef.Lomax.fit(x, weights=weights)
    assert_at_maximum("Lomax", member, x, weights)
    assert member.logpdf(x) @ weights > ef.Exponential.fit(x, weights=weights).logpdf(x) @ weights


def lomax_peaks(x):
    """The height per row of each local peak of the profile, on a dense grid of log scales."""
    logs = np.arange(-30, 30, 0.02)
    means = np.array([np.log1p(x / scale).mean() for scale in np.exp(logs)])
    heights = -means - np.log(means) - logs - 1
    return heights[1:-1][heights[1:-1] > np.maximum(heights[:-2], heights[2:]) + 1e-12]


@pytest.mark.parametrize("unit", [1, 1e-200, 1e100])
@pytest.mark.parametrize(("rows", "zeros"), [(40, 1), (500, 5), (500, 100), (3000, 300)])
def test_a_peak_beside_an_unbounded_end(rows, zeros, unit):
    x = np.random.default_rng(0).pareto(2.5, rows)
    x[:zeros] = 0
    member = ef.Lomax.fit(unit * x)
    assert_allclose(member.logpdf(unit * x).mean() + np.log(unit), lomax_peaks(x), atol=1e-4)
    assert_allclose(np.mean(x / (x + member.scale / unit)), 1 / (member.shape + 1), rtol=1e-9)


def test_an_unbounded_end_with_no_peak_beside_it():
    with pytest.raises(NoMaximumError, match="as scale tends to 0"):
        ef.Lomax.fit([0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize("period", [5, 6, 7, 8])
def test_the_higher_of_two_peaks_whatever_the_order_of_the_rows(period):
    x = np.random.default_rng(0).pareto(1.5, 3000)
    x[::period] *= 1e-6
    peaks = lomax_peaks(x)
    assert len(peaks) == 2
    assert_allclose(ef.Lomax.fit(x).logpdf(x).mean(), peaks.max(), atol=1e-4)


def test_a_location_goes_to_the_largest_cluster(user_family):
    x = np.repeat([990.0, 1000, 1013, 1040], [70, 80, 130, 60]) + np.resize(NOISE, 340) / 5
    assert abs(user_family("student").fit(x, scale=0.2).location - 1013) < 0.2


def test_a_local_peak_in_two_unknowns_below_a_limit(user_family):
    """Each cluster makes a narrow peak, but a normal distribution fits the three better."""
    x = np.repeat([-20.0, 0, 21], [130, 100, 110]) + np.resize(NOISE, 340)
    with pytest.raises(NoMaximumError, match="as scale tends to inf"):
        user_family("student").fit(x)


def test_columns_are_fitted_separately(user_family):
    x = np.stack([HEAVY ** (1 / 3), 1e9 * HEAVY ** (1 / 5)], axis=1)
    for family, given in [(ef.Weibull, {}), (user_family("burr"), {"power": np.array([3, 5])})]:
        both = family.fit(x, weights=WEIGHTS, **given)
        for i in range(2):
            one = family.fit(x[:, i], weights=WEIGHTS, **{name: v[i] for name, v in given.items()})
            assert_allclose([*both[i].parameters.values()], [*one.parameters.values()], rtol=1e-10)


def test_vector_data(user_family):
    x = 100 + NOISE.reshape(10, 4)
    member = user_family("round").fit(x)
    assert_allclose(member.variance, x.var(axis=0).mean(), rtol=1e-10)


def test_a_maximum_on_a_closed_bound(user_family):
    member = user_family("tilted").fit(HEAVY)
    assert member.excess == 0
    assert_allclose(member.rate, 1 / HEAVY.mean(), rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "x", "message"),
    [
        (ef.NegativeBinomial, [3, 4, 4, 5, 6], "no finite maximum: .* as r tends to inf"),
        (ef.NegativeBinomial, [0, 2], "no finite maximum: .* as r tends to inf"),
        (ef.NegativeBinomial, [0, 0, 0], "it is level"),
        (ef.Weibull, np.full(5000, 3.0), "no finite maximum: .* as shape tends to inf"),
        (ef.FixedVarianceNormal, [2.5], "no finite maximum: .* as variance tends to 0"),
        (ef.Lomax, np.linspace(1, 2, 1100), "no finite maximum: .* as scale tends to inf"),
        (ef.Lomax, np.stack([HEAVY, LIFETIMES], axis=1), "in column 1 has no finite maximum"),
        (ef.Weibull, [], "nothing to fit"),
    ],
)
def test_no_maximum(family, x, message):
    with pytest.raises(NoMaximumError, match=message):
        family.fit(x)


def test_no_maximum_over_two_unknowns(user_family):
    with pytest.raises(NoMaximumError, match="as scale tends to inf"):
        user_family("burr").fit(np.linspace(0.01, 1, 30))


def test_faulty_rows_are_named_unless_they_weigh_nothing():
    x = np.ones((3000, 2))
    x[2001, 1] = -1
    with pytest.raises(ValueError, match="row 2001, column 1 is -1"):
        ef.Weibull.fit(x)
    kept = ef.Weibull.fit([*LIFETIMES, np.nan], weights=[*WEIGHTS, 0])
    assert kept == ef.Weibull.fit(LIFETIMES, weights=WEIGHTS)
    with pytest.raises(ValueError, match="along axis 0"):
        ef.Weibull.fit(2.0)


@pytest.mark.parametrize("mean", [0, 1500, 1e6])
def test_two_points_stand_for_each_block_of_a_quadratic_likelihood(mean):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(mean, 1, 40_000), rng.uniform(0, 2, 40_000)
    expected = np.cov(x, aweights=weights, bias=True)
    assert ef.FixedVarianceNormal.fit(x, weights=weights).variance == pytest.approx(expected, 1e-10)
