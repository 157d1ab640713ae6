"""Functions that cards get by writing them in others, as statistics, against SciPy."""

import numpy as np
import pytest
from scipy import special

from support.card_text import load_text
from support.own_cards import unverified

CARD = """
name: Tilted
support: 0 < x < 1
parameters: {{{name}: real}}
natural: {{theta: {name}}}
t: {t}
k: 0
"""
FUNCTIONS = {
    "xlogy(x, x + 2)": lambda x: special.xlogy(x, x + 2),
    "sec(x)": lambda x: 1 / np.cos(x),
    "csc(x + 1)": lambda x: 1 / np.sin(x + 1),
    "cot(x + 1)": lambda x: 1 / np.tan(x + 1),
    "csch(x + 1)": lambda x: 1 / np.sinh(x + 1),
    "acosh(x + 1)": lambda x: np.arccosh(x + 1),
    "atan2(x, 1 - 3*x)": lambda x: np.arctan2(x, 1 - 3 * x),
    "poch(x + 1, 5/2)": lambda x: special.poch(x + 1, 2.5),
    "erfcx(30*x - 1)": lambda x: special.erfcx(30 * x - 1),
    "erfi(3*x - 1)": lambda x: special.erfi(3 * x - 1),
    "hyp0f1(5/2, x)": lambda x: special.hyp0f1(2.5, x),
}


@pytest.mark.parametrize("t", FUNCTIONS)
def test_the_value_is_scipys(t):
    x, family = np.array([0.01, 0.3, 0.5, 0.99]), unverified(CARD.format(name="a", t=f"'{t}'"))
    np.testing.assert_allclose(family.definition.t(x)[0], FUNCTIONS[t](x), rtol=1e-11)


@pytest.mark.parametrize("name", ["angle", "sec", "cot", "poch"])
def test_a_parameter_may_have_a_functions_name(name):
    assert [p.name for p in load_text(CARD.format(name=name, t="x")).parameters] == [name]
