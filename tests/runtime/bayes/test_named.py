"""Named conjugate pairs, against quadrature, textbook updates and SciPy's compound laws."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import expfam as ef
from support.catalog import Example, families, is_univariate

PRIORS = {
    "Beta": lambda d: ef.Beta(alpha=2.5, beta=1.5),
    "Gamma": lambda d: ef.Gamma(shape=3.0, scale=0.7),
    "InverseGamma": lambda d: ef.InverseGamma(shape=3.0, scale=2.0),
    "Normal": lambda d: ef.Normal(mean=0.3, variance=2.0),
    "Dirichlet": lambda d: ef.Dirichlet(alpha=np.arange(d) + 1.5),
    "MultivariateNormal": lambda d: ef.MultivariateNormal(mean=np.arange(d), covariance=matrix(d)),
    "InverseWishart": lambda d: ef.InverseWishart(df=d + 5.5, scale=matrix(d)),
    "NormalInverseGamma": lambda d: ef.NormalInverseGamma(
        location=0.3, pseudocount=2.0, shape=3.0, scale=1.5
    ),
    "NormalWishart": lambda d: ef.NormalWishart(
        location=np.arange(d), pseudocount=2.0, df=d + 5.5, scale=matrix(d)
    ),
    "NormalInverseWishart": lambda d: ef.NormalInverseWishart(
        location=np.arange(d), pseudocount=2.0, df=d + 5.5, scale=matrix(d)
    ),
}


def matrix(d):
    return np.eye(d) + 0.3


def conjugate(name):
    return ef.FAMILIES[name].definition.conjugate


every_pair = families(conjugate)


def prior_of(example):
    return PRIORS[conjugate(example.name).name](example.member.dimension)


def likelihood(example, draw, prior):
    support = prior.definition.support
    parts = support.split(draw) if hasattr(support, "parts") else (draw,)
    return example.family(**dict(zip(example.free, parts, strict=True)), **example.fixed)


def test_the_classical_pairs_are_named():
    pairs = {
        "Beta": {"Bernoulli", "Binomial", "Geometric", "NegativeBinomial"},
        "Dirichlet": {"Categorical", "Multinomial"},
        "Gamma": {"Poisson", "Exponential", "Pareto"},
        "InverseGamma": {"CenteredLaplace"},
        "Normal": {"FixedVarianceNormal"},
        "MultivariateNormal": {"UnitVarianceMultivariateNormal"},
        "InverseWishart": {"CenteredMultivariateNormal"},
        "NormalInverseGamma": {"Normal"},
        "NormalInverseWishart": {"MultivariateNormal"},
    }
    for prior, names in pairs.items():
        assert {conjugate(name).name for name in names} == {prior}


@every_pair
def test_prior_times_likelihood_is_evidence_times_posterior(name):
    example = Example(name)
    prior, x, weights = prior_of(example), example.data[:9], np.arange(9) % 3 * 0.75
    after = ef.posterior(prior, example.family, x, weights=weights, **example.fixed)
    evidence = ef.log_evidence(prior, example.family, x, weights=weights, **example.fixed)
    assert type(after) is type(prior)
    for draw in after.sample(4, rng=1):
        joint = prior.logpdf(draw) + weights @ likelihood(example, draw, prior).logpdf(x)
        assert_allclose(evidence + after.logpdf(draw), joint, rtol=1e-11)


@families(lambda name: conjugate(name) and len(ef.FAMILIES[name].definition.parameters) == 1)
def test_the_evidence_is_an_integral(name):
    example = Example(name)
    prior, x = prior_of(example), example.data[:5]
    evidence = ef.log_evidence(prior, example.family, x, **example.fixed)

    def share(draw):
        return np.exp(likelihood(example, draw, prior).logpdf(x).sum(0) - evidence)

    if prior.event_shape:
        draws = prior.sample(40_000, rng=0)
        shares = np.exp(likelihood(example, draws, prior).logpdf(x[:1, None]).sum(0))
        one = np.exp(ef.log_evidence(prior, example.family, x[:1], **example.fixed))
        assert abs(shares.mean() - one) < 5 * shares.std() / 200
    else:
        law = prior.to_scipy()
        mass = integrate.quad(lambda u: share(u) * law.pdf(u), *law.support(), epsabs=1e-11)[0]
        assert_allclose(mass, 1, rtol=1e-8)


@every_pair
def test_updates_chain_and_the_predictive_is_a_ratio_of_evidences(name):
    example = Example(name)
    prior, x, pair = prior_of(example), example.data[:8], (example.family,)
    halfway = ef.posterior(prior, *pair, x[:7], **example.fixed)
    whole = ef.posterior(prior, *pair, x, **example.fixed)
    for key, value in ef.posterior(halfway, *pair, x[7:], **example.fixed).parameters.items():
        assert_allclose(value, whole.parameters[key], rtol=1e-11)
    seven, eight = (ef.log_evidence(prior, *pair, x[:n], **example.fixed) for n in (7, 8))
    law = ef.predictive(halfway, *pair, **example.fixed)
    assert_allclose(law.logpdf(x[7]), eight - seven, rtol=1e-10)
    assert pickle.loads(pickle.dumps(law)).logpdf(x[7]) == law.logpdf(x[7])


@every_pair
def test_no_data_leave_the_prior(name):
    example = Example(name)
    prior = prior_of(example)
    for x, weights in (example.data[:0], None), (example.data[:2], [0, 0]):
        assert ef.posterior(prior, example.family, x, weights=weights, **example.fixed) == prior
        assert ef.log_evidence(prior, example.family, x, weights=weights, **example.fixed) == 0


@every_pair
def test_a_batch_of_priors_is_one_prior_after_another(name):
    example = Example(name)
    arguments = (example.family, example.data[:6])
    priors = [prior_of(example)]
    priors += [
        ef.posterior(priors[0], example.family, example.data[n : n + 2], **example.fixed)
        for n in (7, 9)
    ]
    batch = type(priors[0])(
        **{key: [prior.parameters[key] for prior in priors] for key in priors[0].parameters}
    )
    after, law = (
        ef.posterior(batch, *arguments, **example.fixed),
        ef.predictive(batch, example.family, **example.fixed),
    )
    assert law.sample(2, rng=0).shape == (2, 3, *example.member.event_shape)
    for i, prior in enumerate(priors):
        for key, value in ef.posterior(prior, *arguments, **example.fixed).parameters.items():
            assert_allclose(after.parameters[key][i], value, rtol=1e-11)
        assert_allclose(
            ef.log_evidence(batch, *arguments, **example.fixed)[i],
            ef.log_evidence(prior, *arguments, **example.fixed),
            rtol=1e-11,
        )


@families(lambda name: conjugate(name) and is_univariate(name))
def test_predictive_draws_fall_in_the_intervals(name):
    example = Example(name)
    prior = ef.posterior(prior_of(example), example.family, example.data[:9], **example.fixed)
    law = ef.predictive(prior, example.family, **example.fixed)
    draws, (low, high) = law.sample(20_000, rng=0), law.interval(0.8)
    assert law.cdf(low) >= 0.1 - 1e-9 and law.cdf(high) >= 0.9 - 1e-9
    for end in low, high:
        assert abs(np.mean(draws <= end) - law.cdf(end)) < 4 * 0.5 / np.sqrt(len(draws))


@pytest.mark.parametrize(
    ("law", "outside"),
    [
        (lambda: ef.predictive(ef.Gamma(shape=3, scale=4), ef.Poisson), stats.nbinom(3, 0.2)),
        (
            lambda: ef.predictive(ef.Gamma(shape=0.5, scale=4), ef.Exponential),
            stats.lomax(0.5, 0, 0.25),
        ),
        (
            lambda: ef.predictive(ef.Beta(alpha=2, beta=0.5), ef.Binomial, n=30),
            stats.betabinom(30, 2, 0.5),
        ),
        (
            lambda: ef.predictive(ef.Beta(alpha=6, beta=2), ef.NegativeBinomial, r=4),
            stats.betanbinom(4, 6, 2),
        ),
        (
            lambda: ef.predictive(
                ef.NormalInverseGamma(location=1e3, pseudocount=3, shape=0.75, scale=2.25),
                ef.Normal,
            ),
            stats.t(1.5, 1e3, 2),
        ),
        (
            lambda: ef.predictive(
                ef.Normal(mean=1, variance=5), ef.FixedVarianceNormal, variance=4
            ),
            stats.norm(1, 3),
        ),
    ],
)
def test_predictives_are_the_known_compound_laws(law, outside):
    law, levels = law(), np.array([0.001, 0.025, 0.4, 0.975, 0.999])
    x = outside.ppf(levels)
    density = outside.logpmf if hasattr(outside, "pmf") else outside.logpdf
    assert_allclose(law.logpdf(x), density(x), rtol=1e-11)
    assert_allclose(law.cdf(x), outside.cdf(x), rtol=1e-9)
    assert_allclose(law.ppf(levels), x, rtol=1e-8)
    assert_allclose(law.mean, outside.mean(), rtol=1e-8)


def test_the_vector_predictive_is_student_t():
    prior, x = PRIORS["NormalInverseWishart"](3), np.random.default_rng(0).normal(size=(5, 3))
    df = prior.df - 2
    outside = stats.multivariate_t(prior.location, prior.scale * 1.5 / df, df)
    assert_allclose(
        ef.predictive(prior, ef.MultivariateNormal).logpdf(x), outside.logpdf(x), rtol=1e-12
    )


def test_timestamps_keep_their_digits():
    x = 1.7e9 + np.random.default_rng(0).normal(size=200) * 1e-2
    prior = ef.NormalInverseGamma(location=1.7e9, pseudocount=0.5, shape=2, scale=1e-4)
    with mp.workdps(60):
        rows, n = list(map(mp.mpf, x)), len(x)
        mean = mp.fsum(rows) / n
        scale = (
            prior.scale
            + (
                mp.fsum((r - mean) ** 2 for r in rows)
                + n / (1 + 2 * mp.mpf(n)) * (mean - 1.7e9) ** 2
            )
            / 2
        )
        evidence = (
            mp.loggamma(102)
            - 102 * mp.log(scale)
            + 2 * mp.log(prior.scale)
            - mp.log(1 + 2 * n) / 2
            - n * mp.log(2 * mp.pi) / 2
        )
    assert_allclose(ef.posterior(prior, ef.Normal, x).scale, float(scale), rtol=1e-11)
    assert_allclose(ef.log_evidence(prior, ef.Normal, x), float(evidence), rtol=1e-11)


def test_huge_counts_keep_their_digits():
    x = np.random.default_rng(0).poisson(1e12, 50)
    with mp.workdps(60):
        shape, rate = 3 + mp.fsum(map(int, x)), 50 + 1 / mp.mpf(3e11)
        evidence = mp.loggamma(shape) - shape * mp.log(rate) - mp.log(2) - 3 * mp.log(3e11)
        evidence -= mp.fsum(mp.loggamma(int(count) + 1) for count in x)
    got = ef.log_evidence(ef.Gamma(shape=3, scale=3e11), ef.Poisson, x)
    assert_allclose(got, float(evidence), rtol=1e-11)


def test_data_with_no_estimate_still_have_a_posterior():
    after = ef.posterior(ef.Beta(alpha=1, beta=1e-30), ef.Bernoulli, np.ones(1000))
    assert_allclose([after.alpha, after.beta], [1001, 1e-30], rtol=1e-11)
    prior = ef.NormalInverseGamma(location=0, pseudocount=1, shape=1, scale=1)
    assert ef.posterior(prior, ef.Normal, [-1, 1]) == ef.NormalInverseGamma(
        location=0, pseudocount=3, shape=2, scale=2
    )


def test_columns_are_updated_separately():
    after = ef.posterior(ef.Gamma(shape=2, scale=1), ef.Poisson, [[1, 5], [2, 0], [0, 4]])
    assert_allclose([after.shape, after.scale], [[5, 11], [0.25, 0.25]])


@pytest.mark.parametrize("function", [ef.posterior, ef.log_evidence])
@pytest.mark.parametrize(
    ("prior", "family", "x", "error", "words"),
    [
        ("Gamma", ef.Poisson, [1, 2.5], ValueError, "row 1"),
        ("Gamma", ef.Poisson, [1, 2, np.nan], ValueError, "NaN or masked in row 2"),
        ("Beta", ef.Poisson, [1], TypeError, "conjugate prior of Poisson is Gamma"),
        ("Gamma", ef.Beta, [0.5], TypeError, "names no `prior`"),
        ("Gamma", ef.Poisson(rate=1), [1], TypeError, "family's class"),
        ("Beta", ef.Binomial, [1], TypeError, "fixed parameters: n"),
        ("Dirichlet", ef.Categorical, [[1, 0]], ValueError, "dimension 3, but x has 2"),
    ],
)
def test_bad_input_names_its_cause(function, prior, family, x, error, words):
    with pytest.raises(error, match=words):
        function(PRIORS[prior](3), family, x)


def test_weights_scaled_to_one_have_lost_the_sample_size():
    prior, x, weights = ef.Gamma(shape=1, scale=1), np.arange(50), np.full(50, 0.02)
    general = ef.ConjugatePrior(ef.Poisson, None, 0)
    for call, given in ((ef.posterior, prior), (ef.log_evidence, prior), (ef.posterior, general)):
        with pytest.raises(ef.InputError, match="Multiply the weights by the sample size"):
            call(given, ef.Poisson, x, weights=weights)
    for rows, counts in ((x, x == 3), ([3, 3], [0.5, 0.5])):
        assert ef.posterior(prior, ef.Poisson, rows, weights=counts) == ef.Gamma(shape=4, scale=0.5)
