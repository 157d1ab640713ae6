"""Formulas that are printed as typed: errata against the digest, and the value of any formula."""

from dataclasses import replace
from random import Random

import pytest
from mpmath import mp

from expfam_generator.card.cells import Typed
from expfam_generator.card.expressions import parse_expression
from expfam_generator.errors import CardError, FormulaError
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import evaluate
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.errata import erratum
from expfam_generator.typeset.formula.notation import Notation
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.formula.typed import as_typed
from expfam_generator.verify.model import CellVerdict, Verdict
from support.card_text import load
from support.latex_reader import by_latex, read
from support.pages import derivation_of


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        (
            "gamma",
            r"= \log\frac{\Gamma(\lambda_{Q})}{\lambda_{P}} + (k_{P} - k_{Q})(\Psi(k_{P}) - \log"
            r"\lambda_{P}) + k_{P}\frac{\lambda_{Q} - \lambda_{P}}{\lambda_{P}}",
        ),
        ("gamma", r"\hat{k}\hat{\lambda} = \sum_{i=1}^{n}x_{i},\quad \log\hat{k} - \Psi(k) ="),
        ("gamma", r"k\text{ for }\alpha"),
        ("normal", r"(\eta_{1}, \eta_{2}) \in \mathbb{R} \times \mathbb{R}^{+}"),
        ("normal", r"-\frac{1}{2}\log(\eta_{1}^{2} - \eta_{2}) + C"),
        ("rayleigh", r"G ( \eta ) = -\log\eta"),
        ("unit_variance_multivariate_normal", r"G ( \eta ) = F ( \theta ) = \frac{1}{2}\eta"),
        ("binomial", r"\hat{p} = \frac{1}{n}\sum_{i=1}^{n}x_{i}"),
        ("multinomial", r"\eta \in [0, n]^{k - 1}"),
        (
            "beta",
            r"(\beta_{Q} - \beta_{P})\Psi(\alpha_{P}) - (\beta_{Q} - \beta_{P})\Psi(\beta_{P})",
        ),
        ("beta", r"\frac{\partial B(\alpha, \beta)}{\partial \alpha} = B(\alpha, \beta)\sum"),
    ],
)
def test_an_erratum_quotes_the_digest_in_its_order_and_its_letters(stem, expected):
    cells = Cells(derivation_of(stem))
    wrong = (cell for cell in cells.card.published if cell.erratum)
    verdicts = (CellVerdict(cell.source, cell.row, Verdict.REFUTED, ()) for cell in wrong)
    assert any(expected in " ".join(erratum(cells, v, "", ()).printed) for v in verdicts)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("symbols: {shap: k}, k: 0", "did you mean `shape`"),
        (r"symbols: {shape: \input}, k: 0", "not allowed in a symbol"),
        (r"k: {printed: 0, left: 'k(\input)'}", "not allowed in a symbol"),
        ("k: {printed: 0, left: 'k_{(x)}'}", "lacks a letter"),
        ("support: {printed: real, left: X}", "unknown key"),
        ("k: 'derivative(x, 2*x)'", "the name of a scalar variable"),
    ],
)
def test_a_faulty_quotation_is_refused(entry, words):
    with pytest.raises(CardError, match=words):
        load(published=f"{{source: A book, {entry}}}")


def test_a_quotation_keeps_the_letters_that_the_page_gives_up():
    card = load(
        parameters="{k: positive, theta: positive}",
        natural="{theta1: k - 1, theta2: -1/theta}",
        published="{source: A book, notation: {b: 1/theta}, source_domain: {k: real, b: positive}}",
    )
    cells = Cells(replace(derivation_of("gamma"), card=card))
    verdict = CellVerdict("A book", "source_domain", Verdict.REFUTED, ())
    quoted, key = erratum(cells, verdict, "", ()).printed
    assert quoted == r"(k, b) \in \mathbb{R} \times \mathbb{R}^{+}"
    assert r"k\text{ for }\kappa,\; b\text{ for }\frac{1}{\vartheta}" in key


def random_text(random, depth):
    if depth == 0:
        return random.choice(["a", "b", "v", "v", "2", "3", "pi"])
    u, v = (f"({random_text(random, random.randrange(depth))})" for _ in range(2))
    calls = ("log", "exp", "sqrt", "abs", "cos", "atan", "gamma", "lgamma", "factorial", "log1p")
    forms = [f"{u}{sign}{v}" for sign in ("+", "-", "*", "*", "/", "/", "**")]
    return random.choice([*forms, f"-{u}", f"{u}**2", *(f + u for f in random.sample(calls, 4))])


def test_a_typed_formula_keeps_its_value():
    card = load(
        parameters=r"{a: positive, b: positive, v: {domain: positive, symbol: \sigma^2}}",
        natural="{theta1: a, theta2: -b, theta3: v}",
        t="[log(x), x, x**2]",
        F="theta1*theta2*theta3",
    )
    random, printer = Random(0), Printer(Notation(card))
    (point,) = points.members(card, 1)
    names, compared = {symbol.name: symbol for symbol in point}, 0
    for _ in range(200):
        text = random_text(random, 4)
        try:
            expected = evaluate(parse_expression(text, names), point)
        except FormulaError:
            continue
        if 1e-6 < abs(expected) < 1e6:
            lines = as_typed(printer, "", Typed(text, names), 33)
            value = read(" ".join(lines), by_latex(card, point))
            assert mp.almosteq(value, expected, 1e-7), f"{text} was printed as {lines}"
            compared += 1
    assert compared > 100
