"""The twelve cards of arXiv:0911.4863v1, cell by cell."""

import json
import math
from functools import cache

import pytest
from scipy import integrate, stats

from expfam_generator.card.cells import ROWS
from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.reference.evaluate import evaluate
from expfam_generator.verify.published import as_json, judge, mismatches
from support.card_text import ROOT

WRONG = {
    "normal": {"expectation_domain", "G"},
    "fixed_variance_normal": set(),
    "multivariate_normal": set(),
    "unit_variance_multivariate_normal": {"G"},
    "poisson": {"support"},
    "centered_laplace": set(),
    "bernoulli": {"natural_domain"},
    "binomial": {"support", "mle", "expectation_domain"},
    "multinomial": {"support", "expectation_domain"},
    "rayleigh": {"G"},
    "gamma": {"kl", "mle", "t"},
    "beta": {"kl", "mle"},
}


@cache
def judged(stem):
    card = load_card(ROOT / "catalog" / f"{stem}.yaml")
    return card, judge(derive(card))


def cells(stem):
    card, verdicts = judged(stem)
    return {verdict.row: json.loads(json.dumps(as_json(card, verdict))) for verdict in verdicts}


@pytest.mark.parametrize("stem", WRONG)
def test_every_row_has_a_verdict_and_only_the_errata_are_refuted(stem):
    found = cells(stem)
    assert tuple(found) == ROWS
    assert {row for row, cell in found.items() if cell["verdict"] == "refuted"} == WRONG[stem]
    assert mismatches(*judged(stem)) == []
    for row in WRONG[stem]:
        example = found[row]["counterexample"]
        assert example["point"]
        assert example["printed"] != example["right"]
        assert found[row]["printed"] != found[row]["right"]


def test_all_that_holds_is_proved_but_for_one_use_of_the_determinant_lemma():
    checked = {
        (stem, row)
        for stem in WRONG
        for row, cell in cells(stem).items()
        if cell["verdict"] == "checked"
    }
    assert checked <= {("multivariate_normal", "G")}


@pytest.mark.parametrize(
    ("stem", "constant"),
    [
        # With k = 0, G is minus the entropy; the printed part is 0 at scale 1.
        ("centered_laplace", -stats.laplace().entropy()),
        # G(0) = -F(0), since theta = 0 there; here the variance is 3.
        ("fixed_variance_normal", -math.log(6 * math.pi) / 2),
        ("poisson", 0),
        ("bernoulli", 0),
        ("binomial", math.log(6)),
        ("multinomial", math.log(6 / 27)),
    ],
)
def test_the_constant_of_G(stem, constant):
    card, verdicts = judged(stem)
    verdict = verdicts[ROWS.index("G")]
    assert verdict.verdict == "up_to_constant"
    value = evaluate(verdict.constant, {item.symbol: 3 for item in card.fixed})
    assert float(value) == pytest.approx(constant, abs=1e-14)


@pytest.mark.parametrize(
    ("stem", "member"),
    [
        ("gamma", lambda at, tag: stats.gamma(at[f"shape_{tag}"], scale=at[f"scale_{tag}"])),
        ("beta", lambda at, tag: stats.beta(at[f"alpha_{tag}"], at[f"beta_{tag}"])),
    ],
)
def test_the_right_divergence_at_a_counterexample_agrees_with_quadrature(stem, member):
    example = cells(stem)["kl"]["counterexample"]
    at = {name: float(value) for name, value in example["point"].items()}
    p, q = member(at, "p"), member(at, "q")
    kl, _ = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), *p.support())
    assert float(example["right"]) == pytest.approx(kl, rel=5e-4)  # four digits are printed


def test_a_logarithm_of_a_negative_number_is_refuted_despite_its_constant():
    example = cells("normal")["G"]["counterexample"]
    eta1, eta2 = map(float, example["point"].values())
    assert example["printed"] == "not a real number"
    entropy = stats.norm(eta1, math.sqrt(eta2 - eta1**2)).entropy()
    assert float(example["right"]) == pytest.approx(-entropy, rel=5e-4)


def test_the_box_for_expected_counts_is_refuted_only_past_two_outcomes():
    assert cells("multinomial")["expectation_domain"]["counterexample"] == {
        "point": {"eta": "(2, 2)", "d": "3", "n": "3"},
        "printed": "included",
        "right": "excluded",
    }
