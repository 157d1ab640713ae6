"""Whole cards: what they hold, and where each mistake is reported."""

import inspect

import numpy as np
import pytest
import sympy as sp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.algebra.special import LogGamma
from expfam_generator.algebra.tensors import Draw, Shape, shape_of, symbol
from expfam_generator.card.sampler import NUMPY_DRAWS
from expfam_generator.errors import CardError
from support.card_text import SCALAR, VECTOR, load

x, shape, scale, theta1, theta2 = map(symbol, ["x", "shape", "scale", "theta1", "theta2"])


def named(name):
    """The changes that give the first parameter another name."""
    return {key: SCALAR[key].replace("shape", name) for key in ("parameters", "natural")}


def test_the_required_keys():
    card = load()
    assert (card.name, card.title, card.stem) == ("Gamma", "Gamma", "my")
    assert [(item.name, item.latex) for item in card.parameters] == [
        ("shape", r"\mathrm{shape}"),
        ("scale", r"\lambda"),
    ]
    assert card.natural == {theta1: shape - 1, theta2: -1 / scale}
    assert (card.t, card.k) == ((sp.log(x), x), 0)
    assert card.F - LogGamma(theta1 + 1) == -((theta1 + 1) * sp.log(-theta2))
    assert (card.lines["natural.theta2"], card.lines["t.2"], card.lines["k"]) == (8, 11, 13)


def test_the_optional_keys():
    card = load(
        title=r"""Lévy's "50%" a_b \c""",
        notes="|\n  One\n  two",
        mean="shape*scale",
        expectation_domain="[0 < eta2 < inf, log(eta2) > eta1]",
        sampler="rng.gamma(shape) - rng.gamma(shape)",
        scipy="gamma(a=shape, scale=scale)",
        published="{source: A book, k: 0}",
    )
    eta1, eta2 = card.eta
    assert (card.title, card.notes) == (r"""Lévy's "50%" a_b \c""", "One two")
    assert card.mean == (shape * scale,)
    assert card.expectation_domain == (Condition(0, eta2), Condition(eta1, sp.log(eta2)))
    assert len(card.sampler[0].atoms(Draw)) == 2
    assert (card.scipy.name, card.scipy.keywords) == ("gamma", {"a": shape, "scale": scale})
    assert [(cell.source, cell.row) for cell in card.published] == [("A book", "k")]


def test_an_observation_in_parts():
    card = load(
        support="{m: real, v: positive}",
        t="[m, v]",
        sampler="[rng.normal(), m**2 + rng.normal()]",
    )
    assert [part.name for part in card.data] == ["m", "v"]
    assert len(sp.Tuple(*card.sampler).atoms(Draw)) == 2


@pytest.mark.parametrize("sampler", ["rng.normal(mean, 1)", "rng.noise(d)", "rng.log_gamma(mean)"])
def test_vector_draws(sampler):
    card = load(VECTOR, sampler=sampler)
    assert shape_of(card.theta[0]) is shape_of(card.sampler[0]) is Shape.VECTOR


@pytest.mark.parametrize(("name", "arguments"), NUMPY_DRAWS.items())
def test_draws_take_numpys_arguments(name, arguments):
    theirs = list(inspect.signature(getattr(np.random.default_rng(0), name)).parameters)
    ours = [argument.partition("=")[0] for argument in arguments.split(", ") if argument]
    assert ours == theirs[: theirs.index("size")]


@pytest.mark.parametrize(
    "name",
    ["k", "t", "n", "d", "e", "beta", "gamma", "mean", "variance", "theta", "α", "a_p", "no"],
)
def test_natural_names_are_allowed(name):
    assert load(**named(name)).natural[theta1] == symbol(name) - 1


def long_form(fields):
    return {"parameters": f"\n  shape: {{{fields}}}\n  scale: positive"}


BAD_CARDS = [
    ({"suport": "real"}, "14: suport", "did you mean `support`"),
    ({"F": None, "f": "1"}, "13: f", "did you mean `F`"),
    ({"k": None}, "1: k", "required key `k` is missing"),
    ({"k": ""}, "13: k", "the value is missing"),
    ({"k": "[0]"}, "13: k", "expected text, found a list"),
    ({"name": "My family"}, "1: name", "write `MyFamily`"),
    ({"name": "class"}, "1: name", "reserved word"),
    ({"name": "Family"}, "1: name", "needs the name"),
    ({"title": '"a\\bc"'}, "14: title", "control character U+0008"),
    ({"title": "a\u202eb"}, "14: title", "control character U+202E"),
    ({"title": "a" * 121}, "14: title", "limited to 120"),
    (named("lambda"), "4: parameters.lambda", "call it `lam`"),
    (named("_a"), "4: parameters._a", "call it `a`"),
    (named("ℓ"), "4: parameters.ℓ", "as `l`"),
    (named("a-b"), "4: parameters.a-b", "is not a name"),
    (named("x"), "4: parameters.x", "is the observation"),
    (named("size"), "4: parameters.size", "call it `n`"),
    (named("entropy"), "4: parameters.entropy", "attribute of every member"),
    (named("eta1"), "4: parameters.eta1", "an expectation parameter"),
    (named("scale_p"), "4: parameters.scale_p", "a copy of `scale`"),
    (named("theta1"), "7: natural.theta1", "also declared under `parameters`"),
    ({"fixed": "{scale: real}"}, "5: parameters.scale", "also declared under `fixed`"),
    ({"fixed": "{" + ", ".join(f"a{i}: real" for i in range(9)) + "}"}, "14: fixed", "1 to 8"),
    ({"parameters": "[shape, scale]"}, "3: parameters", "`key: value` entries"),
    (long_form("domian: real"), "4: parameters.shape.domian", "did you mean `domain`"),
    (long_form("symbol: k"), "4: parameters.shape.domain", "is missing"),
    (long_form("domain: count"), "4: parameters.shape", "belongs under `fixed`"),
    (long_form("domain: x > scale"), "4: parameters.shape.domain", "parameters above it"),
    (long_form("domain: x > d"), "4: parameters.shape", "no vector or matrix"),
    (long_form(r"domain: real, symbol: \lamda"), "4: parameters.shape.symbol", r"`\lambda`"),
    (long_form("domain: positive, typical: [1, 0]"), "4: parameters.shape.typical.2", "outside"),
    (
        {"fixed": "{a: {domain: real, typical: 5}}", **long_form("domain: x > a, typical: 4")},
        "4: parameters.shape.typical",
        "outside",
    ),
    ({"fixed": "{n: {domain: count, typical: 1.5}}"}, "14: fixed.n.typical", "outside"),
    ({"support": "x > scale"}, "2: support", "only on parameters under `fixed`"),
    ({"support": "[0, 1]"}, "2: support", "as an inequality"),
    ({"support": "count, x <= n", "fixed": "{n: positive}"}, "2: support", "whole number"),
    ({"support": "{domain: real, typical: 1}"}, "2: support", "only parameters"),
    ({"support": "{y: real}"}, "2: support", "is called x"),
    ({"support": "{domian: real, symbol: y}"}, "2: support.domian", "did you mean `domain`"),
    ({"support": "{a: real, b: positive_definite}"}, "2: support", "scalars and vectors"),
    ({"support": "{a: real, b: real}"}, "10: t.1", "in the parts a, b"),
    ({"natural": "{theta1: shape, theta2: -shape}"}, "5: parameters.scale", "no natural parameter"),
    ({"natural": "{theta1: shape*scale, theta2: 1}"}, "6: natural.theta2", "constant"),
    ({"natural": "{theta1: shpae, theta2: scale}"}, "6: natural.theta1", "did you mean `shape`"),
    ({"natural": "{theta1: shape*x, theta2: scale}"}, "6: natural.theta1", "the observation"),
    ({"t": "x"}, "9: t", "t has 1 and `natural` has 2"),
    ({"t": "log(x), x"}, "9: t", "square brackets"),
    ({"t": "[x, 1]"}, "9: t.2", "not minimal"),
    ({"t": "[x, x/scale]"}, "9: t.2", "it is a source parameter, and t may use only"),
    ({"F": "theta1*theta2*x"}, "12: F", "it is the observation"),
    ({"F": "lgamma(shape)"}, "12: F", "F may use only theta1, theta2 and fixed"),
    ({"F": "theta1**2"}, "12: F", "does not depend on theta2"),
    ({"k": "theta1"}, "13: k", "it is a natural parameter"),
    ({"k": "d"}, "13: k", "no vector or matrix"),
    ({"k": "where(x > 1, 0, -inf)"}, "13: k", "cannot use inf"),
    ({"k": "rng.normal()"}, "13: k", "only a sampler draws"),
    ({"mean": "[shape, scale]"}, "14: mean", "one formula for each of (x)"),
    ({"expectation_domain": "eta2 >= 0"}, "14: expectation_domain", "is open"),
    ({"expectation_domain": "1 > 0"}, "14: expectation_domain", "must bound eta1, eta2"),
    ({"sampler": "rng.gama(shape)"}, "14: sampler", "did you mean `gamma`"),
    ({"sampler": "rng.shuffle(shape)"}, "14: sampler", "unknown method"),
    ({"sampler": "rng.gamma(shape, scale, 5)"}, "14: sampler", "cannot take 3"),
    ({"sampler": "shape"}, "14: sampler", "must draw"),
    ({"scipy": "gama(a=shape)"}, "14: scipy", "did you mean `gamma`"),
    ({"scipy": "describe(a=shape)"}, "14: scipy", "not a distribution"),
    ({"scipy": "gamma(shape)"}, "14: scipy", "by keyword"),
    ({"scipy": "gamma(k=shape)"}, "14: scipy", "takes a, loc, scale"),
    ({"scipy": "gamma(scale=scale)"}, "14: scipy", "also needs a"),
    ({"base": VECTOR, "t": "[inner(x, x)]"}, "5: t.1", "this is a scalar, and theta is a vector"),
    ({"base": VECTOR, "F": "theta**2"}, "6: F", "expected a scalar"),
    ({"base": VECTOR, "fixed": "{d: count}"}, "8: fixed.d", "is the dimension"),
    ({"base": VECTOR, "variance": "mean"}, "8: variance", "expected a matrix"),
    ({"base": VECTOR, "variance": "cholesky(identity(d))"}, "8: variance", "only in a sampler"),
    ({"base": VECTOR, "sampler": "rng.normal()"}, "8: sampler", "expected a vector"),
    ({"base": VECTOR, "sampler": "rng.noise(3)"}, "8: sampler", "length of a vector is d"),
    ({"base": VECTOR, "sampler": "rng.counts(mean, 1)"}, "8: sampler", "expected a scalar"),
]


@pytest.mark.parametrize(("changes", "place", "cause"), BAD_CARDS, ids=[c[1] for c in BAD_CARDS])
def test_a_bad_card_gives_file_line_key_and_cause(changes, place, cause):
    with pytest.raises(CardError) as caught:
        load(**changes)
    assert str(caught.value).startswith(f"my.yaml:{place}: ")
    assert cause in caught.value.cause
