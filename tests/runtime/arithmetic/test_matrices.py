"""Products and factorisations: honest bounds, which are also small enough to be of use."""

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, trapping
from expfam_runtime.parallel.blocks import single_threaded_blas
from expfam_runtime.precision import evaluate
from support.enclosures import BOUNDED, arithmetic, assert_encloses, log_uniform, precise

FUNCTIONS = ("logdet", "inv", "cholesky", "whitener")


def conditioned(d, condition, seed=0):
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(d, d)))[0]
    matrix = (rotation * np.geomspace(1, condition, d)) @ rotation.T
    return (matrix + matrix.T) / 2


def reference(matrix):
    factor = mp.cholesky(mp.matrix(matrix.tolist()), tol=0)
    scale = mp.diag([1 / factor[i, i] for i in range(len(matrix))])
    whitener = np.tril(np.array(((scale * factor) ** -1 * scale).tolist()))
    return {
        "logdet": 2 * sum(mp.log(factor[i, i]) for i in range(len(matrix))),
        "inv": whitener.T @ whitener,
        "cholesky": np.array(factor.tolist()),
        "whitener": whitener,
    }


@pytest.mark.parametrize("rung", BOUNDED)
@pytest.mark.parametrize(("d", "condition"), [(1, 1), (2, 10), (5, 1e4), (9, 1e10)])
def test_factorisations_are_enclosed_at_any_scaling(rung, d, condition):
    scale = log_uniform(np.random.default_rng(d), -9, 9, d)
    matrix = conditioned(d, condition) * np.outer(scale, scale)
    sizes = {
        "logdet": 100,
        "inv": 1 / np.outer(scale, scale),
        "cholesky": scale[:, None] * np.sqrt(condition),
        "whitener": 1 / scale,
    }
    with arithmetic(rung) as xp:
        within = condition * max(100 * xp.unit, 1e-27)
        for name, truth in reference(matrix).items():
            assert_encloses(getattr(xp, name)(matrix), truth, within=within, scale=sizes[name])
            plain = getattr(FLOATS, name)(np.broadcast_to(matrix, (100, d, d)))[-1]
            assert np.all(abs(plain - np.asarray(truth, float)) <= 1e-14 * condition * sizes[name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_large_batch_of_small_matrices(name):
    matrix = conditioned(4, 1e3)
    with arithmetic("balls") as xp:
        batch = xp.number(np.broadcast_to(3 * matrix, (2, 150, 4, 4))) / 3
        value = getattr(xp, name)(xp.widen(batch, 2 * xp.unit * matrix))
        assert_encloses(value[:, -1], reference(matrix)[name], within=1e-10, scale=1)


@pytest.mark.parametrize("rung", BOUNDED)
def test_an_error_in_the_matrix_is_carried(rung):
    matrix = conditioned(4, 50)
    moved = matrix + 1e-7 * np.sign(np.linalg.inv(matrix))
    with arithmetic(rung) as xp:
        for name, truth in reference(matrix).items():
            value = getattr(xp, name)(xp.widen(moved, 1.001e-7))
            assert_encloses(value, truth, within=1e-3, scale=1)


@pytest.mark.parametrize("d", [3, 30, 120])
def test_rounding_bounds_hold_on_structured_matrices(d):
    i = np.arange(d)
    lag = abs(i[:, None] - i)
    matrices = [
        conditioned(d, 1e8),
        0.01 * np.eye(d) + 0.99,
        np.eye(d) - 0.999 / d,
        0.95**lag,
        2.0 * (lag == 0) - (lag == 1),
        np.minimum(i[:, None], i) + 0.1,
        np.exp(-((lag / 5) ** 2)) + 1e-6 * np.eye(d),
    ]
    with trapping(), single_threaded_blas():
        rough, fine = BALLS.number(matrices), DOUBLED.number(matrices)
        for name in FUNCTIONS:
            value, truth = getattr(BALLS, name)(rough), getattr(DOUBLED, name)(fine)
            error = abs(DOUBLED.midpoint(truth - value.mid))
            assert np.all(error <= BALLS.radius(value) + DOUBLED.radius(truth)), name


@pytest.mark.parametrize("rung", BOUNDED)
def test_products_with_mixed_scales(rung):
    rng = np.random.default_rng(3)
    inner = log_uniform(rng, -30, 30, 7)
    a, b = rng.normal(size=(2, 3, 7)) * inner, rng.normal(size=(7, 4)) / inner[:, None]
    with arithmetic(rung) as xp:
        truth = (precise(a) / 3) @ precise(b)
        product = xp.matmul(xp.number(a) / 3, b)
        assert_encloses(product, truth, within=max(200 * xp.unit, 1e-28), scale=1)


@pytest.mark.parametrize("rung", BOUNDED)
def test_an_exact_zero_cancels_an_infinity_in_a_product(rung):
    with arithmetic(rung) as xp:
        product = xp.matvec([[0.0, 2.0], [1.0, 1.0]], [-np.inf, 3.0])
        np.testing.assert_array_equal(xp.midpoint(product), [6, -np.inf])
        assert np.all(xp.radius(product) < 1e-14)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("copies", [1, 20, 60])
def test_only_the_bad_matrices_of_a_batch_are_nan(name, copies):
    batch = [
        [[2, 1], [1, 2]],
        [[1, 2], [2, 1]],
        [[1, 1], [1, 1]],
        [[1, np.nan], [np.nan, 1]],
        [[-1, 0], [0, 1]],
    ]
    batch = np.tile(batch, (copies, 1, 1))
    (got,) = evaluate(
        lambda xp, m: getattr(xp, name)(m), [batch], [2], [0 if name == "logdet" else 2]
    )
    for result in (got, getattr(FLOATS, name)(batch)):
        missing = np.isnan(result).reshape(copies, 5, -1)
        assert not missing[:, 0].any()
        assert missing[:, 1:].any(-1).all()


def quadratic_density(xp, x, matrix):
    z = xp.matvec(xp.whitener(matrix), x)
    return -(xp.inner(z, z) + xp.logdet(matrix)) / 2


@pytest.mark.parametrize("d", [50, 500])
def test_a_well_conditioned_matrix_stays_in_floats(d):
    matrix, used = conditioned(d, 100), set()
    x = np.random.default_rng(4).normal(size=(30, d)) @ np.linalg.cholesky(matrix).T

    def formula(xp, x, matrix):
        used.add(xp)
        return quadratic_density(xp, x, matrix), xp.inner(x, xp.matvec(xp.inv(matrix), x))

    _, squares = evaluate(formula, [x, matrix], [1, 2], [0, 0])
    assert used == {BALLS}
    np.testing.assert_allclose(squares, (x * np.linalg.solve(matrix, x.T).T).sum(1), rtol=1e-12)


@pytest.mark.parametrize("condition", [1e9, 1e15])
def test_ill_conditioned_matrices_against_many_points(condition):
    matrices = np.array([conditioned(8, condition, seed) for seed in range(2)])
    x = np.random.default_rng(5).normal(size=(40, 1, 8))
    (got,) = evaluate(quadratic_density, [x, matrices], [1, 2], [0])
    with mp.workprec(300):
        for k, truth in enumerate(map(reference, matrices)):
            z = precise(x[:, 0]) @ truth["whitener"].T
            expected = -((z * z).sum(1) + truth["logdet"]) / 2
            np.testing.assert_allclose(got[:, k], expected.astype(float), rtol=1e-11)
