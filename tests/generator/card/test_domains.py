"""Domains from words and inequalities."""

import re

import pytest
import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, Shape, symbol
from expfam_generator.card.domains import parse_domain
from expfam_generator.errors import FormulaError

n = symbol("n")
SCOPE = {"n": n, "d": DIMENSION}


def integers(lower, upper=sp.oo, **rest):
    closed = {"lower_closed": True, "upper_closed": upper != sp.oo}
    return Domain(lower=lower, upper=upper, integer=True, **closed, **rest)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("real", Domain()),
        ("-inf < x < inf", Domain()),
        ("0 < x < 1", Domain(lower=0, upper=1)),
        ("1 >= a > 0", Domain(lower=0, upper=1, upper_closed=True)),
        ("x<=1", Domain(upper=1, upper_closed=True)),
        ("a > d - 1", Domain(lower=DIMENSION - 1)),
        ("x >= n", Domain(lower=n, lower_closed=True)),
        ("positive and x >= -1", Domain(lower=0)),
        ("positive, x >= 0", Domain(lower=0)),
        ("probability, x < 1", Domain(lower=0, upper=1, lower_closed=True)),
        ("x > 0 and x > 2", Domain(lower=2)),
        ("count, x <= n", integers(0, n)),
        ("x < n and count", integers(0, n - 1)),
        ("count, x >= n", integers(n)),
        ("count, x > 0", integers(1)),
        ("integer, -2.5 < x < 2.5", integers(-2, 2)),
        ("positive_vector, x < 1", Domain(Shape.VECTOR, lower=0, upper=1)),
        (
            "count_vector, total(x) == n",
            integers(0, shape=Shape.VECTOR, structure=Structure.SIMPLEX, total=n),
        ),
    ],
)
def test_domains(text, expected):
    assert parse_domain(text, "a", SCOPE) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("postive", "did you mean `positive`"),
        ("non-negative", "did you mean `nonnegative`"),
        ("positive definite", "did you mean `positive_definite`"),
        ("R", "did you mean `real`"),
        ("zzz", "or one of real, positive"),
        ("cuont, x < 3", "did you mean `count`"),
        ("(0, inf)", "as an inequality"),
        ("positive, count", "one word"),
        ("1 < x < 0", "empty"),
        ("n < x < n", "empty"),
        ("negative, x > 0", "empty"),
        ("integer, 0 < x < 1", "empty"),
        ("x > inf", "empty"),
        ("1 <= x <= 1", "single value"),
        ("abs(x) < 1", "alone on one side"),
        ("n > 0", "alone on one side"),
        ("x > n, x >= 1", "tighter"),
        ("simplex, x > 0.1", "no further condition"),
        ("positive_vector, total(x) == 1", "`simplex`"),
        ("count_vector, total(x) == 0.5", "positive whole number"),
        ("x > where(n > 0, 1, 2)", "cannot use where"),
    ],
)
def test_bad_domains(text, advice):
    with pytest.raises(FormulaError, match=re.escape(advice)):
        parse_domain(text, "a", SCOPE)
