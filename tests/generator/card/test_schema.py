"""The JSON Schema and the reference page agree with the loader."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from expfam_generator.card.keys import KEYS
from expfam_generator.card.load import load_card
from expfam_generator.card.schema import json_schema
from expfam_generator.card.tables import refreshed, tables
from expfam_generator.errors import CardError
from expfam_runtime.sampling import OWN_DRAWS
from support.card_text import ROOT, card_text, load_text

VALIDATOR = Draft202012Validator(json.loads(json.dumps(json_schema())))
PAGE = (ROOT / "docs" / "card-format.md").read_text("utf-8")


def test_the_schema_is_valid_and_has_every_key():
    Draft202012Validator.check_schema(json_schema())
    assert list(json_schema()["properties"]) == list(KEYS)


@pytest.mark.parametrize("path", sorted(ROOT.glob("catalog/*.yaml")), ids=lambda path: path.stem)
def test_catalog_cards_load_and_validate(path):
    document = yaml.safe_load(path.read_text("utf-8"))
    VALIDATOR.validate(document)
    assert load_card(path).name == document["name"]


@pytest.mark.parametrize(
    "changes",
    [
        {"fixed": ""},
        {"fixed": "{n: {domain: count, x <= 9, typical: 3}}"},
        {"fixed": "{n: count, x <= 9}"},
        {"support": "{domain: positive, symbol: y}"},
        {"title": "1984"},
    ],
    ids=str,
)
def test_both_accept(changes):
    VALIDATOR.validate(yaml.safe_load(card_text(**changes)))
    assert load_text(card_text(**changes)).name == "Gamma"


@pytest.mark.parametrize(
    "changes",
    [
        {"k": None},
        {"suport": "real"},
        {"support": "postive"},
        {"support": "[0, 1]"},
        {"name": "My family"},
        {"name": "Family"},
        {"parameters": "{lambda: positive}"},
        {"parameters": "{a: {symbol: a}}"},
        {"parameters": "{a: {domain: real, typcal: 1}}"},
        {"natural": "[shape, scale]"},
        {"k": "x^2"},
        {"title": "a" * 121},
        {"scipy": "gamma"},
        {"published": "{k: 0}"},
    ],
    ids=lambda changes: str(changes)[:40],
)
def test_both_refuse(changes):
    assert not VALIDATOR.is_valid(yaml.safe_load(card_text(**changes)))
    with pytest.raises(CardError):
        load_text(card_text(**changes))


def test_the_pages_tables_are_current():
    assert refreshed(PAGE) == PAGE, "run python -m expfam_generator.card.tables docs/card-format.md"
    assert all(table in PAGE for table in tables().values())
    assert all(f"| `{method}(" in PAGE for method in OWN_DRAWS)


def test_the_pages_examples_are_true():
    card, *others = re.findall(r"```yaml\n(.*?)```", PAGE, flags=re.DOTALL)
    optional = next(block for block in others if "scipy:" in block)
    assert load_text(card + optional).scipy.name == "invgamma"
    with pytest.raises(CardError) as caught:
        load_text(card.replace("log(x)", "ln(x)"))
    assert str(caught.value).replace("my.yaml", "gamma.yaml") in PAGE
