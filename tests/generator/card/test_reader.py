"""YAML to text with lines, however the file was saved or typed."""

import pickle
from pathlib import Path

import pytest

from expfam_generator.card import limits
from expfam_generator.card.load import load_card
from expfam_generator.card.reader import read_text
from expfam_generator.errors import CardError
from support.card_text import card_text, content, load, load_text


def plain(node):
    if isinstance(node.value, str):
        return node.value
    if isinstance(node.value, tuple):
        return [plain(entry) for entry in node.value]
    return {key: plain(entry) for key, entry in node.value.items()}


def read(text):
    return plain(read_text(text, Path("my.yaml")))


@pytest.mark.parametrize(
    "text", ["no", "1e3", "0x10", "1_000", "010", "null", "1:30", "2001-01-01"]
)
def test_scalars_stay_text(text):
    assert read(f"a: {text}") == {"a": text}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[log(x), x]", ["log(x)", "x"]),
        ("[inner(x, x), x]", ["inner(x, x)", "x"]),
        ("[f(g(a, b), c, d), h(a,b)]", ["f(g(a, b), c, d)", "h(a, b)"]),
        ("{domain: count, x <= n, symbol: k}", {"domain": "count, x <= n", "symbol": "k"}),
        ("{a: f(x, y, x), b: f(y, x)}", {"a": "f(x, y, x)", "b": "f(y, x)"}),
        ("{a: count, x < n, b: count, x < n}", {"a": "count, x < n", "b": "count, x < n"}),
    ],
)
def test_text_cut_at_a_comma_is_joined(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "the card is empty"),
        ("a: 1\nb: 2\na: 3", 3, "a: the key is repeated; it is also on line 1"),
        ("a:\n  b: 1\n  b: 2", 3, "a.b: the key is repeated"),
        ("a: 1\nb: &x [1, 1]\nc: [*x, *x]", 2, "anchors and aliases"),
        ("a: !!python/name:math.pi ''", 1, "tags"),
        ("a: 1\n---\nb: 2", 2, "second document"),
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a: 1\nb: \x07", 2, "b: the control character U+0007"),
        ("a: " + "[" * 5000, 1, f"limited to {limits.NESTING} levels"),
        ("a: 1\nk:0\nb: 2", 2, "space after the colon"),
        ("a: {domain:real}", 1, "space after the colon"),
        ("a: 1\nk: |x|", 2, "abs(x)"),
        ("a: 1\nk: - log(x)", 2, "leading minus"),
        ("a: > 0", 1, "x > 0"),
        ("title: One: two", 1, "quotes round text that holds a colon"),
        ('symbol: "\\sigma"', 1, "single quotes"),
        ("a: {symbol: \\sigma^{2}}", 1, "holds braces"),
        ("t: [x, y\nF: 1\nk: 0", 1, "brackets match"),
        ("a:\n    b: 1\n  c: 2", 3, "indentation"),
        ('a: "\\UFFFFFFFF"', 1, "too large"),
        ("[a]: 1", 1, "a key must be a name"),
    ],
)
def test_bad_yaml_names_its_line_and_cause(text, line, cause):
    with pytest.raises(CardError) as caught:
        read(text)
    assert str(caught.value).startswith(f"my.yaml:{line}: ")
    assert cause in str(caught.value)


RETYPED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "trailing space": lambda text: text.replace("\n", " \t\n"),
    "no last newline": str.rstrip,
    "wider indent": lambda text: text.replace("\n  ", "\n     "),
    "unindented list": lambda text: text.replace("\n  -", "\n-"),
    "tab after colon": lambda text: text.replace(": ", ":\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "tight": lambda text: text.replace(" + ", "+").replace(") - (", ")-("),
    "loose": lambda text: text.replace("(", " ( ").replace("*", "  *  "),
    "comments": lambda text: "---\n# a card\n" + text.replace("\n", "  # why\n\n"),
    "continued": lambda text: text.replace(") - (", ")\n    - ("),
    "folded": lambda text: text.replace("F: ", "F: >-\n  ").replace(") - (", ")\n    - ("),
    "literal": lambda text: text.replace("F: ", "F: |\n  ").replace(") - (", ")\n  - ("),
    "quoted": lambda text: text.replace("k: 0", "'k': \"0\""),
    "reordered": lambda text: "k: 0\n" + text.replace("k: 0\n", ""),
}


@pytest.mark.parametrize("retype", RETYPED.values(), ids=RETYPED)
def test_other_typing_gives_the_same_card(retype):
    assert retype(card_text()) != card_text()
    assert content(load_text(retype(card_text()))) == content(load())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_encodings_give_the_same_card(tmp_path, encoding):
    path = tmp_path / "my-card.yaml"
    path.write_bytes(card_text(title="Lévy").encode(encoding))
    assert content(load_card(path)) == content(load(title="Lévy"))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.yaml", "name: A\ntitle: Lévy".encode("cp1252"), "a.yaml:2: this is not UTF-8"),
        ("a.yaml", b"#" * (limits.FILE_BYTES + 1), "limited to 65536 bytes"),
        ("__init__.yaml", card_text().encode(), "rename the file"),
        ("a.yaml", None, "cannot read the file"),
    ],
    ids=["legacy encoding", "too long", "stem", "missing"],
)
def test_bad_files(tmp_path, name, data, message):
    if data:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(CardError, match=message):
        load_card(tmp_path / name)


def test_an_error_finds_the_nearest_line_and_survives_pickling():
    error = CardError.at(load(), "natural.theta2.other", "wrong \x1b[0m")
    assert (
        str(pickle.loads(pickle.dumps(error))) == r"my.yaml:8: natural.theta2.other: wrong \x1b[0m"
    )
