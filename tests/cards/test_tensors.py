"""Users' cards with rectangular matrices, running sums, bounded sums and complex values."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import expfam as ef
from expfam_generator.card.load import load_card
from expfam_generator.errors import CardError
from support.theory import user_family

CARDS = Path(__file__).with_name("tensors")
ROWS = np.array([[2.0, 0.5], [0.5, 1.0]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def family(stem):
    return user_family(CARDS / f"{stem}.yaml")


def beta_fits(columns):
    return np.transpose([stats.beta.fit(column, floc=0, fscale=1)[:2] for column in columns])


def test_vectors_whose_entries_never_meet_are_solved_entry_by_entry(rng):
    x = rng.beta([0.1, 3, 4000], [2, 0.5, 9000], (80, 3))
    (a, b), fit = beta_fits(x.T), family("unit_cube").fit(x)
    assert_allclose([fit.mean, fit.count], [a / (a + b), a + b], 1e-6)


def test_vectors_that_meet_in_sums(rng):
    shares, size = rng.dirichlet([2, 3, 4], 80), rng.beta(3, 5, 80)
    fit = family("beta_liouville").fit(shares * size[:, None])
    assert_allclose([fit.a, fit.b], beta_fits([size])[:, 0], 1e-6)
    logs = special.digamma(fit.alpha) - special.digamma(fit.alpha.sum())
    assert_allclose(logs, np.log(shares).mean(axis=0), 1e-10)


def test_vectors_that_meet_in_running_sums(rng):
    x = rng.gamma([1, 4, 9], size=(80, 3))
    fit = family("rising_shapes").fit(x)
    assert_allclose(special.digamma(np.cumsum(fit.rise)), np.log(x).mean(axis=0), 1e-10)


def test_a_matrix_sized_by_rows_is_inferred(rng):
    x = rng.normal(size=(30, 2, 3))
    fit, gaps = family("matrix_regression").fit(x, U=ROWS), x - x.mean(axis=0)
    assert_allclose(fit.V, (gaps.mT @ np.linalg.solve(ROWS, gaps)).mean(axis=0) / 2, 1e-10)
    assert_allclose(fit.logpdf(x), stats.matrix_normal(fit.M, ROWS, fit.V).logpdf(x), 1e-10)
    assert (fit.dimension, fit.dimension.rows, fit.event_shape) == (3, 2, (2, 3))


@pytest.mark.parametrize("shape", [(2, 3), (3, 3), (4, 1)])
def test_a_rectangular_matrix_is_not_taken_as_symmetric(shape, rng):
    rate = rng.uniform(1, 5, shape)
    p = family("poisson_table")(rate=rate)
    x = p.sample(40, rng=0)
    assert_allclose(p.logpmf(x), stats.poisson(rate).logpmf(x).sum(axis=(1, 2)), 1e-10)
    assert_allclose(type(p).fit(x).rate, x.mean(axis=0), 1e-12)
    assert_allclose(type(p).from_natural(np.log(rate)).rate, rate, 1e-12)
    assert_allclose(p.fisher_information(), np.diag(1 / rate.ravel()), 1e-10)
    assert_allclose(p.standard_errors(4)["rate"], np.sqrt(rate) / 2, 1e-10)


def test_sizes_that_do_not_fit_are_named():
    p = ef.MatrixNormal(mean=np.zeros((2, 3)), rowcov=ROWS, colcov=np.eye(3))
    assert pickle.loads(pickle.dumps(p.dimension)).rows == 2
    with pytest.raises(ef.InputError, match="mean must have 2 rows"):
        ef.MatrixNormal(mean=np.zeros((3, 3)), **p.fixed)
    with pytest.raises(ef.InputError, match=r"rowcov must end in the shape \(4, 4\)"):
        ef.MatrixNormal.fit(np.zeros((5, 4, 3)), **p.fixed)
    with pytest.raises(ef.InputError, match="2 by 3 and 4 by 3"):
        ef.kl(*(ef.MatrixDirichlet(alpha=np.ones((rows, 3))) for rows in (2, 4)))


def test_a_fit_reads_the_dimension_from_the_data():
    x = ef.LKJ(concentration=3, d=4).sample(50, rng=0)
    expected = ef.LKJ.fit(x, d=4)
    assert ef.LKJ.fit(x) == expected
    for other in (ef.estimate(ef.LKJ, x).member, ef.fit_mixture(ef.LKJ, x, 1).mixture.components):
        assert_allclose(other.concentration, expected.concentration, 1e-8)
    with pytest.raises(ef.InputError, match="dimension 3"):
        ef.LKJ.fit(x, d=3)
    with pytest.raises(ef.InputError, match="same for all"):
        ef.LKJ(concentration=1, d=[2, 3])


def test_a_sum_next_to_its_bound_is_judged_exactly():
    assert ef.NegativeMultinomial(p=[0.5, 0.5 - 2.0**-54], r=1).logpmf([0, 0]) == pytest.approx(
        -54 * np.log(2)
    )
    with pytest.raises(ef.InputError, match="sum is < 1"):
        ef.NegativeMultinomial(p=[0.5, 0.5], r=1)


def test_the_entropy_of_unbounded_counts_is_their_sum():
    p = ef.NegativeMultinomial(p=[0.2, 0.3], r=0.4)
    x = np.indices((70, 70)).reshape(2, -1).T
    sizes = x.sum(axis=1)
    mass = stats.nbinom(0.4, 0.5).pmf(sizes) * stats.binom(sizes, 0.4).pmf(x[:, 0])
    assert_allclose(p.entropy(), special.entr(mass).sum(), 1e-11)


@pytest.mark.parametrize(
    ("kind", "shape"), [(ef.ComplexNormal, (40,)), (ef.IsotropicComplexNormal, (40, 3))]
)
def test_complex_arrays_are_observations(kind, shape, rng):
    z = rng.normal(size=shape) + 1j * rng.normal(2, 3, shape)
    pairs, fit = np.column_stack([z.real, z.imag]), kind.fit(z.tolist())
    assert_allclose(fit.mean_real + 1j * fit.mean_imag, z.mean(axis=0), 1e-12)
    assert_allclose(fit.variance, z.var(axis=0).mean(), 1e-12)
    assert_array_equal(fit.logpdf(z), fit.logpdf(pairs))
    assert_allclose(fit.logpdf(z[0]), fit.logpdf(pairs[0]), 1e-12)
    for other in (
        kind.summarize(z).fit(),
        ef.estimate(kind, z).member,
        ef.fit_mixture(kind, z, 1).mixture,
        ef.OnlineMixture(kind, 1).update(z).mixture,
    ):
        assert_allclose(other.logpdf(z), fit.logpdf(z), 1e-8)
    with pytest.raises(ef.InputError, match="real numbers"):
        ef.Normal.fit(z)


@pytest.mark.parametrize(
    ("support", "parameter", "t", "cause"),
    [
        ("complex_matrix", "real", "x", "we lack complex matrices"),
        ("complex", "real", "real(log(x))", "we lack this function of a complex value"),
        ("complex", "complex, real(a) > 0", "x", "we lack conditions on a complex value"),
        ("real_vector, total(x) < 1", "real_vector", "x", "we lack this bound on a sum"),
        ("binary_vector, total(x) <= 2", "real_vector", "x", "we lack domains that bound both"),
        ("real_vector", "correlation_matrix", "outer(x, x)", "would be curved"),
        ("real_matrix", "stochastic_matrix", "x", "we lack a stochastic matrix"),
        ("real_matrix", "real_matrix", "matmul(x, x)", r"positive_definite\(rows\)"),
        ("real_matrix", "real", "total(x)", "rows and columns from its parameters"),
    ],
)
def test_what_is_lacking_is_said(support, parameter, t, cause, tmp_path):
    path = tmp_path / "card.yaml"
    path.write_text(
        f"name: A\nsupport: {support}\nparameters:\n  a: {parameter}\nnatural:\n  theta: a\n"
        f"t: {t}\nF: total(theta)\nk: 0\n"
    )
    with pytest.raises(CardError, match=cause):
        load_card(path)


def test_a_card_keeps_names_that_the_wider_language_uses(tmp_path):
    path = tmp_path / "card.yaml"
    path.write_text(
        "name: A\nsupport: positive\nparameters: {rows: positive, real: positive}\n"
        "fixed: {cumsum: positive, d: positive}\nnatural: {theta1: rows - 1, theta2: -real*d}\n"
        "t: [log(x), x*cumsum]\nF: lgamma(theta1 + 1) - (theta1 + 1)*log(-theta2*cumsum)\nk: 0\n"
    )
    p = user_family(path)(rows=2, real=3, cumsum=5, d=0.5)
    assert_allclose(p.logpdf(1.5), stats.gamma(2, scale=1 / 7.5).logpdf(1.5), 1e-12)
    assert_allclose(type(p).fit([1, 2, 4], **p.fixed).mean, 7 / 3, 1e-12)
