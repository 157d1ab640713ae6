"""Centroids, against their definitions as minimisers and against closed forms."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import expfam as ef
from support.catalog import Example, every_family
from support.geometry import TIMESTAMP, blocks_like, free

SIDES = ("left", "right", "symmetrised")
DIVERGENCES = {"left": ef.kl, "right": lambda c, p: ef.kl(p, c), "symmetrised": ef.jeffreys}
WEIGHTS = np.array([1.0, 2.0, 0.5, 3.0])
every_side = pytest.mark.parametrize("side", SIDES)


@every_family
def test_each_side_minimises_its_divergence(name):
    example = Example(name)
    members = example.batch(example.others(4))
    for side, divergence in DIVERGENCES.items():
        centre = ef.centroid(members, WEIGHTS, side)
        theta = free(centre.natural)
        step = 1e-5 * theta * example.rng.normal(size=len(theta))
        moved = [blocks_like(theta + sign * step, centre.natural) for sign in (-1, 0, 1)]
        nearby = example.family.from_natural(
            *map(np.stack, zip(*moved, strict=True)), **example.fixed
        )
        before, at, after = divergence(nearby[:, None], members) @ WEIGHTS
        # The parabola through the three has its minimum within a hundredth of the step.
        assert abs(after - before) < 0.02 * (after + before - 2 * at) + 1e-14 * at, side


def test_the_symmetrised_centroid_of_rates_is_given_by_lamberts_function():
    rates = np.array([1e-30, 3e-25, 2e-28, 5e-26])
    arithmetic = np.average(rates, weights=WEIGHTS)
    geometric = np.exp(np.average(np.log(rates), weights=WEIGHTS))
    expected = arithmetic / special.lambertw(np.e * arithmetic / geometric).real
    assert_allclose(
        ef.centroid(ef.Poisson(rate=rates), WEIGHTS, "symmetrized").rate, expected, 1e-11
    )


def test_the_symmetrised_centroid_of_covariances_is_a_geometric_mean():
    example = Example("CenteredMultivariateNormal")
    members = example.batch(example.others(4))
    covariance = ef.centroid(members, side="symmetrised").covariance
    precision = np.linalg.inv(members.covariance).mean(axis=0)
    assert_allclose(covariance @ precision @ covariance, members.covariance.mean(axis=0), 1e-10)


def test_the_symmetrised_centroid_is_off_the_line_between_the_sided_ones():
    members = ef.Normal(mean=[0, 5, 6], variance=[9, 0.1, 1])
    left, right, centre = (ef.centroid(members, side=side) for side in SIDES)
    for kind in ("exponential", "mixture"):
        line = ef.geodesic(left, right, np.linspace(0, 1, 501), kind)
        least = ef.jeffreys(line[:, None], members).mean(axis=1).min()
        assert ef.jeffreys(centre, members).mean() < least - 1e-5


@pytest.mark.parametrize(
    ("means", "variances"),
    [
        (TIMESTAMP + np.array([0, 1e-3, 3e-3]), [1e-6, 2e-6, 1e-7]),
        ([-1e7, 3.0, 2e8], [1e-4, 1.0, 1e3]),
        ([1e-9, 2e-9, 4e-9], [1, 1 + 1e-9, 1]),
        ([1e-60, 1.0, 1e40], [1e-120, 1.0, 1e80]),
    ],
    ids=["offset", "far", "near", "scales"],
)
def test_ten_digits_are_kept(means, variances):
    members = ef.Normal(mean=means, variance=variances)
    with mp.workdps(250):
        m, v = ([mp.mpf(float(x)) for x in values] for values in (means, variances))

        def mean(f):
            return mp.fsum(map(f, m, v)) / 3

        precision, centre = mean(lambda a, b: 1 / b), mean(lambda a, b: a)
        pull = mean(lambda a, b: a / b)

        def spread(at):
            return mean(lambda a, b: b + (a - at) ** 2)

        # Each of the two conditions for a minimum, solved for one parameter in turn.
        at = centre
        for _ in range(300):
            variance = mp.sqrt(spread(at) / precision)
            at = (pull + centre / variance) / (precision + 1 / variance)
        expected = (pull / precision, 1 / precision), (centre, spread(centre)), (at, variance)
    for side, parameters in zip(SIDES, expected, strict=True):
        got = ef.centroid(members, side=side)
        assert_allclose([got.mean, got.variance], list(map(float, parameters)), 1e-10, err_msg=side)


@every_side
@pytest.mark.parametrize("name", ["Gamma", "MultivariateNormal", "Multinomial"])
def test_many_clusters_in_one_call(name, side):
    example = Example(name)
    members = example.batch(example.others(4))
    weights = np.array([WEIGHTS, [0, 0, 7, 0], [1, 0, 0, 1]]).T
    centres = ef.centroid(members[:, None], weights, side)
    assert centres.batch_shape == (3,)
    example.assert_same(centres[0], ef.centroid(members, 1e300 * WEIGHTS, side))
    assert centres[1] == members[2]
    example.assert_same(centres[2], ef.centroid(members[[0, 3]], side=side))


def test_a_vector_of_weights_runs_along_axis_0_and_fixed_parameters_along_the_others():
    centres = ef.centroid(ef.Binomial(p=[[0.1, 0.2], [0.5, 0.6]], n=[3, 5]), [1, 3])
    assert_allclose([centres.p, centres.n], [[0.4, 0.5], [3, 5]])


@every_side
def test_a_limit_member_of_weight_0_is_ignored(side):
    members = ef.Categorical(p=[[0, 0.2, 0.8], [0.1, 0.4, 0.5], [0.3, 0.3, 0.4]])
    expected = ef.centroid(members[1:], side=side)
    assert_allclose(ef.centroid(members, [0, 1, 1], side).p, expected.p, 1e-10)


@every_side
def test_members_on_one_face_have_their_centroid_on_it(side):
    centre = ef.centroid(ef.Categorical(p=[[0.2, 0.8, 0], [0.5, 0.5, 0]]), side=side)
    p = ef.centroid(ef.Bernoulli(p=[0.2, 0.5]), side=side).p
    assert_allclose(centre.p, [p, 1 - p, 0], 1e-10)


def test_limit_members():
    assert ef.centroid(ef.Poisson(rate=[0, 2]), side="left").rate == 0
    assert ef.centroid(ef.Poisson(rate=[0, 2]), side="right").rate == 1
    assert_allclose(ef.centroid(ef.ZeroTruncatedPoisson(rate=[0, 1e-12])).rate, 5e-13, 1e-10)
    with pytest.raises(ValueError, match="no outcome in common"):
        ef.centroid(ef.Bernoulli(p=[0, 1]), side="left")
    with pytest.raises(ValueError, match=r"at index 1.*same possible outcomes"):
        ef.centroid(ef.Poisson(rate=[[1, 0], [2, 2]]), side="symmetrised")


@every_side
def test_removable_singularities(side):
    opposite = ef.VonMisesFisher(direction=[[1, 0, 0], [-1, 0, 0]], concentration=3)
    assert ef.centroid(opposite, side=side).concentration < 1e-15
    assert ef.centroid(ef.VonMises(direction=[0, 1], concentration=0), side=side).concentration == 0
    on, beside = (ef.ContinuousBernoulli(p=[p, 0.7]) for p in (0.5, 0.5 + 1e-12))
    assert_allclose(ef.centroid(on, side=side).p, ef.centroid(beside, side=side).p, 1e-10)


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        (ef.Poisson(rate=1), {}, "along axis 0"),
        (ef.Poisson(rate=[]), {}, "along axis 0"),
        (ef.Poisson(rate=[1, 2]), {"side": "both"}, "side must be"),
        (ef.Poisson(rate=[1, 2]), {"weights": [1, 2, 3]}, r"shape \(3,\) do not fit"),
        (ef.Poisson(rate=[1, 2]), {"weights": [1, -1]}, "not negative.*index 1"),
        (ef.Poisson(rate=[1, 2]), {"weights": [np.nan, 1]}, "finite.*index 0"),
        (ef.Poisson(rate=[1, 2]), {"weights": [[1, 0], [1, 0]]}, "all 0 at index 1"),
        (ef.Binomial(p=0.5, n=[1, 2]), {}, "n picks the family"),
    ],
)
def test_bad_input(members, options, message):
    with pytest.raises(ValueError, match=message):
        ef.centroid(members, **options)


def test_a_list_is_not_a_batch():
    with pytest.raises(TypeError, match="but got list"):
        ef.centroid([ef.Poisson(rate=1), ef.Poisson(rate=2)])


def test_directions_that_balance_at_pi():
    assert abs(ef.VonMises.fit([3, -3]).direction) == pytest.approx(np.pi, rel=1e-15)
    middle = ef.centroid(ef.VonMises(direction=[2, -2], concentration=3))
    assert abs(middle.direction) == pytest.approx(np.pi, rel=1e-15)
