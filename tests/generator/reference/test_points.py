"""Test points come from the domains alone, and lie inside them."""

import pytest
from mpmath import mp

from expfam_generator.card.load import load_card
from expfam_generator.reference import points
from expfam_generator.reference.coordinates import freedom, moved
from expfam_generator.verify.calculus import direction
from support.card_text import ROOT, SCALAR, load

STEMS = ("binomial", "multinomial", "pareto", "von_mises_fisher", "normal_inverse_wishart")


def is_inside(variables, point):
    return all(points.contains(v.domain, point[v.symbol], point) for v in variables)


@pytest.mark.parametrize("stem", STEMS)
def test_members_their_observations_and_long_moves_stay_inside(stem):
    card = load_card(ROOT / "catalog" / f"{stem}.yaml")
    corners = points.spread_members(card, points.EXTREME)
    assert len(corners) == 2 ** len(card.variables)
    with mp.workdps(60):
        for member in points.members(card, 4) + corners:
            step = 5 * direction(sum(freedom(variable, member) for variable in card.parameters))
            assert is_inside(card.variables, member)
            assert is_inside(card.variables, moved(card.parameters, member, step))
            for x in points.observations(card, member, 3):
                assert is_inside(card.data, member | x)


def test_bounds_may_depend_on_other_parameters():
    card = load(SCALAR, parameters="{shape: 0 < x < 1, scale: 0 < x < shape*(1 - shape)}")
    found = points.members(card, 6)
    assert len(found) == 6
    assert found == points.members(card, 6)
    for shape, scale in (member.values() for member in found):
        assert 0 < scale < shape * (1 - shape)
