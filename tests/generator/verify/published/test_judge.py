"""Verdicts on cells that a user might quote."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from expfam_generator.card.load import load_card
from expfam_generator.card.published import read_published
from expfam_generator.card.reader import read_text
from expfam_generator.derive import derive
from expfam_generator.errors import CardError
from expfam_generator.verify.published import as_json, judge, mismatches
from support.card_text import ROOT

HOLDS = ("proved", "checked")


@cache
def derived(stem):
    return derive(load_card(ROOT / "catalog" / f"{stem}.yaml"))


def quoting(stem, rows):
    """A family's derivation, with those rows in place of its own published block."""
    derivation = derived(stem)
    node = read_text(f"source: A paper\n{rows}", Path("my.yaml"))
    published = read_published(node, derivation.card)
    card = replace(derivation.card, published=published, path=node.path, lines=node.lines())
    return replace(derivation, card=card)


def cell(stem, rows):
    derivation = quoting(stem, rows)
    (verdict,) = judge(derivation)
    return as_json(derivation.card, verdict)


@pytest.mark.parametrize(
    ("stem", "rows"),
    [
        ("gamma", "notation: {rate: 1/scale}\nsource_to_natural: [shape - 1, -rate]"),
        ("gamma", "notation: {rate: 1/scale}\nsource_domain: {rate: positive, shape: positive}"),
        ("gamma", "natural_to_source: {scale: -1/theta2, shape: theta1 + 1}"),
        ("gamma", "expectation_to_source: shape*scale == eta2"),
        ("gamma", "mle: shape*scale == average(x)"),
        ("gamma", "natural_domain: theta1 > -1 and 2*theta2 < 0"),
        ("gamma", "support: 0 <= x < inf"),
        ("normal", "mle: variance == average(x**2) - average(x)**2"),
        ("normal", "expectation_domain: eta2 - eta1**2 > 0"),
        ("binomial", "support: count, x < n + 1"),
        ("binomial", "mle: sum(x)/(n*N)"),
        ("multinomial", "support: count_vector, total(x) == n"),
        ("multivariate_normal", "natural_domain: [real, positive_definite]"),
        ("multivariate_normal", "mle: covariance == average(outer(x, x)) - outer(mean, mean)"),
        ("von_mises", "support: 0 <= x < 2*pi"),
        ("von_mises", "source_domain: [real, positive]"),
        ("von_mises_fisher", "support: sphere"),
    ],
)
def test_proved(stem, rows):
    assert cell(stem, rows)["verdict"] == "proved"


@pytest.mark.parametrize(
    ("stem", "rows"),
    [
        # Legendre's duplication formula is beyond the simplifier.
        ("poisson", "k: -x*log(2) - lgamma((x + 1)/2) - lgamma(x/2 + 1) + log(pi)/2"),
        ("beta", "expectation_domain: exp(eta1) + exp(eta2) < 1"),
        ("normal", "expectation_domain: [eta2 > 0, abs(eta1) < sqrt(eta2)]"),
    ],
)
def test_what_holds_only_numerically_is_not_called_proved(stem, rows):
    assert cell(stem, rows)["verdict"] == "checked"


@pytest.mark.parametrize(
    ("stem", "rows"),
    [
        ("poisson", "grad_F: exp(theta)*tanh(theta)*cosh(theta)/sinh(theta)"),  # 0/0 at rate 1
        ("fixed_variance_normal", "t: log(1 + tanh(x))/2 - log(1 - tanh(x))/2"),  # cancels far out
        ("multinomial", "mle: sum(x)/(n*N)"),
        ("dirichlet", "mle: digamma(alpha) - digamma(total(alpha)) == average(log(x))"),
    ],
)
def test_a_right_formula_is_not_refuted_by_its_form(stem, rows):
    assert cell(stem, rows)["verdict"] in HOLDS


@pytest.mark.parametrize(
    ("stem", "rows"),
    [
        ("poisson", "F: exp(theta) + 1e-12"),
        ("poisson", "kl: rate_q*log(rate_q/rate_p) + rate_p - rate_q"),  # the other direction
        ("poisson", "pdf: rate**x*exp(-rate)/gamma(x)"),
        ("poisson", "source_to_expectation: where(rate < 100, rate, 100)"),
        ("poisson", "G: eta*log(-eta) - eta + C"),
        ("normal", "natural_to_source: [abs(theta1/(2*theta2)), -1/(2*theta2)]"),
        ("normal", "mle: variance == sum((x - mean)**2)/(N - 1)"),
        ("normal", "mle: mean == sum(x)/2"),  # right for two observations
        ("unit_variance_multivariate_normal", "F: inner(theta, theta)/2 + log(2*pi)"),  # at d = 2
        ("dirichlet", "mle: digamma(alpha) == average(log(x))"),
        ("gamma", "G: -log(eta2) + C"),
    ],
)
def test_refuted(stem, rows):
    found = cell(stem, rows)
    assert found["verdict"] == "refuted"
    assert found["counterexample"]["printed"] != found["counterexample"]["right"]
    assert found["right"]


@pytest.mark.parametrize(
    ("stem", "rows", "printed", "is_witness"),
    [
        ("gamma", "support: real", "included", lambda x: x < 0),
        ("gamma", "support: x > 0.001", "excluded", lambda x: 0 < x < 0.001),
        ("gamma", "support: x > -1e-9", "included", lambda x: -1e-9 < x < 0),
        ("gamma", "support: 0 < x < 1e6", "excluded", lambda x: x > 1e6),
        ("gamma", "support: count", "excluded", lambda x: x > 0 and x % 1),
        ("poisson", "support: x >= 0", "included", lambda x: x > 0 and x % 1),
        ("poisson", "support: count, x <= 500", "excluded", lambda x: x > 500),
        ("binomial", "support: count", "included", lambda x, n: x > n),
        ("pareto", "support: positive", "included", lambda x, minimum: 0 < x < minimum),
        ("rayleigh", "source_domain: {scale**2: real}", "included", lambda square: square < 0),
        ("von_mises", "support: 0 < x < pi", "excluded", lambda x: -3.14 < x < 0),
        ("gamma", "natural_domain: [positive, negative]", "excluded", lambda a, b: -1 < a < 0 > b),
    ],
)
def test_a_wrong_set_has_a_witness(stem, rows, printed, is_witness):
    example = cell(stem, rows)["counterexample"]
    assert example["printed"] == printed
    assert is_witness(*map(float, example["point"].values()))


@pytest.mark.parametrize(
    ("stem", "rows"),
    [
        ("multivariate_normal", "expectation_domain: eta2 < 0"),
        ("multivariate_normal", "source_domain: [real, real]"),
        ("dirichlet", "support: positive_vector"),
        ("von_mises_fisher", "support: real_vector"),
    ],
)
def test_a_set_of_tensors_that_is_too_wide(stem, rows):
    assert cell(stem, rows)["counterexample"]["printed"] == "included"


def test_a_small_error_is_shown_with_enough_digits():
    example = cell("poisson", "grad_G: log(eta) + 1/3 - 0.333333")["counterexample"]
    assert (example["printed"], example["right"]) == ("3.333e-7", "0")
    example = cell("poisson", "source_to_expectation: 1.000001*rate")["counterexample"]
    assert (example["printed"], example["right"]) == ("1.000001", "1")


def test_a_gap_that_is_not_constant_is_shown_between_two_points():
    assert cell("centered_laplace", "G: -eta + C")["counterexample"] == {
        "point": {"eta": "1 to 2"},
        "printed": "a change of -1",
        "right": "a change of -0.6931",
    }


def test_a_constant_that_does_not_cancel_is_taken_at_an_exact_point():
    rows = "G: C - (log(1 + inner(eta1, matvec(inv(eta2), eta1))) + logdet(-2*pi*eta2))/2"
    found = cell("multivariate_normal", rows)
    assert (found["verdict"], found["constant"]) == ("up_to_constant", "-d/2")


def errors(stem, rows):
    derivation = quoting(stem, rows)
    return mismatches(derivation.card, judge(derivation))


def test_an_undeclared_mismatch_says_what_is_right_and_how_to_declare_it():
    (error,) = errors("poisson", "F: exp(theta)\ngrad_G: 1/eta")
    assert (error.line, error.key) == (3, "grad_G")
    for part in (
        "A paper",
        "1/eta",
        "log(eta)",
        "at eta = 1: 1 as printed, 0 in truth",
        "erratum:",
    ):
        assert part in error.cause


def test_an_erratum_must_be_refuted():
    assert errors("poisson", "grad_G:\n  printed: 1/eta\n  erratum: Wrong.") == []
    (error,) = errors("poisson", "grad_G:\n  printed: log(eta)\n  erratum: Wrong.")
    assert (error.line, error.key) == (4, "grad_G.erratum")
    assert "the cell holds (proved)" in error.cause


@pytest.mark.parametrize(
    ("stem", "rows", "cause"),
    [
        ("normal", "mle: {printed: mean == x, observations: 1}", "no MLE for one observation"),
        ("normal", "source_domain: {mean**2: positive, variance: positive}", "range of mean"),
    ],
)
def test_a_cell_that_cannot_be_judged_is_an_error(stem, rows, cause):
    with pytest.raises(CardError, match=cause):
        judge(quoting(stem, rows))
