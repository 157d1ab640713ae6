"""The Fisher-Rao distance: its three routes against each other, and against outside ones."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special

import expfam as ef
from expfam_runtime.geometry.solvers import shortest
from expfam_runtime.geometry.solvers.arc import arc_lengths, has_one_parameter
from support import members
from support.catalog import Example, every_family
from support.geometry import TIMESTAMP, numerical_distance, rows

ACCURACY = 1e-9


def test_known_values():
    assert_allclose(
        ef.fisher_rao(ef.Normal(mean=0, variance=1), ef.Normal(mean=1, variance=4)),
        1.189381,
        0,
        5e-7,
    )
    assert_allclose(
        ef.fisher_rao(ef.Gamma(shape=2, scale=1), ef.Gamma(shape=3, scale=5 / 3)), 1.413695, 0, 5e-7
    )


@every_family
def test_every_route_agrees(name):
    example = Example(name)
    p, q = example.member, example.batch(example.others(2))
    distance = ef.fisher_rao(p, q)
    # Backwards, so that a family with only this route is checked for symmetry.
    assert_allclose(numerical_distance(q, p), distance, ACCURACY)
    if has_one_parameter(p):
        assert_allclose(arc_lengths(p, *rows(p, q)), distance, 1e-10)
    assert (distance <= np.sqrt(ef.jeffreys(p, q)) * (1 + 1e-12)).all()
    assert ef.fisher_rao(p, p) == 0


@pytest.mark.parametrize("name", ["Gamma", "Chi", "Normal", "VonMisesFisher", "Wishart"])
@pytest.mark.parametrize("step", [1e-6, 1e-14])
def test_near_members_keep_their_digits(name, step):
    example = Example(name)
    p = example.member
    q = example.family(**members.nudged(name, example.parameters, step, example.rng))
    assert_allclose(ef.fisher_rao(p, q), np.sqrt(ef.jeffreys(p, q)), ACCURACY)


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (ef.Normal(mean=0, variance=1), ef.Normal(mean=1e6, variance=3)),
        (ef.Normal(mean=TIMESTAMP, variance=1e-6), ef.Normal(mean=TIMESTAMP + 1e-3, variance=4e-6)),
        (ef.Exponential(rate=1e-40), ef.Exponential(rate=1e50)),
        (ef.Poisson(rate=1e-6), ef.Poisson(rate=1e12)),
        (ef.InverseGaussian(mean=1e-2, shape=3), ef.InverseGaussian(mean=1e4, shape=1e-3)),
        (
            ef.DiagonalNormal(mean=[0, 0], variance=[1e-20, 1]),
            ef.DiagonalNormal(mean=[0, 0.01], variance=[1e10, 1]),
        ),
        (ef.Categorical(p=[0, 0.5, 0.5]), ef.Categorical(p=[0.3, 1e-9, 0.7 - 1e-9])),
    ],
    ids=["far", "offset", "scales", "flat", "edge", "mixed", "limit"],
)
def test_hard_pairs_against_closed_forms(p, q):
    assert_allclose(numerical_distance(p, q), ef.fisher_rao(p, q), ACCURACY)


def follow(equation, start):
    return integrate.solve_ivp(equation, (0, 1), start, "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]


@pytest.mark.parametrize("speed", [0.3, 4])
def test_multivariate_normals_against_their_differential_equation(speed):
    rng = np.random.default_rng(5)
    p = Example("MultivariateNormal").member
    root, turn = np.linalg.cholesky(p.covariance), rng.normal(size=(3, 3))
    push, turn = speed * rng.normal(size=3) / 2, speed * (turn + turn.T) / 4

    def equation(_, y):
        covariance, u, v = y[3:12].reshape(3, 3), y[12:15], y[15:].reshape(3, 3)
        rate = v @ np.linalg.inv(covariance)
        return np.r_[y[12:], rate @ u, (rate @ v - np.outer(u, u)).ravel()]

    end = follow(
        equation, np.r_[p.mean, p.covariance.flat, root @ push, (root @ turn @ root.T).flat]
    )
    q = ef.MultivariateNormal(mean=end[:3], covariance=end[3:12].reshape(3, 3))
    assert_allclose(ef.fisher_rao(p, q), np.sqrt(push @ push + np.sum(turn**2) / 2), ACCURACY)


def test_gammas_against_their_differential_equation():
    def equation(_, y):
        """In the shape k and the logarithm of the mean, the metric is diag(g, k)."""
        k, _, u, v = y
        g, slope = special.polygamma(1, k) - 1 / k, special.polygamma(2, k) + 1 / k**2
        return [u, v, (v**2 - slope * u**2) / (2 * g), -u * v / k]

    shape, log_mean, *_ = follow(equation, [50, 0, -300, 0.4])
    p, q = ef.Gamma(shape=50, scale=1 / 50), ef.Gamma(shape=shape, scale=np.exp(log_mean) / shape)
    expected = np.sqrt((special.polygamma(1, 50) - 1 / 50) * 300**2 + 50 * 0.4**2)
    assert_allclose(ef.fisher_rao(p, q), expected, ACCURACY)


def test_special_cases_of_the_multivariate_normal():
    example = Example("MultivariateNormal")
    p, q = example.member, example.family(**example.others(1)[0])
    ratios = linalg.eigvalsh(p.covariance, q.covariance)
    same_mean = ef.MultivariateNormal(mean=p.mean, covariance=q.covariance)
    assert_allclose(ef.fisher_rao(p, same_mean), np.sqrt(np.sum(np.log(ratios) ** 2) / 2), ACCURACY)

    gap = q.mean - p.mean
    same_covariance = ef.MultivariateNormal(mean=q.mean, covariance=p.covariance)
    expected = np.sqrt(2) * np.arccosh(1 + gap @ np.linalg.solve(p.covariance, gap) / 4)
    assert_allclose(ef.fisher_rao(p, same_covariance), expected, ACCURACY)

    line = ef.MultivariateNormal(mean=[[TIMESTAMP], [TIMESTAMP + 1]], covariance=[[[1]], [[4]]])
    assert_allclose(ef.fisher_rao(line[0], line[1]), np.sqrt(2) * np.arccosh(1.375), ACCURACY)


def test_a_path_along_an_edge_against_its_first_integral():
    """The density is proportional to exp(-y - t y^2) in y = x/s, and the edge is t = 0.

    The metric does not depend on log s, so its momentum is constant. On the edge that is 1.
    """
    y, weights = special.roots_laguerre(60)

    def metric(t):
        (a, b), (_, c) = np.cov(
            [-(y**2), y + 2 * t * y**2], aweights=weights * np.exp(-t * y**2), ddof=0
        )
        return b / c, np.sqrt((a - b**2 / c) * (1 - 1 / c))

    t, s = np.array([0.02, 0.01]), np.array([1, 4])
    (shear_p, climb_p), (shear_q, climb_q) = (
        integrate.quad_vec(lambda r: 2 * r * np.array(metric(r**2)), 0, np.sqrt(end), 1e-11)[0]
        for end in t
    )
    p, q = (
        ef.TruncatedNormal(location=-b / (2 * a), squared_scale=b**2 / (2 * a))
        for a, b in zip(t, s, strict=True)
    )
    assert_allclose(ef.fisher_rao(p, q), np.log(4) + shear_q - shear_p + climb_p + climb_q, 1e-8)
    with pytest.raises(ef.ConvergenceError, match="along an edge"):
        ef.geodesic(p, q, 0.5, "fisher_rao")


def test_the_integral_against_quadrature():
    def speed(u):
        return mp.sqrt(mp.polygamma(1, mp.exp(u))) * mp.exp(u)

    expected = mp.quad(speed, [mp.log(1e-9), -5, 0, 5, mp.log(1e5)])
    distance = ef.fisher_rao(ef.ChiSquared(df=2e-9), ef.ChiSquared(df=2e5))
    assert_allclose(distance, float(expected), 1e-11)


def test_limit_members():
    ends = ef.Bernoulli(p=[0, 0, 1, 1, 0.5]), ef.Bernoulli(p=[0, 1, 0, 1, 1])
    assert_allclose(ef.fisher_rao(*ends), np.pi * np.array([0, 1, 1, 0, 0.5]), 1e-11)
    assert_allclose(arc_lengths(ends[0], *rows(ends[0][4], ends[1][4])), np.pi / 2, 1e-11)
    assert_allclose(ef.fisher_rao(ef.Poisson(rate=0), ef.Poisson(rate=[0, 4])), [0, 4], 1e-11)
    assert ef.fisher_rao(ef.Geometric(p=1), ef.Geometric(p=1)) == 0
    corner, others = ef.Categorical(p=[1, 0, 0]), ef.Categorical(p=[[0, 1, 0], [0.5, 0.5, 0]])
    assert_allclose(ef.fisher_rao(corner, others), [np.pi, np.pi / 2], 1e-11)
    # Near its limit this family puts p/2 on a second outcome.
    assert_allclose(ef.fisher_rao(ef.Logarithmic(p=0), ef.Logarithmic(p=2e-30)), 2e-15, 1e-10)


def test_the_member_with_no_direction():
    def speed(k):
        return np.sqrt(1 / k**2 - 1 / np.sinh(k) ** 2)

    radius = integrate.fixed_quad(speed, 0, 4, n=20)[0]
    p = ef.VonMisesFisher(direction=[1, 0, 0], concentration=[0, 0, 4])
    q = ef.VonMisesFisher(direction=[-1, 0, 0], concentration=[0, 4, 4])
    assert_allclose(ef.fisher_rao(p, q), [0, radius, 2 * radius], ACCURACY)


@pytest.mark.parametrize("name", ["Binomial", "Chi", "Beta"])
def test_batches_broadcast(name):
    example = Example(name)
    batch = example.batch(example.others(3))
    table = ef.fisher_rao(batch[:, None], batch)
    assert_allclose(table, table.T, ACCURACY)
    assert not table.diagonal().any()
    assert_allclose(table[0, 2], ef.fisher_rao(batch[0], batch[2]), 1e-12)
    assert ef.fisher_rao(batch[:0], batch[0]).shape == (0,)


def test_a_fixed_parameter_that_the_distance_ignores_still_gives_its_shape():
    p, q = (ef.Pareto(shape=shape, minimum=[1, 2]) for shape in (1, np.e))
    assert_allclose(ef.fisher_rao(p, q), [1.0, 1.0], strict=True)


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr(shortest, "PRECISIONS", shortest.PRECISIONS[:2])
    monkeypatch.setattr(shortest, "HIGH", shortest.PRECISIONS[0])
    p = ef.MultivariateNormal(mean=[[0], [TIMESTAMP]], covariance=[[1]])
    q = ef.MultivariateNormal(mean=[[0], [TIMESTAMP]], covariance=[[2]])
    with pytest.raises(ef.ConvergenceError, match="at index 1"):
        ef.fisher_rao(p, q)


def test_members_of_two_families_have_no_distance():
    with pytest.raises(TypeError, match="one family"):
        ef.fisher_rao(ef.Poisson(rate=1), ef.Exponential(rate=1))


def test_threads_do_not_change_the_digits(monkeypatch):
    shapes = np.linspace(2, 3, 2100)
    results = []
    for threads in "13":
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        results.append(ef.fisher_rao(ef.Gamma(shape=shapes, scale=1), ef.Gamma(shape=2, scale=1.1)))
    assert np.array_equal(*results)
