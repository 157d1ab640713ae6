"""Small cards as text, for the tests of the loader."""

from dataclasses import replace
from pathlib import Path

from expfam_generator.card.load import build_card
from expfam_generator.card.reader import read_text

ROOT = Path(__file__).parents[2]

SCALAR = {
    "name": "Gamma",
    "support": "positive",
    "parameters": "\n  shape: positive\n  scale: {domain: positive, symbol: \\lambda}",
    "natural": "\n  theta1: shape - 1\n  theta2: -1/scale",
    "t": "\n  - log(x)\n  - x",
    "F": "lgamma(theta1 + 1) - (theta1 + 1)*log(-theta2)",
    "k": "0",
}
VECTOR = {
    "name": "Shifted",
    "support": "real_vector",
    "parameters": "{mean: real_vector}",
    "natural": "{theta: mean}",
    "t": "x",
    "F": "inner(theta, theta)/2",
    "k": "-inner(x, x)/2 - d*log(2*pi)/2",
}


def card_text(base=SCALAR, **changes):
    """The text of a card with some keys changed or added; None removes a key."""
    entries = {**base, **changes}
    return "".join(f"{key}: {value}\n" for key, value in entries.items() if value is not None)


def load_text(text):
    """The card that a text holds."""
    return build_card(read_text(text, Path("my.yaml")))


def load(base=SCALAR, **changes):
    """A card with some keys changed."""
    return load_text(card_text(base, **changes))


def content(card):
    """A card without its place, for comparing."""
    return replace(card, path=Path(), lines={})
