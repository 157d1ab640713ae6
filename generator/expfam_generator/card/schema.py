"""The card format as a JSON Schema, for editors.

It knows the keys, the names and the domain words. What a formula means is for the loader to check.
"""

import keyword
from copy import deepcopy
from typing import Any

from expfam_generator.card import limits
from expfam_generator.card.domains import WORDS
from expfam_generator.card.keys import KEYS, form
from expfam_generator.card.names import CODE_NAMES, MEMBER_ATTRIBUTES, MODULE_NAMES
from expfam_generator.card.variables import VARIABLE_KEYS


def json_schema() -> dict[str, Any]:
    """The schema of a card, in draft 2020-12."""
    properties = {name: {"description": key.meaning, **key.schema} for name, key in KEYS.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "expfam card",
        "description": "One exponential family, with the density exp(<t(x), theta> - F + k(x)).",
        "type": "object",
        "properties": deepcopy(properties),
        "required": [name for name, key in KEYS.items() if key.required],
        "additionalProperties": False,
        "$defs": _forms(),
    }


def _forms() -> dict[str, Any]:
    """The forms of value to which the keys refer."""
    reserved = (*CODE_NAMES, *MEMBER_ATTRIBUTES)
    words = [{"const": name, "description": word.meaning} for name, word in WORDS.items()]
    inequality = {"type": "string", "pattern": r"[<>]|==|\( *rows *\)"}
    fields = {
        "domain": form("domain"),
        "symbol": {"type": "string", "maxLength": limits.SYMBOL_LENGTH},
        "typical": {**form("formulas"), "maxItems": limits.TYPICAL_VALUES},
    }
    long_form = {
        "type": "object",
        "properties": {
            name: {"description": meaning, **fields[name]}
            for name, meaning in VARIABLE_KEYS.items()
        },
        "required": ["domain"],
        # YAML reads the text after the comma in `{domain: count, x <= n}` as a key with no value.
        "patternProperties": {"[<>=()]": {"type": "null"}},
        "additionalProperties": False,
    }
    return {
        "name": _name(*MODULE_NAMES),
        "formula": {"type": ["string", "number"], "pattern": r"^([^^!|]|!=)*$", "minLength": 1},
        "formulas": {"anyOf": [form("formula"), {"type": "array", "items": form("formula")}]},
        "domain": {"anyOf": [*words, inequality]},
        "variable": {"anyOf": [form("domain"), long_form]},
        "variables": _named(form("variable"), _name("x", *reserved)),
        "parts": _named(form("variable"), _name(*VARIABLE_KEYS, *reserved)),
        "blocks": _named(form("formula"), _name("x", *reserved)),
    }


def _name(*reserved: str) -> dict[str, Any]:
    # Regular expressions differ on Unicode classes, so any character beyond ASCII is let through.
    return {
        "type": "string",
        "pattern": r"^([A-Za-z]|[^\x00-\x7f])(\w|[^\x00-\x7f])*$",
        "maxLength": limits.NAME_LENGTH,
        "not": {"enum": [*keyword.kwlist, *reserved]},
    }


def _named(value: object, name: dict[str, Any]) -> dict[str, Any]:
    """A mapping from names that the card chooses to values of one form."""
    return {
        "type": "object",
        "propertyNames": {"anyOf": [name, {"pattern": "[<>=()]"}]},
        "patternProperties": {"[<>=()]": {"type": "null"}},
        "additionalProperties": value,
        "minProperties": 1,
    }
