"""The printer: how formulas look, and that what is printed has the value of what was derived."""

import json
from random import Random

import pytest
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.special import LogErfc, LogGamma, Polygamma
from expfam_generator.algebra.tensors import tagged
from expfam_generator.card.expressions import parse_expression
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import evaluate
from expfam_generator.typeset.formula import latex, textbook
from expfam_generator.typeset.formula.lines import COLUMN, broken
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.formula.notation import Notation
from expfam_generator.typeset.formula.printer import Printer
from support.card_text import VECTOR, load
from support.latex_reader import by_latex, read

SCALARS = load(
    parameters=r"{a: positive, b: positive, v: {domain: positive, symbol: \sigma^2}}",
    fixed=r"{n: count, m: {domain: real, symbol: \mu_0}}",
    natural="{theta1: a, theta2: -b, theta3: v}",
    t="[log(x), x, x**2]",
    F="theta1*theta2*theta3",
)
TENSORS = load(VECTOR, fixed=r"{S: {domain: positive_definite, symbol: \Sigma}, p: simplex}")


def parsed(text, card):
    symbols = [variable.symbol for variable in card.data + card.variables] + list(card.theta)
    symbols += [tagged(variable.symbol, tag) for variable in card.parameters for tag in "pq"]
    return parse_expression(text, {symbol.name: symbol for symbol in symbols})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - a", "1 - a"),
        ("-a/(a - 1)", r"\frac{a}{1 - a}"),
        ("3 + log(a)/2 - b", r"\frac{1}{2}\log a - b + 3"),
        ("(m - x)**2/(2*v)", r"\frac{(x - \mu_{0})^{2}}{2\sigma^{2}}"),
        ("v**2 + sqrt(v)", r"\sigma^{4} + \sigma"),
        ("v_p/v_q", r"\frac{\sigma_{P}^{2}}{\sigma_{Q}^{2}}"),
        ("1/sqrt(2*pi*a)", r"\frac{1}{\sqrt{2\pi a}}"),
        ("lgamma(a) - log(factorial(n))", r"\log\Gamma(a) - \log n!"),
        ("digamma(a/2) + trigamma(b)", r"\psi(a/2) + \psi'(b)"),
        ("beta(a, b)", "B(a, b)"),
        ("besseli(a, b)", "I_{a}(b)"),
        ("exp(-x/a)", "e^{-x/a}"),
        ("exp(-x**2/2)", r"\exp\!\left(-\frac{x^{2}}{2}\right)"),
        ("log(1 + exp(theta1))", r"\log(1 + e^{\theta_{1}})"),
        ("log(a)*log(b)", r"\log(a)\log b"),
        ("3*2**a", r"3\cdot 2^{a}"),
        ("exp(cos(1/2)/a)", r"\exp\!\left(\frac{\cos(1/2)}{a}\right)"),
        ("a**(-1/b)", "a^{-1/b}"),
        ("1/(1 + a/b)", r"\frac{b}{a + b}"),
        ("tanh(a/2)", r"\tanh(a/2)"),
        ("sqrt(2)*abs(log(a/b))", r"\sqrt{2}\,\left\lvert\log\frac{a}{b}\right\rvert"),
        ("asinh(sqrt((a/2 + b)/v)/2)", r"\operatorname{arsinh}\sqrt{\frac{a + 2b}{8\sigma^{2}}}"),
        ("log_ndtr(a)", r"\log\Phi(a)"),
        ("zeta(a)", r"\zeta(a)"),
        (
            "where(a > 1, b, inf)",
            r"\begin{cases} b & \text{if } a > 1 \\ \infty & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_scalar_formulas(text, expected):
    assert latex(parsed(text, SCALARS), SCALARS) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("inner(x, matvec(inv(S), x))", r"x^{\top}\Sigma^{-1}x"),
        ("norm(x)", r"\lVert x\rVert"),
        ("inner(x, x)/2", r"\frac{1}{2}\lVert x\rVert^{2}"),
        ("outer(x, x)", r"xx^{\top}"),
        ("logdet(S) - trace(S)", r"\log\det\Sigma - \operatorname{tr}\Sigma"),
        ("total(p*log(p))", r"\sum_{i}p_{i}\log p_{i}"),
        ("log(head(p)/last(p))", r"\left(\log\frac{p_{i}}{p_{d}}\right)_{i<d}"),
        ("total(exp(x/total(p)))", r"\sum_{i}e^{x_{i}/\sum_{j}p_{j}}"),
    ],
)
def test_tensor_formulas(text, expected):
    assert latex(parsed(text, TENSORS), TENSORS) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*digamma(b) - n*digamma(b)", r"(a - n)\psi(b)"),
        ("n*log((n - a)/n) - a*log(n - a)", r"(n - a)\log(n - a) - n\log n"),
        ("1/a**2 + 2/(a*(1 - a)) + 1/(1 - a)**2", r"\frac{1}{a^{2}(1 - a)^{2}}"),
        ("log(2) + log(pi*a/2)/2", r"\frac{1}{2}\log(2\pi a)"),
        ("log(1/(a + b))", r"-\log(a + b)"),
    ],
)
def test_polishing(text, expected):
    formula = textbook.polished(parsed(text, SCALARS), SCALARS)
    assert Printer(Notation(SCALARS)).write(formula) == expected


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        (r"\vec\alpha_{\max}", r"\vec\alpha_{\max,P}"),
        ("k'", r"k_{P}^{\prime}"),
        (r"\log\sigma", r"(\log\sigma)_{P}"),
        ("{a+b}", "(a+b)_{P}"),
        (r"\min", r"{\min}_{P}"),
    ],
)
def test_a_typed_symbol_takes_an_index_as_a_whole(symbol, expected):
    card = load(
        parameters=json.dumps(
            {"shape": {"domain": "positive", "symbol": symbol}, "scale": "positive"}
        )
    )
    assert latex(parsed("shape_p", card), card) == expected


def test_indices_avoid_the_letters_of_the_card():
    card = load(VECTOR, fixed="{i: real, j: real}")
    assert latex(parsed("total(exp(x))", card), card) == r"\sum_{l}e^{x_{l}}"


def random_formula(random, symbols, depth):
    if depth == 0:
        return random.choice(
            [*symbols, *symbols, sp.pi, *map(sp.Rational, ("1", "2", "3/2", "1/2"))]
        )
    u, v = (random_formula(random, symbols, random.randrange(depth)) for _ in range(2))
    forms = [u + v, u - v, u * v, -u * v, u / v, u / v, u**2, u**v, 1 / sp.sqrt(u), sp.sqrt(u)]
    forms += [sp.log(u), sp.log(u) - sp.log(v), sp.exp(-u), sp.cos(u), abs(u - v)]
    return random.choice([*forms, LogGamma(u), Polygamma(0, u), LogErfc(-u / 2), sp.asinh(u)])


def test_printed_formulas_keep_their_value():
    random, printer = Random(0), Printer(Notation(SCALARS))
    (point,) = points.members(SCALARS, 1)
    symbols, compared = sorted(point, key=str), 0
    for _ in range(200):
        formula = random_formula(random, symbols, 4)
        if formula.has(sp.I, sp.nan, sp.zoo, sp.oo, sp.re, sp.im, sp.arg, sp.AccumBounds, sp.asin):
            continue
        expected = evaluate(formula, point)
        if not 1e-6 < abs(expected) < 1e6:
            continue
        compared += 1
        for text in latex(formula, SCALARS), printer.write(textbook.polished(formula, SCALARS)):
            value = read(text, by_latex(SCALARS, point))
            assert mp.almosteq(value, expected, 1e-7), f"{formula} was printed as {text}"
    assert compared > 100


def test_long_sums_break_between_terms():
    formula = parsed(" + ".join(f"lgamma(a + {n})/(b + {n})" for n in range(1, 13)), SCALARS)
    lines = broken(Printer(Notation(SCALARS)), "", textbook.polished(formula, SCALARS))
    (point,) = points.members(SCALARS, 1)
    assert len(lines) > 2
    assert all(width(line) <= COLUMN for line in lines)
    assert mp.almosteq(
        read(" ".join(lines), by_latex(SCALARS, point)), evaluate(formula, point), 1e-12
    )


def test_a_wide_fraction_names_its_parts():
    long = " + ".join(f"digamma(a + {n}*b)" for n in range(1, 10))
    lines = broken(Printer(Notation(SCALARS)), "", parsed(f"log(1 + 1/({long}))", SCALARS))
    assert r"\text{where }A = " in lines[1]
    assert all(width(line) <= 1.15 * COLUMN for line in lines)


def test_each_part_of_a_deep_formula_is_printed_a_few_times():
    a, b = (variable.symbol for variable in SCALARS.parameters[:2])
    formula = a
    for _ in range(25):
        formula = LogGamma(b + formula / a) / b
    notation = Notation(SCALARS)
    Printer(notation).write(formula)
    assert len(notation.texts) < 400
