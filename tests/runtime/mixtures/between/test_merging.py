"""Simplification and the hierarchy of components."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

import expfam as ef
from support.catalog import every_family
from support.mixtures import example_mixture

SIDES = ["left", "right", "symmetrised"]
RNG = np.random.default_rng(0)
MEAN, VARIANCE, WEIGHTS = RNG.normal(0, 3, 8), RNG.uniform(0.5, 3, 8), RNG.dirichlet([3] * 8)
EIGHT = ef.Mixture(ef.Normal(mean=MEAN, variance=VARIANCE), WEIGHTS)


def kl(m1, v1, m2, v2):
    return (np.log(v2 / v1) + (v1 + (m1 - m2) ** 2) / v2 - 1) / 2


def group_loss(group, side):
    """By the textbook formulas of the normal family."""
    m, v, w = MEAN[group], VARIANCE[group], WEIGHTS[group]
    if side == "symmetrised":
        return group_loss(group, "left") + group_loss(group, "right")
    if side == "right":
        mean = np.average(m, weights=w)
        return w @ kl(m, v, mean, np.average(v + (m - mean) ** 2, weights=w))
    return w @ kl(np.average(m, weights=w / v), 1 / np.average(1 / v, weights=w), m, v)


@pytest.mark.parametrize("side", ["left", "right"])
def test_simplification_finds_the_best_of_all_partitions(side):
    splits = [np.array([True, *rest]) for rest in product([False, True], repeat=7)][:-1]
    best = min(group_loss(split, side) + group_loss(~split, side) for split in splits)
    centres = ef.simplify_mixture(EIGHT, 2, side, n_init=10).components
    given, found = (MEAN[:, None], VARIANCE[:, None]), (centres.mean, centres.variance)
    table = kl(*given, *found) if side == "right" else kl(*found, *given)
    assert_allclose(WEIGHTS @ table.min(axis=1), best)


@pytest.mark.parametrize("side", SIDES)
def test_planted_groups_are_found_and_have_their_centroids(side):
    rates = np.array([1, 30, 400])[:, None] * [0.9, 1, 1.2]
    mixture = ef.Mixture(ef.Poisson(rate=rates.ravel()))
    for small in (ef.simplify_mixture(mixture, 3, side), ef.Hierarchy(mixture, side).cut(3)):
        rate = np.sort(small.components.rate)
        left, right = np.log(rate[:, None] / rates).mean(axis=1), 1 - rates.mean(axis=1) / rate
        assert_allclose({"left": left, "right": right}.get(side, left + right), 0, atol=1e-9)
        assert_allclose(small.weights, 1 / 3)


@every_family
def test_right_centroids_keep_the_mean_of_t(name):
    mixture, _ = example_mixture(name)
    small = ef.simplify_mixture(mixture, 2, n_init=1)
    for before, after in zip(*(m.components.expectation for m in (mixture, small)), strict=True):
        expected = np.tensordot(mixture.weights, before, 1)
        assert_allclose(np.tensordot(small.weights, after, 1), expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("side", SIDES)
def test_ward_merges_as_a_naive_search_does(side):
    tree = ef.Hierarchy(EIGHT, side)
    groups = {i: [i] for i in range(8)}
    for step, merge in enumerate(tree.linkage):

        def rise(pair):
            a, b = (groups[i] for i in pair)
            return group_loss(a + b, side) - group_loss(a, side) - group_loss(b, side)

        a, b = min(combinations(groups, 2), key=rise)
        groups[8 + step] = groups.pop(a) + groups.pop(b)
        loss = sum(group_loss(group, side) for group in groups.values())
        assert_allclose(merge, [a, b, loss, len(groups[8 + step])])


@pytest.mark.parametrize("method", ["ward", "average", "single", "complete"])
def test_every_cut_agrees_with_scipy(method):
    tree = ef.Hierarchy(EIGHT, method=method)
    assert hierarchy.is_valid_linkage(tree.linkage) and hierarchy.is_monotonic(tree.linkage)
    for size in range(1, 8):
        theirs = hierarchy.fcluster(tree.linkage, size, "maxclust")
        assert len(set(zip(tree.labels(size), theirs, strict=True))) == size
        cut = tree.cut(size)
        assert cut.n_components == size
        assert_allclose([cut.mean, cut.variance], [EIGHT.mean, EIGHT.variance])
    assert tree.cut(8) == EIGHT == ef.simplify_mixture(EIGHT, 8)
    if method != "ward":
        table = kl(MEAN[:, None], VARIANCE[:, None], MEAN, VARIANCE)
        distances = (table + table.T)[np.triu_indices(8, 1)]
        assert_allclose(tree.linkage, hierarchy.linkage(distances, method))


def test_an_offset_changes_nothing():
    moved = ef.Mixture(ef.Normal(mean=MEAN + 2.0**30, variance=VARIANCE), WEIGHTS)
    assert_allclose(ef.Hierarchy(moved).linkage, ef.Hierarchy(EIGHT).linkage, rtol=1e-5)
    small, expected = (ef.simplify_mixture(m, 3).components for m in (moved, EIGHT))
    assert_allclose(small.variance, expected.variance, rtol=1e-5)


def test_columns_of_limit_members():
    p = [[0, 0.9, 0.8, 0.1], [0.1, 1, 0.9, 0], [0.9, 0, 0.1, 0.8], [1, 0.1, 0, 0.9]]
    mixture = ef.Mixture(ef.Bernoulli(p=p))
    for small in (ef.simplify_mixture(mixture, 2), ef.Hierarchy(mixture).cut(2)):
        assert_allclose(sorted(small.components.p.tolist()), np.reshape(p, (2, 2, 4)).mean(axis=1))
    with pytest.raises(ValueError, match="infinitely far apart"):
        ef.Hierarchy(mixture, method="average")


def test_repeats_weights_of_zero_and_a_single_component():
    mixture = ef.Mixture(ef.Poisson(rate=[2, 2, 2, 5, 70, 80]), [0.25, 0.25, 0.25, 0.25, 0, 0])
    tree = ef.Hierarchy(mixture)
    for size in range(2, 7):
        for small in (ef.simplify_mixture(mixture, size), tree.cut(size)):
            assert small.n_components == size
            assert_allclose(small.pmf(np.arange(9)), mixture.pmf(np.arange(9)))
    one = tree.cut(1)
    assert_array_equal(ef.Hierarchy(one, method="average").labels(1), [0])


def test_bad_requests():
    for size in (0, 9):
        with pytest.raises(ValueError, match="from 1 to the mixture's 8"):
            ef.simplify_mixture(EIGHT, size)
    with pytest.raises(ValueError, match="side must be"):
        ef.Hierarchy(EIGHT, "middle")
    with pytest.raises(ValueError, match="cannot be merged"):
        ef.Hierarchy(ef.Mixture(ef.Binomial(p=0.5, n=[2, 3])))
    with pytest.raises(TypeError, match="expected a Mixture"):
        ef.simplify_mixture(EIGHT.components, 2)


@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.parametrize(
    ("family", "name", "means"),
    [(ef.Poisson, "rate", [0, 5, 40]), (ef.Bernoulli, "p", [0, 0.1, 0.9])],
)
def test_a_limit_member_merges_with_its_neighbour(family, name, means, columns):
    values = np.multiply.outer(means, np.ones(columns))
    small = ef.simplify_mixture(ef.Mixture(family(**{name: values}), [0.2, 0.5, 0.3]), 2)
    expected = np.multiply.outer([means[1] * 5 / 7, means[2]], np.ones(columns))
    assert_allclose(np.sort(small.components.mean, axis=0), expected, rtol=1e-12)
