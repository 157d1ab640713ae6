"""The catalog's rows: how they read, and that what is printed has the value of what was derived."""

import re
from dataclasses import replace

import pytest
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.special import LogGamma
from expfam_generator.algebra.tensors import tagged
from expfam_generator.derive import derive
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import evaluate, evaluate_all
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.rows import row_of
from support.card_text import load
from support.latex_reader import by_latex, read
from support.pages import STEMS, card_of, derivation_of, page_of, row, user_page

# The reader knows only scalars.
SCALAR_STEMS = [stem for stem in STEMS if not card_of(stem).has_dimension]


@pytest.mark.parametrize(
    ("stem", "key", "expected"),
    [
        ("poisson", "pdf", r"\frac{\lambda^{x}\,e^{-\lambda}}{x!}"),
        ("binomial", "pdf", r"\binom{n}{x}p^{x}(1 - p)^{n - x}"),
        ("binomial", "mle", r"\hat{p} = \frac{1}{nN}\sum_{i=1}^{N}x_{i}"),
        ("binomial", "support", r"x \in \{0, 1, \ldots, n\}"),
        ("beta", "F", r"\log B(\theta_{1} + 1, \theta_{2} + 1)"),
        ("normal", "expectation_domain", r"\eta_{2} > \eta_{1}^{2}"),
        ("gamma", "expectation_to_source", r"\alpha\text{ solves }"),
        ("multivariate_normal", "pdf", r"(x - \mu)^{\top}\Sigma^{-1}(x - \mu)"),
        ("multivariate_normal", "fisher", r"\mathrm{d}\mu^{\top}\,\Sigma^{-1}\,\mathrm{d}\mu"),
        ("dirichlet", "pdf", r"\prod_{i}x_{i}^{\alpha_{i} - 1}"),
        ("dirichlet", "grad_F", r"\psi(d + \sum_{j}\theta_{j})"),
        ("chi", "expectation_to_source", r"\psi(\nu/2) = 2\eta - \log 2"),
        (
            "truncated_normal",
            "source_to_expectation",
            r"\frac{\varphi(\mu/\sigma)}{\Phi(\mu/\sigma)}",
        ),
        ("multinomial", "mle", r"\hat{p} = \frac{1}{nN}\sum_{i=1}^{N}x^{(i)}"),
        ("multinomial", "prior", r"\alpha_{N} = \alpha_{0} + \sum_{i=1}^{N}x^{(i)}"),
        ("multinomial", "fisher_rao", r"\arccos(\sum_{i}\sqrt{p_{P,i}p_{Q,i}})"),
        ("poisson", "fisher_rao", r"2\lvert\sqrt{\lambda_{P}} - \sqrt{\lambda_{Q}}\rvert"),
        ("poisson", "prior", r"(\mathrm{shape}\;\alpha_{0}, \mathrm{scale}\;s_{0})"),
        ("complex_von_mises", "source_to_expectation", r"\frac{w_{\mathrm{re}}}{\kappa}"),
        ("matrix_normal_wishart", "mle", r"\overline{BP}\,\overline{P}^{-1}"),
        ("softplus_normal", "let", r"y = \log(e^{x} - 1)"),
        ("binomial", "prior", r"p \sim \mathrm{Beta}(\alpha_{0}, \beta_{0})"),
        ("binomial", "prior", r"\beta_{N} = \beta_{0} + nN - \sum_{i=1}^{N}x_{i}"),
        ("pareto", "mean", r"{\alpha - 1}\quad(\text{if }\alpha > 1)"),
        ("chi", "mean", r"\Gamma((\nu + 1)/2)}{\Gamma(\nu/2)}"),
        ("multinomial", "variance", r"\operatorname{Cov}[x] = n\operatorname{diag}(p)"),
        ("wishart", "variance", r"[X_{i,j}] = \nu(V_{i,j}^{2} + V_{i,i}V_{j,j})"),
        ("poisson", "hess_F", r"{Cov}[t(x)] = \mathcal{I}(\boldsymbol{\Theta}) = e^{\theta}"),
        ("beta", "hess_F", r"\begin{pmatrix} \psi'("),
        ("multinomial", "hess_F", r"\partial_{i}\partial_{j}F = np_{i}\delta_{i,j} - np_{i}p_{j}"),
        ("multivariate_normal", "hess_F", r"\theta_{1}^{\top}\,\Sigma\,\mathrm{d}\theta_{1}"),
        ("normal", "prior", r"\frac{1}{2}\sum_{i=1}^{n}(x_{i} - \overline{x})^{2}"),
    ],
)
def test_rows_read_as_in_a_textbook(stem, key, expected):
    assert expected in row(derivation_of(stem), key)


@pytest.mark.parametrize("stem", SCALAR_STEMS)
def test_catalog_rows_keep_their_value(stem):
    derived = derivation_of(stem)
    card = derived.card
    member, other = points.members(card, 2)
    point = member | points.observations(card, member, 1)[0]
    point |= zip(
        derived.at_source, evaluate_all([*derived.at_source.values()], member), strict=True
    )
    for variable in card.parameters:
        point[tagged(variable.symbol, "p")] = member[variable.symbol]
        point[tagged(variable.symbol, "q")] = other[variable.symbol]
    point |= zip(card.named, evaluate_all([*card.named.values()], point), strict=True)
    formulas = {"pdf": sp.exp(derived.log_density, evaluate=False), "kl": derived.kl}
    formulas |= {"F": card.F, "G": derived.G, "k": card.k, "entropy": derived.entropy}
    formulas["fisher_rao"] = card.fisher_rao
    if derived.integral is None and len(card.data) == 1:
        moments = {"mean": derived.mean and derived.mean[0], "variance": derived.variance}
        finite = (key for key, m in moments.items() if m and mp.isfinite(evaluate(m, point)))
        formulas |= {key: moments[key] for key in finite}
    if len(card.parameters) == 1:
        formulas["hess_F"] = derived.hess_F.image[0].diff(derived.hess_F.steps[0])
        formulas["fisher"] = derived.fisher.image[0].diff(derived.fisher.steps[0])
    if derived.integral is not None:  # Its other rows are the general ones, in F.
        formulas = {"k": card.k}
    for key, formula in formulas.items():
        if formula is not None:
            between_atoms = row(derived, key).split(r"\text{otherwise }")[-1]
            text = between_atoms.split(" = ", 3 if key == "hess_F" else 1)[-1]
            text = re.split(r"\\text\{with \}|\\quad\(\\text\{if \}", text)[0]
            text, *parts = re.split(r"\\text\{(?:where|and) \}", text)
            values = by_latex(card, point)
            for name, part in (definition.split(" = ") for definition in reversed(parts)):
                values[name] = read(part, values)
            value = read(text.removesuffix(r",\quad "), values)
            assert mp.almosteq(value, evaluate(formula, point), 1e-9, 1e-11), text


def test_a_moment_that_is_infinite_or_has_no_closed_form_is_left_out():
    for stem in ("levy", "logit_normal", "conway_maxwell_poisson"):
        assert row(derivation_of(stem), "mean") == row(derivation_of(stem), "variance") == ""


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_an_inverse_sine_or_cosine_is_printed_as_one(name):
    derived = derivation_of("exponential")
    card = load(support="0 < x < 1", k=f"a{name}(x)")
    assert row(replace(derived, card=card), "k") == rf"k(x) = \arc{name} x"


def test_a_hessian_that_is_too_long_keeps_its_names_at_every_width():
    cells = Cells(derivation_of("rectified_normal"))
    first, again = (row_of(cells, "hess_F")[1] for _ in range(2))
    assert first == again
    assert r"\operatorname{Cov}" in first[0]
    assert "Jacobian" in first[1]


def test_a_cleared_denominator_leaves_no_common_factor():
    card = load(
        support="count",
        parameters="{p: probability}",
        fixed="{r: positive}",
        natural="{theta: log(p)}",
        t="x",
        F="-r*log(1 - exp(theta))",
        k="lgamma(x + r) - lgamma(r) - lgamma(x + 1)",
    )
    derived = derive(card)
    assert row(derived, "expectation_to_source") == r"p = \frac{\eta}{\eta + r}"
    assert row(derived, "mle") == r"\hat{p} = \frac{\overline{x}}{\overline{x} + r}"


def test_the_glossary_leaves_out_what_only_a_discarded_form_has():
    page = user_page(
        support="count_vector",
        parameters="{lam: positive_vector}",
        natural="{theta: log(lam)}",
        t="x",
        F="total(exp(theta))",
        k="-total(log(factorial(x)))",
    )
    assert r"\delta" not in "".join(line for each in page.rows for line in each.lines)
    assert r"\delta" not in page.glossary
    assert r"\delta" in page_of("multinomial").glossary


def test_a_prior_does_not_take_a_symbol_of_the_card():
    card = load(
        support="real",
        parameters="{m: real}",
        fixed=r"{v: {domain: positive, symbol: \sigma_0^2}}",
        natural="{theta: m/v}",
        t="x",
        F="v*theta**2/2",
        k="-x**2/(2*v) - log(2*pi*v)/2",
        prior="Normal",
    )
    assert r"\mathrm{variance}\;\tau_{0}^{2}" in row(derive(card), "prior")


def test_a_row_that_would_fill_the_page_gives_way_to_the_general_formula():
    derived = derivation_of("gamma")
    shape = tagged(derived.card.parameters[0].symbol, "p")
    text = row(replace(derived, kl=sum(LogGamma(shape + n) / (shape + n) for n in range(60))), "kl")
    assert r"F(\boldsymbol{\Theta}_{Q}) - F(\boldsymbol{\Theta}_{P})" in text
    assert text.endswith(r"\mathrm{kl}")


def test_powers_of_a_named_ratio_cancel():
    assert r"\exp" not in row(derivation_of("truncated_normal"), "fisher")
