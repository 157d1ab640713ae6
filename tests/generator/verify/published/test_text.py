"""Formulas and numbers as text."""

import numpy as np
import pytest
from mpmath import mp

from expfam_generator.algebra.tensors import DIMENSION, Shape, symbol
from expfam_generator.card.expressions import parse_expression
from expfam_generator.verify.published.text import as_text, number_text

SCOPE = {
    "d": DIMENSION,
    **{name: symbol(name) for name in "ab"},
    **{name: symbol(name, Shape.VECTOR) for name in "uv"},
    **{name: symbol(name, Shape.MATRIX) for name in "AB"},
}


@pytest.mark.parametrize(
    "text",
    [
        *("b - a", "abs(a)", "pi*e*euler_gamma", "where(a > 0, b, inf)"),
        *("lgamma(a)", "a/gamma(b)", "1/beta(a, b)", "digamma(a)", "trigamma(a)"),
        *("polygamma(2, a)", "erfc(a)", "log(besseli(a, b))", "besselk(a, b)"),
        *("zeta(a)", "zeta(a, b)", "lmvgamma(a, d)", "mvdigamma(a, d)"),
        *("total(u*v)", "inner(u, u)", "product(u)", "append(head(u), last(v))"),
        *("det(A)", "logdet(A)", "trace(matmul(A, inv(B)))", "matvec(cholesky(A), u)"),
        "identity(d) - outer(u, v)",
    ],
)
def test_a_formula_is_written_as_a_card_writes_it(text):
    assert as_text(parse_expression(text, SCOPE)) == text


@pytest.mark.parametrize(
    "text",
    ["binomial(a, b)", "ndtr(a)", "1/product(u)**2", "norm(u - v)", "(a - b)/(2*gamma(a)*b)"],
)
def test_text_reads_back_as_the_same_formula(text):
    formula = parse_expression(text, SCOPE)
    assert parse_expression(as_text(formula), SCOPE) == formula


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (mp.mpf(2), "2"),
        (-mp.pi, "-3.142"),
        (mp.mpf(10) ** 9, "1e+9"),
        (mp.mpf(1000), "1000"),
        (mp.inf, "inf"),
        ([mp.one, np.array([mp.nan, mp.one])], "not a real number"),
        (np.array([[mp.one, mp.zero], [mp.zero, mp.one / 4]]), "((1, 0), (0, 0.25))"),
    ],
)
def test_numbers(value, text):
    assert number_text(value) == text
