"""Alpha-connections, against closed forms, differences of the metric, and SciPy's integrators."""

import numpy as np
import pytest
from scipy import integrate, stats

import expfam as ef
from support.catalog import Example, every_family
from support.geometry import TIMESTAMP, blocks_like, free

ALPHAS = [-3, -0.6, 0, 0.9, 2]


def normal_symbols(variance, alpha):
    """Gamma^k_ij in (mean, variance), from Amari's table for the mean and the deviation."""
    symbols = np.zeros((2, 2, 2))
    symbols[0, 0, 1] = 1 - alpha
    symbols[0, 1, 0] = symbols[1, 0, 0] = -(1 + alpha) / (2 * variance)
    symbols[1, 1, 1] = -(1 + alpha) / variance
    return symbols


@pytest.mark.parametrize(("mean", "variance"), [(0, 2), (TIMESTAMP, 1e-6), (1, 1e80)])
def test_the_symbols_of_a_normal(mean, variance):
    found = ef.alpha_connection(ef.Normal(mean=mean, variance=variance), ALPHAS, raised=True)
    np.testing.assert_allclose(found, [normal_symbols(variance, a) for a in ALPHAS], rtol=1e-10)


@pytest.mark.parametrize("rate", [1e-200, 3.0, 1e200])
def test_the_natural_coefficient_is_the_third_cumulant(rate):
    found = ef.alpha_connection(ef.Poisson(rate=rate), [-1, 0, 1], "natural")
    np.testing.assert_allclose(found.ravel(), [rate, rate / 2, 0], rtol=1e-10)


@every_family
def test_dual_connections_share_the_derivative_of_the_metric(name):
    example = Example(name)
    p, lowered = example.member, ef.alpha_connection(example.member, [0.4, -0.4], "natural")
    metric = p.fisher_information("natural")
    unit = np.linalg.inv(np.linalg.cholesky(metric))
    step = 1e-5 * unit.sum(axis=0)
    ahead, back = (
        example.family.from_natural(*blocks_like(free(p.natural) + h, p.natural), **example.fixed)
        for h in (step, -step)
    )
    slope = (ahead.fisher_information("natural") - back.fisher_information("natural")) / 2
    found = np.einsum("i,ijk->jk", step, lowered[0] + lowered[1].swapaxes(1, 2))
    np.testing.assert_allclose(unit @ found @ unit.T, unit @ slope @ unit.T, rtol=1e-5, atol=1e-10)


@pytest.mark.parametrize("name", ["Gamma", "Categorical", "Wishart", "Quartic", "VonMises"])
@pytest.mark.parametrize("coordinates", ["source", "expectation"])
def test_a_geodesic_solves_the_equation_of_the_coefficients(name, coordinates):
    example = Example(name)
    q = example.family(**{**example.others(1)[0], **example.fixed})
    path = ef.geodesic(example.member, q, 0.5 + 2e-3 * np.arange(-1, 2), alpha=-0.4)
    blocks = (m.expectation if coordinates != "source" else m.parameters.values() for m in path)
    symbols = ef.alpha_connection(path[1], -0.4, coordinates, raised=True)
    back, here, ahead = (free(each)[: len(symbols)] for each in blocks)
    velocity, bend = (ahead - back) / 2, ahead - 2 * here + back
    pull = np.einsum("ijk,i,j->k", symbols, velocity, velocity)
    np.testing.assert_allclose(-pull, bend, atol=1e-3 * abs(bend).max())


def test_a_connection_on_a_sphere_is_the_same_in_every_direction():
    p = ef.VonMisesFisher(direction=[[0, 0, 1], [0.6, 0, -0.8]], concentration=2)
    first, second = ef.alpha_connection(p, 1)
    np.testing.assert_allclose(first, second, atol=1e-12)
    # Theta is 2 * direction, whose second derivative along the sphere is -theta.
    assert first[0, 0, 2] == pytest.approx(-2 * (1 / 4 - 1 / np.sinh(2) ** 2), rel=1e-10)


@pytest.mark.parametrize("alpha", ALPHAS)
def test_a_power_of_the_rate_is_straight(alpha):
    ends, s, power = np.array([81, 1e-4]), np.array([[0.1], [0.7]]), (1 - alpha) / 2
    path = ef.geodesic(ef.Poisson(rate=1), ef.Poisson(rate=ends), s, alpha=alpha)
    np.testing.assert_allclose(path.rate, (1 - s + s * ends**power) ** (1 / power), rtol=1e-6)
    carried = ef.parallel_transport(ef.Poisson(rate=1), ef.Poisson(rate=ends), [1], alpha)
    np.testing.assert_allclose(carried[:, 0], ends ** (1 - power), rtol=1e-7)


@pytest.mark.parametrize(("alpha", "offset"), [(0, 0), (0.5, TIMESTAMP), (-2, 0), (1, 0), (-1, 0)])
def test_geodesics_and_transport_follow_their_equations(alpha, offset):
    def equation(_, y):
        point, velocity, vector = y.reshape(3, 2)
        turn = -np.einsum("ijk,i->kj", normal_symbols(point[1], alpha), velocity)
        return np.r_[velocity, turn @ velocity, turn @ vector]

    start = [0, 1, 1.0, 0.2, 0.3, -0.5]
    y = integrate.solve_ivp(equation, (0, 0.6), start, t_eval=[0.15, 0.6], rtol=1e-12, atol=1e-12).y
    p, q = ef.Normal(mean=offset, variance=1), ef.Normal(mean=offset + y[0, 1], variance=y[1, 1])
    tolerance = 1e-8 + 4 * np.spacing(offset)
    found = ef.geodesic(p, q, 0.25, alpha=alpha)
    np.testing.assert_allclose([found.mean - offset, found.variance], y[:2, 0], atol=tolerance)
    np.testing.assert_allclose(
        ef.parallel_transport(p, q, start[4:], alpha), y[4:, 1], atol=tolerance
    )


@pytest.mark.parametrize("name", ["Dirichlet", "MultivariateNormal", "VonMisesFisher", "Ising"])
@pytest.mark.parametrize("coordinates", ["source", "natural", "expectation"])
def test_metric_and_dual_transports_keep_inner_products(name, coordinates):
    example = Example(name)
    p, q = example.member, example.family(**{**example.others(1)[0], **example.fixed})
    u, v = example.rng.normal(size=(2, len(p.fisher_information())))
    for alpha in (0, 1):
        carried = (
            ef.parallel_transport(p, q, w, a, coordinates) for w, a in ((u, alpha), (v, -alpha))
        )
        after = ef.fisher_inner(q, *carried, coordinates)
        assert after == pytest.approx(ef.fisher_inner(p, u, v, coordinates), rel=1e-6)


def test_the_divergence_is_its_integral():
    p, q = ef.Gamma(shape=3, scale=1), ef.Gamma(shape=2.5, scale=1.3)
    first, second = stats.gamma(3).logpdf, stats.gamma(2.5, scale=1.3).logpdf
    for alpha, found in zip(ALPHAS, ef.alpha_divergence(p, q, ALPHAS), strict=True):
        w = (1 - alpha) / 2
        overlap = integrate.quad(lambda x, w=w: np.exp(w * first(x) + (1 - w) * second(x)), 0, 300)
        assert found == pytest.approx((1 - overlap[0]) / (w * (1 - w)), rel=1e-7)
    limits = ef.alpha_divergence(p, q, [-1, -1 + 1e-13, 1])
    np.testing.assert_allclose(limits, [ef.kl(p, q), ef.kl(p, q), ef.kl(q, p)], rtol=1e-10)
    apart = ef.alpha_divergence(ef.Bernoulli(p=0), ef.Bernoulli(p=1), [0, 1, -3])
    np.testing.assert_array_equal(apart, [4, np.inf, np.inf])


def test_bad_input_is_refused():
    p, q = ef.Poisson(rate=1), ef.Poisson(rate=2)
    with pytest.raises(ef.ArgumentError, match="either a `kind` or an `alpha`"):
        ef.geodesic(p, q, 0.5, "mixture", alpha=0)
    with pytest.raises(ef.InputError, match="one finite number"):
        ef.geodesic(p, q, 0.5, alpha=[0, 1])
    with pytest.raises(ef.InputError, match="0 <= s <= 1"):
        ef.geodesic(p, q, 2, alpha=0.5)
    with pytest.raises(ef.InputError, match="vector must be of shape"):
        ef.parallel_transport(p, q, [1, 2])
    with pytest.raises(ef.InputError, match="is a limit"):
        ef.alpha_connection(ef.Poisson(rate=0), 0)
    with pytest.raises(ef.InputError, match="cannot end at a limit member"):
        ef.geodesic(ef.Poisson(rate=0), q, 0.5, alpha=0.5)
