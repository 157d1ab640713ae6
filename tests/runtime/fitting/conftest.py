"""Users' families, which have no line of code of their own in the fitting."""

from functools import cache
from pathlib import Path

import pytest

from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.emit.module import emit_module

FOLDERS = Path(__file__).with_name("cards"), Path(__file__).parents[2] / "cards" / "examples"


@cache
def _family(stem):
    card = load_card(next(path for f in FOLDERS if (path := f / f"{stem}.yaml").exists()))
    namespace = {"__name__": stem}
    exec(emit_module(derive(card)), namespace)
    return namespace[card.name]


@pytest.fixture
def user_family():
    """A function from a card's stem to its class."""
    return _family
