"""Comparisons, atoms, indexing, named subexpressions and the hypergeometric functions."""

import itertools
from types import ModuleType

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from expfam_generator import driver
from expfam_generator.derive import derive
from expfam_generator.errors import CardError
from expfam_generator.reference.points import satisfies
from expfam_generator.typeset.formula.typst import translated
from expfam_generator.typeset.model import Page
from support.card_text import load, load_text

CARDS = {
    "Chain": """
dimension: 4
support: binary_vector
parameters: {J: real, h: real}
natural: {theta1: J, theta2: h}
t: [total(x[:-1] == x[1:]), x[0]]
F: (d - 1)*softplus(theta1) + softplus(theta2)
k: 0
""",
    "Spike": """
support: real
parameters: {w: 0 < x < 1, mu: real}
natural: {theta1: logit(w) + mu**2/2, theta2: mu}
t: [x == 0, x]
F: log(exp(theta1) + exp(theta2**2/2))
k: (x != 0)*(-x**2/2 - log(2*pi)/2)
""",
    "Heaped": """
support: count
parameters: {lam: positive, odds: positive}
let: {heap: exp(5*theta2)/factorial(5)}
natural: {theta1: log(odds), theta2: log(lam)}
t: [x == 5, x]
F: log(exp(exp(theta2)) + expm1(theta1)*heap)
k: -lfactorial(x)
""",
    "Capped": """
fixed: {c: positive}
support: 0 < x <= c
parameters: {rate: positive, odds: positive}
natural: {theta1: -rate, theta2: log(odds)}
t: [x, x >= c]
F: log(expm1(theta1*c)/theta1 + exp(theta1*c + theta2))
k: 0
""",
    "CutPowerLaw": """
fixed: {a: positive}
support: x >= 1
parameters: {rate: positive}
natural: {theta: -rate}
t: x
F: log(uppergamma(1 - a, -theta)) + (a - 1)*log(-theta)
k: -a*log(x)
""",
    "FewTrials": """
fixed: {r: positive}
support: positive_count
parameters: {p: 0 < x < 1}
natural: {theta: log(p)}
t: x
F: log(lowerbeta(r + 1, 0, exp(theta))) - r*theta
k: -log(x + r)
""",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("cards"), {}

    def build(name):
        if name not in found:
            path, module = folder / f"{name.lower()}.yaml", ModuleType(name)
            path.write_text(f"name: {name}{CARDS[name]}")
            outcome = driver.build(path)
            assert not outcome.errors
            code, _, page = vars(outcome.products).values()
            exec(code, vars(module))
            found[name] = getattr(module, name), Page.from_json(page)
        return found[name]

    return build


@pytest.mark.parametrize("name", CARDS)
def test_every_row_translates_to_typst(built, name):
    for row in built(name)[1].rows:
        assert all(translated(line).startswith("$") for line in row.lines)


def test_a_chain_of_spins(built):
    family = built("Chain")[0]
    x = np.array(list(itertools.product([0, 1], repeat=4)))
    weights = np.exp(0.7 * (np.diff(x) == 0).sum(axis=1) - 0.4 * x[:, 0])
    assert_allclose(family(J=0.7, h=-0.4).pmf(x), weights / weights.sum(), rtol=1e-12)
    assert_allclose(family.fit(x, weights=weights).J, 0.7, rtol=1e-10)
    with pytest.raises(ValueError, match="dimension 4"):
        family.fit(x[:, :3])


def test_an_atom_inside_a_density(built):
    p, slab = built("Spike")[0](w=0.3, mu=0.5), stats.norm(0.5)
    x, step = np.array([-30, -1, -1e-300, 0, 1e-9, 2]), 0.7 * slab.cdf(0)
    assert_allclose(p.cdf(x), 0.3 * (x >= 0) + 0.7 * slab.cdf(x), rtol=1e-10)
    assert_allclose(p.sf(20), 0.7 * slab.sf(20), rtol=1e-10)
    levels = [0.1, step + 1e-9, step + 0.3 - 1e-9, p.cdf(0), 0.9]
    assert_allclose(p.ppf(levels), [slab.ppf(1 / 7), 0, 0, 0, slab.isf(1 / 7)], rtol=1e-10)
    assert_allclose(p.entropy(), stats.entropy([0.3, 0.7]) + 0.7 * slab.entropy(), rtol=1e-10)
    assert stats.binomtest(np.sum(p.sample(5000, rng=0) == 0), 5000, 0.3).pvalue > 1e-4


@pytest.mark.parametrize(("lam", "odds"), [(3, 4), (3, 0.01), (400, 1e163)])
def test_an_atom_among_counts(built, lam, odds):
    p, x = built("Heaped")[0](lam=lam, odds=odds), np.arange(900)
    mass = special.softmax(stats.poisson.logpmf(x, lam) + np.log(odds) * (x == 5))
    assert_allclose(p.cdf(x), mass.cumsum(), rtol=1e-10)
    levels = np.linspace(0.01, 0.99, 50)
    assert_allclose(p.ppf(levels), mass.cumsum().searchsorted(levels))
    assert_allclose(p.entropy(), stats.entropy(mass), rtol=1e-10)


def test_an_atom_at_an_end_that_moves(built):
    # With these odds, it is an exponential time that is recorded as c if it is longer.
    p, whole = built("Capped")[0](rate=2, odds=0.5, c=[1, 3]), stats.expon(0, 0.5)
    assert_allclose(p.sf([[0.5], [1]]), [[whole.sf(0.5)] * 2, [0, whole.sf(1)]], rtol=1e-10)
    assert_allclose(p.ppf(0.9), [1, whole.ppf(0.9)], rtol=1e-10)
    assert_allclose(p.hazard(1), [1, 2], rtol=1e-10)
    assert_allclose(p.to_scipy().moment(1), whole.cdf([1, 3]) / 2, rtol=1e-10)


def test_incomplete_functions(built):
    p = built("CutPowerLaw")[0](rate=0.3, a=2)
    assert_allclose(p.mean, special.exp1(0.3) / special.expn(2, 0.3), rtol=1e-10)
    x = np.arange(1, 200)
    mass = 0.6**x / (x + 1.5)
    assert_allclose(built("FewTrials")[0](p=0.6, r=1.5).pmf(x), mass / mass.sum(), rtol=1e-10)


def test_a_named_subexpression_is_printed_once(built):
    rows = {row.key: " ".join(row.lines) for row in built("Heaped")[1].rows}
    assert rows["let"].startswith(r"\mathrm{heap} = ")
    assert r"\mathrm{heap}" in rows["F"]


def test_the_bounds_of_one_unknown_give_the_domain_of_eta():
    card = load(
        support="count",
        parameters="{w: 0 < x < 1, lam: positive}",
        natural="{theta1: log(w*exp(lam)/(1 - w) + 1), theta2: log(lam)}",
        t="[x == 0, x]",
        F="log(exp(theta1) + expm1(exp(theta2)))",
        k="-lfactorial(x)",
    )
    conditions = derive(card).expectation_domain
    for zeros, inside in ((0.13, False), (0.14, True)):  # A Poisson of mean 2 has exp(-2) = 0.135.
        assert satisfies(conditions, dict(zip(card.eta, (zeros, 2), strict=True))) == inside


def test_a_named_draw_is_one_draw():
    card = load(let="{u: 'rng.gamma(shape, scale)'}", sampler="3*u - 2*u")
    assert card.sampler == load(sampler="rng.gamma(shape, scale)").sampler


@pytest.mark.parametrize("name", ["max", "psi", "logit", "let", "lambertw", "roll"])
def test_a_parameter_may_have_the_name_of_a_function_or_a_key(name):
    card = load(
        parameters=f"{{{name}: real, b: positive}}", natural=f"{{theta1: {name}, theta2: -b}}"
    )
    assert str(next(iter(card.natural.values()))) == name


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"t": "[log(x), x**shape]"}, "probably not an exponential family.*`fixed`"),
        ({"F": "log(sum(exp(theta1*j), j, 0, inf))"}, "cannot hold a series"),
        ({"F": "struve(theta1, theta2)"}, "we lack it"),
        ({"t": "[x == 0, x]"}, "close the end"),
        ({"t": "[x**2 == 2, x]"}, "`x == c`"),
        ({"t": "[x == 0.1, x]"}, "no float is exactly"),
        ({"F": "theta2*(theta1 > 0)"}, "must be smooth"),
        ({"let": "{u: x}"}, "no formula uses it"),
        ({"let": "{u: v, v: u}", "k": "u"}, "through itself"),
        ({"let": "{u: shape*x}", "k": "u"}, "in `u`, under `let`: `shape` cannot be used here"),
        ({"let": "{theta1: x}"}, "also the name of a variable"),
        ({"dimension": "3"}, "no vector or matrix"),
        ({"support": "binary_vector[3]"}, "dimension: 3"),
    ],
)
def test_errors_name_the_cause(changes, words):
    with pytest.raises(CardError, match=words):
        load(**changes)


def test_entries_are_counted_from_0():
    with pytest.raises(CardError, match="the last one is 3"):
        load_text("name: Chain" + CARDS["Chain"].replace("x[0]", "x[4]"))
