"""Fisher information as the curvature of KL, and what is made from it."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import expfam as ef
from expfam_runtime.arithmetic import FLOATS
from expfam_runtime.coordinates import tangents
from expfam_runtime.core.domains import Simplex, Sphere
from support import oracles
from support.catalog import Example, every_family
from support.theory import assert_digits, user_family

COORDINATES = ["source", "natural", "expectation"]


def basis(value, domain=None):
    """The step that each free coordinate makes, as the documentation lists them."""
    if np.ndim(value) == 0:
        return np.ones(1)
    eye = np.eye(len(value))
    if np.ndim(value) == 2 and len(value) != len(value.T):
        return np.eye(value.size).reshape(-1, *value.shape)
    if np.ndim(value) == 2:
        units = [np.outer(eye[i], eye[j]) for i, j in zip(*np.triu_indices(len(eye)), strict=True)]
        return np.array([np.maximum(unit, unit.T) for unit in units])
    if isinstance(domain, Sphere):
        return tangents(FLOATS, value)
    return eye[:-1] - eye[-1] if isinstance(domain, Simplex) else eye


def chart(example, coordinates):
    """A member's blocks, their bases, and the way from blocks back to parameters."""
    p, domains = example.member, example.family.definition.parameters
    if coordinates == "source":
        blocks = [getattr(p, key) for key in domains]
        bases = list(map(basis, blocks, domains.values()))
        return blocks, bases, lambda *moved: dict(zip(domains, moved, strict=True)) | example.fixed
    blocks, build = getattr(p, coordinates), getattr(example.family, f"from_{coordinates}")
    return blocks, list(map(basis, blocks)), lambda *b: build(*b, **example.fixed).parameters


def pieces(vector, bases):
    return np.split(vector, np.cumsum([len(b) for b in bases])[:-1])


@every_family
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_information_is_the_curvature_of_kl(name, coordinates):
    example = Example(name)
    p, (blocks, bases, parameters) = example.member, chart(example, coordinates)
    matrix = p.fisher_information(coordinates)
    assert np.array_equal(matrix, matrix.T)
    # A random direction, as long along every axis of the matrix, so that none hides an error.
    v = np.linalg.solve(np.linalg.cholesky(matrix).T, example.rng.normal(size=len(matrix))) * 1e-5
    steps = [np.tensordot(part, b, 1) for part, b in zip(pieces(v, bases), bases, strict=True)]
    ends = [
        parameters(*(b + s * step for b, step in zip(blocks, steps, strict=True))) for s in (1, -1)
    ]
    for end in ends if name == "VonMisesFisher" else ():
        end["direction"] = end["direction"] / np.linalg.norm(end["direction"])
    curvature = (oracles.kl(name, *ends) + oracles.kl(name, *ends[::-1])) / 4
    assert_digits(v @ matrix @ v, curvature, 6)
    assert_digits(ef.fisher_inner(p, v, v, coordinates), curvature, 6)
    bound = ef.cramer_rao_bound(p, 4, coordinates)
    assert_digits(4 * (matrix @ v) @ bound @ (matrix @ v), curvature, 6)
    assert_digits(ef.jeffreys_prior(p, coordinates), np.sqrt(np.linalg.det(matrix)), 6)


@every_family
def test_standard_errors_are_the_bound_in_each_parameters_shape(name):
    example = Example(name)
    ps = example.batch([example.parameters, *example.others(1)])
    errors, (_, bases, _) = ps.standard_errors([[9], [1]]), chart(example, "source")
    assert tuple(errors) == example.free
    flat = linalg.block_diag(*(b.reshape(len(b), -1) for b in bases))
    variances = np.diag(flat.T @ np.linalg.inv(ps.fisher_information()[0]) @ flat)
    assert_digits(np.hstack([e[0, 0].ravel() for e in errors.values()]), np.sqrt(variances) / 3, 9)
    assert all(errors[key].shape == (2, *getattr(ps, key).shape) for key in errors)


@pytest.mark.parametrize("name", ["MultivariateNormal", "Wishart", "Multinomial", "Gamma"])
def test_covariance_of_t_is_that_of_draws(name):
    example = Example(name)
    blocks = example.module.t(example.member.sample(40_000, rng=0), **example.fixed)
    t = np.column_stack([b[:, *np.triu_indices(3)] if b.ndim == 3 else b for b in blocks])
    got = ef.covariance_of_t(example.member)
    scale = np.sqrt(np.outer(np.diag(got), np.diag(got)))
    assert np.abs((np.cov(t.T) - got) / scale).max() < 0.05


def test_the_corrected_equations_19_and_20():
    p, sd, h = ef.Normal(mean=0.5, variance=4), 2, 1e-3
    jacobian = np.diag([1, 2 * sd])
    assert_digits(jacobian.T @ p.fisher_information() @ jacobian, np.diag([1, 2]) / sd**2)
    step = np.array([1.0, -2.0])
    line = np.array(p.expectation)[:, None] + h * np.outer(step, [-1, 0, 1])
    curvature = np.diff(ef.Normal.from_expectation(*line).entropy(), 2)[0] / h**2
    assert_digits(ef.fisher_inner(p, step, step, "expectation"), -curvature, 6)


def test_textbook_standard_errors():
    c = np.array([[2.0, 0.5], [0.5, 1.0]])
    errors = ef.MultivariateNormal(mean=[1e12, 0], covariance=c).standard_errors(25)
    assert_digits(errors["mean"], np.sqrt(np.diag(c)) / 5)
    assert_digits(errors["covariance"], np.sqrt(c**2 + np.outer(np.diag(c), np.diag(c))) / 5)
    p = np.array([[0.25, 0.75, 1e-30], [0.5, 0.5, 0], [1, 0, 0]])
    assert_digits(ef.Multinomial(p=p, n=4).standard_errors(1)["p"], np.sqrt(p * (1 - p)) / 2)
    direction, length = np.array([[0, 0.6, 0.8], [1, 0, 0]]), 1 / np.tanh(3) - 1 / 3
    errors = ef.VonMisesFisher(direction=direction, concentration=3).standard_errors(1)
    assert_digits(errors["direction"], np.sqrt((1 - direction**2) / (3 * length)))


@pytest.mark.parametrize(("shape", "scale"), [(1e10, 3), (1e-9, 1e-200), (1e100, 1e200)])
def test_an_ill_conditioned_matrix(shape, scale):
    with mp.workdps(250):
        trigamma = mp.psi(1, shape)
        determinant = shape * trigamma - 1
        expected = [mp.sqrt(shape / determinant), scale * mp.sqrt(trigamma / determinant)]
        log_prior = mp.log(determinant) / 2 - mp.log(scale)
    p = ef.Gamma(shape=shape, scale=scale)
    assert_digits(list(p.standard_errors(1).values()), list(map(float, expected)))
    assert_digits(ef.log_jeffreys_prior(p), float(log_prior))


def test_a_large_offset_in_the_dual_coordinates():
    m, v = 1.7e9, 3.0
    p = ef.Normal(mean=m, variance=v)
    inverse = np.array([[v + 2 * m**2, -m], [-m, 0.5]]) / v**2
    assert_digits(p.fisher_information("expectation"), inverse)
    assert_digits(ef.cramer_rao_bound(p, 1, "natural"), inverse)
    assert_digits(ef.jeffreys_prior(p, "natural"), np.sqrt(2 * v**3))


def test_the_published_ground_beef_error():
    """fitdistrplus prints 0.34134 for the 254 servings of Delignette-Muller and Cornu (2008).

    That comes from differences of the log-likelihood with steps of 0.001, which are coarse beside
    a rate of 0.054. Finer steps lead to the exact error, 0.34191.
    """
    n, fit = 254, np.array([4.008339, 0.05442736])
    p = ef.Gamma(shape=fit[0], scale=1 / fit[1])

    def by_differences(step):
        signs, steps = np.array([1, -1]), step * np.eye(2)
        moved = fit + np.einsum("s,ik->sik", signs, steps)[:, None, :, None]
        moved = moved + np.einsum("t,jk->tjk", signs, steps)[:, None]
        # From its maximum, the log-likelihood falls by n times KL.
        fall = n * ef.kl(p, ef.Gamma(shape=moved[..., 0], scale=1 / moved[..., 1]))
        hessian = np.einsum("s,t,stij", signs, signs, fall) / (4 * step**2)
        return np.sqrt(np.linalg.inv(hessian)[0, 0])

    assert round(by_differences(1e-3), 5) == 0.34134
    assert_digits(p.standard_errors(n)["shape"], by_differences(1e-6), 7)


def test_limit_members():
    p = ef.Bernoulli(p=[0, 0.5, 1])
    assert_digits(p.fisher_information("natural").ravel(), [0, 0.25, 0])
    for coordinates in ("source", "expectation"):
        assert_digits(p.fisher_information(coordinates).ravel(), [np.inf, 4, np.inf])
    assert_digits(p.standard_errors(1)["p"], [0, 0.5, 0])
    assert_digits(ef.jeffreys_prior(p), [np.inf, 2, np.inf])
    errors = ef.VonMises(direction=1, concentration=0).standard_errors(2)
    assert_digits(list(errors.values()), [np.inf, 1])


@pytest.mark.parametrize("last", [0, 1e-300])
def test_a_long_simplex_whose_last_entry_vanishes(last):
    shares = np.r_[0, np.full(16, 1 / 16), last]
    p = ef.Categorical(p=shares)
    assert_digits(p.standard_errors(1)["p"], np.sqrt(shares * (1 - shares)))
    assert_digits(ef.cramer_rao_bound(p), (np.diag(shares) - np.outer(shares, shares))[:-1, :-1])


def test_a_users_family():
    p = user_family("logistic_beta")(a=1.5, b=4.0)
    same = ef.Beta(alpha=1.5, beta=4.0)
    assert_digits(p.fisher_information(), same.fisher_information())
    assert_digits(p.standard_errors(7)["b"], same.standard_errors(7)["beta"])


def test_bad_calls():
    p = ef.Gamma(shape=[1, 2], scale=1)
    with pytest.raises(ValueError, match="coordinates must be"):
        p.fisher_information("theta")
    for n in (0, -1, np.nan, np.inf, [1, 2, 3]):
        with pytest.raises(ValueError, match=r"^n "):
            p.standard_errors(n)
    with pytest.raises(ValueError, match="2 free"):
        ef.fisher_inner(p, [1, 2, 3], [1, 2])
    with pytest.raises(TypeError, match="the class Gamma"):
        ef.jeffreys_prior(ef.Gamma)


def test_standard_errors_of_many_uncoupled_entries_need_no_large_matrix():
    """The whole information would take 32 GB and more."""
    variance = np.random.default_rng(0).uniform(0.5, 2, (2, 45_000))
    errors = ef.DiagonalNormal(mean=np.zeros(45_000), variance=variance).standard_errors(50)
    assert_allclose(errors["mean"], np.sqrt(variance / 50), 1e-12)
    assert_allclose(errors["variance"], variance / 5, 1e-12)
    errors = ef.IsotropicNormal(mean=np.zeros(90_000), variance=4).standard_errors(50)
    assert_allclose(errors["mean"], np.full(90_000, 2 / np.sqrt(50)), 1e-12, strict=True)
    assert_allclose(errors["variance"], 4 / 1500, 1e-12)
