"""The oracles cover the catalog, and agree with SciPy where SciPy is accurate."""

import numpy as np
import pytest

import expfam as ef
from support import members, oracles
from support.catalog import Example, every_family
from support.counterparts import COMPOSED, SCIPY, counterpart, log_density


@pytest.mark.parametrize("table", [oracles.ORACLES, members.RECIPES, SCIPY | COMPOSED])
def test_every_family_is_in_the_table(table):
    assert set(table) == set(ef.FAMILIES)


def test_the_catalog_has_at_least_45_families():
    assert len(ef.FAMILIES) >= 45


@every_family
def test_the_oracle_has_scipys_density(name):
    example = Example(name)
    outside = counterpart(name, example.parameters)
    for x in example.data[:3]:
        expected = log_density(outside, x)
        assert oracles.logpdf(name, example.parameters, x) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("got", "expected", "error"),
    [(np.nan, 1, np.inf), ([1, 1], 1, np.inf), (-np.inf, -np.inf, 0), (3, 2, 0.5), (0.5, 0, 0.5)],
)
def test_the_measure_of_error(got, expected, error):
    assert oracles.relative_error(got, expected) == error
