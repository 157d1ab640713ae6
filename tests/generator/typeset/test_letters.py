"""One symbol has one meaning on a flash card, whatever symbols the card asks for."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from expfam_generator.typeset import page as pages
from expfam_generator.typeset.formula import latex, textbook
from expfam_generator.typeset.formula.letters import PageNotation
from expfam_generator.verify.model import Report
from support.card_text import load
from support.pages import STEMS, card_of, derivation_of

_WORDS = r"\\(?:text|mathrm|mathbb|mathcal|operatorname|begin|end)\{[^{}]*\}"


def with_symbol(stem, symbol):
    """A catalog family whose first parameter asks for that symbol."""
    derived = derivation_of(stem)
    first, *others = derived.card.parameters
    card = replace(derived.card, parameters=(replace(first, latex=symbol), *others))
    return replace(derived, card=card)


def uses_of_the_first_parameters_letter(derived):
    page = pages.build_page(derived, Report((), ()))
    text = re.sub(_WORDS, " ", " ".join(line for row in page.rows for line in row.lines))
    return Counter(re.findall(r"\\[A-Za-z]+|\S", text))[page.arguments[0][1]], page


@pytest.mark.parametrize(
    ("stem", "symbols"),
    [
        ("gamma", r"k t f F G n s x e i \theta \eta \psi \Gamma"),
        ("poisson", r"P Q \alpha s \Lambda H"),
        ("multinomial", r"d i j N s \delta"),
    ],
)
def test_a_parameters_letter_is_used_for_nothing_else(stem, symbols, monkeypatch):
    """It is printed as often as a letter that nothing else could have."""
    monkeypatch.setattr(pages, "figure", lambda derived: None)
    monkeypatch.setattr(pages, "_STRETCHES", (3.0,))
    expected, _ = uses_of_the_first_parameters_letter(with_symbol(stem, r"\chi"))
    for symbol in symbols.split():
        count, page = uses_of_the_first_parameters_letter(with_symbol(stem, symbol))
        assert count == expected, symbol
        assert page.arguments[0][1] == symbol or f" for ${symbol}$" in page.glossary


def test_the_plot_follows_a_new_letter_and_a_saved_model_does_not():
    derived = with_symbol("gamma", "k")
    page = pages.build_page(derived, Report((), ()))
    assert any(label.latex.startswith(r"\kappa = ") for label in page.figure.labels)
    density = textbook.density(derived.log_density, derived.card)
    assert latex(density, derived.card).endswith(r"\Gamma(k)}")


def test_natural_parameters_that_are_called_eta_become_theta():
    card = load(natural="{eta_1: shape - 1, eta_2: -1/scale}", F="eta_1*eta_2")
    notation = PageNotation(card)
    assert [notation.glyph(block).write() for block in card.theta] == [r"\theta_{1}", r"\theta_{2}"]


def test_no_card_of_the_catalog_has_to_give_up_a_symbol():
    assert [stem for stem in STEMS if PageNotation(card_of(stem)).renamed] == []
