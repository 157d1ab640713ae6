"""Emitted modules run, whatever a card calls things and whatever its text holds."""

import ast
import doctest
from types import ModuleType

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from expfam_generator.derive import derive
from expfam_generator.emit.module import emit_module
from support.card_text import load

X = np.array([0.5, 1.25, 4.0, 2.5])


def run(card):
    text, module = emit_module(derive(card)), ModuleType("my")
    exec(text, vars(module))
    return module, text


@pytest.mark.parametrize(
    ("first", "second"),
    [("log_x", "peak"), ("solve", "total"), ("k", "t"), ("gap", "slope"), ("α", "constant")],
)
def test_parameters_may_take_the_names_of_intermediates_and_helpers(first, second):
    card = load(
        parameters=f"{{{first}: positive, {second}: positive}}",
        natural=f"{{theta1: {first} - 1, theta2: -1/{second}}}",
    )
    family = run(card)[0].Gamma
    assert_allclose(family(**{first: 2, second: 3}).logpdf(X), stats.gamma.logpdf(X, 2, 0, 3))
    assert_allclose(list(family.fit(X).parameters.values()), stats.gamma.fit(X, floc=0)[::2])


def test_text_stays_text():
    words = 'a """ b \\N{x} \\ % _ é {y} \'\' "'
    quoted = "'" + words.replace("'", "''") + "'"
    module, text = run(load(title=quoted, notes=quoted))
    assert module.Gamma.definition.title == words
    assert words in module.Gamma.__doc__
    assert max(map(len, text.splitlines())) <= 100
    assert len(ast.parse(text).body) == len(ast.parse(run(load())[1]).body)


def test_a_users_examples_run_and_their_notes_do_not():
    module = run(load(notes="'>>>> 1/0'"))[0]
    test = doctest.DocTestParser().get_doctest(module.Gamma.__doc__, vars(module), "my", None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test) == (0, 3)


def test_a_negative_definite_block_may_be_inverted():
    card = load(
        support="real_vector",
        parameters="{mu: real_vector, P: positive_definite}",
        natural="\n  theta1: matvec(P, mu)\n  theta2: -P/2",
        t="\n  - x\n  - outer(x, x)",
        F="-inner(theta1, matvec(inv(theta2), theta1))/4 - logdet(-2*theta2)/2",
    )
    assert_allclose(run(card)[0].F([2.0, 0.0], -np.eye(2)), 1 - np.log(2))


def test_a_vector_and_a_scalar_are_found_together():
    card = load(
        support="positive_vector",
        parameters="{a: positive_vector, b: positive}",
        natural="\n  theta1: a - 1\n  theta2: -b - total(a)",
        t="\n  - log(x)\n  - log(1 + total(x))",
        F="total(lgamma(theta1 + 1)) + lgamma(-theta2 - total(theta1 + 1)) - lgamma(-theta2)",
    )
    family = run(card)[0].Gamma
    found = family.from_expectation(*family(a=[0.5, 2, 7], b=3).expectation)
    assert_allclose([*found.a, found.b], [0.5, 2, 7, 3], rtol=1e-10)
