"""Gradients, normal forms and factoring keep a formula's value."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from expfam_generator.algebra.factoring import factor
from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.rational import collected, factored
from expfam_generator.algebra.tensors import DIMENSION, Shape, symbol
from expfam_generator.card.expressions import parse_expression
from expfam_generator.reference.evaluate import evaluate, evaluate_all
from expfam_generator.reference.functions import PRECISE
from expfam_generator.stabilise.rewrite import for_computing

a, b, c = map(symbol, "abc")
u, v = (symbol(name, Shape.VECTOR) for name in "uv")
M, N = (symbol(name, Shape.MATRIX) for name in "MN")
NAMES = {item.name: item for item in (a, b, u, v, M, N, DIMENSION)}
FORMULAS = [
    "logdet(a*M + outer(u, u))",
    "inner(u, matvec(inv(M), v - u))*b",
    "trace(matmul(inv(M), matmul(N, inv(M))))",
    "inner(M, N) - d*log(norm(u + a*v))",
    "total(lgamma(u + a)) - lgamma(total(u))",
    "log(1 + total(exp(head(u) - last(v))))",
    "inner(append(head(u), b), v**2)",
    "lmvgamma(a + d, d) + log(besseli(d/2, norm(u))) + log_ndtr(-b) + zeta(a + 1)",
]


def positive_definite(rng):
    root = rng.normal(size=(3, 3))
    return root @ root.T + np.eye(3)


def point(seed):
    rng = np.random.default_rng(seed)
    values = {a: rng.uniform(1, 2), b: rng.uniform(1, 2), u: rng.uniform(1, 2, 3)}
    values |= {v: rng.uniform(1, 2, 3), M: positive_definite(rng), N: positive_definite(rng)}
    return {key: PRECISE.convert(value) for key, value in values.items()}


@pytest.mark.parametrize("text", FORMULAS)
def test_a_gradient_is_the_slope_along_any_line(text):
    formula, start, step = parse_expression(text, NAMES), point(0), point(1)
    with mp.workdps(40):

        def along(s):
            return evaluate(formula, {k: start[k] + s * step[k] for k in start} | {DIMENSION: 3})

        slopes = evaluate_all(gradient(formula, list(start)), start | {DIMENSION: 3}, list(start))
        claim = sum(np.sum(slope * step[key]) for slope, key in zip(slopes, start, strict=True))
        assert abs(claim - mp.diff(along, 0, h=mp.mpf(10) ** -12)) < 1e-20


@pytest.mark.parametrize("text", FORMULAS)
def test_the_normal_form_has_the_same_value(text):
    formula, values = parse_expression(text, NAMES), point(2) | {DIMENSION: 3}
    with mp.workdps(40):
        assert abs(evaluate(normalise(formula), values) - evaluate(formula, values)) < 1e-35


@pytest.mark.parametrize(
    "text", ["asinh(a - 3*b)", "log(1 + exp(a))*(2 - 2*exp(-b))", "log(1 - a/9)"]
)
def test_the_form_for_computing_has_the_same_value(text):
    formula, values = parse_expression(text, NAMES), point(3)
    assert for_computing(formula) != formula
    with mp.workdps(40):
        assert abs(evaluate(for_computing(formula), values) - evaluate(formula, values)) < 1e-35


def test_equal_quadratic_forms_look_equal():
    one, other = "inner(matvec(inv(M), u), v)", "trace(matmul(inv(M), outer(v, u)))"
    assert normalise(parse_expression(f"{one} - {other}", NAMES)) == 0


RATIONAL = st.recursive(
    st.sampled_from([a, b, c, sp.Integer(2), sp.Rational(-1, 3)]),
    lambda parts: st.one_of(
        st.builds(sp.Add, parts, parts),
        st.builds(sp.Mul, parts, parts),
        st.builds(lambda top, bottom: top / (bottom**2 + 1), parts, parts),
    ),
    max_leaves=7,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(RATIONAL)
def test_factoring_and_collecting_keep_the_value(expression):
    at = {a: sp.Rational(3, 7), b: sp.Rational(-5, 11), c: sp.Integer(13)}
    for rewrite in factored, collected:
        assert rewrite(expression).subs(at) == expression.subs(at)


def test_common_factors_cancel():
    assert factor((a**2 - b**2) / (2 * a + 2 * b) + b / 2) == a / 2
    assert factor(a**2 - 2 * a * b + b**2) == (a - b) ** 2
