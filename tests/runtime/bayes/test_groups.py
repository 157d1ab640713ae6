"""Posteriors of summaries, of groups and of rows with their own fixed parameters; fitted priors."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef

RNG = np.random.default_rng(0)
N, C, W = RNG.integers(1, 60, 40), RNG.uniform(0.5, 3, 40), RNG.uniform(0.1, 2, 40)
HITS, X = RNG.binomial(N, RNG.beta(2, 5, 40)), RNG.gamma(3, 2, 40)
COUNTS, LABELS = RNG.poisson(C * X), RNG.choice(list("abcde"), 40)
BETA, GAMMA = ef.Beta(alpha=2.5, beta=1.5), ef.Gamma(shape=3, scale=0.7)
BY_ROW = {
    "Binomial": (BETA, HITS, "n", N),
    "NegativeBinomial": (BETA, COUNTS, "r", C),
    "PoissonWithExposure": (GAMMA, COUNTS, "exposure", C),
    "Pareto": (GAMMA, X + C, "minimum", C),
    "FixedVarianceNormal": (ef.Normal(mean=1e9, variance=2), X + 1e9, "variance", C),
    "Multinomial": (ef.Dirichlet(alpha=[1, 2, 3]), RNG.multinomial(N, [0.2, 0, 0.8]), "n", N),
}


def assert_same(first, second, rtol=1e-11):
    for name, value in second.parameters.items():
        assert_allclose(first.parameters[name], value, rtol=rtol)


@pytest.mark.parametrize("name", BY_ROW)
def test_rows_with_their_own_parameter_update_as_one_after_another(name):
    (prior, x, key, values), family = BY_ROW[name], ef.FAMILIES[name]
    chained, evidence = prior, 0
    for i in range(8):
        given = {"weights": W[i : i + 1], key: values[i]}
        evidence += ef.log_evidence(chained, family, x[i : i + 1], **given)
        chained = ef.posterior(chained, family, x[i : i + 1], **given)
    given = {"weights": W[:8], key: values[:8]}
    assert_same(ef.posterior(prior, family, x[:8], **given), chained)
    # The chain rounds each posterior, which shows beside a large mean.
    rtol = 1e-6 if x.max() > 1e9 else 1e-11
    assert_allclose(ef.log_evidence(prior, family, x[:8], **given), evidence, rtol=rtol)


def test_evidence_of_huge_trials_keeps_its_digits():
    n, x = [10**14, 3 * 10**14], [3 * 10**13 + 5, 9 * 10**13]
    with mp.workdps(60):
        ways = sum(mp.log(mp.binomial(a, b)) for a, b in zip(n, x, strict=True))
        exact = ways + mp.log(mp.beta(2.5 + sum(x), 1.5 + sum(n) - sum(x)) / mp.beta(2.5, 1.5))
    assert_allclose(ef.log_evidence(BETA, ef.Binomial, x, n=n), float(exact), rtol=1e-11)


def test_a_summary_stands_for_its_rows():
    summary = ef.Binomial.summarize(HITS[:9], n=N[:9]) + ef.Binomial.summarize(HITS[9:], n=N[9:])
    expected = ef.Beta(alpha=2.5 + HITS.sum(), beta=1.5 + (N - HITS).sum())
    assert_same(ef.posterior(BETA, ef.Binomial, summary), expected)
    prior, x = ef.NormalInverseGamma(location=1e9, pseudocount=1, shape=2, scale=3), X + 1e9
    summary = ef.Normal.summarize(x[:9]) + ef.Normal.summarize(x[9:])
    assert_same(ef.posterior(prior, ef.Normal, summary), ef.posterior(prior, ef.Normal, x))
    assert_allclose(*(ef.log_evidence(prior, ef.Normal, data) for data in (summary, x)), 1e-11)
    assert ef.posterior(ef.ConjugatePrior(ef.Normal), ef.Normal, summary).v == 40
    with pytest.raises(TypeError, match="summary for Normal"):
        ef.posterior(GAMMA, ef.Poisson, summary)
    with pytest.raises(TypeError, match="does not keep"):
        ef.log_evidence(GAMMA, ef.Poisson, ef.Poisson.summarize(COUNTS))


def test_groups_by_labels_by_weights_and_by_row():
    member = LABELS[:, None] == np.unique(LABELS)
    priors = ef.Beta(alpha=np.arange(1.0, 6), beta=[[1], [2]])
    expected = ef.Beta(alpha=priors.alpha + HITS @ member, beta=priors.beta + (N - HITS) @ member)
    each = [
        ef.log_evidence(priors[:, j], ef.Binomial, HITS[at], n=N[at])
        for j, at in enumerate(member.T)
    ]
    for given in {"weights": member}, {"groups": LABELS}, {"groups": LABELS, "weights": N**0}:
        assert_same(ef.posterior(priors, ef.Binomial, HITS, n=N, **given), expected)
        assert_allclose(ef.log_evidence(priors, ef.Binomial, HITS, n=N, **given).T, each, 1e-11)
    assert_allclose(ef.posterior(BETA, ef.Binomial, [HITS], n=N).beta, 1.5 + N - HITS)
    padded = ef.posterior(GAMMA, ef.Poisson, [[1, 2], [4, np.nan]], weights=[[1, 1], [1, 0]])
    assert_allclose(padded.shape, [8, 5])
    with pytest.raises(ValueError, match="row 2"):
        ef.posterior(GAMMA, ef.Poisson, [1, 2, -1], groups=[1, 1, 0])
    with pytest.raises(ValueError, match="missing"):
        ef.posterior(GAMMA, ef.Poisson, [1, 2], groups=[1, np.nan])


def test_labels_stay_with_their_rows_through_a_shuffle():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    frame = dd.from_pandas(pd.DataFrame({"x": HITS, "n": N, "label": LABELS}), 3).shuffle("n")
    found = ef.posterior(BETA, ef.Binomial, frame.x, n=frame.n, groups=frame.label)
    assert_same(found, ef.posterior(BETA, ef.Binomial, HITS, n=N, groups=LABELS))


def test_the_fitted_beta_solves_the_likelihood_equations():
    def scores(a, b):
        both = mp.fsum(mp.psi(0, a + b) - mp.psi(0, a + b + n) for n in N)
        pairs = (a, HITS), (b, N - HITS)
        return [both + mp.fsum(mp.psi(0, c + k) - mp.psi(0, c) for k in ks) for c, ks in pairs]

    alpha, beta = map(float, mp.findroot(scores, (2, 5)))
    expected = ef.Beta(alpha=alpha, beta=beta)
    assert_same(ef.fit_prior(ef.Binomial, HITS, n=N), expected, 1e-10)
    assert_same(ef.fit_prior(ef.Binomial, np.tile(HITS, 200), n=np.tile(N, 200)), expected, 1e-10)
    shares = ef.fit_prior(ef.Multinomial, np.column_stack([HITS, N - HITS]))
    assert_allclose(shares.alpha, [alpha, beta], rtol=1e-10)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-12)])
def test_equal_variances_give_the_textbook_random_effects(shift, scale):
    x = np.tile(shift + scale * X, 150)
    prior = ef.fit_prior(ef.FixedVarianceNormal, x, variance=2 * scale**2)
    variance = np.var(x - shift) - 2 * scale**2
    assert_same(prior, ef.Normal(mean=x.mean(), variance=variance), 1e-10)


def test_a_gamma_prior_on_counts_is_the_negative_binomial_fit():
    values, times = np.unique(COUNTS, return_counts=True)
    prior, fit = ef.fit_prior(ef.Poisson, values, weights=times), ef.NegativeBinomial.fit(COUNTS)
    assert_same(prior, ef.Gamma(shape=fit.r, scale=1 / fit.p - 1), 1e-9)


SPREAD = np.eye(2) + 0.3
TRUE = {
    "Bernoulli": BETA,
    "Categorical": ef.Dirichlet(alpha=[1, 2, 0.5]),
    "CenteredLaplace": ef.InverseGamma(shape=3, scale=2e-9),
    "LogNormal": ef.NormalInverseGamma(location=1, pseudocount=0.5, shape=3, scale=2),
    "UnitVarianceMultivariateNormal": ef.MultivariateNormal(mean=[1, 2], covariance=SPREAD),
    "CenteredMultivariateNormal": ef.InverseWishart(df=6, scale=SPREAD),
    "MultivariateNormal": ef.NormalInverseWishart(
        location=[1, 2], pseudocount=0.5, df=6, scale=SPREAD
    ),
}


@pytest.mark.parametrize("name", TRUE)
def test_no_nearby_prior_has_more_evidence(name):
    family, support = ef.FAMILIES[name], TRUE[name].definition.support
    drawn = TRUE[name].sample(30, rng=1)
    parts = support.split(drawn) if hasattr(support, "parts") else (drawn,)
    x = family(**dict(zip(family.definition.parameters, parts, strict=True))).sample(8, rng=2)
    prior = ef.fit_prior(family, x)
    assert_same(ef.fit_prior(family, [family.summarize(x[:, j]) for j in range(30)]), prior, 1e-8)
    greatest = ef.log_evidence(prior, family, x).sum()
    assert greatest > ef.log_evidence(TRUE[name], family, x).sum()
    for key, value in prior.parameters.items():
        for factor in 0.9999, 1.0001:
            near = type(prior)(**prior.parameters | {key: value * factor})
            assert ef.log_evidence(near, family, x).sum() < greatest


def test_rows_of_a_group_may_differ_in_their_trials():
    labels = np.argsort(np.argsort(HITS / N)) // 3
    totals = [np.bincount(labels, column) for column in (HITS, N)]
    expected = ef.fit_prior(ef.Binomial, totals[0], n=totals[1])
    assert_same(ef.fit_prior(ef.Binomial, HITS, n=N, groups=labels), expected, 1e-9)
    assert_allclose(
        ef.log_evidence(expected, ef.Binomial, [totals[0]], n=totals[1]),
        stats.betabinom.logpmf(*totals, expected.alpha, expected.beta),
    )


@pytest.mark.parametrize(
    ("family", "x", "fixed", "message"),
    [
        (ef.Binomial, [3, 6, 9, 4], {"n": [10, 20, 30, 10]}, "no over-dispersion"),
        (ef.Binomial, [0, 0, 0], {"n": 10}, "no over-dispersion"),
        (ef.Binomial, [3], {"n": 10}, "no over-dispersion"),
        (ef.Binomial, [0, 10, 0, 10], {"n": 10}, "edge"),
        (ef.Poisson, [0, 2], {}, "no over-dispersion"),
        (ef.Bernoulli, [0, 1, 1], {}, "too few rows"),
        (ef.FixedVarianceNormal, [0, 1, 0.5], {"variance": [1, 2, 3]}, "no over-dispersion"),
        (ef.Poisson, [], {}, "nothing to fit"),
    ],
)
def test_groups_without_a_best_prior(family, x, fixed, message):
    with pytest.raises(ef.NoMaximumError, match=message):
        ef.fit_prior(family, x, **fixed)
