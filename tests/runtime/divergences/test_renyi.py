"""Rényi, Bhattacharyya and Hellinger, against the oracles, sums and integrals."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, special

import expfam as ef
from support import members, oracles, theory
from support.catalog import Example, every_family, families, has_limits, is_discrete, is_univariate
from support.members import Level
from support.theory import assert_digits, user_family


@every_family
def test_ordinary_members(name):
    example = Example(name)
    a, (b,) = example.parameters, example.others(1)
    p, q = example.member, example.family(**b)
    distance = theory.renyi(name, a, b, 0.5) / 2
    assert_digits(ef.bhattacharyya(p, q), distance)
    assert_digits(ef.hellinger(p, q), np.sqrt(-np.expm1(-distance)))
    orders = [1e-9, 0.3, 1 - 1e-13, 1 + 1e-13, 1.0001]
    expected = [0, oracles.kl(name, a, b), *(theory.renyi(name, a, b, order) for order in orders)]
    assert_digits(ef.renyi(p, q, [0, 1, *orders]), expected)


@every_family
@pytest.mark.parametrize("level", [Level.WIDE, Level.EXTREME])
def test_near_and_far_members_of_any_size(name, level):
    rng, family = members.seeded(name, level), ef.FAMILIES[name]
    a = members.draw_parameters(name, rng, level)
    for b in (members.nudged(name, a, 1e-9, rng), members.draw_other(name, a, rng, level)):
        assert_digits(ef.renyi(family(**a), family(**b), 0.25), theory.renyi(name, a, b, 0.25))


@families(lambda name: is_univariate(name) and not is_discrete(name))
def test_the_coefficient_is_the_integral(name):
    example = Example(name)
    p, q = example.member, example.family(**example.others(1)[0])
    support, middle = p.definition.support, np.median(example.data[example.data != 0])
    # The two halves meet at a kink, if there is one.
    middle = 0 if name == "CenteredLaplace" else middle
    ends = (middle - np.pi, middle + np.pi) if "VonMises" in name else support.bounds(p.context)
    halves = integrate.tanhsinh(
        lambda x: np.exp((p.logpdf(x) + q.logpdf(x)) / 2), [ends[0], middle], [middle, ends[1]]
    )
    atoms = sum(np.sqrt(p.pdf(x) * q.pdf(x)) for x in support.atoms)
    assert_digits(np.exp(-ef.bhattacharyya(p, q)), halves.integral.sum() + atoms, 8)


def summed(p, q, alpha):
    """The definition, for orders other than 1, over the points where p is positive."""
    n = 1 if "n" not in p.fixed else int(p.n)
    grid = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
    x = np.array(grid) if p.event_shape else np.arange(2000)
    first, second = p.logpdf(x), q.logpdf(x)
    kept = first > -np.inf
    return special.logsumexp(alpha * first[kept] + (1 - alpha) * second[kept]) / (alpha - 1)


def test_a_limit_member_of_unbounded_vectors():
    p, q = (ef.NegativeMultinomial(p=shares, r=2.5) for shares in ([0, 0.2], [0.1, 0.3]))
    x = np.column_stack([np.zeros(200), np.arange(200)])
    for order in (1e-3, 0.5, 2):
        logs = order * p.logpmf(x) + (1 - order) * q.logpmf(x)
        assert_digits(ef.renyi(p, q, order), special.logsumexp(logs) / (order - 1))


@families(lambda name: has_limits(name) and is_discrete(name) and name != "NegativeMultinomial")
def test_limit_members(name):
    example = Example(name)
    (other,), q = example.others(1), example.member
    limits = [example.family(**side) for side in members.limit_members(name, other)]
    for p in limits:
        orders = [0, 1e-30, 1e-3, 0.5, 0.999, 2]
        assert_digits(ef.renyi(p, q, orders), [summed(p, q, order) for order in orders])
        backward = [0, *(summed(q, p, order) for order in (0.01, 0.5, 0.999)), np.inf, np.inf]
        assert_digits(ef.renyi(q, p, [0, 0.01, 0.5, 0.999, 1, 2]), backward)
    assert_digits(ef.renyi(limits[0], limits[-1], 0.5) + 1, summed(limits[0], limits[-1], 0.5) + 1)


def test_members_with_no_common_point():
    p, q = ef.Categorical(p=[1, 0, 0]), ef.Categorical(p=[0, 0.5, 0.5])
    assert (ef.bhattacharyya(p, q), ef.hellinger(p, q)) == (np.inf, 1)
    assert ef.renyi(p, q, [0, 0.1, 3]).tolist() == [np.inf] * 3


def test_sure_outcomes_stay_in_float64_or_near_it(climbers):
    share = np.random.default_rng(0).uniform(0.1, 0.9, 200)
    sure, other = ef.Binomial(p=np.arange(200) % 2, n=3), ef.Binomial(p=share, n=3)
    assert_digits(ef.bhattacharyya(sure, other), -1.5 * np.log(np.where(sure.p, share, 1 - share)))
    assert (ef.jeffreys(sure, sure[::-1]) == np.inf).all()
    assert climbers["arb"] == 0


def test_sparse_histograms_stay_out_of_arb(climbers):
    rng = np.random.default_rng(0)
    counts = rng.poisson(1.0, (30, 8)) + np.eye(8)[0] * rng.random((30, 1))
    shares = counts / counts.sum(1, keepdims=True)
    roots, ps = np.sqrt(shares), ef.Categorical(p=shares)
    expected = np.linalg.norm(roots[:, None] - roots, axis=-1) / np.sqrt(2)
    assert_digits(ef.hellinger(ps[:, None], ps), expected)
    assert climbers["arb"] < expected.size / 100
    with np.errstate(all="ignore"):
        terms = np.where(shares[:, None] > 0, shares[:, None] ** 2 / shares, 0)
    apart = ~np.eye(30, dtype=bool)
    assert_digits(ef.renyi(ps[:, None], ps, 2)[apart], np.log(terms.sum(-1))[apart])


def test_orders_above_one_diverge_exactly_where_they_should():
    # The combined precision is 1/3 - alpha/6, which no binary number holds.
    p, q = ef.Normal(mean=0, variance=6), ef.Normal(mean=0, variance=3)
    alpha = np.nextafter(2, 0)
    below = -np.log(2) / 2 - np.log(2 - alpha) / (2 * (alpha - 1))
    assert_digits(ef.renyi(p, q, [alpha, 2, 2.1, 1e300]), [below, np.inf, np.inf, np.inf])
    wide, narrow = (ef.Wishart(df=4, scale=np.array([[3, 1], [1, 3]]) * s) for s in (2, 1))
    assert np.isinf(ef.renyi(wide, narrow, [alpha, 2, 3])).tolist() == [False, True, True]


def test_an_edge_that_belongs_to_the_natural_space():
    p, q = {"mean": 3, "shape": 9}, {"mean": 1, "shape": 2}
    first, second = (oracles.ORACLES["InverseGaussian"](**side) for side in (p, q))
    with mp.workdps(30):
        # With x = 1/u**2 the heavy tail becomes a smooth end.
        total = mp.quad(
            lambda u: 2 * mp.exp(2 * first.logpdf(u**-2) - second.logpdf(u**-2)) / u**3,
            [1e-11, 1, 9],
            method="gauss-legendre",
        )
    got = ef.renyi(ef.InverseGaussian(**p), ef.InverseGaussian(**q), [2, 2.000001])
    assert_digits(got, [float(mp.log(total)), np.inf])


def test_a_formula_that_is_finite_again_beyond_the_natural_space():
    p, q = ef.HyperbolicSecant(tilt=0.5), ef.HyperbolicSecant(tilt=0)
    assert np.isinf(ef.renyi(p, q, 4 * np.pi * np.arange(1, 200))).all()


def test_a_card_that_allows_less_than_the_natural_space():
    family = user_family("truncated_exponential", probed=True)
    p, q = family(rate=1, limit=2), family(rate=3, limit=2)
    orders = np.array([0.5, 1.2, 1.5, 4])

    def integrand(x, alpha):
        return np.exp(alpha * p.logpdf(x) + (1 - alpha) * q.logpdf(x))

    totals = [integrate.quad(integrand, 0, 2, (order,))[0] for order in orders]
    assert_digits(ef.renyi(p, q, orders), np.log(totals) / (orders - 1))


def test_a_removable_singularity_between_the_members():
    p, q = (ef.VonMisesFisher(direction=[0.6 * s, 0.8 * s, 0], concentration=3) for s in (1, -1))
    assert_digits(ef.bhattacharyya(p, q), np.log(np.sinh(3) / 3))
    p, q = (ef.ContinuousBernoulli(p=share) for share in (0.5, 0.9))
    coefficient = integrate.quad(lambda x: np.sqrt(q.pdf(x)), 0, 1)[0]
    assert_digits(ef.bhattacharyya(p, q), -np.log(coefficient))


def test_a_common_offset_costs_nothing(climbers):
    steps = np.arange(2.0, 9.0)
    got = ef.bhattacharyya(
        ef.Normal(mean=1e15 + steps, variance=3), ef.Normal(mean=1e15, variance=3)
    )
    assert_digits(got, steps**2 / 24)
    assert climbers["all"] == 0


def test_hellinger_where_its_square_underflows():
    got = ef.hellinger(ef.Normal(mean=0, variance=1), ef.Normal(mean=1e-200, variance=1))
    assert_digits(got, 1e-200 / np.sqrt(8))


@pytest.mark.parametrize("alpha", [-0.5, np.nan, np.inf, "half", [0.1, 0.2, 0.3]])
def test_a_bad_order(alpha):
    with pytest.raises(ValueError, match="alpha"):
        ef.renyi(ef.Poisson(rate=[1, 2]), ef.Poisson(rate=3), alpha)
