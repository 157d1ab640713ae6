"""What is derived from small cards, against formulas from the textbooks."""

import pytest
import sympy as sp

from expfam_generator.algebra.tensors import symbol
from expfam_generator.card.expressions import parse_expression
from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.derive.domains import bracket
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.errors import CardError
from expfam_generator.verify.conjugacy import check_conjugacy
from expfam_generator.verify.distance import check_distance
from support.card_text import card_text, load

RAMP = {
    "name": "Ramp",
    "support": "x <= 1",
    "parameters": "{rate: positive}",
    "natural": "{theta: rate}",
    "t": "x",
    "F": "theta - log(theta)",
    "k": "0",
}


def same(got, text):
    names = {item.name: item for item in got.free_symbols}
    positive = {item: sp.Symbol(name, positive=True) for name, item in names.items()}
    return sp.simplify((got - parse_expression(text, names)).xreplace(positive)) == 0


def test_a_closed_dual_has_its_exact_constant():
    found = derive(load(RAMP))
    assert same(found.grad_F[0], "1 - 1/theta")
    assert same(found.grad_G[0], "1/(1 - eta)")
    assert same(found.G, "-1 - log(1 - eta)")
    assert same(found.kl, "log(rate_p/rate_q) + rate_q/rate_p - 1")
    assert same(found.entropy, "1 - log(rate)")
    assert same(found.variance, "1/rate**2")
    assert [c.margin for c in found.expectation_domain] == [1 - symbol("eta")]


def test_elimination_leaves_one_equation():
    inverse = derive(load()).expectation_to_source
    assert inverse.unknowns == (symbol("shape"),)
    ((left, right),) = inverse.equations
    assert same(left - right, "digamma(shape) - log(shape) - eta1 + log(eta2)")


def test_an_unknown_keeps_the_other_parameters_in_their_domains():
    card = load(
        support="real",
        parameters="{a: positive, b: positive}",
        natural="{theta1: -a, theta2: -b}",
        t="[(abs(x) + x)/2, (abs(x) - x)/2]",
        F="log(-1/theta1 - 1/theta2)",
    )
    found, simplifier = derive(card), Simplifier(card)
    simplifier.learn(dict(zip(card.eta, found.source_to_expectation, strict=True)))
    assert bracket(card, found.expectation_to_source, simplifier) == [(0, 1 / card.eta[1])]


def test_a_dimension_that_no_parameter_shows_must_be_given():
    assert load(RAMP, support="real_vector", t="-norm(x)").is_given_dimension
    assert not load(RAMP, support="real_vector", t="-norm(x)", dimension="3").is_given_dimension


def test_a_users_card_gets_its_conjugate_update():
    card = load(RAMP, prior="Gamma")
    conjugacy = derive(card).conjugacy
    assert same(conjugacy.update[0], "prior_shape + weight")
    assert same(conjugacy.update[1], "1/(1/prior_scale + weight*(1 - eta))")
    assert check_conjugacy(card, conjugacy).row == "prior"


def test_a_prior_may_be_a_card_beside_this_one(tmp_path):
    prior = {"name": "ByRate", "parameters": "{a: positive, b: positive}"}
    (tmp_path / "by_rate.yaml").write_text(
        card_text(**prior, natural="{theta1: a - 1, theta2: -b}")
    )
    (tmp_path / "ramp.yaml").write_text(card_text(RAMP, prior="ByRate"))
    card = load_card(tmp_path / "ramp.yaml")
    conjugacy = derive(card).conjugacy
    assert same(conjugacy.update[1], "prior_b + weight*(1 - eta)")
    check_conjugacy(card, conjugacy)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"prior": "Gama"}, "did you mean `Gamma`"),
        ({"prior": "InverseGamma"}, "not conjugate here: the log likelihood has a term in rate"),
        ({"prior": "Dirichlet"}, "draws a vector"),
        ({"prior": "Weibull"}, "cannot have fixed parameters"),
        ({"prior": "Gamma", "parameters": "{rate: rate > 1}"}, "outside the domain"),
    ],
)
def test_a_wrong_prior_is_refused(changes, words):
    card = load(RAMP, **changes)
    with pytest.raises(CardError, match=f"my.yaml:8: prior: .*{words}"):
        check_conjugacy(card, derive(card).conjugacy)


@pytest.mark.parametrize(
    ("distance", "words"),
    [
        ("1.000001*abs(log(rate_p/rate_q))", "short step"),
        ("log(rate_p/rate_q)", "short step"),
        ("abs(rate_p - rate_q)/sqrt(rate_p*rate_q)", "grows"),
    ],
)
def test_a_wrong_distance_is_refused(distance, words):
    right = load(RAMP, fisher_rao="abs(log(rate_p/rate_q))")
    assert check_distance(derive(right), right.fisher_rao).row == "fisher_rao"
    card = load(RAMP, fisher_rao=distance)
    with pytest.raises(CardError, match=f"my.yaml:8: fisher_rao: .*{words}"):
        check_distance(derive(card), card.fisher_rao)
