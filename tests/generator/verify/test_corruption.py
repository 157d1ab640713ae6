"""A small error in F, t or k of any card of the catalog fails verification."""

from dataclasses import replace
from functools import cache

import pytest
import sympy as sp

from expfam_generator.algebra.tensors import IDENTITIES, shape_of
from expfam_generator.card.load import load_card
from expfam_generator.errors import CardError
from expfam_generator.verify.card import check_definition
from support.card_text import ROOT

SMALL = sp.Rational(1, 10**6)
# Without F, any t and k are a family.
_CARDS = [p for p in sorted((ROOT / "catalog").glob("*.yaml")) if b"\nF:" in p.read_bytes()]
every_card = pytest.mark.parametrize("path", _CARDS, ids=lambda path: path.stem)
loaded = cache(load_card)


def mass_of(card):
    """The mass that the error reports. It is at F, which is what t and k have to agree with."""
    with pytest.raises(CardError, match="the density has mass") as caught:
        check_definition(card)
    error = caught.value
    assert (error.path, error.line, error.key) == (card.path, card.lines["F"], "F")
    return float(error.cause.split()[4].rstrip(","))


@every_card
def test_a_constant_in_F(path):
    card = loaded(path)
    assert mass_of(replace(card, F=card.F + SMALL)) == pytest.approx(1 - 1e-6, abs=2e-8)


@every_card
def test_a_constant_in_k(path):
    card = loaded(path)
    assert mass_of(replace(card, k=card.k + SMALL)) == pytest.approx(1 + 1e-6, abs=2e-8)


@every_card
def test_a_constant_in_t(path):
    card = loaded(path)
    shift = SMALL * IDENTITIES.get(shape_of(card.t[-1]), 1)
    assert 0 < abs(mass_of(replace(card, t=(*card.t[:-1], card.t[-1] + shift))) - 1) < 1e-3
