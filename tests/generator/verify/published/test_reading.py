"""Reading the published block, and refusing a bad one at its line and key."""

import re

import pytest

from expfam_generator.derive import derive
from expfam_generator.errors import CardError
from expfam_generator.verify.published import judge, mismatches
from support.card_text import ROOT, SCALAR, VECTOR, card_text, load_text


def text_with(block, base=SCALAR):
    return card_text(base, published="".join(f"\n  {line}" for line in block.split("\n")))


def test_several_sources_are_judged_apart():
    card = load_text(
        text_with("- source: First\n  k: 0\n  t: blank\n- source: Second\n  k: log(x)")
    )
    verdicts = judge(derive(card))
    assert [(v.source, v.row, v.verdict) for v in verdicts] == [
        ("First", "t", "blank"),
        ("First", "k", "proved"),
        ("Second", "k", "refuted"),
    ]
    assert [error.key for error in mismatches(card, verdicts)] == ["published.2.k"]


def test_a_name_of_the_card_wins_over_N_and_C():
    base = VECTOR | {"fixed": "{C: positive, N: positive}"}
    card = load_text(text_with("source: A\nk: C\nmle: N*average(x)", base))
    used = set().union(*(cell.formulas[0].free_symbols for cell in card.published))
    assert {item.symbol for item in card.fixed} <= used


@pytest.mark.parametrize(
    ("rows", "key", "cause"),
    [
        ("KL: 0", "KL", "did you mean `kl`"),
        ("F: shape", "F", "this row is written in theta1, theta2"),
        ("kl: shape", "kl", "shape_p, scale_p, shape_q, scale_q"),
        ("F: theta1^2", "F", "write `**`"),
        ("F:", "F", "the value is missing"),
        ("F: [theta1, theta2]", "F", "expected one formula, found 2"),
        ("F: {formula: theta1}", "F", "expected a formula"),
        ("F: {printed: theta1, errata: Wrong.}", "F.errata", "did you mean `erratum`"),
        ("F: {erratum: Wrong.}", "F.printed", "`printed` is missing"),
        ("F: {printed: blank, erratum: Wrong.}", "F.printed", "cannot have an erratum"),
        ("F: {printed: theta1, observations: 1}", "F.observations", "unknown key"),
        ("G: C*eta1", "G", "end the formula with `+ C`"),
        ("pdf: x + C", "pdf", "only kl, F, G, k"),
        ("grad_F: theta1", "grad_F", "a formula for each of eta1, eta2"),
        ("grad_F: [eta1, eta2]", "grad_F.1", "an expectation parameter"),
        ("mle: scale == x/shape", "mle", "add `observations: 1`"),
        ("mle: scale = sum(x)", "mle", "compare with"),
        ("mle: scale <= sum(x)", "mle", "expected an equation"),
        ("mle: scale == scale", "mle", "says nothing of shape, scale"),
        ("mle: {}", "mle", "write `blank`"),
        ("mle: {printed: scale == x, observations: 2}", "mle.observations", "write 1"),
        ("support: (0, inf)", "support", "as an inequality"),
        ("support: postive", "support", "did you mean `positive`"),
        ("support: simplex", "support", "is a scalar"),
        ("support: []", "support", "write `blank`"),
        ("source_domain: positive", "source_domain", "one domain for each of shape, scale"),
        ("source_domain: {shape: positive}", "source_domain", "one domain for each"),
        ("source_domain: {shape*scale: positive}", "source_domain.shape*scale", "one of them"),
        ("natural_domain: theta1 == 0", "natural_domain", "takes no equation"),
        ("natural_domain: 0 < 1", "natural_domain", "must bound theta1, theta2"),
        ("k: 0\nnotation: {shape: scale}", "notation.shape", "has a meaning"),
        ("notation: {rate: 1/scale}\nF: rate", "F", "stands for other variables"),
    ],
)
def test_a_bad_cell(rows, key, cause):
    text = text_with(f"source: A paper\n{rows}")
    with pytest.raises(CardError, match=re.escape(cause)) as caught:
        load_text(text)
    assert (caught.value.key, caught.value.line) == (f"published.{key}", text.count("\n"))


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("k: 0", "`source` is missing"),
        ("source: A", "nothing is quoted"),
        ("- {source: A, k: 0}\n- {source: A, t: blank}", "already quoted"),
        ('source: "\\e[31m"\nk: 0', "control character"),
    ],
)
def test_a_bad_source(block, cause):
    with pytest.raises(CardError, match=cause):
        load_text(text_with(block))


def test_a_formula_of_the_wrong_shape():
    with pytest.raises(CardError, match="expected a scalar, but the formula is a vector"):
        load_text(text_with("source: A\nF: theta**2/2", VECTOR))


def test_the_documented_blocks_pass():
    blocks = re.findall(
        r"^published:(.*?)```", (ROOT / "docs/published.md").read_text(), re.S | re.M
    )
    assert len(blocks) >= 3
    for block in blocks:
        card = load_text(card_text(published=block))
        assert mismatches(card, judge(derive(card))) == []
