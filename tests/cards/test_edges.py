"""At and beyond the edges of a card's natural and expectation domains."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import expfam as ef
from support.own_cards import generated


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    return generated(Path(__file__).with_name("edges"), tmp_path_factory.mktemp("edges"))


def test_every_edge_in_the_catalog_is_a_true_one():
    regions = {name: family.definition.natural_domain for name, family in ef.FAMILIES.items()}
    unsure = {
        name for name, region in regions.items() if region and {*region.edges} != {"diverges"}
    }
    assert unsure == {"ComplexNormal"}  # Past its curved edge a call raises, and never gives inf.


def test_a_finite_integral_that_F_misses_is_not_called_infinite(families):
    well, ramp = families["half_well"], families["falling_ramp"]
    p = well(a=1, b=2)
    assert ef.moment_generating_function(p, [0, 2], 3).tolist() == [np.inf] * 2
    for u in (0.5, 2):
        expected = integrate.quad(lambda x, u=u: np.exp(u * x**2) * p.pdf(x), 0, 9)[0]
        assert_allclose(ef.moment_generating_function(p, u, 0), expected, 1e-9)
    p, q = ramp(rate=1), ramp(rate=3)
    expected = np.log(integrate.quad(lambda x: p.pdf(x) ** 2 / q.pdf(x), 0, 1)[0])
    assert_allclose(ef.renyi(p, q, 2), expected, 1e-9)


def test_a_formula_that_holds_past_the_declared_domain(families):
    values = ef.moment_generating_function(families["steep_decay"](rate=3), [0.5, 2, 3, 4])
    assert_allclose(values, [3 / 2.5, 3, np.inf, np.inf], 1e-11)


def test_means_with_no_member(families):
    family = families["four_levels"]
    assert family.definition.expectation_domain is None
    for rows in ([1, 2, 2], [0, 3]):
        with pytest.raises(ef.NoMaximumError):
            family.fit(rows)
    with pytest.raises(ef.InputError, match="on the edge of the family, or outside"):
        family.from_expectation(1.5, 2.4)
    near = family.fit([1, 2, 3], weights=[1, 1, 1e-30])
    # The fit keeps the mean of (x - 1)(x - 2), which is 2 at both 0 and 3.
    assert_allclose(near.pmf([0, 3]).sum(), 0.5e-30, 1e-9)


def test_a_narrow_member_against_the_upper_end(families):
    x = 1 - stats.truncnorm(-1, np.inf, 1e-4, 1e-4).rvs(300, random_state=0)
    fit, mirrored = families["unit_bell"].fit(x), ef.TruncatedNormal.fit(1 - x)
    assert_allclose([1 - fit.m, fit.v], [mirrored.location, mirrored.squared_scale], 1e-9)


def test_a_card_whose_corners_put_all_mass_on_one_point(families):
    p, x = families["litter"](a=np.log(3), b=0), np.arange(13)
    assert_allclose(p.pmf(x), stats.binom(12, 0.75).pmf(x), 1e-10)
