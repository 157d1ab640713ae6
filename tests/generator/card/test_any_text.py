"""Any text gives a card or an error that says where and why."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from expfam_generator.card.domains import WORDS
from expfam_generator.card.functions import FUNCTIONS
from expfam_generator.card.keys import KEYS
from expfam_generator.card.load import load_card
from expfam_generator.errors import CardError
from support.card_text import VECTOR, card_text, load_text

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)

GOOD = [
    card_text(
        fixed="{n: {domain: count, x <= 9, typical: [1, 2]}}",
        mean="where(shape > 1, scale/(shape - 1), inf)",
        expectation_domain="[eta2 > 0]",
        sampler="rng.gamma(shape, scale)",
        scipy="gamma(a=shape)",
        published="{source: A book, k: 0, support: positive, mle: [average(x), 1]}",
    ),
    card_text(VECTOR, title="A title", variance="identity(d)", sampler="mean + rng.noise(d)"),
]
NUMBERS = ["0", "1", "2", "9", "0.5", "1e20", "1e-20", "pi", "inf"]
PIECES = st.sampled_from(
    [
        *"-+*/^(),.:=<>[]{}&!|#'\"\\%@?\t\n ",
        *("**", "==", ": ", "- ", "\n  ", " and ", "---", "x", "d", "lambda", "rng.", "theta"),
        *(*NUMBERS, *KEYS, *WORDS, *FUNCTIONS),
    ]
) | st.text(max_size=2)


def compound(parts):
    calls = st.builds(
        lambda name, arguments: f"{name}({', '.join(arguments)})",
        st.sampled_from(list(FUNCTIONS)),
        st.lists(parts, min_size=1, max_size=2),
    )
    signs = st.sampled_from(["+", "-", "*", "/", "**"])
    return calls | st.builds("({} {} {})".format, parts, signs, parts)


FORMULAS = st.recursive(st.sampled_from(["x", "d", "last(x)", "outer(x, x)", *NUMBERS]), compound)


def check(load, source):
    try:
        card = load(source)
    except CardError as error:
        assert error.line >= 1
        assert error.cause
        assert str(error).isprintable()
    else:
        assert card.name.isidentifier()
        assert len(card.t) == len(card.theta) > 0


@SEEDED
@given(st.text() | st.lists(PIECES).map("".join))
def test_any_text(text):
    check(load_text, text)


@SEEDED
@given(st.binary())
def test_any_bytes(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_bytes(data)
    check(load_card, path)


@settings(SEEDED, max_examples=500)
@given(st.sampled_from(GOOD), st.data())
def test_any_mutation_of_a_good_card(text, data):
    assert load_text(text).sampler
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(tokens)))
        tokens[start : start + data.draw(st.integers(0, 2))] = [data.draw(PIECES)]
    check(load_text, "".join(tokens))


@SEEDED
@given(FORMULAS, st.sampled_from(["k", "t", "support"]))
def test_any_formula(formula, key):
    value = f"real_vector, x > {formula}" if key == "support" else formula
    check(load_text, card_text(VECTOR, **{key: value}))
