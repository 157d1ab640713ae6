"""The reference values of a card's functions, against NumPy and SciPy."""

import numpy as np
import pytest
import sympy as sp
from mpmath import mp
from numpy.testing import assert_allclose
from scipy import special

from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.reference.evaluate import evaluate, evaluate_all
from expfam_generator.reference.functions import FLOAT, PRECISE, floats
from expfam_generator.reference.rounding import lost_digits
from support.card_text import SCALAR, VECTOR, load

V, M = np.array([0.3, -1.2, 2.0]), np.array([[2, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 3]])
both_kinds = pytest.mark.parametrize("numbers", [PRECISE, FLOAT], ids=["mpmath", "float64"])


@both_kinds
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("asinh(x) + atan(x)*tanh(x)", lambda x: np.arcsinh(x) + np.arctan(x) * np.tanh(x)),
        ("log(1 + exp(x))", lambda x: np.logaddexp(0, x)),
        ("log_ndtr(-x)", lambda x: special.log_ndtr(-x)),
        ("lbeta(x, 2.5)", lambda x: special.betaln(x, 2.5)),
        ("digamma(x)*trigamma(x)", lambda x: special.digamma(x) * special.polygamma(1, x)),
        ("lmvgamma(x + 1, 3)", lambda x: special.multigammaln(x + 1, 3)),
        ("log(besseli(1.5, x))", lambda x: np.log(special.iv(1.5, x))),
        ("log(besselk(0.7, x))", lambda x: np.log(special.kv(0.7, x))),
        ("zeta(x + 1, 2)", lambda x: special.zeta(x + 1, 2)),
    ],
)
def test_scalar_functions(formula, expected, numbers):
    card, x = load(SCALAR, k=formula), np.array([0.01, 1.7, 45.0])
    with mp.workdps(30):
        (got,) = evaluate_all([card.k], {card.data[0].symbol: x}, numbers=numbers)
    assert_allclose(floats(got), expected(x), rtol=1e-12)


@both_kinds
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("inner(x, matvec(inv(M), x))", V @ np.linalg.solve(M, V)),
        ("logdet(M + outer(x, x))", np.linalg.slogdet(M + np.outer(V, V))[1]),
        ("trace(matmul(M, M))*last(x)", np.trace(M @ M) * V[-1]),
        ("total(exp(head(x))) + norm(x)/d", np.exp(V[:-1]).sum() + np.linalg.norm(V) / 3),
    ],
)
def test_tensor_functions(formula, expected, numbers):
    card = load(VECTOR, fixed="{M: positive_definite}", k=formula)
    values = {card.data[0].symbol: V, card.fixed[0].symbol: M, DIMENSION: 3}
    (got,) = evaluate_all([card.k], values, numbers=numbers)
    assert floats(got) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("formula", ["log(x - 3)", "sqrt(x - 3)", "lgamma(x - 2.5)", "zeta(x/4)"])
def test_what_is_not_real_is_nan(formula):
    card = load(SCALAR, k=formula)
    assert mp.isnan(evaluate(card.k, {card.data[0].symbol: 2}))


@pytest.mark.parametrize("name", ["log_besseli", "log_besselk", "bessel_ratio"])
def test_a_bessel_function_has_its_digits_far_out(name):
    function, order = PRECISE.functions[name], mp.mpf(2.5)
    with mp.workdps(20):
        far = function(order, mp.mpf(2) ** 80)
        assert mp.isfinite(function(order, mp.exp(10**6)))
    with mp.workdps(60):  # with more digits, the same point is within reach of mpmath's series
        assert abs(far / function(order, mp.mpf(2) ** 80) - 1) < 1e-19


def test_cancellation_is_counted_only_in_sums_that_vary():
    a, n = sp.symbols("a n")
    formula = sp.log(1 - sp.exp(a)) + (n - 1) * a
    with mp.workdps(50):
        lost = [lost_digits(formula, {a: value, n: 1}, [a]) for value in (-5, -1e-20, -1e-70)]
    assert lost == pytest.approx([0, 20, 50], abs=0.01)
