"""LaTeX symbols: the defaults, and the subset that a card may type."""

import pytest

from expfam_generator.card.symbols import default_symbol, safe_symbol
from expfam_generator.errors import FormulaError


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("p", "p"),
        ("alpha", r"\alpha"),
        ("λ", r"\lambda"),
        ("lambda_", r"\lambda"),
        ("Sigma", r"\Sigma"),
        ("sigma2", r"\sigma_{2}"),
        ("a_12", "a_{12}"),
        ("x_min", r"x_{\mathrm{min}}"),
        ("rate", r"\mathrm{rate}"),
        ("rate1", r"\mathrm{rate}_{1}"),
        ("mean_of_log", r"\mathrm{mean\_of\_log}"),
        ("échelle", r"\mathrm{echelle}"),
    ],
)
def test_default_symbols(name, latex):
    assert default_symbol(name) == latex


@pytest.mark.parametrize(
    "text", [r"\sigma^2", r"x_{\min}", r"\hat{\mu}_0^{2}", r"\bar x", "a'", r"x_\mathrm{m}"]
)
def test_safe_symbols_are_kept(text):
    assert safe_symbol(text) == text


@pytest.mark.parametrize(
    ("text", "latex"), [("σ^2", r"\sigma^2"), ("μx", r"\mu x"), (r"$\mu$", r"\mu")]
)
def test_other_spellings_become_commands(text, latex):
    assert safe_symbol(text) == latex


@pytest.mark.parametrize(
    "text",
    [
        *(r"\input{a}", r"\def\a{b}", r"\\", "\\", "^^5cinput", "a%", "a$b", "a&b", "a#", "a~"),
        *("{a", "a}", "}a{", "{}", "a_", "_a", "a_1_2", "a^1^2", "a^1'", r"\hat", r"\hat\bar x"),
        *(r"x_\min", "\theta", "é", "a" * 81, r"\ alpha", r"\α"),
    ],
)
def test_unsafe_or_broken_symbols_are_refused(text):
    with pytest.raises(FormulaError):
        safe_symbol(text)
