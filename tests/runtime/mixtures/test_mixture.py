"""Construction, densities, responsibilities, draws and moments of mixtures."""

import copy
import pickle
import tracemalloc

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import expfam as ef
from support.catalog import every_family, families, is_univariate
from support.members import Level, draw_parameters, observations, seeded
from support.mixtures import WEIGHTS, example_mixture

PAIR = ef.Mixture(ef.Normal(mean=[0, 3], variance=[1, 4]), [0.25, 0.75])


@every_family
def test_every_family_agrees_with_its_members(name):
    mixture, example = example_mixture(name)
    x = example.data[:12]
    joint = np.log(WEIGHTS) + np.transpose([mixture.components[j].logpdf(x) for j in range(3)])
    assert_allclose(mixture.logpdf(x), special.logsumexp(joint, axis=1), rtol=1e-12, atol=1e-14)
    assert_allclose(mixture.responsibilities(x), special.softmax(joint, axis=1), rtol=1e-10)
    assert_array_equal(mixture.labels(x), joint.argmax(axis=1))
    assert mixture.logpdf(x[0]).shape == mixture.labels(x[0]).shape == ()
    assert mixture.logpdf(x[:0]).shape == (0,)
    for size in (None, 0, (2, 3), 800):
        draws = mixture.sample(size, rng=0)
        assert draws.shape == np.empty(() if size is None else size).shape + mixture.event_shape
    assert np.isfinite(mixture.logpdf(draws[:20])).all()


@every_family
def test_extreme_components_keep_the_accuracy_of_their_members(name):
    rng = seeded(name, "extreme")
    for level in (Level.WIDE, Level.EXTREME):
        drawn = [draw_parameters(name, rng, level) for _ in range(2)]
        members = [ef.FAMILIES[name](**parameters) for parameters in drawn]
        x = np.concatenate([observations(name, parameters, rng, 3) for parameters in drawn])
        expected = np.logaddexp(*(member.logpdf(x) for member in members)) - np.log(2)
        assert_allclose(ef.Mixture(members).logpdf(x), expected, rtol=2e-11, atol=2e-11)


@pytest.mark.parametrize(("d", "n"), [(3, 25_000), (20, 5), (20, 2000)])
def test_vectors_match_scipy(d, n):
    mean, covariance = np.random.default_rng(0).normal(size=(2, d)), np.eye(d) + 0.5
    mixture = ef.Mixture(ef.MultivariateNormal(mean=mean, covariance=covariance), [0.3, 0.7])
    x = mixture.sample(n, rng=0)
    each = [stats.multivariate_normal.pdf(x, centre, covariance) for centre in mean]
    assert_allclose(mixture.pdf(x), np.dot([0.3, 0.7], each), rtol=1e-12)


@families(lambda name: not is_univariate(name))
def test_many_rows_get_the_densities_of_few(name):
    mixture, example = example_mixture(name)
    x = np.concatenate([example.data[:5], -example.data[:1]])
    assert_allclose(mixture.logpdf(np.concatenate([x] * 400))[-6:], mixture.logpdf(x), rtol=1e-12)


@pytest.mark.parametrize("columns", [(), (3,)])
@pytest.mark.parametrize(("k", "n"), [(1, 5), (2, 40_000), (20, 50), (20, 5000)])
@pytest.mark.parametrize("counts", [False, True])
def test_each_route_matches_scipy(counts, k, n, columns):
    rng = np.random.default_rng(k)
    a, w = rng.uniform(1, 9, (k, *columns)), rng.dirichlet(np.ones(k))
    mixture = ef.Mixture(ef.Poisson(rate=a) if counts else ef.Gamma(shape=a, scale=2), w)
    x = mixture.sample(n, rng)
    each = (
        stats.poisson.logpmf(x[:, None], a) if counts else stats.gamma.logpdf(x[:, None], a, 0, 2)
    )
    joint = each.reshape(n, k, -1).sum(axis=2) + np.log(w)
    assert_allclose(mixture.logpdf(x), special.logsumexp(joint, axis=1), rtol=1e-12)
    assert_allclose(mixture.responsibilities(x), special.softmax(joint, axis=1), rtol=1e-10)
    assert_array_equal(mixture.labels(x), joint.argmax(axis=1))


def test_no_array_of_rows_by_components_is_made():
    mixture = ef.Mixture(ef.Normal(mean=np.arange(64.0), variance=1))
    x = np.linspace(0, 64, 200_000)
    tracemalloc.start()
    mixture.logpdf(x), mixture.labels(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * x.nbytes / 4


def test_far_tails_and_large_offsets_keep_their_digits():
    means, variances = [1.7e9, 1.7e9 + 0.003], [1e-6, 4e-6]
    mixture = ef.Mixture(ef.Normal(mean=means, variance=variances), [0.25, 0.75])
    x = 1.7e9 + np.array([0.001, -5, 1e7])
    with mp.workdps(50):
        parts = list(zip([0.25, 0.75], means, variances, strict=True))
        exact = [mp.log(sum(w * mp.npdf(v, m, mp.sqrt(s)) for w, m, s in parts)) for v in x]
    assert_allclose(mixture.logpdf(x), np.array(exact, float), rtol=1e-13)
    assert_allclose(mixture.variance, 3.25e-6 + 3 / 16 * np.diff(means)[0] ** 2, rtol=1e-14)


def test_responsibilities_hold_where_the_densities_round_to_the_same_or_overflow():
    mixture = ef.Mixture(ef.Normal(mean=[0, 1e-9, -1], variance=1))
    assert_allclose(mixture.responsibilities(2e9), [*special.softmax([0, 2]), 0], rtol=1e-12)
    assert_array_equal(mixture.labels([1e30, -1e30, 1e200, -1e200]), [1, 2, 1, 2])


def test_points_outside_the_support():
    mixture = ef.Mixture(ef.Poisson(rate=[1, 5]))
    assert_array_equal(
        mixture.logpmf([-1, 2.5, np.nan, np.inf]), [-np.inf, -np.inf, np.nan, -np.inf]
    )
    for bad in (-1, 2.5, np.nan):
        for method in (mixture.labels, mixture.responsibilities):
            with pytest.raises(ValueError, match=r"x\[40\] is .* belongs to no component"):
                method([1] * 40 + [bad])
    with pytest.raises(ValueError, match="belongs to no component"):
        PAIR.labels([0, np.inf])
    with pytest.raises(TypeError, match="continuous"):
        PAIR.pmf(0)


def test_limit_members_poles_and_weights_of_zero():
    inflated = ef.Mixture(ef.Poisson(rate=[0, 3]), [0.4, 0.6])
    assert_allclose(inflated.pmf([0, 2]), [0.4, 0] + 0.6 * stats.poisson.pmf([0, 2], 3))
    assert_array_equal(inflated.responsibilities(2), [0, 1])
    poles = ef.Gamma(shape=[0.5, 1, 0.25], scale=1)
    assert ef.Mixture(poles).logpdf(0) == np.inf
    assert_array_equal(ef.Mixture(poles).responsibilities(0), [0, 0, 1])
    middle = ef.Mixture(poles, [0, 1, 0])
    assert (middle.logpdf(0), middle.labels(0)) == (0, 1)
    assert_array_equal(middle.responsibilities([2]), [[0, 1, 0]])
    assert set(middle.sample_with_labels(500, 0)[1]) == {1}
    columns = ef.Mixture(ef.Gamma(shape=[[0.5, 2]], scale=1))
    assert_array_equal(columns.logpdf([[0, -1], [np.nan, 1]]), [-np.inf, np.nan])


def test_a_row_that_no_component_can_produce_goes_to_the_least_impossible():
    p = np.array([[0, 0.9, 0.5], [0, 0.3, 0.5], [0, 0.9, 0]])
    mixture = ef.Mixture(ef.Bernoulli(p=p))
    nearly = ef.Mixture(ef.Bernoulli(p=np.maximum(p, 1e-100)))
    assert mixture.logpdf([1, 1, 1]) == -np.inf
    x = [[1, 1, 1], [1, 0, 0], [0, 1, 1]]
    assert_allclose(mixture.responsibilities(x), nearly.responsibilities(x), atol=1e-13)


def test_fixed_parameters_may_differ_by_component():
    mixture = ef.Mixture([ef.Binomial(p=0.5, n=2), ef.Binomial(p=0.3, n=9)], [0.6, 0.4])
    x = np.arange(11)
    assert_allclose(mixture.pmf(x), stats.binom.pmf(x[:, None], [2, 9], [0.5, 0.3]) @ [0.6, 0.4])
    assert mixture.labels(3) == 1
    shifted = ef.Mixture(ef.Pareto(shape=[2, 2], minimum=[1, 10]))
    assert_allclose(shifted.responsibilities([5, 20]), [[1, 0], [1 / 101, 100 / 101]])


@pytest.mark.parametrize("size", [400, 20_000])
def test_draws_follow_the_mixture_in_random_order(size):
    draws, labels = PAIR.sample_with_labels(size, rng=3)
    assert_array_equal(draws, PAIR.sample(size, rng=3))
    assert stats.binomtest(int(labels[: size // 4].sum()), size // 4, 0.75).pvalue > 1e-3
    standard = (draws - np.take([0, 3], labels)) / np.take([1, 2], labels)
    assert stats.kstest(standard, "norm").pvalue > 1e-3


def test_moments_match_sums_over_the_support():
    grid = np.stack(np.meshgrid(*[np.arange(5)] * 3), axis=-1).reshape(-1, 3)
    p = [[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]]
    for components in (ef.Multinomial(p=p, n=4), ef.Binomial(p=p, n=4)):
        mixture = ef.Mixture(components, [0.3, 0.7])
        mass = mixture.pmf(grid)
        assert_allclose(mixture.mean, mass @ grid)
        assert_allclose(mixture.covariance, np.cov(grid.T, aweights=mass, ddof=0))
        assert_allclose(mixture.variance, np.diag(mixture.covariance))
    heavy = ef.Pareto(shape=[0.5, 3], minimum=1)
    assert (ef.Mixture(heavy).mean, ef.Mixture(heavy).variance) == (np.inf, np.inf)
    assert ef.Mixture(heavy, [0, 1]).mean == 1.5
    assert not hasattr(PAIR, "covariance")


def test_a_mixture_is_a_value():
    same = ef.Mixture([ef.Normal(mean=0, variance=1), ef.Normal(mean=3, variance=4)], PAIR.weights)
    assert same == PAIR == pickle.loads(pickle.dumps(PAIR)) == copy.deepcopy(PAIR)
    assert hash(same) == hash(PAIR)
    assert same != ef.Mixture(PAIR.components)
    assert eval(repr(PAIR), vars(ef).copy()) == PAIR
    with pytest.raises(AttributeError, match="cannot be changed"):
        PAIR.weights = None
    with pytest.raises(ValueError, match="read-only"):
        PAIR.weights[0] = 1


@pytest.mark.parametrize(
    ("components", "weights", "error", "message"),
    [
        (PAIR.components, [0.5, 0.6], ValueError, "add up to 1"),
        (PAIR.components, [1.5, -0.5], ValueError, r"weights\[1\] is -0.5"),
        (PAIR.components, [np.nan, 1], ValueError, r"weights\[0\] is nan"),
        (PAIR.components, [1], ValueError, "one entry per component"),
        (PAIR.components[0], [1], ValueError, "batch shape"),
        (ef.Dirichlet(alpha=np.ones((2, 2, 3))), None, ValueError, "batch shape"),
        ([], None, ValueError, "at least one"),
        ([ef.Poisson(rate=1), ef.Exponential(rate=1)], None, TypeError, "one family"),
        ([ef.Dirichlet(alpha=[1, 1]), ef.Dirichlet(alpha=[1, 1, 1])], None, ValueError, "shape"),
        (ef.Normal, None, TypeError, "list of members"),
    ],
)
def test_bad_construction(components, weights, error, message):
    with pytest.raises(error, match=message):
        ef.Mixture(components, weights)


def test_points_of_the_wrong_shape():
    with pytest.raises(ValueError, match=r"must end in the shape \(3,\)"):
        ef.Mixture(ef.Poisson(rate=np.ones((2, 3)))).logpdf([1, 2])
