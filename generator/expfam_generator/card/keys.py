"""The keys of a card: the one definition behind the loader, the schema and the reference page.

To add a key, add an entry to `KEYS` and a field of the same name to `Card`.
"""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from expfam_generator.card import formulas, limits, published, variables
from expfam_generator.card.model import Card
from expfam_generator.card.named import read_let
from expfam_generator.card.names import check_class_name
from expfam_generator.card.reader import Node
from expfam_generator.card.sampler import read_sampler
from expfam_generator.card.scipy_call import read_scipy

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Key:
    """One top-level key. `read` gets its node, and the card as the keys before it left it."""

    read: Callable[[Node, Card], object]
    schema: Schema
    meaning: str
    required: bool = False
    field: str | None = None  # the field of `Card` that it fills, if that has another name


def form(name: str) -> Schema:
    """A reference to one of the forms of value that `schema` defines."""
    return {"$ref": f"#/$defs/{name}"}


def _read_name(node: Node, card: Card) -> str:
    with node.blame():
        check_class_name(node.text())
    return node.text()


def _read_dimension(node: Node, card: Card) -> int:
    if node.text() not in map(str, range(1, limits.PINNED_DIMENSION + 1)):
        raise node.error(f"expected a whole number from 1 to {limits.PINNED_DIMENSION}")
    return int(node.text())


def _prose(node: Node, limit: int) -> str:
    """Free text, as one paragraph."""
    text = " ".join(node.text().split()) if node.value != "" else ""
    if len(text) > limit:
        raise node.error(f"the text is limited to {limit} characters, and has {len(text)}")
    for character in str(node.value).replace("\n", ""):
        # The bidirectional controls would make generated code read otherwise than it runs.
        reorders = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
        if reorders or unicodedata.category(character) in ("Cc", "Cs"):
            raise node.error(
                f"the control character U+{ord(character):04X} is not allowed; put text with a "
                "backslash in single quotes, or in none"
            )
    return unicodedata.normalize("NFC", text)


#: In the order in which they are read. On a card their order is free.
KEYS = {
    "name": Key(_read_name, form("name"), "The name of the Python class.", required=True),
    "title": Key(
        lambda node, card: _prose(node, limits.TITLE_LENGTH),
        {"type": ["string", "number", "null"], "maxLength": limits.TITLE_LENGTH},
        "The heading of the flash card, as plain text. The default is the name, in words.",
    ),
    "notes": Key(
        lambda node, card: _prose(node, limits.NOTES_LENGTH),
        {"type": ["string", "number", "null"], "maxLength": limits.NOTES_LENGTH},
        "A paragraph of plain text for the flash card and the docstring.",
    ),
    "dimension": Key(
        _read_dimension,
        {"type": "integer", "minimum": 1, "maximum": limits.PINNED_DIMENSION},
        "The length d of the card's vectors and matrices, if the family has only one.",
    ),
    "fixed": Key(
        variables.read_fixed,
        {"anyOf": [form("variables"), {"enum": [None, {}, []]}]},
        "The parameters that pick the family, such as a number of trials, each with its domain.",
    ),
    "parameters": Key(
        variables.read_parameters,
        form("variables"),
        "The source parameters, each with its domain.",
        required=True,
    ),
    "support": Key(
        variables.read_support,
        {"anyOf": [form("variable"), form("parts")]},
        "The domain of the observation x, or a domain for each of its parts.",
        required=True,
        field="data",
    ),
    "let": Key(
        read_let,
        form("blocks"),
        "Named subexpressions for the other formulas. The flash card prints each once.",
    ),
    "natural": Key(
        formulas.read_natural,
        form("blocks"),
        "Each block of theta, in the source parameters.",
        required=True,
    ),
    "t": Key(
        formulas.read_t,
        form("formulas"),
        "The sufficient statistic, in x: a formula for each block of theta.",
        required=True,
    ),
    "F": Key(
        formulas.read_log_normalizer,
        form("formula"),
        "The log-normalizer, in the blocks of theta. Without it, F is found by integration.",
    ),
    "k": Key(
        formulas.read_carrier,
        form("formula"),
        "The logarithm of the carrier measure, in x.",
        required=True,
    ),
    "mean": Key(
        formulas.read_mean,
        form("formulas"),
        "The mean, in the source parameters. It is derived when x is a block of t, or an angle.",
    ),
    "variance": Key(
        formulas.read_variance,
        form("formula"),
        "The variance, or a vector's covariance matrix. It is derived when x is a block of t.",
    ),
    "mean_k": Key(
        formulas.read_mean_k,
        form("formula"),
        "The mean of k(x), in the source parameters. It gives the entropy a closed form.",
    ),
    "expectation_domain": Key(
        formulas.read_expectation_domain,
        {"type": ["string", "array"], "items": {"type": "string"}},
        "Strict inequalities in eta, or in eta1, eta2 and so on, where no rule finds them.",
    ),
    "sampler": Key(
        read_sampler,
        form("formulas"),
        "A formula in the source parameters and draws from `rng`.",
    ),
    "scipy": Key(
        read_scipy,
        {"type": "string", "pattern": r"^\s*\w+\s*\("},
        "The same distribution in `scipy.stats`, as `name(keyword=formula, ...)`.",
    ),
    "prior": Key(
        _read_name,
        form("name"),
        "The class name of a conjugate prior for the source parameters.",
    ),
    "fisher_rao": Key(
        formulas.read_distance,
        form("formula"),
        "The Fisher-Rao distance in closed form, with `_p` or `_q` after each source parameter.",
    ),
    "fisher_rao_stable": Key(
        formulas.read_stable_distance,
        form("formula"),
        "The same distance in a form that does not cancel, to compute with. It is not printed.",
    ),
    "published": Key(
        published.read_published,
        published.SCHEMA,
        "Formulas quoted from a source, in order to be checked.",
    ),
}
